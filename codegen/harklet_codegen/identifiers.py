"""Conversion of users' labels to valid, distinct C identifiers and to safely escaped string literals."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from harklet_core.errors import require
from harklet_core.text import is_significant_symbol

_RESERVED_NAME = re.compile(
    r"(u?int(_least|_fast)?(8|16|32|64|ptr|max)|size|ptrdiff|wchar|max_align|std(int|def|bool|io|lib)|string|math|time|assert)"
)
_SAFE_CHARACTER = re.compile(r"[A-Za-z0-9 _.,:;!'+=#&()<>-]")
_SYMBOL_NAMES = {"-": "MINUS", ".": "POINT", "#": "SHARP", "/": "SLASH", "&": "AND", "*": "STAR", "@": "AT"}


def validate_library_name(name: str) -> None:
    """Raise HarkletError unless `name` can be the prefix of C identifiers and the name of a header."""
    require(
        re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*", name) and len(name) <= 32,
        f"name must be a letter, then letters, digits and single underscores, at most 32 characters, got {name!r}",
    )
    require(
        not _RESERVED_NAME.fullmatch(name.lower()),
        f"name must not be that of a standard C type or header, got {name!r}",
    )


def build_c_identifiers(words: Sequence[str]) -> list[str]:
    """Return a distinct upper-case suffix of a C identifier for each of `words`.

    Accents and symbols are dropped, and other scripts are spelt as code points. Where that makes words collide, their
    symbols are named: TEMP_MINUS_5 beside TEMP_5. Collisions that remain are numbered: A_B, A_B_2.
    An empty word, which marks an unused ID, gives VACANT_ and its index.
    """
    words = [word or f"vacant {index}" for index, word in enumerate(words)]
    short_stems = list(map(_build_stem, words))
    long_stems = [_build_stem(_replace_symbols_with_names(word)) for word in words]
    long_stems_by_short = defaultdict(set)
    for short_stem, long_stem in zip(short_stems, long_stems, strict=True):
        long_stems_by_short[short_stem].add(long_stem)
    used_identifiers, identifiers = {"COUNT"}, []
    for short_stem, long_stem in zip(short_stems, long_stems, strict=True):
        identifier = stem = long_stem if len(long_stems_by_short[short_stem]) > 1 else short_stem
        suffix = 1
        while identifier in used_identifiers or (stem != short_stem and identifier in long_stems_by_short):
            suffix += 1
            identifier = f"{stem}_{suffix}"
        used_identifiers.add(identifier)
        identifiers.append(identifier)
    return identifiers


def _build_stem(word: str) -> str:
    """Return the letters and digits of `word` in ASCII capitals, joined by underscores, in at most 48 characters."""
    letters = (letter for letter in unicodedata.normalize("NFKD", word) if not unicodedata.combining(letter))
    ascii_text = "".join(letter if letter.isascii() else f" U{ord(letter):04X} " for letter in letters)
    return "_".join(re.findall(r"[A-Z0-9]+", ascii_text.upper()))[:48].rstrip("_") or "SYMBOL"


def _replace_symbols_with_names(word: str) -> str:
    """Return `word` with each significant ASCII symbol replaced by its name."""
    word = unicodedata.normalize("NFKC", word)
    return "".join(
        f" {_SYMBOL_NAMES.get(character) or unicodedata.name(character).removesuffix(' SIGN')} "
        if character.isascii() and is_significant_symbol(word, index)
        else character
        for index, character in enumerate(word)
    )


def format_c_string(text: str) -> str:
    """Return `text` as a UTF-8 string literal in ASCII. It has no trigraph, and is also safe inside a comment."""
    characters = (chr(byte) if _SAFE_CHARACTER.fullmatch(chr(byte)) else f"\\{byte:03o}" for byte in text.encode())
    return f'"{"".join(characters)}"'
