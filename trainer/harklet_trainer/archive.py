"""The file format of the trainer's bundled assets: compressed NumPy archives, in which large matrices are quantized."""

import io
from collections.abc import Mapping
from importlib import resources
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harklet_core.arrays import Floats


def encode_archive(exact_arrays: Mapping[str, NDArray[Any]], quantized_matrices: Mapping[str, Floats]) -> bytes:
    """Return the contents of a .npz file that holds these arrays under their keys.

    `exact_arrays` are stored unchanged. Each of `quantized_matrices` is stored as int8, with one scale for each row
    under the key KEY_scales.
    """
    arrays = dict(exact_arrays)
    for key, matrix in quantized_matrices.items():
        scales = np.abs(matrix).max(axis=1, keepdims=True) / 127 + np.float32(1e-12)
        arrays |= {key: np.rint(matrix / scales).astype(np.int8), f"{key}_scales": scales}
    file = io.BytesIO()
    np.savez_compressed(file, allow_pickle=False, **arrays)
    return file.getvalue()


def decode_archive(content: bytes) -> dict[str, NDArray[Any]]:
    """Return the arrays in `content`, which `encode_archive` made, with the quantized matrices dequantized."""
    with np.load(io.BytesIO(content)) as file:
        keys = [key for key in file if not key.endswith("_scales")]
        return {key: file[key] * file[f"{key}_scales"] if f"{key}_scales" in file else file[key] for key in keys}


def read_asset(file_name: str) -> bytes:
    """Return the contents of the file `file_name` in this package's assets directory."""
    return (resources.files("harklet_trainer") / "assets" / file_name).read_bytes()
