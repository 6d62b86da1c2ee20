"""A model behind its scaler."""

from typing import Any

from numpy.typing import NDArray
from torch import Tensor, nn

from .torch_runtime import tensor


def scale(inputs: Tensor, mean: NDArray[Any], deviation: NDArray[Any]) -> Tensor:
    """`mean` and `deviation` are per feature, or per row and feature."""
    centre, spread = tensor(mean), tensor(deviation)
    if centre.ndim == 2 and inputs.ndim == 3:
        centre, spread = centre[:, None], spread[:, None]
    return (inputs - centre).div_(spread)


class Scaled(nn.Module):
    def __init__(self, network: nn.Module, mean: NDArray[Any], deviation: NDArray[Any]) -> None:
        super().__init__()
        self.network, self.mean, self.deviation = network, mean, deviation
        self.steps, self.is_large = getattr(network, "steps", 1), getattr(network, "is_large", False)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.network(scale(inputs, self.mean, self.deviation))
