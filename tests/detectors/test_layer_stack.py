"""The compiled training steps against torch's own."""

import copy
import weakref

import numpy as np
import pytest
import torch
from torch import nn

from fanetlab.detectors.federated.batched import StackedClients, shuffled_batches
from fanetlab.detectors.networks.small import Cnn, Dnn
from fanetlab.detectors.networks.torch_runtime import flat_state
from fanetlab.detectors.training.epochs import Examples, Schedule, train_epochs
from fanetlab.detectors.training.layer_stack import LayerStack


def examples(rows, features, classes):
    return Examples(torch.randn(rows, features), torch.randint(classes, (rows,)), torch.rand(rows) + 0.5)


@pytest.mark.parametrize("seed", range(12))
def test_drawn_models_train_as_under_torch(seed):
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    features, classes, first, second, kernel = rng.integers([6, 2, 1, 2, 1], [40, 6, 10, 9, 6]).tolist()
    ours = Cnn(features, classes, first, kernel, second, 0) if seed % 3 else Dnn(features, classes, second, seed % 4)
    theirs, data, size = copy.deepcopy(ours), examples(50, features, classes), int(rng.choice([3, 16, 64]))
    assert LayerStack.of(ours, *data)
    start, optimiser = flat_state(ours), torch.optim.Adam(theirs.parameters(), 0.01)
    epochs = train_epochs(ours, data, Schedule(2, size, 0.01))
    for _ in range(2):
        with torch.random.fork_rng([]):
            order = torch.randperm(50)
        losses = []
        for rows in order.split(size):
            optimiser.zero_grad()
            each = nn.functional.cross_entropy(theirs(data.inputs[rows]), data.labels[rows], reduction="none")
            losses.append((each * data.weights[rows]).mean())
            losses[-1].backward()
            optimiser.step()
        assert next(epochs) == pytest.approx(torch.stack(losses).mean().item(), rel=1e-4)
    assert np.abs(flat_state(ours) - start).max() > 0.01
    np.testing.assert_allclose(flat_state(ours), flat_state(theirs), atol=1e-4, rtol=0)


def test_dropout_drops_its_share_and_scales_the_rest():
    torch.manual_seed(0)
    network = nn.Sequential(nn.ReLU(), nn.Dropout(0.25), nn.Linear(1, 2))
    stack = LayerStack.of(network, torch.ones(1, 1), torch.zeros(1, dtype=torch.long), torch.ones(1))
    steps = 20_000
    loss = stack.train(np.array([[0, 3, 0, 0]], np.float32), [np.zeros((steps, 1), np.intp)], 0) / steps
    assert loss == pytest.approx(0.25 * np.log(2) + 0.75 * np.log(1 + np.exp(3 / 0.75)), rel=0.02)


class Doubled(nn.Sequential):
    def forward(self, rows):
        return 2 * super().forward(rows)


def test_models_that_it_would_train_wrongly_are_left_to_torch():
    shared, frozen, hooked = nn.Linear(4, 4), nn.Linear(4, 2).requires_grad_(False), nn.Linear(4, 2)
    hooked.register_forward_hook(lambda module, inputs, output: -output)
    for layers in ([shared, shared], [frozen], [hooked], [nn.Tanh(), shared], [nn.Dropout(), shared]):
        assert LayerStack.of(nn.Sequential(*layers), *examples(5, 4, 2)) is None
    assert LayerStack.of(Doubled(shared), *examples(5, 4, 2)) is None


@pytest.mark.parametrize("proximal", [0, 0.5])
def test_many_clients_of_any_length_train_as_each_would_alone(proximal):
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    stack = LayerStack.of(Cnn(12, 3, dropout=0), *examples(200, 12, 3))
    states = np.stack([flat_state(Cnn(12, 3)) for _ in range(37)])
    batches = [shuffled_batches(rng.choice(200, rng.integers(1, 30)), 2, 5, rng) for _ in states]
    alone = states.copy()
    losses = [stack.train(state[None], [own], 0.01, proximal) for state, own in zip(alone, batches, strict=True)]
    assert np.abs(alone - states).max(axis=1).min() > 0.005
    assert stack.train(states, batches, 0.01, proximal) == pytest.approx(sum(losses), rel=1e-5)
    np.testing.assert_allclose(states, alone, atol=1e-4, rtol=0)


def test_clients_let_go_of_their_rows_at_once():
    data = examples(5, 4, 2)
    rows, stack = weakref.ref(data.inputs), StackedClients(Dnn(4, 2), data)
    del data, stack
    assert rows() is None
