"""The audit's checks that a detector which can know nothing scores at chance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from sklearn.tree import DecisionTreeClassifier

from ....detectors import Classifier
from ....detectors.evaluation.fitting import TrainingBudget, fit_detector
from ....detectors.evaluation.scoring import score_detector
from ....detectors.tasks.problem import Mask, Problem

MOST_ROWS = 20_000
SHUFFLES = 3
CHANCE_MARGIN = 0.05


class Finding(NamedTuple):
    check: str
    subject: str
    value: float
    suspicious: bool
    message: str


def shuffled_labels_finding(problem: Problem, training: Mask, test: Mask, split: str) -> Finding:
    scores = [_balanced_accuracy(problem.with_shuffled_labels(seed), training, test) for seed in range(SHUFFLES)]
    return _against_chance("chance level", split, "shuffled labels", pd.concat(scores))


def placebo_finding(problem: Problem, folds: Sequence[tuple[Mask, Mask]], split: str) -> Finding:
    placebo = problem.placebo()
    scores = [_balanced_accuracy(placebo, training, test) for training, test in folds]
    return _against_chance("placebo", split, "attacks that do nothing", pd.concat(scores))


def _balanced_accuracy(problem: Problem, training: Mask, test: Mask) -> pd.Series:
    """A tree's mean of detection rate and true-negative rate, by topology. Knowing nothing gives 0.5."""
    tree = Classifier(DecisionTreeClassifier(min_samples_leaf=5, max_features="sqrt", class_weight="balanced"))
    fitted = fit_detector(tree, problem, problem.trials, training, TrainingBudget("all", MOST_ROWS))[0]
    records = score_detector(fitted, problem, problem.trials, test).table().reindex(columns=_RECORD)
    rates = records[records["level"] == "node"].pivot_table("value", "topology", "metric").reindex(columns=_RATES)
    return ((1 + rates["detection_rate"] - rates["false_positive_rate"]) / 2).dropna()


_RECORD = ["level", "topology", "metric", "value"]
_RATES = ["detection_rate", "false_positive_rate"]


def _against_chance(check: str, split: str, trained_on: str, scores: pd.Series) -> Finding:
    """A few attackers can be guessed by luck, so the excess must also stand out from the topologies' spread."""
    by_topology = scores.groupby(level=0).mean()
    score, luck = float(by_topology.mean()), stdtrit(len(by_topology) - 1, 0.975) * by_topology.sem()
    words = f"a tree trained on {trained_on} scores {score:.3f}, where chance is 0.5"
    return Finding(check, split, score, bool(score > 0.5 + np.fmax(CHANCE_MARGIN, luck)), words)
