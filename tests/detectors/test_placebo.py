"""An attack that does nothing must score at chance, whatever the detector makes of who sends, and when."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rule import Rule
from support import SMALL, swarm_problem

from fanetlab.collectors.measuring.labels import paused_windows
from fanetlab.detectors import Catalogue
from fanetlab.detectors.evaluation.fitting import TrainingBudget, fit_detector
from fanetlab.detectors.evaluation.scoring import score_detector
from fanetlab.experiments import run, simulate
from fanetlab.topologies import AttackSpec, Scenario

IDLE = "from fanetlab.attacks import Attack\nclass Idle(Attack): ..."


@pytest.fixture(scope="module")
def idle(tmp_path_factory):
    """20 of the 30 UAVs are ends of flows, and 6 of the other 10 attack."""
    folder = tmp_path_factory.mktemp("idle")
    (folder / "idle.py").write_text(IDLE)
    attacks = ["idle", {"type": "idle", "name": "late", "start": 80}]
    swarm = {"uavs": 30, "area": [8000, 8000, 300], "traffic": {"connections": 11}, "topologies": 10}
    scenario = SMALL | swarm | {"attacks": attacks, "attacker_ratios": 0.2, "duration": 100}
    return simulate(scenario, folder / "dataset", jobs=1, plugins=[folder / "idle.py"])


def overall(dataset, task, folder):
    detectors = {"type": "gradient_boosting", "max_iter": 30}
    experiment = {"dataset": str(dataset.folder), "task": task, "detectors": detectors, "evaluation": {"folds": 2}}
    return run(experiment, folder, jobs=1).query("attack == 'all'").set_index(["detector", "metric"]).value.sort_index()


def test_self_is_at_chance(idle, tmp_path):
    assert overall(idle, "self", tmp_path)["gradient_boosting", "accuracy"] == pytest.approx(0.5, abs=0.04)


def test_locate_is_at_chance_at_the_true_share_of_attackers(idle, tmp_path):
    scores = overall(idle, "locate", tmp_path)
    # Six of the sixty UAVs in a pair of twins attack, so accusing everybody has an F1 of 2 / 11.
    assert scores["majority", "accuracy"] == pytest.approx(0.9)
    assert scores["gradient_boosting", "f1"] < 2 / 11
    assert scores["gradient_boosting", "pr_auc"] < 0.2


def scores_of(rule, dataset, task):
    problem = swarm_problem([dataset], task)
    rule.classes = len(problem.classes)
    records = score_detector(rule, problem, problem.trials, problem.trainable).table()
    return records.groupby(["metric", "attack", "level"]).value.mean()


@pytest.mark.parametrize("task", ["detect", "classify", "self"])
def test_the_time_of_flight_earns_nothing(idle, task):
    scores = scores_of(Rule(lambda X, context: context.time > 80), idle, task)
    assert scores["accuracy"].max() == pytest.approx(0.5)
    # False alarms still count over the whole clean run: 4 of its 18 scored windows.
    assert scores["false_alarms_per_hour"].to_numpy() == pytest.approx(720 * 4 / 18)


@pytest.fixture(scope="module")
def idle_mission(tmp_path_factory):
    """Every UAV sends, any may attack, and over a third are lost on the way."""
    folder = tmp_path_factory.mktemp("idle_mission")
    (folder / "idle.py").write_text(IDLE)
    traffic = [{"name": "telemetry", "flows": "all"}, {"name": "video", "flows": 2, "packets_per_second": 4}]
    faults = {"reboots_per_hour": 30, "outage": 15, "losses_per_hour": 30}
    mission = {"traffic": traffic, "faults": faults, "attackers": "any", "topologies": 20, "duration": 60}
    scenario = SMALL | mission | {"attacks": {"type": "idle", "start": 25}, "attacker_ratios": 0.25}
    return simulate(scenario, folder / "dataset", jobs=1, plugins=[folder / "idle.py"])


@pytest.mark.parametrize("task", ["detect", "classify", "self", "locate"])
def test_a_mission_with_faults_is_at_chance(idle_mission, task):
    problem = swarm_problem([idle_mission], task)
    detector, training = Catalogue().make("sentinel", {"trees": 20}), problem.group % 2 == 0
    fitted = fit_detector(detector, problem, problem.trials, training, TrainingBudget("all"))[0]
    rates = score_detector(fitted, problem, problem.trials, ~training).table().groupby(["metric", "level"]).value.mean()
    balanced_accuracy = (1 + rates["detection_rate"] - rates["false_positive_rate"]) / 2
    assert balanced_accuracy.to_numpy() == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("task", ["detect", "classify", "self"])
def test_the_time_of_flight_earns_nothing_as_uavs_are_lost(idle_mission, task):
    scores = scores_of(Rule(lambda X, context: context.time > 45), idle_mission, task)
    assert scores["accuracy"].to_numpy() == pytest.approx(0.5)


def test_accusing_the_senders_shows_in_the_false_alarms(idle):
    scores = scores_of(Rule(lambda X, context: X.data_sent > 0), idle, "self")
    assert scores["false_positive_rate"].max() == 0
    assert scores["false_alarms_per_hour"].min() > 720 * 8 / 31


def test_a_pause_is_no_missed_attack(tmp_path):
    attack = {"type": "flooding", "period": 0.5, "on_for": 10, "off_for": 30}
    dataset = simulate(SMALL | {"attacks": attack, "topologies": 1, "attacker_ratios": 0.25}, tmp_path, jobs=1)
    scores = scores_of(Rule(lambda X, context: X.rreq_to_forward > 100), dataset, "detect")
    assert scores["detection_rate", "flooding", "swarm"] == 1


@given(*[st.integers(low, 40) for low in (0, 1, 1, 1, 1)])
def test_paused_windows_are_those_without_a_moment_of_attack(start, lasts, on_for, off_for, window):
    """In tenths of a second."""
    times = {"start": start, "stop": start + 3 * lasts, "on_for": on_for, "off_for": off_for}
    attack = AttackSpec(type="it", **{key: tenths / 10 for key, tenths in times.items()})
    tenth = np.arange(200 // window * window).reshape(-1, window)
    within = (tenth >= start) & (tenth < times["stop"])
    is_on = within & ((tenth - start) % (on_for + off_for) < on_for)
    found = paused_windows(Scenario(duration=20, window=window / 10), attack)
    np.testing.assert_array_equal(found, within.any(axis=1) & ~is_on.any(axis=1))
