"""The engine's lookup tables, which the C and the fixed-point reference share. include/tables.h has their formulas."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from harklet_core.arrays import Floats, Ints, round_to_ints
from harklet_core.frontend import FrontEnd
from harklet_core.head import SCORE_UNIT
from harklet_core.microphones import DIRECTIONS_PER_SIDE

# The parameters of spectral subtraction. They are empirical, and no script refits them.
OVERSUBTRACTION = 1.5
"""The factor on the noise estimate, which is a lower envelope and so lies below the noise's mean."""
MIN_SUBTRACTION_GAIN = 0.25
"""The spectral floor, as a ratio of powers."""


def compute_subtraction_gain(snr: Floats) -> Floats:
    """Return the power gain of spectral subtraction for bands whose power is `snr` times their noise estimate."""
    return np.maximum(1 - OVERSUBTRACTION / snr, MIN_SUBTRACTION_GAIN)


LOG2_FRACTIONS_Q8 = np.minimum(round_to_ints(256 * np.log2(1 + (np.arange(64) + 0.5) / 64)), 255)
LOG_ADD_Q5 = np.trim_zeros(round_to_ints(SCORE_UNIT * np.log1p(np.exp(-np.arange(256) / SCORE_UNIT))))
NOISE_ATTENUATIONS_Q6 = round_to_ints(-64 * np.log2(compute_subtraction_gain(2 ** ((np.arange(128) + 0.5) / 16))))
UNIT_CIRCLE_Q14 = round_to_ints(2**14 * np.cos(2 * np.pi * np.arange(256) / 256))
DIRECTION_DEGREES = round_to_ints(
    np.degrees(np.arcsin(np.arange(-DIRECTIONS_PER_SIDE, DIRECTIONS_PER_SIDE + 1) / DIRECTIONS_PER_SIDE))
)
RECIPROCALS_Q15 = round_to_ints(2**15 / (1 + (np.arange(64) + 0.5) / 64))


@dataclass(frozen=True, eq=False)
class FrontEndTables:
    """The tables that depend on the front end's settings. A complex table has rows of a real and an imaginary part.

    The arrays are those of the firmware's include/tables.h. `group_size` is KWS_FFT_GROUP, and `phase_slope_q20` is
    KWS_PHASE_SLOPE_Q20.
    """

    window_q8: Ints
    group_size: int
    twiddles_q15: Ints
    split_twiddles_q14: Ints
    mel_edges: Ints
    mel_slopes_q8: Ints
    cosines_q14: Ints
    phase_slope_q20: int


def compute_max_phase_slope(front_end: FrontEnd) -> float:
    """Return the phase difference between the microphones of `front_end` for a source at 90 degrees.

    The unit is cycles per FFT bin. It is 0 with one microphone.
    """
    return front_end.array.seconds_apart * front_end.fft_rate / front_end.fft_size if front_end.array else 0


def compute_mel_edges_hz(front_end: FrontEnd) -> Floats:
    """Return the lower edge of the first mel band of `front_end`, each band's center, and the last band's upper edge.

    The frequencies are in Hz, evenly spaced on HTK's mel scale.
    """
    edges_hz: Floats = np.geomspace(700 + front_end.low_hz, 700 + front_end.high_hz, front_end.mels + 2) - 700
    return edges_hz


@cache
def build_front_end_tables(front_end: FrontEnd) -> FrontEndTables:
    """Return the tables of `front_end`. The result is cached, so its arrays must not be modified."""
    point_count = front_end.fft_size // 2
    twiddles = np.exp(-2j * np.pi * np.outer(np.arange(point_count // 4), [1, 2, 3]).ravel() / point_count)
    split_twiddles = 1j * np.exp(-1j * np.pi * np.arange(1, point_count // 2 + 1) / point_count)

    edge_bins = compute_mel_edges_hz(front_end) * front_end.fft_size / front_end.fft_rate
    edges = np.ceil(edge_bins).astype(np.int64)
    slopes = np.interp(np.arange(edges[-1]), edge_bins, np.arange(len(edge_bins))) % 1

    return FrontEndTables(
        window_q8=np.minimum(round_to_ints(256 * np.hamming(front_end.window_length)), 255),
        group_size=1 << 2 * ((point_count.bit_length() - 2) // 2),
        twiddles_q15=_quantize_complex_q15(twiddles),
        split_twiddles_q14=_quantize_complex_q15(split_twiddles / 2),
        mel_edges=edges,
        mel_slopes_q8=np.minimum(round_to_ints(256 * slopes), 255),
        cosines_q14=round_to_ints(2**14 * np.log(2) * _compute_folded_cosines(front_end)),
        phase_slope_q20=round(2**20 * compute_max_phase_slope(front_end) / DIRECTIONS_PER_SIDE),
    )


def _quantize_complex_q15(values: NDArray[np.complex128]) -> Ints:
    """Return a row with the real and the imaginary part of each of `values`, in Q15."""
    return np.clip(round_to_ints(32768 * np.column_stack([values.real, values.imag])), -32767, 32767)


def _compute_folded_cosines(front_end: FrontEnd) -> Floats:
    """Return the first half of each row of the orthonormal DCT-II, padded to an even length.

    Folding adds the middle band of an odd count to itself, so its column is halved.
    """
    mel_count = front_end.mels
    band_centers = np.arange((mel_count + 1) // 2) + 0.5
    cosines: Floats = np.cos(np.pi * np.outer(np.arange(front_end.cepstra), band_centers) / mel_count)
    cosines[0] /= np.sqrt(2)
    cosines[:, mel_count // 2 :] /= 2
    return np.pad(cosines * (2 / mel_count) ** 0.5, ((0, 0), (0, cosines.shape[1] % 2)))
