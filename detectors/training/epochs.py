"""Training one model on all its rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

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
    loss_of: Callable[[nn.Module, Tensor, Tensor, Tensor], Tensor] = total_loss,
) -> Iterator[float]:
    """Yield each epoch's training loss. `augment` may rewrite each batch, and `validation`.

    With `validation`, the learning rate falls on a plateau, and the best epoch's weights are restored.
    """
    optimiser = Adam([p for p in network.parameters() if p.requires_grad], schedule.learning_rate)
    best_loss, best_state, stale = float("inf"), None, 0
    for _ in range(schedule.epochs):
        losses = []
        for rows in torch.randperm(len(examples.labels), device=examples.labels.device).split(schedule.batch_size):
            if len(rows) == 1 < schedule.batch_size and losses:  # batch normalisation needs two
                continue
            batch = augment(examples.take(rows)) if augment else examples.take(rows)
            if not network.training:
                network.train()
            with low_precision(network):
                outputs = network(batch.inputs)
            loss = loss_of(network, outputs, batch.labels, batch.weights / len(batch.labels))
            optimiser.step(loss)
            losses.append(loss.detach())
        place_prototypes(network, examples.inputs, examples.labels)
        network.eval()
        yield float(torch.stack(losses).mean())
        if validation is None:
            continue
        loss = _validation_loss(network, augment(validation) if augment else validation)
        stale = 0 if loss < best_loss else stale + 1
        if not stale:
            best_loss, best_state = loss, flat_state(network)
        elif stale == schedule.patience:
            break
        elif stale % PLATEAU_EPOCHS == 0:
            optimiser.learning_rate *= PLATEAU_FACTOR
    if best_state is not None:
        load_flat_state(network, best_state)


def _validation_loss(network: nn.Module, validation: Examples) -> float:
    with low_precision(network):
        logits = apply_model(network, validation.inputs)
    losses = nn.functional.cross_entropy(logits.float(), validation.labels, reduction="none")
    return float(losses @ validation.weights / validation.weights.sum())
