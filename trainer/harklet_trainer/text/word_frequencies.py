"""The unigram counts of the pretraining corpus, by phone sequence. Synthetic background speech is sampled from them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib import resources

import numpy as np
from numpy.typing import NDArray

from harklet_core.arrays import Ints
from harklet_trainer.archive import decode_archive, encode_archive
from harklet_trainer.text.phones import Phone, WordPhones

MIN_WORDS_PER_LANGUAGE = 2000
"""The distinct words that a language needs to count as covered. Chosen by hand, to require some hours of speech."""


@dataclass(frozen=True, eq=False)
class WordFrequencies:
    """A table of distinct words, sorted by language ID.

    phones: one row for each phone of each word, with the fields of `Phone`.
    offsets: word i has the rows of `phones` from offsets[i] to offsets[i + 1].
    language_ids: each word's index in the pretrained encoders' list of languages.
    counts: each word's number of occurrences.
    """

    phones: NDArray[np.uint8]
    offsets: Ints
    language_ids: Ints
    counts: Ints

    @classmethod
    def from_tokens(cls, tokens: Iterable[tuple[int, WordPhones]]) -> WordFrequencies:
        """Return the table of `tokens`, which has the language ID and the phones of each occurrence of a word."""
        pairs, counts = zip(*sorted(Counter(tokens).items()), strict=True)
        language_ids, words = zip(*pairs, strict=True)
        phones = np.array([phone for word in words for phone in word], np.uint8)
        return cls(phones, np.cumsum([0, *map(len, words)]), np.array(language_ids), np.array(counts))

    def __getitem__(self, index: int) -> WordPhones:
        return tuple(map(Phone._make, self.phones[self.offsets[index] : self.offsets[index + 1]].tolist()))

    def has_language(self, language_id: int) -> bool:
        """Return whether the table has at least MIN_WORDS_PER_LANGUAGE words of the language `language_id`."""
        return bool(np.count_nonzero(self.language_ids == language_id) >= MIN_WORDS_PER_LANGUAGE)

    def to_bytes(self) -> bytes:
        """Return the table as an .npz archive."""
        columns = np.array([np.diff(self.offsets), self.language_ids, self.counts], np.int32)
        return encode_archive({"phones": self.phones.T.copy(), "words": columns}, {})

    @classmethod
    def from_bytes(cls, content: bytes) -> WordFrequencies:
        """Return the table in `content`, the result of `to_bytes`."""
        arrays = decode_archive(content)
        lengths, language_ids, counts = arrays["words"].astype(np.int64)
        return cls(arrays["phones"].T, np.cumsum(np.r_[0, lengths]), language_ids, counts)


@cache
def load_word_frequencies() -> WordFrequencies:
    """Return the bundled table, which `python -m harklet.trainer.pretraining` writes."""
    return WordFrequencies.from_bytes(
        (resources.files("harklet_trainer") / "assets" / "word-frequencies.npz").read_bytes()
    )
