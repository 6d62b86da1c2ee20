"""Handing a torch model to the compiled training steps, if it is a small stack of layers that they know."""

from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ...core.jit.runtime import bind
from ..networks.small import ColumnLinear, PooledConvolution, QuickDropout
from .layer_kernel import DROPOUT, LAYER, LINEAR, POOLED_CONVOLUTION, RELU, Training, take_steps

MOST_WEIGHTS = 5_000
"""With more, torch's matrix products are quicker."""
NOISE = 2**16


class LayerStack:
    def __init__(self, layers: NDArray[Any], inputs: Tensor, labels: Tensor, weights: Tensor) -> None:
        self._tables = tables = Training()
        tables.layers = layers
        tables.inputs, tables.labels, tables.weights = (part.contiguous().numpy() for part in (inputs, labels, weights))
        self._widest = int(max(layers["inputs"].max(), layers["outputs"].max()))
        self._take_steps = bind(take_steps, tables)

    @classmethod
    def of(cls, network: nn.Module, inputs: Tensor, labels: Tensor, weights: Tensor) -> Self | None:
        is_plain = type(network).forward is nn.Sequential.forward and inputs.ndim == 2 and inputs.is_cpu
        layers = _layers(network, inputs.shape[1]) if is_plain else None
        return None if layers is None else cls(layers, inputs, labels, weights)

    def train(
        self,
        states: NDArray[np.float32],
        batches: list[NDArray[np.intp]],
        learning_rate: float,
        proximal: float = 0,
        moments: NDArray[np.float32] | None = None,
        steps_before: int = 0,
    ) -> float:
        """Move each flat state by Adam's steps on its batches, and return the sum of their losses.

        With `moments`, which it updates too, a single state goes on where it was after `steps_before`.
        """
        t, rows, total = self._tables, batches[0].shape[1], 0.0
        size, first = rows * self._widest, t.layers[0]
        t.values, t.slopes = np.zeros((2, len(t.layers) + 1, size), np.float32)
        t.gradient, t.maps = np.zeros(states.shape[1], np.float32), np.zeros((2, size), np.float32)
        filters = (first["biases"] - first["weights"]) // first["kernel"] if first["kernel"] else 0
        t.taps, t.gains = (np.zeros((count, size), np.float32) for count in (first["kernel"] + 1, filters))
        # Each dropout reads on from a place of its own, as drawing its numbers would take longer than the step.
        t.noise = torch.rand(NOISE + size).numpy()
        starts = torch.randint(NOISE, (len(batches), max(map(len, batches)), len(t.layers))).numpy()
        for state, own, noise_starts in zip(states, batches, starts, strict=True):
            t.state, t.anchor, t.batches, t.noise_starts = state, state.copy(), own, noise_starts
            t.moments = np.zeros((2, len(state)), np.float32) if moments is None else moments
            total += self._take_steps(steps_before, learning_rate, proximal)
        return total


def _layers(network: Any, width: int) -> NDArray[Any] | None:
    parameters = [value for _, value in network.named_parameters(remove_duplicate=False)]
    is_hooked = any(m._forward_hooks or m._forward_pre_hooks or m._backward_hooks for m in network.modules())
    is_trained = all(value.requires_grad and value.dtype == torch.float32 for value in parameters)
    if is_hooked or not is_trained or len(parameters) > len(list(network.parameters())) or list(network.buffers()):
        return None
    layers, used = [], 0
    for module in network:
        kind, outputs, kernel, dropout, weights, biases = type(module), width, 0, 0.0, 0, 0
        follows_relu = bool(layers) and layers[-1][0] in (POOLED_CONVOLUTION, RELU)
        if kind is PooledConvolution and not layers and width > module.in_features:
            number, outputs, kernel = POOLED_CONVOLUTION, module.outputs(width), module.in_features
        elif kind in (nn.Linear, ColumnLinear) and module.bias is not None and module.in_features == width:
            number, outputs = LINEAR, module.out_features
        elif kind is nn.ReLU:
            number = RELU
        elif kind in (nn.Dropout, QuickDropout) and module.p < 1 and follows_relu:
            number, dropout = DROPOUT, module.p
        else:
            return None
        if number in (POOLED_CONVOLUTION, LINEAR):
            weights, biases = (part.numel() for part in module.parameters())
        layers.append((number, width, outputs, used, used + weights, kernel, dropout))
        width, used = outputs, used + weights + biases
    return np.array(layers, LAYER) if used == sum(value.numel() for value in parameters) <= MOST_WEIGHTS else None
