"""An encoder in floating point: its forward and backward passes, and conversion from and to fixed point.

The encoder is a causal convolutional network from MFCC frames to the features that the GMMs score. A step is one of its
outputs in time.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from harklet_core.affine import Affine
from harklet_core.arrays import Floats, Ints, round_to_ints
from harklet_core.encoder import FEATURE_NORM, FILTER_TAPS, MAX_ACTIVATION, Encoder, Layer, TemporalFilters
from harklet_core.frontend import FrontEnd
from harklet_trainer.encoder import kernels
from harklet_trainer.encoder.optimizer import Parameter

ACTIVATION_SCALE = 64
"""The fixed-point value of an activation of 1.0 between the layers."""
TARGET_PEAK_ACTIVATION = MAX_ACTIVATION / ACTIVATION_SCALE / 2
"""Half of the largest activation that the device can represent, which leaves one bit of headroom."""


@dataclass(frozen=True)
class EncoderArchitecture:
    """An input layer, residual blocks, and an output layer. All but the first are depthwise-separable convolutions."""

    width: int
    """The number of channels between the layers."""
    block_count: int
    """The number of residual blocks."""
    feature_count: int
    """The number of outputs."""
    taps: int = 4
    """The number of frames that the input layer reads."""
    stride: int = 2
    """The number of frames for each step."""
    lag: int = 3
    """The number of steps by which the features trail the audio that they describe."""

    def initialize_encoder(self, front_end: FrontEnd, frames: NDArray[np.number], rng: Generator) -> Encoder:
        """Return an encoder with random weights, whose input layer is scaled for the mean and deviation of `frames`."""

        def draw_affine(output_count: int, input_scales: Floats, input_mean: Floats) -> Affine:
            input_count = len(input_scales)
            weights = rng.normal(0, (3 * input_count) ** -0.5, (output_count, input_count)) * input_scales
            return Affine.from_floats(weights, -weights @ input_mean)

        def draw_block(output_count: int, is_residual: bool) -> Layer:
            filter_weights = rng.normal(0, FILTER_TAPS**-0.5, (self.width, FILTER_TAPS))
            filters = _quantize_filters(filter_weights, np.zeros(self.width))
            affine = draw_affine(output_count, np.ones(self.width), np.zeros(self.width))
            return Layer(affine, FILTER_TAPS, False, filters, is_residual)

        mean, deviation = (np.tile(moment, self.taps) for moment in _compute_moments(frames))
        input_layer = Layer(draw_affine(self.width, ACTIVATION_SCALE / deviation, mean), self.taps, False)
        blocks = [draw_block(self.width, True) for _ in range(self.block_count)]
        layers = input_layer, *blocks, draw_block(self.feature_count, False)
        return Encoder(front_end, layers, self.stride, self.lag, unit_length=True)


@dataclass(frozen=True, eq=False)
class LayerWeights:
    """The float weights of one layer."""

    matrix: Floats
    """A row for each input and a column for each output."""
    biases: Floats
    filters: Floats | None
    """The depthwise filters that precede the matrix, if any: a row for each tap, then a row of biases."""


@dataclass(frozen=True, eq=False)
class Activations:
    """The result of a forward pass, with the intermediate values that the backward pass needs."""

    weights: list[LayerWeights]
    """The weights that the pass used."""
    layer_values: list[Floats]
    """Item i is the input of layer i, and the last item is the output of the last layer."""
    matrix_inputs: list[Floats]
    """Item i is the input of the matrix of layer i: the stacked history, or the output of the filters."""
    step_offsets: Ints
    features: Floats
    """The encoder's output, with a row for each step."""
    norms: Floats
    """The length by which each output of the last layer was divided."""


class FloatEncoder:
    """A trainable copy of the fixed-point `encoder`. Its features are the device's divided by `feature_scale`.

    It standardizes its input by the mean and deviation of `frames`. That doesn't change the features: it only scales
    the first layer's weights, so that one learning rate suits all of them.
    """

    def __init__(self, encoder: Encoder, frames: NDArray[np.number]) -> None:
        self.original = encoder
        self.frame_mean, self.frame_deviation = _compute_moments(frames)
        self.feature_scale = FEATURE_NORM if encoder.unit_length else ACTIVATION_SCALE
        self.weights, self.original_weights = self._dequantize_weights(encoder), self._dequantize_weights(encoder)

    @property
    def parameters(self) -> list[Parameter]:
        """The trainable arrays, in the order of the gradients from `backward`."""
        return [
            Parameter(array, is_matrix=array is layer.matrix)
            for layer in self.weights
            for array in (layer.matrix, layer.biases, layer.filters)
            if array is not None
        ]

    def forward(self, frames: Floats, step_offsets: Ints, weights: list[LayerWeights] | None = None) -> Activations:
        """Return the activations for the `frames` and `step_offsets` of a Batch. `weights` default to the current."""
        weights = weights or self.weights
        matrix_inputs: list[Floats] = []
        values: list[Floats] = [(frames - self.frame_mean) / self.frame_deviation]
        for layer, layer_weights in zip(self.original.layers, weights, strict=True):
            if (filters := layer_weights.filters) is None:
                stride = 1 if matrix_inputs else self.original.stride
                rows = kernels.get_history_rows(step_offsets, layer.taps, stride)
                matrix_inputs.append(values[-1].take(rows, axis=0).reshape(len(step_offsets), -1))
            else:
                matrix_inputs.append(kernels.apply_filters(values[-1], step_offsets, filters[:-1], filters[-1]))
            outputs = matrix_inputs[-1] @ layer_weights.matrix
            outputs += layer_weights.biases
            if layer.residual:
                outputs += values[-1]
            values.append(np.maximum(outputs, 0, out=outputs) if layer.rectify else outputs)
        norms = np.ones((len(step_offsets), 1), np.float32)
        if self.original.unit_length:
            norms = np.sqrt(np.einsum("ij,ij->i", values[-1], values[-1])[:, None] + np.float32(1e-6))
        return Activations(weights, values, matrix_inputs, step_offsets, values[-1] / norms, norms)

    def backward(self, activations: Activations, feature_gradient: Floats) -> list[Floats]:
        """Return the gradient for each of the `parameters`, given `feature_gradient` for `activations.features`."""
        gradient, values, step_offsets = feature_gradient, activations.layer_values, activations.step_offsets
        if self.original.unit_length:
            radial_part = np.einsum("ij,ij->i", gradient, activations.features)[:, None]
            gradient = (gradient - radial_part * activations.features) / activations.norms
        gradients: list[Floats] = []
        ones = np.ones(len(gradient), np.float32)
        for index, layer in reversed(list(enumerate(self.original.layers))):
            weights, matrix_input = activations.weights[index], activations.matrix_inputs[index]
            if layer.rectify:
                gradient = gradient * (values[index + 1] > 0)
            layer_gradients: list[Floats] = [matrix_input.T @ gradient, ones @ gradient]
            if index:
                matrix_input_gradient = gradient @ weights.matrix.T
                gradient = gradient if layer.residual else np.zeros_like(values[index])
                if weights.filters is None:
                    rows = kernels.get_history_rows(step_offsets, layer.taps, 1)
                    np.add.at(gradient, rows, matrix_input_gradient.reshape(*rows.shape, -1))
                else:
                    filter_gradient = kernels.backpropagate_filters(
                        values[index], matrix_input, step_offsets, weights.filters, matrix_input_gradient, gradient
                    )
                    layer_gradients.append(filter_gradient)
            gradients = layer_gradients + gradients
        return gradients

    def rescale_activations(self, activations: Activations) -> None:
        """Scale the weights so that `activations` would peak at TARGET_PEAK_ACTIVATION. The features are unchanged.

        The layers must be those of an EncoderArchitecture: scaling the first layer and all biases then scales every
        hidden activation, and length normalization cancels the scale of the last layer.
        """
        hidden_values = np.hstack(activations.matrix_inputs[1:] + activations.layer_values[1:-1])
        hidden_scale = TARGET_PEAK_ACTIVATION / np.abs(hidden_values).max()
        output_scale = TARGET_PEAK_ACTIVATION / np.abs(activations.layer_values[-1]).max()
        self.weights[0].matrix[:] *= hidden_scale
        for layer in self.weights:
            layer.biases[:] *= hidden_scale
            if layer.filters is not None:
                layer.filters[-1] *= hidden_scale
        self.weights[-1].matrix[:] *= output_scale / hidden_scale
        self.weights[-1].biases[:] *= output_scale / hidden_scale

    def quantize(self) -> Encoder:
        """Return the fixed-point encoder nearest to the current weights, with the standardization folded in."""
        layers: list[Layer] = []
        for layer, weights in zip(self.original.layers, self.weights, strict=True):
            matrix, biases, filters = weights.matrix.T.astype(np.float64), weights.biases * ACTIVATION_SCALE, None
            if not layers:
                matrix = matrix * ACTIVATION_SCALE / np.tile(self.frame_deviation, layer.taps)
                rounded_matrix, _ = Affine.from_floats(matrix, biases).dequantize()
                biases = biases - rounded_matrix @ np.tile(self.frame_mean, layer.taps)
            if weights.filters is not None:
                filters = _quantize_filters(weights.filters[:-1].T, weights.filters[-1] * ACTIVATION_SCALE)
            layers.append(replace(layer, affine=Affine.from_floats(matrix, biases), filters=filters))
        return replace(self.original, layers=tuple(layers))

    def compute_rounded_weights(self) -> list[LayerWeights]:
        """Return the current weights after a round trip through fixed point, for quantization-aware training."""
        return self._dequantize_weights(self.quantize())

    def _dequantize_weights(self, encoder: Encoder) -> list[LayerWeights]:
        weights: list[LayerWeights] = []
        for layer in encoder.layers:
            (matrix, biases), filters = layer.affine.dequantize(), None
            if not weights:
                biases = biases + matrix @ np.tile(self.frame_mean, layer.taps)
                matrix = matrix * np.tile(self.frame_deviation, layer.taps) / ACTIVATION_SCALE
            if layer.filters:
                taps, filter_biases = layer.filters.dequantize()
                filters = np.ascontiguousarray(np.vstack([taps.T, filter_biases / ACTIVATION_SCALE]), np.float32)
            biases = (biases / ACTIVATION_SCALE).astype(np.float32)
            weights.append(LayerWeights(np.ascontiguousarray(matrix.T, np.float32), biases, filters))
        return weights


def _compute_moments(frames: NDArray[np.number]) -> tuple[Floats, Floats]:
    """Return each column's mean and standard deviation. A constant one, such as the upper band at 8 kHz, gets 100."""
    mean, deviation = frames.mean(axis=0, dtype=np.float64), frames.std(axis=0, dtype=np.float64)
    return mean.astype(np.float32), np.where(deviation > 1, deviation, 100).astype(np.float32)


def _quantize_filters(weights: Floats, biases: Floats) -> TemporalFilters:
    """Return the nearest fixed-point filters. The device rounds their sums down, so each bias is raised by 0.5."""
    affine = Affine.from_floats(weights, np.zeros(len(weights)))
    return TemporalFilters(affine.weights, round_to_ints(biases + 0.5).clip(-32768, 32767), affine.shifts)
