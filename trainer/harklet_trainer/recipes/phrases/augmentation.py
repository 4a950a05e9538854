"""Augments aligned phrases, generates audio to reject, and converts both into training examples."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from harklet_core.arrays import Floats, Ints
from harklet_core.head import BACKGROUND
from harklet_core.progress import Progress
from harklet_simulator.feature_extractor import FeatureExtractor
from harklet_trainer.augment.augmentation import augment_utterance, map_with_rng
from harklet_trainer.augment.background_sources import BackgroundSources, choose_item, compute_peak_rms
from harklet_trainer.augment.negatives import NegativeSampler, build_negative_utterance
from harklet_trainer.batches import IGNORED_LABEL, Example
from harklet_trainer.hmm.forced_alignment import SILENCE_MIXTURE
from harklet_trainer.recipes.phrases.config import PhraseConfig
from harklet_trainer.utterance import Utterance

MAX_CHUNK_FRAMES = 200
"""A longer speech segment is split into examples of equal length."""
CONTEXT_FRAMES = 24
"""The unlabeled left context of each example that starts within a segment."""
MAX_CONCATENATED_WORDS = 4


class PhraseAugmenter:
    """Generates augmented utterances from the aligned `utterances` and the background audio in `sources`.

    Clips of a single word are concatenated with others of the same speaker, since the words of a phrase are connected.

    A phone model rejects other speech because other phones fit it better. A model that `uses_whole_words` has no such
    competitors, so it gets more negatives, some of which are spliced from its words.
    """

    def __init__(
        self, utterances: Sequence[Utterance], sources: BackgroundSources, uses_whole_words: bool, config: PhraseConfig
    ) -> None:
        self.utterances, self._sources, self._config = utterances, sources, config
        self._negative_ratio = config.whole_word_negative_ratio if uses_whole_words else config.phone_negative_ratio
        self._words = [word for utterance in utterances for word in _split_into_words(utterance)]
        self._words_to_splice = self._words if uses_whole_words else []
        self._single_words_by_speaker = defaultdict(list)
        for utterance in utterances:
            if len(utterance.words) == 1:
                self._single_words_by_speaker[utterance.speaker].append(utterance)

    def map_utterances[Result](
        self, function: Callable[[Utterance], Result], count: int, rng: Generator, title: str, progress: Progress
    ) -> list[Result]:
        """Return `function` of `count` augmented phrases, and then of the configured ratio of augmented negatives.

        `title` is the stage for `progress`.
        """
        config, order = self._config, np.resize(rng.permutation(len(self.utterances)), count)

        def process_item(index: int, item_rng: Generator) -> Result:
            if index < count:
                utterance = self._extend_single_word(self.utterances[order[index]], item_rng)
            else:
                utterance = self._draw_negative(item_rng)
            is_hard = item_rng.random() < config.hard_probability
            augmentation = config.hard_augmentation if is_hard else config.mild_augmentation
            return function(augment_utterance(utterance, self._sources, augmentation, item_rng))

        return map_with_rng(process_item, round(count * (1 + self._negative_ratio)), rng, title, progress)

    def map_hard_negatives[Result](
        self, function: Callable[[Utterance], Result], rng: Generator, title: str, progress: Progress
    ) -> list[Result]:
        """Return `function` of augmented phrases in which other speech, mostly of these speakers, replaces a word."""

        def process_item(index: int, item_rng: Generator) -> Result:
            utterance = choose_item(self.utterances, item_rng)
            sampler = NegativeSampler(self._words, self._sources, item_rng)
            start, end = choose_item(_split_into_words(utterance), item_rng).boundaries.clip(0)
            audio, rate = utterance.samples.astype(np.float32), self._sources.rate
            draw = choose_item(
                [sampler.draw_syllables, sampler.draw_reversed_word, sampler.draw_spliced_word], item_rng
            )
            substitute = draw()
            substitute *= np.float32(compute_peak_rms(audio, rate) / compute_peak_rms(substitute, rate))
            negative = build_negative_utterance(np.concatenate([audio[:start], substitute, audio[end:]]))
            return function(augment_utterance(negative, self._sources, self._config.mild_augmentation, item_rng))

        return map_with_rng(process_item, self._config.hard_negative_count, rng, title, progress)

    def _extend_single_word(self, utterance: Utterance, rng: Generator) -> Utterance:
        """Return `utterance`, followed by random words of the same speaker if it has only one word."""
        if len(utterance.words) > 1:
            return utterance
        choices = self._single_words_by_speaker[utterance.speaker]
        extra_words = [choose_item(choices, rng) for _ in range(rng.integers(MAX_CONCATENATED_WORDS))]
        return _concatenate_words([utterance, *extra_words], self._sources.rate, rng)

    def _draw_negative(self, rng: Generator) -> Utterance:
        """Return audio to reject.

        Speech is labeled as background, which lowers a phrase's score. Noise is labeled as silence, which doesn't.
        """
        sampler = NegativeSampler(self._words_to_splice, self._sources, rng)
        speech_draws = [sampler.draw_speech, sampler.draw_speech, sampler.draw_syllables]
        if self._sources.non_keywords:
            speech_draws.append(sampler.draw_non_keyword)
        if self._words_to_splice:
            speech_draws += [sampler.draw_reversed_word, sampler.draw_spliced_word, sampler.draw_spliced_word]
        draw = choose_item([*speech_draws, sampler.draw_noise, sampler.draw_burst, sampler.draw_tones], rng)
        label = BACKGROUND if draw in speech_draws else SILENCE_MIXTURE
        return replace(build_negative_utterance(draw()), labels=np.array([label]))


def extract_phrase_examples(utterance: Utterance, extractor: FeatureExtractor) -> list[Example]:
    """Return the speech segments of the aligned `utterance`, as chunks of front-end frames labeled with mixtures."""
    examples = []
    for segment in extractor.extract_frames(utterance.samples):
        labels, frame_count = utterance.get_labels_at(segment.times, SILENCE_MIXTURE), len(segment.vectors)
        if frame_count <= CONTEXT_FRAMES // 2:
            continue
        chunk_count = -(-frame_count // MAX_CHUNK_FRAMES)
        for start, end in pairwise(np.linspace(0, frame_count, chunk_count + 1).astype(int).tolist()):
            context_start = max(0, start - CONTEXT_FRAMES)
            chunk_labels = np.concatenate([np.full(start - context_start, IGNORED_LABEL), labels[start:end]])
            examples.append(Example(segment.vectors[context_start:end], chunk_labels, bool(utterance.words)))
    return examples


def _split_into_words(utterance: Utterance) -> list[Utterance]:
    """Return a copy of `utterance` for each word, with approximate boundaries: the words get equally many states."""
    word_count = len(utterance.words)
    edges = utterance.boundaries[np.linspace(0, len(utterance.boundaries) - 1, word_count + 1).astype(np.int64)]
    return [replace(utterance, boundaries=edges[index : index + 2]) for index in range(word_count)]


def _concatenate_words(utterances: Sequence[Utterance], rate: int, rng: Generator) -> Utterance:
    """Return the aligned `utterances` at `rate` Hz as one, at similar levels, with pauses of up to 0.2 s or none."""
    pieces: list[Floats] = []
    boundaries: list[Ints] = []
    for index, utterance in enumerate(utterances):
        is_outer_edge = np.array([index == 0, index == len(utterances) - 1])
        before, after = np.where(is_outer_edge, rate // 4, rng.integers(-rate // 10, rate // 10, 2).clip(0))
        word = utterance.crop(utterance.boundaries[0] - before, utterance.boundaries[-1] + after + 1)
        boundaries.append(np.minimum(word.boundaries, len(word.samples)) + sum(map(len, pieces)))
        pieces.append((word.samples - word.samples.mean()) * (rng.uniform(2, 3) / (word.samples.std() + 1)))
    labels = np.concatenate([np.append(utterance.labels, SILENCE_MIXTURE) for utterance in utterances])[:-1]
    word_ids = tuple(word_id for utterance in utterances for word_id in utterance.words)
    samples = build_negative_utterance(np.concatenate(pieces)).samples  # Normalizes the peak, and converts to int16.
    return Utterance(samples, word_ids, np.concatenate(boundaries), labels)
