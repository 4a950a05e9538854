"""The encoders' MFCC front end in JAX. Its matrices come from `harklet_codegen.front_end_maps`."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

FRAME_SAMPLES, HOP_SAMPLES = 480, 320
FRAME_WIDTH = 16
"""The number of values in a frame: 14 cepstra, the level above 4 kHz, and the change in c0."""


class FrontEndMatrices(NamedTuple):
    """The linear maps, each with one row for each input, and the constants of level normalization in Q5."""

    dft: Array
    dft_8khz: Array
    mel_bank: Array
    dct: Array
    upper_band: Array
    peak_decay: Array
    onset: Array
    level_range: Array


def _multiply_exactly(left: Array, right: Array) -> Array:
    """Return the product in full float32. A GPU's default precision has rounding errors above the weak bands."""
    return jnp.matmul(left, right, precision=jax.lax.Precision.HIGHEST)


def compute_cepstra(matrices: FrontEndMatrices, frames: Array, is_8khz: Array | None = None) -> Array:
    """Return the cepstra and the upper band's level for `frames` of shape (batch, time, FRAME_SAMPLES) at int16 scale.

    The examples where `is_8khz` is true are analyzed as an 8 kHz device would. They must hold nothing above 4 kHz.
    """
    bins = _multiply_exactly(frames, matrices.dft)
    if is_8khz is not None:
        bins = jnp.where(is_8khz[:, None, None], _multiply_exactly(frames[..., ::2], matrices.dft_8khz), bins)
    bands = _multiply_exactly(bins[..., ::2] ** 2 + bins[..., 1::2] ** 2, matrices.mel_bank)
    log_bands = jnp.log(jnp.maximum(bands, jnp.maximum(bands.max(-1, keepdims=True) / 2**17, 2**-30)))
    magnitude = jnp.maximum(jnp.abs(_multiply_exactly(frames, matrices.upper_band)).sum(-1, keepdims=True), 1)
    upper_level = jnp.clip(64 * (2 * jnp.log2(magnitude) - 35 - log_bands[..., -1:] / math.log(2)), -1024, 1024)
    if is_8khz is not None:
        upper_level = jnp.where(is_8khz[:, None, None], 0, upper_level)
    return jnp.concatenate([_multiply_exactly(log_bands, matrices.dct), upper_level], -1)


def normalize_level(matrices: FrontEndMatrices, cepstra: Array) -> Array:
    """Return the encoder's input frames: c0 is measured from its decaying peak, and its change is appended."""
    c0 = cepstra[..., 0]
    decay = matrices.peak_decay * jnp.arange(c0.shape[1])
    level = jnp.maximum(c0 - (jax.lax.cummax(c0 + decay, 1) - decay), -matrices.level_range)
    change = jnp.clip(jnp.diff(c0, axis=1, prepend=c0[:, :1]), -matrices.level_range, matrices.level_range)
    return jnp.concatenate([level[..., None], cepstra[..., 1:], change[..., None]], -1)
