"""The quantized affine transform that encoder layers and Gaussians both use."""

from dataclasses import dataclass

import numpy as np

from harklet_core.arrays import Floats, Ints, round_to_ints, validate_array
from harklet_core.errors import require, require_range

MAX_INPUTS = 512
MAX_ROWS = 30000
MAX_WEIGHT = 127
MAX_SHIFT = 24
MAX_BIAS = (1 << 26) - (1 << MAX_SHIFT)
"""The C packs a row's bias, with its rounding offset added, and the row's shift into one 32-bit word."""


@dataclass(frozen=True, eq=False)
class Affine:
    """An affine transform with 8-bit weights and a power-of-two scale for each row.

    output[i] = round((biases[i] + weights[i] . input) / 2**shifts[i])
    """

    weights: Ints
    biases: Ints
    shifts: Ints

    def __post_init__(self) -> None:
        require(
            self.weights.ndim == 2 and self.weights.size,
            f"affine.weights must be a non-empty matrix, got the shape {self.weights.shape}",
        )
        require_range("affine.input_count", self.input_count, 1, MAX_INPUTS)
        require_range("affine.row_count", self.row_count, 1, MAX_ROWS)
        validate_array(self.weights, self.weights.shape, -MAX_WEIGHT, MAX_WEIGHT, "affine.weights")
        validate_array(self.biases, (self.row_count,), -MAX_BIAS, MAX_BIAS, "affine.biases")
        validate_array(self.shifts, (self.row_count,), 0, MAX_SHIFT, "affine.shifts")

    @classmethod
    def from_floats(cls, weights: Floats, biases: Floats) -> Affine:
        """Return the quantized form of the matrix `weights` and the vector `biases`.

        Each row gets the largest shift at which its weights fit MAX_WEIGHT and its bias fits MAX_BIAS.
        """
        min_steps = np.maximum(np.abs(weights).max(axis=1) / (MAX_WEIGHT + 0.49), np.abs(biases) / MAX_BIAS) + 1e-30
        shifts = np.clip(np.floor(-np.log2(min_steps)), 0, MAX_SHIFT).astype(np.int64)
        scales = 2.0**shifts
        integer_weights = round_to_ints(weights * scales[:, None]).clip(-MAX_WEIGHT, MAX_WEIGHT)
        return cls(integer_weights, round_to_ints(biases * scales).clip(-MAX_BIAS, MAX_BIAS), shifts)

    @property
    def row_count(self) -> int:
        """The number of outputs."""
        return len(self.weights)

    @property
    def input_count(self) -> int:
        """The number of inputs to each row."""
        return int(self.weights.shape[1])

    def dequantize(self) -> tuple[Floats, Floats]:
        """Return the weights and the biases as floats, with each row's shift applied."""
        scales = 0.5**self.shifts
        return self.weights * scales[:, None], self.biases * scales
