"""The interface through which the recorder drives a collector, for all nodes at once."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .observations import SECOND


class Swarm(NamedTuple):
    """All that a meter knows of its run beforehand."""

    nodes: int
    window_ends: list[float]
    is_down: NDArray[np.bool_] | None
    """By second and node, or None if no node ever is."""
    delete_period_ns: int

    def while_up(self, log: NDArray[Any]) -> NDArray[Any]:
        """`log`, less what a node did into the void while it was down."""
        return log if self.is_down is None else log[~self.is_down[log["time"] // SECOND, log["node"]]]


class Snapshot(NamedTuple):
    """The arrays are the network's own, and valid only until it next acts."""

    now_ns: int
    log: NDArray[Any]
    """Since the previous snapshot."""
    routes: NDArray[Any]
    neighbours: NDArray[np.int64]
    packets: int
    """Data packets have ids from 1 to this."""
    radios: NDArray[Any] | None
    """`RADIO_STATE` records by node. Radios are measured only for further collectors."""


class Meter(ABC):
    """One collector during one run."""

    values: NDArray[Any]
    """Records of its columns, by window and node."""

    @abstractmethod
    def observe(self, snapshot: Snapshot) -> None:
        """Called at most a second apart, and at each window's end."""

    @abstractmethod
    def close_window(self, window: int, snapshot: Snapshot) -> None:
        """Called with a window's number and its last snapshot, once that has been observed."""
