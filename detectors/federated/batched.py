"""Training many clients' copies of one model as a single stacked model."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.func import functional_call, vmap

from ..adversarial.hardening import TrainingAdversary
from ..context import Rows
from ..networks.torch_runtime import Adam, state_tensors, tensor, total_loss
from ..training.epochs import Examples
from ..training.layer_stack import LayerStack

# Padding would spoil batch statistics, and torch cannot vectorise the others.
UNSTACKABLE = (nn.modules.batchnorm._BatchNorm, nn.RNNBase, nn.MultiheadAttention)


def shuffled_batches(rows: Rows, epochs: int, batch_size: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """A client's rows as (steps, batch size), each epoch's last batch padded with -1."""
    batches = np.full((epochs, -(-len(rows) // batch_size) * batch_size), -1)
    batches[:, : len(rows)] = rng.permuted(np.tile(rows, (epochs, 1)), axis=1)
    return batches.reshape(-1, batch_size)


class StackedClients:
    """Each client takes exactly the Adam steps that it would take alone.

    With an `adversary`, each client adds to every batch the same rows, changed to fool its own model.
    """

    def __init__(self, network: nn.Module, examples: Examples, adversary: TrainingAdversary | None = None) -> None:
        self._network, self._examples, self._adversary = network, examples, adversary
        self._device = examples.labels.device
        self._shapes = {name: value.shape for name, value in state_tensors(network).items()}
        self._trained = [name for name, value in network.named_parameters() if value.requires_grad]
        every_use = list(network.named_parameters(remove_duplicate=False))
        has_tied_weights = len(every_use) > len(list(network.parameters()))  # checking is slow
        # Not a method: that would make a cycle, and the rows would outlast the training.
        self._forward_one = partial(functional_call, network, tie_weights=has_tied_weights)
        self._stacked = vmap(self._forward_one, randomness="different")
        self._stacks = not any(isinstance(part, UNSTACKABLE) for part in network.modules()) and self._can_stack()
        self._layers = None if adversary else LayerStack.of(network, *examples)

    def train(
        self,
        states: NDArray[np.float32],
        batches: Sequence[NDArray[np.intp]],
        learning_rate: float,
        proximal: float = 0,
    ) -> tuple[NDArray[np.float32], float]:
        """From each client's flat state and batches, its new state; and the mean loss of a step.

        `proximal` is FedProx's pull towards the states that the clients began with.
        """
        if self._layers:
            trained = states.copy()
            return trained, self._layers.train(trained, list(batches), learning_rate, proximal) / sum(map(len, batches))
        # Longest first, so that the clients still training are always the first few.
        order = np.argsort([-len(own) for own in batches], kind="stable")
        lengths = np.array([len(batches[client]) for client in order])
        plan = np.full((lengths[0], len(order), batches[0].shape[1]), -1)
        for position, client in enumerate(order):
            plan[: lengths[position], position] = batches[client]
        rows = tensor(plan, torch.long, self._device)
        real = rows >= 0
        labels, shares = (
            self._examples.labels[rows],
            self._examples.weights[rows] * real / real.sum(-1, True).clamp(1),
        )

        state = self._unflatten(tensor(states[order], device=self._device))
        anchors = [state[name].clone() for name in self._trained]
        optimiser = Adam([state[name] for name in self._trained], learning_rate)
        self._network.train()
        total, first = torch.zeros((), device=self._device), 0
        for end in np.unique(lengths).tolist():
            active = int((lengths >= end).sum())
            optimiser.keep_first(active)
            current = {name: value[:active] for name, value in state.items()}
            current |= zip(self._trained, optimiser.parameters, strict=True)
            for step in range(first, end):
                own = (rows[step, :active], labels[step, :active], shares[step, :active])
                loss = self._loss(current, *own)
                total += loss.detach()
                if proximal:
                    drift = zip(optimiser.parameters, anchors, strict=True)
                    loss = loss + proximal / 2 * sum((p - anchor[:active]).square().sum() for p, anchor in drift)
                optimiser.step(loss)
            first = end
        trained = torch.cat([value.reshape(len(order), -1) for value in state.values()], 1).cpu().numpy()
        return trained[np.argsort(order)], float(total) / lengths.sum()

    def _unflatten(self, states: Tensor) -> dict[str, Tensor]:
        parts = states.split([shape.numel() for shape in self._shapes.values()], 1)
        return {
            name: part.reshape(len(states), *shape).clone(memory_format=torch.contiguous_format)
            for (name, shape), part in zip(self._shapes.items(), parts, strict=True)
        }

    def _can_stack(self) -> bool:
        """A user's model may do what vmap cannot, such as branch on its input."""
        state = {name: value.detach()[None].clone() for name, value in state_tensors(self._network).items()}
        if getattr(self._network, "is_large", False):  # stacking pays only for small ones
            return False
        try:
            self._network.train()
            self._stacked(state, self._examples.inputs[None, :2])
        except RuntimeError:
            return False
        return True

    def _by_client(self, state: dict[str, Tensor]) -> list[dict[str, Tensor]]:
        parts = zip(*(value.unbind() for value in state.values()), strict=True)
        return [dict(zip(state, own, strict=True)) for own in parts]

    def _attacked(self, adversary: TrainingAdversary, state: dict[str, Tensor], rows: Tensor, labels: Tensor) -> Tensor:
        def logits(flat: Tensor) -> Tensor:
            inputs = flat.unflatten(0, rows.shape)
            if self._stacks:
                return self._stacked(state, inputs).flatten(0, 1)
            return torch.cat(list(map(self._forward_one, self._by_client(state), inputs.unbind(), strict=True)))

        self._network.eval()
        changed = adversary.attack(logits, rows.clamp(0).flatten(), labels.flatten(), may_be_fgsm=True)
        self._network.train()
        return changed.unflatten(0, rows.shape)

    def _loss(self, state: dict[str, Tensor], rows: Tensor, labels: Tensor, shares: Tensor) -> Tensor:
        inputs = self._examples.inputs.index_select(0, rows.clamp(0).flatten()).unflatten(0, rows.shape)
        if self._adversary:
            inputs = torch.cat([inputs, self._attacked(self._adversary, state, rows, labels)], 1)
            rows, labels, shares = rows.repeat(1, 2), labels.repeat(1, 2), shares.repeat(1, 2) / 2
        if self._stacks:
            return total_loss(self._network, self._stacked(state, inputs), labels, shares)
        losses = []
        for client, own in enumerate(self._by_client(state)):
            real = torch.nonzero(rows[client] >= 0)[:, 0]
            copies = 2 if len(real) == 1 else 1  # batch normalisation needs two rows
            real = real.repeat(copies)
            outputs = self._forward_one(own, inputs[client, real])
            losses.append(total_loss(self._network, outputs, labels[client, real], shares[client, real] / copies))
        return torch.stack(losses).sum()
