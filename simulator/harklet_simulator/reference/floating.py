"""The floating-point backend: each arithmetic stage by its textbook definition.

Results have the units of the C, such as Q8 or Q5, but are not rounded.
"""

import numpy as np

from harklet_codegen.front_end_maps import build_mel_bank, filter_upper_band
from harklet_codegen.front_end_maps import compute_cepstra as compute_cepstra
from harklet_codegen.front_end_maps import compute_complex_spectra as compute_complex_spectra
from harklet_codegen.tables import compute_subtraction_gain
from harklet_core.affine import Affine
from harklet_core.arrays import Floats, Ints
from harklet_core.encoder import FEATURE_NORM, MAX_FEATURE, TemporalFilters
from harklet_core.frontend import BAND_FLOOR_LOG2, BAND_RANGE_LOG2, FrontEnd
from harklet_core.head import SCORE_UNIT, SQUARE_SHIFT
from harklet_core.mixtures import combine_densities
from harklet_simulator.reference.floating_beamformer import compute_beam_spectra as compute_beam_spectra


def compute_power_spectra(front_end: FrontEnd, frames: Ints) -> Floats:
    """Return a row for each of `frames`: the power of each bin below the Nyquist frequency, then an exponent of 0.

    Full scale is 1.
    """
    bins = compute_complex_spectra(front_end, frames)
    return np.column_stack([bins[:, :-1:2] ** 2 + bins[:, 1::2] ** 2, bins[:, -1]])


def compute_log_mel_bands(front_end: FrontEnd, spectra: Floats) -> Floats:
    """Return 256 log2 of each mel band's power, for each row of `spectra` from `compute_power_spectra`."""
    bands = spectra[:, :-1] * 2.0 ** spectra[:, -1:] @ build_mel_bank(front_end).T
    floors = np.maximum(bands.max(axis=1, keepdims=True) / 2**BAND_RANGE_LOG2, 2.0**BAND_FLOOR_LOG2)
    log_bands: Floats = 256 * np.log2(np.maximum(bands, floors))
    return log_bands


def suppress_noise(front_end: FrontEnd, bands: Floats) -> Floats:
    """Return the log mel `bands` after spectral subtraction of each band's lower envelope."""
    trackers, noise_floors = front_end.trackers, np.empty_like(bands)
    noise_floor = bands[:1] - trackers.noise_start_q8
    for frame, levels in enumerate(bands):
        noise_floors[frame] = noise_floor
        noise_floor = noise_floor + np.minimum((levels - noise_floor) / 4, trackers.noise_rise_q8)
    denoised: Floats = bands + 256 * np.log2(compute_subtraction_gain(2 ** ((bands - noise_floors) / 256)))
    return denoised


def compute_upper_band_levels(frames: Ints, highest_bands: Floats) -> Floats:
    """Return 64 log2 of the power above 4 kHz in each of `frames`, relative to its mel band in `highest_bands`.

    The power is estimated from the magnitude of every eighth filtered sample.
    """
    powers = np.maximum(abs(filter_upper_band(frames)).sum(axis=1, keepdims=True), 1) ** 2 / 2**35
    levels: Floats = 64 * np.log2(powers) - highest_bands / 4
    return levels.clip(-1024, 1024)


def apply_filters(filters: TemporalFilters, history: Floats) -> Floats:
    """Return the depthwise convolution of `history`, whose axes are the step, the tap and the channel.

    It is rounded down as in the C. No traced stage holds it, so a comparison with the fixed-point backend could not
    separate that rounding error from the layer's.
    """
    outputs: Floats = np.floor(np.einsum("stc,ct->sc", history, filters.dequantize()[0])) + filters.biases
    return outputs


def normalize_length(features: Floats) -> Floats:
    """Return each row of `features` scaled to an L2 norm of FEATURE_NORM. A row near zero stays shorter."""
    scaled: Floats = FEATURE_NORM * features / np.sqrt(16 + (features**2).sum(axis=1, keepdims=True))
    return scaled


def apply_affine(affine: Affine, inputs: Floats) -> Floats:
    """Return `affine`, with dequantized weights, applied to each row of `inputs`."""
    weights, biases = affine.dequantize()
    outputs: Floats = inputs @ weights.T + biases
    return outputs


def apply_cmvn(features: Floats, normalizes_variance: bool) -> Floats:
    """Return `features` less each column's mean.

    With `normalizes_variance`, each column is scaled to a standard deviation of 256, by a gain of at most 64.
    """
    centered = features - features.mean(axis=0)
    normalized: Floats = centered * (256 / np.maximum(features.std(axis=0), 4) if normalizes_variance else 1)
    return normalized.clip(-MAX_FEATURE, MAX_FEATURE)


def compute_squares(features: Floats) -> Floats:
    """Return the squares of `features`, divided by 2**SQUARE_SHIFT. They are the input of the quadratic term."""
    squares: Floats = features.astype(np.float64) ** 2 / 2**SQUARE_SHIFT
    return squares


def sum_mixtures(densities: Floats, sizes: Ints) -> Floats:
    """Return the log-sum-exp of each mixture's `densities`, in Q5 nats. Mixture i has the next `sizes[i]` columns."""
    return SCORE_UNIT * combine_densities(densities / SCORE_UNIT, sizes)[0]
