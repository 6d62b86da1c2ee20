"""What `run` left in a folder, and what its report leads with."""

import json
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ...collectors import Dataset
from ...core import InputError, Plugin
from ...detectors.tasks.catalogue import task_named
from ..pipeline.result_folder import Outcome, ResultFolder, finished_record
from .overview import in_order, swept_columns
from .words import SPLITS_IN_WORDS

MOST_LINES = 6
NUMBERS = ("attacker_ratio", "value", "difference", "ci_low", "ci_high")


class Lead(NamedTuple):
    """One detector against another. Its numbers are those of a `row` of `comparisons.csv`, times `sign`."""

    row: int
    sign: int
    difference: float
    ci_low: float
    ci_high: float

    @property
    def is_clear(self) -> bool:
        return self.ci_low > 0 or self.ci_high < 0


class Results:
    """A table's index is the number of the row in its CSV file."""

    def __init__(self, folder: Path, plugins: tuple[Plugin, ...] = ()) -> None:
        self.record, self.folder, self.plugins = finished_record(folder), ResultFolder(folder), plugins
        if "command" not in self.record:
            raise InputError(f"an earlier release made the results in {folder}; run the experiment again")
        self.tables = {name: stored_table(rows) for name, rows in self.record["tables"].items()}
        self.rows, self.names = self.tables["results"], self.record["detectors"]
        self.evaluation, self.task = self.record["experiment"]["evaluation"], self.record["experiment"]["task"]
        self.split = self.record["fits"][0]["split"]
        self.outcomes: dict[str, list[Outcome]] = defaultdict(list)
        """By detector, for the first split."""
        for fit in self.record["fits"]:
            if fit["split"] == self.split:
                if (outcome := self.folder.outcome(fit["key"])) is None:
                    raise InputError(f"a training in {folder / 'fits'} is missing or damaged; run the experiment again")
                self.outcomes[fit["detector"]].append(outcome)
        self.dataset = Dataset(folder / self.record["dataset"])
        if self.dataset.made_by != self.record["made_by"]:
            raise InputError(
                f"{self.dataset.folder} has changed since these results were made; run the experiment again"
            )
        has_catches = (self.rows["metric"] == "caught_in_time").any()
        self.metric = "caught_in_time" if has_catches else task_named(self.task).headline_metric
        self.level = "swarm" if has_catches else "node"

    @property
    def splits(self) -> list[str]:
        return list(dict.fromkeys(self.rows["split"]))

    def where(self, split: str, level: str | None = None) -> str:
        """Such as `on unseen topologies, at node level`."""
        words = SPLITS_IN_WORDS[split].replace("topologies", "groups" if self.dataset.is_imported else "topologies")
        return f"{words}, at {level} level" if level and self.has_levels else words

    @cached_property
    def has_levels(self) -> bool:
        return self.metric != "caught_in_time" and bool((self.rows["level"] == "swarm").any())

    def of_metric(self, split: str, level: str | None = None, metric: str | None = None) -> pd.DataFrame:
        rows = self.rows
        is_wanted = (rows["level"] == (level or self.level)) & (rows["metric"] == (metric or self.metric))
        rows = rows.loc[is_wanted & (rows["split"] == split) & rows["value"].notna()]
        return in_order(rows, swept_columns(rows))

    def overall(self, split: str, level: str | None = None, metric: str | None = None) -> pd.DataFrame:
        """Over all attacks: a row for each detector and swept setting."""
        rows = self.of_metric(split, level, metric)
        return rows.loc[rows["attack"] == "all"]

    @cached_property
    def ranked(self) -> list[str]:
        """The detectors, best first, without `majority`."""
        means = self.overall(self.split).groupby("detector")["value"].mean()
        return sorted((name for name in self.names if name != "majority"), key=lambda name: -means.get(name, 0))

    def drawn(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows of the detectors that have room in a figure, with their `name`."""
        return rows.loc[rows["detector"].isin([*self.ranked[:MOST_LINES], "majority"])].rename(
            columns={"detector": "name"}
        )

    @property
    def best_only(self) -> str:
        return f" The best {MOST_LINES} of {len(self.ranked)} detectors." * (len(self.ranked) > MOST_LINES)

    def lead(self, row: Any, other: str) -> Lead | None:
        """Of the detector of a row of `overall` over the `other` one."""
        pairs = self.tables["comparisons"]
        keys = [key for key in ("split", "level", "metric", *swept_columns(pairs)) if key in pairs]
        for key in keys:
            pairs = pairs.loc[pairs[key].isna() if pd.isna(row[key]) else pairs[key] == row[key]]
        for sign, (first, second) in ((1, (row["detector"], other)), (-1, (other, row["detector"]))):
            for number, pair in pairs.loc[(pairs["detector"] == first) & (pairs["versus"] == second)].iterrows():
                low, high = (sign * pair["ci_low"], sign * pair["ci_high"])[::sign]
                return Lead(int(str(number)), sign, sign * pair["difference"] + 0.0, low + 0.0, high + 0.0)
        return None


def settings_of(rows: pd.DataFrame, keys: list[str]) -> list[pd.DataFrame]:
    """The rows of each combination of values in `keys`, in order."""
    return [own for _, own in in_order(rows, keys).groupby(keys, dropna=False, sort=False)] if keys else [rows]


def as_stored(table: pd.DataFrame) -> dict[str, Any]:
    """For a record in JSON."""
    return json.loads(table.to_json(double_precision=15, orient="split"))


def stored_table(stored: dict[str, Any]) -> pd.DataFrame:
    table = pd.DataFrame(**stored)
    return table.astype(dict.fromkeys(table.columns.intersection(list(NUMBERS)), float))
