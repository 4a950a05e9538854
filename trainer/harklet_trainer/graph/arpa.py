"""Back-off n-gram language models in the ARPA format, up to trigrams, as word graphs."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from harklet_core.data.labels import normalize_label
from harklet_core.errors import HarkletError, require
from harklet_core.files import read_text
from harklet_trainer.graph.word_graph import END_NODE, START_NODE, WordArc, WordEpsilonArc, WordGraph

MAX_ARPA_BYTES = 8 << 20
MAX_ORDER = 3
SENTENCE_START, SENTENCE_END, UNKNOWN_TOKEN = "<s>", "</s>", "<unk>"
ARPA_LOG_ZERO = -99 * math.log(10)
"""The value by which ARPA files represent a probability of 0, as a natural log."""
_UNIGRAM_NODE = END_NODE + 1
"""The node of the empty history, to which every other history backs off."""

_WordSequence = tuple[str, ...]
"""Normalized words: an n-gram or a history."""


@dataclass(frozen=True)
class NGram:
    """One line of an ARPA file. `log_probability` and `backoff_weight` are natural logs, and `words` are as written."""

    words: list[str]
    normalized_words: _WordSequence
    log_probability: float
    backoff_weight: float
    source_location: str


def read_arpa(path: Path, is_pronounceable: Callable[[str], bool]) -> tuple[WordGraph, list[NGram]]:
    """Return the word graph of the ARPA file at `path`, and the unigrams of the words that were omitted from it.

    A word is omitted if `is_pronounceable` returns False for its normalized text.
    Raises HarkletError, with the line, if the file is malformed or has an order above MAX_ORDER.
    """
    ngrams = {ngram.normalized_words: ngram for ngram in _read_ngrams(path)}
    for ngram in ngrams.values():
        for word, normalized_word in zip(ngram.words, ngram.normalized_words, strict=True):
            require((normalized_word,) in ngrams, f"{ngram.source_location}: '{word}' is not among the 1-grams")
    unigrams = {
        words[0]: ngram
        for words, ngram in ngrams.items()
        if len(words) == 1 and words[0] not in (SENTENCE_START, SENTENCE_END, UNKNOWN_TOKEN)
    }
    omitted = [unigram for word, unigram in unigrams.items() if not is_pronounceable(word)]
    vocabulary = {
        word: unigram
        for word, unigram in unigrams.items()
        if is_pronounceable(word) and unigram.log_probability > ARPA_LOG_ZERO
    }
    return _build_backoff_graph(str(path), ngrams, vocabulary), omitted


def _build_backoff_graph(
    name: str, ngrams: Mapping[_WordSequence, NGram], vocabulary: Mapping[str, NGram]
) -> WordGraph:
    """Return the graph of those `ngrams` whose words are in `vocabulary`, which holds the unigram of each word.

    Word arcs cost HMM states on the device, so bigrams and trigrams are epsilon arcs. Each leads from the node of its
    history to the entry node of its last word, where that word's arc begins. The word arc carries the unigram
    probability, and the epsilon arc the difference from it.

    Only a word that occurs in a bigram or trigram has nodes of its own. It has a further arc for each bigram that ends
    in it and is the history of a trigram. As in any epsilon back-off graph, a path may back off although a higher-order
    n-gram exists.
    """
    order = max(map(len, ngrams), default=1)
    backoff_weights = defaultdict(
        float, {words: ngram.backoff_weight for words, ngram in ngrams.items() if len(words) < max(2, order)}
    )
    higher_order_ngrams = {
        words: ngram
        for words, ngram in ngrams.items()
        if len(words) > 1
        and (words[0] in vocabulary or words[0] == SENTENCE_START)
        and (words[-1] in vocabulary or words[-1] == SENTENCE_END)
        and vocabulary.keys() >= set(words[1:-1])
    }
    unused_nodes = count(_UNIGRAM_NODE + 1)
    history_nodes: dict[_WordSequence, int] = {(SENTENCE_START,): START_NODE}
    history_nodes |= {
        words[:-1]: next(unused_nodes) for words in higher_order_ngrams if words[:-1] != (SENTENCE_START,)
    }
    # The history after each n-gram: its last two words if they begin a trigram, or else its last word.
    next_histories = {words: words[-2:] if words[-2:] in history_nodes else words[-1:] for words in higher_order_ngrams}
    entry_nodes = {
        history: END_NODE if history == (SENTENCE_END,) else next(unused_nodes)
        for history in dict.fromkeys([(SENTENCE_END,), *next_histories.values()])
    }

    def find_history_node(history: _WordSequence) -> tuple[int, float]:
        """Return the node of the longest suffix of `history` that has one, and the weight of backing off to it."""
        weight = 0.0
        while history and history not in history_nodes:
            history, weight = history[1:], weight + backoff_weights[history]
        return history_nodes.get(history, _UNIGRAM_NODE), weight

    arcs = []
    for history in [*((word,) for word in vocabulary), *(history for history in entry_nodes if len(history) == 2)]:
        unigram, source = vocabulary[history[-1]], entry_nodes.get(history, _UNIGRAM_NODE)
        target, weight = find_history_node(history)
        if weight > ARPA_LOG_ZERO:
            weight += unigram.log_probability
            arcs.append(WordArc(source, target, weight, unigram.words[0], unigram.source_location))

    # Back-off arcs come first, from the longest history down, so that one pass computes the epsilon closure.
    epsilon_arcs = []
    for history in sorted(history_nodes, key=len, reverse=True):
        target, weight = find_history_node(history[1:])
        if (weight := backoff_weights[history] + weight) > ARPA_LOG_ZERO:
            epsilon_arcs.append(WordEpsilonArc(history_nodes[history], target, weight))
    # The sentence end has no word arc, so its unigram probability is on the epsilon arc to END_NODE.
    end_weight = ngrams[SENTENCE_END,].log_probability if (SENTENCE_END,) in ngrams else 0
    epsilon_arcs += [
        WordEpsilonArc(_UNIGRAM_NODE, node, end_weight if node == END_NODE else 0)
        for history, node in entry_nodes.items()
        if len(history) == 1
    ]
    for words, ngram in higher_order_ngrams.items():
        next_history, weight = next_histories[words], ngram.log_probability
        if next_history != (SENTENCE_END,):
            implied_backoff_weight = backoff_weights[words[-2:]] if len(next_history) == 1 else 0
            weight += implied_backoff_weight - vocabulary[words[-1]].log_probability
        epsilon_arcs.append(WordEpsilonArc(history_nodes[words[:-1]], entry_nodes[next_history], weight))
    return WordGraph(name, arcs, epsilon_arcs)


def _read_ngrams(path: Path) -> Iterator[NGram]:
    lines = enumerate((line.strip() for line in read_text(path, MAX_ARPA_BYTES).split("\n")), 1)
    has_data_line = any(line.lower() == "\\data\\" for _, line in lines)  # This consumes the lines up to there.
    require(has_data_line, f"{path} is not an ARPA file: it has no \\data\\ line")
    order, seen = 0, set()
    for line_number, line in lines:
        location = f"{path}, line {line_number}"
        if line.lower() == "\\end\\":
            return
        if heading := re.fullmatch(r"\\(\d{1,3})-grams:", line, re.IGNORECASE):
            order = int(heading[1])
        elif line and order:
            require(
                order <= MAX_ORDER,
                f"{location}: the order must be at most {MAX_ORDER}, got {order}. Build the model again with trigrams",
            )
            ngram = _parse_ngram(line.split(), order, location)
            require(
                ngram.normalized_words not in seen,
                f"{location}: '{' '.join(ngram.words)}' is listed twice, ignoring letter case",
            )
            seen.add(ngram.normalized_words)
            yield ngram
    raise HarkletError(f"{path} is truncated: it has no \\end\\ line")


def _parse_ngram(fields: list[str], order: int, location: str) -> NGram:
    """Return the n-gram of a line's `fields`: a log10 probability, `order` words and an optional back-off weight."""
    expected_words = ("a word", "two words", "three words")[order - 1]
    message = f"{location}: expected a log-probability, {expected_words} and an optional back-off weight"
    require(len(fields) in (order + 1, order + 2), f"{message}, got {len(fields)} fields")
    numerals = fields[0], [*fields, "0"][order + 1]
    try:
        log_probability, backoff_weight = (max(float(numeral), -99) * math.log(10) for numeral in numerals)
    except ValueError:
        raise HarkletError(f"{message}, with numbers written like -1.25") from None
    require(
        log_probability <= 0 and backoff_weight < -ARPA_LOG_ZERO,
        f"{location}: a log-probability must be 0 or less and a back-off weight below 99, got {' and '.join(numerals)}",
    )
    words = fields[1 : order + 1]
    return NGram(words, tuple(map(normalize_label, words)), log_probability, backoff_weight, location)
