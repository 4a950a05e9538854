# ruff: noqa: RUF001
"""Unicode normalization and tokenization of the text that users type."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harklet_core.text import normalize_text, tokenize_text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("调到２６度", "调到26度"),
        ("（ａ｜Ｂ）；\n＜x＞", "(a|B);\n<x>"),
        ("٢٥ ۲۵ २५ ٢٫٥", "25 25 25 2.5"),
        ("temp \N{MINUS SIGN}5, \N{EN DASH}5, 1\N{EN DASH}5", "temp -5, -5, 1\N{EN DASH}5"),
        ("don’t\N{NO-BREAK SPACE}st\N{SOFT HYPHEN}op\N{LEFT-TO-RIGHT MARK}", "don't stop"),
        ("cafe\N{COMBINING ACUTE ACCENT} ﬁn ﾃﾞﾝｷ", "café fin デンキ"),
        ("10² 1½ น้ำ tʰ", "10² 1½ น้ำ tʰ"),
    ],
)
def test_normalize_text_unifies_encodings_and_preserves_the_pronunciation(text, expected):
    assert normalize_text(text) == expected


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text())
def test_normalize_text_is_idempotent(text):
    normalized = normalize_text(text)
    assert normalize_text(normalized) == normalized


@pytest.mark.parametrize(
    ("text", "words", "parts"),
    [
        ("« Stop , now ! »", "Stop now", "Stop now"),
        ("temp -1.5, C#.", "temp -1.5 C#", "temp -1.5 C#"),
        ("twenty-one zoom_in 1-5 A-4", "twenty-one zoom_in 1-5 A-4", "twenty one zoom in 1-5 A 4"),
        ("你好，调到２６度。", "你好,调到26度", "你 好 调 到 26 度"),
        ("?", "?", "?"),
        (" ", "", ""),
    ],
)
def test_tokenize_text_splits_words_and_compounds(text, words, parts):
    assert tokenize_text(text) == words.split()
    assert tokenize_text(text, split_compounds=True) == parts.split()
