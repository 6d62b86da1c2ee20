"""What a detector or an agent in the loop costs, as multiples of the CPU time of a plain flight.

Usage: python benchmarks/loop.py MODEL, with the gauntlet's sentinel
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fanetlab.detectors import Model
from fanetlab.experiments import SwarmEnv
from fanetlab.experiments.defending.flights import fly_defended
from fanetlab.experiments.defending.lies import flown, lies_in, twin_of
from fanetlab.experiments.defending.policy import Policy
from fanetlab.topologies import Plan, RunSpec, load_scenario

RADIO = {"engine": "simpy", "collectors": "radio", "seed": 31, "topologies": 1}
CASES = {
    "Six gauntlet worlds": ("gauntlet-worlds", {"seed": 31, "topologies": 6}),
    "`swarm50`, 300 s": ("swarm50", RADIO | {"duration": 300, "attacker_ratios": 0.1}),
    "The same for 3,000 s": ("swarm50", RADIO | {"duration": 3000, "attacker_ratios": 0.1, "attacks": "blackhole"}),
    "20 UAVs, five slow flows": (
        "swarm50",
        RADIO
        | {"duration": 300, "attacker_ratios": 0.1, "uavs": 20, "area": [7000, 7000, 300], "traffic.connections": 5},
    ),
}


def cpu_seconds(job: Callable[[], Any]) -> float:
    began = time.process_time()
    job()
    return time.process_time() - began


def episode(env: SwarmEnv, run: str, share: float) -> None:
    """In each step, a random `share` of the UAVs is isolated."""
    rng, (observation, _) = np.random.default_rng(0), env.reset(options={"run": run})
    while not env.step(rng.random(len(observation["reported"])) < share)[3]:
        pass


def costs(spec: RunSpec, env: SwarmEnv, model: Model) -> list[float]:
    lies = lies_in(spec, partial(flown, twin_of(spec), "simpy"), partial(flown, spec, "simpy"))
    jobs = [
        partial(flown, spec, "simpy"),
        partial(fly_defended, spec, "simpy", model, Policy(), lies),
        partial(fly_defended, spec, "simpy", model, Policy(suspicion=1), lies),
        *(partial(episode, env, spec.name, share) for share in (0, 0, 0.05)),
    ]
    return [cpu_seconds(job) for job in jobs]


if __name__ == "__main__":
    saved = Model.load(sys.argv[1])
    print("| | Plain, s | Defended | Only judged | First episode | Later episodes | With 5% isolated at random |")
    for name, (preset, changes) in CASES.items():
        swarms, runs = SwarmEnv(preset, changes=changes), list(Plan(load_scenario(preset, changes)).runs())
        costs(runs[0], swarms, saved)  # loads the compiled code
        plain, *others = np.sum([costs(run, swarms, saved) for run in runs], axis=0)
        print(f"| {name} | {plain:.2f} | {' | '.join(f'{other / plain:.2f}' for other in others)} |", flush=True)
