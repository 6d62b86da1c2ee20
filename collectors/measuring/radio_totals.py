"""From the radios' running counters to figures per window."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .meter import Snapshot, Swarm
from .observations import RADIO_STATE, SECOND


class RadioTotals:
    """One window's, by node. What a radio does while its node is down is left out."""

    def __init__(self, swarm: Swarm) -> None:
        self._is_down = swarm.is_down
        self._before = np.zeros(swarm.nodes, RADIO_STATE)
        self._before_ns = self._opened_ns = 0
        self._steps: list[NDArray[np.int64]] = []

    def add(self, snapshot: Snapshot) -> None:
        radios, before = snapshot.radios, self._before
        assert radios is not None
        step = np.stack([*(radios[name] - before[name] for name in ("unacknowledged", "busy_ns")), radios["queued"]])
        if self._is_down is not None:
            step[:, self._is_down[self._before_ns // SECOND] | self._is_down[(snapshot.now_ns - 1) // SECOND]] = 0
        self._steps.append(step)
        self._before, self._before_ns = radios.copy(), snapshot.now_ns

    def close_window(self) -> dict[str, NDArray[Any]]:
        """By the fields of `RadioReading`."""
        unacknowledged, busy_ns, queued = np.stack(self._steps, axis=1)
        length_ns, self._opened_ns, self._steps = self._before_ns - self._opened_ns, self._before_ns, []
        return {
            "retries": unacknowledged.sum(axis=0),
            "queue_mean": queued.mean(axis=0),
            "queue_max": queued.max(axis=0),
            "busy_share": busy_ns.sum(axis=0) / max(length_ns, 1),
        }
