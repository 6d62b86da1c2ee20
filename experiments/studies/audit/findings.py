"""Looking for what makes a score look better than it is."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ....collectors import Dataset
from ....core import InputError, Plugin, PluginsLike, read_plugins
from ....detectors.evaluation.splits import Split
from ....detectors.tasks.problem import Mask, Problem
from ...pipeline.experiment import Evaluation, Experiment
from ...pipeline.fits import build_problem
from ...pipeline.result_folder import RECORD, finished_record
from .chance_checks import Finding, placebo_finding, shuffled_labels_finding
from .giveaways import giveaways, with_all_inputs

MANY_DUPLICATES = 0.01
MOST_FOLDS = 5
CHECKS = (
    *("single column", "placebo", "chance level", "shared flights", "true counters", "duplicate rows", "classes"),
    *("idle attackers", "constant column", "order column"),
)
"""Gravest first. The last two do not reach a score."""


def audit(
    dataset: Dataset | str | Path,
    *,
    task: str | None = None,
    evaluation: Mapping[str, Any] | None = None,
    plugins: PluginsLike = (),
) -> pd.DataFrame:
    """One row per finding, the gravest first: `check`, `subject`, `value`, `suspicious` and `message`.

    The folder of a finished `run` is audited as that experiment ran. `task`, and keys of an experiment's
    `evaluation`, say how else the data is to be used. `plugins` hold the lies that are not built in.
    """
    ran: dict[str, Any] = {"task": "detect", "evaluation": {}}
    if not isinstance(dataset, Dataset) and (Path(dataset) / RECORD).exists():
        record = finished_record(Path(dataset))
        ran, dataset = record["experiment"], Path(dataset) / record["dataset"]
    asked = Experiment.parse({"task": task or ran["task"], "evaluation": {**ran["evaluation"], **(evaluation or {})}})
    return audit_experiment(Dataset.of(dataset), asked.task, asked.evaluation, read_plugins(plugins))


def audit_experiment(
    dataset: Dataset, task: str, evaluation: Evaluation, plugins: tuple[Plugin, ...] = ()
) -> pd.DataFrame:
    problem = build_problem([dataset], task, evaluation, plugins)
    findings = _constant_columns(problem)
    if dataset.is_imported:
        findings += _order_columns(dataset, evaluation)
        sample, kept = problem, np.ones(len(problem.y), bool)
    else:
        findings += _idle_attackers(dataset)
        sample, kept = with_all_inputs(problem)
        if not evaluation.attackers_lie and not problem.task.trusts_attackers:
            words = "attackers report what they really did, which no real one would, and so give themselves away"
            findings.append(Finding("true counters", "attackers_lie: false", np.nan, True, words))
    usual = Split.usual(problem.groups, problem.reserved is not None)
    for kind in evaluation.split or (usual,):
        split, name = Split(kind, evaluation.folds, evaluation.test_share, evaluation.seed), f"{kind} split"
        folds = [split.sides(problem, fold) for fold in range(min(split.count(problem.groups), MOST_FOLDS))]
        sampled = [(training[kept], test[kept]) for training, test in folds]
        try:
            findings += giveaways(sample, *sampled[0], evaluation.train_on, name)
            if problem.groups > 1 or not dataset.is_imported:
                findings.append(_shared_groups(problem, *folds[0], name))
            findings.append(_duplicates(problem, *folds[0], name))
            findings.append(shuffled_labels_finding(sample, *sampled[0], name))
            findings += [] if dataset.is_imported else [placebo_finding(sample, sampled, name)]
        except InputError as error:
            findings.append(Finding("classes", name, np.nan, True, str(error)))
    findings.sort(key=lambda finding: (not finding.suspicious, CHECKS.index(finding.check)))
    return pd.DataFrame(findings, columns=Finding._fields)


def _constant_columns(problem: Problem) -> list[Finding]:
    parts = problem.values_in_parts(np.arange(len(problem.y)))
    ends = np.vstack([(np.fmin.reduce(values), np.fmax.reduce(values)) for values in parts])
    varies = np.fmax.reduce(ends) > np.fmin.reduce(ends)
    names = np.array(problem.features)[~varies]
    return [Finding("constant column", str(name), np.nan, True, "has one value in all rows") for name in names]


def _order_columns(dataset: Dataset, evaluation: Evaluation) -> list[Finding]:
    outcome = "yet it is trained on" if evaluation.keep_order_columns else "so it is not trained on"
    return [
        Finding("order column", name, np.nan, True, f"only tells the order or time of the rows, {outcome}")
        for name in dataset.source.order_columns
    ]


def _idle_attackers(dataset: Dataset) -> list[Finding]:
    runs = dataset.runs
    idle, total = runs["idle_attackers"], runs["attackers"].map(len)
    words = "no attacker ever acted, yet the run is labelled as attacked"
    summary = f"{idle.sum():,} of {total.sum():,} attackers never acted"
    return [
        *(Finding("idle attackers", run, 1.0, True, words) for run in runs.loc[(idle == total) & (total > 0), "run"]),
        Finding("idle attackers", "all runs", idle.sum() / max(total.sum(), 1), bool(idle.any()), summary),
    ]


def _shared_groups(problem: Problem, training: Mask, test: Mask, split: str) -> Finding:
    share = float(np.isin(problem.group[test], problem.group[training]).mean())
    words = f"{share:.0%} of the test rows come from {problem.groups_are} that are trained on"
    return Finding("shared flights", split, share, share > 0, words)


def _duplicates(problem: Problem, training: Mask, test: Mask, split: str) -> Finding:
    sides = (problem.rows_of(problem.trials, side)[0] for side in (training, test))
    known, unknown = (problem.row_hashes(rows, problem.features) for rows in sides)
    copies = int(pd.Series(unknown).isin(known).sum())
    words = f"{copies:,} of {len(unknown):,} test rows are also training rows"
    return Finding("duplicate rows", split, copies / len(unknown), copies > MANY_DUPLICATES * len(unknown), words)
