"""Incidents, thresholds and the scores over time, against answers worked out by hand."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

from fanetlab.core import InputError
from fanetlab.detectors import Detector, summarise
from fanetlab.detectors.alarms import AlarmRule, allowed_incidents, incidents, lowest_threshold, smoothed
from fanetlab.detectors.checker import planted_problem
from fanetlab.detectors.evaluation.scoring import score_detector
from fanetlab.detectors.evaluation.splits import Split
from fanetlab.detectors.evaluation.swarm_scores import calibrate
from fanetlab.detectors.tasks.run_truth import RunTruth, harm

TIMES = np.arange(5.0, 301, 5)


@pytest.mark.parametrize(
    ("alarms", "opened"),
    [([], []), ([5, 10, 60], [5]), ([5, 65], [5, 65]), ([5, 60, 70, 125, 130], [5, 70, 130]), (TIMES, TIMES[::12])],
)
def test_an_incident_lasts_a_minute(alarms, opened):
    assert incidents(np.array(alarms, float)) == list(opened)


def test_smoothing_looks_back_within_its_run():
    scores = smoothed(np.array([3.0, 0, 6, 0, 9, 1]), np.array([0, 0, 0, 0, 1, 1]), 3)
    assert scores.tolist() == [3, 1.5, 3, 2, 9, 5]


def test_k_incidents_in_h_hours_stand_for_k_plus_one():
    assert [allowed_incidents(*given) for given in ((1, 1), (1, 10), (1, 10.9), (0.5, 10), (10, 0.3))] == [
        0,
        9,
        9,
        4,
        2,
    ]
    with pytest.raises(InputError, match=r"evaluation\.budget: 2 an hour needs at least 0\.5 h"):
        allowed_incidents(2, 0.4)


@given(st.integers(0, 10_000), st.integers(0, 12))
def test_threshold_is_the_lowest_that_keeps_to_the_allowance(seed, allowed):
    runs = [(TIMES, scores) for scores in np.random.default_rng(seed).integers(0, 50, (3, 60)).astype(float)]
    threshold = lowest_threshold(runs, allowed)
    assert sum(len(incidents(times[scores > threshold])) for times, scores in runs) <= allowed
    assert sum(len(incidents(times[scores >= threshold])) for times, scores in runs) > allowed


def test_new_flights_have_the_budget_on_average():
    rng, rates = np.random.default_rng(0), []
    for _ in range(200):
        known, new = rng.random((2, 24, 60))  # two hours each
        threshold = lowest_threshold([(TIMES, scores) for scores in known], allowed_incidents(1, 2))
        rates.append(sum(len(incidents(TIMES[scores > threshold])) for scores in new) / 2)
    assert np.mean(rates) == pytest.approx(1, abs=0.2)  # allowing two in two hours would give 1.5


@pytest.mark.parametrize(
    ("delivered", "control", "expected"),
    [(90, 100, (0.1, True)), (91, 149, (0.09, False)), (110, 150, (-0.1, True))],
)
def test_harm_is_a_tenth_of_the_delivery_or_half_the_control_packets_again(delivered, control, expected):
    twin = {"packets_sent": 200, "packets_delivered": 100, "control_packets": 100}
    assert harm(twin | {"packets_delivered": delivered, "control_packets": control}, twin) == expected


def test_holdout_is_in_step_with_no_modulus():
    tested = np.flatnonzero(Split("holdout", test_share=0.3).test_groups(400, 0))
    assert len(tested) == 120
    assert all(stats.chisquare(np.bincount(tested % n, minlength=n)).pvalue > 0.001 for n in range(2, 25))


class Says(Detector):
    def __init__(self, belief, suspects=None):
        self.belief, self.suspects = belief, suspects

    def predict_proba(self, X, context):
        belief = np.broadcast_to(self.belief(X, context), len(X)).astype(float)
        return np.column_stack([1 - belief, belief])

    def suspicion(self, X, context):
        return self.suspects and self.suspects(context).astype(float)


@pytest.fixture(scope="module")
def problem():
    """Even runs are clean, and last 200 s with 20 s of warm-up. In odd ones nodes 1 and 2 attack from 50 s.

    Only run 1 is harmless.
    """
    planted, clean = planted_problem(), RunTruth(20, 180 / 3600)
    attacked = clean._replace(onset_s=50, end_s=200, attackers=(1, 2))
    truths = [attacked._replace(is_harmful=run > 1) if run % 2 else clean for run in range(len(planted.run_names))]
    return replace(planted, truths=truths, y=planted.y * (planted.time > 50))


def overall(problem, detector, rule=None):
    rule = rule or AlarmRule(threshold=0.5, smoothing=1)
    scores = score_detector(detector, problem, problem.trials, problem.trainable, rule).table()
    results = summarise(scores.assign(detector="d", task="detect", split="holdout"))
    results = results.query("attack == 'all' and level == 'swarm'").set_index("metric")
    assert results.index.is_unique
    return results.value


def test_always_on_and_never_on(problem):
    names = ["false_incidents_per_hour", "caught_in_time", "caught_in_time_harmless", "roc_auc", "detection_rate"]
    assert overall(problem, Says(lambda X, c: 1))[names].tolist() == pytest.approx([60, 1, 1, 0.5, 1])
    never = overall(problem, Says(lambda X, c: 0))
    assert never[names].tolist() == [0, 0, 0, 0.5, 0]
    assert never[["harmful_runs", "harmless_runs"]].tolist() == [problem.groups - 1, 1]
    assert "naming_f1" not in never


@pytest.mark.parametrize("belief", [0, 0.1, 0.7, 1])
def test_a_budget_silences_any_constant(problem, belief):
    constant = Says(lambda X, c: belief)
    rule = calibrate(constant, problem, [0, 2], problem.group < 2, budget=20, smoothing=3)
    assert overall(problem, constant, rule)[["false_incidents_per_hour", "caught_in_time"]].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("alarms", "false_per_run", "caught"),
    [([20], 0, 0), ([50], 1, 0), ([55], 1, 1), ([110], 1, 1), ([115], 1, 0), ([45, 100], 1, 0), ([45, 105], 2, 1)],
)
def test_placebo_is_caught_only_by_a_false_incident_that_opens_in_time(problem, alarms, false_per_run, caught):
    marked = replace(problem, X=problem.X.copy())
    marked.X[:, 0] = np.where(problem.run % 2, 1, np.isin(problem.time, alarms))
    found = overall(marked.placebo(), Says(lambda X, c: X.iloc[:, 0]))
    assert found[["false_incidents_per_hour", "caught_in_time"]].tolist() == pytest.approx([20 * false_per_run, caught])


def test_roc_auc_is_pooled_over_topologies(problem):
    marked = replace(problem, X=problem.X.copy())
    by_moment = np.random.default_rng(0).integers(0, 20, problem.moment.max() + 1)
    marked.X[:, 0] = (by_moment[problem.moment] + 5 * problem.y + 3 * problem.group) / 128
    counted = (problem.node == 0) & np.where(problem.run % 2, (problem.y > 0) & (problem.run > 1), problem.time > 20)
    expected = roc_auc_score(problem.y[counted], marked.X[counted, 0])
    assert overall(marked, Says(lambda X, c: X.iloc[:, 0]))["roc_auc"] == pytest.approx(expected)


def test_naming_over_time(problem):
    def suspects(c):
        """The ground station and node 1 always, node 2 from 110 s after the start, and honest node 3 at 30 s."""
        return (c.node <= 1) | ((c.node == 2) & (c.time >= 160)) | ((c.node == 3) & (c.time == 80))

    found = overall(problem, Says(lambda X, c: 0, suspects))
    assert found[[f"naming_f1_at_{seconds}s" for seconds in (30, 60, 120)]].tolist() == pytest.approx([0.5, 2 / 3, 1])
    # 19 windows from 110 s to 200 s, in 9 of which node 2 is named.
    assert found[["naming_precision", "naming_recall", "naming_f1"]].tolist() == pytest.approx([1, 28 / 38, 56 / 66])
    assert found["accused_in_clean_runs"] == pytest.approx((36 + 9 + 1) / (36 * 5))


def pool(metric, rows, seeds=1):
    table = pd.DataFrame(rows, columns=["topology", "attack", "attacker_ratio", "value", "weight"])
    table = table.assign(detector="d", task="detect", level="swarm", split="holdout", metric=metric, chances=1)
    return summarise(pd.concat([table.assign(seed=seed) for seed in range(seeds)], ignore_index=True))


def test_shares_are_of_runs_and_not_means_of_topologies():
    rows = [(0, "a", 0.1, 1, 1), (0, "a", 0.2, 1, 1), (0, "b", 0.1, 1, 1), (1, "a", 0.1, 0, 1)]
    results = pool("caught_in_time", rows).fillna({"attacker_ratio": 0}).set_index(["attack", "attacker_ratio"])
    expected = {("all", 0): 3 / 4, ("a", 0): 2 / 3, ("b", 0): 1, ("a", 0.1): 0.5, ("a", 0.2): 1, ("b", 0.1): 1}
    assert len(results) == 6
    assert results.value.to_dict() == pytest.approx(expected)


@pytest.mark.parametrize("seeds", [1, 3])
def test_intervals_keep_their_width_at_the_ends(seeds):
    caught = pool("caught_in_time", [(n, "a", 0.1, 1, 1) for n in range(20)], seeds).iloc[0]
    assert (caught.ci_low, caught.ci_high) == pytest.approx(tuple(stats.binomtest(20, 20).proportion_ci()))
    # Two models that met the same ten hours.
    quiet = pool("false_incidents_per_hour", [(n, a, None, 0, 0.5) for n in range(20) for a in "ab"], seeds).iloc[0]
    assert (quiet.attack, quiet.ci_low, quiet.ci_high) == ("all", 0, pytest.approx(-np.log(0.025) / 10))


def test_runs_that_fail_together_widen_the_interval():
    together = pool("caught_in_time", [(n, a, 0.1, n % 2, 1) for n in range(20) for a in "abcd"]).iloc[0]
    apart = pool("caught_in_time", [(n, a, 0.1, a < "c", 1) for n in range(20) for a in "abcd"]).iloc[0]
    assert together.ci_low < stats.binomtest(10, 20).proportion_ci().low
    assert apart.ci_low == pytest.approx(stats.binomtest(40, 80).proportion_ci().low)
