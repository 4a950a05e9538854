"""Each number of a range, as an independent library spells it, is returned as the slot value by the generated C.

Each word is a sequence of tones, so the test covers the grammar, the search and the slot arithmetic, but no acoustics.
A slot is a named value of a recognized phrase: the JSGF tag `{n=}` assigns the preceding number to slot n.
"""

import random
import re
from decimal import Decimal
from itertools import pairwise, product

import pytest
from num2words import num2words

from harklet import ACCEPT_ALL, Recognizer
from harklet_core.graph import State
from harklet_trainer.graph.grammar import compile_grammar

from .tones import MIXTURES, build_grammar_model, synthesize_tones

TONE_CODES = ["".join(code) for code in product("abcd", repeat=4) if all(a != b for a, b in pairwise(code))]
ORACLE_SPELLINGS = str.maketrans({"零": "〇", "إ": "ا", "ئ": "ائ"})  # noqa: RUF001


def spell_in_chinese(number):
    if number < 0:
        return "负" + spell_in_chinese(-number)
    pairs = zip(f"{number:04}", ("千", "百", "十", ""), strict=True)
    text = "".join("零一二三四五六七八九"[int(digit)] + unit * (digit != "0") for digit, unit in pairs)
    return re.sub("^一十", "十", re.sub("零+", "零", text).strip("零")) or "零"


def spell_with_oracle(number, language):
    return spell_in_chinese(number) if language == "zh" else num2words(number, lang=language.replace("-", "_"))


def normalize_spelling(text):
    """Return `text` in lower case, without separators, and with variant characters unified."""
    return re.sub(r"[\s,-]", "", text).lower().translate(ORACLE_SPELLINGS).replace("اائ", "ائ")


def segment_text(letters, words):
    """Return the fewest words that spell `letters`, or None. `words` maps each word to its normalized spelling."""
    if not letters:
        return []
    splits = (
        (word, segment_text(letters[len(key) :], words)) for word, key in words.items() if letters.startswith(key)
    )
    return min(([word, *rest] for word, rest in splits if rest is not None), key=len, default=None)


def build_slot_recognizer(rule, language):
    """Return a function that synthesizes a text of the JSGF `rule`, recognizes it, and returns the value of slot n."""
    word_graph = compile_grammar(f"public <p> = {rule};", "g.jsgf", language)
    codes = dict(zip(sorted({arc.word for arc in word_graph.arcs}), TONE_CODES, strict=False))

    def get_chains(word):
        return [tuple(State(MIXTURES[tone], 0, 0) for tone in codes[word] for _ in range(3))]

    model = build_grammar_model(word_graph, get_chains)
    recognizer, spellings = Recognizer(model, ACCEPT_ALL), {word: normalize_spelling(word) for word in model.words}

    def recognize_slot(text):
        words = segment_text(normalize_spelling(text), spellings)
        assert words, f"the grammar has no words for {text!r}"
        events = recognizer.recognize(synthesize_tones(f" {' '.join(codes[word] for word in words)} "))
        assert [event.word for event in events] == words
        return events[-1].slots["n"]

    return recognize_slot


@pytest.mark.parametrize("language", ["en", "de", "fr", "es", "ru", "ar", "he", "ja", "ko", "th", "zh"])
def test_each_number_of_a_range_is_its_slot_value(language):
    recognize = build_slot_recognizer("<-3..105> {n=}", language)
    for number in range(-3, 106):
        assert recognize(spell_with_oracle(number, language)) == number
    step = random.Random(language).randrange(301, 400)
    recognize = build_slot_recognizer(f"<106..9999,{step}> {{n=}}", language)
    for number in range(106, 10_000, step):
        assert recognize(spell_with_oracle(number, language)) == number


@pytest.mark.parametrize("language", ["en", "de", "fr"])
def test_each_decimal_of_a_range_is_its_slot_value(language):
    recognize = build_slot_recognizer("<-2..3,0.25> {n=}", language)
    for quarters in [*range(-8, -3), *range(13)]:  # num2words drops the sign of -0.75.
        number = Decimal(quarters) / 4
        assert recognize(spell_with_oracle(number, language)) == number


def test_nine_spoken_digits_are_one_number():
    recognize, rng = build_slot_recognizer(f"({'<0..9> ' * 9}) {{n=}}", "en"), random.Random(0)
    for number in [0, 999_999_999, *(rng.randrange(10**9) for _ in range(10))]:
        assert recognize(" ".join(num2words(digit) for digit in f"{number:09}")) == number
