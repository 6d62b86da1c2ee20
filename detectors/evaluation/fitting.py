"""Choosing the training rows, the same for every detector, and fitting one."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ...core import InputError
from ..context import Rows
from ..detector import Detector
from ..methods.fl import Federated
from ..preprocessing.preprocessed import Preprocessed
from ..preprocessing.selection import USUAL_SHARE, Selector
from ..sampling import thin
from ..tasks.problem import UNSCORED, Mask, Problem, Trial
from .skew import attacks_of, seen_rows

MOST_WHOLE_ROWS = 1_500_000
"""The default `max_rows` of a detector that wants whole swarms, as no number of clients bounds its rows."""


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
    detector.check_task(problem.task.name)
    if detector.clean_only:
        (rows, weight), budget = _clean_rows(problem, trials, side), replace(budget, attack_skew=0.0)
    else:
        rows, weight = problem.rows_of(trials, side, to_train=True)
    is_whole = problem.previous is not None and detector.wants_whole_swarms(problem.task.name)
    if len(rows) and is_whole:
        rows, weight = _whole_windows(problem, side, rows, weight, budget)
    elif len(rows):
        rows, weight = _clients_rows(problem, trials, side, rows, weight, budget)
    y = problem.y[rows].astype(np.intp)
    present = [problem.classes[label] for label in np.unique(y)]
    if detector.clean_only and not present:
        raise InputError("the training side has no benign rows")
    if not detector.clean_only and len(present) < 2:
        found = f"only one class, {present[0]!r}" if present else "no rows"
        raise InputError(f"the training side has {found}; a detector needs both benign and attacked rows")
    X, context = problem.present(rows, side, weight)
    if is_whole and problem.is_attacker is not None:
        context = replace(context, is_attacker=problem.is_attacker[rows])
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


def _clean_rows(problem: Problem, trials: Sequence[Trial], side: Mask) -> tuple[Rows, np.ndarray]:
    """The clean runs in full, so that nothing depends on when their twins are attacked. Each weighs the same."""
    rows = np.flatnonzero(side & (problem.y == 0) & np.isin(problem.run, [trial.runs[0] for trial in trials]))
    return rows, 1 / np.bincount(problem.run[rows])[problem.run[rows]]


def _clients_rows(
    problem: Problem, trials: Sequence[Trial], side: Mask, rows: Rows, weight: np.ndarray, budget: TrainingBudget
) -> tuple[Rows, np.ndarray]:
    """What the budget's clients hold of these rows."""
    size = budget.clients or problem.federation
    if isinstance(size, int):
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
    return rows, weight


def _whole_windows(
    problem: Problem, side: Mask, rows: Rows, weight: np.ndarray, budget: TrainingBudget
) -> tuple[Rows, np.ndarray]:
    """Every node's row in the windows of these rows. A window's rows of one class share the weight that it had."""
    whole = np.flatnonzero(side & np.isin(problem.moment, problem.moment[rows]) & (problem.y != UNSCORED))
    window = np.unique(problem.moment[whole], return_inverse=True)[1]
    part = window * len(problem.classes) + problem.y[whole]
    totals = np.bincount(part[np.searchsorted(whole, rows)], weight, part.max() + 1)
    weight = totals[part] / np.bincount(part)[part]
    most = budget.max_rows or MOST_WHOLE_ROWS
    if len(whole) <= most:
        return whole, weight
    sizes, before = np.bincount(window), np.bincount(window, weight)
    labels = np.maximum.reduceat(problem.y[whole], np.cumsum(sizes) - sizes)
    kept, after = np.arange(len(sizes)), before
    while (taken := sizes[kept].sum()) > most:  # swarms differ in size, so the first guess may be too high
        if (count := len(kept) * most // taken) < len(np.unique(labels)):
            raise InputError(
                f"max_rows is {most}, but this detector needs whole windows of up to {sizes.max()} rows, "
                "and one of each class; raise it"
            )
        kept, after = thin(labels, before, int(count), budget.seed)
    factor = np.bincount(kept, after / before[kept], len(sizes))[window]
    return whole[factor > 0], (weight * factor)[factor > 0]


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
