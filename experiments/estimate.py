"""How long a list of runs will take, from short trial flights."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ..topologies import RunSpec

TRIAL_S = 20
MOST_TRIALS = 12
NS3_SLOWDOWN = 150  # only for this estimate; benchmarks/engines.py measures it


def is_long(runs: Sequence[RunSpec], engine: str) -> bool:
    """Whether the job dwarfs its trial flights."""
    node_seconds = sum(spec.scenario.nodes * spec.scenario.duration for spec in runs)
    return node_seconds * (NS3_SLOWDOWN if engine == "ns3" else 1) > 1e6


def trial_flights(runs: Sequence[RunSpec]) -> list[tuple[RunSpec, float]]:
    """A short stand-in for each attack, and the simulated seconds that it stands for."""
    alike: dict[str, list[RunSpec]] = defaultdict(list)
    for spec in runs:
        alike[spec.attack_name].append(spec)
    trials = []
    for specs in alike.values():
        specs.sort(key=lambda spec: (spec.scenario.nodes, repr(spec.swept), spec.attacker_ratio))
        parts = min(len(specs), max(1, MOST_TRIALS // len(alike)))
        for part in range(parts):
            similar = specs[part * len(specs) // parts : (part + 1) * len(specs) // parts]
            trials.append((_shortened(similar[len(similar) // 2]), sum(s.scenario.duration for s in similar)))
    return trials


def _shortened(spec: RunSpec) -> RunSpec:
    scenario, attack = spec.scenario, spec.attack
    duration = min(scenario.duration, max(TRIAL_S, scenario.window))
    if attack:
        scale = duration / scenario.duration
        attack = attack.model_copy(update={"start": attack.start * scale, "stop": attack.stop and attack.stop * scale})
    return replace(spec, scenario=scenario.model_copy(update={"duration": duration}), attack=attack)


def simpy_cpu_seconds(trials: Sequence[tuple[RunSpec, float]]) -> float:
    from ..sim import fly

    def cost(spec: RunSpec, duration: float) -> float:
        began = time.process_time()
        fly(replace(spec, scenario=spec.scenario.model_copy(update={"duration": duration})), "simpy")
        return time.process_time() - began

    total = 0.0
    for spec, seconds in trials:
        window, duration = spec.scenario.window, spec.scenario.duration
        # One window shows what a run costs however short it is; the first of two also loads the kernel.
        fixed = min(cost(spec, window), cost(spec, window))
        whole = cost(spec, duration)
        total += seconds * (max(whole - fixed, 0) / (duration - window) if duration > window else whole / duration)
    return total
