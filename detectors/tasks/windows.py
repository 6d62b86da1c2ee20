"""Tasks in which a row is one node's window."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...collectors import Dataset
from ...collectors.measuring.labels import UNSCORED_PHASES
from ...core import InputError, Plugin
from .problem import UNSCORED, Problem, Task, Trial
from .run_truth import truth_of
from .runs import Runs
from .values import values_of

NO_ROW = -1


class WindowTask(Task):
    @abstractmethod
    def classes(self, attacks: list[str]) -> list[str]:
        """The benign class first."""

    @abstractmethod
    def labels(self, windows: Any, attack: str, classes: list[str]) -> NDArray[Any]:
        """For the Arrow table `windows` of a run with this attack."""

    def left_out(self, runs: Runs, key: int) -> Sequence[int]:
        """The nodes of a run, and of its twin, that are neither clients nor scored at node level."""
        return runs.records[key]["attackers"]

    def ineligible(self, runs: Runs, key: int) -> Sequence[int]:
        """Those that are trained on, but not compared with the malicious rows."""
        return []

    def on_flights(
        self,
        datasets: Sequence[Dataset],
        attackers_lie: bool = True,
        over_swarm: bool = False,
        plugins: tuple[Plugin, ...] = (),
    ) -> Problem:
        runs = Runs(datasets, attackers_lie and not self.trusts_attackers, plugins)
        return _problem(self, runs, datasets[0].features, over_swarm)


def _problem(task: WindowTask, runs: Runs, features: list[str], over_swarm: bool) -> Problem:
    classes = task.classes(sorted({run["attack"] for run in runs.records} - {"none"}))
    sizes = [runs.part("windows", key, ["node"]).num_rows for key in range(len(runs.records))]
    ends = np.cumsum(sizes)
    spans = [slice(end - size, end) for end, size in zip(ends, sizes, strict=True)]
    y, node, time = np.empty(ends[-1], np.int16), np.empty(ends[-1], np.int32), np.empty(ends[-1])
    previous, draw, is_attacker = np.empty(len(y), np.int32), np.empty(len(y), np.int32), np.empty(len(y), bool)
    connected, outages = np.ones(len(y), bool), {}
    truths = [truth_of(runs, key) for key in range(len(sizes))]

    for key, (run, span) in enumerate(zip(runs.records, spans, strict=True)):
        table = runs.part("windows", key, ["node", "time", "phase", "under_attack", "is_attacker"])
        node[span], time[span] = table["node"].to_numpy(), table["time"].to_numpy()
        y[span] = np.where(
            _is_in(table["phase"], UNSCORED_PHASES), UNSCORED, task.labels(table, run["attack"], classes)
        )
        # A node that is down has no row. The ground station always has one, the first of its window.
        nodes, window = runs.scenarios[key].nodes, np.cumsum(node[span] == 0) - 1
        rows, grid = np.arange(span.start, span.stop), np.full((window[-1] + 2, nodes), NO_ROW)
        grid[window + 1, node[span]] = rows
        earlier = grid[window, node[span]]
        previous[span] = np.where(earlier == NO_ROW, rows, earlier)
        edges, is_missing = np.append(0, time[span][node[span] == 0]), grid[1:] == NO_ROW
        for down in np.flatnonzero(is_missing.any(axis=0)).tolist():
            outages[key, down] = np.column_stack([edges[:-1], edges[1:]])[is_missing[:, down]]
        y[span][runs.paused(key)[window]] = UNSCORED
        is_attacker[span] = (y[span] > 0) & table["is_attacker"].to_numpy()
        draw[span] = window * len(runs.topologies) + runs.groups[key]
        if over_swarm:
            hops = runs.part("reach", runs.twins[key])["hops"].to_numpy()
            connected[span] = np.isfinite(hops[window * nodes + node[span]])
    if (y == UNSCORED).all():
        raise InputError("every window is warm-up, so there is nothing to score; raise duration or lower warmup")

    trials = []
    for key in runs.scored():
        run, own, twin = runs.records[key], spans[key], spans[runs.twins[key]]
        clean = np.r_[twin][y[twin] != UNSCORED]
        # Only the windows of the attack, or the time of flight alone would tell the classes apart.
        attacked = np.isin(time[own], time[own][y[own] > 0])
        rows = np.sort(np.r_[twin, own][np.tile(attacked, 2)]) if attacked.any() else clean
        left_out = task.left_out(runs, key)
        rows, clean = rows[~np.isin(node[rows], left_out)], clean[~np.isin(node[clean], left_out)]
        rows, clean = rows.astype(np.int32), clean.astype(np.int32)
        is_compared = ~np.isin(node[rows], task.ineligible(runs, key))
        start = run["attack_start_s"]
        trials.append(
            Trial(
                runs.cell(key),
                runs.groups[key],
                rows[is_compared],
                rows[node[rows] == 0] if task.has_swarm_level else None,
                (runs.twins[key], key),
                start if start >= truths[key].warmup_s else None,
                float(time[own.start]),
                clean_rows=clean,
                ineligible_rows=rows[~is_compared],
                matches_windows=bool(runs.scenarios[key].faults) and not task.has_swarm_level,
            )
        )

    def reported(key: int) -> NDArray[np.float32]:
        values = np.empty((sizes[key], len(features)), np.float32)
        np.stack(list(runs.arrays("windows", key, features).values()), axis=1, out=values)
        if len(liars := runs.liars(key)):
            values[np.isin(node[spans[key]], liars)] = runs.lies("windows", key)[features]
        return values

    group = np.repeat(runs.groups, sizes).astype(np.int32)
    return Problem(
        task=task,
        classes=classes,
        features=features,
        X=values_of(sizes, len(features), reported),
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
        clients=_clients(runs, [np.unique(node[span][y[span] != UNSCORED]) for span in spans], task),
        federation=max(runs.scenarios[key].uavs for key in runs.twins),
        connected=connected if over_swarm else None,
        links=runs.links,
        outages=outages,
        truths=truths,
        is_attacker=is_attacker,
    )


def _is_in(column: Any, values: Sequence[str]) -> NDArray[np.bool_]:
    compute: Any = pc
    return compute.is_in(column, pa.array(values)).to_numpy()


def _clients(runs: Runs, reporting: list[NDArray[np.int32]], task: WindowTask) -> list[NDArray[np.int32]]:
    """By group: the UAVs that report in a run and that none leaves out, so that every cell has the same federation."""
    seen, left_out = [set[int]() for _ in runs.topologies], [{0} for _ in runs.topologies]
    for key, group in enumerate(runs.groups):
        seen[group].update(reporting[key].tolist())
        left_out[group].update(task.left_out(runs, key))
    return [runs.client_keys(group, np.array(sorted(own - left_out[group]))) for group, own in enumerate(seen)]
