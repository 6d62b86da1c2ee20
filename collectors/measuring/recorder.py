"""Turns what one run's network shows into features, links and delivery figures."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.jit.runtime import bind
from ...topologies import Scenario, Topology
from .observations import nanoseconds
from .tally import LINK, Tally, close_window, reduce


class Recorder:
    """Call `observe` at each of `snapshot_times`, in order."""

    def __init__(self, scenario: Scenario, topology: Topology) -> None:
        nodes = scenario.nodes
        pairs = (nodes, nodes)
        self.window_ends = scenario.window_ends
        self._steps = math.ceil(scenario.window)
        step = scenario.window / self._steps
        self.snapshot_times = [end - n * step for end in self.window_ends for n in reversed(range(self._steps))]
        """At most a second apart, and at each window's end."""
        self._tally = Tally(
            counts=(len(self.window_ends) + 1, nodes),  # the spare row takes what follows the last window
            memory=pairs,
            asked_sequence=pairs,
            link_rows=pairs,
            open_links=nodes * nodes,
            closed_links=nodes * nodes,
        )
        if topology.faults:
            self._tally.is_down = topology.is_down
        self._tally.cursor.delete_period = scenario.aodv.resolved()["delete_period"]
        self._reduce, self._close_window = bind(reduce, self._tally), bind(close_window, self._tally)
        self._snapshots = 0
        self._links: list[bytes] = []

    def observe(
        self, now: float, log: NDArray[Any], routes: NDArray[Any], neighbours: NDArray[Any], packets: int
    ) -> None:
        """Take the log since the last call and the tables at `now`. Data packets have ids 1 to `packets`."""
        tally = self._tally
        tally.log = log
        if tally.routes is not routes:
            tally.routes, tally.neighbours = routes, neighbours
        if packets >= len(tally.deliveries):
            tally.grow("deliveries", packets + 1024)
        if (most := tally.cursor.watches + len(log)) >= len(tally.watches):
            tally.grow("watches", most + 1024)
        self._reduce(nanoseconds(now))
        self._snapshots += 1
        if self._snapshots % self._steps == 0 and len(self._links) < len(self.window_ends):
            rows = self._close_window()
            self._links.append(tally.closed_links[:rows].tobytes())
            tally.open_links[:rows].view(np.uint8).fill(0)

    @property
    def counts(self) -> NDArray[Any]:
        """Records of the 31 features, by window and node."""
        return self._tally.counts[:-1]

    @property
    def links(self) -> tuple[NDArray[np.float64], NDArray[Any]]:
        """Each link record's window end, and the records."""
        rows = [len(window) // LINK.itemsize for window in self._links]
        return np.repeat(self.window_ends, rows), np.frombuffer(b"".join(self._links), LINK)

    @property
    def delays_s(self) -> NDArray[np.float64]:
        """End-to-end delay of each packet that was delivered."""
        arrived = self._tally.deliveries[self._tally.deliveries["delivered"] > 0]
        return (arrived["delivered"] - arrived["created"]) / 1e9

    @property
    def delivered(self) -> NDArray[np.intp]:
        """The ids of those packets."""
        return np.flatnonzero(self._tally.deliveries["delivered"])

    @property
    def control_packets(self) -> int:
        """AODV packets that all nodes handed to their radios."""
        return int(self._tally.counts["control_sent"].sum() + self._tally.counts["control_forwarded"].sum())

    @property
    def route_errors(self) -> int:
        """How many of those were route errors."""
        return int(self._tally.counts["rerr_sent"].sum())
