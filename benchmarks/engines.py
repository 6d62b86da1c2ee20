"""Generating data: `simpy` against `ns3`, `ns3` against a plain script, and growth with size.

Usage: python benchmarks/engines.py [mix] [plain] [large] [growth] [workers] [memory] [full] [mission] [fading]
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from fanetlab.collectors import Dataset
from fanetlab.topologies import RunSpec, Scenario, build_topology

REPEATS = 5

# A child's peak memory starts at its parent's, so a small process starts the command.
METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
"""


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    """Of the command and its workers, start-up included."""
    peak_mb: float
    """Of the largest process."""
    runs: pd.DataFrame


def simulate(engine: str, jobs: int = 1, preset: str = "swarm50", **changes: object) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        command = [Path(sys.executable).with_name("fanetlab"), "simulate", preset, "-o", folder, "-j", str(jobs)]
        command += [f"--set={key}={value}" for key, value in (changes | {"engine": engine}).items()]
        began = time.perf_counter()
        usage = subprocess.run([sys.executable, "-c", METER, *command], capture_output=True, check=True).stdout
        wall, dataset = time.perf_counter() - began, Dataset(folder)
        runs = dataset.runs.assign(cpu_s=dataset.cpu_seconds().values())
    return Cost(wall, *map(float, usage.split()), runs)


def at_swarm50_density(uavs: int) -> dict[str, object]:
    side = round(12_000 * (uavs / 50) ** 0.5)
    return {"uavs": uavs, "area": [side, side, 300], "topologies": 1}


def mix(preset: str = "swarm50", duration: int = 300) -> None:
    def cost(engine: str) -> Cost:
        return simulate(engine, 1, preset, topologies=1, duration=duration)

    # The machine's speed drifts while ns-3 flies, so `simpy` is timed on both sides of it.
    costs = [cost(engine) for engine in ["simpy"] * REPEATS + ["ns3"] + ["simpy"] * REPEATS]
    ns3 = costs.pop(REPEATS)
    table = ns3.runs[["attack", "attacker_ratio"]].assign(ns3=ns3.runs["cpu_s"])
    table["simpy"] = sum(own.runs["cpu_s"] for own in costs) / len(costs)
    print(table.assign(ratio=table["ns3"] / table["simpy"]).round(3).to_string(index=False))
    print("simpy's runs, each time:", *(f"{own.runs['cpu_s'].sum():.2f}" for own in costs))
    of_commands = ns3.cpu_s, statistics.mean(own.cpu_s for own in costs)
    for what, slow, fast in (("runs", table["ns3"].sum(), table["simpy"].sum()), ("commands", *of_commands)):
        print(f"all {what}: ns3 {slow:.0f} s, simpy {fast:.2f} s of CPU, ratio {slow / fast:.0f}")


def plain() -> None:
    from fanetlab.sim import fly
    from fanetlab.sim.ns3.loader import load_ns3

    scenario, cppyy = Scenario(duration=100), load_ns3()
    cppyy.include(str(Path(__file__).with_name("plain_ns3.h")))
    seconds = {"plain": 0.0, "engine": 0.0}
    for number, duration in ((0, 5), (0, 100), (1, 100), (2, 100)):  # the first only compiles
        short = scenario.changed({"duration": duration})
        topology = build_topology(short, number)
        flows = [float(value) for flow in topology.flows for value in flow[:3]]
        began = time.process_time()
        delivered = cppyy.gbl.plain.Fly(short.nodes, topology.flights.ravel(), duration, flows)
        between = time.process_time()
        fly(RunSpec(short, number), "ns3")
        if duration > 5:
            seconds["plain"] += between - began
            seconds["engine"] += time.process_time() - between
            print(f"topology {number}: the plain script delivers {delivered / 990:.2f}")
    print(
        f"plain {seconds['plain']:.1f} s, engine {seconds['engine']:.1f} s, {seconds['engine'] / seconds['plain']:.2f}"
    )


def large() -> None:
    clean = at_swarm50_density(500) | {"attacks": [], "duration": 30}
    ns3, simpy = (simulate(engine, **clean).runs["cpu_s"].sum() for engine in ("ns3", "simpy"))
    print(f"500 UAVs, 30 clean seconds: ns3 {ns3:.1f} s, simpy {simpy:.2f} s, ratio {ns3 / simpy:.0f}")
    cost = simulate("simpy", **at_swarm50_density(1000), attacks=[])
    print(f"1,000 UAVs, 1,800 clean seconds: {cost.wall_s:.0f} s, {cost.peak_mb:.0f} MB")


def typical(measure_ratio: Callable[[], float]) -> str:
    """One job's time swings by more than these ratios' margins, so each pair is timed several times."""
    ratios = sorted(measure_ratio() for _ in range(REPEATS))
    return f"{statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"


def growth() -> None:
    def cpu_s(duration: int) -> float:
        return simulate("simpy", topologies=1, attacker_ratios=0.1, duration=duration).runs["cpu_s"].sum()

    def ratio() -> float:
        # Ten short jobs around the long one, so that both sides meet as much of the machine's noise.
        seconds = [cpu_s(duration) for duration in [600] * 5 + [6000] + [600] * 5]
        return seconds.pop(5) / statistics.mean(seconds)

    print(f"ten times the duration: {typical(ratio)} times the time")


def workers() -> None:
    def wall_s(jobs: int) -> float:
        return simulate("simpy", jobs, duration=600).wall_s

    print(f"160 runs of 600 s: two workers give {typical(lambda: wall_s(1) / wall_s(2))} times one")


def memory() -> None:
    few, many = (simulate("simpy", 2, attacker_ratios=0.1, duration=200, topologies=count) for count in (4, 40))
    print(f"16 runs peak at {few.peak_mb:.0f} MB, and 160 runs at {many.peak_mb:.0f} MB")


def full() -> None:
    cost = simulate("simpy", 2)
    print(f"swarm50, 160 runs on two workers: {cost.wall_s:.0f} s, {cost.cpu_s:.0f} s of CPU, {cost.peak_mb:.0f} MB")


def mission() -> None:
    mix("quadcopters", 60)


def fading() -> None:
    def cost(uavs: int) -> Cost:
        side = round(800 * (uavs / 30) ** 0.5)
        keys = {"uavs": uavs, "area": [side, side, 100], "traffic": "{connections: 10}", "attacks": []}
        return simulate("simpy", 1, "quadcopters", topologies=1, duration=100, **keys)

    small, big = cost(100), cost(1000)
    seconds = [own.runs["cpu_s"].sum() for own in (small, big)]
    print(f"ten flows under fading: 100 UAVs {seconds[0]:.2f} s, 1,000 UAVs {seconds[1]:.1f} s, {big.peak_mb:.0f} MB")
    print(f"ratio {seconds[1] / seconds[0]:.1f}")


if __name__ == "__main__":
    simulate("simpy", topologies=1, duration=5, attacks=[])  # fills the compile cache
    parts = {part.__name__: part for part in (mix, plain, large, growth, workers, memory, full, mission, fading)}
    for name in sys.argv[1:] or parts:
        parts[name]()
        sys.stdout.flush()
