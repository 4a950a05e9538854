"""The number parser agrees with num2words and with `spell_number`, whose words all have pronunciations."""

import random
from decimal import Decimal

import pytest
from num2words import num2words

from harklet_trainer.text.number_pronunciations import get_number_pronunciations
from harklet_trainer.text.numbers import parse_number, spell_number


def sample_numbers(count):
    rng = random.Random(0)
    return [rng.randrange(10 ** rng.randint(1, 9)) for _ in range(count)]


@pytest.mark.parametrize("language", ["en", "de", "fr", "es", "nl", "ru", "uk", "tr", "id", "ko"])
def test_the_output_of_num2words_is_parsed(language):
    for value in sample_numbers(150):
        assert parse_number(num2words(value, lang=language).replace("één", "een"), language) == value


@pytest.mark.parametrize(
    "language", ["en", "de", "fr", "it", "pt", "ru", "ar", "he", "hi", "ja", "ko", "vi", "zh", "yue"]
)
def test_every_form_of_a_number_is_parsed_as_that_number(language):
    for value in [*sample_numbers(40), -1, -25, *map(Decimal, ["2.5", "21.05", "-0.25", "1.125"])]:
        forms = spell_number(value, language)
        assert {parse_number(" ".join(form), language) for form in forms} == {value}
        assert not any(character.isdigit() and character.isascii() for character in "".join(forms[0]))


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en", "A Hundred and Five", 105),
        ("en", "twenty-five hundred", 2500),
        ("en", "one oh five", 105),
        ("en", "minus 5", -5),
        ("en", "5 point 05", "5.05"),
        ("en", "\N{MINUS SIGN}\N{FULLWIDTH DIGIT TWO}.5", "-2.5"),
        ("en", "1,500", 1500),
        ("en", "1.500", "1.5"),
        ("de", "1,500", "1.5"),
        ("de", "1.500", 1500),
        ("de", "eineinhalb", "1.5"),
        ("ru", "двадцати пяти", 25),
        ("zh", "一百零五", 105),
        ("zh", "兩萬五", 25000),
        ("ja", "百五", 105),
        ("eu", "1 2", 12),
    ],
)
def test_a_common_form_is_parsed(language, text, expected):
    assert parse_number(text, language) == Decimal(expected)


@pytest.mark.parametrize(
    "text", ["", "a", "minus", "point", "twelve thirty", "ten five", "hundred hundred", "five percent", "1,5", "1.2.3"]
)
def test_text_that_is_not_one_number_gives_none(text):
    assert parse_number(text, "en") is None


def test_a_number_that_cldr_misspells_falls_back_to_digits():
    assert {parse_number(" ".join(form), "sl") for form in spell_number(4000, "sl")} == {4000}


@pytest.mark.parametrize("language", ["ar", "he", "ja", "th"])
def test_every_number_word_has_a_pronunciation_where_espeak_has_none(language):
    numbers = [*range(-1, 130), *range(100, 12_000, 100), *sample_numbers(50), Decimal("2.5")]
    words = {word for value in numbers for form in spell_number(value, language) for word in form}
    assert words <= get_number_pronunciations(language).keys()
