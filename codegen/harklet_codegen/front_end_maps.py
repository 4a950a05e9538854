"""The linear stages of the front end, defined in floating point.

The float reference applies them, and pretraining converts them to matrices. The integer tables of the C are computed
separately, in `tables`, so that the float reference checks those too.
"""

import numpy as np
import scipy  # Its submodules load on first use.

from harklet_codegen.tables import compute_mel_edges_hz
from harklet_core.arrays import Floats, Ints
from harklet_core.audio import FULL_SCALE
from harklet_core.frontend import FrontEnd

LOWER_BAND_FILTER = np.convolve([1, 2, 1], [1, 0, 0, -1]) / 4
"""The FIR filter of a split-band front end at 16 kHz: DC removal, pre-emphasis, and low-pass before decimation by 2."""


def compute_complex_spectra(front_end: FrontEnd, frames: Ints) -> Floats:
    """Return the DFT of each row of int16 `frames`, after pre-emphasis and a Hamming window, with full scale at 1.

    A row has the real and imaginary parts of each bin below the Nyquist frequency, then a block exponent of 0.
    """
    if front_end.has_upper_band:
        emphasized = _apply_fir(LOWER_BAND_FILTER, frames)[:, 1::2]
    elif front_end.split_band:
        emphasized = _apply_fir(np.array([1, -0.5, -0.5]), frames)
    else:
        centered = frames - frames.mean(axis=1, keepdims=True)
        emphasized = centered - front_end.preemphasis_q5 / 32 * np.column_stack([centered[:, 0], centered[:, :-1]])
    windowed = emphasized[:, -front_end.window_length :] / FULL_SCALE * np.hamming(front_end.window_length)
    spectra: Floats = scipy.fft.rfft(windowed, front_end.fft_size).view(np.float64)[:, :-1]
    spectra[:, -1] = 0
    return spectra


def build_mel_bank(front_end: FrontEnd) -> Floats:
    """Return a row for each mel band: a triangle with a peak of 1, over the bins below the Nyquist frequency."""
    edges_hz = compute_mel_edges_hz(front_end)
    bins_hz = scipy.fft.rfftfreq(front_end.fft_size, 1 / front_end.fft_rate)[:-1]
    return np.array([np.interp(bins_hz, edges_hz[band : band + 3], [0, 1, 0]) for band in range(front_end.mels)])


def compute_cepstra(front_end: FrontEnd, bands: Floats) -> Floats:
    """Return 32 times the orthonormal DCT-II of the natural logs of the band powers. `bands` is 256 log2 of those."""
    cepstra: Floats = 32 * scipy.fft.dct(bands / 256 * np.log(2), norm="ortho")[:, : front_end.cepstra]
    return cepstra


def filter_upper_band(frames: Ints) -> Floats:
    """Return every eighth sample of the band above 4 kHz, from sample 23 on, for each row of 16 kHz `frames`."""
    return _apply_fir(4 * LOWER_BAND_FILTER * (-1) ** np.arange(6), frames)[:, 23::8]


def _apply_fir(taps: Floats, frames: Ints) -> Floats:
    """Return each row of `frames` filtered by `taps`, from a state of zeros. scipy.signal takes a second to import."""
    origin = -(len(taps) // 2)
    filtered: Floats = scipy.ndimage.convolve1d(frames, taps, output=np.float64, mode="constant", origin=origin)
    return filtered
