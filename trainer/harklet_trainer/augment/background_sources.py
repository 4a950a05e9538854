"""The audio that augmentation mixes in and that a model must reject, and basic operations on such audio."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
from numpy.random import Generator
from scipy import fft

from harklet_core.arrays import Floats
from harklet_core.audio import Samples, to_samples
from harklet_trainer.augment.background_synthesis import load_markov_model, synthesize_background
from harklet_trainer.augment.music import synthesize_music

HELD_OUT_STRIDE = 5
"""Every recording at this interval is held out."""
MAX_NON_KEYWORD_SECONDS = 2.5
"""A recording to ignore is one isolated non-keyword up to this length, and background speech if it is longer."""


@dataclass(frozen=True, eq=False)
class BackgroundSources:
    """Recordings that contain no command, all sampled at `rate` Hz."""

    rate: int
    speech: list[Samples]
    """Background speech, both recorded and synthetic."""
    non_keywords: list[Samples]
    """Isolated words and other short recordings to reject."""
    noise: list[Samples]
    """Noise of any kind, including transients."""
    stationary_noise: list[Samples]
    music: list[Samples]
    recorded_speech: list[Samples]
    """The items of `speech` that are not synthetic."""
    rirs: list[Samples] = field(default_factory=list)
    """Measured room impulse responses."""

    @classmethod
    def from_recordings(
        cls, rate: int, ignore: Sequence[Samples], noise: Sequence[Samples], rng: Generator
    ) -> BackgroundSources:
        """Return the user's recordings to `ignore` and of `noise`, supplemented with synthetic audio of every kind."""
        recorded_speech = select_background_speech(ignore, rate)
        non_keywords = [samples for samples in ignore if rate // 10 < len(samples) <= MAX_NON_KEYWORD_SECONDS * rate]
        all_noise = [samples for samples in noise if len(samples) > rate // 10]
        speech_model, speech_count = load_markov_model("speech"), max(16, 80 - len(recorded_speech))
        noise_model, noise_count = load_markov_model("noise"), max(5, 30 - len(all_noise))
        speech = recorded_speech + [synthesize_background(speech_model, 6, rate, rng) for _ in range(speech_count)]
        all_noise += [synthesize_background(noise_model, 4, rate, rng) for _ in range(noise_count)]
        stationary_noise = [samples for samples in all_noise if _is_stationary(samples)]
        stationary_noise += [_generate_colored_noise(rate, rng) for _ in range(24)]
        music = [synthesize_music(4, rate, rng) for _ in range(16)]
        return cls(rate, speech, non_keywords, all_noise, stationary_noise, music, recorded_speech)

    @classmethod
    def from_stationary_noise(cls, rate: int, rng: Generator) -> BackgroundSources:
        """Return sources that have only synthetic stationary noise, which is fast to generate."""
        noise = [_generate_colored_noise(rate, rng) for _ in range(24)]
        return cls(rate, [], [], noise, noise, [], [])

    def split_held_out(self) -> tuple[BackgroundSources, BackgroundSources]:
        """Return the sources to train on, and those to hold out: one in HELD_OUT_STRIDE of each kind.

        A kind with too few recordings to split is in both results. `recorded_speech` is always split, and `rirs` never.
        """

        def select_side(is_held_out: bool) -> BackgroundSources:
            def select_recordings(recordings: list[Samples], min_count: int = 2 * HELD_OUT_STRIDE) -> list[Samples]:
                return [
                    samples
                    for position, samples in enumerate(recordings, 1)
                    if len(recordings) < min_count or (position % HELD_OUT_STRIDE == 0) == is_held_out
                ]

            return replace(
                self,
                speech=select_recordings(self.speech),
                non_keywords=select_recordings(self.non_keywords),
                noise=select_recordings(self.noise),
                stationary_noise=select_recordings(self.stationary_noise),
                music=select_recordings(self.music),
                recorded_speech=select_recordings(self.recorded_speech, min_count=0),
            )

        return select_side(is_held_out=False), select_side(is_held_out=True)


def select_background_speech(ignore: Sequence[Samples], rate: int) -> list[Samples]:
    """Return the recordings in `ignore`, sampled at `rate` Hz, that are longer than MAX_NON_KEYWORD_SECONDS."""
    return [samples for samples in ignore if len(samples) > MAX_NON_KEYWORD_SECONDS * rate]


def _is_stationary(samples: Samples) -> bool:
    """Return whether the levels of 20 equal parts of `samples` are within 14 dB of each other."""
    levels = [part.std() for part in np.array_split(samples, 20)]
    return bool(min(levels) > max(levels) / 5)


def _generate_colored_noise(rate: int, rng: Generator) -> Samples:
    """Return 4 s of stationary noise with a random smooth spectrum, like that of a fan or of traffic."""
    bin_count = 2 * rate + 1
    knot_log_gains = np.cumsum(rng.normal(rng.uniform(-0.8, 0.2), 0.5, 8))
    gains = np.exp(np.interp(np.arange(bin_count), np.geomspace(bin_count / 100, bin_count, 8), knot_log_gains))
    noise = fft.irfft(gains * np.exp(2j * np.pi * rng.random(bin_count)))
    return to_samples(noise / (8 * noise.std()))


def choose_item[Item](items: Sequence[Item], rng: Generator) -> Item:
    """Return one of `items`, drawn uniformly."""
    return items[int(rng.integers(len(items)))]


def draw_excerpt(samples: Samples, length: int, rng: Generator) -> Floats:
    """Return a float copy of `length` of the `samples`, from a random start. A shorter recording is looped."""
    start = rng.integers(max(1, len(samples) - length))
    excerpt = samples[start : start + length]
    return (excerpt if len(excerpt) == length else np.resize(excerpt, length)).astype(np.float32)


def compute_peak_rms(audio: Floats, rate: int) -> float:
    """Return the highest RMS of any 300 ms of `audio`, which is sampled at `rate` Hz. The result is never 0."""
    block_length = rate // 10
    padding = np.zeros(3 * block_length - len(audio) % block_length, audio.dtype)
    blocks = np.concatenate([audio, padding]).reshape(-1, block_length)
    energies = np.einsum("ij,ij->i", blocks, blocks)
    return float(np.sqrt((energies[:-2] + energies[1:-1] + energies[2:]).max() / (3 * block_length))) + 1e-3


def fade_edges(audio: Floats | Samples, rate: int, milliseconds: int = 20) -> Floats:
    """Return a copy of `audio`, sampled at `rate` Hz, without DC and with a fade of `milliseconds` at each end."""
    result = audio - np.float32(audio.mean())
    ramp = _get_ramp(min(len(audio), rate * milliseconds // 1000))
    result[: len(ramp)] *= ramp
    result[len(audio) - len(ramp) :] *= ramp[::-1]
    return result.astype(np.float32, copy=False)


@lru_cache
def _get_ramp(length: int) -> Floats:
    return np.linspace(0, 1, length, dtype=np.float32)
