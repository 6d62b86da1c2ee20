"""How many neighbours a UAV has in an area, and the area in which it has so many."""

from functools import cache, lru_cache

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import NDArray

# The density of the gap between two UAVs along one axis, whose length is 1.
EVEN_GAPS = Polynomial([2, -2])
# Random waypoint crowds the middle: a UAV's own density is 6x(1 - x) (Bettstetter, Resta and Santi, 2003).
WAYPOINT_GAPS = 12 / 5 * Polynomial([1, -1]) ** 3 * Polynomial([1, 3, 1])
DISTANCES = np.geomspace(1e-5, 2**0.5, 600)
STEPS = (np.arange(64) + 0.5) / 64
SIDES_IN_RANGES = np.geomspace(0.01, 1000, 200)


@cache
def _tables(model: str) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The share of pairs within each of `DISTANCES` in a unit square, and the density of gaps at `STEPS`."""
    gaps = WAYPOINT_GAPS if model == "random_waypoint" else EVEN_GAPS
    longest = np.minimum(DISTANCES, 1)
    along = longest[:, None] * STEPS
    across = np.minimum(np.sqrt(DISTANCES[:, None] ** 2 - along**2), 1)
    return (gaps(along) * gaps.integ()(across)).mean(axis=1) * longest, gaps(STEPS)


def share_in_range(sides: NDArray[np.float64], height: float, model: str) -> NDArray[np.float64]:
    """The share of pairs that are in range in squares of these sides. Lengths are in radio ranges."""
    within, density = _tables(model)
    highest = 1 / max(height, 1)  # of the gaps in height that are in range, as a share of the height
    gaps = highest * STEPS
    level_range = np.sqrt(1 - (gaps * height) ** 2)
    shares = np.interp(level_range / sides[:, None], DISTANCES, within)
    return (shares * np.interp(gaps, STEPS, density)).mean(axis=1) * highest


def side_for(neighbours: float, others: int, radio_range: float, height: float, model: str) -> float:
    """The side in metres of the square in which, on average, `neighbours` of the `others` are in range."""
    expected = others * _shares_by_side(height / radio_range, model)
    if neighbours >= min(expected[0], others):
        reason = f"{others} UAVs" if neighbours >= others else f"{others} UAVs over a height of {height:g} m"
        raise ValueError(f"neighbours: {reason} cannot have {neighbours:g} each, however small the area")
    side = radio_range * np.exp(np.interp(-np.log(neighbours), -np.log(expected), np.log(SIDES_IN_RANGES)))
    return float(f"{side:.3g}")  # rounded, so that every machine flies the same area


@lru_cache(maxsize=16)
def _shares_by_side(height: float, model: str) -> NDArray[np.float64]:
    return share_in_range(SIDES_IN_RANGES, height, model)
