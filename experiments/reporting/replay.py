"""A traced flight as the data that the page's replay draws."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...sim.trace import CAUSES, Trace
from ...topologies import RunSpec, Scenario
from .words import percent, setting_words

MOST_FRAMES, MOST_POSITIONS = 180, 20_000
MOST_NODE_SECONDS, ALL_NODE_SECONDS = 100_000, 300_000
"""Of one replayed run, and of all."""
MOST_RUNS, MOST_BYTES = 12, 5_000_000
AFTER_START_S = 60


class Verdicts(NamedTuple):
    """What a detector made of a run."""

    detector: str
    times: Sequence[float] = ()
    scores: Sequence[float] = ()
    threshold: float = 0.5
    accusations: Sequence[tuple[float, float, int, float, str]] = ()
    """From when to when, the node, the suspicion, and the reason."""
    isolations: Sequence[tuple[float, float, int, float]] = ()
    """The same, with no reason of their own."""


def as_replayed(spec: RunSpec) -> RunSpec:
    """A long flight of a large swarm is cut short, but not before its attack has shown."""
    scenario = spec.scenario
    seconds = max(MOST_NODE_SECONDS / scenario.nodes, (spec.attack.start if spec.attack else 0) + AFTER_START_S)
    duration = min(scenario.duration, math.ceil(seconds / scenario.window) * scenario.window)
    return replace(spec, scenario=scenario.model_copy(update={"duration": duration}))


def within_budget[Item](items: Iterable[tuple[Item, Scenario]]) -> list[Item]:
    """The first few runs: at least two, and more while they are quick."""
    kept, spent = [], 0.0
    for item, scenario in items:
        spent += scenario.nodes * scenario.duration
        if len(kept) >= MOST_RUNS or (len(kept) >= 2 and spent > ALL_NODE_SECONDS):
            break
        kept.append(item)
    return kept


def run_label(spec: RunSpec) -> str:
    attack = f"{spec.attack_name}, {percent(spec.attacker_ratio)} attackers" if spec.attack else "no attack"
    return ", ".join(filter(None, [attack, setting_words(spec.swept, spec.swept), f"topology {spec.topology}"]))


def replay_of(runs: Iterable[dict[str, Any]]) -> dict[str, Any] | None:
    """As many of the `runs` as the page has room for."""
    kept, size = [], 0
    for run in runs:
        if (size := size + len(json.dumps(run, separators=(",", ":")))) > MOST_BYTES:
            break
        kept.append(run)
    return {"runs": kept, "causes": CAUSES} if kept else None


def run_data(spec: RunSpec, trace: Trace, verdicts: Verdicts | None, label: str, note: str) -> dict[str, Any]:
    """Frame `n` has the places at `n` steps, and what happened in the step before."""
    scenario, topology, seconds = (
        trace.simulation.scenario,
        trace.simulation.topology,
        trace.simulation.scenario.duration,
    )
    step = math.ceil(seconds / min(MOST_FRAMES, max(MOST_POSITIONS // scenario.nodes, 10)))
    times = np.minimum(np.arange(math.ceil(seconds / step) + 1) * step, seconds).astype(float)
    places = topology.positions_at(times)
    places -= places.min(axis=(0, 1))

    def by_frame(events: pd.DataFrame, *keys: str) -> list[list[int]]:
        """For each frame, in one flat list: the `keys` of each kind of event, then how many there were."""
        frame = pd.Series(np.clip(np.ceil(events["time"] / step), 1, len(times) - 1), events.index, name="frame")
        counts = events.groupby([frame, *keys]).size().reset_index().to_numpy(int)
        return [
            own[:, 1:].ravel().tolist() for own in np.split(counts, counts[:, 0].searchsorted(range(1, len(times))))
        ]

    attackers, packets, hops, deeds = list(trace.simulation.attackers), trace.packets, trace.hops, trace.deeds
    replies, attack = trace.replies, spec.attack
    data = {
        "label": label,
        "note": note + f" These are its first {seconds:g} s." * (seconds < spec.scenario.duration),
        "times": times.tolist(),
        "size": np.maximum(places.max(axis=(0, 1)), 1).round().tolist(),
        "range": scenario.radio.range,
        "places": np.rint(places).astype(int).reshape(len(times), -1).tolist(),
        "ends": sorted({node for flow in topology.flows for node in flow[:2]}),
        "faults": [[start, min(end, seconds + 1), node] for node, start, end in topology.faults],
        "attackers": attackers,
        "attack": attack and [attack.start, min(attack.stop or math.inf, seconds + 1)],
        "sent": [sum(own) for own in by_frame(packets)],
        "arrived": [sum(own) for own in by_frame(packets.loc[packets["arrived"]])],
        "hops": by_frame(hops.loc[~hops["made_up"]], "peer", "node"),
        "junk": by_frame(hops.loc[hops["made_up"]], "peer", "node"),
        "requests": by_frame(trace.requests, "node"),
        "offers": by_frame(replies.loc[replies["node"].isin(attackers)], "node", "peer"),
        "losses": by_frame(trace.losses, "node", "cause"),
        "jamming": by_frame(_jamming(deeds, step), "node"),
        "tunnels": _tunnels(deeds, seconds + 1),
    }
    if verdicts:
        accusations = [[*one[:3], round(one[3], 3), one[4]] for one in verdicts.accusations if one[0] <= seconds]
        scores = [[time, round(score, 4)] for time, score in zip(verdicts.times, verdicts.scores, strict=True)]
        judged = zip(verdicts.times, verdicts.scores, strict=True)
        alarms = [t for t, score in judged if score > verdicts.threshold and t - scenario.window >= scenario.warmup]
        data |= {"detector": verdicts.detector, "threshold": verdicts.threshold, "window": scenario.window}
        data |= {"scores": [one for one in scores if one[0] <= seconds], "alarms": [t for t in alarms if t <= seconds]}
        data |= {"accusations": accusations, "isolations": list(verdicts.isolations)}
    return data


def _jamming(deeds: pd.DataFrame, step: float) -> pd.DataFrame:
    """A row for each frame that a burst reaches into. A later call on the same node ends it."""
    bursts = deeds.loc[deeds["what"] == "jammed"]
    ends = np.fmin(bursts["time"] + bursts["value"], bursts.groupby("node")["time"].shift(-1))
    spans = zip(bursts["time"], ends, bursts["node"], strict=True)
    rows = [(time, node) for start, end, node in spans if end > start for time in (*np.arange(start, end, step), end)]
    return pd.DataFrame(rows, columns=["time", "node"], dtype=float)


def _tunnels(deeds: pd.DataFrame, end: float) -> list[list[float]]:
    tunnels, latest = [], {}
    for time, node, what, other in deeds.loc[deeds["what"].isin(["opened", "closed"])].itertuples(index=False):
        if what == "opened":
            tunnels.append(latest.setdefault((node, other), [time, end, node, int(other)]))
        else:
            latest.pop((node, other))[1] = time
    return tunnels
