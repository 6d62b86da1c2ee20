"""The contract that every attack must keep, as a test."""

import sys
from collections.abc import Iterable
from functools import partial
from typing import Any

import cloudpickle
import numpy as np

from ...attacks import Attack
from ...core.plugins.loading import FILE_MODULE_PREFIX
from ...topologies import AttackSpec, Scenario, build_topology
from ..jobs.workers import Failure, LocalProcesses, ThisProcess

START_S, STOP_S = 10, 40
SWARM = {"uavs": 20, "area": (7000, 7000, 300), "duration": 50, "traffic": {"connections": 5, "packets_per_second": 2}}


def check_attack(attack: type[Attack], engines: Iterable[str] = ("simpy",), **settings: Any) -> None:
    """Raise `AssertionError` unless `attack`, with `settings`, keeps the contract on each of `engines`.

    In a small swarm it must run without an exception, act, change the features, and repeat itself.
    """
    attack(**settings)
    if attack.__module__.startswith(FILE_MODULE_PREFIX):  # no worker could import it by that name
        cloudpickle.register_pickle_by_value(sys.modules[attack.__module__])
    for engine in engines:
        with LocalProcesses(1) if engine == "ns3" else ThisProcess() as worker:
            fault = worker.call(partial(_find_fault, attack, settings), engine)
        if fault:
            reason = fault.traceback or fault.cause if isinstance(fault, Failure) else fault
            raise AssertionError(f"{attack.name} fails its check on {engine}: {reason}")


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
