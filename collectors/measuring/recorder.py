"""Shows what one run's network does to its collectors."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...topologies import Scenario, Topology
from .aodv_counters import AodvCounters
from .collector import Collector
from .meter import Snapshot, Swarm
from .reports import Columns, Reports


class Recorder:
    """Call `observe` at each of `snapshot_times`, in order. The 31 features come before the further `collectors`."""

    def __init__(self, scenario: Scenario, topology: Topology, collectors: Sequence[Collector] = ()) -> None:
        self.window_ends = scenario.window_ends
        self._steps = math.ceil(scenario.window)
        step = scenario.window / self._steps
        self.snapshot_times = [end - n * step for end in self.window_ends for n in reversed(range(self._steps))]
        """At most a second apart, and at each window's end."""
        is_down = topology.is_down if topology.faults else None
        swarm = Swarm(scenario.nodes, self.window_ends, is_down, scenario.aodv.resolved()["delete_period"])
        self._aodv = AodvCounters()._for_swarm(swarm)
        self._meters = [self._aodv, *(collector._for_swarm(swarm) for collector in collectors)]
        self._snapshots, self._is_down = 0, topology.is_down
        self._features = tuple(self.columns)

    def observe(self, snapshot: Snapshot) -> None:
        window, step = divmod(self._snapshots, self._steps)
        self._snapshots += 1
        if window >= len(self.window_ends):
            self._aodv.observe(snapshot)  # what follows the last window only counts towards the run's totals
            return
        for meter in self._meters:
            meter.observe(snapshot)
            if step == self._steps - 1:
                meter.close_window(window, snapshot)

    @property
    def closed_windows(self) -> int:
        return min(self._snapshots // self._steps, len(self.window_ends))

    def reports(self, window: int) -> Reports:
        """Of a window that is closed."""
        end, links = self.window_ends[window], self._aodv.links_of(window)
        values = np.hstack([_as_matrix(meter.values[window]) for meter in self._meters])
        nodes = len(values)
        reports = Reports(end, nodes, self._features, np.arange(nodes), values, links[:, :2], links[:, 2:-1])
        is_down = self._is_down[int(end)]
        return reports.sent_by(~is_down) if is_down.any() else reports

    @property
    def packets(self) -> NDArray[Any]:
        """The flows' packets so far: `source`, `destination`, and the nanoseconds `created` and `delivered` (or 0)."""
        return self._aodv.tally.deliveries[self._aodv.tally.deliveries["is_genuine"]]

    @property
    def totals(self) -> tuple[int, int]:
        """How many of those there are, and how many were delivered."""
        return int(self._aodv.tally.cursor.created), int(self._aodv.tally.cursor.delivered)

    @property
    def columns(self) -> dict[str, NDArray[Any]]:
        """Every collector's, each by window and node."""
        return {name: meter.values[name] for meter in self._meters for name in meter.values.dtype.names or ()}

    @property
    def counts(self) -> NDArray[Any]:
        """Records of the 31 features, by window and node."""
        return self._aodv.values

    @property
    def links(self) -> tuple[NDArray[Any], Columns]:
        """Each link record's window end, and the records' columns."""
        return self._aodv.links

    @property
    def delays_s(self) -> NDArray[np.float64]:
        """End-to-end delay of each packet that was delivered."""
        arrived = self._aodv.tally.deliveries[self._aodv.tally.deliveries["delivered"] > 0]
        return (arrived["delivered"] - arrived["created"]) / 1e9

    @property
    def delivered(self) -> NDArray[np.intp]:
        """The ids of those packets."""
        return np.flatnonzero(self._aodv.tally.deliveries["delivered"])

    @property
    def control_by_window(self) -> NDArray[Any]:
        """AODV packets that all nodes handed to their radios. The last entry is for what follows the windows."""
        return (self._aodv.tally.counts["control_sent"] + self._aodv.tally.counts["control_forwarded"]).sum(axis=1)

    @property
    def control_packets(self) -> int:
        return int(self.control_by_window.sum())

    @property
    def route_errors(self) -> int:
        """How many of those were route errors."""
        return int(self._aodv.tally.counts["rerr_sent"].sum())


def _as_matrix(records: NDArray[Any]) -> NDArray[np.float32]:
    as_floats = records.astype([(name, "f4") for name in records.dtype.names or ()])
    return as_floats.view(np.float32).reshape(len(records), -1)
