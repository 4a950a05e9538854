"""The normalization step and the tokenizer for all text that users type: labels, grammars, lexicons and transcripts."""

import re
import unicodedata
from functools import cache
from itertools import groupby

JOINERS = "\N{ZERO WIDTH JOINER}\N{ZERO WIDTH NON-JOINER}"
"""Invisible characters that normalization keeps, since they shape Persian and Indic words, and emoji."""
HAN_CHARACTERS = "\u3007\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U000323af"
"""Chinese characters, as the content of a regular expression's character class."""
UNSPACED_CHARACTERS = HAN_CHARACTERS + "\u3005\u3041-\u30ff\u0e01-\u0eff\u1000-\u109f"
"""The scripts that have no spaces between words, in the same form: Chinese, Japanese, Thai, Lao and Burmese."""
NUMBER_START = rf"(?<![^\s_(\[,:={UNSPACED_CHARACTERS}])"
"""A zero-width pattern for where "-" is a minus sign, as in "temp -5", and not a hyphen, as in "channel-5"."""

_TYPOGRAPHIC_FORMS = str.maketrans(
    dict.fromkeys("\u2018\u2019\u02bc\u00b4", "'")  # Curly apostrophes, the modifier letter and the acute accent.
    | dict.fromkeys("\N{HYPHEN}\N{NON-BREAKING HYPHEN}\N{MINUS SIGN}", "-")
    | {"\N{ARABIC DECIMAL SEPARATOR}": ".", "\N{ARABIC TATWEEL}": ""}
)
_DASH_AS_MINUS = re.compile(r"(?<!\d)[\N{EN DASH}\N{FIGURE DASH}](?=\d)")
_PRESERVED_DECOMPOSITIONS = ("<super>", "<sub>", "<fraction>")
_PRESERVED_VOWELS = "\N{THAI CHARACTER SARA AM}\N{LAO VOWEL SIGN AM}"
_QUOTES = '"«»“”„「」『』'
_OPENING_PUNCTUATION = _QUOTES + "¿¡"
_CLOSING_NAMES = ("FULL STOP", "COMMA", "COLON", "QUESTION MARK", "EXCLAMATION MARK", "ELLIPSIS", "DANDA")
_NUMBER_PREFIX = re.compile(rf"{NUMBER_START}(-\.?|\.)[0-9]")
_COMPOUND_BOUNDARY = re.compile(rf"_|(?<=[^\W_])-(?=[^\W\d_])|(?<=[A-Za-z])-(?=[0-9])|([{HAN_CHARACTERS}])")


def normalize_text(text: str) -> str:
    """Return `text` in Unicode's compatibility form NFKC, in which full-width letters and operators are ASCII.

    Decimal digits of every script, typographic apostrophes, hyphens and minus signs become ASCII too, and invisible
    format characters are removed. Letter case and line breaks are preserved. So are superscripts, subscripts,
    fractions and the Thai and Lao vowel AM, which NFKC would change into different text, such as 10² into 102.
    """
    if text.isascii():
        return text
    visible = remove_invisible_characters(text).translate(_TYPOGRAPHIC_FORMS)
    composed = "".join(
        unicodedata.normalize("NFC" if is_preserved else "NFKC", "".join(run))
        for is_preserved, run in groupby(visible, _is_preserved)
    )
    ascii_digits = re.sub(r"(?![0-9])\d", lambda match: str(int(match[0])), composed)
    return _DASH_AS_MINUS.sub("-", unicodedata.normalize("NFC", ascii_digits))


def tokenize_text(text: str, *, split_compounds: bool = False) -> list[str]:
    """Return the words of `text`, normalized, in their letter case, without surrounding quotes or sentence punctuation.

    Words end at white space. With `split_compounds` they also end at underscores and at hyphens beside a letter, and
    each Chinese character is a word. Signs and decimal points remain in their words: "-1.5", "C#". A text that is only
    punctuation is returned as its own words, so that it remains usable as a label.
    """
    words = [strip_punctuation(word) for word in split_at_spaces(normalize_text(text))]
    if not split_compounds:
        return words
    parts = [part for word in words for part in _COMPOUND_BOUNDARY.split(word) if part and not is_punctuation(part)]
    return [strip_punctuation(part) for part in parts] or words


def split_at_spaces(text: str) -> list[str]:
    """Return the words of `text` as typed, without free-standing punctuation unless `text` holds nothing else."""
    tokens = text.split()
    return [token for token in tokens if not is_punctuation(token)] or tokens


def strip_punctuation(word: str) -> str:
    """Return `word` without the quotes and sentence punctuation around it, or unchanged if nothing would remain."""
    return word.lstrip(_OPENING_PUNCTUATION).rstrip("".join(filter(_is_closing_punctuation, word))) or word


def is_punctuation(text: str) -> bool:
    """Return whether `text` holds only quotes and sentence punctuation, of any script."""
    return all(character in _OPENING_PUNCTUATION or _is_closing_punctuation(character) for character in text)


def is_significant_symbol(text: str, index: int) -> bool:
    """Return whether `text[index]` is a symbol that changes the meaning of `text`, as in "-5", "1.5", "C#" and "5%".

    Hyphens and underscores between words, apostrophes and sentence punctuation are not.
    """
    symbol, before, after = text[index], text[max(index - 1, 0) : index], text[index + 1 : index + 2]
    if symbol in ".,:/-" and before.isdecimal() and after.isdecimal():
        return True
    if _NUMBER_PREFIX.match(text, index):
        return True
    return symbol in "#%&*@" or (symbol == "-" and not after) or unicodedata.category(symbol) in ("Sm", "Sc", "So")


def remove_invisible_characters(text: str) -> str:
    """Return `text` without the format characters that pasted text has, such as direction marks. JOINERS remain."""
    if text.isascii():
        return text
    return "".join(character for character in text if character in JOINERS or unicodedata.category(character) != "Cf")


@cache
def _is_preserved(character: str) -> bool:
    return character in _PRESERVED_VOWELS or unicodedata.decomposition(character).startswith(_PRESERVED_DECOMPOSITIONS)


@cache
def _is_closing_punctuation(character: str) -> bool:
    is_named = unicodedata.category(character) == "Po" and unicodedata.name(character).endswith(_CLOSING_NAMES)
    return is_named or character in _QUOTES
