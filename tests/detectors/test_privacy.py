from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.stats import norm
from support import TINY, swarm_problem

from fanetlab.core import InputError
from fanetlab.detectors import Catalogue, Context, Federated, Model
from fanetlab.detectors.evaluation.fitting import TrainingBudget, fit_detector
from fanetlab.detectors.federated.options import Privacy
from fanetlab.detectors.federated.privacy import PrivateServer, private_scaler, spent_epsilon
from fanetlab.detectors.federated.strategies import build_strategy
from fanetlab.experiments import run

PRIVATE = {"model": "dnn", "rounds": 2, "privacy": {"noise_multiplier": 1}}


def exact_epsilon(distance, delta):
    """Of two unit Gaussians this far apart: the analytic Gaussian mechanism of Balle and Wang."""

    def delta_at(epsilon):
        low, high = -distance / 2 - epsilon / distance, distance / 2 - epsilon / distance
        return norm.cdf(high) - np.exp(epsilon + norm.logcdf(low))

    return brentq(lambda epsilon: delta_at(epsilon) - delta, 0, 1e5)


def table(clients, rows=20, seed=0):
    y = np.arange(clients * rows) % 2
    values = np.random.default_rng(seed).normal(0.8 * y[:, None] + 3, 1, (len(y), 12)) * np.geomspace(1, 300, 12)
    context = replace(Context.plain(len(y)), client=np.repeat(np.arange(clients), rows))
    return pd.DataFrame(values.astype(np.float32)), y, context


def released(updates, rows, seed=0):
    privacy, size = Privacy(noise_multiplier=3, clipping_norm=0.5), updates.shape[1]
    server = PrivateServer(build_strategy("fedavg", {}), {"state": (size,)}, np.random.default_rng(seed), privacy)
    server.configure(np.zeros(size, np.float32), range(len(updates)))
    return server.merge(updates.astype(np.float32), [{"num-examples": count} for count in rows])


@pytest.mark.parametrize(
    ("noise", "rounds", "delta"), [(0.3, 100, 1e-5), (1, 10, 1e-5), (8, 10, 1e-3), (200, 100, 1e-7)]
)
def test_epsilon_is_just_above_the_exact_one(noise, rounds, delta):
    exact = exact_epsilon(2 / noise * np.sqrt(rounds + 4), delta)
    assert exact <= spent_epsilon(Privacy(noise_multiplier=noise, delta=delta), rounds) <= 1.15 * exact


def test_the_noise_is_as_large_as_the_accountant_assumes():
    assert released(np.zeros((4, 20_000)), [1] * 4).std() == pytest.approx(3 * 0.5 / 4, rel=0.02)


@given(st.integers(0, 1000), st.integers(1, 6), st.sampled_from([0, 1e-3, 1, 1e6, np.nan]))
def test_one_client_moves_the_sum_by_two_clipping_norms_at_most(seed, clients, size):
    rng = np.random.default_rng(seed)
    updates, rows = rng.normal(size=(clients, 30)), [1000, *[1] * (clients - 1)]
    other = np.vstack([-size * updates[:1], updates[1:]])
    moved = clients * np.linalg.norm(released(updates, rows, seed) - released(other, rows, seed))
    assert 0.499 <= moved <= 1.001


def test_every_release_is_counted(monkeypatch):
    merges, merge = [], PrivateServer.merge
    monkeypatch.setattr(PrivateServer, "merge", lambda *arguments: merges.append(1) or merge(*arguments))
    costs = Federated(**PRIVATE).fit(*table(5)).costs()
    exact = exact_epsilon(2 * np.sqrt(len(merges)), 1e-5)
    assert exact <= costs["privacy_epsilon"] <= 1.1 * exact


def test_the_scaler_is_near_the_true_one_and_no_client_can_move_it_far():
    X, _, context = table(100)
    values, privacy = X.to_numpy(), Privacy(noise_multiplier=0.3)
    wild = np.where(context.client[:, None] == 0, 1e9, values)
    for rows in (values, wild):
        mean, scale = private_scaler(rows, context, privacy, np.random.default_rng(0))
        assert np.abs((mean - X.mean()) / X.std()).max() < 0.3
        assert np.abs(np.log(scale / X.std())).max() < 0.5


def test_little_noise_learns_much_noise_does_not_and_a_seed_repeats_it():
    def fit(noise):
        return Federated(model="dnn", rounds=10, privacy={"noise_multiplier": noise}).fit(*table(20))

    X, y, context = table(1, 500, seed=9)
    quiet, loud = (np.mean(fit(noise).predict_proba(X, context).argmax(axis=1) == y) for noise in (0.1, 100))
    assert quiet > 0.8 > 0.65 > loud
    np.testing.assert_equal(fit(1).weights_, fit(1).weights_)


def test_a_run_states_the_epsilon_and_saves_nothing_exact(tmp_path):
    detector = PRIVATE | {"type": "fl", "rounds": 1}
    results = run({"scenario": TINY, "detectors": [detector]}, tmp_path, jobs=1).set_index("metric")["value"]
    assert results["privacy_epsilon"] == pytest.approx(exact_epsilon(2 * np.sqrt(1 + 4), 1e-5), rel=0.1)
    assert results["privacy_delta"] == 1e-5
    saved = Model.load(next(tmp_path.rglob("fl*/**/model.json")).parent).detector
    assert list(saved.medians_.values()) == saved.detector_.mean_.tolist()
    assert np.isnan(saved.detector_.curve_).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"privacy": {}}, "noise_multiplier"),
        ({"privacy": {"noise_multiplier": 0}}, "noise_multiplier"),
        ({"privacy": {"noise_multiplier": 1, "epsilon": 1}}, "epsilon"),
        ({"strategy": "median"}, "plain mean"),
        ({"strategy": "best"}, "plain mean"),
        ({"head": "pairwise"}, "without noise"),
        ({"model": "cnn_lstm"}, "without noise"),
        ({"harden": True}, "without noise"),
        ({"tune": 2}, "without noise"),
        ({"model": "deep_cnn"}, "batch normalisation"),
    ],
)
def test_what_the_epsilon_would_not_cover_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        Catalogue().make("fl", PRIVATE | options).fit(*table(3))


def test_pooled_preprocessing_is_refused(small_dataset):
    problem = swarm_problem([small_dataset], "detect")
    with_gaps = replace(problem, X=np.where(problem.X == 0, np.nan, problem.X))
    for own, budget in ((problem, TrainingBudget(select="f_test")), (with_gaps, TrainingBudget())):
        with pytest.raises(InputError, match="without noise"):
            fit_detector(Federated(**PRIVATE), own, own.trials, own.trainable, budget)
