"""Flying recorded tracks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core import InputError
from ..scenario.schema import Scenario
from .gauss_markov import reflect
from .waypoints import Positions, along


class Track(NamedTuple):
    times: NDArray[np.float64]
    places: Positions


class TrackFile(NamedTuple):
    tracks: list[Track]
    notes: list[str]
    """What was skipped or missing, each to follow the file's name."""
    in_degrees: bool = False
    """Whether the places are longitude, latitude and height."""


def replay(scenario: Scenario, tracks: Sequence[Track], seconds: int) -> tuple[Positions, Positions]:
    """The tracks as they were recorded, and the ground station's place: under their centre."""
    if len(tracks) != scenario.uavs:
        raise InputError(
            f"mobility.files hold {len(tracks)} flights, but uavs is {scenario.uavs}; "
            "set uavs to match, or add `mobility.scatter: true` to spread copies over the area"
        )
    if (shortest := min(track.times[-1] for track in tracks)) + 1 < scenario.duration:
        raise InputError(f"a flight in mobility.files ends at {shortest:.0f} s; lower duration, or scatter the flights")
    places = np.concatenate([track.places for track in tracks])
    station = (places.min(axis=0) + places.max(axis=0)) / 2
    station[2] = min(places[:, 2].min(), 0)
    return np.stack([along(*track, np.arange(seconds + 1.0)) for track in tracks], 1), station


def scatter(scenario: Scenario, tracks: Sequence[Track], seconds: int, rng: np.random.Generator) -> Positions:
    """Each UAV flies one of the tracks back and forth, from a random moment, place and heading."""
    area, flights = np.array(scenario.area), []
    for uav in range(scenario.uavs):
        track = tracks[uav % len(tracks)]
        length, (moment, heading, x, y) = track.times[-1], rng.uniform(size=4)
        flight = along(*track, reflect(moment * length + np.arange(seconds + 1.0), np.array(length)))
        level = flight[:, 0] + 1j * flight[:, 1]
        level = (level - level[0]) * np.exp(2j * np.pi * heading) + x * area[0] + 1j * y * area[1]
        flights.append(np.column_stack([level.real, level.imag, flight[:, 2]]))
    return reflect(np.stack(flights, 1), area)
