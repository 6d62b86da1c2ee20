"""Any model, trained in any way, hardened or not."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from fanetlab.core import InputError
from fanetlab.detectors import Catalogue, Central, CnnLstm, Context, Difs, Federated, Local
from fanetlab.detectors.adversarial.perturbation import Constraints, attack
from fanetlab.detectors.networks.torch_runtime import tensor

PLANTED = ["f2", "f7", "f11"]
QUICK = {"key_features": 3, "attribution": "integrated_gradients"}
FUSION = {"type": "cnn_lstm", "filters": 2, "units": [4], "key_features": 3}


def planted(clients, rows, seed=0, others=0.0):
    """Three features tell the classes well apart, and `others` is how well the rest do."""
    rng, y = np.random.default_rng(seed), np.arange(clients * rows) % 2
    X = pd.DataFrame(rng.normal(others * y[:, None], 1, (len(y), 16)).astype(np.float32)).add_prefix("f")
    X[PLANTED] += np.float32(1.5) * y[:, None].astype(np.float32)
    return X, y, replace(Context.plain(len(y)), client=np.arange(len(y)) // rows)


def under_attack(detector):
    """The members' median accuracy on new rows, and the success of BIM on the planted features."""
    X, y, context = planted(1, 600, seed=1, others=0.6)
    values, scores = X.to_numpy(), []
    region = Constraints(list(X), values, y, np.ones(16), 0).region(values, y, 1.5, PLANTED, "free")
    for model in detector.differentiable(X, context):
        changed = attack(model, region, tensor(y, torch.long), 10)
        before, after = (model(rows, torch.arange(len(y))).argmax(1).numpy() == y for rows in (region.clean, changed))
        scores.append((before.mean(), 1 - after[before].mean()))
    return np.median(scores, axis=0)  # about one client in twenty ranks a planted feature too low to harden it


@pytest.mark.parametrize(
    ("name", "options"), [("fl", {"rounds": 10}), ("local", {"epochs": 10}), ("central", {"epochs": 10})]
)
def test_hardening_blunts_a_fresh_attack(name, options):
    options = options | {"model": "cnn", "batch_size": 20}
    harden = {"epsilon": 1.5, "form": "free", "attribution": "integrated_gradients"}
    # The plain one trains for as long as the hardened one does in all.
    longer = options | {"rounds" if name == "fl" else "epochs": 20}
    plain, hardened = (
        under_attack(Catalogue().make(name, given).fit(*planted(4, 300, others=0.6)))
        for given in (longer, options | {"harden": harden})
    )
    assert plain[1] > 0.2
    assert hardened[1] < plain[1] / 5
    assert hardened[0] > 0.7  # it has given up most of ten features, but not for a constant answer


def test_difs_is_a_hardened_central_model():
    shared = {"model": "dnn", "epochs": 2, "batch_size": 50, "learning_rate": 0.01, "patience": 2}
    shared["balance_classes"] = True
    X, y, context = planted(2, 100)
    named = Difs(**shared, **QUICK, retrain_epochs=2).fit(X, y, context)
    combined = Central(**shared, harden=QUICK | {"retrain_for": 2}).fit(X, y, context)
    np.testing.assert_array_equal(named.predict_proba(X, context), combined.predict_proba(X, context))


def test_cnn_lstm_is_its_model_trained_centrally():
    X, y, context = planted(2, 100)
    named = CnnLstm(model={"filters": 2, "units": [4]}, key_features=3, epochs=1).fit(X, y, context)
    combined = Central(model=FUSION, epochs=1, batch_size=256, learning_rate=0.001).fit(X, y, context)
    np.testing.assert_array_equal(named.predict_proba(X, context), combined.predict_proba(X, context))


@pytest.mark.parametrize(
    "options",
    [{"model": "dnn", "harden": QUICK | {"retrain_for": 2, "epsilon": 1, "form": "counts"}}, {"model": FUSION}],
)
def test_a_local_model_owes_nothing_to_other_clients(options):
    X, y, context = planted(2, 60)
    X = X.round()
    changed = X.copy()
    changed.iloc[:60] = 0.3 * X.iloc[:60, ::-1].to_numpy()
    first, second = (
        list(Local(epochs=1, batch_size=20, **options).fit(rows, y, context).predict_members(X, context))
        for rows in (X, changed)
    )
    np.testing.assert_array_equal(first[1], second[1])
    assert not np.array_equal(first[0], second[0])


def test_what_hardening_sends_is_counted():
    plain, hardened = (
        Federated(model="dnn", rounds=2, batch_size=20, harden=harden).fit(*planted(3, 40))
        for harden in (False, QUICK | {"retrain_for": 4})
    )
    weights = 16 * 10 + 10 + 10 * 10 + 10 + 10 * 2 + 2
    rounds = 4 * 3 * (weights + 4 * 16) * 4  # each feature's gain, its pace and its scaler travel with the weights
    assert hardened.bytes_up_ - plain.bytes_up_ == rounds + 3 * 2 * 16 * 8
    assert hardened.bytes_down_ - plain.bytes_down_ == rounds + 3 * 3 * 4
    assert len(hardened.findings()["bytes_curve"]) == len(hardened.findings()["loss_curve"]) == 6


def test_clients_vote_for_the_key_features_and_pay_for_it():
    X, y, context = planted(5, 100)
    X.iloc[:100] = X.iloc[:100, ::-1].to_numpy()  # one client is outvoted
    voted, given = (
        Federated(model=model, rounds=1, batch_size=50).fit(X, y, context)
        for model in (FUSION, {"type": "fusion", "filters": 2, "units": [4], "key": [2, 7, 11], "steps": 1})
    )
    assert voted.findings()["selected"] == PLANTED
    assert voted.bytes_up_ - given.bytes_up_ == voted.bytes_down_ - given.bytes_down_ == 5 * 3 * 4
    with pytest.raises(InputError, match="no client has rows of two classes"):
        Federated(model=FUSION).fit(X, y, replace(context, client=y))


def test_a_federated_vote_is_the_weighted_mean_of_members_that_each_learnt():
    X, y, context = planted(4, 100)
    detector = Federated(model="wv_cnn", rounds=8, batch_size=10).fit(X, y, context)
    (vote,) = detector.members()
    answers = [member(vote.scaled(tensor(X.to_numpy()))).softmax(1).detach().numpy() for member in vote.network.members]
    np.testing.assert_allclose(detector.predict_proba(X, context), np.tensordot([0.4, 0.3, 0.3], answers, 1), atol=1e-6)
    assert min(np.mean(answer.argmax(1) == y) for answer in answers) > 0.8


def test_a_size_that_is_refused_today_does_not_stop_a_fitted_model():
    X, y, context = planted(1, 40)
    detector = Central(model={"type": "cnn", "dropout": 0.5}, epochs=1).fit(X, y, context)
    expected = detector.predict_proba(X, context)
    detector.model["dropout"] = 1
    np.testing.assert_array_equal(detector.predict_proba(X, context), expected)


@pytest.mark.parametrize(("harden", "epsilon"), [(True, 0.03), (1, 0.03), ({}, 0.03), ({"EPSILON": 2}, 2), (0, None)])
def test_harden_is_a_switch_or_a_mapping(harden, epsilon):
    assert getattr(Central(harden=harden).hardening(), "epsilon", None) == epsilon
