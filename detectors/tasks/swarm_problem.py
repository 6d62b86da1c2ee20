"""Setting a task on a simulated dataset."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...collectors import Dataset
from ...collectors.measuring.labels import UNSCORED_PHASES
from ...core import InputError
from .problem import UNSCORED, Problem, Task, Trial
from .runs import Runs


def swarm_problem(
    datasets: Sequence[Dataset], task: Task, attackers_lie: bool = True, over_swarm: bool = False
) -> Problem:
    runs, features = Runs(datasets, attackers_lie and task != "self"), datasets[0].features
    attacks = sorted({run["attack"] for run in runs.records} - {"none"})
    classes = {"detect": ["none", "attack"], "classify": ["none", *attacks], "self": ["honest", "attacker"]}[task]
    sizes = [runs.part("windows", key, ["node"]).num_rows for key in range(len(runs.records))]
    ends = np.cumsum(sizes)
    spans = [slice(end - size, end) for end, size in zip(ends, sizes, strict=True)]
    X = np.empty((ends[-1], len(features)), np.float32)
    y, node, time = np.empty(len(X), np.int16), np.empty(len(X), np.int32), np.empty(len(X))
    previous, draw = np.empty(len(X), np.int32), np.empty(len(X), np.int32)
    connected, warmups = np.ones(len(X), bool), []

    for key, (run, span) in enumerate(zip(runs.records, spans, strict=True)):
        table = runs.part("windows", key)
        X[span] = np.stack([table[name].to_numpy() for name in features]).T
        node[span], time[span] = table["node"].to_numpy(), table["time"].to_numpy()
        y[span] = _labels(table, task, classes.index(run["attack"]) if task == "classify" else 1)
        nodes, rows = node[span].max() + 1, np.arange(span.start, span.stop)
        y[span][np.repeat(runs.paused(key), nodes)] = UNSCORED
        previous[span] = np.where(rows - nodes < span.start, rows, rows - nodes)
        draw[span] = (rows - span.start) // nodes * len(runs.topologies) + runs.groups[key]
        warmups.append(time[span][_is_in(table["phase"], ["warmup"])].max(initial=0))
        if over_swarm:
            connected[span] = np.isfinite(runs.part("reach", runs.twins[key])["hops"].to_numpy())
    if (y == UNSCORED).all():
        raise InputError("every window is warm-up, so there is nothing to score; raise duration or lower warmup")

    trials = []
    for key in runs.scored():
        run, own, twin = runs.records[key], spans[key], spans[runs.twins[key]]
        lies = np.isin(node[own], runs.liars(key))
        X[own][lies] = X[twin][lies]
        clean = np.r_[twin][y[twin] != UNSCORED]
        # Only the windows of the attack, or the time of flight alone would tell the classes apart.
        attacked = np.isin(time[own], time[own][y[own] > 0])
        rows = np.sort(np.r_[twin, own][np.tile(attacked, 2)]) if attacked.any() else clean
        if task == "self":
            is_compared = ~np.isin(node[rows], runs.ineligible(key))
        else:
            is_compared, clean = ~np.isin(node[rows], run["attackers"]), clean[~np.isin(node[clean], run["attackers"])]
        start = run["attack_start_s"]
        trials.append(
            Trial(
                runs.cell(key),
                runs.groups[key],
                rows[is_compared],
                None if task == "self" else rows[node[rows] == 0],
                (runs.twins[key], key),
                start if start >= warmups[key] else None,
                float(time[own.start]),
                clean_rows=clean,
                ineligible_rows=rows[~is_compared] if task == "self" else rows[:0],
            )
        )

    group = np.repeat(runs.groups, sizes).astype(np.int32)
    return Problem(
        task=task,
        classes=classes,
        features=features,
        X=X,
        y=y,
        run=np.repeat(np.arange(len(sizes), dtype=np.int32), sizes),
        node=node,
        time=time,
        group=group,
        client=runs.client_keys(group, node),
        previous=previous,
        moment=np.cumsum(node == 0, dtype=np.int32) - 1,
        draw=draw,
        trials=trials,
        run_names=runs.names,
        topologies=runs.topologies,
        fingerprints=runs.fingerprints,
        clients=[_clients(runs, n, int(node[group == n].max()), task) for n in range(len(runs.topologies))],
        federation=int(node.max()),
        connected=connected if over_swarm else None,
        links=runs.links,
    )


def _is_in(column: Any, values: Sequence[str]) -> NDArray[np.bool_]:
    compute: Any = pc
    return compute.is_in(column, pa.array(values)).to_numpy()


def _labels(table: Any, task: Task, positive: int) -> NDArray[Any]:
    is_positive = table["under_attack"].to_numpy()
    if task == "self":
        is_positive = is_positive & table["is_attacker"].to_numpy()
    return np.where(_is_in(table["phase"], UNSCORED_PHASES), UNSCORED, is_positive * positive)


def _clients(runs: Runs, group: int, uavs: int, task: Task) -> NDArray[np.int32]:
    """UAVs that never attack, so that every cell has the same federation; but `self` needs the attackers."""
    attackers = [run["attackers"] for run, own in zip(runs.records, runs.groups, strict=True) if own == group]
    nodes = np.setdiff1d(np.arange(1, uavs + 1), [] if task == "self" else np.concatenate(attackers))
    return runs.client_keys(group, nodes)
