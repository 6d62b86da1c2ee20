"""Three-dimensional Gauss-Markov flight."""

import numpy as np
from numpy.typing import NDArray

from ..scenario.schema import Scenario

SPEED_SPREAD = 0.1  # standard deviations: a share of the mean speed, then radians
HEADING_SPREAD = 0.3
PITCH_SPREAD = 0.05
COURSE_DRIFT = 0.05  # radians per √s; with a fixed mean heading every flight would be a jittery straight line


def gauss_markov(scenario: Scenario, seconds: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """Positions of shape (seconds + 1, uavs, 3). A longer flight begins as the shorter one does."""
    uavs, area, mobility = scenario.uavs, np.array(scenario.area), scenario.mobility
    start = rng.uniform(size=(uavs, 3)) * area
    alpha = rng.uniform(min(mobility.alpha), max(mobility.alpha), uavs)
    course = rng.uniform(0, 2 * np.pi, uavs)
    noise = rng.standard_normal((seconds, 4, uavs))

    deviation, novelty = noise[:, :3], np.sqrt(1 - alpha**2)
    for second in range(1, seconds):
        deviation[second] = alpha * deviation[second - 1] + novelty * deviation[second]
    speed = mobility.speed * (1 + SPEED_SPREAD * deviation[:, 0])
    heading = course + COURSE_DRIFT * noise[:, 3].cumsum(axis=0) + HEADING_SPREAD * deviation[:, 1]
    pitch = PITCH_SPREAD * deviation[:, 2]

    level = speed * np.cos(pitch)
    steps = np.stack([level * np.cos(heading), level * np.sin(heading), speed * np.sin(pitch)], axis=-1)
    return reflect(np.concatenate([start[None], steps]).cumsum(axis=0), area)


def reflect(positions: NDArray[np.float64], area: NDArray[np.float64]) -> NDArray[np.float64]:
    """Fold unbounded flights into the box, which is the same as bouncing off its walls."""
    period = np.where(area > 0, 2 * area, 1)
    return np.clip(area - np.abs(positions % period - area), 0, area)
