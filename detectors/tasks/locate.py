"""The task `locate`: one row per UAV and run, made of what the other nodes reported about it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...collectors import LINK_FEATURE_NAMES, Dataset
from ...core import InputError, Plugin
from ..context import Rows
from .problem import Mask, Problem, Task, Trial
from .runs import Runs

RATIOS = {
    "direct_share": ("replies_direct", "replies"),
    "hops_per_reply": ("reply_hops", "replies"),
    "replies_per_relayed_request": ("replies", "requests_relayed"),
    "passed_on_share": ("data_passed_on", "data_delivered"),
}
PEAKS = ("requests_originated", "replies_direct", "errors", "direct_sequence_lead")
PER_WINDOW = [f"{name}_per_window" for name in LINK_FEATURE_NAMES]
FEATURES = [
    *PER_WINDOW,
    *(f"{name}_relative" for name in PER_WINDOW),
    *RATIOS,
    *(f"{name}_upper_quartile" for name in PEAKS),
]


def testimony(links: pd.DataFrame, flying: NDArray[Any]) -> NDArray[np.float32]:
    """`FEATURES` of the `flying` nodes. Every reporter counts alike, since nobody knows which are honest."""
    nodes = int(flying.max()) + 1
    links = links.loc[links["neighbour"] < nodes]
    suspects, counts = links["neighbour"].to_numpy(), links[list(LINK_FEATURE_NAMES)]
    sums = {name: np.bincount(suspects, counts[name], nodes) for name in LINK_FEATURE_NAMES}
    sums["data_delivered"] = sums["data_given"] - sums["data_failed"]
    windows = np.maximum(np.bincount(suspects, minlength=nodes), 1)
    rates = np.column_stack([sums[name] / windows for name in LINK_FEATURE_NAMES])
    # Against the swarm's median, so that a busy swarm does not make everybody a suspect.
    relative = (rates + 0.01) / (np.median(rates[flying], axis=0) + 0.01)
    ratios = [(sums[part] + 1) / (sums[whole] + 1) for part, whole in RATIOS.values()]
    by_reporter = links.groupby(["neighbour", "node"])[list(PEAKS)].mean()
    peaks = by_reporter.groupby("neighbour").quantile(0.75).reindex(range(nodes), fill_value=0)
    return np.column_stack([rates, relative, *ratios, peaks])[flying].astype(np.float32)


class Locate(Task):
    """Which UAVs attacked, judged by what the others saw?"""

    name = "locate"
    headline_metric = "f1"

    def on_flights(
        self,
        datasets: Sequence[Dataset],
        attackers_lie: bool = True,
        over_swarm: bool = False,
        plugins: tuple[Plugin, ...] = (),
    ) -> Problem:
        if over_swarm:
            raise InputError("over_swarm applies to windows, and `locate` gives one verdict per run")
        return _problem(self, Runs(datasets, attackers_lie, plugins))

    def further_metrics(self, confusion: NDArray[Any], false_alarms: Mask) -> dict[str, float]:
        return {"accused_in_clean_runs": float(false_alarms.mean())} if len(false_alarms) else {}


class SuspectProblem(Problem):
    """Rows are the UAVs of each run, but for those that are down from the warm-up on."""

    can_split_by_time = False

    def _are_behind(self, links: pd.DataFrame, rows: Rows) -> pd.Series:
        return links["neighbour"].isin(self.node[rows])

    def describe(self, rows: Rows) -> pd.DataFrame:
        return super().describe(rows).drop(columns="time")


def _problem(task: Task, runs: Runs) -> SuspectProblem:
    """The honest UAVs that could have attacked stand in for all, so F1 is that at the true share of attackers."""
    blocks, labels, suspects, on_duty = [], [], [], []
    for key, run in enumerate(runs.records):
        windows = runs.part("windows", key, ["node", "time", "phase", "under_attack"]).to_pandas()
        ends = windows.loc[windows["phase"] != "warmup", "time"]
        if ends.empty:
            raise InputError("every window is warm-up, so there is nothing to score; raise duration or lower warmup")
        links, flying = runs.links(key), np.unique(windows.loc[ends.index, "node"])
        blocks.append(testimony(links[links["time"] >= ends.min()], flying)[1:])
        suspects.append(flying[1:])
        labels.append(np.isin(flying[1:], run["attackers"]))
        # Only UAVs that were up during the attack are compared, attackers or not. The others had no chance to act.
        paused = windows["time"].isin(np.array(runs.scenarios[key].window_ends)[runs.paused(key)])
        is_on = windows["under_attack"] & ~paused
        on_duty.append(np.unique(windows.loc[is_on, "node"]) if is_on.any() else np.setdiff1d(flying, run["attackers"]))
    sizes = [len(block) for block in blocks]
    run = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    node = np.concatenate(suspects).astype(np.int32)
    group, rows = np.array(runs.groups, np.int32)[run], np.arange(len(run), dtype=np.int32)
    y, trials, of_run = np.concatenate(labels).astype(np.int16), [], np.split(np.arange(len(run)), np.cumsum(sizes))
    for key in runs.scored():
        pair = (runs.twins[key], key)
        both = np.union1d(of_run[pair[0]], of_run[key])
        both = both[np.isin(node[both], on_duty[key])]
        is_eligible = ~np.isin(node[both], runs.ineligible(key))
        trials.append(
            Trial(
                runs.cell(key),
                runs.groups[key],
                both[is_eligible],
                runs=pair,
                malicious_share=y[both].sum() / max(len(both), 1),
                clean_rows=of_run[pair[0]],
                ineligible_rows=both[~is_eligible],
            )
        )
    client = runs.client_keys(group, node)
    return SuspectProblem(
        task=task,
        classes=["honest", "attacker"],
        features=FEATURES,
        X=np.concatenate(blocks),
        y=y,
        run=run,
        node=node,
        time=np.zeros(len(run)),
        group=group,
        client=client,
        previous=None,
        moment=rows,
        draw=np.unique(client, return_inverse=True)[1].astype(np.int32),
        trials=trials,
        run_names=runs.names,
        topologies=runs.topologies,
        fingerprints=runs.fingerprints,
        clients=[np.unique(client[group == n]) for n in range(len(runs.topologies))],
        federation=None,
        links=runs.links,
    )
