"""`sentinel`: boosted trees that judge each suspect by its witnesses, and then the swarm by its worst suspects."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit

from ...collectors import WITNESS_FEATURE_NAMES
from ...collectors.measuring.reports import Columns
from ...core import InputError
from ..context import Context, Rows
from ..detector import Follower, Labels, Probabilities
from ..sampling import rows_by
from ..trees.from_sklearn import of_boosted
from .average import Average
from .charges import charge
from .evidence import Dossier, Evidence
from .lookback import Lookback
from .novelty import clean_levels, novelty

SUSPECT_TREES, SWARM_TREES = (0.6, 31, 12.0), (0.75, 12, 9.0)
"""Each model's share of `trees`, the leaves of a tree, and the sum of its learning rates."""
SAMPLED_ROWS = (70_000, 20_000)
"""Of honest nodes and of attackers, for each half of the flights."""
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


class _Run(NamedTuple):
    rows: Rows
    window: NDArray[np.intp]
    """Of each of those rows."""
    evidence: Evidence
    has_witness_columns: bool


class _Lesson(NamedTuple):
    """What one run teaches: of the swarm by window, and of suspects by case."""

    windows: NDArray[np.intp]
    labels: Labels
    weights: NDArray[Any]
    suspects: NDArray[np.float32]
    cases: tuple[NDArray[Any], NDArray[Any]]
    """A window and a node for each."""
    is_attacker: NDArray[np.bool_]
    rows_per_case: float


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
        if context.is_attacker is None:
            return super().fit(X, y, context)
        rng = np.random.default_rng(self.seed)
        # The swarm's trees must learn from scores like those of new flights, so each half is judged by the other's.
        groups = np.unique(context.group, return_inverse=True)[1]
        halves = rows_by(rng.permutation(groups.max() + 1)[groups] % 2)
        if not all(context.is_attacker[half].any() for half in halves):
            halves = [np.arange(len(X))]  # too few flights: one model judges its own
        self.has_witness_columns_, self.suspect_models_ = False, []
        windows: list[tuple[NDArray[Any], ...]] = []
        clean_peaks: list[NDArray[np.float32]] = []

        def judged(half: Rows, models: list[Any]) -> Iterator[_Lesson]:
            """The half's runs. With `models`, each also leaves its windows for the swarm's trees."""
            for run in self._runs(X.iloc[half], context.take(half)):
                self.has_witness_columns_ |= run.has_witness_columns
                lesson = self._lesson(run._replace(rows=half[run.rows]), y, context)
                if models:
                    suspects = _logits(models, run.evidence.of_suspects)
                    inputs = _swarm_inputs(run.evidence, suspects, Average(WORST_MEMORY))
                    windows.append((inputs[lesson.windows], lesson.labels, lesson.weights))
                    if not lesson.labels.any():
                        clean_peaks.append(run.evidence.excesses[lesson.windows].max(axis=0))
                yield lesson

        for half in halves:
            lessons = judged(half, self.suspect_models_[:1])
            self.suspect_models_.append(self._fit_suspects(lessons, context.is_attacker[half], rng))
        deque(judged(halves[0], self.suspect_models_[-1:]), maxlen=0)
        inputs, labels, weights = map(np.concatenate, zip(*windows, strict=True))
        self.swarm_model_ = self._boosted(inputs, labels, weights, SWARM_TREES)
        self.clean_levels_ = clean_levels(clean_peaks)
        return self

    def _lesson(self, run: _Run, y: Labels, context: Context) -> _Lesson:
        """A clean run also teaches its windows before any attack began. Swarms that are still finding their routes
        look much like attacked ones, and would raise most of the false alarms."""
        assert context.is_attacker is not None
        suspects, rows = run.evidence.of_suspects, run.rows
        own, first, position = np.unique(run.window, return_index=True, return_inverse=True)
        weights = np.bincount(position, context.weight[rows])
        if y[rows].any():
            cases = run.window, context.node[rows]
            return _Lesson(own, y[rows[first]], weights, suspects, cases, context.is_attacker[rows], 1.0)
        own = np.union1d(own, np.arange(self.steps, own[-1]))
        cases = np.repeat(own, suspects.shape[1]), np.tile(np.arange(suspects.shape[1]), len(own))
        labels, weights = np.zeros(len(own), y.dtype), np.full(len(own), weights.sum() / len(own))
        return _Lesson(own, labels, weights, suspects, cases, np.zeros(len(cases[0]), bool), len(rows) / len(cases[0]))

    def _fit_suspects(self, lessons: Iterator[_Lesson], labels: NDArray[Any], rng: np.random.Generator) -> Any:
        """On a sample of the cases in `lessons`. The rows' `labels` only say how many of each kind there are."""
        chances, samples, kinds = np.array(SAMPLED_ROWS) / np.maximum(np.bincount(labels, minlength=2), 1), [], []
        for lesson in lessons:
            kind, (window, node) = lesson.is_attacker.astype(np.intp), lesson.cases
            taken = rng.random(len(kind)) < chances[kind] * lesson.rows_per_case
            samples.append(lesson.suspects[window[taken], node[taken]])
            kinds.append(kind[taken])
        y = np.concatenate(kinds)
        weight = np.where(y, ATTACKERS_WEIGHT, 1 - ATTACKERS_WEIGHT) / np.bincount(y)[y]
        return self._boosted(np.concatenate(samples), y, weight, SUSPECT_TREES)

    def _boosted(self, X: NDArray[Any], y: NDArray[Any], weight: NDArray[Any], size: tuple[float, int, float]) -> Any:
        from sklearn.ensemble import HistGradientBoostingClassifier

        share, leaves, total_rate = size
        trees = max(round(share * self.trees), 1)
        options: dict[str, Any] = {
            "max_features": 0.2,
            "max_bins": LEVELS,
            "early_stopping": False,
            "l2_regularization": 3,
        }
        # A node's windows repeat one another, so a leaf needs many of them before it means anything.
        options |= {"max_leaf_nodes": leaves, "min_samples_leaf": int(np.clip(len(y) // 200, 5, 80))}
        rate = min(total_rate / trees, 0.5)
        model = HistGradientBoostingClassifier(max_iter=trees, learning_rate=rate, random_state=self.seed, **options)
        return of_boosted(model.fit(_snapped(X), y, weight / weight.mean()))

    def predict_proba(self, X: pd.DataFrame, context: Context) -> Probabilities:
        if not hasattr(self, "swarm_model_"):
            return super().predict_proba(X, context)
        alarm = self._judge(X, context)[0]
        return np.column_stack([expit(-alarm), expit(alarm)])

    def suspicion(self, X: pd.DataFrame, context: Context) -> NDArray[Any] | None:
        return self._judge(X, context)[1] if hasattr(self, "swarm_model_") else None

    def reasons(self, X: pd.DataFrame, context: Context, rows: Rows) -> list[str]:
        lines = [""] * len(rows)
        if hasattr(self, "swarm_model_"):
            for run in self._runs(X.iloc[rows], context.take(rows)):
                for row, window in zip(run.rows, run.window, strict=True):
                    lines[row] = charge(run.evidence.testimony, window, int(context.node[rows[row]]))
        return lines

    def follower(self, nodes: int) -> Follower | None:
        is_changed = any(getattr(type(self), name) is not getattr(Sentinel, name) for name in ANSWERS)
        if is_changed or not hasattr(self, "swarm_model_"):
            return None
        dossier, worst = self._dossier(nodes), Average(WORST_MEMORY)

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
            of_swarm, of_suspects = self._verdicts(run.evidence, Average(WORST_MEMORY))
            alarm[run.rows], suspicion[run.rows] = of_swarm[run.window], of_suspects[run.window, context.node[run.rows]]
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

    def _dossier(self, nodes: int) -> Dossier:
        return Dossier(nodes, self.steps / 2, 3 * self.steps)

    def _runs(self, X: pd.DataFrame, context: Context) -> Iterator[_Run]:
        for rows, *tables in context.swarms(X):
            windows, links = ({str(name): column.to_numpy() for name, column in table.items()} for table in tables)
            evidence = self._dossier(context.node[rows].max() + 1).add(windows, links)
            window = np.searchsorted(evidence.testimony.times, context.time[rows])
            yield _Run(rows, window, evidence, WITNESS_FEATURE_NAMES[0] in links)


def _snapped(X: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each value at the nearest of its column's quantiles. scikit-learn takes longer to bin by weight than to fit."""
    snapped = np.empty(X.shape, np.float32, "F")
    for position, column in enumerate(np.asfortranarray(X).T):
        levels = np.unique(np.sort(column)[np.linspace(0, len(column) - 1, LEVELS).astype(np.intp)])
        snapped[:, position] = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, column)]
    return snapped


def _logits(models: list[Any], X: NDArray[np.float32]) -> NDArray[np.float64]:
    rows = X.reshape(-1, X.shape[-1])
    logits = [np.clip(logit(model.predict_proba(rows)[:, -1]), -LARGEST_LOGIT, LARGEST_LOGIT) for model in models]
    return np.mean(logits, axis=0).reshape(X.shape[:-1])


def _swarm_inputs(evidence: Evidence, suspects: NDArray[np.float64], average: Average) -> NDArray[np.float32]:
    worst = np.sort(suspects, axis=1)[:, np.maximum([-1, -2, -4], -suspects.shape[1])]
    inputs = [worst, average.after_each(worst), suspects.mean(axis=1)[:, None], evidence.of_swarm]
    return np.hstack(inputs, dtype=np.float32)
