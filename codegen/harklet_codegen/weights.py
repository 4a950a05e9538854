"""Arranges an encoder's weights in the layout of the firmware's encoder/weights.h."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harklet_codegen.config import ROWS_PER_TILE
from harklet_core.affine import Affine
from harklet_core.arrays import Ints
from harklet_core.encoder import FILTER_TAPS, INPUT_BLOCK_SIZE, Encoder, TemporalFilters

_FILTER_LAYOUT = np.dtype(
    [("weights", "i1", FILTER_TAPS - 1), ("shift", "u1"), ("newest_weight", "i1"), ("bias", "=i2")]
)


def compute_row_constants(affine: Affine) -> Ints:
    """Return 32 * bias + shift for each row of `affine`, where the bias includes the rounding term 2**(shift - 1)."""
    constants: Ints = 32 * (affine.biases + (1 << affine.shifts >> 1)) + affine.shifts
    return constants


def group_rows(affine: Affine) -> Iterator[tuple[Ints, Ints]]:
    """Yield the constants and the weights of each group of ROWS_PER_TILE rows of `affine`.

    The weights have the shape (inputs, ROWS_PER_TILE). Rows and inputs are padded with zeros.
    """
    padding_row_count = -affine.row_count % ROWS_PER_TILE
    weights = np.pad(affine.weights, ((0, padding_row_count), (0, -affine.input_count % INPUT_BLOCK_SIZE)))
    constants = np.pad(compute_row_constants(affine), (0, padding_row_count)).reshape(-1, ROWS_PER_TILE)
    return zip(constants, weights.reshape(len(constants), ROWS_PER_TILE, -1).swapaxes(1, 2), strict=True)


def build_filter_records(filters: TemporalFilters) -> NDArray[Any]:
    """Return a record with the layout of kws_filter_t for each channel of `filters`."""
    columns = [filters.weights[:, :-1], filters.shifts, filters.weights[:, -1], filters.biases]
    return np.rec.fromarrays(columns, _FILTER_LAYOUT)


def serialize_host_weights(encoder: Encoder) -> bytes:
    """Return the kws_weights_t of `encoder` for a little-endian host, in the order of templates/host_tiles.h.j2."""
    chunks = []
    for layer in encoder.layers:
        for constants, weights in group_rows(layer.affine):
            chunks += [weights.T.astype(np.int8).tobytes(), constants.astype("<i4").tobytes()]
    chunks += [build_filter_records(layer.filters).tobytes() for layer in encoder.layers if layer.filters]
    return b"".join(chunks)
