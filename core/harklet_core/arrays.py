"""Type aliases and helpers for NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from harklet_core.errors import require, require_range

Ints = NDArray[np.int64]
Floats = NDArray[np.floating[Any]]


def round_to_ints(values: ArrayLike) -> Ints:
    """Return `values` rounded to the nearest integers, with ties to even."""
    return np.asarray(np.round(np.asarray(values)), np.int64)


def validate_array(values: Ints, shape: tuple[int, ...], minimum: int, maximum: int, name: str) -> None:
    """Raise HarkletError, naming the array `name`, unless `values` has `shape` and lies within `minimum`..`maximum`."""
    require(values.shape == shape, f"{name} must have the shape {shape}, got {values.shape}")
    if values.size:
        for extreme in values.min(), values.max():
            require_range(name, extreme.item(), minimum, maximum)
