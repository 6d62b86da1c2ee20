"""A model behind its scaler."""

from contextlib import nullcontext
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..detector import Differentiable
from .torch_runtime import device_of, tensor


def scale(inputs: Tensor, mean: NDArray[Any], deviation: NDArray[Any]) -> Tensor:
    """`mean` and `deviation` are per feature, or per row and feature."""
    centre, spread = tensor(mean, device=inputs.device), tensor(deviation, device=inputs.device)
    if centre.ndim == 2 and inputs.ndim == 3:
        centre, spread = centre[:, None], spread[:, None]
    return (inputs - centre).div_(spread)


class Scaled(nn.Module):
    def __init__(self, network: nn.Module, mean: NDArray[Any], deviation: NDArray[Any]) -> None:
        super().__init__()
        self.network, self.mean, self.deviation = network, mean, deviation
        self.steps, self.is_large = getattr(network, "steps", 1), getattr(network, "is_large", False)
        self.is_pairwise = getattr(network, "is_pairwise", False)

    def scaled(self, inputs: Tensor) -> Tensor:
        return scale(inputs, self.mean, self.deviation)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.network(self.scaled(inputs))

    def ending_in(self, inputs: Tensor, values: Tensor) -> Tensor:
        """`inputs` with other values in the current window. An adversary cannot rewrite history."""
        return values if inputs.ndim == 2 else torch.cat([inputs[:, :-1], values[:, None]], 1)

    def on(self, inputs: Tensor) -> Differentiable:
        # cuDNN's recurrent layers have no gradient outside training, even over a single step.
        avoid_cudnn = inputs.is_cuda and any(isinstance(part, nn.RNNBase) for part in self.modules())

        def answer(values: Tensor, rows: Tensor) -> Tensor:
            with torch.backends.cudnn.flags(enabled=False) if avoid_cudnn else nullcontext():
                return self(self.ending_in(inputs[rows], values))

        return answer


class Gated(Scaled):
    """Also learns a gain for some features, so that it can turn one down without relearning every filter."""

    PACE = 20  # a gain must be able to fall a hundredfold within a few hundred of Adam's small steps

    def __init__(self, scaled: Scaled, is_gated: NDArray[Any]) -> None:
        super().__init__(scaled.network, scaled.mean, scaled.deviation)
        self.pace = self.PACE * tensor(is_gated, device=device_of(scaled))
        self.log_gain = nn.Parameter(torch.zeros_like(self.pace))

    @property
    def gain(self) -> Tensor:
        return (self.pace * self.log_gain).exp()

    def scaled(self, inputs: Tensor) -> Tensor:
        return super().scaled(inputs) * self.gain
