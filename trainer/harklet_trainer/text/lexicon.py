"""Pronunciation lexicons in the formats of CMUdict, Kaldi, HTK and MFA, and the matching of text to their entries."""

import re
import unicodedata
from collections.abc import Container
from itertools import takewhile
from pathlib import Path

from harklet_core.data.labels import normalize_label
from harklet_core.errors import require
from harklet_core.files import read_text
from harklet_core.text import (
    UNSPACED_CHARACTERS,
    is_punctuation,
    normalize_text,
    remove_invisible_characters,
    strip_punctuation,
)
from harklet_trainer.text.alphabets import is_ascii_syllable
from harklet_trainer.text.phones import parse_ipa

PhoneSymbols = tuple[str, ...]
"""One pronunciation, in the symbols that the lexicon uses."""
Lexicon = dict[str, list[PhoneSymbols]]
"""The pronunciations of each entry, by its `normalize_label` text. An entry may be several words."""

MAX_LEXICON_BYTES = 32 << 20
MAX_PHONES_PER_ENTRY = 60
MAX_WORDS_PER_ENTRY = 8
MAX_CHARACTERS_PER_UNSPACED_ENTRY = 32
_IPA_ONLY_SYMBOL = re.compile("[\u0250-\u02ffŋ]")
_UNSPACED_CHARACTER = re.compile(f"[{UNSPACED_CHARACTERS}]")
_COMMENT = re.compile(r"^\s*(;;|#(\s|#|$)).*|\s#(\s.*|$)")
_VARIANT_SUFFIX = re.compile(r"(?<=.)\(\d+\)$")
_DECIMAL = r"(?:\d*[.,]\d+|\d+\.|[\d.,]+[eE][-+]\d+)"
_PROBABILITIES = re.compile(rf"(?:(?:{_DECIMAL}|\d+) ){{4}}|(?:[01] )?(?:{_DECIMAL} )*")
"""The four numbers of a lexicon with silence probabilities, or else any leading probabilities."""
_CSV_ROW = re.compile(r'"|[^\s,;]+[,;]')
_HTK_OUTPUT_SYMBOL = re.compile(r"\[\S*\] (?=\S)")
_WORD_BEFORE_ARPABET = re.compile(r"[A-Z]?[a-z']{2,}(?=.* [AEIOU][AEHORWY][012]?\b)( [A-Z]{1,2}[012]?)+")


def split_transcript(text: str, entries: Container[str] = ()) -> list[str]:
    """Return the normalized words of `text`.

    A run of words is returned as one item if it is one of the lexicon `entries`, and some word of it is not.
    """
    remaining, items = normalize_label(text).split(), []
    while remaining:
        runs = (remaining[:count] for count in range(min(len(remaining), MAX_WORDS_PER_ENTRY), 1, -1))
        entry_runs = (run for run in runs if " ".join(run) in entries and any(word not in entries for word in run))
        run = next(entry_runs, remaining[:1])
        items.append(" ".join(run))
        del remaining[: len(run)]
    return items


def split_at_entries(text: str, entries: Container[str]) -> list[tuple[str, bool]]:
    """Return the spans of `text`, normalized: each that is one of `entries` with True, and those between with False.

    The longest entry at each position is chosen. In scripts that are written without spaces, an entry may begin and end
    at any character.
    """
    text = " ".join(normalize_text(text).split())
    if normalize_label(text) in entries:
        return [(text, True)]
    boundaries = [index for index in range(len(text) + 1) if _is_word_boundary(text, index)]
    spans, position = [], 0
    for index, start in enumerate(boundaries):
        if start < position or not text[start : start + 1].strip():
            continue
        ends = reversed(boundaries[index + 1 : index + 1 + MAX_CHARACTERS_PER_UNSPACED_ENTRY])
        if end := next((end for end in ends if normalize_label(text[start:end]) in entries), None):
            spans += [(text[position:start].strip(), False), (text[start:end].strip(), True)]
            position = end
    spans.append((text[position:].strip(), False))
    return [(span, is_entry) for span, is_entry in spans if is_entry or not is_punctuation(span)] or [(text, False)]


def _is_word_boundary(text: str, index: int) -> bool:
    pair = text[max(index - 1, 0) : index + 1]
    if index in (0, len(text)) or " " in pair:
        return True
    return bool(_UNSPACED_CHARACTER.search(pair)) and not unicodedata.category(text[index]).startswith("M")


def read_lexicon(path: Path) -> Lexicon:
    """Return the lexicon in the file at `path`.

    Each line is an entry and its phones. `WORD(2)`, or the same word again, adds a pronunciation. Probabilities and
    HTK's output symbols are ignored. Raises HarkletError, with the line, if the file is malformed.
    """
    text = remove_invisible_characters(read_text(path, MAX_LEXICON_BYTES))
    stripped_lines = (_COMMENT.sub("", line).strip() for line in text.split("\n"))
    lines = {f"{path}, line {line_number}": line for line_number, line in enumerate(stripped_lines, 1) if line}
    require(lines, f"{path} has no pronunciations")
    is_csv = 2 * sum(bool(_CSV_ROW.match(line)) for line in lines.values()) > len(lines)
    require(not is_csv, f"{path} looks like CSV. Put a tab or spaces after each word, with no commas or quotes")
    has_columns = 2 * sum("  " in line for line in lines.values()) > len(lines)
    rows = {location: _split_line(line, has_columns, location) for location, line in lines.items()}
    # An integer may be a phone, as in SAMPA, so it is a probability only in a lexicon that has probabilities.
    first_fields = {fields.partition(" ")[0] for _, fields in rows.values()}
    has_probabilities = first_fields == {"1"} or any(re.fullmatch(_DECIMAL, field) for field in first_fields)

    unpunctuated: dict[str, dict[PhoneSymbols, None]] = {}
    punctuated: dict[str, dict[PhoneSymbols, None]] = {}
    for location, (entry, fields) in rows.items():
        probabilities = _PROBABILITIES.match(fields + " ") if has_probabilities else None
        phones = fields[probabilities.end() if probabilities else 0 :].split()
        require(phones, f"{location}: '{entry[:40]}' has no phones. Write a line as: SEVEN S EH V AH N")
        require(
            len(phones) <= MAX_PHONES_PER_ENTRY,
            f"{location}: an entry has at most {MAX_PHONES_PER_ENTRY} phones, got {len(phones)}",
        )
        require(not re.search(rf" {_DECIMAL} ", f" {' '.join(phones)} "), f"{location}: numbers go before the phones")
        table = unpunctuated if strip_punctuation(entry) == entry else punctuated
        table.setdefault(normalize_label(entry), {})[tuple(phones)] = None
    # An entry without punctuation overrides one with it: CMUdict's "IN." is "inch", not a pronunciation of "in".
    return {entry: list(pronunciations) for entry, pronunciations in (punctuated | unpunctuated).items()}


def _split_line(line: str, has_columns: bool, location: str) -> tuple[str, str]:
    """Return the entry of `line` and the fields after it, joined by spaces.

    The entry may contain spaces if a tab ends it, or two spaces in a file that `has_columns`.
    """
    separator = re.search("\t", line) or (re.search("  ", line) if has_columns else None)
    if separator:
        entry, fields = line[: separator.start()], line[separator.end() :].split()
    else:
        first_word, *fields = line.split()
        entry, fields = _split_phrase_from_ipa(first_word, fields, location)
    entry, *leading_fields = re.split(rf"\s+(?={_DECIMAL}(?:\s|$)|\[)", entry.strip())
    remainder = " ".join(leading_fields + fields)
    if output_symbol := _HTK_OUTPUT_SYMBOL.match(remainder):
        remainder = remainder[output_symbol.end() :]
    require(
        separator or not _WORD_BEFORE_ARPABET.fullmatch(remainder),
        f"{location}: put a tab between the words and their phones",
    )
    return _VARIANT_SUFFIX.sub("", entry).strip(), remainder


def _split_phrase_from_ipa(first_word: str, fields: list[str], location: str) -> tuple[str, list[str]]:
    """Return the entry and the phones of a line that has only single spaces, where the phones may be in the IPA.

    The entry has several words if they are followed by a transcription in slashes, or by one transcription for each.
    Raises HarkletError, with the source `location`, if the end of the words can't be determined.
    """
    word_count, is_odd = divmod(1 + len(fields), 2)
    words, transcriptions = [first_word, *fields[: word_count - 1]], fields[word_count - 1 :]
    if word_count > 1 and not is_odd and _is_transcribed_word_by_word(words, transcriptions):
        return " ".join(words), transcriptions
    words = [first_word, *takewhile(is_ascii_syllable, fields)]
    transcriptions = fields[len(words) - 1 :]
    if len(words) == 1 or all(field.isascii() and field[0] != "/" for field in transcriptions):
        return first_word, fields
    require(transcriptions[0][0] == "/", f"{location}: put a tab between the words and their phones")
    return " ".join(words), transcriptions


def _is_transcribed_word_by_word(words: list[str], transcriptions: list[str]) -> bool:
    """Return whether `words` are in ordinary orthography, and each of `transcriptions` is long enough for its word."""
    if any(map(_IPA_ONLY_SYMBOL.search, words)) or not any(map(_IPA_ONLY_SYMBOL.search, transcriptions)):
        return False
    letter_counts, phone_counts = list(map(len, words)), [len(parse_ipa([field])) for field in transcriptions]
    is_each_long = all(2 * phones >= letters for phones, letters in zip(phone_counts, letter_counts, strict=True))
    return is_each_long and max(phone_counts) > 2 and 3 * sum(phone_counts) >= 2 * sum(letter_counts)
