import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from fanetlab.core import InputError
from fanetlab.detectors import Context, Federated, FewShotFederated, Local, check_detector
from fanetlab.detectors.federated.batched import StackedClients, shuffled_batches
from fanetlab.detectors.federated.flower import Server
from fanetlab.detectors.networks.small import Cnn, Dnn
from fanetlab.detectors.networks.torch_runtime import flat_state, load_flat_state
from fanetlab.detectors.sampling import rows_by, spread, take_shots
from fanetlab.detectors.training.epochs import Examples


def table(sizes, seed=0):
    rng = np.random.default_rng(seed)
    client = np.repeat(np.arange(len(sizes)), sizes)
    y = np.arange(len(client)) % 2
    X = pd.DataFrame(rng.normal(0.8 * y[:, None], 1, (len(y), 12)).astype(np.float32))
    return X, y, replace(Context.plain(len(y)), client=client)


def accuracy(detector):
    X, y, context = table([500], seed=9)
    return np.mean(detector.predict_proba(X, context).argmax(axis=1) == y)


class Normalised(nn.Sequential):
    def __init__(self, features, classes):
        super().__init__(nn.Linear(features, 8, bias=False), nn.BatchNorm1d(8), nn.Tanh(), nn.Linear(8, classes))


class Smooth(nn.Sequential):
    def __init__(self, features, classes):
        super().__init__(Cnn(features, 4, dropout=0), nn.Tanh(), nn.Linear(4, classes))


class Branching(nn.Linear):
    def forward(self, rows):
        return super().forward(rows if rows.abs().max() < 100 else rows / 100)


def test_cnn_is_table_2s_layers():
    ours, rows = Cnn(31, 2).eval(), torch.randn(7, 31)
    layers = [nn.Unflatten(1, (1, 31)), nn.Conv1d(1, 9, 3), nn.ReLU(), nn.MaxPool1d(2), nn.Flatten()]
    plain = load_flat_state(nn.Sequential(*layers, nn.Linear(126, 6), nn.ReLU(), nn.Linear(6, 2)), flat_state(ours))
    torch.testing.assert_close(ours(rows), plain(rows))


@pytest.mark.parametrize("sizes", [[40] * 4, [12, 40, 3, 27, 40]], ids=["equal", "unequal"])
@pytest.mark.parametrize("model", [lambda f, c: Cnn(f, c, dropout=0), Dnn, Smooth, Normalised, Branching])
@pytest.mark.parametrize("proximal", [0, 0.5])
def test_stacked_training_equals_a_plain_loop(model, sizes, proximal):
    torch.manual_seed(0)
    X, y, context = table(sizes)
    inputs, labels, network = torch.tensor(X.to_numpy()), torch.tensor(y), model(12, 2)
    batches = [shuffled_batches(rows, 2, 5, np.random.default_rng(0)) for rows in rows_by(context.client)]
    expected = []
    for own in batches:
        alone = copy.deepcopy(network)
        optimiser = torch.optim.Adam(alone.parameters(), 0.005)
        for batch in own:
            optimiser.zero_grad()
            pull = sum(
                (p - q.detach()).square().sum() for p, q in zip(alone.parameters(), network.parameters(), strict=True)
            )
            loss = nn.functional.cross_entropy(alone(inputs[batch[batch >= 0]]), labels[batch[batch >= 0]])
            (loss + proximal / 2 * pull).backward()
            optimiser.step()
        expected.append(flat_state(alone))
    stack = StackedClients(network, Examples(inputs, labels, torch.ones(len(y))))
    trained, _ = stack.train(np.tile(flat_state(network), (len(sizes), 1)), batches, 0.005, proximal)
    assert np.abs(trained - flat_state(network)).max() > 0.01
    # Where a gradient is about Adam's epsilon, its rounding shows in the step.
    assert np.mean(np.abs(trained - expected) > 1e-5) < 0.002
    np.testing.assert_allclose(trained, expected, atol=2e-4, rtol=0)


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        ("fedavg", 15.25),
        ("fedprox", 15.25),
        ("median", 3.5),
        ("trimmed_mean", 3.5),
        ({"type": "krum", "num_malicious_nodes": 1}, 2),
        ({"type": "MultiKrum", "num_malicious_nodes": 1, "num_nodes_to_select": 2}, 2.75),
        ({"type": "fed_avg_m", "server_learning_rate": 2}, 30.5),
        ("best", 2.75),
    ],
)
def test_strategies_merge_as_defined(strategy, expected):
    updates = np.array([[1], [2], [3.5], [5], [100]], np.float32)
    built = Federated(strategy=strategy, best_share=0.4)._new_strategy(0.005)
    server = Server(built, {"weight": (1,)}, np.random.default_rng(0))
    server.configure(np.zeros(1, np.float32), range(5))
    replies = zip([1, 2, 2, 2, 1], [0.1, 0.9, 0.8, 0.2, 0.3], strict=True)
    merged = server.merge(updates, [{"num-examples": rows, "score": score} for rows, score in replies])
    assert merged[0] == pytest.approx(expected)


@pytest.mark.parametrize("strategy", ["fedavg", "fedprox", "fedadam", "median", "trimmed_mean", "krum", "best"])
def test_every_strategy_learns(strategy):
    assert accuracy(Federated(model="dnn", strategy=strategy, rounds=12).fit(*table([40] * 6))) > 0.8


def test_poison_breaks_the_mean_but_not_the_median():
    options = {"model": "dnn", "rounds": 12, "poisoned": 0.2, "poison_scale": 10}
    assert accuracy(Federated(**options).fit(*table([40] * 10))) < 0.6
    assert accuracy(Federated(strategy="median", **options).fit(*table([40] * 10))) > 0.8


def test_bytes_are_nodes_times_weights_times_rounds():
    weights = 12 * 10 + 10 + 10 * 10 + 10 + 10 * 2 + 2
    costs = Federated(model="dnn", rounds=3).fit(*table([10] * 5)).costs()
    assert costs["bytes_up"] == 5 * weights * 3 * 4 + 5 * 3 * 12 * 8  # and each client's three sums per feature
    assert costs["bytes_down"] == 5 * weights * 3 * 4 + 5 * 2 * 12 * 4
    patchy = Federated(model="dnn", rounds=40, client_dropout=0.75).fit(*table([10] * 5)).costs()
    assert patchy["bytes_up"] / (5 * weights * 40 * 4) == pytest.approx(0.25, abs=0.1)


def test_scaler_from_sums_equals_the_pooled_one():
    X, y, context = table([10, 30, 50])
    detector = Federated(rounds=1).fit(X, y, context)
    np.testing.assert_allclose(detector.mean_, X.mean(), atol=1e-6)
    np.testing.assert_allclose(detector.scale_, X.std(ddof=0), atol=1e-6)


def test_local_models_see_only_their_own_rows():
    X, y, context = table([30] * 3)
    changed = X.copy()
    changed.iloc[60:] *= -3
    first, second = (Local(model="dnn").fit(rows, y, context) for rows in (X, changed))
    np.testing.assert_equal(first.weights_[:2], second.weights_[:2])
    assert not np.array_equal(first.weights_[2]["0.weight"], second.weights_[2]["0.weight"])
    assert len(list(first.predict_members(X, context))) == 3


def test_36_shots_are_every_tenth_window_and_fewer_are_drawn_from_those():
    y = np.repeat([0, 1], 360)
    rows, weight = take_shots(y, Context.plain(720), 36, seed=1)
    assert np.bincount(y[rows]).tolist() == [36, 36]
    assert set(np.diff(rows[:36])) == {10}
    assert weight == pytest.approx(1)
    assert len(take_shots(y, Context.plain(720), 10, seed=1)[0]) == 20


def test_more_shots_than_rows_is_refused():
    with pytest.raises(InputError, match="shots is 36, but a client has only 20"):
        FewShotFederated().fit(*table([40] * 2))


@pytest.mark.parametrize("seed", range(5))
def test_thinning_keeps_the_total_weight(seed):
    rng = np.random.default_rng(seed)
    weight = rng.choice([1.0, 15.0], 300)
    rows, kept = spread(weight, 200, rng)
    assert len(set(rows)) == 200
    assert kept.sum() == pytest.approx(weight.sum())


@pytest.mark.parametrize(
    "detector",
    [
        Local(epochs=4),
        FewShotFederated(),
        FewShotFederated(head="pairwise", model="dnn"),
        Local(head="pairwise", model="dnn", epochs=4),
        Federated(model=Normalised, rounds=3, batch_size=40, learning_rate=0.05),
    ],
    ids=repr,
)
def test_contract(detector):
    check_detector(detector)
