"""One run, flown clean, attacked, defended and with an oracle."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import simpy

from ...attacks.node import LONGEST_S
from ...collectors.measuring.observations import nanoseconds
from ...detectors import Model, Online
from ...sim import Simulation
from ...topologies import RunSpec
from .ground_station import GroundStation
from .lies import Lies, flown, lies_in
from .policy import Policy, Prosecutor

FLIGHTS = ("clean", "attacked", "defended", "oracle")


class Isolation(NamedTuple):
    time: float
    node: int
    seconds: float
    suspicion: float


@dataclass(frozen=True)
class Defended:
    """A run that has ended, and what its ground station did."""

    simulation: Simulation
    scores: list[float]
    alarms: list[bool]
    isolations: list[Isolation]
    report_bytes: int
    order_bytes: int


def fly_defended(spec: RunSpec, engine: str, model: Model, policy: Policy, lies: Lies) -> Defended:
    with Simulation.of_run(spec, engine) as simulation:
        return defend_flight(simulation, Online(model), policy, lies)


def defend_flight(simulation: Simulation, online: Online, policy: Policy, lies: Lies) -> Defended:
    scenario, scores, alarms, isolations = simulation.scenario, [], [], []
    station, prosecutor, start = GroundStation(simulation, lies), Prosecutor(policy, scenario.nodes), 0.0
    while not simulation.is_over:
        reports = station.receive()
        judgement = online.judge(reports)
        judgement = judgement._replace(alarm=judgement.alarm and start >= scenario.warmup)
        guilty, terms = prosecutor.sentences(judgement, station.isolated_until < reports.time)
        station.order(guilty, terms)
        if judgement.suspicion is not None:
            found = zip(guilty.tolist(), terms.tolist(), judgement.suspicion[guilty].tolist(), strict=True)
            isolations += [Isolation(reports.time, *one) for one in found]
        scores.append(judgement.swarm_score)
        alarms.append(judgement.alarm)
        start = reports.time
    return Defended(simulation.run(), scores, alarms, isolations, station.report_bytes, station.order_bytes)


def fly_with_oracle(spec: RunSpec, engine: str) -> Simulation:
    """Every honest node, wherever it is, ignores the attackers from the attack's start to its stop."""
    attack = spec.attack
    assert attack

    def oracle() -> Generator[simpy.Event]:
        yield simulation.env.timeout(attack.start)
        simulation.isolate(
            simulation.attackers, min(attack.stop - attack.start, LONGEST_S) if attack.stop else LONGEST_S
        )

    with Simulation.of_run(spec, engine) as simulation:
        simulation.env.process(oracle())
        return simulation.run()


def fly_all(spec: RunSpec, engine: str, model: Model, policy: Policy, twin: Simulation) -> dict[str, Any]:
    """All that is kept of a run, as plain values. `twin` is its clean flight."""
    attacked = flown(spec, engine) if spec.attack else twin
    defended = fly_defended(spec, engine, model, policy, lies_in(spec, lambda: twin, lambda: attacked))
    flights = twin, attacked, defended.simulation, fly_with_oracle(spec, engine) if spec.attack else twin
    attackers = sorted(attacked.attackers)
    return {
        "attackers": attackers,
        "flights": {name: _counts(flight, attackers) for name, flight in zip(FLIGHTS, flights, strict=True)},
    } | {name: value for name, value in vars(defended).items() if name != "simulation"}


def _counts(flight: Simulation, attackers: list[int]) -> dict[str, list[int]]:
    """By window, and last for what follows them. A packet belongs to the window in which it was created."""
    packets, ends = flight.recorder.packets, [nanoseconds(end) for end in flight.scenario.window_ends]
    window, arrived = np.searchsorted(ends, packets["created"], "right"), packets["delivered"] > 0
    is_honest = ~(np.isin(packets["source"], attackers) | np.isin(packets["destination"], attackers))
    kinds = {
        "sent": slice(None),
        "delivered": arrived,
        "honest_sent": is_honest,
        "honest_delivered": is_honest & arrived,
    }
    counts = {name: np.bincount(window[which], minlength=len(ends) + 1).tolist() for name, which in kinds.items()}
    return counts | {"control": flight.recorder.control_by_window.tolist()}
