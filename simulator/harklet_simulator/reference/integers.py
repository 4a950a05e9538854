"""Integer helpers of the fixed-point stages. A complex array has the real and imaginary parts on its last axis."""

import numpy as np

from harklet_core.arrays import Ints

CONJUGATE = np.array([1, -1])
"""Multiplying a complex array by this conjugates it."""
_POWERS_OF_TWO = 1 << np.arange(1, 40)


def floor_log2(values: Ints) -> Ints:
    """Return the index of the highest set bit of each of `values`, which are below 2**40, or 0 for a value below 1."""
    return np.searchsorted(_POWERS_OF_TWO, values, side="right")


def multiply_complex(a: Ints, b: Ints) -> Ints:
    """Return the exact elementwise product of the complex arrays `a` and `b`."""
    a_real, a_imag, b_real, b_imag = a[..., 0], a[..., 1], b[..., 0], b[..., 1]
    return np.stack([a_real * b_real - a_imag * b_imag, a_real * b_imag + a_imag * b_real], axis=-1)


def wrap_to_int32(value: int) -> int:
    """Return `value` modulo 2**32 as a signed integer, which is how a trace stores the C's 32-bit values."""
    return (value + (1 << 31)) % (1 << 32) - (1 << 31)
