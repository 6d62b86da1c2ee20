"""The swarm's score in each window of whole runs, and the threshold that a budget allows on it."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..alarms import AlarmRule, allowed_incidents, lowest_threshold, smoothed
from ..context import Rows
from ..detector import Detector, Probabilities
from ..tasks.problem import Mask, Problem, Trial

Beliefs = NDArray[np.float64]


class SwarmWindows:
    """One entry per `moment` of a problem."""

    def __init__(self, problem: Problem) -> None:
        self.problem, rows = problem, np.flatnonzero(problem.node == 0)  # the ground station is never down
        self.run, self.time, self.y = problem.run[rows], problem.time[rows], problem.y[rows]

    def after_warmup(self, run: int) -> Rows:
        moments = self.problem.moment[self.problem.span_of(run)]
        windows = np.arange(moments[0], moments[-1] + 1)
        return windows[self.time[windows] > self.problem.truths[run].warmup_s]

    def scores(self, rows: Rows, beliefs: Beliefs, smoothing: int) -> Beliefs:
        """The smoothed mean of the beliefs that arrive, from the sorted `rows` of whole runs. NaN in other runs."""
        if self.problem.connected is not None:
            arrives = self.problem.connected[rows]
            rows, beliefs = rows[arrives], beliefs[arrives]
        moments, firsts, counts = np.unique(self.problem.moment[rows], return_index=True, return_counts=True)
        means = np.bincount(np.repeat(np.arange(len(counts)), counts), beliefs) / counts
        # Rounding must not make a constant score depend on the swarm's size.
        means = np.clip(means, np.minimum.reduceat(beliefs, firsts), np.maximum.reduceat(beliefs, firsts))
        scores = np.full(len(self.run), np.nan)
        scores[moments] = smoothed(means, self.run[moments], smoothing)
        return scores

    def calibrated(self, scores: Beliefs, clean: Iterable[int], budget: float, smoothing: int) -> AlarmRule:
        """The rule that gives `budget` false incidents an hour on flights like the `clean` runs."""
        windows = {run: self.after_warmup(run) for run in clean}
        allowed = allowed_incidents(budget, clean_hours(self.problem, windows))
        threshold = lowest_threshold([(self.time[own], scores[own]) for own in windows.values()], allowed)
        return AlarmRule(threshold=threshold, smoothing=smoothing, budget=budget)


def mean_answer(members: Iterable[Probabilities]) -> Probabilities:
    """In double precision, as beliefs in an attack crowd just under 1."""
    total, count = np.zeros(1), 0
    for answer in members:
        total, count = total + answer, count + 1
    return total / count


def setting_of(trial: Trial) -> dict[str, Any]:
    """The swept keys of its cell."""
    return {key: value for key, value in trial.cell.items() if key not in ("attack", "attacker_ratio")}


def clean_runs(problem: Problem, trials: Sequence[Trial], side: Mask) -> dict[int, Trial]:
    """Those on `side` with the swept values of `trials`, whichever attacks their topologies met; each with a trial."""
    settings = {repr(setting_of(trial)) for trial in trials}
    return {
        trial.runs[0]: trial
        for trial in problem.trials
        if side[problem.span_of(trial.runs[0]).start] and repr(setting_of(trial)) in settings
    }


def clean_hours(problem: Problem, runs: Iterable[int]) -> float:
    return sum(problem.truths[run].hours for run in runs)


def calibrate(
    detector: Detector, problem: Problem, clean: Iterable[int], side: Mask, budget: float, smoothing: int
) -> AlarmRule:
    """`clean` are runs on `side`, which the detector must not have trained on."""
    clean, windows = list(clean), SwarmWindows(problem)
    scores = np.full(len(windows.run), np.nan)
    for rows in map(problem.rows_of_runs, problem.batches([run] for run in clean)):
        beliefs = 1 - mean_answer(detector.predict_members(*problem.present(rows, side)))[:, 0]
        scores = np.fmax(scores, windows.scores(rows, beliefs, smoothing))
    return windows.calibrated(scores, clean, budget, smoothing)
