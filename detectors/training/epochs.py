"""Training one model on all its rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..networks.torch_runtime import (
    Adam,
    apply_model,
    device_of,
    flat_state,
    load_flat_state,
    place_prototypes,
    total_loss,
)
from .layer_stack import LayerStack

Loss = Callable[[nn.Module, Tensor, Tensor, Tensor], Tensor]
Epoch = Callable[[Tensor, int, float], float]
"""Takes the order of the rows, the batch size and the learning rate. Returns the mean loss of a step."""
PLATEAU_EPOCHS = 2
PLATEAU_FACTOR = 0.5


class Examples(NamedTuple):
    inputs: Tensor
    labels: Tensor
    weights: Tensor

    def take(self, rows: object) -> Examples:
        return Examples(*(part[rows] for part in self))  # pyright: ignore[reportArgumentType, reportCallIssue]

    def to(self, device: str) -> Examples:
        return Examples(*(part.to(device) for part in self))


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    learning_rate: float
    patience: int | None = None


def low_precision(network: nn.Module) -> torch.autocast:
    """bfloat16 for models that ask for it, where the processor has it; elsewhere it is far slower."""
    device = device_of(network).type
    native = torch.cuda.is_bf16_supported(False) if device == "cuda" else torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device, torch.bfloat16, enabled=native and getattr(network, "is_large", False))


def train_epochs(
    network: nn.Module,
    examples: Examples,
    schedule: Schedule,
    validation: Examples | None = None,
    augment: Callable[[Examples], Examples] | None = None,
    loss_of: Loss = total_loss,
) -> Iterator[float]:
    """Yield each epoch's training loss. `augment` may rewrite each batch, and `validation`.

    With `validation`, the learning rate falls on a plateau, and the best epoch's weights are restored.
    """
    layers = None if augment or loss_of is not total_loss else LayerStack.of(network, *examples)
    train_on = _compiled_epochs(network, layers) if layers else _torch_epochs(network, examples, augment, loss_of)
    best_loss, best_state, stale, learning_rate = float("inf"), None, 0, schedule.learning_rate
    for _ in range(schedule.epochs):
        order = torch.randperm(len(examples.labels), device=examples.labels.device)
        if len(order) > schedule.batch_size > 1 == len(order) % schedule.batch_size:  # batch normalisation needs two
            order = order[:-1]
        training_loss = train_on(order, schedule.batch_size, learning_rate)
        place_prototypes(network, examples.inputs, examples.labels)
        network.eval()
        yield training_loss
        if validation is None:
            continue
        loss = _validation_loss(network, augment(validation) if augment else validation)
        stale = 0 if loss < best_loss else stale + 1
        if not stale:
            best_loss, best_state = loss, flat_state(network)
        elif stale == schedule.patience:
            break
        elif stale % PLATEAU_EPOCHS == 0:
            learning_rate *= PLATEAU_FACTOR
    if best_state is not None:
        load_flat_state(network, best_state)


def _torch_epochs(
    network: nn.Module, examples: Examples, augment: Callable[[Examples], Examples] | None, loss_of: Loss
) -> Epoch:
    optimiser = Adam([p for p in network.parameters() if p.requires_grad], 0)

    def train_on(order: Tensor, batch_size: int, learning_rate: float) -> float:
        optimiser.learning_rate, losses = learning_rate, []
        for rows in order.split(batch_size):
            batch = augment(examples.take(rows)) if augment else examples.take(rows)
            if not network.training:
                network.train()
            with low_precision(network):
                outputs = network(batch.inputs)
            loss = loss_of(network, outputs, batch.labels, batch.weights / len(batch.labels))
            optimiser.step(loss)
            losses.append(loss.detach())
        return float(torch.stack(losses).mean())

    return train_on


def _compiled_epochs(network: nn.Module, layers: LayerStack) -> Epoch:
    state, steps = flat_state(network), 0
    moments = np.zeros((2, len(state)), np.float32)

    def train_on(order: Tensor, batch_size: int, learning_rate: float) -> float:
        nonlocal steps
        size = min(batch_size, len(order))
        batches = np.pad(order.numpy(), (0, -len(order) % size), constant_values=-1).reshape(-1, size)
        total = layers.train(state[None], [batches], learning_rate, moments=moments, steps_before=steps)
        steps += len(batches)
        load_flat_state(network, state)
        return total / len(batches)

    return train_on


def _validation_loss(network: nn.Module, validation: Examples) -> float:
    with low_precision(network):
        logits = apply_model(network, validation.inputs)
    losses = nn.functional.cross_entropy(logits.float(), validation.labels, reduction="none")
    return float(losses @ validation.weights / validation.weights.sum())
