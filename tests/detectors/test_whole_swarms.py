"""Detectors that see every node of a window, and that name suspects."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import swarm_problem

from fanetlab.core import InputError
from fanetlab.detectors import Context, Detector
from fanetlab.detectors.checker import planted_problem
from fanetlab.detectors.evaluation.fitting import TrainingBudget, fit_detector

NODES = 17


class Keeps(Detector):
    def fit(self, X, y, context):
        self.X_, self.y_, self.context_ = X, y, context
        return self


class KeepsSwarms(Keeps):
    whole_swarms = True


@pytest.fixture(scope="module")
def problem(small_dataset):
    return swarm_problem([small_dataset], "detect")


def given_to(detector, problem, **budget):
    kept = fit_detector(detector, problem, problem.trials, problem.group > 0, TrainingBudget(**budget))[0].detector_
    context = kept.context_
    keys = {"run": context.run, "node": context.node, "time": context.time}
    return pd.DataFrame(keys | {"y": kept.y_, "weight": context.weight, "is_attacker": context.is_attacker}), kept


@pytest.mark.parametrize("budget", [{"clients": 3}, {"max_rows": 1000}])
def test_every_edge_of_a_training_window_has_both_its_nodes(problem, budget):
    rows, kept = given_to(KeepsSwarms(), problem, **budget)
    assert (rows.groupby(["run", "time"]).size() == NODES).all()
    assert len(rows) == 1000 // NODES * NODES or "max_rows" not in budget
    assert np.average(rows["y"], weights=rows["weight"]) == pytest.approx(0.5, abs=0.02)
    edges = kept.context_.links.merge(rows[["run", "time"]].drop_duplicates())
    ends = rows[["run", "time", "node"]]
    assert len(edges.merge(ends).merge(ends.rename(columns={"node": "neighbour"}))) == len(edges) > 1000


def test_a_window_weighs_the_same_whatever_the_size_of_its_swarm():
    problem = planted_problem()
    smaller = problem.subset((problem.group != 1) | (problem.node < 3))
    smaller = replace(smaller, previous=np.arange(len(smaller.y), dtype=np.int32))
    windows = given_to(KeepsSwarms(), smaller)[0].groupby(["run", "time"])["weight"]
    assert set(windows.size()) == {3, 6}
    assert np.ptp(windows.sum()) < 1e-9


def test_too_few_rows_for_a_window_of_each_class_are_refused(problem):
    with pytest.raises(InputError, match="whole windows of up to 17 rows"):
        given_to(KeepsSwarms(), problem, max_rows=30)


def test_only_such_a_detector_is_told_who_attacks_and_only_in_training(problem, small_dataset):
    rows = given_to(KeepsSwarms(), problem)[0]
    truth = small_dataset.table("windows", ["run", "node", "time", "is_attacker", "under_attack"])
    both = rows.assign(run=np.array(problem.run_names)[rows["run"]]).merge(truth, on=["run", "node", "time"])
    assert len(both) == len(rows)
    assert both["is_attacker_x"].tolist() == (both["is_attacker_y"] & both["under_attack"]).tolist()
    assert given_to(Keeps(), problem)[1].context_.is_attacker is None
    assert problem.present(np.arange(9), problem.trainable)[1].is_attacker is None


def test_shuffled_labels_shuffle_the_attackers_too(problem):
    shuffled = problem.with_shuffled_labels(0)
    has_attacker = np.bincount(shuffled.moment, shuffled.is_attacker)[shuffled.moment] > 0
    assert np.array_equal(has_attacker, shuffled.y > 0)
    assert shuffled.is_attacker.sum() == problem.is_attacker.sum()
    scored = problem.y >= 0
    assert abs(np.corrcoef(shuffled.is_attacker[scored], problem.is_attacker[scored])[0, 1]) < 0.05


def test_a_swarm_holds_its_visible_reports_with_the_values_of_x(problem):
    side = problem.time <= 60
    rows = np.flatnonzero((problem.run < 2) & (problem.time == 40))[::-1]
    X, context = problem.present(rows, side)
    X = X.iloc[:, [5, 2]] + 0.5
    swarms = list(context.swarms(X))
    assert len(swarms) == 2
    for run, (own, windows, links) in enumerate(swarms):
        reports = side & (problem.run == run)
        assert sorted(own) == np.flatnonzero(context.run == run).tolist()
        assert list(windows.columns) == ["node", "time", *X.columns]
        assert np.array_equal(windows["node"], problem.node[reports])
        expected = problem.X[reports][:, [5, 2]] + np.float32(0.5) * (problem.time[reports] == 40)[:, None]
        assert np.array_equal(windows[X.columns], expected)
        assert links.equals(problem.links(run).query("time <= 60"))


def test_over_the_swarm_only_reports_that_arrive_are_in_it(problem):
    cut_off = replace(problem, connected=(problem.node != 3) | (problem.time > 50))
    X, context = cut_off.present(np.flatnonzero(problem.run == 0), problem.trainable)
    [(rows, windows, links)] = context.swarms(X)
    assert len(rows) == len(X) == len(windows) + 10
    assert windows.query("node == 3")["time"].min() == 55
    assert links.equals(problem.links(0).query("node != 3 or time > 50"))


def test_a_table_has_no_swarms():
    with pytest.raises(InputError, match="needs the windows of a swarm"):
        next(Context.plain(2).swarms(pd.DataFrame({"a": [1, 2]})))


def test_suspicions_and_reasons_are_passed_on_and_checked():
    problem = planted_problem()
    fitted = fit_detector(Keeps(), problem, problem.trials, problem.trainable)[0]
    X, context = problem.present(np.arange(2), problem.trainable)
    assert fitted.suspicion(X, context) is None
    assert fitted.reasons(X, context, np.array([1])) == [""]
    fitted.detector_.suspicion = lambda X, context: [0, 0.25]
    assert fitted.suspicion(X, context).tolist() == [0, 0.25]
    for wrong in ([0.5], [0, 2], [0, np.nan], ["a", "b"]):
        fitted.detector_.suspicion = lambda X, context, wrong=wrong: wrong
        with pytest.raises(InputError, match=r"Keeps\.suspicion must give"):
            fitted.suspicion(X, context)
    for wrong in ("a", None, [], [3], ["two\nlines"]):
        fitted.detector_.reasons = lambda X, context, rows, wrong=wrong: wrong
        with pytest.raises(InputError, match=r"Keeps\.reasons must give"):
            fitted.reasons(X, context, np.array([1]))
