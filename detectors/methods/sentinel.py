"""`sentinel`: boosted trees that judge each suspect by its witnesses, and then the swarm by its worst suspects."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit

from ...collectors.measuring.reports import Columns
from ...core import InputError
from ..context import Context, Rows
from ..detector import Follower, Labels, Probabilities
from ..sampling import rows_by
from ..trees.boosting import boosted_trees
from .average import Average
from .charges import charges
from .evidence import Dossier, Evidence
from .lessons import lesson_of
from .lookback import Lookback
from .novelty import clean_levels, novelty
from .stretches import ReportedRun

SUSPECT_TREES, SWARM_TREES = (0.6, 31, 12.0), (0.75, 12, 9.0)
"""Each model's share of `trees`, the leaves of a tree, and the sum of its learning rates."""
SAMPLED_ROWS = (70_000, 20_000)
"""Of honest nodes and of attackers, for each half of the flights."""
CASES_KEPT = 50_000
"""The first half is studied twice. Up to this many of its cases stay in memory meanwhile, at 2 kB each."""
ATTACKERS_WEIGHT = 0.12
"""Their share of the weight in training. So a belief above 0.5 is right about nine times in ten."""
WORST_SUSPECTS_SAY = 0.3
"""Its part in the swarm's score, beside the swarm's own trees, which know only the attacks that they have met."""
NOVELTY_LOGIT = (4.0, -2.0)
"""Slope and intercept. It passes 0 about once in an hour of clean flight."""
LARGEST_LOGIT = 30
LEVELS = 63
WORST_MEMORY = 2
ANSWERS = ("predict_proba", "predict_members", "suspicion")


@dataclass(eq=False, repr=False, kw_only=True)
class Sentinel(Lookback):
    """Gathers evidence on each suspect from its neighbours, names attackers, and gives one verdict for the swarm.

    For tasks other than `detect`, and without `links`, it is gradient boosting on each row and its node's last windows.
    """

    suspects: bool = True
    """False makes each node judge alone in `detect` too."""

    def wants_whole_swarms(self, task: str) -> bool:
        return task == "detect" and self.links and self.suspects

    def fit(self, X: pd.DataFrame, y: Labels, context: Context) -> Self:
        self.check_options()
        if (is_attacker := context.is_attacker) is None:
            return super().fit(X, y, context)
        rng = np.random.default_rng(self.seed)
        # The swarm's trees must learn from scores like those of new flights, so each half is judged by the other's.
        groups = np.unique(context.group, return_inverse=True)[1]
        halves = rows_by(rng.permutation(groups.max() + 1)[groups] % 2)
        if not all(is_attacker[half].any() for half in halves):
            halves = [np.arange(len(X))]  # too few flights: one model judges its own
        self.has_witness_columns_, self.suspect_models_ = False, []
        windows: list[tuple[NDArray[Any], ...]] = []
        clean_peaks: list[NDArray[np.float32]] = []
        kept: dict[int, ReportedRun] = {}

        def study(half: Rows, judges: list[Any], sampled: tuple[int, int]) -> tuple[NDArray[Any], ...]:
            """A sample of the half's cases, and their labels. With `judges`, it also fills the two lists above."""
            chances, samples = np.array(sampled) / np.maximum(np.bincount(is_attacker[half], minlength=2), 1), []

            def study_run(rows: Rows) -> None:
                run = kept.pop(rows[0], None) or next(self._runs(X.iloc[rows], context.take(rows)))
                if not judges and sum(own.cases for own in (run, *kept.values())) <= CASES_KEPT:
                    kept[rows[0]] = run.with_evidence_kept()
                self.has_witness_columns_ |= run.has_witness_columns
                lesson = lesson_of(run, rows[run.rows], y, context, self.steps)
                cases = lesson.cases[rng.random(len(lesson.cases)) < chances[lesson.cases[:, 2]] * lesson.rows_per_case]
                inputs, excesses, worst = [], [], Average(WORST_MEMORY)
                for first, evidence in run.stretches():
                    window, node, label = cases[_within(cases[:, 0], first, evidence)].T
                    samples.append((evidence.of_suspects[window - first, node], label))
                    if judges:
                        inputs.append(_swarm_inputs(evidence, _logits(judges, evidence.of_suspects), worst))
                        excesses.append(evidence.excesses)
                if judges:
                    windows.append((np.concatenate(inputs)[lesson.windows], lesson.labels, lesson.weights))
                    if not lesson.labels.any():
                        clean_peaks.append(np.concatenate(excesses)[lesson.windows].max(axis=0))

            for rows in rows_by(context.run[half]):  # one run's links at a time
                study_run(half[rows])
            return tuple(map(np.concatenate, zip(*samples, strict=True)))

        for half in halves:
            cases, labels = study(half, self.suspect_models_[:1], SAMPLED_ROWS)
            weights = np.where(labels, ATTACKERS_WEIGHT, 1 - ATTACKERS_WEIGHT) / np.bincount(labels)[labels]
            self.suspect_models_.append(self._boosted(cases, labels, weights, SUSPECT_TREES))
        study(halves[0], self.suspect_models_[-1:], (0, 0))
        inputs, labels, weights = map(np.concatenate, zip(*windows, strict=True))
        self.swarm_model_ = self._boosted(inputs, labels, weights, SWARM_TREES)
        self.clean_levels_ = clean_levels(clean_peaks)
        return self

    def _boosted(self, X: NDArray[Any], y: NDArray[Any], weight: NDArray[Any], size: tuple[float, int, float]) -> Any:
        share, leaves, total_rate = size
        trees = max(round(share * self.trees), 1)
        options: dict[str, Any] = {"feature_fraction": 0.2, "max_bin": LEVELS, "lambda_l2": 3, "num_leaves": leaves}
        # A node's windows repeat one another, so a leaf needs many of them before it means anything.
        options |= {"min_data_in_leaf": int(np.clip(len(y) // 200, 5, 80))}
        options |= {"learning_rate": min(total_rate / trees, 0.5), "seed": self.seed % 2**31}
        return boosted_trees(X, y, weight / weight.mean(), trees, options)

    def predict_proba(self, X: pd.DataFrame, context: Context) -> Probabilities:
        if not hasattr(self, "swarm_model_"):
            return super().predict_proba(X, context)
        alarm = self._judge(X, context)[0]
        return np.column_stack([expit(-alarm), expit(alarm)])

    def suspicion(self, X: pd.DataFrame, context: Context) -> NDArray[Any] | None:
        return self._judge(X, context)[1] if hasattr(self, "swarm_model_") else None

    def reasons(self, X: pd.DataFrame, context: Context, rows: Rows) -> list[str]:
        lines = np.full(len(rows), "", object)
        for run in self._runs(X.iloc[rows], context.take(rows)) if hasattr(self, "swarm_model_") else ():
            before = {}
            for first, evidence in run.stretches():
                own = evidence.testimony.agreed
                agreed = {name: np.concatenate([before[name], own[name]]) for name in before} or own
                begins = first - len(next(iter(before.values()), ()))
                places = _within(run.window, first, evidence)
                for same in map(places.take, rows_by(run.window[places])):
                    lines[run.rows[same]] = charges(agreed, int(run.window[same[0]]) - begins, run.node[same].tolist())
                before = own
        return lines.tolist()

    def follower(self, nodes: int) -> Follower | None:
        is_changed = any(getattr(type(self), name) is not getattr(Sentinel, name) for name in ANSWERS)
        if is_changed or not hasattr(self, "swarm_model_"):
            return None
        dossier, worst = Dossier(nodes, *self._memories), Average(WORST_MEMORY)

        def follow(windows: Columns, links: Columns) -> tuple[NDArray[Any], NDArray[Any]]:
            alarm, suspicion = self._verdicts(dossier.add(windows, links), worst)
            return np.repeat(1 - expit(-alarm), len(windows["node"])), suspicion[0]

        return follow

    def _judge(self, X: pd.DataFrame, context: Context) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """By row: the logit of an attack on its swarm, and the suspicion of its node."""
        alarm, suspicion = np.zeros(len(X)), np.zeros(len(X))
        for run in self._runs(X, context):
            if self.has_witness_columns_ and not run.has_witness_columns:
                raise InputError("this sentinel uses columns of `links` that datasets of 0.1.0 lack; simulate it again")
            worst = Average(WORST_MEMORY)
            verdicts = (self._verdicts(evidence, worst) for _, evidence in run.stretches())
            of_swarm, of_suspects = map(np.concatenate, zip(*verdicts, strict=True))
            alarm[run.rows], suspicion[run.rows] = of_swarm[run.window], of_suspects[run.window, run.node]
            del run  # before the next one's links are read
        return alarm, suspicion

    def _verdicts(self, evidence: Evidence, worst: Average) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """By window: the logit of an attack, and the suspicion of each node."""
        suspects = _logits(self.suspect_models_, evidence.of_suspects)
        swarm = _logits([self.swarm_model_], _swarm_inputs(evidence, suspects, worst))
        swarm += WORST_SUSPECTS_SAY * (suspects.max(axis=1) - swarm)
        if self.clean_levels_ is not None:
            novel = np.polyval(NOVELTY_LOGIT, novelty(evidence.excesses, self.clean_levels_))
            swarm = np.logaddexp(swarm, np.minimum(novel, LARGEST_LOGIT))
        suspicion = expit(suspects)
        suspicion[:, 0] = 0  # the ground station never attacks
        return swarm, suspicion

    @property
    def _memories(self) -> tuple[float, float]:
        return self.steps / 2, 3 * self.steps

    def _runs(self, X: pd.DataFrame, context: Context) -> Iterator[ReportedRun]:
        recent, lasting = self._memories
        return map(partial(ReportedRun, context=context, recent=recent, lasting=lasting), context.swarms(X))


def _within(windows: NDArray[np.intp], first: int, stretch: Evidence) -> Rows:
    return np.flatnonzero((first <= windows) & (windows < first + len(stretch.of_swarm)))


def _logits(models: list[Any], X: NDArray[np.float32]) -> NDArray[np.float64]:
    rows = X.reshape(-1, X.shape[-1])
    logits = [np.clip(logit(model.predict_proba(rows)[:, -1]), -LARGEST_LOGIT, LARGEST_LOGIT) for model in models]
    return np.mean(logits, axis=0).reshape(X.shape[:-1])


def _swarm_inputs(evidence: Evidence, suspects: NDArray[np.float64], average: Average) -> NDArray[np.float32]:
    worst = np.sort(suspects, axis=1)[:, np.maximum([-1, -2, -4], -suspects.shape[1])]
    inputs = [worst, average.after_each(worst), suspects.mean(axis=1)[:, None], evidence.of_swarm]
    return np.hstack(inputs, dtype=np.float32)
