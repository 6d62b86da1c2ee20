"""Flights between waypoints: random waypoint, and formations that follow such a flight."""

import numpy as np
from numpy.typing import NDArray

from ..scenario.schema import Scenario
from .gauss_markov import reflect

SPEED_SPREAD = 0.2  # speeds down to zero would slowly bring the whole swarm to a halt
DRIFT_IN_FORMATION = 0.1  # of the mean speed
Positions = NDArray[np.float64]


def along(times: NDArray[np.float64], places: Positions, seconds: NDArray[np.float64]) -> Positions:
    """Positions at `seconds` of a flight that goes straight from each of `places` to the next."""
    return np.column_stack([np.interp(seconds, times, axis) for axis in places.T])


def _wander(box: NDArray[np.float64], speed: float, pause: float, seconds: int, rng: np.random.Generator) -> Positions:
    times, places = [0.0], [rng.uniform(size=3) * box]
    while times[-1] < seconds and speed and box.any():
        target = rng.uniform(size=3) * box
        leg = float(np.linalg.norm(target - places[-1])) / (speed * rng.uniform(1 - SPEED_SPREAD, 1 + SPEED_SPREAD))
        arrival = times[-1] + max(leg, 1)  # flights are sampled once a second
        times += [arrival, arrival + pause]
        places += [target, target]
    return along(np.array(times), np.array(places), np.arange(seconds + 1.0))


def random_waypoint(scenario: Scenario, seconds: int, rng: np.random.Generator) -> Positions:
    """Each UAV flies straight to a random point, waits, and picks the next."""
    area, mobility = np.array(scenario.area), scenario.mobility
    return np.stack(
        [_wander(area, mobility.speed, mobility.pause, seconds, own) for own in rng.spawn(scenario.uavs)], 1
    )


def formation(scenario: Scenario, seconds: int, rng: np.random.Generator) -> Positions:
    """Reference-point group mobility: each group's centre flies by random waypoint, and its members drift around it."""
    area, mobility = np.array(scenario.area), scenario.mobility
    spread = np.minimum(mobility.spread, area)
    centres = [_wander(area, mobility.speed, mobility.pause, seconds, own) for own in rng.spawn(mobility.groups)]
    members = [
        centres[uav % mobility.groups]
        - spread / 2
        + _wander(spread, DRIFT_IN_FORMATION * mobility.speed, 0, seconds, own)
        for uav, own in enumerate(rng.spawn(scenario.uavs))
    ]
    return reflect(np.stack(members, 1), area)
