"""Synthetic background speech as front-end frames: random sequences of frequent words, from the feature synthesizer.

A recognizer scores it much like real speech, so it serves to mine hard negatives and to estimate false-accept rates.
"""

from collections.abc import Collection, Container, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from harklet_core.arrays import Floats, Ints
from harklet_core.frontend import FrontEnd
from harklet_core.graph import NO_WORD
from harklet_core.head import BACKGROUND
from harklet_core.progress import Progress
from harklet_trainer.augment.augmentation import map_chunks_with_rng
from harklet_trainer.augment.feature_synthesizer import FrameLabels, load_feature_synthesizer
from harklet_trainer.batches import ExampleSet
from harklet_trainer.encoder.pretrained import PretrainedEncoder
from harklet_trainer.text.espeak import convert_to_phones
from harklet_trainer.text.phones import STATE_LABEL_DTYPE, WordPhones, build_isolated_state_labels, build_silence_label
from harklet_trainer.text.word_frequencies import WordFrequencies, load_word_frequencies

SEGMENTS_PER_CHUNK = 400
"""The number of segments that are synthesized from one generator. Changing it changes every trained model."""
PRE_SPEECH_FRAMES, POST_SPEECH_FRAMES = 4, 6
"""The lengths of the silence states directly before and after speech, as pretraining labels them."""


@dataclass(frozen=True)
class SpeakingStyle:
    """The statistics of synthetic speech segments. The values here were set by hand, and no script refits them."""

    mean_word_count: float
    """The mean of the geometric distribution of the number of words in a segment."""
    log_duration_range: tuple[float, float]
    """The range of the natural log of a segment's duration, relative to that which the synthesizer predicts."""
    frequency_exponent: float
    """A word's probability is proportional to its count in the pretraining corpus to this power."""
    log_duration_deviation: float = 0.4
    """The standard deviation of the natural log of each state's duration."""
    main_language_fraction: float = 0.7
    """The fraction of segments in the commands' language, if the corpus has enough of its words."""


SENTENCE_STYLE = SpeakingStyle(mean_word_count=7, log_duration_range=(-0.2, 0.2), frequency_exponent=1)
ISOLATED_WORD_STYLE = SpeakingStyle(mean_word_count=1.1, log_duration_range=(0.1, 0.8), frequency_exponent=0.5)
SEGMENTS_PER_HOUR = 1100
"""The number of segments in SENTENCE_STYLE that count as one hour of background speech."""


@dataclass(frozen=True, eq=False)
class SpeechGenerator:
    """Generates background speech that contains none of a model's commands."""

    front_end: FrontEnd
    language_id: int
    """The language of most of the speech."""
    commands: Sequence[Sequence[WordPhones]]
    """The phones of the words of each command. No segment consists of exactly one of these."""
    wake_word_ids: Container[int]
    """The indices of the `commands` that must not occur anywhere within a segment."""
    progress: Progress

    @classmethod
    def from_excluded_texts(
        cls,
        pretrained: PretrainedEncoder,
        language: str,
        wake_texts: Collection[str],
        progress: Progress,
        command_texts: Iterable[str] = (),
    ) -> SpeechGenerator:
        """Return a generator for the front end of `pretrained`, mostly in the language with the code `language`.

        No segment contains one of `wake_texts`, or equals one of `command_texts`.
        """
        commands = [convert_to_phones(text, language) for text in (*wake_texts, *command_texts)]
        language_id = pretrained.get_language_id(language)
        return cls(pretrained.encoder.front_end, language_id, commands, range(len(wake_texts)), progress)

    def generate_examples(self, count: int, style: SpeakingStyle, rng: Generator) -> ExampleSet:
        """Return `count` speech segments in `style`, each with silence around it, as negative examples."""
        state_sequences = self._draw_state_sequences(count, style, rng)

        def synthesize_chunk(indices: range, chunk_rng: Generator) -> ExampleSet:
            frame_labels = draw_frame_labels([state_sequences[index] for index in indices], style, chunk_rng)
            frames = load_feature_synthesizer().synthesize_frames(frame_labels, self.front_end, chunk_rng)
            labels, groups = np.full(len(frames), BACKGROUND), np.full(len(indices), NO_WORD)
            return ExampleSet(frames, labels, frame_labels.bounds, groups)

        title = "Synthesizing speech"
        chunks = map_chunks_with_rng(synthesize_chunk, count, SEGMENTS_PER_CHUNK, rng, title, self.progress)
        return ExampleSet.from_parts(chunks)

    def _draw_state_sequences(self, count: int, style: SpeakingStyle, rng: Generator) -> list[Ints]:
        """Return the state labels of `count` random word sequences. All words of a sequence have the same language."""
        vocabulary = load_word_frequencies()
        weights = self._compute_word_weights(vocabulary, style)
        cumulative_weights = np.cumsum(weights)
        excluded_sequences = set(map(_encode_phone_ids, self.commands))
        excluded_substrings = [
            _encode_phone_ids(words)
            for index, words in enumerate(self.commands)
            if words and index in self.wake_word_ids
        ]
        state_sequences: list[Ints] = []
        while len(state_sequences) < count:
            # The vocabulary is sorted by language, so a language is one interval of the cumulative weights.
            draw = rng.random() * cumulative_weights[-1]
            language_id = vocabulary.language_ids[cumulative_weights.searchsorted(draw)]
            first, end = vocabulary.language_ids.searchsorted([language_id, language_id + 1])
            word_count = rng.geometric(1 / style.mean_word_count)
            draws = rng.uniform(cumulative_weights[first] - weights[first], cumulative_weights[end - 1], word_count)
            words = [vocabulary[index] for index in cumulative_weights.searchsorted(draws).tolist()]
            phone_ids = _encode_phone_ids(words)
            if phone_ids not in excluded_sequences and not any(part in phone_ids for part in excluded_substrings):
                state_sequences.append(build_isolated_state_labels(words, int(language_id)))
        return state_sequences

    def _compute_word_weights(self, vocabulary: WordFrequencies, style: SpeakingStyle) -> Floats:
        """Return the unnormalized probability of each word of `vocabulary`."""
        weights: Floats = vocabulary.counts.astype(np.float64) ** style.frequency_exponent
        if vocabulary.has_language(self.language_id):
            is_main, fraction = vocabulary.language_ids == self.language_id, style.main_language_fraction
            weights *= np.where(is_main, fraction / weights[is_main].sum(), (1 - fraction) / weights[~is_main].sum())
        return weights


def draw_frame_labels(state_sequences: Sequence[Ints], style: SpeakingStyle, rng: Generator) -> FrameLabels:
    """Return one segment for each of `state_sequences`, with random durations in `style` and silence at both ends.

    Each sequence is a result of `build_isolated_state_labels`.
    """
    segments = []
    for states in state_sequences:
        silence = build_silence_label(int(states[0].view(STATE_LABEL_DTYPE)["language"]))
        segments.append(np.concatenate([[silence], states, [silence]]))
    labels, state_counts = np.concatenate(segments), [len(segment) for segment in segments]
    ends = np.cumsum(state_counts)
    starts = ends - state_counts

    log_factors = np.repeat(rng.uniform(*style.log_duration_range, len(segments)), state_counts)
    log_factors += rng.normal(-(style.log_duration_deviation**2) / 2, style.log_duration_deviation, len(labels))
    durations = load_feature_synthesizer().predict_frame_counts(labels) * np.exp(log_factors)
    frame_counts = np.maximum(1, np.rint(durations)).astype(np.int64)
    frame_counts[starts], frame_counts[ends - 1] = rng.integers(1, 12, len(ends)), rng.integers(6, 12, len(ends))
    frame_counts[starts + 1], frame_counts[ends - 2] = PRE_SPEECH_FRAMES, POST_SPEECH_FRAMES
    return FrameLabels(np.repeat(labels, frame_counts), np.r_[0, np.cumsum(frame_counts)[ends - 1]])


def _encode_phone_ids(words: Sequence[WordPhones]) -> bytes:
    """Return the phone IDs of `words` as bytes, which allows a substring search."""
    return bytes(phone.id for word in words for phone in word)
