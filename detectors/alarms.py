"""From the swarm's score in each window to alarms and incidents."""

import bisect
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, FiniteFloat, PositiveInt

from ..core import InputError

INCIDENT_S = 60.0
ROUNDING_S = 1e-6
"""Times this close are the same: window ends are multiples of a float."""


class AlarmRule(BaseModel):
    """The swarm alarms while its smoothed score is above the threshold."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    threshold: FiniteFloat
    smoothing: PositiveInt
    """The score is a mean over this many windows, up to the present one."""
    budget: float | None = None
    """The false incidents per hour that the threshold was set for."""


def smoothed(scores: NDArray[np.float64], run: NDArray[Any], windows: int) -> NDArray[np.float64]:
    """The mean of each score and those just before it in its run."""
    total, count, lowest, highest = scores.copy(), np.ones(len(scores)), scores.copy(), scores.copy()
    for lag in range(1, min(windows, len(scores))):
        later = np.flatnonzero(run[lag:] == run[:-lag]) + lag
        total[later] += scores[later - lag]
        count[later] += 1
        lowest[later] = np.minimum(lowest[later], scores[later - lag])
        highest[later] = np.maximum(highest[later], scores[later - lag])
    return np.clip(total / count, lowest, highest)  # rounding must not lift a constant score above itself


def incidents(alarm_times: NDArray[np.float64]) -> list[float]:
    """When incidents open, given the times of one run's alarms in order."""
    opened: list[float] = []
    for time in alarm_times.tolist():
        if not opened or time >= opened[-1] + INCIDENT_S - ROUNDING_S:
            opened.append(time)
    return opened


def allowed_incidents(budget: float, hours: float) -> int:
    """A threshold that just allows k incidents in H clean hours gives (k + 1) / H an hour on new flights."""
    allowed = math.floor(round(budget * hours, 9)) - 1
    if allowed < 0:
        raise InputError(
            f"evaluation.budget: {budget:g} an hour needs at least {1 / budget:.3g} h of clean flight to set the "
            f"threshold on, and the topologies held out for that have {hours:.3g} h after their warm-up; "
            "raise evaluation.budget, evaluation.calibration_share, topologies or duration"
        )
    return allowed


def lowest_threshold(runs: Sequence[tuple[NDArray[np.float64], NDArray[np.float64]]], allowed: int) -> float:
    """At which the `runs`, each its times and scores, have at most `allowed` incidents."""
    scores = np.unique(np.concatenate([scores for _, scores in runs]))
    candidates = [float(np.nextafter(scores[0], -np.inf)), *scores.tolist()]

    def is_enough(threshold: float) -> bool:
        return sum(len(incidents(times[scores > threshold])) for times, scores in runs) <= allowed

    # Fewer alarms never make more incidents, so bisection finds it.
    return candidates[bisect.bisect_left(candidates, True, key=is_enough)]
