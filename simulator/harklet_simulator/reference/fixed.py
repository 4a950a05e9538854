"""The fixed-point backend: each arithmetic stage in integer NumPy, bit-exact with the C.

A complex array has the real and imaginary parts on its last axis. Every right shift rounds down. A suffix such as
`_q8` gives the number of fractional bits. docs/fixed-point.md has the range of each value.
"""

import math

import numpy as np

from harklet_codegen.tables import LOG2_FRACTIONS_Q8, LOG_ADD_Q5, NOISE_ATTENUATIONS_Q6, build_front_end_tables
from harklet_core.affine import Affine
from harklet_core.arrays import Ints
from harklet_core.encoder import MAX_FEATURE, TemporalFilters
from harklet_core.frontend import BAND_FLOOR_LOG2, BAND_RANGE_LOG2, FrontEnd
from harklet_core.head import SQUARE_SHIFT
from harklet_simulator.reference.fixed_beamformer import compute_beam_spectra as compute_beam_spectra
from harklet_simulator.reference.integers import CONJUGATE, floor_log2, multiply_complex


def log2_q8(values: Ints) -> Ints:
    """Return log2 of `values` in Q8, from a table of 64 mantissas, or 0 for a value below 1."""
    exponents = floor_log2(values)
    return np.where(values > 0, 256 * exponents + LOG2_FRACTIONS_Q8[(values << 6 >> exponents) & 63], 0)


def compute_power_spectra(front_end: FrontEnd, frames: Ints) -> Ints:
    """Return a row for each of `frames`: the power of each bin below the Nyquist frequency, then log2 of their unit."""
    bins = compute_complex_spectra(front_end, frames)
    return np.column_stack([bins[:, :-1:2] ** 2 + bins[:, 1::2] ** 2, 2 * bins[:, -1]])


def compute_complex_spectra(front_end: FrontEnd, frames: Ints) -> Ints:
    """Return a row for each of `frames`: each bin's real and imaginary part, then log2 of their unit.

    The real FFT is a radix-4 complex FFT of half the size and a split step. Each frame is scaled once, by the sum of
    its magnitudes, so that no stage exceeds 16 bits.
    """
    tables, point_count = build_front_end_tables(front_end), front_end.fft_size // 2
    windowed = np.pad(_apply_window(front_end, frames), ((0, 0), (0, front_end.fft_size - front_end.window_length)))
    magnitude_bounds = 512 + (np.where(windowed < 0, ~windowed, windowed) >> 6).sum(axis=1)
    shifts = (floor_log2(magnitude_bounds + (magnitude_bounds >> 7)) - 8).reshape(-1, 1, 1, 1)

    # The axes of z are the frame, the bin of the partial transform, the index within the group, and the complex part.
    z = _compute_butterflies(windowed.reshape(len(frames), point_count // tables.group_size, tables.group_size, 2))
    z = (z + (1 << shifts >> 1)) >> shifts
    while span := z.shape[2] // 4:
        z = z.reshape(len(z), z.shape[1], 4, span, 2)
        z[:, :, 1:] = multiply_complex(z[:, :, 1:], tables.twiddles_q15.reshape(-1, 3, 1, 2)[::span]) >> 15
        z = _compute_butterflies(z.swapaxes(1, 2)).reshape(len(z), 4 * z.shape[1], span, 2)

    bin_indices = np.arange(1, point_count // 2 + 1)
    lower, mirrored = z[:, bin_indices, 0], z[:, point_count - bin_indices, 0] * CONJUGATE
    even = (lower + mirrored + 4) >> 3
    odd = multiply_complex((lower - mirrored) >> 1, tables.split_twiddles_q14) >> 16
    bins = np.zeros((len(z), point_count, 2), np.int64)
    bins[:, point_count - bin_indices] = (even + odd) * CONJUGATE
    bins[:, bin_indices] = even - odd
    return np.column_stack([bins.reshape(len(z), -1), shifts.ravel() - (23 if front_end.split_band else 26)])


def _apply_window(front_end: FrontEnd, frames: Ints) -> Ints:
    """Return the filtered and windowed `frames`: in Q10 for a split band, and in Q13 otherwise."""
    apply_filter = _filter_lower_band_q2 if front_end.split_band else _apply_preemphasis_q5
    windowed: Ints = apply_filter(front_end, frames) * build_front_end_tables(front_end).window_q8
    return windowed


def _filter_lower_band_q2(front_end: FrontEnd, frames: Ints) -> Ints:
    """Return the band below 4 kHz of `frames`, pre-emphasized, at 8 kHz."""
    taps, decimation = ((1, 2, 1, -1, -2, -1), 2) if front_end.has_upper_band else ((4, -2, -2), 1)
    newest_samples = front_end.frame_length - 1 - decimation * np.arange(front_end.window_length)[::-1]
    return np.array(sum(tap * frames[:, newest_samples - delay] for delay, tap in enumerate(taps)))


def _apply_preemphasis_q5(front_end: FrontEnd, frames: Ints) -> Ints:
    """Return `frames` pre-emphasized and without their DC offset. Two multiplications replace the mean's division."""
    totals = frames.sum(axis=1, keepdims=True) * (32 - front_end.preemphasis_q5)
    reciprocal_q22 = (1 << 22) // front_end.frame_length
    coarse_offsets = (totals >> 14) * reciprocal_q22 >> 8
    offsets = coarse_offsets + ((totals - coarse_offsets * front_end.frame_length) * reciprocal_q22 + (1 << 21) >> 22)
    previous_samples = np.column_stack([frames[:, 0], frames[:, :-1]])
    emphasized: Ints = 32 * frames - front_end.preemphasis_q5 * previous_samples - offsets
    return emphasized


def _compute_butterflies(z: Ints) -> Ints:
    """Return the 2-point or 4-point DFT of `z` along its second axis."""
    if z.shape[1] == 2:
        return np.stack([z[:, 0] + z[:, 1], z[:, 0] - z[:, 1]], axis=1)
    a, b, c, d = z.swapaxes(0, 1)
    rotated = (b - d)[..., ::-1] * CONJUGATE  # -j (b - d)
    return np.stack([a + b + c + d, a - c + rotated, a - b + c - d, a - c - rotated], axis=1)


def compute_upper_band_levels(frames: Ints, highest_bands: Ints) -> Ints:
    """Return log2 of the power above 4 kHz in each of `frames`, in Q6, relative to its mel band in `highest_bands`."""
    taps: Ints = np.array([0, 0, 1, -2, 1, 1, -2, 1])
    magnitudes = abs(frames[:, 16:].reshape(len(frames), -1, 8) @ taps).sum(axis=1, keepdims=True)
    levels: Ints = (2 * log2_q8(magnitudes) - 256 * 35 - highest_bands) >> 2
    return levels.clip(-1024, 1024)


def compute_log_mel_bands(front_end: FrontEnd, spectra: Ints) -> Ints:
    """Return log2 of each mel band's power in Q8, for each row of `spectra` from `compute_power_spectra`.

    The mean rounding noise of the FFT is subtracted. A band is at least 2**BAND_FLOOR_LOG2, and at most BAND_RANGE_LOG2
    below the frame's strongest band.
    """
    tables = build_front_end_tables(front_end)
    powers, exponents = spectra[:, : len(tables.mel_slopes_q8)], spectra[:, -1:]

    def sum_between_edges(values: Ints) -> Ints:
        return np.diff(np.pad(values, ((0, 0), (1, 0))).cumsum(axis=1)[:, tables.mel_edges])

    # Between two edges, one triangle rises and the previous one falls. Large sums are shifted first, to fit in 32 bits.
    totals = sum_between_edges(powers)
    fine_sums = sum_between_edges(powers * tables.mel_slopes_q8) >> 8
    coarse_sums = sum_between_edges((powers >> 8) * tables.mel_slopes_q8)
    rising_sums = np.where(totals >> 24, coarse_sums, fine_sums)
    rounding_noise = (tables.mel_edges[2:] - tables.mel_edges[:-2]) * 3 // 2
    bands = log2_q8(rising_sums[:, :-1] + (totals - rising_sums)[:, 1:] - rounding_noise) + 256 * exponents
    floors = np.maximum(bands.max(axis=1, keepdims=True) - 256 * BAND_RANGE_LOG2, 256 * BAND_FLOOR_LOG2)
    floored: Ints = np.maximum(bands, floors)
    return floored


def suppress_noise(front_end: FrontEnd, bands: Ints) -> Ints:
    """Return the log mel `bands` after spectral subtraction of each band's lower envelope, in Q8."""
    trackers, noise_floors = front_end.trackers, np.empty_like(bands)
    noise_floor = bands[:1] - trackers.noise_start_q8
    for frame, levels in enumerate(bands):
        noise_floors[frame] = noise_floor
        noise_floor = noise_floor + np.minimum((levels - noise_floor) >> 2, trackers.noise_rise_q8)
    denoised: Ints = bands - 4 * NOISE_ATTENUATIONS_Q6[((bands - noise_floors) >> 4).clip(0, 127)]
    return denoised


def compute_cepstra(front_end: FrontEnd, bands: Ints) -> Ints:
    """Return the orthonormal DCT-II of the log mel `bands`, in Q5 nats. It uses the symmetry of the cosines."""
    cosines = build_front_end_tables(front_end).cosines_q14
    lower, upper = bands[:, : cosines.shape[1]], bands[:, ::-1][:, : cosines.shape[1]]
    sums = np.where(np.arange(front_end.cepstra) % 2, (lower - upper) @ cosines.T, (lower + upper) @ cosines.T)
    cepstra: Ints = (sums + (1 << 16)) >> 17
    return cepstra


def apply_affine(affine: Affine, inputs: Ints) -> Ints:
    """Return `affine` applied to each row of `inputs`, rounded to the nearest integer."""
    # NumPy multiplies floats many times faster than integers, and float64 holds these sums exactly.
    sums = np.matmul(inputs, affine.weights.T, dtype=np.float64).astype(np.int64)
    outputs: Ints = (sums + affine.biases + (1 << affine.shifts >> 1)) >> affine.shifts
    return outputs


def apply_filters(filters: TemporalFilters, history: Ints) -> Ints:
    """Return the depthwise convolution of `history`, whose axes are the step, the tap and the channel."""
    outputs: Ints = ((history * filters.weights.T).sum(axis=1) >> filters.shifts) + filters.biases
    return outputs


def normalize_length(features: Ints) -> Ints:
    """Return each row of `features` scaled to an L2 norm of about FEATURE_NORM."""
    energies = 1 + (features**2 >> 4).sum(axis=1, keepdims=True)
    root_bits = floor_log2(energies) // 2
    gains_q11 = np.minimum(np.sqrt((1 << 30) // (energies << 8 >> 2 * root_bits)).astype(np.int64), 2047)
    scaled: Ints = (features * gains_q11 + (4 << root_bits)) >> (root_bits + 3)
    return scaled


def apply_cmvn(features: Ints, normalizes_variance: bool) -> Ints:
    """Return `features` less each column's mean. With `normalizes_variance`, the standard deviation becomes 256."""
    row_count = len(features)
    centered = features - (features.sum(axis=0) + row_count // 2) // row_count
    variances = ((centered**2).sum(axis=0) // row_count).clip(16, 1 << 27).tolist()
    gains_q10 = [(1 << 20) // math.isqrt(16 * variance) if normalizes_variance else 1024 for variance in variances]
    normalized: Ints = (centered * np.array(gains_q10) + 512) >> 10
    return normalized.clip(-MAX_FEATURE, MAX_FEATURE)


def compute_squares(features: Ints) -> Ints:
    """Return the squares of `features`, shifted right by SQUARE_SHIFT. They are the input of the quadratic term."""
    return features**2 >> SQUARE_SHIFT


def sum_mixtures(densities: Ints, sizes: Ints) -> Ints:
    """Return the log-sum-exp of each mixture's `densities`, in Q5 nats. Mixture i has the next `sizes[i]` columns.

    The columns are added one at a time by table lookup, as in the C.
    """
    first_columns, corrections = np.cumsum(sizes) - sizes, np.append(LOG_ADD_Q5, 0)
    sums = densities[:, first_columns]
    for component in range(1, sizes.max()):
        has_component = sizes > component
        partial_sums, addends = sums[:, has_component], densities[:, first_columns[has_component] + component]
        distances = np.minimum(abs(partial_sums - addends), len(LOG_ADD_Q5))
        sums[:, has_component] = np.maximum(partial_sums, addends) + corrections[distances]
    return sums
