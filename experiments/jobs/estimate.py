"""How long a list of runs will take, from short trial flights."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple

from ...topologies import RunSpec
from ...topologies.scenario.traffic import Traffic

if TYPE_CHECKING:
    from ...sim.fly import Trial

TRIAL_S = 20
MOST_TRIALS = 12
BUDGET_CPU_S = 4.0
QUICK_CPU_S = 0.2
NS3_SLOWDOWN = 250  # only for this estimate; benchmarks/engines.py measures it
"""Fading makes both engines about five times as costly, so the trial flights already allow for it."""


def is_long(runs: Sequence[RunSpec], engine: str) -> bool:
    """Whether the job dwarfs its trial flights."""
    node_seconds = sum(spec.scenario.nodes * spec.scenario.duration for spec in runs)
    return node_seconds * (NS3_SLOWDOWN if engine == "ns3" else 1) > 1e6


def trial_flights(runs: Sequence[RunSpec]) -> list[tuple[RunSpec, float]]:
    """Short stand-ins, and the simulated seconds that each stands for. Every attack's largest comes first."""
    alike: dict[str, list[RunSpec]] = defaultdict(list)
    for spec in runs:
        alike[spec.attack_name].append(spec)
    trials = []
    for specs in alike.values():
        is_varied = any(spec.varied for spec in specs)
        specs.sort(key=_weight if is_varied else lambda s: (s.scenario.nodes, repr(s.swept), s.attacker_ratio))
        parts = min(len(specs), max(1, MOST_TRIALS // len(alike)))
        for part in range(parts):
            similar = specs[part * len(specs) // parts : (part + 1) * len(specs) // parts]
            # The largest swarm is the one that AODV is most likely to fail, so it is always tried.
            chosen = similar[-1 if part == parts - 1 and not similar[0].attack else len(similar) // 2]
            if is_varied and part == 0 and parts > 1 and not chosen.attack:
                chosen = similar[0]  # and the lightest shows how far costs spread
            trials.append((parts - part, _shortened(chosen), sum(s.scenario.duration for s in similar)))
    return [(spec, seconds) for _, spec, seconds in sorted(trials, key=lambda trial: trial[0])]


def _weight(spec: RunSpec) -> float:
    """Only ranks runs by their cost: it grows with the swarm, with its load and under fading."""
    scenario = spec.scenario
    packets = sum(
        (own.connections if isinstance(own, Traffic) else own.count(scenario.uavs))
        * own.packets_per_second
        * own.on_for
        / (own.on_for + own.off_for)
        for own in scenario.traffic_classes
    )
    return scenario.nodes * (scenario.nodes + packets) * (5 if scenario.radio.nakagami_m else 1)


def _shortened(spec: RunSpec) -> RunSpec:
    scenario, attack = spec.scenario, spec.attack
    duration, window = min(scenario.duration, TRIAL_S), min(scenario.window, TRIAL_S / 4)
    if attack:
        scale = duration / scenario.duration
        attack = attack.model_copy(update={"start": attack.start * scale, "stop": attack.stop and attack.stop * scale})
    return replace(spec, scenario=scenario.model_copy(update={"duration": duration, "window": window}), attack=attack)


class Estimate(NamedTuple):
    cpu_seconds: float
    """For all runs, on `simpy`."""
    is_lower_bound: bool
    """Whether a trial was cut short. A swarm's opening seconds are its cheapest."""
    clean: list[tuple[RunSpec, Trial]]


def fly_trials(trials: Sequence[tuple[RunSpec, float]]) -> Estimate:
    """Takes about `BUDGET_CPU_S` at most. Trials for which no time is left count as the average of the others."""
    from ...sim.fly import try_out

    left, rates, clean, is_cut_short = BUDGET_CPU_S, [], [], False
    for spec, _ in trials:
        if left < QUICK_CPU_S:
            break
        trial = try_out(spec, left / 2)
        is_whole = trial.flown_s >= spec.scenario.duration
        rate, spent = trial.cpu_s / trial.flown_s, 0.0
        if is_whole and trial.cpu_s < QUICK_CPU_S:
            rate, spent = _rate_with_tables(spec)
        left -= trial.cpu_s + spent
        is_cut_short |= not is_whole
        rates.append(rate)
        clean += [] if spec.attack else [(spec, trial)]
    rates += [fmean(rates)] * (len(trials) - len(rates))
    return Estimate(sum(rate * seconds for rate, (_, seconds) in zip(rates, trials, strict=True)), is_cut_short, clean)


def _rate_with_tables(spec: RunSpec) -> tuple[float, float]:
    """CPU seconds per simulated second, and those spent finding out. In a quick run, encoding the tables counts."""
    from ...sim import fly

    def cost(duration: float) -> float:
        began = time.thread_time()
        fly(replace(spec, scenario=spec.scenario.model_copy(update={"duration": duration})), "simpy")
        return time.thread_time() - began

    window, duration = spec.scenario.window, spec.scenario.duration
    fixed, whole = cost(window), cost(duration)  # one window shows what a run costs however short it is
    return max(whole - fixed, 0) / (duration - window) if duration > window else whole / duration, fixed + whole
