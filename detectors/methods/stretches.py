"""A run's reports as evidence, a stretch of windows at a time, so that a large swarm needs little memory."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from ...collectors import WITNESS_FEATURE_NAMES
from ..context import Context, Swarm
from .charges import RECENT_WINDOWS
from .evidence import Dossier, Evidence

CASES_AT_ONCE = 12_000
"""A case is one suspect in one window."""


class ReportedRun:
    def __init__(self, swarm: Swarm, context: Context, recent: float, lasting: float) -> None:
        """`recent` and `lasting` are the memories of its `Dossier`."""
        self._tables = [{str(name): column.to_numpy() for name, column in table.items()} for table in swarm[1:]]
        (windows, links), self._memories = self._tables, (recent, lasting)
        self._times = np.unique(windows["time"])
        self.rows, self.has_witness_columns = swarm.rows, WITNESS_FEATURE_NAMES[0] in links
        self.node, self.window = context.node[self.rows], np.searchsorted(self._times, context.time[self.rows])
        """Of each of those rows."""
        self.nodes = int(max(self.node.max(), windows["node"].max(), links["neighbour"].max(initial=0))) + 1
        self.cases = self.nodes * len(self._times)
        self._kept: list[tuple[int, Evidence]] = []

    def with_evidence_kept(self) -> Self:
        """In place of its reports."""
        self._kept, self._tables = list(self.stretches()), []
        return self

    def stretches(self) -> Iterator[tuple[int, Evidence]]:
        """The number of each stretch's first window, and its evidence."""
        if self._kept:
            yield from self._kept
            return
        dossier, length = Dossier(self.nodes, *self._memories), max(CASES_AT_ONCE // self.nodes, RECENT_WINDOWS)
        firsts = range(0, len(self._times), length)
        cuts = [np.searchsorted(table["time"], [*self._times[::length], np.inf]) for table in self._tables]
        for number, first in enumerate(firsts):
            windows, links = (
                {name: column[own[number] : own[number + 1]] for name, column in table.items()}
                for table, own in zip(self._tables, cuts, strict=True)
            )
            yield first, dossier.add(windows, links)
