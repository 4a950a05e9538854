"""The word graph of an ARPA model gives each sentence its back-off probability."""

import itertools
import math
import random

import pytest

from harklet import HarkletError
from harklet_trainer.graph.arpa import read_arpa

from .paths import find_best_path

UNIGRAMS = {
    "<s>": (-99, -0.4),
    "</s>": (-0.9, 0),
    "<unk>": (-2, 0),
    "a": (-0.5, -0.3),
    "b": (-0.7, 0.1),
    "c": (-1, -0.2),
}
BIGRAMS = {("<s>", "a"): -0.1, ("a", "b"): -0.2, ("b", "b"): -0.3, ("b", "</s>"): -0.4, ("<unk>", "a"): -0.1}
ARPA = "\n".join(
    [
        *("A comment.", "\\data\\", "ngram 1=6", "ngram 2=5", "", "\\1-grams:"),
        *(f"{weight}\t{word}\t{backoff or ''}" for word, (weight, backoff) in UNIGRAMS.items()),
        *("", "\\2-grams:", *(f"{weight} {a} {b}" for (a, b), weight in BIGRAMS.items()), "", "\\end\\"),
    ]
)


@pytest.fixture(params=[("utf-8", "\n"), ("utf-8-sig", "\r\n")], ids=["Unix", "Notepad"])
def write_file(request, tmp_path):
    """`write_file(text)` returns the path of a file with that text, in each of two editors' encodings."""

    def write(text):
        (tmp_path / "file").write_text(text, encoding=request.param[0], newline=request.param[1])
        return tmp_path / "file"

    return write


def test_a_sentence_has_its_back_off_probability(write_file):
    word_graph, omitted = read_arpa(write_file(ARPA), lambda word: True)
    assert omitted == []
    for sentence in (s for length in range(4) for s in itertools.product("abc", repeat=length)):
        pairs = itertools.pairwise(["<s>", *sentence, "</s>"])
        expected = sum(BIGRAMS.get((a, b), UNIGRAMS[a][1] + UNIGRAMS[b][0]) for a, b in pairs)
        assert find_best_path(word_graph, sentence)[0] == pytest.approx(expected * math.log(10)), sentence


@pytest.mark.parametrize("seed", range(20))
def test_a_sentence_has_its_trigram_probability(tmp_path, seed):
    """As in a real model, each n-gram is likelier than its back-off path, so the best path has the exact score."""
    rng, ngrams = random.Random(seed), {}
    for word in ("<s>", "a", "b", "c", "</s>"):
        ngrams[word,] = -rng.uniform(4, 5), -rng.uniform(0, 0.3)
    for order in 2, 3:
        for history, word in itertools.product(
            [ngram for ngram in ngrams if len(ngram) == order - 1], ("a", "b", "c", "</s>")
        ):
            if history[-1] != "</s>" and rng.random() < 0.5:
                ngrams[*history, word] = -rng.uniform(0, 1) - 2 * (3 - order), -rng.uniform(0, 0.3)
    lines = ["\\data\\"]
    for order in 1, 2, 3:
        lines += [f"\\{order}-grams:"]
        lines += [
            f"{p} {' '.join(ngram)} {b if order < 3 else ''}" for ngram, (p, b) in ngrams.items() if len(ngram) == order
        ]
    (tmp_path / "lm").write_text("\n".join([*lines, "\\end\\"]))

    def compute_log_probability(ngram):
        return (
            ngrams[ngram][0]
            if ngram in ngrams
            else ngrams.get(ngram[:-1], (0, 0))[1] + compute_log_probability(ngram[1:])
        )

    word_graph, _ = read_arpa(tmp_path / "lm", lambda word: True)
    for sentence in (s for length in range(5) for s in itertools.product("abc", repeat=length)):
        words = ("<s>", *sentence, "</s>")
        expected = sum(compute_log_probability(words[max(0, end - 3) : end]) for end in range(2, len(words) + 1))
        assert find_best_path(word_graph, sentence)[0] == pytest.approx(expected * math.log(10)), sentence


def test_an_unpronounceable_word_is_omitted_and_reported(write_file):
    word_graph, [unigram] = read_arpa(write_file(ARPA), lambda word: word != "b")
    assert unigram.words == ["b"] and unigram.source_location.endswith("line 11")
    assert find_best_path(word_graph, "ac") and not find_best_path(word_graph, "ab")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\\data\\", "", "not an ARPA file"),
        ("\\end\\", "", "truncated"),
        ("\\end\\", "\\4-grams:\n-1 a b c a\n\\end\\", "line 22: the order must be at most 3, got 4"),
        ("-0.5\ta", "-0,5\ta", "line 10: .* written like -1.25"),
        ("-0.5\ta", "nan\ta", "line 10: a log-probability must be"),
        ("-0.5\ta", "0.5\ta", "line 10: a log-probability must be"),
        ("-0.2 a b", "-0.2 a", "line 16: expected a log-probability, two words"),
        ("-0.2 a b", "-0.2 a z", "line 16: 'z' is not among the 1-grams"),
        ("-1\tc", "-1\tA", "line 12: 'A' is listed twice"),
    ],
)
def test_a_malformed_language_model_is_rejected(write_file, old, new, message):
    with pytest.raises(HarkletError, match=message):
        read_arpa(write_file(ARPA.replace(old, new)), lambda word: True)
