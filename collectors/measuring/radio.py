"""The built-in collector `radio`."""

import numpy as np

from .collector import Collector
from .features import RADIO_FEATURES, SILENCE_DBM, Feature
from .meter import Meter, Snapshot, Swarm
from .observations import has_signal
from .radio_totals import RadioTotals


class Radio(Collector):
    """Signal strength, retries, queue length and busy time."""

    def _described(self) -> tuple[Feature, ...]:
        return RADIO_FEATURES

    def _for_swarm(self, swarm: Swarm) -> Meter:
        return RadioMeter(swarm)


class RadioMeter(Meter):
    def __init__(self, swarm: Swarm) -> None:
        self._swarm, self._totals = swarm, RadioTotals(swarm)
        columns = [(feature.name, "i4" if feature.integer else "f4") for feature in RADIO_FEATURES]
        self.values = np.zeros((len(swarm.window_ends), swarm.nodes), columns)
        self._levels = np.arange(np.iinfo(np.int8).min, np.iinfo(np.int8).max + 1)
        self._frames = np.zeros((swarm.nodes, len(self._levels)), np.int64)
        """By node and signal level, in this window."""

    def observe(self, snapshot: Snapshot) -> None:
        log = self._swarm.while_up(snapshot.log)
        cells = log["node"].astype(np.intp) * len(self._levels) - self._levels[0] + log["signal"]
        self._frames += np.bincount(cells[has_signal(log)], minlength=self._frames.size).reshape(self._frames.shape)
        self._totals.add(snapshot)

    def close_window(self, window: int, snapshot: Snapshot) -> None:
        frames, levels, row = self._frames, self._levels, self.values[window]
        frames[~frames.any(axis=1), SILENCE_DBM - levels[0]] = 1
        row["signal_mean"] = frames @ levels / frames.sum(axis=1)
        row["signal_min"] = levels[np.argmax(frames > 0, axis=1)]
        row["signal_max"] = levels[-1 - np.argmax(frames[:, ::-1] > 0, axis=1)]
        for name, column in self._totals.close_window().items():
            row[name] = column
        frames.fill(0)
