"""The causal temporal operations of an encoder layer, on a batch of concatenated examples.

`step_offsets` has, for each step, the number of steps since its example began. As on the device, the first input of an
example is repeated for all earlier times, so no example depends on the one before it.

A step is one output of the encoder in time, and one row of a batch.
"""

import numpy as np

from harklet_core.arrays import Floats, Ints
from harklet_core.encoder import FILTER_TAPS
from harklet_trainer.jit import jit_compile


def get_history_rows(step_offsets: Ints, tap_count: int, stride: int) -> Ints:
    """Return for each step the row indices of its last `tap_count` inputs, oldest first. A step has `stride` inputs."""
    newest = stride * np.arange(len(step_offsets))[:, None]
    rows: Ints = newest - np.minimum(np.arange(tap_count)[::-1], stride * step_offsets[:, None])
    return rows


@jit_compile
def apply_filters(inputs: Floats, step_offsets: Ints, weights: Floats, biases: Floats) -> Floats:
    """Return the ReLU of a depthwise convolution of `inputs` over time, unrolled for FILTER_TAPS = 5.

    `inputs` has a row for each step, `weights` one for each tap, oldest first, and both a column for each channel.
    """
    outputs = np.empty_like(inputs)
    for step in range(len(inputs)):
        offset = step_offsets[step]
        x0, x1, x2 = inputs[step - min(4, offset)], inputs[step - min(3, offset)], inputs[step - min(2, offset)]
        x3, x4 = inputs[step - min(1, offset)], inputs[step]
        for i in range(len(biases)):
            older = weights[0, i] * x0[i] + weights[1, i] * x1[i] + weights[2, i] * x2[i]
            outputs[step, i] = max(older + weights[3, i] * x3[i] + weights[4, i] * x4[i] + biases[i], np.float32(0))
    return outputs


@jit_compile
def backpropagate_filters(
    inputs: Floats,
    outputs: Floats,
    step_offsets: Ints,
    weights: Floats,
    output_gradient: Floats,
    input_gradient: Floats,
) -> Floats:
    """Return the gradient of `apply_filters` for the weights, with that for the biases as a last row.

    Adds the gradient for `inputs` to `input_gradient`, and overwrites `output_gradient`.
    """
    weight_gradient = np.zeros((FILTER_TAPS + 1, inputs.shape[1]), np.float32)
    for step in range(len(inputs)):
        row = output_gradient[step]
        for i in range(len(row)):
            row[i] = row[i] if outputs[step, i] > 0 else np.float32(0)
            weight_gradient[FILTER_TAPS, i] += row[i]
        for tap in range(FILTER_TAPS):
            source = step - min(FILTER_TAPS - 1 - tap, step_offsets[step])
            for i in range(len(row)):
                weight_gradient[tap, i] += row[i] * inputs[source, i]
            for i in range(len(row)):
                input_gradient[source, i] += row[i] * weights[tap, i]
    return weight_gradient
