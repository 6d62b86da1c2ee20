"""The audit's search for one input that gives the label away."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.tree import DecisionTreeClassifier

from ....collectors import LINK_FEATURE_NAMES
from ....core import InputError
from ....detectors.context import Rows
from ....detectors.evaluation.scoring import fuse
from ....detectors.sampling import resample, rows_by
from ....detectors.tasks.problem import Mask, Problem, Trial
from ...pipeline.fits import scopes_of
from .chance_checks import MOST_ROWS, Finding

GIVES_AWAY = 0.98
SAMPLED_ROWS = 300_000
LINK_FIGURES = [f"{figure} of links.{name}" for figure in ("sum", "peak") for name in LINK_FEATURE_NAMES]


def with_all_inputs(problem: Problem) -> tuple[Problem, Mask]:
    """A sample of whole windows, with columns for what a detector finds in its context; and which rows those are."""
    kept = np.random.default_rng(0).random(problem.draw.max() + 1)[problem.draw] < SAMPLED_ROWS / len(problem.y)
    sample = problem.subset(kept)
    columns = [sample.X[np.arange(len(sample.y))], sample.time, sample.node]
    names = [*sample.features, "context.time", "context.node"]
    if problem.previous is not None:  # `locate` has made its columns of `links` already
        columns.append(np.concatenate([_link_figures(sample, rows) for rows in rows_by(sample.run)]))
        names += LINK_FIGURES
    return replace(sample, X=np.column_stack(columns).astype(np.float32), features=names), kept


def _link_figures(problem: Problem, rows: Rows) -> NDArray[np.float32]:
    """For the rows of one run: each column of `links`, summed and at its peak over the node's neighbours."""
    links, times = problem.links(int(problem.run[rows[0]])), np.unique(problem.time[rows])
    links = links[np.isin(links["time"], times)]
    nodes = int(problem.node[rows].max()) + 1
    reports = np.searchsorted(times, problem.time[rows]) * nodes + problem.node[rows]
    row = np.searchsorted(reports, np.searchsorted(times, links["time"]) * nodes + links["node"].to_numpy())
    firsts, values = np.flatnonzero(np.diff(row, prepend=-1)), links[list(LINK_FEATURE_NAMES)].to_numpy()
    figures = np.zeros((len(rows), len(LINK_FIGURES)), np.float32)
    figures[row[firsts]] = np.hstack([np.add.reduceat(values, firsts), np.maximum.reduceat(values, firsts)])
    return figures


def giveaways(problem: Problem, training: Mask, test: Mask, train_on: str, split: str) -> list[Finding]:
    """The best single column for each level and model. For a pooled model, all that are near perfect."""
    levels = {"": problem}
    if problem.trials[0].swarm_rows is not None:
        rows = np.arange(len(problem.y))
        means = fuse(problem, rows, problem.X[rows]).astype(np.float32)[problem.moment]
        trials = [replace(trial, node_rows=trial.swarm_rows) for trial in problem.trials]
        levels[", averaged over the swarm"] = replace(problem, X=means, trials=trials)
    scopes, findings = scopes_of([trial.cell for trial in problem.trials], train_on), []
    for (level, at_level), scope in itertools.product(levels.items(), scopes):
        trials = [trial for trial in at_level.trials if scope.items() <= trial.cell.items()]
        sides = [_sample(at_level, trials, side, MOST_ROWS // min(len(scopes), 10)) for side in (training, test)]
        ranked = sorted(zip(_alone(*sides[0], *sides[1]), at_level.features, strict=True), key=lambda pair: -pair[0])
        where = ", ".join([split, *map(str, scope.values())]) + level
        for score, name in ranked[: 1 if scope else max(1, sum(score >= GIVES_AWAY for score, _ in ranked))]:
            words = f"alone tells attacks from the rest with a balanced accuracy of {score:.3f} ({where})"
            findings.append(Finding("single column", name, score, score >= GIVES_AWAY, words))
    return findings


def _sample(problem: Problem, trials: Sequence[Trial], side: Mask, most: int) -> tuple[Any, Any, Any]:
    """Rows of one side, whether each is malicious, and weights under which both kinds count the same."""
    rows, weight = problem.rows_of(trials, side)
    is_attack = (problem.y[rows] > 0).astype(int)
    if len(set(is_attack)) < 2:
        raise InputError("one side of the split has only one class, so nothing can be learnt or scored")
    weight = weight / np.bincount(is_attack, weight)[is_attack]
    if len(rows) <= most:
        return problem.X[rows], is_attack, weight
    drawn = resample(weight, most, np.random.default_rng(0))
    return problem.X[rows[drawn]], is_attack[drawn], np.ones(len(drawn))


def _alone(X: Any, y: Any, weight: Any, test_X: Any, test_y: Any, test_weight: Any) -> list[float]:
    tree = DecisionTreeClassifier(max_leaf_nodes=32, random_state=0)
    return [
        float(np.average(tree.fit(X[:, [n]], y, weight).predict(test_X[:, [n]]) == test_y, weights=test_weight))
        for n in range(X.shape[1])
    ]
