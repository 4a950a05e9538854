# ruff: noqa: RUF001, RUF002
"""Corrections that turn eSpeak NG's output into the IPA.

A phoneme that has no IPA name in its table is written as its ASCII mnemonic, converted letter by letter. So the third
tone is written as the vowel ɜ, and a velar nasal as the two letters nɡ. The rules follow phsource/ of eSpeak NG 1.52.
"""

import re

from harklet_trainer.text.libespeak import PHONEME_SEPARATOR

_START, _END = f"(?<![^ {PHONEME_SEPARATOR}])", f"(?![^ {PHONEME_SEPARATOR}])"
_INSIDE = f"(?<=[^ ˈˌ{PHONEME_SEPARATOR}])"
"""Zero-width patterns: the start of a phoneme, its end, and a position after its first letter."""
_BEFORE_SYLLABLE_NUCLEUS = f"(?={PHONEME_SEPARATOR}[ˈˌ]?[aeiouyw])"

_VOICE_RULES = {
    "ar": {r"a\.": "ɑ"},
    "en": {"aa": "aː"},
    "hak": {r"i\.": "ɨ"},
    "my": {"hs": "sʰ", "ht": "tʰ", "ky": "tɕ"},
    "ru": {r"[ˈˌ]?ɪ\^": "ʲ"},
    "sq": {"ll": "ɫ"},
    "sv": {"sx": "ɧ"},
    "vi": {"kh": "x", "cr": "ʈʂ"},
    "yue": {  # The mnemonics are Jyutping: b, d, g and z are voiceless, and initial p, t, k and c are aspirated.
        f"{_START}p{_BEFORE_SYLLABLE_NUCLEUS}": "pʰ",
        f"{_START}t{_BEFORE_SYLLABLE_NUCLEUS}": "tʰ",
        f"{_START}k{_BEFORE_SYLLABLE_NUCLEUS}": "kʰ",
        f"{_START}b{_END}": "p",
        f"{_START}d{_END}": "t",
        f"{_START}ɡ{_END}": "k",
        f"{_START}z{_END}": "ts",
        f"{_START}c{_END}": "tsʰ",
        "aa": "aː",
        "eo": "ɵ",
        "oe": "œ",
        "yu": "y",
    },
}
_COMMON_RULES = {
    rf"[0-9˥˦˧˨˩]|{_INSIDE}ɜ": "",  # Tones.
    f"{_INSIDE}_?h": "ʰ",
    "(?<=[aeiouœ])nɡ": f"{PHONEME_SEPARATOR}ŋ",
    "nɡ": "ŋ",
    "ee": "eː",
    "ss": "sː",
    r"r\.": "ɽ",
    r"s\.": "ʂ",
    r"n\^": "ɲ",
    r"(?<=[stdk])\^": "ʲ",
    'u"': "ʉ",
    r'[-+"#%.\[^`|]': "",  # Variants of a phoneme, which the phone inventory doesn't distinguish.
}
_ASCII_LETTERS = str.maketrans("?:AFKNSXZΦ", "ʔːɑɱɬŋʃχʒp")
_LANGUAGE_SWITCH = re.compile(r"(\([^()\s]+\))")


def parse_phonemes(output: str, voice: str) -> list[list[str]]:
    """Return the IPA segments of each word in the `output` of `convert_to_phonemes` for `voice`.

    A switch of language is a segment of its own, such as "(en)". Tones are removed.
    """
    parts, language = _LANGUAGE_SWITCH.split(output), voice
    for index, part in enumerate(parts):
        if index % 2:
            language, parts[index] = part[1:-1], f"{PHONEME_SEPARATOR}{part}{PHONEME_SEPARATOR}"
        else:
            parts[index] = _correct_symbols(part, language.partition("-")[0])
    words = ([segment for segment in word.split(PHONEME_SEPARATOR) if segment] for word in "".join(parts).split())
    return [word for word in words if word]


def is_language_switch(segment: str) -> bool:
    """Return whether `segment` is a marker such as "(en)", and not a phoneme."""
    return segment.startswith("(")


def _correct_symbols(phonemes: str, language: str) -> str:
    for pattern, replacement in (*_VOICE_RULES.get(language, {}).items(), *_COMMON_RULES.items()):
        phonemes = re.sub(pattern, replacement, phonemes)
    return phonemes.translate(_ASCII_LETTERS)
