"""Handing a torch model to the compiled training steps, if it is a small stack of layers that they know."""

from itertools import batched
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ...core.jit.lanes import LANES, zero_lanes
from ...core.jit.runtime import bind
from ..networks.small import ColumnLinear, PooledConvolution, QuickDropout
from .layer_kernel import DROPOUT, LAYER, LINEAR, POOLED_CONVOLUTION, RELU, Training, take_steps

MOST_WEIGHTS = 5_000
"""With more, torch's matrix products are quicker."""
NOISE = 2**12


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
        t, is_one_model, total = self._tables, len(states) == 1, 0.0
        rows, weights = -(-batches[0].shape[1] // LANES) if is_one_model else batches[0].shape[1], states.shape[1]
        size, steps = rows * self._widest, np.array(list(map(len, batches)))
        t.values, t.slopes = zero_lanes(2, len(t.layers) + 1, size)
        t.state, t.anchor, t.gradient = zero_lanes(3, weights)
        t.gains, (t.batch_labels, t.batch_weights) = zero_lanes(size), zero_lanes(2, rows)
        # Each dropout reads on from a place of its own, as drawing its numbers would take longer than the step.
        t.noise = torch.rand(NOISE + size, LANES).numpy()
        for clients in map(list, batched(np.argsort(steps, kind="stable"), LANES, strict=False)):
            plan = np.full((steps[clients].max(), rows, LANES), -1)
            t.batches, t.moments = plan.reshape(len(plan), -1), zero_lanes(2, weights)
            if is_one_model:
                t.batches[:, : batches[0].shape[1]] = batches[0]
            for lane, client in enumerate(() if is_one_model else clients):
                plan[: steps[client], :, lane] = batches[client]
            t.anchor[:] = t.state[:] = states[np.resize(clients, LANES)].T
            t.moments[:] = 0 if moments is None else moments[..., None]
            t.noise_starts = torch.randint(NOISE, (len(plan), len(t.layers))).numpy()
            total += self._take_steps(steps_before, learning_rate, proximal, is_one_model)
            states[clients] = t.state[:, : len(clients)].T
        if moments is not None:
            moments[:] = t.moments[..., 0]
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
