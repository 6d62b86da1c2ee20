"""The contract that every attack must keep, as a test."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ...attacks import Attack
from ...topologies import AttackSpec, Scenario, build_topology
from .checking import check_on_engines

START_S, STOP_S = 10, 40
SWARM = {"uavs": 20, "area": (7000, 7000, 300), "duration": 50, "traffic": {"connections": 5, "packets_per_second": 2}}


def check_attack(attack: type[Attack], engines: Iterable[str] = ("simpy",), **settings: Any) -> None:
    """Raise `AssertionError` unless `attack`, with `settings`, keeps the contract on each of `engines`.

    In a small swarm it must run without an exception, act, change the features, and repeat itself.
    """
    check_on_engines(attack, settings, engines, _find_fault)


def _find_fault(attack: type[Attack], settings: dict[str, Any], engine: str) -> str:
    from ...sim import Simulation

    scenario = Scenario.parse(SWARM)
    topology = build_topology(scenario, 0)

    def fly(attackers: int) -> tuple[Any, int]:
        with Simulation(scenario, topology, engine) as simulation:
            for node in topology.eligible[:attackers]:
                simulation.add_attacker(node, attack(**settings), AttackSpec(type="it", start=START_S, stop=STOP_S))
            return simulation.run().recorder.counts, simulation.actions["idle_attackers"]

    (clean, _), (attacked, idle), (again, _) = fly(0), fly(5), fly(5)
    if idle == 5 or np.array_equal(clean, attacked):
        return "it never forged or dropped a packet, nor acted otherwise"
    if not np.array_equal(attacked, again):
        return "two runs differ; draw from `node.rng`, and keep state on `self` and not on the class"
    return ""
