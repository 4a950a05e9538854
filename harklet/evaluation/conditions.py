"""Simulated acoustic conditions for evaluation: adjacent speech, noise, a television, music, distance, a child.

The levels and durations here define the test. They are not fitted to data. The peak RMS is that of the loudest
300 ms.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import soxr
from numpy.random import Generator

from harklet_core.arrays import Floats
from harklet_core.audio import Samples, to_samples
from harklet_core.energy import find_active_span
from harklet_trainer.augment.augmentation import build_rir, convolve_rir, generate_decaying_noise
from harklet_trainer.augment.background_sources import (
    BackgroundSources,
    choose_item,
    compute_peak_rms,
    draw_excerpt,
    fade_edges,
)

# The word's peak RMS, relative to full scale.
NORMAL_LEVEL = 10 ** (-26 / 20)
FAINT_LEVEL = 10 ** (-65 / 20)
# Relative to the word's peak RMS.
NOISE_FLOOR_GAIN = 10 ** (-45 / 20)
BACKGROUND_GAIN = 10 ** (-10 / 20)

BACKGROUND_CONTEXT_SECONDS = 10
"""A background is normalized over an excerpt that is this much longer than the part that is used."""
SPEECH_CANDIDATE_COUNT = 4
RT60_SECONDS = 0.7


@dataclass(frozen=True)
class _Mixer:
    """The operations that conditions are built from. Each expects a word with a peak RMS of 1."""

    sources: BackgroundSources
    rng: Generator

    @property
    def speech(self) -> Sequence[Samples]:
        """Recorded background speech if there is any, and otherwise synthetic speech."""
        return self.sources.recorded_speech or self.sources.speech

    def normalize_level(self, audio: Floats) -> Floats:
        """Return `audio` scaled to a peak RMS of 1."""
        return audio / np.float32(compute_peak_rms(audio, self.sources.rate))

    def draw_speech(self) -> Floats:
        """Return 1 s of background speech: of several excerpts, the one with the most energy at both its ends."""
        rate = self.sources.rate
        excerpts = [
            self.normalize_level(fade_edges(draw_excerpt(choose_item(self.speech, self.rng), rate, self.rng), rate))
            for _ in range(SPEECH_CANDIDATE_COUNT)
        ]
        return max(excerpts, key=lambda audio: float(min(audio[: rate // 10].std(), audio[-rate // 10 :].std())))

    def pad_with_silence(self, *parts: Floats) -> Floats:
        """Return `parts` concatenated, after 1.5 s of silence and before 1 s."""
        return np.pad(np.concatenate(parts), (3 * self.sources.rate // 2, self.sources.rate))

    def add_background(self, word: Floats, recordings: Sequence[Samples], is_reverberant: bool = False) -> Floats:
        """Return `word`, padded, plus an excerpt from one of `recordings` at BACKGROUND_GAIN."""
        padded = self.pad_with_silence(word)
        sample_count = len(padded) + BACKGROUND_CONTEXT_SECONDS * self.sources.rate
        excerpt = draw_excerpt(choose_item(recordings, self.rng), sample_count, self.rng)
        background = self.add_reverb(excerpt) if is_reverberant else self.normalize_level(excerpt - excerpt.mean())
        return padded + np.float32(BACKGROUND_GAIN) * background[: len(padded)]

    def add_reverb(self, audio: Floats) -> Floats:
        """Return `audio`, normalized, with reverberation that has twice the energy of the direct path."""
        tail = generate_decaying_noise(round(RT60_SECONDS * self.sources.rate), 1e-3, self.rng)
        return self.normalize_level(convolve_rir(audio, build_rir(tail, 2**0.5)))


CONDITIONS: dict[str, Callable[[_Mixer, Floats], Floats]] = {
    "quiet": lambda mixer, word: mixer.pad_with_silence(word),
    "talk follows": lambda mixer, word: mixer.pad_with_silence(word, mixer.draw_speech()),
    "talk comes first": lambda mixer, word: mixer.pad_with_silence(mixer.draw_speech(), word),
    "steady noise": lambda mixer, word: mixer.add_background(word, mixer.sources.stationary_noise),
    "television": lambda mixer, word: mixer.add_background(word, mixer.speech, is_reverberant=True),
    "music": lambda mixer, word: mixer.add_background(word, mixer.sources.music),
    "far": lambda mixer, word: mixer.pad_with_silence(mixer.add_reverb(word)),
    "faint": lambda mixer, word: mixer.pad_with_silence(word),  # apply_condition lowers its level.
    "child": lambda mixer, word: mixer.pad_with_silence(soxr.resample(word, 5, 4)),  # 25% higher and faster.
}
"""The function that simulates each condition. The names are keys of `harklet eval --json`."""


def apply_condition(name: str, samples: Samples, sources: BackgroundSources, seed: int) -> Samples:
    """Return the word in `samples` in the condition `name`, a key of CONDITIONS, over a faint white noise floor.

    `sources` supplies the background audio and the sample rate. The same `seed` gives the same result.
    """
    start, end = find_active_span(samples, sources.rate)
    margin = sources.rate // 25  # 40 ms
    return apply_condition_untrimmed(name, samples[max(0, start - margin) : end + margin], sources, seed)


def apply_condition_untrimmed(name: str, samples: Samples, sources: BackgroundSources, seed: int) -> Samples:
    """Return the result of `apply_condition` for all of `samples`, which may be several words with pauses."""
    mixer = _Mixer(sources, np.random.default_rng(seed))
    word = mixer.normalize_level(fade_edges(samples, sources.rate, 10))
    audio = CONDITIONS[name](mixer, word)
    audio += np.float32(NOISE_FLOOR_GAIN) * mixer.rng.standard_normal(len(audio), np.float32)
    return to_samples(audio * (FAINT_LEVEL if name == "faint" else NORMAL_LEVEL))
