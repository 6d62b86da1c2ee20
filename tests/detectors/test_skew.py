import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import swarm_problem

from fanetlab.core import InputError
from fanetlab.detectors import Detector
from fanetlab.detectors.evaluation.fitting import TrainingBudget, fit_detector
from fanetlab.detectors.evaluation.skew import seen_rows
from fanetlab.experiments import train
from fanetlab.experiments.pipeline.experiment import load_experiment


class Spy(Detector):
    def fit(self, X, y, context):
        self.rows_ = pd.DataFrame({"y": y, "run": context.run, "client": context.client, "weight": context.weight})
        return self

    def predict_proba(self, X, context):
        return np.full((len(X), 2), 0.5)


def shown(problem, skew):
    budget = TrainingBudget(attack_skew=skew)
    rows = fit_detector(Spy(), problem, problem.trials, problem.trainable, budget)[0].detector_.rows_
    attacks = {trial.runs[1]: trial.cell["attack"] for trial in problem.trials}
    return rows.assign(attack=rows.run.map(attacks).fillna("none"), weight=rows.weight / rows.weight.sum())


@pytest.mark.parametrize("task", ["detect", "classify", "self"])
def test_skew_changes_who_saw_an_attack_and_not_what_it_weighs(small_dataset, task):
    problem = swarm_problem([small_dataset], task)
    even, half, full = (shown(problem, skew) for skew in (0, 0.5, 1))
    for skewed in (half, full):
        pd.testing.assert_series_equal(*(rows.groupby(["attack", "y"]).weight.sum() for rows in (even, skewed)))
        assert (skewed.attack == "none").sum() == (even.attack == "none").sum()
    attacked = [rows[rows.attack != "none"] for rows in (even, half, full)]
    assert [set(rows.groupby("client").attack.nunique()) for rows in attacked] == [{2}, {2}, {1}]
    assert [len(rows) / len(attacked[0]) for rows in attacked] == pytest.approx([1, 0.75, 0.5], abs=0.04)


@given(st.integers(2, 7), st.integers(1, 12), st.integers(0, 1000))
def test_every_attack_and_every_client_is_dealt_its_share(attacks, clients, seed):
    attack, client = np.tile(np.arange(attacks), clients), np.repeat(np.arange(clients), attacks)
    dealt = seen_rows(attack, client, 1, seed).reshape(clients, attacks)
    for counts in (dealt.sum(axis=0), dealt.sum(axis=1)):
        assert counts.min() >= 1
        assert np.ptp(counts) <= 1


def test_the_key_reaches_the_training(small_dataset):
    even, full = (train(small_dataset, Spy(), evaluation={"attack_skew": skew}) for skew in (0, "100%"))
    assert full.detector.detector_.rows_.y.sum() == even.detector.detector_.rows_.y.sum() / 2


def test_skew_needs_several_attacks(small_dataset):
    problem = swarm_problem([small_dataset], "detect")
    trials = [trial for trial in problem.trials if trial.cell["attack"] == "flooding"]
    with pytest.raises(InputError, match="two or more attacks"):
        fit_detector(Spy(), problem, trials, problem.trainable, TrainingBudget(attack_skew=0.5))
    with pytest.raises(InputError, match="train_on: pooled"):
        load_experiment({"evaluation": {"attack_skew": 0.5, "train_on": "per_attack"}})
