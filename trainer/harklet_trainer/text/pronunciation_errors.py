"""Detection of text that would be pronounced wrongly, so that it is rejected and not silently misread."""

import re
import unicodedata
from itertools import chain

from harklet_core.text import HAN_CHARACTERS, NUMBER_START, normalize_text, tokenize_text
from harklet_trainer.text.espeak import transcribe_text
from harklet_trainer.text.espeak_symbols import is_language_switch
from harklet_trainer.text.number_pronunciations import get_number_pronunciations
from harklet_trainer.text.numbers import spell_number
from harklet_trainer.text.phones import FIRST_VOWEL_ID, parse_ipa
from harklet_trainer.text.voices import CANTONESE, MANDARIN, get_base_language, select_voice

_NEUTRAL_SCRIPTS = {"LATIN", "MODIFIER", "MASCULINE", "FEMININE"}
_ABJADS = {"ARABIC", "HEBREW"}
_ESSENTIAL_SYMBOL = re.compile(rf"{NUMBER_START}-(?=[0-9.]|$)|[+%]|(?<!\S)[0-9]+(?!\S)")
"""A sign or a number, without which a command means something else."""


def find_pronunciation_error(text: str, language: str) -> str | None:
    """Return a message that says why `text` can't be pronounced in `language`, or None if it can."""
    for word in tokenize_text(text):
        if message := _find_word_pronunciation_error(word, language):
            return message
    if not any(map(str.isalnum, text)) or not (phones := _list_phone_ids(text, language)):
        return f"'{text}' has no pronunciation: write it in words, or put it in a --lexicon"
    normalized = normalize_text(text)
    for match in _ESSENTIAL_SYMBOL.finditer(normalized):
        if _list_phone_ids(f"{normalized[: match.start()]} {normalized[match.end() :]}", language) == phones:
            return f"the '{match[0]}' in '{text}' has no pronunciation in the language '{language}': write it in words"
    return None


def _find_word_pronunciation_error(word: str, language: str) -> str | None:
    """Return a message if `word` is in a script that `language` doesn't support, or lacks its vowels."""
    scripts = _find_scripts(word) - _NEUTRAL_SCRIPTS
    if not scripts or word in get_number_pronunciations(select_voice(language)):
        return None
    if not _is_script_supported(word, scripts, language):
        return f"'{word}' can't be read in the language '{language}': give its --language, or a --lexicon"
    phone_ids = _list_phone_ids(word, language)
    if scripts <= _ABJADS and phone_ids and max(phone_ids) < FIRST_VOWEL_ID:
        return f"'{word}' would be read with no vowels: write it with its vowel marks, or put it in a --lexicon"
    return None


def _is_script_supported(word: str, scripts: set[str], language: str) -> bool:
    """Return whether `word`, which is written in `scripts`, can be pronounced in `language`.

    eSpeak NG switches to another language for some foreign scripts. For the others it pronounces the letters' names.
    """
    voice, language_scripts = select_voice(language), _get_language_scripts(language)
    if "CJK" in scripts or voice == MANDARIN:
        characters = re.findall(f"[{HAN_CHARACTERS}]", word)
        is_chinese = voice in (MANDARIN, CANTONESE) and scripts <= {"CJK", "IDEOGRAPHIC"}
        return is_chinese and all(_is_character_known(character, language) for character in characters)
    if scripts <= language_scripts:
        native_part = "".join(letter for letter in word if not letter.isascii() or letter in "'-")
        return not _find_language_switches(native_part, language)
    return not language_scripts or bool(_find_language_switches(word, language))


def _is_character_known(character: str, language: str) -> bool:
    """Return whether the Chinese `character` is known. For others, eSpeak NG gives a description or the code point."""
    return len(transcribe_text(character, language)) == 1 and not _find_language_switches(character, language)


def _get_language_scripts(language: str) -> set[str]:
    """Return the scripts of the number words of `language`. There are none for a language without number rules."""
    code = get_base_language(language)
    return {"HIRAGANA", "KATAKANA"} if code == "ja" else _find_scripts("".join(spell_number(3, code)[0]))


def _find_scripts(text: str) -> set[str]:
    """Return the first word of the Unicode name of each letter, which names its script."""
    return {re.split("[ -]", unicodedata.name(letter, "?"))[0] for letter in text if letter.isalpha()}


def _find_language_switches(text: str, language: str) -> set[str]:
    return set(filter(is_language_switch, chain(*transcribe_text(text, language))))


def _list_phone_ids(text: str, language: str) -> list[int]:
    segments = [segment for segment in chain(*transcribe_text(text, language)) if not is_language_switch(segment)]
    return [phone.id for phone in parse_ipa(segments)]
