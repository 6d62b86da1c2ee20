"""The runs of one or more simulated datasets: their twins, their groups, and what their nodes report."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from cachetools import LRUCache
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet

from ...collectors import Dataset
from ...collectors.dataset.reader import REPORTED
from ...collectors.dataset.variants import scenario_of
from ...collectors.measuring.reports import LINK_COLUMNS
from ...core import Plugin
from .attackers import Attackers, draws_of

LARGEST_SWARM = 4096
LINK_KEYS = ("node", "neighbour", "time")
MOST_KEPT_BYTES = 2**27


class Runs:
    """In an order that says nothing about them. A run's key is its position."""

    def __init__(self, datasets: Sequence[Dataset], attackers_lie: bool, plugins: tuple[Plugin, ...] = ()) -> None:
        """`plugins` hold the lies that are not built in. Those that a dataset names are never loaded."""
        self._datasets = datasets
        tables = [dataset.runs.assign(source=source) for source, dataset in enumerate(datasets)]
        self.records: list[dict[Any, Any]] = pd.concat(tables).sample(frac=1, random_state=0).to_dict("records")
        self.names = [run["run"] for run in self.records]
        keys = {(run["source"], run["run"]): key for key, run in enumerate(self.records)}
        self.twins = [keys[run["source"], run["clean_run"]] for run in self.records]
        of_clean = {key: scenario_of(self._dataset(key), self.records[key]) for key in set(self.twins)}
        self.scenarios = [of_clean[twin] for twin in self.twins]
        """With the swept and drawn values filled in, those of the attacks too."""
        attacks = {key: self.attack(key) for key in range(len(self.records)) if attackers_lie}
        self._lying = {key for key, attack in attacks.items() if attack}
        # A frozen dataset keeps the lies that were told when it was frozen.
        self._lies = {
            key: attacks[key].lie_among(plugins) for key in self._lying if not self._dataset(key).carries_lies
        }
        self._tables = LRUCache[Any, pd.DataFrame](MOST_KEPT_BYTES, _bytes_of)

        # Topologies that share a number (in a sweep), random draws or flights (from a file) must stay together.
        numbers = [(run["source"], run["topology"]) for run in self.records]
        joined = DisjointSet(numbers)
        for number, run, scenario in zip(numbers, self.records, self.scenarios, strict=True):
            for mark in (run["fingerprint"], draws_of(scenario.seed, run["topology"])):
                joined.add(mark)
                joined.merge(number, mark)
        first = {n: min(m for m in joined.subset(n) if not isinstance(m, str)) for n in set(numbers)}
        firsts = sorted(set(first.values()))
        self.topologies = [topology for _, topology in firsts]
        group_of = {number: group for group, number in enumerate(firsts)}
        self.groups = [group_of[first[number]] for number in numbers]
        self.fingerprints = [{str(m) for m in joined.subset(n) if isinstance(m, str)} for n in firsts]

    def scored(self) -> list[int]:
        """The attacked runs, and the clean ones that are nobody's twin."""
        attacked = {key for key, twin in enumerate(self.twins) if key != twin}
        alone = set(self.twins) - {self.twins[key] for key in attacked}
        return sorted(attacked | alone, key=lambda key: (self.records[key]["source"], self.names[key]))

    def cell(self, key: int) -> dict[str, Any]:
        run = self.records[key]
        columns = ("attack", "attacker_ratio", *self._dataset(key).scenario.sweep)
        # Among scores, `seed` is the training's.
        return {f"scenario.{c}" if c == "seed" else c: None if pd.isna(run[c]) else run[c] for c in columns}

    def part(self, table: str, key: int, columns: Sequence[str] | None = None) -> Any:
        return self._dataset(key).part(table, self.names[key], columns)

    def _dataset(self, key: int) -> Dataset:
        return self._datasets[self.records[key]["source"]]

    def attack(self, key: int) -> Any:
        """The run's entry of `attacks`, or None if it is clean."""
        return next((one for one in self.scenarios[key].attacks if one.name == self.records[key]["attack"]), None)

    def paused(self, key: int) -> NDArray[np.bool_]:
        """By window: whether the run's attack was in a pause throughout, or had all its attackers down."""
        if not self.attack(key):
            return np.zeros(len(self.scenarios[key].window_ends), bool)
        return self._attackers(key).paused()

    def _attackers(self, key: int) -> Attackers:
        run, scenario, faults = self.records[key], self.scenarios[key], []
        if scenario.faults:
            listed = self.part("topologies", self.twins[key], ["fault_nodes", "fault_starts_s", "fault_ends_s"])
            faults = list(zip(*listed.to_pylist()[0].values(), strict=True))
        return Attackers(scenario, run["topology"], self.attack(key), run["attackers"].tolist(), faults)

    def ineligible(self, key: int) -> list[int]:
        """The nodes that could not have been attackers in this run: the ground station, and perhaps the flows' ends."""
        if not len(self.records[key]["attackers"]):
            return []
        if self.scenarios[key].attackers == "any":
            return [0]
        flows = self.part("topologies", self.twins[key], ["flow_sources", "flow_destinations"]).to_pylist()[0]
        return [0, *flows["flow_sources"], *flows["flow_destinations"]]

    def liars(self, key: int) -> Sequence[int]:
        return self.records[key]["attackers"] if key in self._lying else []

    def client_keys(self, group: Any, node: Any) -> NDArray[np.int32]:
        return (group * LARGEST_SWARM + node).astype(np.int32)

    def links(self, key: int) -> pd.DataFrame:
        """What all nodes report, by time and node."""
        return self._kept(self._reported_links, key)

    def lies(self, table: str, key: int) -> pd.DataFrame:
        """What the `liars` report as their rows of `windows` or `links`, by time and node."""
        return self._kept(self._told, table, key)

    def _kept(self, make: Callable[..., pd.DataFrame], *arguments: Any) -> pd.DataFrame:
        """Each fold needs the same tables again, and a twin serves several runs."""
        if (table := self._tables.get(name := (make.__name__, *arguments))) is None:
            table = make(*arguments)
            if _bytes_of(table) < MOST_KEPT_BYTES // 4:
                self._tables[name] = table
        return table.copy(deep=False)

    def _reported_links(self, key: int) -> pd.DataFrame:
        if not len(liars := self.liars(key)):
            return self._recorded("links", key)
        if key not in self._lies:
            return self._recorded(REPORTED["links"], key)
        told, true = self._told("links", key), self.arrays("links", key, [*LINK_KEYS, *LINK_COLUMNS])
        is_kept, times = ~np.isin(true["node"], liars), np.union1d(pd.unique(true["time"]), told["time"])

        def report_of(rows: Any) -> NDArray[np.intp]:
            return np.searchsorted(times, rows["time"]) * LARGEST_SWARM + np.asarray(rows["node"])

        places, merged = np.searchsorted(report_of(true)[is_kept], report_of(told)), {}
        for name in list(true):  # column by column, as a large swarm's links should not be in memory twice
            kept, lie = true.pop(name)[is_kept], told[name].to_numpy()
            merged[name] = np.insert(kept.astype(np.result_type(kept, lie), copy=False), places, lie)
        return pd.DataFrame(merged, copy=False)

    def _told(self, table: str, key: int) -> pd.DataFrame:
        if key not in self._lies:
            frozen = self._recorded(REPORTED[table], key)
            return frozen.loc[frozen["node"].isin(self.liars(key))]
        true = partial(self._recorded, key=key)
        twin = cache(lambda table: self._kept(self._recorded, table, self.twins[key]))
        return self._attackers(key).told(table, self._lies[key], self.ineligible(key), true, twin)

    def arrays(self, table: str, key: int, columns: Sequence[str]) -> dict[str, NDArray[Any]]:
        return self._dataset(key).arrays(table, self.names[key], columns)

    def _recorded(self, table: str, key: int) -> pd.DataFrame:
        is_links = table in ("links", REPORTED["links"])
        columns = (*LINK_KEYS, *LINK_COLUMNS) if is_links else ("node", "time", *self._dataset(key).features)
        return pd.DataFrame(self.arrays(table, key, columns), copy=False)


def _bytes_of(table: pd.DataFrame) -> int:
    return 4 * table.size
