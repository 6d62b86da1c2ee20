"""What every way of training shares: seeding, losses, and a model as one flat vector."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.adam import adam

from ...core import InputError
from .small import Pairwise

PREDICTION_BATCH = 2048


@contextmanager
def repeatable(seed: int, threads: int, device: str = "cpu") -> Iterator[None]:
    """Seed torch and fix its threads, which change the rounding; restore the caller's afterwards."""
    gpus = [torch.cuda.current_device()] if device == "cuda" else []
    with torch.random.fork_rng(gpus, device_type="cuda"), ExitStack() as stack:
        torch.default_generator.manual_seed(seed)  # torch.manual_seed would reseed the caller's GPUs as well
        if gpus:
            torch.cuda.manual_seed(seed)
            stack.enter_context(torch.backends.cudnn.flags(enabled=True, deterministic=True))
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(threads)
        yield


def tensor(array: NDArray[Any], dtype: torch.dtype = torch.float32, device: torch.device | str = "cpu") -> Tensor:
    return torch.from_numpy(np.require(array, requirements=["C", "W"])).to(device, dtype)


def device_of(network: nn.Module) -> torch.device:
    return next(network.parameters()).device


def state_tensors(network: nn.Module) -> dict[str, Tensor]:
    """Parameters, then the buffers that are learnt, such as batch normalisation's."""
    named = dict(network.named_parameters()) | dict(network.named_buffers())
    return {name: value for name, value in named.items() if value.is_floating_point()}


def flat_state(network: nn.Module) -> NDArray[np.float32]:
    return torch.cat([value.detach().flatten() for value in state_tensors(network).values()]).cpu().numpy()


@torch.no_grad()
def load_flat_state(network: nn.Module, state: NDArray[Any]) -> nn.Module:
    targets = list(state_tensors(network).values())
    for target, values in zip(targets, tensor(state).split([t.numel() for t in targets]), strict=True):
        target.copy_(values.view(target.shape))
    return network


def named_weights(network: nn.Module, state: NDArray[np.float32]) -> dict[str, NDArray[np.float32]]:
    """A flat state of `network`, as an array for each of its parts."""
    shapes = {name: value.shape for name, value in state_tensors(network).items()}
    parts = np.split(state, np.cumsum([shape.numel() for shape in shapes.values()])[:-1])
    return {name: part.reshape(shape) for (name, shape), part in zip(shapes.items(), parts, strict=True)}


@torch.no_grad()
def load_weights(network: nn.Module, weights: Mapping[str, NDArray[np.float32]]) -> nn.Module:
    targets = state_tensors(network)
    wanted, found = ({(name, tuple(part.shape)) for name, part in own.items()} for own in (targets, weights))
    if wanted != found:
        names = ", ".join(sorted({name for name, _ in wanted ^ found}))
        raise InputError(f"the saved weights do not fit the layers of {type(network).__name__}: they differ in {names}")
    for name, target in targets.items():
        target.copy_(tensor(weights[name]).view(target.shape))
    return network


def total_loss(network: nn.Module, outputs: Tensor, labels: Tensor, shares: Tensor) -> Tensor:
    """Each row's loss times its share. Leading dimensions may stack clients; padding has share 0."""
    if outputs.ndim == labels.ndim + 2:  # the members of a vote
        return torch.stack([total_loss(network, own, labels, shares) for own in outputs.unbind(-2)]).mean()
    if not getattr(network, "is_pairwise", False):
        # Classes first: log-softmax along a short last dimension is several times slower.
        losses = functional.cross_entropy(outputs.float().movedim(-1, 0)[None], labels[None], reduction="none")
        return (losses[0] * shares).sum()
    same = (labels[..., None] == labels[..., None, :]).float()
    pairs = shares[..., None] * shares[..., None, :] * (1 - torch.eye(labels.shape[-1], device=labels.device))
    return functional.binary_cross_entropy_with_logits(outputs.float(), same, pairs, reduction="sum")


class Adam:
    """torch's fused Adam on given tensors. `torch.optim.Adam` takes longer than a small model's whole step."""

    def __init__(self, parameters: list[Tensor], learning_rate: float) -> None:
        self.parameters, self.learning_rate = parameters, learning_rate
        self._moments = [[torch.zeros_like(p) for p in parameters] for _ in range(2)]
        self._steps = [torch.zeros((), device=p.device) for p in parameters]

    def keep_first(self, clients: int) -> None:
        """Stop moving the other stacked clients, which momentum would do even with no gradient."""
        self.parameters = [p.detach()[:clients].requires_grad_() for p in self.parameters]
        self._moments = [[m[:clients] for m in moments] for moments in self._moments]

    def step(self, loss: Tensor) -> None:
        gradients = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        with torch.no_grad():
            # The fused kernel reads memory in order, so a gradient must be laid out as its parameter is.
            laid_out = [
                g if g.stride() == p.stride() else torch.empty_like(p).copy_(g)
                for g, p in zip(gradients, self.parameters, strict=True)
            ]
            adam(
                self.parameters, laid_out, self._moments[0], self._moments[1], [], self._steps,
                fused=True, amsgrad=False, beta1=0.9, beta2=0.999, lr=self.learning_rate,
                weight_decay=0, eps=1e-8, maximize=False,
            )  # fmt: skip


@torch.no_grad()
def apply_model(network: nn.Module, inputs: Tensor) -> Tensor:
    network.eval()
    return torch.cat([network(batch) for batch in inputs.split(PREDICTION_BATCH)])


def probabilities(network: nn.Module, inputs: Tensor) -> NDArray[np.float32]:
    return apply_model(network, inputs).T.softmax(0).T.cpu().numpy()


def place_prototypes(network: nn.Module, inputs: Tensor, labels: Tensor) -> None:
    """Give a pairwise head its classes' mean embeddings. Clients need only send sums and counts."""
    if isinstance(network, Pairwise):
        embedded = apply_model(network.embed, inputs)
        for label in range(len(network.prototypes)):
            own = embedded[labels == label]
            network.prototypes[label] = own.mean(0) if len(own) else 1e6
