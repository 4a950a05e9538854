# ruff: noqa: RUF001
"""Detection of a lexicon's phonetic alphabet, ARPAbet or the IPA, and conversion of its entries to IPA segments."""

import re
from collections.abc import Callable, Collection, Sequence
from string import ascii_letters

from harklet_trainer.text.phones import FIRST_VOWEL_ID, PHONE_IDS, find_unknown_symbols, parse_ipa

ARPABET_VOWELS = {
    "AA": "ɑː", "AE": "æ", "AH": "ʌ", "AO": "ɔː", "AW": "aʊ", "AX": "ə", "AXR": "ɚ", "AY": "aɪ", "EH": "ɛ", "ER": "ɜː",
    "EY": "eɪ", "IH": "ɪ", "IX": "ᵻ", "IY": "iː", "OW": "oʊ", "OY": "ɔɪ", "UH": "ʊ", "UW": "uː",
}  # fmt: skip
ARPABET_CONSONANTS = {
    "B": "b", "CH": "tʃ", "D": "d", "DH": "ð", "DX": "ɾ", "F": "f", "G": "ɡ", "HH": "h", "JH": "dʒ", "K": "k", "L": "l",
    "M": "m", "N": "n", "NG": "ŋ", "P": "p", "R": "ɹ", "S": "s", "SH": "ʃ", "T": "t", "TH": "θ", "V": "v", "W": "w",
    "Y": "j", "Z": "z", "ZH": "ʒ",
}  # fmt: skip
_ARPABET_TO_IPA = ARPABET_VOWELS | ARPABET_CONSONANTS
_REDUCED_VOWELS = {"AX", "AXR", "IX"}
_UNSTRESSED_FORMS = {"AH": "AX", "ER": "AXR"}
_STRESS_DIGIT = re.compile(r"(?<=^[AEIOU][AEHORWY])[012]$", re.IGNORECASE)
_STRESS_SYMBOLS = {"1": "ˈ", "2": "ˌ"}

_IPA_LETTERS = "".join(PHONE_IDS)
_IPA_VOWELS = "".join(letter for letter, phone_id in PHONE_IDS.items() if phone_id >= FIRST_VOWEL_ID)
_IPA_SEGMENT = re.compile(f"[ˈˌ']|(?:[aeɔ][ɪi]|[aoə][ʊu]|t͡?[ʃɕʂ]|d͡?[ʒʑʐ]|.͡.|[{_IPA_LETTERS}])[^{_IPA_LETTERS}ˈˌ']*")
"""A stress symbol, or else a diphthong, an affricate or a single letter with the diacritics that follow it."""
_IPA_PUNCTUATION = set("/[]()'-_|")

_RESPELLING_PATTERN = re.compile(r"oo|ee|[aeiouctsz]h|ay|oy|ck|[a-z]-[a-z]")
_ASCII_SYLLABLE = re.compile(r"(?=.*[aeiouy])(?=.*[^aeiouyjw])[a-z']+", re.IGNORECASE)


def select_ipa_converter(
    phones: Collection[str], allow_custom_phone_set: bool = True
) -> Callable[[Sequence[str]], list[str]] | None:
    """Return the function that converts a pronunciation in the symbols `phones` to IPA segments.

    Returns None if the symbols are neither ARPAbet nor the IPA, and so are a custom phone set. Lower-case ASCII symbols
    could be either that or the IPA. They count as a custom set if `allow_custom_phone_set`.
    """
    names = {strip_stress(phone).upper() for phone in phones}
    if names <= _ARPABET_TO_IPA.keys() and names & ARPABET_VOWELS.keys():
        return _convert_arpabet
    is_ipa = (
        all((parse_ipa([phone]) or phone in _STRESS_SYMBOLS.values()) and phone == phone.lower() for phone in phones)
        and set(find_unknown_symbols(phones)) <= _IPA_PUNCTUATION
    )
    return _normalize_ipa if is_ipa and not (allow_custom_phone_set and "".join(phones).isascii()) else None


def is_respelling(entry: str, fields: Sequence[str]) -> bool:
    """Return whether the `fields` for the lexicon's `entry` are in English orthography, as in "noo voh", not phones.

    That is lower-case ASCII outside slashes, with English digraphs, hyphens, or spaces between syllables.
    """
    text = " ".join(fields)
    if not re.fullmatch(r"[a-z][a-z' -]*", text) or select_ipa_converter(fields) is _convert_arpabet:
        return False
    return bool(_RESPELLING_PATTERN.search(text)) or sum(map(is_ascii_syllable, fields)) > len(entry.split())


def is_ascii_syllable(field: str) -> bool:
    """Return whether `field` is ASCII letters that include a vowel and a consonant, and so is no single IPA phone."""
    return bool(_ASCII_SYLLABLE.fullmatch(field))


def strip_stress(phone: str) -> str:
    """Return `phone` without its stress digit if it is an ARPAbet vowel, and otherwise unchanged."""
    return _STRESS_DIGIT.sub("", phone)


def _convert_arpabet(phones: Sequence[str]) -> list[str]:
    """Return the IPA of the ARPAbet `phones`. If none has a stress digit, the first unreduced vowel is stressed."""
    names = [strip_stress(phone).upper() for phone in phones]
    stress_digits = [phone.lstrip(ascii_letters) for phone in phones]
    if not any(stress_digits):
        full_vowels = [index for index, name in enumerate(names) if name in ARPABET_VOWELS.keys() - _REDUCED_VOWELS]
        stress_digits = ["1" if index in full_vowels[:1] else "" for index in range(len(names))]
    return [
        _STRESS_SYMBOLS.get(digit, "") + _ARPABET_TO_IPA[_UNSTRESSED_FORMS.get(name, name) if digit == "0" else name]
        for name, digit in zip(names, stress_digits, strict=True)
    ]


def _normalize_ipa(fields: Sequence[str]) -> list[str]:
    """Return the IPA `fields` as segments, with each stress symbol moved from its syllable's start to the vowel.

    The fields may be segments already, or whole words as a dictionary writes them.
    """
    is_unspaced = any(len(parse_ipa([field])) > 2 for field in fields) or len(fields) == 1
    segments, pending_stress = [], ""
    for token in _IPA_SEGMENT.findall("".join(fields)) if is_unspaced else fields:
        segment = token.lstrip("ˈˌ'")
        pending_stress = token[: len(token) - len(segment)].replace("'", "ˈ") or pending_stress
        if segment and segment[0] in _IPA_VOWELS:
            segment, pending_stress = pending_stress + segment, ""
        if segment:
            segments.append(segment.strip("/[]."))
    return segments
