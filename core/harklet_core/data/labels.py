"""Normalizing labels, and matching variants of a label that differ in case, punctuation or encoding."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import dropwhile

from harklet_core.diagnostics import Diagnostic
from harklet_core.errors import HarkletError
from harklet_core.formatting import format_truncated_list
from harklet_core.text import (
    JOINERS,
    UNSPACED_CHARACTERS,
    is_punctuation,
    is_significant_symbol,
    remove_invisible_characters,
    split_at_spaces,
    tokenize_text,
)

REJECT_LABELS = frozenset({"_unknown_", "_silence_"})
NOISE_LABEL = "_background_noise_"
SPECIAL_LABELS = REJECT_LABELS | {NOISE_LABEL}
"""The labels of non-target audio and of noise, as in the Speech Commands data set."""

_WORD_END = re.compile(rf"[{UNSPACED_CHARACTERS}]|\S(?=[\s_,:\uff0c{UNSPACED_CHARACTERS}]|$)")
_WITHOUT_JOINERS = str.maketrans("", "", JOINERS)


def normalize_label(label: str) -> str:
    """Return `label` in lowercase and in normalized Unicode, without the punctuation around its words."""
    return " ".join(tokenize_text(label.translate(_WITHOUT_JOINERS))).lower()


def clean_label(text: str) -> str:
    """Return `text` for display as a label: in Unicode form NFC, with single spaces and no invisible characters.

    Raises HarkletError if it holds a control character or an undecodable byte.
    """
    words = split_at_spaces(unicodedata.normalize("NFC", remove_invisible_characters(text)))
    for word in words:
        if any(unicodedata.category(character) in ("Cc", "Cs") for character in word):
            raise HarkletError(f"the label {word!a} holds a control character, or isn't UTF-8: rename it")
    return " ".join(words)


def unify_spellings(texts: list[str], diagnostics: list[Diagnostic]) -> list[str]:
    """Return `texts` with each word replaced by the most frequent variant that has the same normalized form.

    Appends to `diagnostics` a message that lists any replacements. Raises HarkletError as `clean_label` does.
    """
    words_by_text = {text: clean_label(text).split() for text in dict.fromkeys(texts)}
    counts = Counter(word for text in texts for word in words_by_text[text])
    most_frequent: dict[str, str] = {}
    replacements = {}
    for word in sorted(counts, key=lambda word: (-counts[word], word != normalize_label(word))):
        replacements[word] = most_frequent.setdefault(normalize_label(word), word)
    if merged := [f"'{word}' as '{chosen}'" for word, chosen in replacements.items() if chosen != word]:
        diagnostics.append(
            Diagnostic(f"Letter case and closing punctuation are ignored: read {format_truncated_list(merged)}.")
        )
    return [" ".join(replacements[word] for word in words_by_text[text]) for text in texts]


def match_special_label(label: str) -> str | None:
    """Return the one of SPECIAL_LABELS that equals `label` but for letter case and separators, or None."""
    if not label.startswith("_"):
        return None
    return next((special for special in SPECIAL_LABELS if extract_letters(special) == extract_letters(label)), None)


def extract_letters(name: str) -> str:
    """Return the letters, digits and significant symbols of `name`, in its normalized form.

    So "zoom in" and "Zoom_In" compare equal, but "temp -5" and "temp 5" don't.
    """
    normalized = normalize_label(name)
    return "".join(
        character
        for index, character in enumerate(normalized)
        if unicodedata.category(character)[0] in "LMN" or is_significant_symbol(normalized, index)
    )


class LabelMatcher:
    """Finds which of `labels` a variant stands for, such as the name of a directory or a `--wake` word."""

    def __init__(self, labels: Iterable[str]) -> None:
        labels = list(labels)
        self._labels_by_key = [{get_key(label): label for label in reversed(labels)} for get_key in _LABEL_KEYS]

    def find_label(self, text: str) -> str | None:
        """Return the label equal to `text`, or else one of the same normalized form or letters, or else None."""
        for get_key, labels in zip(_LABEL_KEYS, self._labels_by_key, strict=True):
            if (key := get_key(text)) and key in labels:
                return labels[key]
        return None


_LABEL_KEYS: tuple[Callable[[str], str], ...] = (str, normalize_label, extract_letters)


def remove_prefix(text: str, prefix: str) -> str | None:
    """Return what follows the words of `prefix` at the start of `text`, or None if `text` doesn't begin with them."""
    expected = extract_letters(prefix)
    for boundary in _WORD_END.finditer(text) if expected else ():
        if extract_letters(text[: boundary.end()]) == expected:
            return "".join(dropwhile(_is_separator, text[boundary.end() :]))
    return None


def _is_separator(character: str) -> bool:
    return character.isspace() or character == "_" or is_punctuation(character)
