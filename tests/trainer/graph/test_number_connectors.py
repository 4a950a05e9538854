# ruff: noqa: RUF001
"""The pronunciations of "a" and "and" change only where a grammar uses those words within English numbers."""

import pytest

from harklet_trainer.graph.grammar import compile_grammar
from harklet_trainer.graph.number_connectors import correct_number_connectors
from harklet_trainer.text.g2p import G2PConverter

ARTICLE, ARTICLE_AND_LETTER = ["ɐ"], ["ɐ", "ˈeɪ"]
AMERICAN_AND, BOTH_ACCENTS = ["ænd"], ["ænd", "and"]


def list_connector_pronunciations(rule, converter, texts=()):
    """Return the corrected IPA pronunciations of "a" and of "and" under the JSGF `rule`."""
    word_graph = compile_grammar(f"public <p> = {rule};", "g")
    words = {word for arc in word_graph.arcs for word in arc.word.split()}
    pronunciations = {word: converter.list_pronunciations(word, next_words=["hundred"]) for word in words}
    corrected = correct_number_connectors(pronunciations, word_graph, converter, texts)
    return [list(map(str, corrected[word])) for word in ("a", "and")]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("set <99..105> {n=}", [ARTICLE, BOTH_ACCENTS]),
        ("a [thousand {k}] hundred [and] five", [ARTICLE, BOTH_ACCENTS]),
        ("zone a <99..105> {n=}", [ARTICLE_AND_LETTER, BOTH_ACCENTS]),
        ("<99..105> {n=} | zone a", [ARTICLE_AND_LETTER, BOTH_ACCENTS]),
        ('<99..105> {n=} | "zone a off"', [ARTICLE_AND_LETTER, BOTH_ACCENTS]),
        ("a tea and one hundred cakes", [ARTICLE_AND_LETTER, AMERICAN_AND]),
        ("a tea and cake", [ARTICLE_AND_LETTER, AMERICAN_AND]),
    ],
)
def test_only_connectors_within_numbers_are_corrected(rule, expected):
    assert list_connector_pronunciations(rule, G2PConverter("en")) == expected


def test_british_english_gets_the_american_and_as_a_variant():
    assert list_connector_pronunciations("<99..105>", G2PConverter("en-GB")) == [ARTICLE, BOTH_ACCENTS[::-1]]


def test_the_letter_a_remains_if_a_transcript_has_that_word():
    assert list_connector_pronunciations("<99..105>", G2PConverter("en"), ["plan A"])[0] == ARTICLE_AND_LETTER


def test_lexicon_entries_are_unchanged(tmp_path):
    (tmp_path / "words.dic").write_text("a\tə\na\teɪ\nand\tə n\n", encoding="utf-8")
    converter = G2PConverter("en", tmp_path / "words.dic")
    assert list_connector_pronunciations("<99..105>", converter) == [["ə", "eɪ"], ["ən"]]
