from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import QUICK_OPTIONS, TINY, swarm_problem

from fanetlab.detectors import Catalogue, Detector
from fanetlab.detectors.catalogue import BUILT_IN
from fanetlab.detectors.evaluation.fitting import TrainingBudget, fit_detector
from fanetlab.detectors.evaluation.scoring import score_detector
from fanetlab.detectors.evaluation.splits import Split
from fanetlab.experiments import simulate

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(scope="module")
def problem(small_dataset):
    return swarm_problem([small_dataset], "detect")


def fit(name, problem, test, **options):
    detector = Catalogue().make(name, QUICK_OPTIONS.get(name, {}) | options)
    return fit_detector(detector, problem, problem.trials, ~test, TrainingBudget(clients=8))[0]


def learnt(part):
    """Every array that a fitted detector holds, however deep."""
    if isinstance(part, np.ndarray) and part.dtype != object:
        return [part]
    if isinstance(part, dict):
        return learnt(list(part.values()))
    if isinstance(part, list | tuple | np.ndarray):
        return [array for child in part for array in learnt(child)]
    is_model = type(part).__module__.startswith(("fanetlab", "sklearn")) and "_loss" not in type(part).__module__
    return learnt(part.__getstate__()) if is_model else []


def accuracies(name, problem):
    test = problem.group < 2
    records = score_detector(fit(name, problem, test), problem, problem.trials, test).table()
    return records[records.metric == "accuracy"].groupby("level").value.mean()


@pytest.mark.parametrize(
    ("name", "split", "options"),
    [(name, "topology", {}) for name in BUILT_IN]
    + [("central", "random", {"tune": 3, "patience": 1}), ("fsfl", "time", {"tune": 3})],
)
def test_changing_the_test_side_changes_nothing_that_is_learnt(problem, name, split, options):
    test = Split(split).sides(problem, 0)[1]
    flipped = np.where(test & (problem.y >= 0), 1 - problem.y, problem.y)
    other = replace(problem, X=np.where(test[:, None], 3 * problem.X + 50, problem.X), y=flipped)
    probe = problem.present(np.flatnonzero(test)[:600], test)
    first, second = fit(name, problem, test, **options), fit(name, other, test, **options)
    np.testing.assert_array_equal(first.predict_proba(*probe), second.predict_proba(*probe))
    assert learnt(first.detector_) or name == "watchdog", "the comparison below would be empty"
    np.testing.assert_equal(learnt(first), learnt(second))
    if options:
        assert first.detector_.tuned_ == second.detector_.tuned_
        assert first.detector_.tuned_["learning_rate"] != first.detector_.learning_rate


@pytest.mark.parametrize("name", BUILT_IN)
def test_chance_with_shuffled_labels_or_constant_features(problem, name):
    # One shuffle of so few windows has a standard error near 0.04 at swarm level.
    shuffled = sum(accuracies(name, problem.with_shuffled_labels(seed)) for seed in range(4)) / 4
    assert shuffled.tolist() == pytest.approx([0.5, 0.5], abs=0.06)
    constant = replace(problem, X=np.ones_like(problem.X), links=lambda run: problem.links(run).iloc[:0])
    assert accuracies(name, constant).tolist() == pytest.approx([0.5, 0.5], abs=1e-9)


def test_the_same_set_up_does_beat_chance_with_true_labels(problem):
    assert accuracies("gradient_boosting", problem).min() > 0.62


def test_no_flight_is_on_both_sides_and_each_is_tested_once(tmp_path):
    dataset = simulate(TINY | {"topologies": 4, "sweep": {"radio.range": [2800, 3000]}}, tmp_path, jobs=1)
    problem = swarm_problem([dataset], "detect")
    flights = dataset.runs.set_index("run").fingerprint[problem.run_names].to_numpy()[problem.run]
    sides = [Split(folds=3).sides(problem, fold)[1] for fold in range(3)]
    assert np.all(np.sum(sides, axis=0) == 1)
    assert not any(set(flights[test]) & set(flights[~test]) for test in sides)


@pytest.mark.parametrize("kind", ["random", "kfold", "time"])
def test_history_and_links_never_cross_a_run_or_a_split(problem, kind):
    test = Split(kind).sides(problem, 0)[1]
    assert test.mean() == pytest.approx(0.2, abs=0.02)
    marked = replace(
        problem,
        X=np.column_stack([test, problem.run, problem.node, problem.time]).astype(np.float32),
        features=list("srnt"),
    )
    X, context = marked.present(np.flatnonzero(~test), ~test)
    history = context.history(X, 6)
    assert np.all(history[:, :, :3] == history[:, -1:, :3])
    assert set(np.unique(np.diff(history[:, :, 3], axis=1))) == {0, 5}
    run, links = next(context.links_by_run())
    assert set(links.time) == set(context.time[context.run == run])


def test_attackers_report_their_clean_selves_and_are_left_out_at_node_level(small_dataset, problem):
    runs, honest = (
        small_dataset.runs.set_index("run"),
        swarm_problem([small_dataset], "detect", attackers_lie=False),
    )
    trial = next(trial for trial in problem.trials if trial.cell["attack"] == "flooding")
    clean, attacked = (problem.run == run for run in trial.runs)
    attackers = runs.attackers[problem.run_names[trial.runs[1]]]
    liar = np.isin(problem.node, attackers)
    np.testing.assert_array_equal(problem.X[attacked & liar], problem.X[clean & liar])
    np.testing.assert_array_equal(problem.X[attacked & ~liar], honest.X[attacked & ~liar])
    assert honest.X[attacked & liar].sum() > problem.X[attacked & liar].sum()
    assert not liar[trial.node_rows].any()
    assert np.bincount(problem.y[trial.node_rows], problem.weights(trial, trial.node_rows)) == pytest.approx([0.5, 0.5])
    reported = [links[links.node.isin(attackers)].reset_index(drop=True) for links in map(problem.links, trial.runs)]
    pd.testing.assert_frame_equal(*reported)


def test_every_node_reports_and_the_context_tells_nothing(problem):
    seen = {}

    class Spy(Detector):
        def predict_proba(self, X, context):
            seen.update(context=context, columns=list(X))
            return np.full((len(X), 2), 0.5)

    score_detector(Spy(), problem, problem.trials, problem.group == 0)
    context = seen["context"]
    assert set(pd.Series(0, index=[context.run, context.time]).groupby(level=[0, 1]).size()) == {17}
    assert np.all(context.weight == 1)
    assert context.connected is None
    assert not {"attack", "is_attacker", "under_attack", "topology"} & {*seen["columns"], *context.links}


def test_federation_is_as_large_as_the_swarm_and_the_same_for_all(problem):
    seen = []

    class Spy(Detector):
        def fit(self, X, y, context):
            seen.append(set(context.client))
            assert np.bincount(y, context.weight) == pytest.approx([len(y) / 2] * 2)
            return self

    for trials in (
        problem.trials,
        [trial for trial in problem.trials if trial.cell["attacker_ratio"] == 0.25],
    ):
        fit_detector(Spy(), problem, trials, problem.group > 0)
    assert len(seen[0]) == 16
    assert seen[0] == seen[1]
