"""Adam's steps on a small stack of plain layers, compiled. At this size torch spends its time between operations.

Each lane holds a model of its own. Or all hold the same one, and share out its batch.
"""

import numpy as np

from ...core.jit.lanes import LANES, LANES_DTYPE, Lanes, exp, if_above, in_all_lanes, lane_sum, log, sqrt, with_lane
from ...core.jit.runtime import Record, Tables, inlined, record_type, table

POOLED_CONVOLUTION, LINEAR, RELU, DROPOUT = range(4)
LAYER = record_type(kind="i8", inputs="i8", outputs="i8", weights="i8", biases="i8", kernel="i8", dropout="f4")
"""`weights` and `biases` are where they begin in the flat state."""
MOMENTUM, SMOOTHING, EPSILON = 0.9, 0.999, 1e-8
TINY = np.float32(1e-30)
"""A moment below this counts as 0. One that sank further would slow the processor a hundredfold."""


class Training(Tables):
    layers = table(LAYER)
    inputs = table(np.float32, 2)
    labels = table(np.int64)
    weights = table(np.float32)
    batches = table(np.int64, 2)  # by step, then place in the batch and lane: a row, or -1
    noise = table(LANES_DTYPE)  # uniform numbers
    noise_starts = table(np.int64, 2)  # by step and layer
    state = table(LANES_DTYPE)
    anchor = table(LANES_DTYPE)
    moments = table(LANES_DTYPE, 2)
    gradient = table(LANES_DTYPE)
    values = table(LANES_DTYPE, 2)  # what goes into each layer and comes out of the last, row after row
    slopes = table(LANES_DTYPE, 2)  # the loss's gradient for those
    gains = table(LANES_DTYPE)  # how far the second of each pooled pair lies above the first
    batch_labels = table(LANES_DTYPE)
    batch_weights = table(LANES_DTYPE)


def take_steps(t: Training, steps_before: int, learning_rate: float, proximal: float, is_one_model: bool) -> float:
    """Returns the sum of the steps' losses. `proximal` pulls `state` towards `anchor`."""
    total, last, rows = 0.0, len(t.layers), t.batches.shape[1] // LANES
    for step in range(len(t.batches)):
        counts = _load_batch(t, step, rows)
        if is_one_model:
            counts = in_all_lanes(lane_sum(counts))
        for number in range(last):
            _forward(t, number, rows, t.noise_starts[step, number])
        total += lane_sum(_cross_entropy(t, rows, _larger(counts, 1)))
        for number in range(last - 1, -1, -1):
            _backward(t, number, rows)
        _adam(t, steps_before + step + 1, if_above(counts, 0, learning_rate, 0), proximal, is_one_model)
    return total


@inlined
def _load_batch(t: Training, step: int, rows: int) -> Lanes:
    """Returns how many rows each lane has. Padding weighs nothing."""
    counts, width = in_all_lanes(0), t.inputs.shape[1]
    for row in range(rows):
        picks = t.batches[step, row * LANES :]
        labels = weights = is_real = in_all_lanes(0)
        for lane in range(LANES):
            labels = with_lane(labels, lane, t.labels[max(picks[lane], 0)])
            weights = with_lane(weights, lane, t.weights[max(picks[lane], 0)])
            is_real = with_lane(is_real, lane, min(picks[lane] + 1, 1))
        t.batch_labels[row], t.batch_weights[row], counts = labels, weights * is_real, counts + is_real
        for feature in range(width):
            inputs = in_all_lanes(0)
            for lane in range(LANES):
                inputs = with_lane(inputs, lane, t.inputs[max(picks[lane], 0), feature])
            t.values[0, row * width + feature] = inputs
    return counts


@inlined
def _forward(t: Training, number: int, rows: int, noise_start: int) -> None:
    layer, given, made = t.layers[number], t.values[number], t.values[number + 1]
    if layer.kind == POOLED_CONVOLUTION:
        _convolve(t, layer, rows, given, made)
    elif layer.kind == LINEAR:
        for row in range(rows):
            for unit in range(layer.outputs):
                weighed = _dot(
                    t.state[layer.weights + unit * layer.inputs :], given[row * layer.inputs :], layer.inputs
                )
                made[row * layer.outputs + unit] = t.state[layer.biases + unit] + weighed
    elif layer.kind == RELU:
        for n in range(rows * layer.inputs):
            made[n] = _larger(given[n], 0)
    else:
        for n in range(rows * layer.inputs):
            made[n] = if_above(layer.dropout, t.noise[noise_start + n], 0, given[n] * (1 / (1 - layer.dropout)))


@inlined
def _backward(t: Training, number: int, rows: int) -> None:
    layer, given, made = t.layers[number], t.values[number], t.values[number + 1]
    before, after, inputs, outputs = t.slopes[number], t.slopes[number + 1], layer.inputs, layer.outputs
    if layer.kind == POOLED_CONVOLUTION:
        _convolution_gradient(t, layer, rows, given, made, after)
    elif layer.kind == LINEAR:
        for unit in range(outputs):
            bias_slope = in_all_lanes(0)
            for row in range(rows):
                bias_slope = bias_slope + after[row * outputs + unit]
            t.gradient[layer.biases + unit] = bias_slope
        for n in range(inputs):
            for unit in range(outputs):
                slope = in_all_lanes(0)
                for row in range(rows):
                    slope = slope + after[row * outputs + unit] * given[row * inputs + n]
                t.gradient[layer.weights + unit * inputs + n] = slope
            for row in range(rows if number else 0):
                slope = in_all_lanes(0)
                for unit in range(outputs):
                    slope = slope + after[row * outputs + unit] * t.state[layer.weights + unit * inputs + n]
                before[row * inputs + n] = slope
    else:
        # A dropout follows a ReLU, so a 0 stops the slope whether it was dropped or not.
        for n in range(rows * inputs):
            before[n] = if_above(made[n], 0, after[n] * (1 / (1 - layer.dropout)), 0)


@inlined
def _convolve(t: Training, layer: Record, rows: int, given: Lanes, made: Lanes) -> None:
    filters = (layer.biases - layer.weights) // layer.kernel
    pairs = layer.outputs // filters
    for row in range(rows):
        for own in range(filters):
            for pair in range(pairs):
                first = second = t.state[layer.biases + own]
                for tap in range(layer.kernel):
                    weight, at = t.state[layer.weights + own * layer.kernel + tap], row * layer.inputs + 2 * pair + tap
                    first, second = first + weight * given[at], second + weight * given[at + 1]
                n = row * layer.outputs + own * pairs + pair
                t.gains[n], made[n] = second - first, _larger(_larger(first, second), 0)


@inlined
def _convolution_gradient(t: Training, layer: Record, rows: int, given: Lanes, made: Lanes, after: Lanes) -> None:
    filters = (layer.biases - layer.weights) // layer.kernel
    pairs = layer.outputs // filters
    for own in range(filters):
        slope = in_all_lanes(0)
        for row in range(rows):
            for n in range(row * layer.outputs + own * pairs, row * layer.outputs + (own + 1) * pairs):
                after[n] = if_above(made[n], 0, after[n], 0)
                slope = slope + after[n]
        t.gradient[layer.biases + own] = slope
        for tap in range(layer.kernel):
            slope = in_all_lanes(0)
            for row in range(rows):
                of_row = in_all_lanes(0)
                for pair in range(pairs):
                    n, at = row * layer.outputs + own * pairs + pair, row * layer.inputs + 2 * pair + tap
                    of_row = of_row + after[n] * if_above(t.gains[n], 0, given[at + 1], given[at])
                slope = slope + of_row
            t.gradient[layer.weights + own * layer.kernel + tap] = slope


@inlined
def _cross_entropy(t: Training, rows: int, counts: Lanes) -> Lanes:
    """The batch's mean weighted loss. It leaves the slopes of the logits."""
    last, loss = len(t.layers), in_all_lanes(0)
    classes = t.layers[last - 1].outputs
    for row in range(rows):
        logits, slopes = t.values[last, row * classes :], t.slopes[last, row * classes :]
        share, top, total = t.batch_weights[row] / counts, logits[0], in_all_lanes(0)
        for n in range(classes):
            top = _larger(top, logits[n])
        for n in range(classes):
            slopes[n] = exp(_larger(logits[n] - top, -30))
            total = total + slopes[n]
        loss = loss + share * log(total)
        for n in range(classes):
            is_label = if_above(abs(t.batch_labels[row] - n), 0, 0, 1)
            loss = loss + share * is_label * (top - logits[n])
            slopes[n] = share * (slopes[n] / total - is_label)
    return loss


@inlined
def _adam(t: Training, step: int, learning_rate: Lanes, proximal: float, is_one_model: bool) -> None:
    state, means, squares = t.state, t.moments[0], t.moments[1]
    rate, scale = learning_rate / (1 - MOMENTUM**step), (1 - SMOOTHING**step) ** -0.5
    for n in range(len(state)):
        gradient = in_all_lanes(lane_sum(t.gradient[n])) if is_one_model else t.gradient[n]
        if proximal:
            gradient = gradient + proximal * (state[n] - t.anchor[n])
        mean = means[n] + (1 - MOMENTUM) * (gradient - means[n])
        square = squares[n] + (1 - SMOOTHING) * (gradient * gradient - squares[n])
        means[n], squares[n] = if_above(abs(mean), TINY, mean, 0), if_above(square, TINY, square, 0)
        state[n] = state[n] - rate * mean / (sqrt(square) * scale + EPSILON)


@inlined
def _larger(one: Lanes, other: Lanes) -> Lanes:
    return if_above(other, one, other, one)


@inlined
def _dot(values: Lanes, others: Lanes, length: int) -> Lanes:
    """In two sums, as each addition must wait for the one before."""
    even, odd = values[length - 1] * others[length - 1] if length % 2 else in_all_lanes(0), in_all_lanes(0)
    for n in range(0, length - 1, 2):
        even, odd = even + values[n] * others[n], odd + values[n + 1] * others[n + 1]
    return even + odd
