"""Adam's steps on a small stack of plain layers, compiled. At this size torch spends its time between operations."""

import math

import numpy as np
from numpy.typing import NDArray

from ...core.jit.runtime import Record, Tables, record_type, table, vectorised

Floats = NDArray[np.float32]
POOLED_CONVOLUTION, LINEAR, RELU, DROPOUT = range(4)
LAYER = record_type(kind="i8", inputs="i8", outputs="i8", weights="i8", biases="i8", kernel="i8", dropout="f4")
"""`weights` and `biases` are where they begin in the flat state."""
MOMENTUM, SMOOTHING, EPSILON = 0.9, 0.999, 1e-8
TINY = np.float32(1e-30)
"""A moment below this counts as 0. One that sank further would slow the processor a hundredfold."""
ZERO, ONE = np.float32(0), np.float32(1)


class Training(Tables):
    layers = table(LAYER)
    inputs = table(np.float32, 2)
    labels = table(np.int64)
    weights = table(np.float32)
    batches = table(np.int64, 2)  # rows by step, padded with -1
    noise = table(np.float32)  # uniform numbers
    noise_starts = table(np.int64, 2)  # by step and layer
    state = table(np.float32)
    anchor = table(np.float32)
    moments = table(np.float32, 2)
    gradient = table(np.float32)
    values = table(np.float32, 2)  # what goes into each layer and comes out of the last, row after row
    slopes = table(np.float32, 2)  # the loss's gradient for those
    taps = table(np.float32, 2)  # the inputs under each place of the convolution's kernel, and one further
    gains = table(np.float32, 2)  # by filter: how far the second of each pooled pair lies above the first
    maps = table(np.float32, 2)  # scratch, for one filter


def take_steps(t: Training, steps_before: int, learning_rate: float, proximal: float) -> float:
    """Returns the sum of the steps' losses. `proximal` pulls `state` towards `anchor`."""
    total, last = 0.0, len(t.layers)
    for step in range(len(t.batches)):
        rows, width = 0, t.inputs.shape[1]
        for row in t.batches[step]:
            if row >= 0:
                _copy(t.values[0, rows * width :], t.inputs[row])
                rows += 1
        for number in range(last):
            _forward(t, number, rows, t.noise_starts[step, number])
        total += _cross_entropy(t, t.batches[step], rows)
        _pull(t.gradient, t.state, t.anchor, np.float32(proximal))
        for number in range(last - 1, -1, -1):
            _backward(t, number, rows)
        _adam(t, steps_before + step + 1, learning_rate)
    return total


@vectorised
def _forward(t: Training, number: int, rows: int, noise_start: int) -> None:
    layer = t.layers[number]
    given, made = t.values[number, : rows * layer.inputs], t.values[number + 1, : rows * layer.outputs]
    if layer.kind == POOLED_CONVOLUTION:
        _convolve(t, layer, rows, given, made)
    elif layer.kind == LINEAR:
        for unit in range(layer.outputs):
            own, bias = t.state[layer.weights + unit * layer.inputs :][: layer.inputs], t.state[layer.biases + unit]
            for row in range(rows):
                made[row * layer.outputs + unit] = bias + _dot(own, given[row * layer.inputs :])
    else:
        noise, dropout, gain = t.noise[noise_start:], layer.dropout, ONE / (ONE - layer.dropout)
        is_relu = layer.kind == RELU
        for n in range(len(given)):
            made[n] = max(given[n], ZERO) if is_relu else given[n] * (gain if noise[n] >= dropout else ZERO)


@vectorised
def _backward(t: Training, number: int, rows: int) -> None:
    layer = t.layers[number]
    given, made = t.values[number], t.values[number + 1]
    before, after = t.slopes[number, : rows * layer.inputs], t.slopes[number + 1]
    if layer.kind == POOLED_CONVOLUTION:
        _convolution_gradient(t, layer, rows, made, after)
    elif layer.kind == LINEAR:
        before[:] = 0
        for unit in range(layer.outputs):
            first = layer.weights + unit * layer.inputs
            own, gradient = t.state[first:], t.gradient[first : first + layer.inputs]
            for row in range(rows):
                slope = after[row * layer.outputs + unit]
                if slope != 0:
                    t.gradient[layer.biases + unit] += slope
                    _add(gradient, slope, given[row * layer.inputs :])
                    if number:
                        _add(before[row * layer.inputs :][: layer.inputs], slope, own)
    else:
        # A dropout follows a ReLU, so a 0 stops the slope whether it was dropped or not.
        gain = ONE / (ONE - layer.dropout)
        for n in range(len(before)):
            before[n] = after[n] * (gain if made[n] > 0 else ZERO)


@vectorised
def _convolve(t: Training, layer: Record, rows: int, given: Floats, made: Floats) -> None:
    filters = (layer.biases - layer.weights) // layer.kernel
    pairs = layer.outputs // filters
    for tap in range(layer.kernel + 1):
        for row in range(rows):
            taps, source = t.taps[tap, row * pairs :], given[row * layer.inputs + tap :]
            for pair in range(pairs):
                taps[pair] = source[2 * pair]
    first, second = t.maps[0, : rows * pairs], t.maps[1, : rows * pairs]
    for own in range(filters):
        first[:] = second[:] = t.state[layer.biases + own]
        for tap in range(layer.kernel):
            weight = t.state[layer.weights + own * layer.kernel + tap]
            _add(first, weight, t.taps[tap])
            _add(second, weight, t.taps[tap + 1])
        gains = t.gains[own]
        for n in range(len(first)):
            gains[n], first[n] = second[n] - first[n], max(first[n], second[n], ZERO)
        for row in range(rows):
            _copy(made[row * layer.outputs + own * pairs :], first[row * pairs :][:pairs])


@vectorised
def _convolution_gradient(t: Training, layer: Record, rows: int, made: Floats, after: Floats) -> None:
    filters = (layer.biases - layer.weights) // layer.kernel
    pairs = layer.outputs // filters
    for n in range(rows * layer.outputs):
        after[n] *= ONE if made[n] > 0 else ZERO
    first, second = t.maps[0, : rows * pairs], t.maps[1, : rows * pairs]
    for own in range(filters):
        for row in range(rows):
            _copy(first[row * pairs :], after[row * layer.outputs + own * pairs :][:pairs])
        gains, total = t.gains[own], ZERO
        for n in range(len(first)):
            total += first[n]
            second[n] = first[n] * (ONE if gains[n] > 0 else ZERO)
            first[n] -= second[n]
        t.gradient[layer.biases + own] += total
        for tap in range(layer.kernel):
            slope = _dot(first, t.taps[tap]) + _dot(second, t.taps[tap + 1])
            t.gradient[layer.weights + own * layer.kernel + tap] += slope


@vectorised
def _cross_entropy(t: Training, batch: NDArray[np.int64], rows: int) -> float:
    """The batch's mean weighted loss. It leaves the slopes of the logits."""
    last, loss = len(t.layers), 0.0
    classes = t.layers[last - 1].outputs
    for row in range(rows):
        logits, slopes = t.values[last, row * classes :][:classes], t.slopes[last, row * classes :]
        label, share, top, total = t.labels[batch[row]], t.weights[batch[row]] / rows, logits[0], ZERO
        for logit in logits:
            top = max(top, logit)
        for n in range(classes):
            slopes[n] = math.exp(max(logits[n] - top, np.float32(-30)))
            total += slopes[n]
        loss += share * (math.log(total) + top - logits[label])
        for n in range(classes):
            slopes[n] = share * (slopes[n] / total - (n == label))
    return loss


@vectorised
def _adam(t: Training, step: int, learning_rate: float) -> None:
    state, gradient, means, squares = t.state, t.gradient, t.moments[0], t.moments[1]
    rate, scale = np.float32(learning_rate / (1 - MOMENTUM**step)), np.float32((1 - SMOOTHING**step) ** -0.5)
    for n in range(len(state)):
        mean = means[n] + np.float32(1 - MOMENTUM) * (gradient[n] - means[n])
        square = squares[n] + np.float32(1 - SMOOTHING) * (gradient[n] * gradient[n] - squares[n])
        means[n], squares[n] = mean if abs(mean) > TINY else ZERO, square if square > TINY else ZERO
        state[n] -= rate * mean / (np.sqrt(square) * scale + np.float32(EPSILON))


@vectorised
def _pull(gradient: Floats, state: Floats, anchor: Floats, proximal: np.float32) -> None:
    for n in range(len(gradient)):
        gradient[n] = proximal * (state[n] - anchor[n])


@vectorised
def _copy(target: Floats, source: Floats) -> None:
    for n in range(len(source)):
        target[n] = source[n]


@vectorised
def _add(target: Floats, factor: np.float32, source: Floats) -> None:
    for n in range(len(target)):
        target[n] += factor * source[n]


@vectorised
def _dot(values: Floats, others: Floats) -> np.float32:
    total = ZERO
    for n in range(len(values)):
        total += values[n] * others[n]
    return total
