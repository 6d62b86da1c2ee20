"""How far a swarm's evidence goes beyond what clean flights reach. It needs no example of an attack."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

FEWEST_FLIGHTS = 30
"""Fewer say too little about how far a clean flight can go."""
COMMON, RARE = 0.5, 0.98
LEAST_SPREAD = 0.1
"""So that a figure which is the same in all clean flights does not alarm at the smallest change."""
SMALL = 0.05


def clean_levels(peaks_by_flight: Sequence[NDArray[np.float32]]) -> NDArray[np.float64] | None:
    """For each figure, the logarithm of a common and of a rare peak of a clean flight. None with too few flights."""
    if len(peaks_by_flight) < FEWEST_FLIGHTS:
        return None
    return np.quantile(_logarithm(np.array(peaks_by_flight)), [COMMON, RARE], axis=0)


def novelty(figures: NDArray[np.float32], levels: NDArray[np.float64]) -> NDArray[np.float64]:
    """By window, the most that a figure exceeds its rare peak, in steps from the common peak to the rare one."""
    common, rare = levels
    return ((_logarithm(figures) - rare) / (rare - common + LEAST_SPREAD)).max(axis=-1)


def _logarithm(figures: NDArray[np.float32]) -> NDArray[np.float64]:
    return np.log(np.maximum(figures, 0, dtype=np.float64) + SMALL)  # a liar may report less than nothing
