"""The contract that every collector must keep, as a test."""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any

import numpy as np

from ...attacks import attack_classes
from ...collectors import Collector, RadioReading, Window
from ...collectors.catalogue import columns_of
from ...collectors.measuring.node_by_node import measured
from ...topologies import AttackSpec, Scenario, build_topology
from .checking import check_on_engines

SWARM = {"uavs": 12, "area": (7000, 7000, 300), "duration": 30, "traffic": {"connections": 4, "packets_per_second": 2}}
ATTACKS = ("blackhole", "flooding", "forged_errors")
START_S = 15


def check_collector(collector: type[Collector], engines: Iterable[str] = ("simpy",), **settings: Any) -> None:
    """Raise `AssertionError` unless `collector`, with `settings`, keeps the contract on each of `engines`.

    In a small swarm under attack it must give a finite number for each column, even for a node that heard nothing.
    Not all may be constant, and a node's values must follow from its own windows alone.
    """
    check_on_engines(collector, settings, engines, _find_fault)


def _find_fault(cls: type[Collector], settings: dict[str, Any], engine: str) -> str:
    from ...sim import Simulation

    collector, scenario = cls(**settings), Scenario.parse(SWARM)
    names, topology = tuple(column.name for column in columns_of([collector])), build_topology(scenario, 0)
    shown: list[list[Window]] = [[] for _ in range(scenario.nodes)]

    class Witness(Collector):
        columns = {"_witness": ""}  # noqa: RUF012

        def measure(self, window: Window) -> dict[str, float]:
            shown[window.node].append(window)
            return {"_witness": 0}

    with Simulation(scenario, topology, engine, collectors=[collector, Witness()]) as simulation:
        for node, attack in zip(topology.eligible, ATTACKS, strict=False):
            simulation.add_attacker(node, attack_classes()[attack](), AttackSpec(type=attack, start=START_S))
        columns = simulation.run().recorder.columns
    values = np.stack([columns[name] for name in names], axis=-1)
    if (values == values[0, 0]).all():
        return "each of its columns has one value for all nodes and windows"
    if cls.measure is Collector.measure:  # a built-in group has no instance for each node
        return ""
    for node in reversed(range(scenario.nodes)):
        alone = deepcopy(collector)
        again = np.array([measured(alone, window, names) for window in shown[node]], np.float32)
        if not np.array_equal(again, values[:, node]):
            return "a node's values differ when it is measured alone; keep state on `self`, and seed any randomness"
    silence = shown[0][0]._replace(packets=(), routes={}, neighbours=frozenset(), radio=RadioReading())
    measured(deepcopy(collector), silence, names)
    return ""
