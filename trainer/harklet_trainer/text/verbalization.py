"""Rewriting of the parts of a text that eSpeak NG misreads or drops: some numbers, capitals, and vowel points."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from harklet_core.text import NUMBER_START, normalize_text
from harklet_trainer.text.alternatives import combine_alternatives
from harklet_trainer.text.libespeak import convert_to_phonemes
from harklet_trainer.text.number_pronunciations import get_number_pronunciations
from harklet_trainer.text.numbers import parse_number, spell_number
from harklet_trainer.text.voices import CANTONESE, MANDARIN, get_base_language

MAX_INITIALISM_LENGTH = 4
"""Longer words in capitals are left to eSpeak NG, which spells out those that it can't pronounce."""

_MAX_NUMBER_FORMS = 3
_NUMBER = rf"(?:{NUMBER_START}-)?[0-9]+(?:[.,][0-9]+)*"
_CHINESE_UNITS = {"%": "百分之{}", "°C": "{}摄氏度", "°": "{}度", "": "{}"}
_CHINESE_NUMBER = re.compile(rf"({_NUMBER})(?: ?(%|°C|°))?")
_WORD_OR_NUMBER = re.compile(rf"({_NUMBER}|\b[A-Ga-g]#|(?<![\w'.])[^\W\d_]++(?:'[^\W\d_]++)*+(?!\.\w))")
_VOWEL_POINTS = re.compile("[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u064b-\u0652]+")
_CONSONANT_POINTS = "\N{HEBREW POINT DAGESH OR MAPIQ}\N{HEBREW POINT SHIN DOT}\N{HEBREW POINT SIN DOT}\N{ARABIC SHADDA}"
_SILENT_POINTS = re.compile("[\u0591-\u05af\u05bd\u05bf\u05c4\u05c5]|(?<![\u05d1\u05d5\u05da\u05db\u05e3\u05e4])\u05bc")
"""Cantillation marks, and a dagesh that doesn't change its letter's sound. eSpeak NG has no rules for most."""


def verbalize_text(text: str, voice: str) -> Iterator[str]:
    """Yield a rewriting of `text` for each of its spoken forms in the language of `voice`, the likeliest first."""
    text = normalize_text(text)
    if voice in (MANDARIN, CANTONESE):
        parts = _split_chinese_text(text, voice)
    else:
        pieces = _WORD_OR_NUMBER.split(text)
        parts = [_list_forms(piece, voice) if index % 2 else [piece] for index, piece in enumerate(pieces)]
    for combination in combine_alternatives(parts):
        yield _SILENT_POINTS.sub("", _VOWEL_POINTS.sub(_reorder_points, "".join(combination)))


def is_in_capitals(texts: Iterable[str]) -> bool:
    """Return whether `texts` are written all in capitals, so that capitals don't mark an abbreviation.

    Words of a few letters on their own, such as "TV" and "LED", are no evidence of that.
    """
    words_by_text = [_find_cased_words(text) for text in texts]
    is_evidence = (len(words) > 1 or len("".join(words)) > MAX_INITIALISM_LENGTH for words in words_by_text)
    return all(word.isupper() for words in words_by_text for word in words) and any(is_evidence)


def convert_to_lower_case(text: str, voice: str) -> str:
    """Return `text` in lower case, by the rules of the language of `voice` for dotted and dotless I."""
    return (text.replace("I", "\u0131").replace("\u0130", "i") if voice in ("tr", "az") else text).lower()


def _find_cased_words(text: str) -> list[str]:
    """Return the letters that have case of each word of `text`, for the words that have any."""
    words = ("".join(letter for letter in word if letter.lower() != letter.upper()) for word in text.split())
    return [word for word in words if word]


def _spell_out(word: str) -> str:
    """Return text that eSpeak NG reads as the names of the letters of `word`. Before a comma, "A" is no article."""
    return "".join(f"{letter}, " for letter in word)


def _list_forms(token: str, voice: str) -> list[str]:
    """Return the texts that eSpeak NG should pronounce for one word or numeral `token`, the likeliest first."""
    is_english = get_base_language(voice) == "en"
    if token[-1].isdecimal():
        is_read_correctly = not get_number_pronunciations(voice) and not _has_silent_symbol(token, voice)
        return (
            [token]
            if is_read_correctly
            else [f" {' '.join(words)} " for words in _spell_numeral(token, voice)] or [token]
        )
    if token.endswith("#"):
        return [f"{_spell_out(token[0])}sharp " if is_english else token]
    if is_english and token in ("a", "I"):
        return [token, _spell_out(token)] if token == "a" else [token]
    if "'" in token:  # eSpeak NG reads the apostrophe of "I'M" aloud.
        return [convert_to_lower_case(token, voice)] if token.isupper() else [token]
    if token.isupper() and len(token) <= MAX_INITIALISM_LENGTH:
        return [token, _spell_out(token), convert_to_lower_case(token, voice)]
    return [token]


def _has_silent_symbol(numeral: str, voice: str) -> bool:
    """Return whether `voice` doesn't pronounce the minus sign or the decimal separator of `numeral`.

    Most voices drop a minus sign, and some drop a separator that is not their language's.
    """
    variants = {numeral.removeprefix("-"), re.sub("[.,](?![0-9]{3}(?![0-9]))", " ", numeral)} - {numeral}
    return any(
        _transcribe_to_ipa_letters(variant, voice) == _transcribe_to_ipa_letters(numeral, voice) for variant in variants
    )


def _transcribe_to_ipa_letters(text: str, voice: str) -> str:
    """Return the IPA letters of `text`, without stress, length or word boundaries."""
    return "".join(letter for letter in convert_to_phonemes(text, voice) if unicodedata.category(letter) == "Ll")


def _spell_numeral(numeral: str, voice: str) -> list[tuple[str, ...]]:
    """Return the likeliest forms of `numeral` as words, or none if it is no number. "007" is spoken digit by digit."""
    language = get_base_language(voice)
    if re.fullmatch("0[0-9]+", numeral):
        return [tuple(word for digit in numeral for word in spell_number(int(digit), language)[0])]
    value = parse_number(numeral, language)
    if value is None and (value := parse_number(numeral.replace(",", "."), "en")) is None:
        return []
    return spell_number(value, language)[:_MAX_NUMBER_FORMS]


def _split_chinese_text(text: str, voice: str) -> list[list[str]]:
    """Return the alternatives of each part of `text`. A digit after a Latin letter may be a tone, so it is skipped."""
    parts, end = [], 0
    for match in _CHINESE_NUMBER.finditer(text):
        numeral, unit = match[1], _CHINESE_UNITS[match[2] or ""]
        if re.fullmatch("[0-5]", numeral) and re.match("[a-zA-Zü:]", text[match.start() - 1 : match.start()]):
            continue
        forms = _spell_numeral(numeral, voice) or [tuple(_join_digit_groups(numeral, voice))]
        if numeral.isdecimal() and len(numeral) > 2:
            forms += [tuple(spell_number(int(digit), get_base_language(voice))[0][0] for digit in numeral)]
        parts += [[text[end : match.start()]], list(dict.fromkeys(unit.format("".join(form)) for form in forms))]
        end = match.end()
    return [*parts, [text[end:]]]


def _join_digit_groups(numeral: str, voice: str) -> str:
    """Return the words of each group of digits in a `numeral` such as "1.2.3"."""
    return re.sub("[0-9]{1,9}", lambda match: "".join(_spell_numeral(match[0], voice)[0]), numeral)


def _reorder_points(match: re.Match[str]) -> str:
    """Return the matched points with a consonant's before the vowel, as eSpeak NG expects. Unicode reverses them."""
    return "".join(sorted(match[0], key=lambda point: point not in _CONSONANT_POINTS))
