"""Synthetic background speech and noise, as audio from a Markov chain over short sequences of spectral envelopes.

The result is a waveform, so it suits any front end. examples/make_background.py fits the two bundled models.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
import soxr
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft, ndimage
lazy from sklearn.cluster import MiniBatchKMeans

from harklet_core.arrays import Floats, Ints
from harklet_core.audio import Samples, to_samples
from harklet_trainer.archive import decode_archive, encode_archive, read_asset

SAMPLE_RATE, WINDOW_LENGTH, HOP_LENGTH = 16000, 512, 256
BAND_COUNT, CEPSTRUM_COUNT = 48, 24
FRAMES_PER_UNIT = 5
SUCCESSOR_COUNT = 24
"""The number of most frequent successors that are stored for each unit."""
VOICING_WEIGHT = 8
"""The factor that brings the voicing, which is from 0 to 1, to the scale of the cepstra for clustering."""

_BAND_CENTERS_HZ = np.geomspace(700 + 60, 700 + SAMPLE_RATE / 2, BAND_COUNT) - 700
_MEL_BANK = np.array(
    [np.interp(fft.rfftfreq(WINDOW_LENGTH, 1 / SAMPLE_RATE), _BAND_CENTERS_HZ, row) for row in np.eye(BAND_COUNT)],
    np.float32,
)
_HANN_WINDOW = np.hanning(WINDOW_LENGTH + 1)[:-1].astype(np.float32)


@dataclass(frozen=True, eq=False)
class SpectralMarkovModel:
    """A Markov chain over units. A unit is a diagonal Gaussian over FRAMES_PER_UNIT frames of cepstra and voicing."""

    means: Floats
    """Of shape (unit, frame, CEPSTRUM_COUNT + 1). The last column is the voicing."""
    deviations: Floats
    """The standard deviation of each column in each unit, pooled over the unit's frames."""
    successors: Ints
    """For each unit, the indices of the units that may follow it."""
    transition_counts: Floats
    """How often each of the `successors` followed in the training audio."""


def fit_markov_model(recordings: Sequence[Samples], unit_count: int) -> SpectralMarkovModel:
    """Return a model of at most `unit_count` units, by k-means clustering of `recordings` at SAMPLE_RATE."""
    windows_by_recording = [
        np.lib.stride_tricks.sliding_window_view(_analyze_frames(samples), (FRAMES_PER_UNIT, CEPSTRUM_COUNT + 1))[:, 0]
        for samples in recordings
    ]
    windows = np.concatenate(windows_by_recording)
    labels = MiniBatchKMeans(unit_count, batch_size=4096, random_state=0).fit_predict(windows.reshape(len(windows), -1))
    units, labels = np.unique(labels, return_inverse=True)
    counts = np.full((len(units), len(units)), 1e-3)
    for sequence in np.split(labels, np.cumsum([len(part) for part in windows_by_recording])[:-1]):
        np.add.at(counts, (sequence[:-FRAMES_PER_UNIT], sequence[FRAMES_PER_UNIT:]), 1)
    successors = np.argsort(-counts, kind="stable")[:, :SUCCESSOR_COUNT]
    clusters = [windows[labels == unit] for unit in range(len(units))]
    means = np.array([cluster.mean(axis=0) for cluster in clusters])
    deviations = np.array([np.sqrt(cluster.var(axis=0).mean(axis=0)) for cluster in clusters])
    return SpectralMarkovModel(means, deviations, successors, np.take_along_axis(counts, successors, axis=1))


def serialize_markov_model(model: SpectralMarkovModel) -> bytes:
    """Return the contents of an asset that `load_markov_model` can read. It stores all arrays as float16."""
    arrays = {
        "means": model.means,
        "deviations": model.deviations,
        "successors": model.successors,
        "odds": model.transition_counts,
    }
    return encode_archive({key: array.astype(np.float16) for key, array in arrays.items()}, {})


@cache
def load_markov_model(kind: Literal["speech", "noise"]) -> SpectralMarkovModel:
    """Return the bundled model of this `kind` of background."""
    arrays = decode_archive(read_asset(f"background-{kind}.npz"))
    return SpectralMarkovModel(
        means=arrays["means"].astype(np.float32),
        deviations=arrays["deviations"].astype(np.float32),
        successors=arrays["successors"].astype(np.int64),
        transition_counts=arrays["odds"].astype(np.float32),
    )


def synthesize_background(model: SpectralMarkovModel, seconds: float, rate: int, rng: Generator) -> Samples:
    """Return about `seconds` of audio at `rate` Hz in one random voice, with a peak of half of full scale.

    This is source-filter synthesis: a mix of pulses and noise, shaped by the envelopes on a random path in `model`.
    """
    path = _draw_path(model, int(seconds * SAMPLE_RATE / HOP_LENGTH / FRAMES_PER_UNIT), rng)
    frames = ndimage.gaussian_filter1d(model.means[path].reshape(-1, CEPSTRUM_COUNT + 1), 0.6, axis=0)
    deviations = np.repeat(model.deviations[path], FRAMES_PER_UNIT, axis=0)
    frames += 0.9 * deviations * _generate_smooth_noise(frames.shape, 2.5, rng)
    envelopes = np.exp(fft.idct(frames[:, :CEPSTRUM_COUNT], n=BAND_COUNT, norm="ortho") @ _MEL_BANK / 2)
    voicing = np.clip(3 * (frames[:, CEPSTRUM_COUNT:] / VOICING_WEIGHT - 0.25), 0, 1)
    voiced_fractions = voicing * np.linspace(1, 0.6, WINDOW_LENGTH // 2 + 1)  # Higher bins are less periodic.

    pitch_hz = rng.uniform(85, 240) * np.exp(0.15 * _generate_smooth_noise((len(frames) + 1,), 10, rng))
    cycles_per_sample = np.repeat(pitch_hz / SAMPLE_RATE, HOP_LENGTH)
    impulses = np.diff(np.floor(np.cumsum(cycles_per_sample)), prepend=0)
    pulses = ((impulses - cycles_per_sample) / np.sqrt(cycles_per_sample)).astype(np.float32)
    noise = rng.standard_normal(len(pulses), np.float32)
    excitation = _compute_stft(pulses) * np.sqrt(voiced_fractions)
    excitation += _compute_stft(noise) * np.sqrt(1 - voiced_fractions)
    excitation *= envelopes
    windows = fft.irfft(excitation.astype(np.complex64))
    audio = soxr.resample((windows[1:, :HOP_LENGTH] + windows[:-1, HOP_LENGTH:]).ravel(), SAMPLE_RATE, rate, "LQ")
    return to_samples(audio / (2 * np.abs(audio).max()))


def _draw_path(model: SpectralMarkovModel, transition_count: int, rng: Generator) -> list[int]:
    """Return the units of a random walk through `model`, from a uniformly drawn first unit."""
    cumulative_counts = np.cumsum(model.transition_counts, axis=1)
    path = [int(rng.integers(len(cumulative_counts)))]
    for draw in rng.random(transition_count):
        counts = cumulative_counts[path[-1]]
        path.append(model.successors[path[-1], counts.searchsorted(draw * counts[-1])])
    return path


def _compute_stft(audio: Floats) -> NDArray[np.complexfloating]:
    frames = np.lib.stride_tricks.sliding_window_view(audio, WINDOW_LENGTH)[::HOP_LENGTH]
    spectra: NDArray[np.complexfloating] = fft.rfft(frames * _HANN_WINDOW)
    return spectra


def _analyze_frames(samples: Samples) -> Floats:
    """Return each frame's cepstra, relative to the 90th percentile of the recording's level, and then its voicing.

    The voicing is the peak of the normalized autocorrelation for a pitch of 80 to 400 Hz, times VOICING_WEIGHT.
    """
    power = np.abs(_compute_stft(samples.astype(np.float32))) ** 2
    bands = power @ _MEL_BANK.T / _MEL_BANK.sum(axis=1)
    log_bands = np.log(bands / (np.quantile(bands.mean(axis=1), 0.9) + 1) + 1e-7)
    autocorrelation = fft.irfft(power)
    voicing = autocorrelation[:, SAMPLE_RATE // 400 : SAMPLE_RATE // 80].max(axis=1) / (autocorrelation[:, 0] + 1)
    return np.column_stack([fft.dct(log_bands, norm="ortho")[:, :CEPSTRUM_COUNT], VOICING_WEIGHT * voicing])


def _generate_smooth_noise(shape: tuple[int, ...], smoothing_frames: float, rng: Generator) -> Floats:
    """Return noise of unit variance, smoothed along axis 0 by a Gaussian of deviation `smoothing_frames`."""
    noise: Floats = ndimage.gaussian_filter1d(rng.standard_normal(shape, np.float32), smoothing_frames, axis=0)
    noise *= (2 * np.pi**0.5 * smoothing_frames) ** 0.5
    return noise
