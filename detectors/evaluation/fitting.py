"""Choosing the training rows, the same for every detector, and fitting one."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...core import InputError
from ..context import Rows
from ..detector import Detector
from ..methods.fl import Federated
from ..preprocessing.preprocessed import Preprocessed
from ..preprocessing.selection import USUAL_SHARE, Selector
from ..sampling import thin
from ..tasks.problem import Mask, Problem, Trial
from .skew import attacks_of, seen_rows


@dataclass(frozen=True)
class TrainingBudget:
    """How much of the training side a detector gets: which clients, rows and features."""

    clients: int | Literal["all"] | None = None
    """Default: as many as the swarm has UAVs."""
    max_rows: int | None = None
    seed: int = 0
    select: Selector | None = None
    keep: float = USUAL_SHARE
    attack_skew: float = 0.0


def fit_detector(
    detector: Detector, problem: Problem, trials: Sequence[Trial], side: Mask, budget: TrainingBudget = TrainingBudget()
) -> tuple[Preprocessed, float]:
    """The fitted detector, and the CPU seconds that fitting took."""
    rows, weight = problem.rows_of(trials, side, to_train=True)
    size = budget.clients or problem.federation
    if isinstance(size, int) and len(rows):
        groups = np.flatnonzero(np.bincount(problem.group[side]))
        candidates = np.unique(np.concatenate([problem.clients[group] for group in groups]))
        federation = np.random.default_rng(budget.seed).permutation(candidates)[:size]
        joined = np.isin(problem.client[rows], federation)
        rows, weight = rows[joined], _rebalanced(problem.y[rows], weight, joined)
    if budget.attack_skew and len(rows):
        rows, weight = _skewed(problem, trials, rows, weight, budget)
    if budget.max_rows:
        kept, weight = thin(problem.y[rows], weight, budget.max_rows, budget.seed)
        rows = rows[kept]
    y = problem.y[rows].astype(np.intp)
    present = [problem.classes[label] for label in np.unique(y)]
    if len(present) < 2:
        found = f"only one class, {present[0]!r}" if present else "no rows"
        raise InputError(f"the training side has {found}; a detector needs both benign and attacked rows")
    X, context = problem.present(rows, side, weight)
    is_private = isinstance(detector, Federated) and detector.privacy is not None
    if is_private and (budget.select or problem.texts or X.isna().to_numpy().any()):
        raise InputError(
            "privacy cannot be combined with `select`, text columns or gaps, "
            "as those are dealt with on all clients' rows together, without noise"
        )
    began = time.process_time()
    fitted = Preprocessed(detector, len(problem.classes), budget.select, budget.keep, budget.seed)
    fitted.fit(X, y, context, problem.texts)
    if is_private and isinstance(fitted.detector_, Federated):  # the exact medians would be saved with the model
        fitted.medians_ = dict(zip(fitted.selected_, fitted.detector_.mean_.tolist(), strict=True))
    return fitted, time.process_time() - began


def _skewed(
    problem: Problem, trials: Sequence[Trial], rows: Rows, weight: np.ndarray, budget: TrainingBudget
) -> tuple[Rows, np.ndarray]:
    """The rows that the clients have seen. Each class of each attack weighs what it did before."""
    attack = attacks_of(problem, trials, rows)
    seen = seen_rows(attack, problem.client[rows], budget.attack_skew, budget.seed)
    kind = (attack + 1) * len(problem.classes) + problem.y[rows]
    if len(np.setdiff1d(kind, kind[seen])):
        raise InputError("under attack_skew, no client has seen one of the attacks; lower it, or raise `clients`")
    return rows[seen], _rebalanced(kind, weight, seen)


def _rebalanced(y: np.ndarray, weight: np.ndarray, kept: Mask) -> np.ndarray:
    """The weights of the kept rows, each class weighing what it did before."""
    before = np.bincount(y, weight)
    return weight[kept] * before[y[kept]] / np.bincount(y[kept], weight[kept])[y[kept]]
