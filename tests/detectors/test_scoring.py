from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as sk

from fanetlab.detectors import Detector, paired_differences, summarise
from fanetlab.detectors.checker import planted_problem
from fanetlab.detectors.evaluation.scoring import score_detector
from fanetlab.detectors.metrics import alarm_metrics, confusion, macro_f1, pr_auc
from fanetlab.detectors.tasks.catalogue import TASKS
from fanetlab.detectors.tasks.detect import Detect
from fanetlab.experiments import run


@given(st.integers(0, 10_000), st.integers(2, 4), st.integers(1, 30))
def test_metrics_agree_with_scikit_learn(seed, classes, distinct_scores):
    rng = np.random.default_rng(seed)
    y = np.append(np.arange(classes), rng.integers(0, classes, 60))
    predicted = rng.integers(0, rng.integers(1, classes + 1), len(y))
    weight, score = rng.uniform(0.1, 2, len(y)), rng.integers(0, distinct_scores, len(y)) / 30
    matrix, weighted = confusion(y, predicted, weight, classes), {"sample_weight": weight}
    alarms = (y > 0, predicted > 0)
    assert alarm_metrics(matrix) == pytest.approx(
        {
            "accuracy": sk.accuracy_score(y, predicted, **weighted),
            "precision": sk.precision_score(*alarms, zero_division=0, **weighted),
            "detection_rate": sk.recall_score(*alarms, **weighted),
            "false_positive_rate": 1 - sk.recall_score(*alarms, pos_label=False, **weighted),
            "f1": sk.f1_score(*alarms, **weighted),
        }
    )
    assert macro_f1(matrix) == pytest.approx(sk.f1_score(y, predicted, average="macro", **weighted))
    assert pr_auc(y > 0, score, weight) == pytest.approx(sk.average_precision_score(y > 0, score, **weighted))


class ReadsFirstColumn(Detector):
    def predict_proba(self, X, context):
        return np.column_stack([1 - X.iloc[:, 0], X.iloc[:, 0]])


def marks(answers, detector=None):
    """Topology 0 has runs 0 (clean) and 1, each of 40 windows of 5 s and 6 nodes."""
    problem = planted_problem()
    problem.X[:, 0] = answers(problem)
    records = score_detector(detector or ReadsFirstColumn(), problem, problem.trials, problem.group == 0).table()
    return records.set_index(["level", "metric"]).value


def test_scores_of_answers_known_in_advance():
    # Four nodes notice the attack from 55 s on, and one node raises a false alarm in every tenth clean window.
    found = marks(lambda p: np.where(p.y == 1, (p.time > 50) & (p.node < 4), (p.node == 5) & (p.time % 50 == 0)))
    assert found["node", "detection_rate"] == pytest.approx(4 / 6 * 30 / 40)
    assert found["node", "false_positive_rate"] == pytest.approx(1 / 60)
    assert found["node", "false_alarms_per_hour"] == pytest.approx(72 / 6)
    assert found["node", "attacks_noticed"] == pytest.approx(4 / 6)
    assert found["swarm", "accuracy"] == pytest.approx(70 / 80)
    assert found["swarm", "false_alarms_per_hour"] == 0
    assert found["swarm", "seconds_to_first_alarm"] == found["node", "seconds_to_first_alarm"] == 55


def test_attack_never_detected_has_no_time_to_alarm():
    found = marks(lambda problem: 0)
    assert np.isnan(found["swarm", "seconds_to_first_alarm"])
    assert found["swarm", "attacks_noticed"] == 0


def test_members_are_scored_one_by_one_and_not_as_an_ensemble():
    class Pair(Detector):
        def predict_members(self, X, context):
            yield ReadsFirstColumn().predict_proba(X, context)
            yield np.tile([0.6, 0.4], (len(X), 1))

    assert marks(lambda problem: problem.y, Pair())["node", "accuracy"] == pytest.approx(0.75)


def test_over_the_swarm_only_connected_nodes_are_fused():
    problem = planted_problem()
    problem.X[:, 0] = (problem.y == 1) & (problem.node < 2)
    for connected, expected in ((None, 0), (problem.node < 3, 1)):
        scores = score_detector(
            ReadsFirstColumn(), replace(problem, connected=connected), problem.trials, problem.group == 0
        )
        assert scores.table().set_index(["level", "metric"]).value["swarm", "detection_rate"] == expected


def scores_of(values, metric="accuracy", detector="a", chances=100):
    keys = {"task": "detect", "level": "node", "split": "topology", "attack": "x", "attacker_ratio": 0.1}
    table = pd.DataFrame({"topology": range(len(values)), "value": values})
    return table.assign(detector=detector, metric=metric, chances=chances, **keys)


def test_intervals_come_from_topologies_whatever_the_seeds():
    values = [0.7, 0.8, 0.75, 0.9, 0.85]
    repeated = pd.concat([scores_of(values).assign(seed=seed) for seed in range(20)])
    row = summarise(repeated).iloc[0]
    assert (row.ci_low, row.ci_high) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
    assert summarise(scores_of(values[:4])).ci_low.isna().all()


def test_zero_false_alarms_still_has_an_upper_bound():
    row = summarise(scores_of([0.0] * 5, "false_alarms_per_hour", chances=0.5)).iloc[-1]
    assert (row.value, row.ci_low, row.ci_high) == pytest.approx((0, 0, 3 / 2.5), rel=0.01)
    assert summarise(scores_of([1.0] * 5)).iloc[-1].ci_low == pytest.approx(1 - 3 / 500, rel=1e-4)


def test_paired_differences_match_the_paired_t_test():
    a, b = [0.7, 0.8, 0.6, 0.9, 0.85], [0.69, 0.78, 0.59, 0.87, 0.84]
    row = paired_differences(pd.concat([scores_of(a), scores_of(b, detector="b")])).iloc[0]
    assert (row.detector, row.versus, row.difference) == ("a", "b", pytest.approx(0.016))
    assert (row.ci_low, row.ci_high) == pytest.approx(stats.ttest_rel(a, b).confidence_interval())


def test_a_new_task_is_one_class_and_one_line(small_dataset, tmp_path, monkeypatch):
    class Flooded(Detect):
        name = "flooded"

        def labels(self, windows, attack, classes):
            return super().labels(windows, attack, classes) * (attack == "flooding")

    monkeypatch.setitem(TASKS, Flooded.name, Flooded())
    results = run(
        {"dataset": str(small_dataset.folder), "task": "flooded", "detectors": "naive_bayes"}, tmp_path, jobs=1
    )
    found = results.query("metric == 'detection_rate' and detector == 'naive_bayes' and level == 'swarm'")
    assert set(found.attack) == {"all", "flooding"}
    assert found.value.min() > 0.9


def test_paired_difference_of_a_pooled_share_is_a_paired_t_test_where_topologies_weigh_alike():
    caught = {"a": [1, 0.5, 1, 0.75, 1, 0.25], "b": [0.5, 0.5, 0.25, 0.5, 1, 0]}
    cell = {
        "level": "swarm",
        "attack": "x",
        "attacker_ratio": 0.1,
        "metric": "caught_in_time",
        "weight": 4,
        "chances": 4,
    }
    scores = pd.DataFrame(
        cell | {"detector": name, "topology": topology, "value": value}
        for name, values in caught.items()
        for topology, value in enumerate(values)
    )
    found = paired_differences(scores).query("attack == 'all'").squeeze()
    assert found.difference == pytest.approx(1.75 / 6)
    assert (found.ci_low, found.ci_high) == pytest.approx(stats.ttest_rel(*caught.values()).confidence_interval())
