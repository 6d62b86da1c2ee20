"""From the description of a run to its files."""

import itertools
import threading
import time
from functools import cache, lru_cache

from ..attacks import attack_classes
from ..collectors.run_tables import run_files
from ..topologies import RunSpec, Scenario, Topology, build_topology
from .simulation import Simulation

_one_at_a_time = threading.Lock()  # a Dask worker may have threads, and ns-3's state is global


@lru_cache(maxsize=1)
def _topology(scenario_json: str, number: int) -> Topology:
    """A topology's runs follow one another, so one is enough to keep."""
    return build_topology(Scenario.model_validate_json(scenario_json), number)


def fly(spec: RunSpec, engine: str) -> dict[str, bytes]:
    """Simulate one run and return its Parquet files, by table. Nothing is written."""
    with _one_at_a_time:
        _start_up(engine)
        return _fly(spec, engine)


@cache
def _start_up(engine: str) -> None:
    """Load the engine and the libraries with a tiny run, so that no real one is charged for that."""
    _fly(RunSpec(Scenario(uavs=2, duration=5)), engine)


def _fly(spec: RunSpec, engine: str) -> dict[str, bytes]:
    began = time.thread_time()
    if spec.scenario.mobility.files:
        topology = build_topology(spec.scenario, spec.topology, spec.tracks)
    else:
        topology = _topology(spec.scenario.model_dump_json(), spec.topology)
    with Simulation(spec.scenario, topology, engine) as simulation:
        if spec.attack:
            classes, parts = attack_classes(spec.plugins), itertools.cycle(spec.attack.parts)
            for node in topology.eligible[: spec.scenario.attacker_count(spec.attacker_ratio)]:
                part = next(parts)
                simulation.add_attacker(node, classes[part.type](**part.settings), spec.attack)
        simulation.run()
        attackers, sent, deeds = list(simulation.attackers), simulation.packets_sent, simulation.deeds
    return run_files(spec, topology, attackers, simulation.collector, sent, deeds, began)
