"""Both engines on the same flights: how far they agree, and how much faster `simpy` is."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...collectors import Dataset
from ...core import InputError, Plugin, PluginsLike, read_plugins
from ...core.files import claim_folder
from ...core.tables.writing import write_table
from ...detectors import Catalogue, summarise
from ...detectors.evaluation.fitting import TrainingBudget, fit_detector
from ...detectors.evaluation.scoring import score_detector
from ...detectors.evaluation.splits import Split
from ...detectors.tasks.detect import Detect
from ...topologies import Plan, load_scenario
from ...topologies.scenario.schema import ScenarioLike
from ..jobs.generation import generate
from .telling_apart import after_warmup, auc_between

RUN_MEASURES = ("delivery_ratio", "mean_delay_s", "routing_overhead")
DELIVERY_TOLERANCE = 0.03
RELATIVE_TOLERANCE = 0.10
SIGNAL_TOLERANCE_DB = 1.0
MOST_TRAINING_ROWS = 200_000
STREAMS = 2
TRANSFER_STREAMS = 2  # each costs two trainings per fold


@dataclass(frozen=True)
class EngineComparison:
    agreement: pd.DataFrame
    """By attack and measure: both engines' means, ns-3's own spread, and whether they agree."""
    transfer: pd.DataFrame
    """Accuracy by the engine trained on and the engine tested on. Empty with one topology or no attack."""
    speed: pd.DataFrame
    """CPU seconds per run, features and Parquet encoding included, and their ratio, by attack."""
    telling_apart: pd.DataFrame
    """By attack, the ROC-AUC of a classifier that tells ns-3's windows from `simpy`'s on unseen flights, and from
    those of ns-3's second stream. 0.5 is chance. Empty with one topology."""


def compare_engines(
    scenario: ScenarioLike,
    output: str | Path,
    *,
    detector: str = "gradient_boosting",
    streams: int = STREAMS,
    jobs: int | None = None,
    scheduler: str | None = None,
    changes: Mapping[str, Any] | None = None,
    plugins: PluginsLike = (),
) -> EngineComparison:
    """Fly `scenario` on both engines, each with `streams` random streams. Datasets and tables go to `output`.

    More streams tell a smaller difference from chance.
    """
    if streams < 2:
        raise InputError(f"streams must be at least 2, to measure ns-3's own spread, not {streams}")
    base, folder, plugins = load_scenario(scenario, changes), Path(output), read_plugins(plugins)
    Catalogue().make(detector)
    plans = {
        f"{engine}-{step}": Plan(base.changed({"engine": engine, "stream": base.stream + step}), plugins)
        for engine, step in itertools.product(("ns3", "simpy"), range(streams))
    }
    claim_folder(folder, "engine comparison")
    datasets = [generate(plan, folder / side, jobs, scheduler) for side, plan in plans.items()]
    comparison = compare_datasets(datasets[:streams], datasets[streams:], detector, plans["ns3-0"].plugins)
    for name, table in vars(comparison).items():
        write_table(folder / f"{name}.csv", [table])
    return comparison


def compare_datasets(
    ns3: Sequence[Dataset], simpy: Sequence[Dataset], detector: str, plugins: tuple[Plugin, ...] = ()
) -> EngineComparison:
    """Each engine's datasets of the same scenario under two or more streams."""
    return EngineComparison(
        _agreement(ns3, simpy),
        _transfer(ns3, simpy, detector, plugins),
        _speed(ns3[0], simpy[0]),
        _telling_apart(ns3, simpy),
    )


def _run_means(dataset: Dataset) -> pd.DataFrame:
    """The columns of `links` are summed over a node's neighbours, so that all are per node and window."""
    means = {}
    for run in dataset.run_names:
        windows, links = after_warmup(dataset, run), dataset.table("links", runs=[run])
        links = links.drop(columns=["run", "topology", "node", "neighbour"])
        links = links.loc[links.pop("time") >= windows.pop("time").min()]
        means[run] = pd.concat([windows.mean(), links.sum() / len(windows)])
    runs = dataset.runs.set_index("run")
    measures = [name for name in runs.columns if name.startswith(RUN_MEASURES)]  # each traffic class's too
    return runs.loc[:, measures].join(pd.DataFrame(means).T)


def _agreement(ns3: Sequence[Dataset], simpy: Sequence[Dataset]) -> pd.DataFrame:
    theirs, ours = (pd.concat(map(_run_means, datasets)).groupby(level=0) for datasets in (ns3, simpy))
    attack = ns3[0].runs.set_index("run")["attack"]

    def mean(values: Any) -> pd.Series:
        return values.groupby(attack).mean().T.unstack()  # pyright: ignore[reportReturnType]

    # How far ns-3 would lie from itself under as many other streams, nineteen times in twenty.
    spread = 1.96 * mean(2 * theirs.var() / len(ns3)).div(attack.value_counts(), level=0) ** 0.5
    table = pd.DataFrame({"ns3": mean(theirs.mean()), "simpy": mean(ours.mean()), "ns3_spread": spread})
    table = table.rename_axis(["attack", "measure"]).reset_index()
    gap = (table["simpy"] - table["ns3"]).abs()
    is_signal = table["measure"].isin([column.name for column in ns3[0].collected if column.unit == "dBm"])
    tolerance = np.where(is_signal, SIGNAL_TOLERANCE_DB, RELATIVE_TOLERANCE * table["ns3"].abs())
    allowed = np.maximum(tolerance, table["ns3_spread"])
    return table.assign(
        relative_gap=table["simpy"] / table["ns3"] - 1,
        agrees=gap <= np.where(table["measure"].str.startswith("delivery_ratio"), DELIVERY_TOLERANCE, allowed),
    )


def _transfer(
    ns3: Sequence[Dataset], simpy: Sequence[Dataset], detector: str, plugins: tuple[Plugin, ...]
) -> pd.DataFrame:
    """Each model is tested on flights that it did not train on. The first two streams are averaged."""
    columns = ["trained_on", "tested_on", "level", "attack", "attacker_ratio", "value"]
    if not ns3[0].scenario.attacks or ns3[0].scenario.topologies < 2:
        return pd.DataFrame(columns=[*columns[:-1], "accuracy"])
    split, budget, records = Split(), TrainingBudget("all", MOST_TRAINING_ROWS), []
    for pair in zip(ns3[:TRANSFER_STREAMS], simpy[:TRANSFER_STREAMS], strict=True):
        problems = {
            engine: Detect().on_flights([own], plugins=plugins)
            for engine, own in zip(("ns3", "simpy"), pair, strict=True)
        }
        for fold, source in itertools.product(range(split.count(len(problems["ns3"].topologies))), problems):
            problem = problems[source]
            training, test = split.sides(problem, fold)
            fitted = fit_detector(Catalogue().make(detector), problem, problem.trials, training, budget)[0]
            keys = {"detector": detector, "task": "detect", "split": "topology", "trained_on": source}
            for target, other in problems.items():
                scores = score_detector(fitted, other, other.trials, test)
                records += [keys | {"tested_on": target} | score.as_row() for score in scores.records]
    results = summarise(pd.DataFrame(records))
    return results.loc[results["metric"] == "accuracy", columns].rename(columns={"value": "accuracy"})


def _telling_apart(ns3: Sequence[Dataset], simpy: Sequence[Dataset]) -> pd.DataFrame:
    table = pd.DataFrame({"auc": auc_between(ns3, simpy), "auc_ns3_streams": auc_between(ns3[:1], ns3[1:])})
    return table.rename_axis("attack").reset_index()


def _speed(ns3: Dataset, simpy: Dataset) -> pd.DataFrame:
    seconds = pd.DataFrame({"ns3": ns3.cpu_seconds(), "simpy": simpy.cpu_seconds()})
    table = seconds.groupby(ns3.runs.set_index("run")["attack"]).mean()
    table.loc["all"] = seconds.mean()
    return table.assign(ratio=table["ns3"] / table["simpy"]).rename_axis("attack").reset_index()
