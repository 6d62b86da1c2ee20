"""The features of all rows of a dataset, read run by run when some are asked for."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ..context import Rows, Values

MOST_HELD_BYTES = 2**27
"""Features up to this size are read once and held."""


def values_of(sizes: Sequence[int], features: int, read: Callable[[int], NDArray[np.float32]]) -> Values:
    """`read` gives the rows of the run at that position. `sizes` says how many each has."""
    on_disk = _OnDisk(sizes, features, read)
    return on_disk[np.arange(sum(sizes))] if 4 * features * sum(sizes) <= MOST_HELD_BYTES else on_disk


class _OnDisk:
    def __init__(self, sizes: Sequence[int], features: int, read: Callable[[int], NDArray[np.float32]]) -> None:
        self._firsts, self._features, self._read = np.cumsum([0, *sizes]), features, lru_cache(maxsize=1)(read)

    def __getitem__(self, rows: Rows) -> NDArray[np.float32]:
        values = np.empty((len(rows), self._features), np.float32)
        order = np.argsort(rows, kind="stable")
        cuts = np.searchsorted(rows[order], self._firsts)
        for run in np.flatnonzero(np.diff(cuts)).tolist():
            own = order[cuts[run] : cuts[run + 1]]
            values[own] = self._read(run)[rows[own] - self._firsts[run]]
        return values
