"""One topology: flights, flows and the order in which UAVs turn attacker."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .faults import Fault, draw_faults
from .flows import Flow, draw_flows
from .mobility.gauss_markov import gauss_markov
from .mobility.track_files import read_recording
from .mobility.tracks import Track, replay, scatter
from .mobility.waypoints import formation, random_waypoint
from .scenario.schema import Scenario

MODELS = {"gauss_markov": gauss_markov, "random_waypoint": random_waypoint, "formation": formation}
FINGERPRINT_SECONDS = 10


class Draw(IntEnum):
    """Independent random streams, so that changing one part of a scenario leaves the others alone."""

    FLIGHTS = 0
    FLOWS = 1
    NETWORK = 2
    ATTACKER = 3
    PAUSES = 4
    ELIGIBLE = 5
    FAULTS = 6
    DEFENDER = 7


def random_stream(scenario: Scenario, number: int, draw: Draw, *keys: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(scenario.seed, spawn_key=(number, draw, *keys)))


@dataclass(frozen=True, eq=False)
class Topology:
    """Plain data, the same for both engines and under every attack."""

    flights: NDArray[np.float64]
    """Metres, of shape (seconds + 1, nodes, 3). Nodes fly straight between whole seconds."""
    flows: tuple[Flow, ...] = ()
    eligible: tuple[int, ...] = ()
    """The UAVs that may attack. A run's attackers are the first few, so the sets are nested."""
    number: int = 0
    faults: tuple[Fault, ...] = ()

    @cached_property
    def is_down(self) -> NDArray[np.bool_]:
        """By second and node."""
        is_down = np.zeros(self.flights.shape[:2], bool)
        for node, start, end in self.faults:
            is_down[start : int(min(end, len(is_down))), node] = True
        return is_down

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
    scenario = scenario.of_topology(number)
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

    rng = random_stream(scenario, number, Draw.FLOWS)
    shuffled: list[int] = (rng.permutation(scenario.uavs) + 1).tolist()
    flows = draw_flows(scenario, shuffled, rng)
    # Relays come from the far end, so that more flows leave the smaller sets of attackers as they were.
    eligible = shuffled[::-1][: scenario.eligible_count]
    if scenario.attackers == "any":
        eligible = (random_stream(scenario, number, Draw.ELIGIBLE).permutation(scenario.uavs) + 1).tolist()
    faults: list[Fault] = []
    if scenario.faults:
        for uav in range(1, scenario.nodes):
            faults += draw_faults(scenario.faults, uav, seconds, random_stream(scenario, number, Draw.FAULTS, uav))
    return Topology(flights, flows, tuple(eligible), number, tuple(faults))
