"""The features of all rows of a dataset, read run by run when some are asked for."""

import weakref
from collections.abc import Callable, Sequence
from tempfile import TemporaryFile

import numpy as np
from numpy.typing import NDArray

from ..context import Rows, Values

MOST_HELD_BYTES = 2**27
"""Features up to this size are read once and held."""


def values_of(sizes: Sequence[int], features: int, read: Callable[[int], NDArray[np.float32]]) -> Values:
    """`read` gives the rows of the run at that position. `sizes` says how many each has."""
    if 4 * features * sum(sizes) > MOST_HELD_BYTES:
        return _OnDisk(sizes, features, read)
    return np.concatenate([read(run) for run in range(len(sizes))])


class _OnDisk:
    """A run that has been read waits in a nameless temporary file, as working out its lies again takes far longer."""

    def __init__(self, sizes: Sequence[int], features: int, read: Callable[[int], NDArray[np.float32]]) -> None:
        self._firsts, self._features, self._read = np.cumsum([0, *sizes]), features, read
        self._file, self._kept = TemporaryFile(), set[int]()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __getitem__(self, rows: Rows) -> NDArray[np.float32]:
        values = np.empty((len(rows), self._features), np.float32)
        order = np.argsort(rows, kind="stable")
        cuts = np.searchsorted(rows[order], self._firsts)
        for run in np.flatnonzero(np.diff(cuts)).tolist():
            own = order[cuts[run] : cuts[run + 1]]
            values[own] = self._of_run(run)[rows[own] - self._firsts[run]]
        return values

    def _of_run(self, run: int) -> NDArray[np.float32]:
        first, end = self._firsts[run : run + 2].tolist()
        self._file.seek(4 * self._features * first)
        if run in self._kept:
            return np.frombuffer(self._file.read(4 * self._features * (end - first)), np.float32).reshape(
                end - first, -1
            )
        self._file.write((values := self._read(run)).data)
        self._kept.add(run)
        return values
