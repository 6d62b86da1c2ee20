"""DIFS, the weighted vote and CNN+LSTM, on rows with planted structure."""

from typing import get_args

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from fanetlab.collectors import FEATURE_NAMES, FEATURES
from fanetlab.detectors import Central, CnnLstm, Context, Difs, Sentinel, WeightedVote, check_detector
from fanetlab.detectors.adversarial.clusters import Clusters
from fanetlab.detectors.adversarial.perturbation import Constraints, attack
from fanetlab.detectors.networks.large import DeepCnn
from fanetlab.detectors.networks.torch_runtime import flat_state, load_flat_state, tensor
from fanetlab.detectors.preprocessing.preprocessed import Preprocessed
from fanetlab.detectors.preprocessing.selection import Selector

PLANTED = ["f2", "f7", "f11"]
SMALL_CNN = {"type": "deep_cnn", "filters": [8, 8], "dense": [32]}
MAPPER_SIZES = {
    "cnn_lstm": {"filters": 4, "units": [8, 8]},
    "cnn": {"filters": 4},
    "lstm": {"units": [8, 8]},
    "bpnn": {},
    "transformer": {},
}


def planted(rows=3000, seed=0, others=0.0):
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 2, rows)
    X = pd.DataFrame(rng.normal(others * y[:, None], 1, (rows, 16)).astype(np.float32)).add_prefix("f")
    X[PLANTED] += np.float32(1.5) * y[:, None].astype(np.float32)
    return X, y, Context.plain(rows)


def success(detector, epsilon, steps, features=None, seed=1, others=0.0):
    X, y, context = planted(1000, seed, others)
    values = X.to_numpy()
    region = Constraints(list(X), values, y, np.ones(16), 0).region(values, y, epsilon, features or list(X), "free")
    changed = attack(detector.differentiable(X, context)[0], region, tensor(y, torch.long), steps)
    before, after = (
        detector.predict_proba(pd.DataFrame(v, columns=X.columns), context).argmax(1) == y
        for v in (values, changed.cpu().numpy())
    )
    return 1 - after[before].mean()


@pytest.mark.parametrize("selector", get_args(Selector))
def test_each_selector_finds_the_planted_features_in_front_of_any_detector(selector):
    assert Preprocessed(Central(epochs=1), select=selector, keep=3).fit(*planted()).selected_ == PLANTED


@pytest.mark.parametrize("attribution", ["integrated_gradients", "lime", "both"])
def test_difs_finds_the_planted_features(attribution):
    options = {"epochs": 8, "batch_size": 128, "retrain_epochs": 0, "key_features": 3}
    ranking = pd.DataFrame(
        Difs(model={"type": "dnn", "width": 32}, attribution=attribution, **options).fit(*planted(10_000)).ranking_
    )
    assert set(ranking.feature[:3]) == set(ranking.nlargest(3, "mpi").feature) == set(PLANTED)
    assert ranking.score.tolist() == pytest.approx(((ranking.mpi + ranking.fpc) / 2).tolist())
    assert set(ranking.quadrant[:3]) == {"core"}


def test_silhouette_finds_the_planted_clusters():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(900, 2)) + np.repeat([[0, 0], [10, 0], [0, 10]], 300, axis=0)
    centres = Clusters(values, np.zeros(900, int), np.ones(2), 0).centres[0]
    assert sorted(centres.round().tolist()) == [[0, 0], [0, 10], [10, 0]]


def test_hardening_blunts_a_fresh_attack():
    options = {"model": SMALL_CNN, "epochs": 8, "batch_size": 128, "key_features": 3, "epsilon": 1.5, "form": "free"}
    plain, hardened = (Difs(retrain_epochs=n, learning_rate=0.003, **options).fit(*planted(others=0.6)) for n in (0, 6))
    before, after = (success(detector, 1.5, 10, plain.key_names_, others=0.6) for detector in (plain, hardened))
    assert before > 0.2
    assert after < before / 3


def test_bim_is_no_weaker_than_fgsm_and_success_grows_with_epsilon():
    detector = Central(model={"type": "dnn", "width": 32}, epochs=30).fit(*planted(400))
    fgsm, bim = ([success(detector, epsilon, steps) for epsilon in (0.03, 0.1, 0.3, 1)] for steps in (1, 10))
    assert fgsm == sorted(fgsm)
    assert bim == sorted(bim)
    assert all(b >= f for b, f in zip(bim, fgsm, strict=True))
    assert sum(bim) > sum(fgsm) > 0.5


def test_fgsm_on_a_linear_model_is_the_known_optimum():
    X, y, _ = planted(50)
    values, weights = X.to_numpy(), torch.randn(16, 2, generator=torch.Generator().manual_seed(0))
    region = Constraints(list(X), values, y, np.full(16, 2.0), 0).region(values, y, 0.1, list(X), "free")
    changed = attack(lambda rows, _: rows @ weights.to(rows.device), region, tensor(y, torch.long), 1).cpu().numpy()
    towards_attack = np.sign((weights[:, 1] - weights[:, 0]).numpy())
    np.testing.assert_allclose(changed - values, 0.2 * (1 - 2 * y[:, None]) * towards_attack, atol=1e-6)


@pytest.fixture(scope="module")
def real(small_dataset):
    windows = small_dataset.windows.sample(1500, random_state=0)
    X, y = windows[list(FEATURE_NAMES)].astype(np.float32), windows.under_attack.to_numpy(int)
    detector = Central(model="dnn", epochs=3).fit(X, y, Context.plain(len(y)))
    return X[:200], y[:200], detector, Constraints(FEATURE_NAMES, X.to_numpy(), y, detector.scale_, 0)


@given(
    epsilon=st.floats(0.5, 3),
    chosen=st.sets(st.sampled_from(FEATURE_NAMES), min_size=10),
    form=st.sampled_from(["free", "band", "counts"]),
    steps=st.sampled_from([1, 5]),
)
def test_adversarial_rows_keep_to_their_limits(real, epsilon, chosen, form, steps):
    X, y, detector, constraints = real
    values, model = X.to_numpy(), detector.differentiable(X, Context.plain(len(y)))[0]
    changed = (
        attack(model, constraints.region(values, y, epsilon, chosen, form), tensor(y, torch.long), steps).cpu().numpy()
    )
    moved = np.abs(changed - values)
    assert moved.any()
    assert not moved[:, ~np.isin(FEATURE_NAMES, list(chosen))].any()
    assert np.all(moved <= epsilon * detector.scale_ + 1e-3)
    if form != "free":
        centre, spread = constraints.clusters.around(values, y)
        assert np.all(np.abs(changed - centre) <= np.maximum(spread, np.abs(values - centre)) + 1e-3)
    if form == "counts":
        rows = pd.DataFrame(changed, columns=FEATURE_NAMES)
        assert (rows >= 0).all(axis=None)
        assert ((rows.mean_hop_count >= 1) == (rows.routes_active > 0)).all()
        for feature in FEATURES:
            excess = rows[feature.name] - rows[list(feature.at_least)].sum(axis=1)
            assert (excess == 0).all() if feature.exactly else (excess >= 0).all()
            assert not feature.integer or (rows[feature.name] % 1 == 0).all()


@pytest.mark.parametrize("features", [24, 29, 31])
def test_deep_cnn_is_the_papers_layers(features):
    torch.manual_seed(features)
    ours, rows = DeepCnn(features, 3).eval(), torch.randn(5, features, requires_grad=True)
    maps = rows[:, None]
    for convolution, norm in zip(ours.convolutions, ours.norms, strict=True):
        maps = nn.functional.conv1d(maps, convolution.weight[:, :, 0], convolution.bias, padding=1).relu()
        maps = nn.functional.max_pool1d(norm(maps[:, :, None])[:, :, 0], 2)
    head = nn.Sequential(nn.Linear(768, 512), nn.ReLU(), nn.Linear(512, 256), nn.ReLU(), nn.Linear(256, 3))
    assert maps.shape == (5, 256, 3)
    answers = ours(rows), load_flat_state(head, flat_state(ours.head))(maps.mT.flatten(1))
    torch.testing.assert_close(*answers)
    learnt = [rows, *ours.convolutions.parameters(), *ours.norms.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(answer.square().sum(), learnt) for answer in answers))
    dense = ours.head[0].train()
    same = torch.ones(400, 768)
    kept = dense(same) / dense.eval()(same)
    assert (kept[~kept.isnan()] == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert kept.nanmean().item() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(("ablation", "weights"), [(None, (0.4, 0.3, 0.3)), ("equal_weights", (1 / 3,) * 3)])
def test_the_vote_is_the_weighted_mean_of_its_members(ablation, weights):
    X, y, context = planted(500)
    vote = WeightedVote(epochs=2, ablation=ablation).fit(X, y, context)
    first, second, third = (member.predict_proba(X, context) for member in vote.members_)
    expected = weights[0] * first + weights[1] * second + weights[2] * third
    np.testing.assert_allclose(vote.predict_proba(X, context), expected, atol=1e-6)
    logits = vote.differentiable(X, context)[0](tensor(X.to_numpy()), torch.arange(500))
    np.testing.assert_allclose(logits.exp().detach().cpu(), expected, atol=1e-5)
    assert vote.costs()["model_bytes"] == 4 * (25 + 330 + 12 + 20 + 318 + 14 + 30 + 158)  # Table 3 on 16 features


def test_cnn_lstm_takes_the_planted_features_as_key():
    assert CnnLstm(model={"filters": 4, "units": [4]}, key_features=3, epochs=1).fit(*planted()).key_names_ == PLANTED


@pytest.mark.parametrize(
    "detector",
    [
        Sentinel(trees=20),
        Difs(model=SMALL_CNN, epochs=8, batch_size=64, retrain_epochs=1, attribution="integrated_gradients"),
        *(WeightedVote(epochs=8, ablation=name) for name in (None, "no_convolution", "half_features", "less_data")),
        *(
            CnnLstm(model=sizes, mapper=mapper, steps=2, epochs=2, batch_size=64)
            for mapper, sizes in MAPPER_SIZES.items()
        ),
    ],
    ids=lambda detector: f"{type(detector).__name__}-{getattr(detector, 'mapper', getattr(detector, 'ablation', ''))}",
)
def test_contract(detector):
    check_detector(detector)
