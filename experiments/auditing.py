"""Looking for what makes a score look better than it is."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from ..collectors import Dataset, InputError
from ..detectors import Classifier
from ..detectors.fitting import Supply, fit_detector
from ..detectors.problem import Mask, Problem
from ..detectors.sampling import resample
from ..detectors.scoring import score_detector
from ..detectors.splits import Split
from .experiment import Evaluation
from .fits import pose

MOST_ROWS = 20_000
GIVES_AWAY = 0.98
MANY_DUPLICATES = 0.01
SHUFFLES = 3
CHANCE_MARGIN = 0.05
Finding = tuple[str, str, float, bool, str]


def audit(dataset: Dataset | str | Path) -> pd.DataFrame:
    """One row per finding: `check`, `subject`, `value`, `suspicious` and `message`."""
    dataset = Dataset.of(dataset)
    problem = pose([dataset], "detect", Evaluation(keep_order_columns=True))
    findings = _constant_columns(problem)
    if problem.is_table:
        words = "only tells the order or time of the rows, so it is not trained on"
        findings += [
            ("order column", name, np.nan, True, words) for name in dataset.manifest["source"]["order_columns"]
        ]
    else:
        findings += _idle_attackers(dataset)
    split = Split(Split.usual(problem.groups, problem.is_table or problem.groups < 2, problem.reserved is not None))
    training, test = split.sides(problem, 0)
    try:
        findings += _giveaways(problem, training, test, split.kind)
        if problem.is_table:
            problem = pose([dataset], "detect", Evaluation())
        findings += [_duplicates(problem, training, test, split.kind), _chance(problem, training, test)]
    except InputError as error:
        findings.append(("classes", "", np.nan, True, str(error)))
    return pd.DataFrame(findings, columns=["check", "subject", "value", "suspicious", "message"])


def _constant_columns(problem: Problem) -> list[Finding]:
    varies = np.fmax.reduce(problem.X) > np.fmin.reduce(problem.X)
    names = np.array(problem.features)[~varies]
    return [("constant column", str(name), np.nan, True, "has one value in all rows") for name in names]


def _idle_attackers(dataset: Dataset) -> list[Finding]:
    runs = dataset.runs
    idle, total = runs["idle_attackers"], runs["attackers"].map(len)
    words = "no attacker ever acted, yet the run is labelled as attacked"
    findings = [("idle attackers", run, 1.0, True, words) for run in runs.loc[(idle == total) & (total > 0), "run"]]
    summary = f"{idle.sum():,} of {total.sum():,} attackers never forged or dropped a packet"
    return [*findings, ("idle attackers", "all runs", idle.sum() / max(total.sum(), 1), bool(idle.any()), summary)]


def _sample(problem: Problem, side: Mask) -> tuple[Any, Any]:
    """Rows of one side in which benign and malicious ones are equally many."""
    rows, weight = problem.rows_of(problem.trials, side)
    is_attack = (problem.y[rows] > 0).astype(int)
    if len(set(is_attack)) < 2:
        raise InputError("one side of the split has only one class, so nothing can be learnt or scored")
    drawn = resample(weight / np.bincount(is_attack, weight)[is_attack], MOST_ROWS, np.random.default_rng(0))
    return problem.X[rows[drawn]], is_attack[drawn]


def _giveaways(problem: Problem, training: Mask, test: Mask, split: str) -> list[Finding]:
    (known, known_y), (unknown, unknown_y) = _sample(problem, training), _sample(problem, test)
    scores = {
        name: float(
            DecisionTreeClassifier(max_leaf_nodes=32, random_state=0)
            .fit(known[:, [n]], known_y)
            .score(unknown[:, [n]], unknown_y)
        )
        for n, name in enumerate(problem.features)
    }
    best = max(scores, key=scores.__getitem__)
    return [
        (
            "single column",
            name,
            score,
            score >= GIVES_AWAY,
            f"alone has a balanced accuracy of {score:.3f} ({split} split)",
        )
        for name, score in scores.items()
        if score >= GIVES_AWAY or name == best
    ]


def _duplicates(problem: Problem, training: Mask, test: Mask, split: str) -> Finding:
    hashes = pd.util.hash_pandas_object(pd.DataFrame(problem.X, copy=False), index=False)
    known, unknown = (hashes.iloc[problem.rows_of(problem.trials, side)[0]] for side in (training, test))
    copies = int(unknown.isin(known).sum())
    words = f"{copies:,} of {len(unknown):,} test rows are also training rows"
    return ("duplicate rows", f"{split} split", copies / len(unknown), copies > MANY_DUPLICATES * len(unknown), words)


def _chance(problem: Problem, training: Mask, test: Mask) -> Finding:
    """The mean of detection rate and true-negative rate is 0.5 for any detector that knows nothing."""
    scores, tree = [], Classifier(DecisionTreeClassifier(min_samples_leaf=5, max_features="sqrt"))
    for seed in range(SHUFFLES):
        shuffled = problem.with_shuffled_labels(seed)
        fitted = fit_detector(tree, shuffled, shuffled.trials, training, Supply("all", MOST_ROWS))[0]
        matrix = score_detector(fitted, shuffled, shuffled.trials, test).tallies["node"]["confusion"]
        scores.append(np.nanmean(np.diag(matrix) / matrix.sum(axis=1)))
    score = float(np.mean(scores))
    words = f"a tree trained on shuffled labels scores {score:.3f}, where chance is 0.5"
    return ("chance level", "shuffled labels", score, score > 0.5 + CHANCE_MARGIN, words)
