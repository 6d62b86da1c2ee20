"""Scoring a fitted detector on each trial, at node and swarm level."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..context import Rows
from ..detector import Detector, Probabilities
from ..metrics import alarm_metrics, confusion, pr_auc
from ..tasks.problem import UNSCORED, Mask, Problem, Trial

SCORE_BINS = 200


@dataclass(frozen=True)
class Score:
    """One metric on one topology."""

    level: str
    keys: dict[str, Any]
    """What else it is a score of: the cell, and perhaps an adversary or a test setting."""
    topology: Any
    metric: str
    value: float
    chances: float = 0
    """How many independent chances the detector had to err, which bounds the interval of a perfect score."""

    def under(self, **keys: Any) -> Self:
        return replace(self, keys=self.keys | keys)

    def as_row(self) -> dict[str, Any]:
        return {"level": self.level, **self.keys} | {
            name: getattr(self, name) for name in ("topology", "metric", "value", "chances")
        }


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

    def table(self) -> pd.DataFrame:
        return pd.DataFrame([score.as_row() for score in self.records])


def fuse(problem: Problem, rows: Rows, answer: Probabilities) -> Probabilities:
    """By moment, the mean of all nodes' answers, whoever they are. Over the swarm, of those that arrive."""
    arrives = np.ones(len(rows)) if problem.connected is None else problem.connected[rows].astype(float)
    moment = problem.moment[rows]
    sums = np.column_stack([np.bincount(moment, column * arrives) for column in answer.T])
    return sums / np.maximum(np.bincount(moment, arrives), 1)[:, None]


def score_detector(detector: Detector, problem: Problem, trials: Sequence[Trial], side: Mask) -> Scores:
    """Metrics for each trial with rows on `side`, averaged over the detector's members."""
    trials = [trial for trial in trials if side[trial.node_rows].any()]
    scores = Scores()
    if not trials:
        return scores
    rows = np.flatnonzero(side & (problem.y != UNSCORED) & np.isin(problem.run, [r for t in trials for r in t.runs]))
    position = np.zeros(len(side), np.int32)
    position[rows] = np.arange(len(rows))
    by_trial = [_TrialScores(problem, trial, "node", trial.node_rows, side, position) for trial in trials]
    by_trial += [
        _TrialScores(problem, t, "swarm", t.swarm_rows, side, problem.moment)
        for t in trials
        if t.swarm_rows is not None
    ]

    members, answers = 0, detector.predict_members(*problem.present(rows, side))
    while True:
        began = time.process_time()
        if (answer := next(answers, None)) is None:
            break
        members, scores.microseconds_per_row = members + 1, (time.process_time() - began) / len(rows) * 1e6
        by_level = {
            "node": answer,
            "swarm": fuse(problem, rows, answer) if len(by_trial) > len(trials) else answer,
        }
        verdicts = {
            level: (values.argmax(axis=1), 1 - values[:, 0].astype(float)) for level, values in by_level.items()
        }
        for scored in by_trial:
            scored.add(*verdicts[scored.level])
    for scored in by_trial:
        scores.records += scored.records()
        confusions, histograms = scores.tallies.get(scored.level, (0, 0))
        scores.tallies[scored.level] = Tally(
            confusions + scored.confusion / members, histograms + scored.histograms / members
        )
    return scores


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
        self.histograms = np.zeros((2, SCORE_BINS))
        # Under a random split, most of an attack's first windows are on the other side.
        self.sees_start = trial.start_s is not None and bool(side[trial.node_rows].all())

    def add(self, predicted: NDArray[Any], score: NDArray[Any]) -> None:
        false_alarms = predicted[self.clean_index] > 0
        predicted, score, is_attack = predicted[self.index], score[self.index], self.y > 0
        matrix = confusion(self.y, predicted, self.weight, len(self.problem.classes))
        self.confusion += matrix
        bins = np.clip((score * SCORE_BINS).astype(np.intp), 0, SCORE_BINS - 1) + SCORE_BINS * is_attack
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
        for name, recall in self.problem.class_recalls(self.confusion).items():
            attack = "all (the class)" if name == "all" else name  # `all` is the mean of the classes
            records.append(Score(self.level, cell | {"attack": attack}, topology, "class_recall", recall))
        return records
