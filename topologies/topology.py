"""One topology: flights, flows and the order in which UAVs turn attacker."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .mobility.gauss_markov import gauss_markov
from .mobility.track_files import read_recording
from .mobility.tracks import Track, replay, scatter
from .mobility.waypoints import formation, random_waypoint
from .scenario.schema import Scenario

MODELS = {"gauss_markov": gauss_markov, "random_waypoint": random_waypoint, "formation": formation}
FINGERPRINT_SECONDS = 10
FIRST_PACKET_S = 1.0


class Draw(IntEnum):
    """Independent random streams, so that changing one part of a scenario leaves the others alone."""

    FLIGHTS = 0
    FLOWS = 1
    NETWORK = 2
    ATTACKER = 3
    PAUSES = 4


def random_stream(scenario: Scenario, number: int, draw: Draw, *keys: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(scenario.seed, spawn_key=(number, draw, *keys)))


class Flow(NamedTuple):
    source: int
    destination: int
    start: float
    """Second of the first packet."""


@dataclass(frozen=True, eq=False)
class Topology:
    """Plain data, the same for both engines and under every attack."""

    flights: NDArray[np.float64]
    """Metres, of shape (seconds + 1, nodes, 3). Nodes fly straight between whole seconds."""
    flows: tuple[Flow, ...] = ()
    eligible: tuple[int, ...] = ()
    """The UAVs that may attack. A run's attackers are the first few, so the sets are nested."""
    number: int = 0

    @property
    def fingerprint(self) -> str:
        """Identifies the flights, whatever the engine, radio or duration."""
        opening = np.rint(self.flights[: FINGERPRINT_SECONDS + 1]).astype("<i8")
        return hashlib.sha256(opening.tobytes()).hexdigest()[:16]

    def positions_at(self, seconds: NDArray[np.float64]) -> NDArray[np.float64]:
        whole = np.minimum(seconds.astype(int), len(self.flights) - 2)
        part = (seconds - whole)[:, None, None]
        return self.flights[whole] * (1 - part) + self.flights[whole + 1] * part


def recorded_tracks(scenario: Scenario) -> tuple[Track, ...]:
    return read_recording(scenario.mobility).tracks


def build_topology(scenario: Scenario, number: int, tracks: Sequence[Track] = ()) -> Topology:
    """Topology `number` of `scenario`, counted from 0. `tracks` spares it reading the scenario's files."""
    seconds = max(math.ceil(scenario.duration), FINGERPRINT_SECONDS)
    flights = np.empty((seconds + 1, scenario.nodes, 3))
    flights[:, 0] = (scenario.area[0] / 2, scenario.area[1] / 2, 0)
    rng = random_stream(scenario, number, Draw.FLIGHTS)
    if scenario.mobility.model in MODELS:
        flights[:, 1:] = MODELS[scenario.mobility.model](scenario, seconds, rng)
    elif scenario.mobility.scatter:
        flights[:, 1:] = scatter(scenario, tracks or recorded_tracks(scenario), seconds, rng)
    else:
        flights[:, 1:], flights[:, 0] = replay(scenario, tracks or recorded_tracks(scenario), seconds)

    traffic, rng = scenario.traffic, random_stream(scenario, number, Draw.FLOWS)
    shuffled: list[int] = (rng.permutation(scenario.uavs) + 1).tolist()
    endpoints = _endpoints(shuffled, traffic.connections, traffic.ground_flows, rng)
    starts = FIRST_PACKET_S + rng.uniform(0, 1 / traffic.packets_per_second, len(endpoints))
    flows = tuple(Flow(*ends, start) for ends, start in zip(endpoints, starts.tolist(), strict=True))
    # Attackers come from the far end, so that more flows leave the smaller sets as they were.
    return Topology(flights, flows, tuple(reversed(shuffled[traffic.endpoints :])), number)


def _endpoints(shuffled: list[int], flows: int, to_ground: int, rng: np.random.Generator) -> list[tuple[int, int]]:
    """No UAV serves two flows until all serve one."""
    unused, pairs = shuffled[::-1], []
    for flow in range(flows):
        source = unused.pop() if unused else int(rng.choice(shuffled))
        if flow < to_ground:
            pairs.append((source, 0))
        else:
            destination = unused.pop() if unused else int(rng.choice([n for n in shuffled if n != source]))
            pairs.append((source, destination))
    return pairs
