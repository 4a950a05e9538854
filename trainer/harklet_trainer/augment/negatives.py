"""Negative examples: audio that a model must reject, made from the background sources and from the commands."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import fft

from harklet_core.arrays import Floats
from harklet_core.head import BACKGROUND
from harklet_trainer.augment.background_sources import (
    BackgroundSources,
    choose_item,
    compute_peak_rms,
    draw_excerpt,
    fade_edges,
)
from harklet_trainer.utterance import Utterance

SPLICE_RMS = 1000
"""The level to which speech is normalized before it is spliced, so that its pieces match."""


@dataclass(frozen=True)
class NegativeWeights:
    """The relative frequency of the negatives from each `draw_` method of NegativeSampler.

    They were set by hand, and no script refits them.
    """

    speech: float = 4
    syllables: float = 4
    non_keyword: float = 2
    """The maximum. With few non-keywords in the sources, each adds 1/50."""
    noise: float = 1.2
    burst: float = 0.3
    breath: float = 0.4
    tones: float = 0.4
    reversed_word: float = 0.7
    spliced_word: float = 1.5
    partial_word: float = 1
    spliced_speech: float = 0.7


WEIGHTS = NegativeWeights()


class NegativeSampler:
    """Draws negative examples from `sources`, and from pieces of the `utterances` of commands, within their boundaries.

    Those pieces have the speakers and the microphone of the commands, so a model can't learn to reject by either.
    `isolated_utterances` are those of the commands that are valid only with silence on both sides.

    The methods that return Floats return a waveform at the sample rate of `sources`.
    """

    def __init__(
        self,
        utterances: Sequence[Utterance],
        sources: BackgroundSources,
        rng: Generator,
        isolated_utterances: Sequence[Utterance] = (),
    ) -> None:
        self.sources, self.rng, self.rate = sources, rng, sources.rate
        self._utterances, self._isolated_utterances = utterances, isolated_utterances
        self._weights: dict[Callable[[], Floats], float] = {
            self.draw_speech: WEIGHTS.speech,
            self.draw_syllables: WEIGHTS.syllables,
            self.draw_non_keyword: min(WEIGHTS.non_keyword, len(sources.non_keywords) / 50),
            self.draw_noise: WEIGHTS.noise,
            self.draw_burst: WEIGHTS.burst,
            self.draw_breath: WEIGHTS.breath,
            self.draw_tones: WEIGHTS.tones,
        }
        if utterances:
            self._weights |= {
                self.draw_reversed_word: WEIGHTS.reversed_word,
                self.draw_spliced_word: WEIGHTS.spliced_word,
                self.draw_partial_word: WEIGHTS.partial_word,
                self.draw_spliced_speech: WEIGHTS.spliced_speech,
            }
        if isolated_utterances:
            self._weights[self.draw_embedded_word] = len(isolated_utterances) / len(utterances)

    def draw_utterance(self) -> Utterance:
        """Return a negative of a random kind, as an utterance without words."""
        cumulative_weights = np.cumsum(list(self._weights.values()))
        index = np.searchsorted(cumulative_weights, self.rng.random() * cumulative_weights[-1])
        return build_negative_utterance(list(self._weights)[index]())

    def draw_speech(self) -> Floats:
        """Return 1.2 to 2 s of background speech."""
        return draw_excerpt(choose_item(self.sources.speech, self.rng), self._draw_length(1.2, 2), self.rng)

    def draw_syllables(self) -> Floats:
        """Return the background speech between two minima of its energy, which resembles an isolated word."""
        audio = draw_excerpt(choose_item(self.sources.speech, self.rng), self.rate, self.rng)
        block_length = self.rate // 50
        energies = audio.reshape(-1, block_length).var(axis=1)
        start = int(np.argmin(energies[:12]))
        min_end = start + self.rng.integers(10, 26)
        end = min_end + np.argmin(energies[min_end : min_end + 10])
        return fade_edges(audio[start * block_length : end * block_length], self.rate)

    def draw_non_keyword(self) -> Floats:
        """Return one of the user's short recordings to ignore."""
        return choose_item(self.sources.non_keywords, self.rng).astype(np.float32)

    def draw_noise(self) -> Floats:
        """Return 0.3 to 1.6 s of noise."""
        recording = choose_item(self.sources.noise, self.rng)
        return fade_edges(draw_excerpt(recording, self._draw_length(0.3, 1.6), self.rng), self.rate)

    def draw_burst(self) -> Floats:
        """Return a burst of decaying noise, like a clap or a knock."""
        length = self._draw_length(0.1, 1)
        envelope = np.geomspace(1, 10 ** self.rng.uniform(-3, 0), length, dtype=np.float32)
        noise = draw_excerpt(choose_item(self.sources.stationary_noise, self.rng), length, self.rng)
        return fade_edges(noise, self.rate) * envelope

    def draw_breath(self) -> Floats:
        """Return band-limited noise with the envelope of a vowel, like breath or wind on the microphone."""
        length, cutoff_hz = self._draw_length(0.25, 1.5), 100 * 2 ** self.rng.uniform(0, 5.5)
        size = fft.next_fast_len(length, real=True)
        frequencies = fft.rfftfreq(size, 1 / self.rate) / cutoff_hz
        gains = frequencies ** self.rng.choice([0, 0, 1]) / (1 + frequencies ** self.rng.uniform(2, 7))
        noise = fft.irfft(gains * fft.rfft(self.rng.standard_normal(size)), size)[:length]
        angles = np.interp(np.linspace(0, 1, length), [0, self.rng.uniform(0.1, 0.7), 1], [0, np.pi / 2, 0])
        return fade_edges(1000 * noise * np.sin(angles) ** self.rng.uniform(0.5, 2.5), self.rate)

    def draw_tones(self) -> Floats:
        """Return one to three notes or chords, like the beeps of an appliance."""
        chords = []
        for _ in range(self.rng.integers(1, 4)):
            length = self._draw_length(0.1, 0.6)
            chord = sum(self._draw_harmonic_tone(length) for _ in range(self.rng.choice([1, 3])))
            chords.append(fade_edges(chord * np.geomspace(1000, self.rng.uniform(10, 1000), length), self.rate))
        return np.concatenate(chords)

    def draw_reversed_word(self) -> Floats:
        """Return a command, reversed in time."""
        return self._draw_word(self._utterances)[::-1]

    def draw_spliced_word(self) -> Floats:
        """Return two or three fragments of commands, spliced together."""
        return self._splice_audio([self._draw_fragment() for _ in range(self.rng.integers(2, 4))])

    def draw_partial_word(self) -> Floats:
        """Return about half of a command, with background speech or silence instead of the other half."""
        word = self._draw_word(self._utterances)
        split = int(len(word) * self.rng.uniform(0.4, 0.6))
        filler = draw_excerpt(choose_item(self.sources.speech, self.rng), max(split, self.rate // 16), self.rng)
        filler *= np.float32(SPLICE_RMS / compute_peak_rms(filler, self.rate) * (self.rng.random() < 0.7))
        return self._splice_audio([word[:split], filler] if self.rng.random() < 0.5 else [filler, word[split:]])

    def draw_spliced_speech(self) -> Floats:
        """Return six to ten fragments of commands, spliced together to resemble continuous speech."""
        return self._splice_audio([self._draw_fragment() for _ in range(self.rng.integers(6, 11))])

    def draw_embedded_word(self) -> Floats:
        """Return a command that needs silence around it, with fragments of speech directly before or after it."""
        count_before, count_after = choose_item([(3, 0), (0, 3), (2, 2)], self.rng)
        fragments = [self._draw_fragment() for _ in range(count_before + count_after)]
        word = self._draw_word(self._isolated_utterances)
        return self._splice_audio([*fragments[:count_before], word, *fragments[count_before:]])

    def _draw_length(self, min_seconds: float, max_seconds: float) -> int:
        return int(self.rng.uniform(min_seconds, max_seconds) * self.rate)

    def _draw_harmonic_tone(self, length: int) -> Floats:
        pitch_hz = 110 * 2 ** self.rng.uniform(0, 4)
        harmonics = np.arange(1, min(self.rng.uniform(2, 14), self.rate / 2 / pitch_hz), dtype=np.float32)
        radians_per_sample = harmonics * np.float32(2 * np.pi * pitch_hz / self.rate)
        phases = np.outer(radians_per_sample, np.arange(length, dtype=np.float32))
        tone: Floats = (self.rng.random(len(harmonics), np.float32) / harmonics) @ np.sin(phases)
        return tone

    def _draw_word(self, utterances: Sequence[Utterance]) -> Floats:
        """Return the speech of one of `utterances`, without DC, padded to at least 100 ms, at the level SPLICE_RMS."""
        utterance = choose_item(utterances, self.rng)
        samples = utterance.samples[max(0, utterance.boundaries[0]) : utterance.boundaries[-1]]
        word = samples.astype(np.float32)
        word -= word.sum() / max(1, len(word))
        if len(word) < self.rate // 10:
            word = np.pad(word, (0, self.rate // 10 - len(word)))
        return word * np.float32(SPLICE_RMS / compute_peak_rms(word, self.rate))

    def _draw_fragment(self) -> Floats:
        """Return a quarter to a half of a command, sometimes reversed in time."""
        word = self._draw_word(self._utterances)
        length = max(self.rate // 16, int(len(word) * self.rng.uniform(0.25, 0.5)))
        start = self.rng.integers(len(word) - length)
        return word[start : start + length][:: -1 if self.rng.random() < 0.4 else 1]

    def _splice_audio(self, pieces: Sequence[Floats]) -> Floats:
        """Return the concatenation of `pieces`, with crossfades of 20 ms."""
        overlap = self.rate // 50
        starts = np.cumsum([0, *(len(piece) - overlap for piece in pieces)])
        audio = np.zeros(starts[-1] + overlap, np.float32)
        for start, piece in zip(starts, pieces, strict=False):
            audio[start : start + len(piece)] += fade_edges(piece, self.rate)
        return audio


def build_negative_utterance(audio: Floats) -> Utterance:
    """Return `audio` as an utterance without words: one BACKGROUND segment, with a peak of half of full scale."""
    samples = (audio * np.float32(16384 / (np.abs(audio).max() + 1e-3))).astype(np.int16)
    return Utterance(samples, (), np.array([0, len(samples)]), np.array([BACKGROUND]))
