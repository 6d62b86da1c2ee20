"""Scores that an operator could use: false incidents, attacks caught in time, and attackers named."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..alarms import INCIDENT_S, ROUNDING_S, incidents
from ..metrics import NAMING_AT_S
from ..tasks.problem import Mask, Problem, Trial
from .score import Score
from .swarm_scores import Beliefs, SwarmWindows, setting_of

IN_TIME_S = INCIDENT_S
NAMING_FROM_S = 60
ACCUSED_ABOVE = 0.5


class Share(NamedTuple):
    """One run's part of a pooled metric, which is the sum of all parts over the sum of all wholes."""

    cell: dict[str, Any]
    group: int
    metric: str
    part: float
    whole: float


class Catch(NamedTuple):
    """What became of one attacked run."""

    attack: str
    damage: float
    is_harmful: bool
    in_time: bool
    at_all: bool
    """Whether an incident opened during the attack."""


def attacked_after_warmup(problem: Problem, trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if (truth := problem.truths[trial.runs[1]]).end_s > truth.onset_s]


def catch_of(windows: SwarmWindows, alarm: Mask, trial: Trial) -> Catch:
    truth, opened = windows.problem.truths[trial.runs[1]], _opened(windows, alarm, trial.runs[1])
    first = next((time for time in opened if time > truth.onset_s), np.inf)
    in_time = first <= truth.onset_s + IN_TIME_S + ROUNDING_S
    return Catch(trial.cell["attack"], truth.damage, bool(truth.is_harmful), bool(in_time), bool(first <= truth.end_s))


def _opened(windows: SwarmWindows, alarm: Mask, run: int) -> list[float]:
    own = windows.after_warmup(run)
    return incidents(windows.time[own[alarm[own]]])


def _clean_cell(trial: Trial) -> dict[str, Any]:
    return {"attack": "all", "attacker_ratio": None} | setting_of(trial)


def alarm_shares(
    windows: SwarmWindows, scores: Beliefs, alarm: Mask, attacked: Sequence[Trial], clean: Mapping[int, Trial]
) -> Iterator[Share]:
    benign = defaultdict(list)
    for run, trial in clean.items():
        opened, hours = len(_opened(windows, alarm, run)), windows.problem.truths[run].hours
        yield Share(_clean_cell(trial), trial.group, "false_incidents_per_hour", opened, hours)
        benign[repr(setting_of(trial))].append(scores[windows.after_warmup(run)])
    ranked = {setting: np.sort(np.concatenate(parts)) for setting, parts in benign.items()}
    for trial in attacked:
        catch, where = catch_of(windows, alarm, trial), (trial.cell, trial.group)
        suffix = "" if catch.is_harmful else "_harmless"
        yield Share(*where, f"caught_in_time{suffix}", catch.in_time, 1)
        yield Share(*where, "harmful_runs", catch.is_harmful, 1)
        yield Share(*where, "harmless_runs", not catch.is_harmful, 1)
        own, others = windows.after_warmup(trial.runs[1]), ranked[repr(setting_of(trial))]
        if len(malicious := scores[own[windows.y[own] > 0]]):
            # The area under the ROC curve is the share of the pairs that are in order, with ties counting half.
            below = np.searchsorted(others, malicious, "left") + np.searchsorted(others, malicious, "right")
            yield Share(*where, f"roc_auc{suffix}", below.mean() / (2 * len(others)), 1)


def naming_shares(
    problem: Problem, accused: Mask, harmful: Sequence[Trial], clean: Mapping[int, Trial]
) -> Iterator[Share]:
    """`accused` is by row. A UAV that is down has no row, and counts neither way."""
    for run, trial in clean.items():
        span = problem.span_of(run)
        judged = accused[span][(problem.node[span] > 0) & (problem.time[span] > problem.truths[run].warmup_s)]
        yield Share(_clean_cell(trial), trial.group, "accused_in_clean_runs", int(judged.sum()), len(judged))
    for trial in harmful:
        truth, span, where = problem.truths[trial.runs[1]], problem.span_of(trial.runs[1]), (trial.cell, trial.group)
        kept = (problem.node[span] > 0) & (problem.time[span] <= truth.end_s)
        since = problem.time[span][kept] - truth.onset_s + ROUNDING_S
        named, guilty = accused[span][kept], np.isin(problem.node[span][kept], truth.attackers)
        counts = np.column_stack([named & guilty, named, guilty])
        right, all_named, all_guilty = counts[since >= NAMING_FROM_S].sum(axis=0)
        yield Share(*where, "naming_f1", 2 * right, all_named + all_guilty)
        yield Share(*where, "naming_precision", right, all_named)
        yield Share(*where, "naming_recall", right, all_guilty)
        for seconds in NAMING_AT_S:
            right, all_named, all_guilty = counts[since == since[since >= seconds].min(initial=np.inf)].sum(axis=0)
            yield Share(*where, f"naming_f1_at_{seconds}s", 2 * right, all_named + all_guilty)


def as_scores(problem: Problem, shares: Sequence[Share]) -> list[Score]:
    """One for each cell, topology and metric. Topologies with the same flights count as one."""
    alike: dict[tuple[str, int, str], list[Share]] = defaultdict(list)
    for share in shares:
        if share.whole:
            alike[repr(share.cell), share.group, share.metric].append(share)
    scores = []
    for own in alike.values():
        cell, group, metric, *_ = own[0]
        part, whole = float(sum(share.part for share in own)), float(sum(share.whole for share in own))
        scores.append(Score("swarm", cell, problem.topologies[group], metric, part / whole, len(own), whole))
    return scores
