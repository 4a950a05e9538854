"""Expands words into HMM states: two context-dependent states per phone, or a sequence of whole-word states."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, linalg

from harklet_core.arrays import Floats
from harklet_trainer.text.lexicon import PhoneSymbols
from harklet_trainer.text.phones import SILENCE_PHONE, WordPhones, build_state_labels

WORD_STATE_SECONDS = 0.045
"""The mean duration of a whole-word state. Chosen by hand."""
WORD_STATE_COUNT_RANGE = (5, 20)


class ContextDependentState(NamedTuple):
    """One HMM state of an acoustic unit in a phonetic context.

    unit: the ID of a pretrained phone, the symbol of a custom phone, or a whole word.
    state: the index of the state within the unit.
    is_optional: whether a path may skip the state, as fast speech does.
    context: for a pretrained phone, the labels of the phone model whose predicted means are averaged. For a custom
        phone, the symbols of its left and right neighbors. It is empty for a whole word.
    """

    unit: str | int
    state: int
    is_optional: bool
    context: tuple[int, ...] | tuple[str, ...] = ()

    @property
    def is_pretrained(self) -> bool:
        """Whether the pretrained phone model can predict this state's mean."""
        return bool(self.context) and isinstance(self.context[0], int)


StatePronunciation = tuple[ContextDependentState, ...]
StateLexicon = Mapping[str, Sequence[StatePronunciation]]
"""The pronunciations of each word. They are the same at every occurrence of the word in a grammar."""


def expand_pretrained_phones(
    words: Sequence[WordPhones], language_id: int, neighbors: Sequence[tuple[WordPhones, WordPhones]] = (((), ()),)
) -> StatePronunciation:
    """Return two states for each phone of `words`, spoken in the language `language_id`.

    A state's context has its label between each pair of left and right `neighbors`, or one label if they are all equal.
    A neighbor without phones stands for silence.
    """
    phones = [phone for word in words for phone in word]
    state_count, labels_by_pair = 2 * len(phones), []
    for left_word, right_word in neighbors:
        left_phones, right_phones = left_word[-2:], right_word[:2]
        padded_words = [*filter(None, [left_phones]), *words, *filter(None, [right_phones])]
        padded_labels = build_state_labels(padded_words, language_id, SILENCE_PHONE, SILENCE_PHONE)
        labels_by_pair.append(padded_labels[2 * len(left_phones) :][:state_count])
    return tuple(
        ContextDependentState(
            phones[index // 2].id,
            index % 2,
            is_optional_state(index, state_count),
            tuple(labels if len(set(labels)) > 1 else labels[:1]),
        )
        for index, labels in enumerate(np.sort(labels_by_pair, axis=0).T.tolist())
    )


def expand_custom_phones(phones: PhoneSymbols) -> StatePronunciation:
    """Return two word-internal triphone states for each of `phones`, whose symbols only the user's lexicon defines."""
    padded_phones, state_count = ("", *phones, ""), 2 * len(phones)
    return tuple(
        ContextDependentState(
            phones[index // 2],
            index % 2,
            is_optional_state(index, state_count),
            (padded_phones[index // 2], padded_phones[index // 2 + 2]),
        )
        for index in range(state_count)
    )


def build_whole_word_lexicon(
    transcripts: Sequence[Sequence[str]], speech_seconds: Floats, state_count: int | None
) -> StateLexicon:
    """Return a pronunciation of `state_count` whole-word states for each word of `transcripts`.

    If `state_count` is None, it follows each word's duration. The durations are a regularized least-squares fit to
    `speech_seconds`, the duration of the speech in each transcript's clip.
    """
    words = sorted({word for transcript in transcripts for word in transcript})
    word_ids = {word: word_id for word_id, word in enumerate(words)}
    occurrences = [(row, word_ids[word]) for row, transcript in enumerate(transcripts) for word in transcript]
    rows, columns = zip(*occurrences, strict=True)
    word_counts = coo_array((np.ones(len(rows)), (rows, columns))).tocsr()
    mean_seconds = np.full(len(words), speech_seconds.sum() / len(rows))
    word_seconds = mean_seconds + linalg.lsqr(word_counts, speech_seconds - word_counts @ mean_seconds, damp=1)[0]
    estimates = np.clip(np.round(word_seconds / WORD_STATE_SECONDS), *WORD_STATE_COUNT_RANGE).astype(int).tolist()
    state_counts = [state_count or estimate for estimate in estimates]
    return {
        word: [tuple(ContextDependentState(word, index, is_optional_state(index, count)) for index in range(count))]
        for word, count in zip(words, state_counts, strict=True)
    }


def is_optional_state(index: int, state_count: int) -> bool:
    """Return whether a path may skip the state `index` of a word of `state_count`: every second one but the last."""
    return index % 2 == 1 and index < state_count - 1
