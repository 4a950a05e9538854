"""Waveform augmentation of an utterance: speed perturbation, reverberation, background audio and gain."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import soxr
from numpy.random import Generator
from scipy import fft

from harklet_core.arrays import Floats
from harklet_core.audio import to_samples
from harklet_core.parallel import map_in_threads
from harklet_core.progress import Progress
from harklet_trainer.augment.background_sources import BackgroundSources, choose_item, compute_peak_rms, draw_excerpt
from harklet_trainer.utterance import Utterance

ITEMS_PER_CHUNK = 50
"""The number of items that `map_with_rng` computes from one generator. Changing it changes every trained model."""
MAX_RIR_SECONDS = 0.5
"""The length of the longest room impulse response (RIR)."""


@dataclass(frozen=True)
class AugmentationConfig:
    """The settings of `augment_utterance`. The defaults were set by hand, and no script refits them.

    Every utterance gets a noise floor, and at most one of the four backgrounds. A range is (minimum, maximum).
    """

    max_log_speed: float = 0.12
    """The maximum absolute value of the natural log of the speed factor. Resampling changes the pitch and formants."""
    child_probability: float = 0.15
    """The probability of using `child_speed_range` instead, which imitates a child's voice."""
    reverb_probability: float = 0.35
    """The probability of reverberation. Background speech gets its own with the same probability."""
    stationary_noise_probability: float = 0.25
    """The probability of a background of stationary noise."""
    noise_probability: float = 0.07
    """The probability of a background of any noise, including transients."""
    speech_probability: float = 0.15
    """The probability of background speech."""
    music_probability: float = 0.12
    """The probability of background music."""
    streaming_probability: float = 0.6
    """The probability of adding background before and after the utterance. Otherwise it starts at power-on."""
    preceding_sound_probability: float = 0.1
    """The probability of other speech, noise or music that ends shortly before the utterance."""
    clipping_probability: float = 0.04
    """The probability of a gain near or above full scale, which clips."""
    snr_db: tuple[float, float] = (6, 24)
    """The range of the SNR against the background. For background speech, the minimum is 2 dB higher."""
    noise_floor_snr_db: tuple[float, float] = (28, 65)
    """The range of the SNR against the noise floor."""
    child_speed_range: tuple[float, float] = (1.1, 1.35)
    """The range of the speed factor for a child's voice."""
    level_dbfs: tuple[float, float] = (-66, -18)
    """The range of the utterance's RMS level, when it isn't clipped."""


MILD_AUGMENTATION = AugmentationConfig(
    max_log_speed=0.1,
    child_probability=0.05,
    reverb_probability=0.1,
    stationary_noise_probability=0.1,
    noise_probability=0,
    speech_probability=0.03,
    music_probability=0.03,
    preceding_sound_probability=0.03,
    snr_db=(15, 30),
)


def map_with_rng[Result](
    function: Callable[[int, Generator], Result], count: int, rng: Generator, title: str, progress: Progress
) -> list[Result]:
    """Return `function(index, generator)` for each index below `count`, computed as by `map_chunks_with_rng`."""

    def map_chunk(indices: range, chunk_rng: Generator) -> list[Result]:
        return [function(index, chunk_rng) for index in indices]

    chunks = map_chunks_with_rng(map_chunk, count, ITEMS_PER_CHUNK, rng, title, progress)
    return [result for chunk in chunks for result in chunk]


def map_chunks_with_rng[Result](
    function: Callable[[range, Generator], Result],
    count: int,
    chunk_size: int,
    rng: Generator,
    title: str,
    progress: Progress,
) -> list[Result]:
    """Return `function(indices, generator)` for each chunk of `chunk_size` indices below `count`, using all cores.

    Each chunk has its own generator, spawned from `rng`, so the results don't depend on the number of cores.
    `progress` is reported under `title`.
    """
    chunks = [range(first, min(count, first + chunk_size)) for first in range(0, count, chunk_size)]
    jobs = list(zip(chunks, rng.spawn(len(chunks)), strict=True))
    return list(map_in_threads(lambda job: function(*job), jobs, title, progress))


def augment_utterance(
    utterance: Utterance, sources: BackgroundSources, config: AugmentationConfig, rng: Generator
) -> Utterance:
    """Return a random augmentation of `utterance` by `config` and audio from `sources`, with its boundaries moved."""
    rate, draws = sources.rate, iter(rng.random(7).tolist())
    speed = float(np.exp(rng.uniform(-config.max_log_speed, config.max_log_speed)))
    if next(draws) < config.child_probability:
        speed = rng.uniform(*config.child_speed_range)
    speech = utterance.samples - np.float32(utterance.samples.mean())
    if speed != 1:
        speech = soxr.resample(speech, rate * speed, rate, "QQ")
    if next(draws) < config.reverb_probability:
        speech = add_reverb(speech, sources, rng)

    probabilities = (
        config.stationary_noise_probability,
        config.noise_probability,
        config.speech_probability,
        config.music_probability,
    )
    choices = sources.stationary_noise, sources.noise, sources.speech, sources.music, None
    background_recordings = choices[np.searchsorted(np.cumsum(probabilities), next(draws))]
    has_background_speech = background_recordings is sources.speech
    has_preceding_sound = next(draws) < config.preceding_sound_probability
    onset = trailing_length = 0
    if next(draws) < config.streaming_probability or has_preceding_sound or has_background_speech:
        # The VAD needs about a second to adapt to stationary noise.
        max_onset_seconds = 1.5 if background_recordings is sources.stationary_noise else 0.9
        onset = int(rng.uniform(0.5 + 0.3 * has_preceding_sound, max_onset_seconds) * rate)
        trailing_length = int(0.35 * rate)
    length = onset + len(speech) + trailing_length

    # All levels are relative to that of the utterance, which is mixed in at 0 dB.
    mix = draw_excerpt(choose_item(sources.stationary_noise, rng), length, rng)
    mix = _set_level(mix, rate, -rng.uniform(*config.noise_floor_snr_db))
    if background_recordings:
        background = draw_excerpt(choose_item(background_recordings, rng), length, rng)
        if has_background_speech and next(draws) < config.reverb_probability:
            background = add_reverb(background, sources, rng)[:length]
        min_snr_db, max_snr_db = config.snr_db
        mix += _set_level(background, rate, -rng.uniform(min_snr_db + 2 * has_background_speech, max_snr_db))
    if has_preceding_sound:
        recording = choose_item(choose_item((sources.speech, sources.speech, sources.noise, sources.music), rng), rng)
        preceding_sound = draw_excerpt(recording, onset - int(rng.uniform(0.35, 0.6) * rate), rng)
        mix[: len(preceding_sound)] += _set_level(preceding_sound, rate, rng.uniform(-6, 20))
    mix[onset : onset + len(speech)] += _set_level(speech, rate, 0)

    peak = float(np.abs(mix).max()) + 1e-6
    gain = min(_draw_gain(*config.level_dbfs, rng), 1 / peak)
    if next(draws) < config.clipping_probability:
        gain = _draw_gain(-2, 12, rng) / peak
    boundaries = onset + (utterance.boundaries / speed).astype(np.int64)
    return replace(utterance, samples=to_samples(mix * np.float32(gain)), boundaries=boundaries)


def add_reverb(audio: Floats, sources: BackgroundSources, rng: Generator) -> Floats:
    """Return `audio` convolved with a synthetic RIR or, half of the time, with one of any measured `sources.rirs`.

    The reverberant tail of a measured RIR is attenuated at random.
    """
    rate = sources.rate
    if sources.rirs and rng.random() < 0.5:
        measured = choose_item(sources.rirs, rng)
        start = max(0, int(np.abs(measured).argmax()) - 8)
        rir = measured[start : start + int(MAX_RIR_SECONDS * rate)].astype(np.float32)
        tail = rir[rate // 300 :]
        tail *= _draw_gain(-12, 0, rng) * np.geomspace(1, _draw_gain(-50, 0, rng), len(tail), dtype=np.float32)
    else:
        length = int(rng.uniform(0.15, 1) * MAX_RIR_SECONDS * rate)
        tail = generate_decaying_noise(length, 0.018, rng)  # A decay of 35 dB.
        tail[: rng.integers(rate // 800, rate // 80)] = 0
        rir = build_rir(tail, _draw_gain(-12, 6, rng))
    return convolve_rir(audio, rir)


def generate_decaying_noise(length: int, final_gain: float, rng: Generator) -> Floats:
    """Return `length` samples of white noise whose amplitude decays exponentially from 1 to `final_gain`."""
    return rng.standard_normal(length, np.float32) * np.geomspace(1, final_gain, length, dtype=np.float32)


def build_rir(tail: Floats, reverb_gain: float) -> Floats:
    """Return an RIR with a direct path of 1, then the reverberant `tail` with a norm of `reverb_gain`.

    Overwrites `tail`.
    """
    tail *= reverb_gain / np.linalg.norm(tail)
    tail[0] = 1
    return tail


def convolve_rir(audio: Floats, rir: Floats) -> Floats:
    """Return `audio` convolved with `rir`. The result is longer than `audio` by half the length of `rir`."""
    size = fft.next_fast_len(len(audio) + len(rir), real=True)
    reverberant: Floats = fft.irfft(fft.rfft(audio, size) * fft.rfft(rir, size), size)
    return reverberant[: len(audio) + len(rir) // 2]


def _set_level(audio: Floats, rate: int, level_db: float) -> Floats:
    """Scale `audio` in place to a peak RMS of `level_db`, and return it. Audio below an RMS of 1 is not amplified."""
    audio *= np.float32(10 ** (level_db / 20) / max(compute_peak_rms(audio, rate), 1))
    return audio


def _draw_gain(min_db: float, max_db: float, rng: Generator) -> float:
    """Return an amplitude ratio whose value in dB is uniform from `min_db` to `max_db`."""
    return float(10 ** (rng.uniform(min_db, max_db) / 20))
