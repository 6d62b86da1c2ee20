"""The collector of the 31 features. Its one pass over the log also yields `links` and the delivery figures."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.jit.runtime import bind
from .collector import Collector
from .features import FEATURES, Feature
from .meter import Meter, Snapshot, Swarm
from .tally import LINK, Tally, close_window, reduce


class AodvCounters(Collector):
    """The 31 features, which every dataset has."""

    def _described(self) -> tuple[Feature, ...]:
        return FEATURES

    def _for_swarm(self, swarm: Swarm) -> AodvMeter:
        return AodvMeter(swarm)


class AodvMeter(Meter):
    def __init__(self, swarm: Swarm) -> None:
        nodes = swarm.nodes
        pairs = (nodes, nodes)
        self._window_ends = swarm.window_ends
        self.tally = Tally(
            counts=(len(swarm.window_ends) + 1, nodes),  # the spare row takes what follows the last window
            memory=pairs,
            knowledge=pairs,
            asked_sequence=pairs,
            link_rows=pairs,
            open_links=nodes * nodes,
            closed_links=nodes * nodes,
        )
        if swarm.is_down is not None:
            self.tally.is_down = swarm.is_down
        self.tally.cursor.delete_period = swarm.delete_period_ns
        self._reduce, self._close_window = bind(reduce, self.tally), bind(close_window, self.tally)
        self._watches = 0
        self._links: list[bytes] = []
        self.values = self.tally.counts[:-1]

    def observe(self, snapshot: Snapshot) -> None:
        tally = self.tally
        tally.log = snapshot.log
        if tally.routes is not snapshot.routes:
            tally.routes, tally.neighbours = snapshot.routes, snapshot.neighbours
        if snapshot.packets >= len(tally.deliveries):
            tally.grow("deliveries", snapshot.packets + 1024)
        if (most := self._watches + len(snapshot.log)) >= len(tally.watches):
            tally.grow("watches", most + 1024)
        self._watches = self._reduce(snapshot.now_ns)

    def close_window(self, window: int, snapshot: Snapshot) -> None:
        opened, rows = int(self.tally.cursor.links), self._close_window()
        self._links.append(self.tally.closed_links[:rows].tobytes())
        self.tally.open_links[:opened].view(np.uint8).fill(0)

    def links_of(self, window: int) -> NDArray[np.int32]:
        """A row for each record, with a column for each of its fields."""
        return np.frombuffer(self._links[window], np.int32).reshape(-1, len(LINK.names or ()))

    @property
    def links(self) -> tuple[NDArray[np.float64], NDArray[Any]]:
        """Each link record's window end, and the records."""
        rows = [len(window) // LINK.itemsize for window in self._links]
        return np.repeat(self._window_ends, rows), np.frombuffer(b"".join(self._links), LINK)
