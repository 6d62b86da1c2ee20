"""From the description of a run to its files."""

import threading
import time
from functools import cache
from typing import NamedTuple

from ..collectors.dataset.run_tables import run_files
from ..topologies import RunSpec, Scenario
from .simulation import Simulation

TRIAL_STEP_S = 0.01
_one_at_a_time = threading.Lock()  # a Dask worker may have threads, and ns-3's state is global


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
    with Simulation.of_run(spec, engine) as simulation:
        simulation.run()
        attackers, sent, actions = list(simulation.attackers), simulation.packet_classes, simulation.actions
    return run_files(spec, simulation.topology, attackers, simulation.recorder, sent, actions, began)


class Trial(NamedTuple):
    """The opening of a run."""

    flown_s: float
    cpu_s: float
    packets_sent: int
    packets_delivered: int
    route_errors: int


def try_out(spec: RunSpec, cpu_seconds: float) -> Trial:
    """Fly on `simpy` until the run ends or has taken `cpu_seconds`."""
    with _one_at_a_time:
        _start_up("simpy")
        with Simulation.of_run(spec, "simpy") as simulation:
            env, end, began = simulation.env, spec.scenario.duration, time.thread_time()
            while env.now < end:
                env.run(min(end, env.now + TRIAL_STEP_S))
                if time.thread_time() - began > cpu_seconds:
                    break
            simulation.observe(env.now)
            recorder, spent = simulation.recorder, time.thread_time() - began
            return Trial(env.now, spent, simulation.packets_sent, len(recorder.delays_s), recorder.route_errors)
