"""Computation of the value of a slot's phrase from its words, its tags and its ranges.

A slot is a named value of a phrase: in `<0..20> {level=}`, the spoken number sets the slot "level".
"""

import re
from collections.abc import Sequence
from decimal import Decimal
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from harklet_core.text import is_punctuation
from harklet_trainer.text.numbers import Words, find_number_words, is_minus_word, parse_number, spell_number


class Span(NamedTuple):
    """A part of a phrase: one untagged word, the words that a `tag` covers, or the words of a range's `range_value`."""

    words: Words
    tag: str | None = None
    range_value: Decimal | None = None

    @property
    def has_value(self) -> bool:
        return self.tag is not None or self.range_value is not None


class SlotEvaluator:
    """Computes slot values in one `language`. The same spans recur in many phrases, so parsing is cached."""

    def __init__(self, language: str) -> None:
        self.language = language
        self.parse_number = cache(lambda text: parse_number(text, language))
        self.is_minus_word = cache(lambda text: is_minus_word(text, language))
        self.find_number_words = cache(lambda words: find_number_words(words, language))

    def parse_tag(self, tag: str) -> Decimal | str:
        """Return the number that the text of `tag` denotes, or else that text. In double quotes it is always text."""
        if quoted := re.fullmatch(r'["“„](.+)["”“]', tag):
            return quoted[1]
        value = self.parse_number(tag)
        return tag if value is None else value

    def is_literal(self, span: Span) -> bool:
        """Return whether the words of `span` spell its value, as in a range or in `five {5}`."""
        if span.tag is None:
            return span.range_value is not None
        return self.parse_number(" ".join(span.words)) == self.parse_tag(span.tag)

    def evaluate_phrase(self, spans: Sequence[Span], slot_has_literals: bool) -> Decimal | str | None:
        """Return the value of the phrase `spans`, or None if its numbers don't form one number.

        `slot_has_literals` says whether any span of the slot is literal. If none is, the tags are arbitrary codes.
        """
        valued_spans = [span for span in spans if span.has_value]
        if not valued_spans:
            text = " ".join(word for span in spans for word in span.words)
            return text if (value := self.parse_number(text)) is None else value
        values = [self._get_value(span) for span in valued_spans]
        numbers = [value for value in values if isinstance(value, Decimal)]
        if len(numbers) < len(values):
            return self._join_texts(valued_spans, values)

        # Untagged number words, such as "hundred" or "and a half", are modifiers of the values beside them.
        value_indices = [index for index, span in enumerate(spans) if span.has_value]
        first, last = value_indices[0], value_indices[-1]
        modifier_indices = self.find_number_words(tuple("" if span.has_value else span.words[0] for span in spans))
        is_spoken_number = all(map(self.is_literal, valued_spans)) or (
            slot_has_literals and (all(map(is_digit, numbers)) or any(index > last for index in modifier_indices))
        )
        has_minus = first > 0 and self.is_minus_word(spans[first - 1].words[0])
        if not is_spoken_number:  # The tags are quantities or codes, as in `an hour {60} and <1..59> minutes`.
            return -abs(sum(numbers, Decimal())) if has_minus else sum(numbers, Decimal())

        start, end = min(value_indices + modifier_indices), max(value_indices + modifier_indices) + 1
        if has_minus and start == first - 1:
            magnitude = self._parse_spans(spans[first:end])
            return None if magnitude is None or magnitude < 0 else -magnitude
        if (
            start > 0
            and spans[start].range_value is not None
            and self.parse_number(f"{spans[start - 1].words[0]} 5") == Decimal("0.5")
        ):
            start -= 1  # Include a leading decimal separator, as in `point <1..9>`.
        return self._parse_spans(spans[start:end])

    def _get_value(self, span: Span) -> Decimal | str | None:
        return span.range_value if span.tag is None else self.parse_tag(span.tag)

    def _join_texts(self, spans: Sequence[Span], values: Sequence[Decimal | str | None]) -> Decimal | str:
        """Return the `values` of `spans` as one text, or as a number if they form one, as in `minus {-} five {5}`."""
        texts = [
            span.tag if isinstance(value, Decimal) and span.tag else str(value)
            for span, value in zip(spans, values, strict=True)
        ]
        is_quoted = any(span.tag not in (None, text) for span, text in zip(spans, texts, strict=True))
        separator = "" if any(map(is_punctuation, texts)) else " "
        parsed = None if is_quoted else self.parse_number(separator.join(texts))
        return " ".join(texts) if parsed is None else parsed

    def _parse_spans(self, spans: Sequence[Span]) -> Decimal | None:
        """Return the one number that `spans` spell together, or None.

        A tagged span that is not literal counts as the words of its tag's number.
        """
        values = [self._get_value(span) for span in spans]
        numbers = [value for value in values if isinstance(value, Decimal)]
        if len(spans) == len(numbers) == 1:
            return numbers[0]
        parts = [
            spell_number(value, self.language)[0]
            if isinstance(value, Decimal) and not self.is_literal(span)
            else span.words
            for span, value in zip(spans, values, strict=True)
        ]
        parsed = self.parse_number(" ".join(word for words in parts for word in words))
        if parsed is None and len(numbers) == len(spans) and _are_positional_terms(numbers):
            return sum(numbers, Decimal())
        return parsed


def is_digit(value: Decimal | str) -> bool:
    """Return whether `value` is an integer from 0 to 9."""
    return isinstance(value, Decimal) and 0 <= value <= 9 and not value % 1


def _are_positional_terms(numbers: Sequence[Decimal]) -> bool:
    """Return whether each number fits into the trailing zeros of the one before it, as in 300, 20, 0."""
    return all(high > 0 <= low and not high % 10 ** len(str(int(low))) for high, low in pairwise(numbers))
