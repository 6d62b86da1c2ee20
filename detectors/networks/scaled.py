"""A model behind its scaler."""

from contextlib import nullcontext
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..detector import Differentiable
from .torch_runtime import place_prototypes, tensor


def scale(inputs: Tensor, mean: NDArray[Any], deviation: NDArray[Any]) -> Tensor:
    """`mean` and `deviation` are per feature, or per row and feature."""
    centre, spread = tensor(mean, device=inputs.device), tensor(deviation, device=inputs.device)
    if centre.ndim == 2 and inputs.ndim == 3:
        centre, spread = centre[:, None], spread[:, None]
    return (inputs - centre).div_(spread)


def ending_in(inputs: Tensor, values: Tensor) -> Tensor:
    """`inputs` with other values in the current window. An adversary cannot rewrite history."""
    return values if inputs.ndim == 2 else torch.cat([inputs[:, :-1], values[:, None]], 1)


class Scaled(nn.Module):
    def __init__(self, network: nn.Module, mean: Tensor, deviation: Tensor) -> None:
        super().__init__()
        self.network, self.mean, self.deviation = network, nn.Buffer(mean.clone()), nn.Buffer(deviation.clone())
        self.steps, self.is_large = getattr(network, "steps", 1), getattr(network, "is_large", False)
        self.is_pairwise = getattr(network, "is_pairwise", False)

    def scaled(self, inputs: Tensor) -> Tensor:
        return (inputs - self.mean).div_(self.deviation)

    def forward(self, inputs: Tensor) -> Tensor:
        # cuDNN's recurrent layers have no gradient outside training, even over a single step.
        avoid_cudnn = inputs.is_cuda and not self.training and any(isinstance(m, nn.RNNBase) for m in self.modules())
        with torch.backends.cudnn.flags(enabled=False) if avoid_cudnn else nullcontext():
            return self.network(self.scaled(inputs))

    def on(self, inputs: Tensor) -> Differentiable:
        return lambda values, rows: self(ending_in(inputs[rows], values))


class Gated(Scaled):
    """Also learns a gain for some features, so that it can turn one down without relearning every filter."""

    PACE = 20  # a gain must be able to fall a hundredfold within a few hundred of Adam's small steps

    def __init__(self, scaled: Scaled, is_gated: NDArray[Any]) -> None:
        super().__init__(scaled.network, scaled.mean, scaled.deviation)
        self.pace = nn.Buffer(self.PACE * tensor(is_gated))
        self.log_gain = nn.Parameter(torch.zeros_like(self.pace))

    @property
    def gain(self) -> Tensor:
        return (self.pace * self.log_gain).exp()

    def scaled(self, inputs: Tensor) -> Tensor:
        return super().scaled(inputs) * self.gain

    def deviation_with_gain(self) -> NDArray[Any]:
        """With this as its deviation, a plain scaler does the same."""
        return (self.deviation / self.gain).detach().cpu().numpy()


def place_head(model: nn.Module, inputs: Tensor, labels: Tensor) -> None:
    """`place_prototypes`, for a network that may be behind its scaler."""
    if isinstance(model, Scaled) and model.is_pairwise:
        model, inputs = model.network, model.scaled(inputs).detach()
    place_prototypes(model, inputs, labels)
