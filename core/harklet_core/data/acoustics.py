"""Model-independent spectral measurements of a recording."""

import numpy as np
from numpy.typing import NDArray

from harklet_core.audio import Samples
from harklet_core.energy import FRAMES_PER_SECOND, compute_frame_levels, reshape_into_frames

PATTERN_FRAME_COUNT = 24
PATTERN_BAND_EDGES_HZ = np.geomspace(500, 4200, 13) - 400
"""Twelve bands from 100 to 3,800 Hz, about evenly spaced on the mel scale."""


def compute_spectral_pattern(samples: Samples, rate: int) -> NDArray[np.float64]:
    """Return a coarse log spectrogram of the speech in `samples` at `rate` Hz, as a vector of unit length.

    The active frames are resampled to PATTERN_FRAME_COUNT, and the mean of each band and of each frame is removed. So
    the dot product of two patterns is a correlation that ignores the speaking rate, the gain and the microphone.
    """
    hop_length = rate // FRAMES_PER_SECOND
    window_length = 3 * hop_length
    padded = np.pad(samples, (hop_length, window_length), mode="edge")
    levels = compute_frame_levels(padded, rate)[1:-2]
    active_indices = np.flatnonzero(levels >= max(levels.max() - 25, (levels.max() + 3 * levels.min()) / 4))
    frame_indices = active_indices[np.linspace(0, len(active_indices) - 1, PATTERN_FRAME_COUNT).round().astype(int)]
    frames = padded[frame_indices[:, None] * hop_length + np.arange(window_length)].astype(np.float64)
    power = np.abs(np.fft.rfft((frames - frames.mean(axis=1, keepdims=True)) * np.hanning(window_length))) ** 2
    edge_bins = (PATTERN_BAND_EDGES_HZ * 3 * hop_length / rate).astype(int)
    band_power = np.add.reduceat(power, edge_bins, axis=1)[:, :-1]
    pattern: NDArray[np.float64] = np.log1p(band_power + band_power.max() / 1e5)
    pattern -= pattern.mean(axis=0)
    pattern -= pattern.mean(axis=1, keepdims=True)
    return pattern.ravel() / max(float(np.linalg.norm(pattern)), 1e-6)


def is_narrowband(samples: Samples) -> bool:
    """Return whether `samples` at 16 kHz have energy below 4 kHz but none above, as after upsampling from 8 kHz."""
    fft_size = 256
    frames = reshape_into_frames(samples, fft_size)
    if not len(frames):
        return False
    window = np.blackman(fft_size)
    power = (np.abs(np.fft.rfft(frames * window)) ** 2).mean(axis=0) / (window @ window)
    frequencies = np.fft.rfftfreq(fft_size, 1 / 16000)
    lower_power = power[(frequencies > 2500) & (frequencies < 3500)].mean()
    upper_power = power[(frequencies > 4500) & (frequencies < 7000)].mean()
    quantization_noise = 1 / 12
    return bool(lower_power > 30 * quantization_noise and upper_power < 4 * quantization_noise + lower_power / 1e5)
