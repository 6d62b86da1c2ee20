"""What the witnesses of each suspect agree on in each window.

What all of them can hear counts by its median or a quartile, so a few liars cannot move it. What only one can know
counts as a vote, so no reporter weighs more than another, whatever its numbers. A suspect's own counters are never
compared with its witnesses': simulated liars report another flight's packets, which would be a shortcut.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...collectors import WITNESS_FEATURE_NAMES
from ...collectors.measuring.reports import Columns
from .average import Average

BROADCASTS = ("hellos", "requests_originated", "requests_relayed", "errors")
SEEN_BY_SOME = ("data_entrusted", "requests_stale", "claims_ahead", "unrelayed")
"""Many witnesses are out of range of these, so the upper quartile counts beside the median."""
STEADY = ("wide_requests", "requests_originated", "claims", "errors")
OF_REPORTER = ("neighbours", "neighbours_removed", "rreq_sent", "data_dropped", "busy_share", "retries")
SYMPTOMS = ("one_way", "busy_per_packet", "busy_share")
"""Trouble at all of a suspect's neighbours points to it even if it shows no id of its own, as a jammer does."""
Figures = dict[str, NDArray[Any]]


class Testimony(NamedTuple):
    times: NDArray[np.float64]
    agreed: Figures
    """Each by window and suspect."""
    symptoms: Figures
    """Each by window and reporter."""


class _Reports:
    """A run's links. A *case* is one suspect in one window, and a *report* one reporter in one."""

    def __init__(self, windows: Columns, links: Columns, nodes: int) -> None:
        self.times, self._windows, self._links = np.unique(windows["time"]), windows, links
        self.nodes = int(max(nodes, windows["node"].max() + 1, self["neighbour"].max(initial=0) + 1))
        self.size, first = len(self.times) * self.nodes, np.searchsorted(self.times, self["time"]) * self.nodes
        self.case, self.report = first + self["neighbour"].astype(np.intp), first + self["node"].astype(np.intp)
        self.witnesses = np.bincount(self.case, minlength=self.size)
        self._rows = np.searchsorted(self.times, windows["time"]) * self.nodes + windows["node"]

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._links[name] if name in self._links else np.zeros(len(self._links["time"]), np.int32)

    def of_reporters(self, values: Any) -> NDArray[np.float32]:
        """A column of `windows`, by report."""
        by_report = np.zeros(self.size, np.float32)
        by_report[self._rows] = values
        by_report[np.isnan(by_report)] = 0
        return by_report

    def share_who_say(self, vote: NDArray[Any]) -> NDArray[Any]:
        return np.bincount(self.case, vote, self.size) / np.maximum(self.witnesses, 1)

    def ranked(self, values: NDArray[Any]) -> NDArray[np.float32]:
        """A column of `links`, by case and rank among its witnesses. A case without any has one zero."""
        ranked = np.concatenate([values, (np.inf, 0)], dtype=np.float32).take(self._rows_by_case)
        ranked.sort()
        return ranked

    @cached_property
    def _rows_by_case(self) -> NDArray[np.intp]:
        """Rows of `links`. The two numbers past the last stand for padding, and for the lack of a witness."""
        order = np.argsort(self.case, kind="stable")
        place = np.arange(len(order)) - np.repeat(np.cumsum(self.witnesses) - self.witnesses, self.witnesses)
        rows = np.full((self.size, max(self.witnesses.max(), 1)), len(order))
        rows[:, 0] = len(order) + 1
        rows[self.case[order], place] = order
        return rows


def hear_witnesses(windows: Columns, links: Columns, nodes: int, trouble: Average) -> Testimony:
    """`trouble` is kept from one call to the next, for the same run's later windows."""
    reports = _Reports(windows, links, nodes)
    shape, broadcasts = (len(reports.times), reports.nodes), np.sum([reports[name] for name in BROADCASTS], axis=0)
    # Strong one way and absent the other, as when somebody else uses the suspect's id.
    forth, back = reports.case * reports.nodes + reports["node"], reports.report * reports.nodes + reports["neighbour"]
    is_one_way = (broadcasts >= 3) & ~np.isin(forth, back) & (reports.of_reporters(1)[reports.case] > 0)

    symptoms = {name: reports.of_reporters(windows.get(name, 0)) for name in OF_REPORTER}
    packets = broadcasts + reports["replies_heard"] + 2 * (reports["data_own"] + reports["data_relayed"])
    for name, values in (("one_way", is_one_way), ("data_failed", reports["data_failed"]), ("packets", packets)):
        symptoms[name] = np.bincount(reports.report, values, reports.size).astype(np.float32)
    symptoms["busy_share"] *= 100
    symptoms["busy_per_packet"] = 100 * symptoms["busy_share"] / (symptoms["packets"] + 20)

    heard = {name: reports[name] for name in (*BROADCASTS, *WITNESS_FEATURE_NAMES)}
    heard["unrelayed"] = np.maximum(heard["data_entrusted"] - heard["data_relayed"], 0)
    # A request that crosses the swarm comes back from nearly every neighbour.
    neighbours = np.bincount(reports.report, minlength=reports.size)[reports.report]
    heard["wide_requests"] = heard.pop("requests_echoed") / np.maximum(neighbours - 1, 1)
    heard |= {f"near_{name}": values[reports.report] for name, values in symptoms.items()}
    by_rank = {name: reports.ranked(values) for name, values in heard.items()}
    cases, last = np.arange(reports.size), np.maximum(reports.witnesses - 1, 0)
    agreed = {name: values[cases, last // 2] for name, values in by_rank.items()}
    agreed |= {f"{name}_upper": by_rank[name][cases, 3 * last // 4] for name in SEEN_BY_SOME}
    # Honest bursts are large and rare, and a slow attack is small and steady.
    agreed |= {f"any_{name}": agreed[name] >= 0.6 for name in STEADY}
    agreed |= _requests_without_cause(agreed)
    all_near = np.column_stack([by_rank[f"near_{name}"][cases, last // 6] for name in SYMPTOMS])
    levels = trouble.after_each(all_near.reshape(*shape, -1)).reshape(all_near.shape)
    for name, near, level in zip(SYMPTOMS, all_near.T, levels.T, strict=True):
        agreed[f"all_near_{name}"] = near
        agreed[f"centre_of_{name}"] = reports.share_who_say(level[reports.case] > level[reports.report])

    votes = {
        "given": reports["data_given"] > 0,
        "failed": reports["data_failed"] > 0,
        "withheld": 4 * reports["data_passed_on"] < 3 * (reports["data_given"] - reports["data_failed"]),
        "replied": reports["replies"] > 0,
        "claimed": reports["replies_direct"] > 0,
        "lead": reports["direct_sequence_lead"] > 0,
        "high_lead": reports["direct_sequence_lead"] > 100,
        "unheard": is_one_way,
    }
    agreed |= {name: reports.share_who_say(vote) for name, vote in votes.items()} | {"witnesses": reports.witnesses}
    by_window = ({name: values.reshape(shape) for name, values in part.items()} for part in (agreed, symptoms))
    return Testimony(reports.times, *by_window)


def _requests_without_cause(agreed: Figures) -> Figures:
    """An honest search begins nearby, follows a broken route, and ends with data being sent."""
    requests, wide = agreed["requests_originated"], agreed["wide_requests"]
    only_wide = wide * (wide > 0.6 * requests)
    return {
        "only_wide_requests": only_wide,
        "any_only_wide_requests": only_wide > 0,
        "requests_without_data": np.minimum(wide, 1) * (agreed["data_own"] == 0),
        "requests_without_errors": np.minimum(requests, 1) * (agreed["errors"] == 0),
    }
