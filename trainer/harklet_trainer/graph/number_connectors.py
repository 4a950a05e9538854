"""Pronunciations of "a" and "and" within English numbers, as in "a hundred and five".

Both words are short, and compete with number words for the same audio, so a poor pronunciation changes the value:

- G2P also gives "a" the name of the letter, with which "eight hundred" is recognized as "a hundred".
- American and British "and" have different vowels. With only one, "a hundred and five" in the other accent can be
  recognized as "a hundred forty five".
"""

from collections.abc import Iterable, Mapping

from harklet_trainer.graph.neighbors import find_adjacent_words
from harklet_trainer.graph.word_graph import WordArc, WordGraph
from harklet_trainer.text.g2p import G2PConverter, IpaPronunciation
from harklet_trainer.text.lexicon import split_transcript
from harklet_trainer.text.voices import get_base_language

_MULTIPLIERS = frozenset({"hundred", "thousand", "million"})
_ACCENTS = ("en-US", "en-GB")


def correct_number_connectors(
    pronunciations: Mapping[str, list[IpaPronunciation]],
    word_graph: WordGraph,
    converter: G2PConverter,
    texts: Iterable[str],
) -> dict[str, list[IpaPronunciation]]:
    """Return `pronunciations`, from `converter` for each word, with those of "a" and "and" suited to numbers.

    "and" gets the pronunciation of each accent if it can follow a word such as "hundred" in `word_graph`. "a" loses the
    letter's name if it occurs only before such words, and in none of `texts`, the transcripts and wake words that use
    the same pronunciations. Entries of the user's lexicon, and other languages, are unchanged.
    """
    result = dict(pronunciations)
    if get_base_language(converter.language) != "en" or _MULTIPLIERS.isdisjoint(result):
        return result
    words_by_label = {label: split_transcript(label) for label in {arc.word for arc in word_graph.arcs}}

    def find_arcs(word: str) -> list[WordArc]:
        is_generated = word in result and word not in converter.lexicon
        return [arc for arc in word_graph.arcs if is_generated and words_by_label[arc.word] == [word]]

    def is_multiplier(label: str | None) -> bool:
        return label is not None and label.lower() in _MULTIPLIERS

    if any(map(is_multiplier, find_adjacent_words(word_graph, find_arcs("and"), is_forward=False))):
        variants = (G2PConverter(accent).list_pronunciations("and")[0] for accent in _ACCENTS)
        result["and"] = list(dict.fromkeys([*result["and"], *variants]))

    other_texts = [*(words for words in words_by_label.values() if words != ["a"]), *map(split_transcript, texts)]
    next_words = find_adjacent_words(word_graph, find_arcs("a"), is_forward=True)
    if next_words and all(map(is_multiplier, next_words)) and not any("a" in words for words in other_texts):
        result["a"] = converter.list_pronunciations("a", next_words=["hundred"])[:1]
    return result
