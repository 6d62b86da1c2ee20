"""Attackers that collude to frame honest UAVs."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .lie import Lie

if TYPE_CHECKING:
    import pandas as pd

MOST_VICTIMS = 3
FEWEST_ORIGINALS = 10
"""So that a lie is not one row over and over."""
WITHHOLDING_WEIGHT = 0.25
"""The least that withheld data counts against a node, so that an attack with no trace in `links` still has a charge."""
KEYS = ["node", "neighbour", "time"]


class Slander(Lie):
    """Attackers hide, vouch for each other, and say of a few honest UAVs the worst that is truly said of themselves.

    Each accusation is a whole row that an honest node reported of an attacker. So it fits any attack, and any column.
    It replaces a row of the twin, so nobody is accused by an attacker that could not have heard it then.
    """

    def links(self) -> pd.DataFrame:
        return self._told.copy()

    def windows(self) -> pd.DataFrame:
        """The twin's, with the packets that `links` makes up or leaves out."""
        rows, change = super().windows(), self._told.copy()
        counts = change.columns.drop(KEYS)
        change[counts] -= super().links()[counts]
        by_window = change.groupby(["node", "time"]).sum().reindex(rows.set_index(["node", "time"]).index, fill_value=0)
        more = {name: column.to_numpy() for name, column in by_window.items()}
        for kind, heard in (
            ("rreq", more["requests_originated"] + more["requests_relayed"]),
            ("rrep", more["replies"]),
        ):
            for_others = np.maximum(heard, -rows[f"{kind}_to_forward"].to_numpy())
            for prefix in (kind, "control"):
                rows[f"{prefix}_to_forward"] += for_others
                rows[f"{prefix}_received"] += heard - for_others
        rows["rerr_received"] += more["errors"]
        rows["control_received"] += more["errors"] + more["hellos"]
        rows["data_forwarded"] = (rows["data_forwarded"] + more["data_given"]).clip(lower=0)
        rows["data_dropped"] += more["data_failed"]
        return rows

    @cached_property
    def _told(self) -> pd.DataFrame:
        rows = super().links()
        is_on = rows["time"].isin(self.attack_times)
        vouches = is_on & rows["neighbour"].isin(self.attackers)
        rows["data_passed_on"] += _withheld(rows) * vouches

        victims = self._victims(rows.loc[is_on & ~vouches, "neighbour"].to_numpy())
        accuses = np.flatnonzero(is_on & rows["neighbour"].isin(victims))
        true = self.true_links
        honest = true.loc[true["time"].isin(self.attack_times) & ~true["node"].isin(self.attackers)]
        if not len(accuses) or honest.empty:
            return rows
        # The fewer of a victim's witnesses lie, the worse they must tell, to make its sums those of an attacker.
        share = len(accuses) / (len(accuses) + honest["neighbour"].isin(victims).sum())
        share /= 2  # a row that is among the worst in all columns together is seldom the worst in each
        originals = _most_damning(honest, honest["neighbour"].isin(self.attackers).to_numpy(), share)
        copies = originals.iloc[(self.rng.random(len(accuses)) * len(originals)).astype(int)].copy()
        # A true row may tell the fate of packets that were given in the window before.
        copies["data_given"] = np.maximum(copies["data_given"], copies["data_failed"] + copies["data_passed_on"])
        for name in rows.columns.drop(KEYS):
            column = rows[name].to_numpy(copy=True)
            column[accuses] = copies[name]
            rows[name] = column
        return rows

    def _victims(self, heard: NDArray[Any]) -> NDArray[Any]:
        """As many as there are attackers, up to a few. They are drawn from the twice as many that are heard most."""
        uavs = heard[heard != 0]
        credible = uavs[np.isin(uavs, self.bystanders)]
        nodes, rows = np.unique(credible if len(credible) else uavs, return_counts=True)
        count = min(len(self.attackers), MOST_VICTIMS)
        nearest = nodes[np.argsort(-rows, kind="stable")[: 2 * count]]
        return nearest[np.argsort(self.rng.random(len(nearest)))[:count]]


def _withheld(links: pd.DataFrame) -> pd.Series:
    return (links["data_given"] - links["data_failed"] - links["data_passed_on"]).clip(lower=0)


def _most_damning(links: pd.DataFrame, is_of_attacker: NDArray[np.bool_], share: float) -> pd.DataFrame:
    """The `share` of the rows on attackers that is least like those on others, by a diagonal linear discriminant."""
    values = np.arcsinh(np.nan_to_num(np.column_stack([links.drop(columns=KEYS), _withheld(links)]).astype(float)))
    spread = values.std(axis=0)
    values = (values - values.mean(axis=0)) / np.where(spread > 1e-9, spread, np.inf)
    # Where nobody heard an attacker, the worst that is said of anybody must do.
    rows = np.flatnonzero(is_of_attacker) if is_of_attacker.any() else np.arange(len(links))
    weights = values[rows].mean(axis=0)
    weights[-1] = max(weights[-1], WITHHOLDING_WEIGHT)
    # Rounded, so that ties break alike on every machine.
    order = np.argsort(-(values[rows] * weights).sum(axis=1).round(9), kind="stable")
    return links.iloc[rows[order[: max(round(share * len(rows)), FEWEST_ORIGINALS)]]]
