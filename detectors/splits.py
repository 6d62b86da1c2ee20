"""Dividing rows into training and test sides."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..collectors import InputError
from .problem import Mask, Problem

SplitKind = Literal["topology", "random", "kfold", "time"]
USUAL_FOLDS = 5


@dataclass(frozen=True)
class Split:
    kind: SplitKind = "topology"
    folds: int | None = None
    test_share: float = 0.2
    seed: int = 0

    def count(self, topologies: int) -> int:
        """How many folds there are."""
        if self.kind != "topology":
            return (self.folds or USUAL_FOLDS) if self.kind == "kfold" else 1
        folds = self.folds or max(2, min(USUAL_FOLDS, topologies))
        if topologies < folds:
            raise InputError(
                f"{folds} folds by topology need at least {folds} topologies with different flights, and there "
                f"{'is 1' if topologies == 1 else f'are {topologies}'}; add topologies, lower evaluation.folds, "
                "or choose another evaluation.split"
            )
        return folds

    def test_side(self, problem: Problem, fold: int) -> Mask:
        """All other rows are the training side. No label or feature decides it."""
        folds = self.count(len(problem.topologies))
        if self.kind == "topology":
            return problem.group % folds == fold
        if self.kind == "time":
            first = min(problem.time[trial.node_rows].min(initial=np.inf) for trial in problem.trials)
            ends = np.zeros(problem.run.max() + 1)
            np.maximum.at(ends, problem.run, problem.time)
            return problem.time > (ends - self.test_share * (ends - first))[problem.run]
        # A window goes to one side with all its nodes and twins, or the swarm could not be scored.
        units = problem.draw.max() + 1
        rank = np.random.default_rng(self.seed).permutation(units)[problem.draw]
        return rank % folds == fold if self.kind == "kfold" else rank < round(self.test_share * units)
