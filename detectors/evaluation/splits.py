"""Dividing rows into training and test sides."""

import hashlib
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...core import InputError
from ..tasks.problem import Mask, Problem

SplitKind = Literal["topology", "holdout", "random", "kfold", "time", "file", "transfer", "retrained"]
USUAL_FOLDS = 5
OF_WHOLE_GROUPS = ("topology", "holdout")


def drawn_groups(among: Mask, share: float, purpose: str, seed: int) -> Mask:
    """That share of the groups `among`: at least one, but never all. A hash draws them, alike in any NumPy."""
    groups = np.flatnonzero(among).tolist()
    groups.sort(key=lambda group: hashlib.sha256(f"{purpose} {seed} {group}".encode()).digest())
    return np.isin(np.arange(len(among)), groups[: min(max(round(share * len(groups)), 1), len(groups) - 1)])


def calibration_groups(training: Mask, share: float, seed: int) -> Mask:
    """By group: those of the training side that are not trained on, but set the threshold."""
    return drawn_groups(training, share, "calibration", seed)


@dataclass(frozen=True)
class Split:
    kind: SplitKind = "topology"
    folds: int | None = None
    test_share: float = 0.2
    seed: int = 0

    @classmethod
    def usual(cls, groups: int, has_test_file: bool) -> SplitKind:
        """The strictest that the data allows."""
        return "file" if has_test_file else "random" if groups < 2 else "topology"

    def count(self, groups: int) -> int:
        """How many folds there are, given the number of topologies or of a table's groups."""
        if self.kind == "holdout" and groups < 2:
            raise InputError(
                "the split `holdout` needs at least 2 topologies with different flights (or groups of a table); "
                "add some, or choose another evaluation.split"
            )
        if self.kind != "topology":
            return (self.folds or USUAL_FOLDS) if self.kind == "kfold" else 1
        folds = self.folds or max(2, min(USUAL_FOLDS, groups))
        if groups < folds:
            raise InputError(
                f"{folds} folds by topology need at least {folds} topologies with different flights (or groups "
                f"of a table), not {groups}; add some, lower evaluation.folds, or choose another evaluation.split"
            )
        return folds

    def sides(self, problem: Problem, fold: int) -> tuple[Mask, Mask]:
        """The training and the test rows. No label or feature decides them. Only `file` uses a test file."""
        if self.kind in ("transfer", "retrained"):  # the test rows are another dataset
            return problem.trainable, np.zeros(len(problem.y), bool)
        if self.kind == "time" and not problem.can_split_by_time:
            raise InputError(f"the task `{problem.task.name}` gives one verdict per run, so it cannot be split by time")
        if self.kind == "file":
            if problem.reserved is None:
                raise InputError("the split `file` needs a table that was imported with --test")
            return problem.trainable, problem.reserved
        test = self._test_side(problem, fold)
        return problem.trainable & ~test, problem.trainable & test

    def test_groups(self, groups: int, fold: int) -> Mask:
        """By group, for a split that keeps groups whole."""
        if self.kind == "holdout":
            return drawn_groups(np.ones(groups, bool), self.test_share, "test", self.seed)
        return np.arange(groups) % self.count(groups) == fold if self.kind == "topology" else np.zeros(groups, bool)

    def _test_side(self, problem: Problem, fold: int) -> Mask:
        folds = self.count(problem.groups)
        if self.kind in OF_WHOLE_GROUPS:
            return np.isin(problem.group, np.flatnonzero(self.test_groups(problem.groups, fold)))
        if self.kind == "time":
            first = min(problem.time[trial.node_rows].min(initial=np.inf) for trial in problem.trials)
            ends = np.zeros(problem.run.max() + 1)
            np.maximum.at(ends, problem.run, problem.time)
            return problem.time > (ends - self.test_share * (ends - first))[problem.run]
        # A window goes to one side with all its nodes and twins, or the swarm could not be scored.
        units = problem.draw[problem.trainable].max() + 1
        rank = np.random.default_rng(self.seed).permutation(units)[problem.draw % units]
        return rank % folds == fold if self.kind == "kfold" else rank < round(self.test_share * units)
