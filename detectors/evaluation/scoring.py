"""Scoring a fitted detector on each trial, at node and swarm level."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..alarms import AlarmRule
from ..context import Rows
from ..detector import Detector, Probabilities
from ..metrics import alarm_metrics, confusion, pr_auc
from ..tasks.problem import UNSCORED, Mask, Problem, Trial
from .over_time import ACCUSED_ABOVE, Catch, alarm_shares, as_scores, attacked_after_warmup, catch_of, naming_shares
from .score import Score
from .swarm_scores import Beliefs, SwarmWindows, clean_runs, mean_answer

SCORE_BINS = 200


class Tally(NamedTuple):
    """Weighted counts over all trials at one level."""

    confusion: NDArray[np.float64]
    histograms: NDArray[np.float64]
    """Of the scores of benign and of malicious rows, from which ROC curves are drawn."""


@dataclass
class Scores:
    records: list[Score] = field(default_factory=list)
    tallies: dict[str, Tally] = field(default_factory=dict)
    """By level."""
    microseconds_per_row: float = 0.0
    catches: list[Catch] = field(default_factory=list)
    """Of each attacked run, if there was a rule for alarms."""

    def table(self) -> pd.DataFrame:
        return pd.DataFrame([score.as_row() for score in self.records])


def fuse(problem: Problem, rows: Rows, answer: Probabilities) -> Probabilities:
    """By moment, the mean of all nodes' answers, whoever they are. Over the swarm, of those that arrive."""
    arrives = np.ones(len(rows)) if problem.connected is None else problem.connected[rows].astype(float)
    moment = problem.moment[rows]
    sums = np.column_stack([np.bincount(moment, column * arrives) for column in answer.T])
    return sums / np.maximum(np.bincount(moment, arrives), 1)[:, None]


def score_detector(
    detector: Detector, problem: Problem, trials: Sequence[Trial], side: Mask, rule: AlarmRule | None = None
) -> Scores:
    """Metrics for each trial with rows on `side`, averaged over the detector's members.

    With a `rule`, for which `side` must hold whole runs, the swarm's verdicts are its alarms.
    """
    clean = clean_runs(problem, trials, side) if rule else {}
    trials, scores = [trial for trial in trials if side[trial.node_rows].any()], Scores()
    if not trials and not clean:
        return scores
    waiting, windows = dict(enumerate(trials)), SwarmWindows(problem)
    swarm, accused, seconds, answered = np.full(len(windows.run), np.nan), [], 0.0, 0
    named = [*clean, *(trial.runs[1] for trial in _harmful(problem, trials))] if rule else []
    for runs in problem.batches(sorted([*(trial.runs for trial in trials), *((run,) for run in clean)])):
        own, rows = [waiting.pop(n) for n in list(waiting) if runs >= {*waiting[n].runs}], problem.rows_of_runs(runs)
        if not rule:  # alarms go on through pauses, and remember the warm-up
            rows = rows[side[rows] & (problem.y[rows] != UNSCORED)]
        X, context = problem.present(rows, side)
        beliefs, spent = _score_rows(scores, detector.predict_members(X, context), problem, own, side, rows, not rule)
        seconds, answered = seconds + spent, answered + len(rows)
        if rule:
            swarm = np.fmax(swarm, windows.scores(rows, beliefs, rule.smoothing))
            judged = np.flatnonzero(np.isin(context.run, named))
            if len(judged) and (suspicion := detector.suspicion(X.iloc[judged], context.take(judged))) is not None:
                accused.append(rows[judged][suspicion > ACCUSED_ABOVE])
    scores.microseconds_per_row = seconds / answered * 1e6
    if rule:
        score_alarms(scores, windows, trials, clean, side, swarm, rule)
    if accused:
        score_naming(scores, problem, trials, clean, np.concatenate(accused))
    return scores


def _score_rows(
    scores: Scores,
    answers: Iterator[Probabilities],
    problem: Problem,
    trials: Sequence[Trial],
    side: Mask,
    rows: Rows,
    fuses: bool,
) -> tuple[Beliefs, float]:
    """Add the metrics of trials that lie within `rows`. Returns the mean belief, and the CPU seconds of one answer."""
    position, seconds = np.zeros(len(side), np.int32), 0.0
    position[rows] = np.arange(len(rows))
    by_node = [_TrialScores(problem, trial, "node", trial.node_rows, side, position) for trial in trials]
    by_swarm = _at_swarm_level(problem, trials, side) if fuses else []

    def scored_members() -> Iterator[Probabilities]:
        nonlocal seconds
        while True:
            began = time.process_time()
            if (answer := next(answers, None)) is None:
                return
            seconds = time.process_time() - began
            for level, values in ((by_node, answer), (by_swarm, fuse(problem, rows, answer) if by_swarm else answer)):
                verdicts = values.argmax(axis=1), 1 - values[:, 0].astype(float)
                for scored in level:
                    scored.add(*verdicts)
            yield answer

    beliefs = 1 - mean_answer(scored_members())[:, 0]
    _collect(scores, [*by_node, *by_swarm])
    return beliefs, seconds


def score_verdicts(
    scores: Scores, problem: Problem, trials: Sequence[Trial], side: Mask, swarm: Beliefs, alarm: Mask
) -> None:
    """Add the metrics of single windows at swarm level. `swarm` and `alarm` are by moment."""
    by_swarm = _at_swarm_level(problem, trials, side)
    for scored in by_swarm:
        scored.add(alarm, swarm)
    _collect(scores, by_swarm)


def score_alarms(
    scores: Scores,
    windows: SwarmWindows,
    trials: Sequence[Trial],
    clean: Mapping[int, Trial],
    side: Mask,
    swarm: Beliefs,
    rule: AlarmRule,
) -> None:
    """Add all metrics that follow from `swarm`, the smoothed score by moment."""
    problem, alarm = windows.problem, swarm > rule.threshold
    attacked = attacked_after_warmup(problem, trials)
    score_verdicts(scores, problem, trials, side, swarm, alarm)
    scores.records += as_scores(problem, list(alarm_shares(windows, swarm, alarm, attacked, clean)))
    scores.catches += [catch_of(windows, alarm, trial) for trial in attacked]


def score_naming(
    scores: Scores, problem: Problem, trials: Sequence[Trial], clean: Mapping[int, Trial], accused_rows: Rows
) -> None:
    """Add the metrics of naming attackers, who were looked for in the clean and harmful runs."""
    accused = np.zeros(len(problem.y), bool)
    accused[accused_rows] = True
    scores.records += as_scores(problem, list(naming_shares(problem, accused, _harmful(problem, trials), clean)))


def _harmful(problem: Problem, trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in attacked_after_warmup(problem, trials) if problem.truths[trial.runs[1]].is_harmful]


def _at_swarm_level(problem: Problem, trials: Sequence[Trial], side: Mask) -> list[_TrialScores]:
    return [
        _TrialScores(problem, trial, "swarm", trial.swarm_rows, side, problem.moment)
        for trial in trials
        if trial.swarm_rows is not None
    ]


def _collect(scores: Scores, by_trial: Sequence[_TrialScores]) -> None:
    for scored in by_trial:
        scores.records += scored.records()
        confusions, histograms = scores.tallies.get(scored.level, (0, 0))
        scores.tallies[scored.level] = Tally(
            confusions + scored.confusion / scored.members, histograms + scored.histograms / scored.members
        )


class _TrialScores:
    """The metrics of one trial at one level."""

    def __init__(self, problem: Problem, trial: Trial, level: str, rows: Rows, side: Mask, index: NDArray[Any]) -> None:
        self.problem, self.trial, self.level = problem, trial, level
        self.rows = rows = rows[side[rows]]
        self.index, self.y, self.weight = index[rows], problem.y[rows], problem.weights(trial, rows)
        clean = trial.clean_rows[side[trial.clean_rows]]
        self.clean_rows = clean[problem.node[clean] == 0] if level == "swarm" else clean
        self.clean_index = index[self.clean_rows]
        self.metrics: dict[str, list[float]] = defaultdict(list)
        self.confusion = np.zeros((len(problem.classes),) * 2)
        self.histograms, self.members, self.right = np.zeros((2, SCORE_BINS)), 0, np.zeros(len(rows), np.float32)
        # Under a random split, most of an attack's first windows are on the other side.
        self.sees_start = trial.start_s is not None and bool(side[trial.node_rows].all())

    def add(self, predicted: NDArray[Any], score: NDArray[Any]) -> None:
        false_alarms = predicted[self.clean_index] > 0
        predicted, score, is_attack = predicted[self.index], score[self.index], self.y > 0
        matrix = confusion(self.y, predicted, self.weight, len(self.problem.classes))
        self.confusion += matrix
        self.members += 1
        self.right += predicted == self.y
        bins = np.clip(score * SCORE_BINS, 0, SCORE_BINS - 1).astype(np.intp) + SCORE_BINS * is_attack
        self.histograms += np.bincount(bins, self.weight, 2 * SCORE_BINS).reshape(2, SCORE_BINS)
        metrics = alarm_metrics(matrix)
        if "accuracy" in metrics:
            metrics["pr_auc"] = pr_auc(is_attack, score, self.weight)
        metrics |= self.problem.task.further_metrics(matrix, false_alarms)
        if self.trial.window_s and len(false_alarms):
            metrics["false_alarms_per_hour"] = false_alarms.mean() * 3600 / self.trial.window_s
        if self.trial.window_s and is_attack.any():
            metrics |= self._first_alarms(is_attack, predicted > 0)
        for metric, value in metrics.items():
            self.metrics[metric].append(float(value))

    def _first_alarms(self, is_attack: Mask, alarm: Mask) -> dict[str, float]:
        """Per node, or for the swarm. One that never alarms has no time, and lowers `attacks_noticed`."""
        if not self.sees_start or self.trial.start_s is None:
            return {"seconds_to_first_alarm": np.nan}
        nodes, caught = self.problem.node[self.rows], is_attack & alarm
        first = self.problem.time[self.rows[caught]][np.unique(nodes[caught], return_index=True)[1]]
        return {
            "seconds_to_first_alarm": first.mean() - self.trial.start_s if len(first) else np.nan,
            "attacks_noticed": len(first) / len(np.unique(nodes[is_attack])),
        }

    def records(self) -> list[Score]:
        benign, malicious, clean = (
            len(np.unique(self.problem.moment[rows]))
            for rows in (self.rows[self.y == 0], self.rows[self.y > 0], self.clean_rows)
        )
        chances = {
            "accuracy": benign + malicious,
            "accused_in_clean_runs": clean,
            "detection_rate": malicious,
            "false_positive_rate": benign,
            "false_alarms_per_hour": clean * (self.trial.window_s or 0) / 3600,
        }
        cell, topology, records = self.trial.cell, self.problem.topologies[self.trial.group], []
        for metric, values in self.metrics.items():
            known = [value for value in values if not np.isnan(value)]
            value = float(np.mean(known)) if known else np.nan
            records.append(Score(self.level, cell, topology, metric, value, chances.get(metric, 0)))
        for name, recall in self.problem.class_recalls(self.rows, self.right.astype(float) / self.members).items():
            attack = "all (the class)" if name == "all" else name  # `all` is the mean of the classes
            records.append(Score(self.level, cell | {"attack": attack}, topology, "class_recall", recall))
        return records
