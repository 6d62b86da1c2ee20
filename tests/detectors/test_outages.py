"""Scoring a swarm whose nodes go down. The faults are set by hand, so that the answers can be counted."""

import math

import numpy as np
import pytest
from rule import Rule
from support import QUICK_OPTIONS, SMALL, swarm_problem

from fanetlab.core import InputError
from fanetlab.detectors.evaluation.scoring import fuse, score_detector
from fanetlab.detectors.methods.fl import Federated
from fanetlab.detectors.sampling import take_shots
from fanetlab.experiments import predict, run, simulate, train
from fanetlab.experiments.studies.audit.giveaways import with_all_inputs
from fanetlab.topologies import Scenario, build_topology, topology
from fanetlab.topologies.faults import Fault

SWARM = SMALL | {"uavs": 6, "area": [1000, 1000, 100], "duration": 60, "topologies": 1, "attackers": "any"}
SWARM |= {"traffic": [{"name": "telemetry", "flows": "all"}], "faults": {"reboots_per_hour": 1}}
SWARM |= {"attacks": {"type": "flooding", "start": 20}, "attacker_ratios": 0.34}
EARLY, LATE, REBOOTS, NEVER, *HEALTHY = build_topology(Scenario.parse(SWARM), 0).eligible
"""The first two attack from 20 s on, but EARLY is lost before that."""
DOWN = {EARLY: (18, math.inf), LATE: (42, math.inf), REBOOTS: (27, 38), NEVER: (3, math.inf)}
REPORTS = {EARLY: [5, 10, 15], LATE: range(5, 45, 5), REBOOTS: [5, 10, 15, 20, 25, 40, 45, 50, 55, 60], NEVER: []}
REPORTS |= dict.fromkeys([0, *HEALTHY], range(5, 65, 5))


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(topology, "draw_faults", lambda _, uav, *__: [Fault(uav, *DOWN[uav])] if uav in DOWN else [])
        return simulate(SWARM, tmp_path_factory.mktemp("outages"), jobs=1)


def clean_rows(problem, node=None):
    is_clean = problem.run == problem.trials[0].runs[0]
    return np.flatnonzero(is_clean if node is None else is_clean & (problem.node == node))


def scores_of(accuses, problem):
    rule = Rule(accuses)
    rule.classes = 2
    return score_detector(rule, problem, problem.trials, problem.trainable).table().set_index(["level", "metric"]).value


def test_history_starts_afresh_after_an_outage(dataset):
    problem = swarm_problem([dataset], "detect")
    for node, times in REPORTS.items():
        assert problem.time[clean_rows(problem, node)].tolist() == list(times)
    context = problem.present(clean_rows(problem, REBOOTS), problem.trainable)[1]
    assert context.history_times(3)[4:8].tolist() == [[15, 20, 25], [40, 40, 40], [40, 40, 45], [40, 45, 50]]
    assert context.outages(0).tolist() == [[25, 30], [30, 35]]
    assert (problem.node[problem.previous] == problem.node).all()
    assert (problem.draw == problem.time / 5 - 1).all()


@pytest.mark.parametrize("over_swarm", [False, True])
def test_the_swarms_score_is_the_mean_of_those_that_report(dataset, over_swarm):
    problem = swarm_problem([dataset], "detect", over_swarm=over_swarm)
    rows = clean_rows(problem)
    means = fuse(problem, rows, (problem.node[rows] == 0)[:, None])[np.unique(problem.moment[rows]), 0]
    assert 1 / means == pytest.approx([6, 6, 6, 5, 5, 4, 4, 5, 4, 4, 4, 4])


def test_no_attack_is_missed_while_all_attackers_are_down(dataset):
    problem = swarm_problem([dataset], "detect")
    assert np.unique(problem.time[problem.y > 0]).tolist() == [25, 30, 35, 40, 45]
    scores = scores_of(lambda X, context: context.time <= 35, problem)
    assert scores["swarm", "detection_rate"] == pytest.approx(3 / 5)
    assert scores["node", "detection_rate"] == pytest.approx((3 * 3 + 1) / (3 * 5 + 3))


def test_self_scores_only_windows_that_exist_and_matches_them(dataset):
    problem = swarm_problem([dataset], "self")
    assert set(zip(problem.node[problem.y > 0], problem.time[problem.y > 0], strict=True)) == {
        (LATE, time) for time in (25, 30, 35, 40)
    }
    assert scores_of(lambda X, context: context.node == LATE, problem)["node", "detection_rate"] == pytest.approx(1)
    # Fewer honest UAVs report in these two windows, so that unmatched rows would reward accusing them.
    scores = scores_of(lambda X, context: np.isin(context.time, [30, 35]), problem)
    assert scores["node", "accuracy"] == pytest.approx(0.5)


def test_locate_compares_the_uavs_that_were_up_during_the_attack(dataset):
    problem = swarm_problem([dataset], "locate")
    (trial,) = problem.trials
    assert NEVER not in problem.node
    assert sorted(problem.node[trial.node_rows]) == sorted([LATE, REBOOTS, *HEALTHY] * 2)
    assert trial.malicious_share == 1 / 8
    scores = scores_of(lambda X, context: context.node == LATE, problem)["node"]
    assert scores[["detection_rate", "precision", "accused_in_clean_runs"]].tolist() == pytest.approx([1, 0.5, 1 / 5])


def test_a_liar_that_sends_reports_what_it_did_in_the_twin(dataset):
    problem = swarm_problem([dataset], "detect")
    clean, attacked = (problem.X[(problem.run == key) & (problem.node == LATE)] for key in problem.trials[0].runs)
    np.testing.assert_array_equal(attacked, clean)
    assert attacked[-1, problem.features.index("data_sent")] == 5
    assert dataset.windows.query("node == @LATE and under_attack").rreq_sent.min() > 5


def test_a_client_that_is_down_misses_rounds_and_gives_the_shots_it_has(dataset):
    problem = swarm_problem([dataset], "detect", over_swarm=True)
    rows = np.r_[clean_rows(problem, REBOOTS), clean_rows(problem, HEALTHY[0])]
    context = problem.present(rows, problem.trainable, np.ones(len(rows)))[1]
    online = Federated()._online(context, 12)
    assert np.argwhere(~online).tolist() == [[turn, int(HEALTHY[0] < REBOOTS)] for turn in (5, 6)]
    assert len(take_shots(np.zeros(len(rows), int), context, 11, 0)[0]) == 10 + 11
    with pytest.raises(InputError, match="shots is 13"):
        take_shots(np.zeros(len(rows), int), context, 13, 0)


def test_the_audit_gives_each_node_its_own_links(dataset):
    sample = with_all_inputs(swarm_problem([dataset], "detect"))[0]
    rows = clean_rows(sample)
    links = dataset.table("links", runs=[dataset.runs.clean_run[0]])
    expected = links.groupby(["time", "node"]).hellos.sum()
    assert sample.X[rows, sample.features.index("sum of links.hellos")].tolist() == expected.tolist()


def test_predict_answers_for_each_row_that_exists(dataset):
    table = predict(train(dataset, {"type": "sentinel", "trees": 2}), dataset)
    assert table[["node", "time"]].equals(dataset.windows[["node", "time"]])


@pytest.fixture(scope="module")
def heavy(tmp_path_factory):
    faults = {"reboots_per_hour": 60, "outage": 12, "losses_per_hour": 60}
    changes = {"faults": faults, "uavs": 10, "topologies": 3, "attacker_ratios": [0.1, 0.3]}
    return simulate(SWARM | changes, tmp_path_factory.mktemp("heavy"), jobs=1)


@pytest.mark.parametrize(
    ("task", "detector", "evaluation"),
    [
        ("detect", QUICK_OPTIONS["fsfl"] | {"type": "fsfl", "shots": 5}, {"over_swarm": True}),
        ("self", {"type": "sentinel", "trees": 2}, {"split": ["time", "random"]}),
        ("locate", "decision_tree", {}),
    ],
)
def test_an_experiment_runs_under_heavy_faults(heavy, tmp_path, task, detector, evaluation):
    experiment = {"dataset": str(heavy.folder), "task": task, "detectors": detector, "evaluation": evaluation}
    accuracy = run(experiment, tmp_path, jobs=1).query("metric == 'accuracy' and attack == 'all'").value
    assert len(accuracy) >= 2
    assert accuracy.between(0, 1).all()
