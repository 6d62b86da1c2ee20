"""The collector of the 31 features. Its one pass over the log also yields `links` and the delivery figures."""

from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from ...core.jit.runtime import bind
from .collector import Collector
from .features import FEATURES, Feature
from .meter import Meter, Snapshot, Swarm
from .reports import Columns
from .tally import LINK, Tally, close_window, reduce

LINK_FIELDS = LINK.names or ()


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
        self._links: list[NDArray[np.int32]] = []
        self._closed_links = self.tally.closed_links.view(np.int32).reshape(nodes * nodes, -1)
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
        links = self._closed_links[: self._close_window()].copy()
        links.flags.writeable = False  # users are shown it
        self._links.append(links)

    def links_of(self, window: int) -> NDArray[np.int32]:
        """A row for each record, with a column for each of its fields."""
        return self._links[window]

    @property
    def links(self) -> tuple[NDArray[np.float64], Columns]:
        """Each link record's window end, and the records' columns."""
        rows = list(map(len, self._links))
        columns = np.empty((len(LINK_FIELDS), sum(rows)), np.int32)
        for window, end in zip(self._links, accumulate(rows), strict=True):
            columns[:, end - len(window) : end] = window.T
        return np.repeat(self._window_ends, rows), dict(zip(LINK_FIELDS, columns, strict=True))
