"""Selection of the eSpeak NG voice that is nearest to a BCP 47 language tag."""

import re
from functools import lru_cache

import langcodes

from harklet_core.errors import HarkletError
from harklet_trainer.text.libespeak import list_voices

MANDARIN, CANTONESE = "cmn", "yue"
VOICES_WITHOUT_DICTIONARY = frozenset({"fo", "kaa", "xex"})
"""espeakng-loader 0.2.4 lists these voices, but lacks their letter-to-sound rules."""

_ALIASES = {
    "en": "en-us",
    "fr": "fr-fr",
    "no": "nb",
    "hbs": "sr",
    "cmn-latn-pinyin": "cmn",
}
_REGIONAL_VOICES = {
    "en": {"en-US": "en-us", "en-CA": "en-us", "en-PH": "en-us", "en-GB": "en-gb"},
    "es": {"es-ES": "es", "es-419": "es-419"},
    "fr": {"fr-FR": "fr-fr", "fr-BE": "fr-be", "fr-CH": "fr-ch"},
    "pt": {"pt-PT": "pt", "pt-BR": "pt-br"},
}
"""CLDR's language distances choose among these. They reflect orthography, so en-CA and en-PH need explicit entries."""
_CANTONESE_REGIONS = ("HK", "MO")


@lru_cache(maxsize=256)
def select_voice(language: str) -> str:
    """Return the voice nearest to the tag `language`, such as "es-419" for "es-US". Raise HarkletError if none is."""
    tag, voices = language.strip().lower().replace("_", "-"), list_voices() - VOICES_WITHOUT_DICTIONARY
    if tag not in voices and tag not in _ALIASES:
        tag = _find_nearest_tag(tag)
    if (voice := _ALIASES.get(tag, tag)) not in voices:
        raise HarkletError(
            f"there are no pronunciations for the language '{language}': give a code such as en, de or zh"
        )
    return voice


def get_base_language(language: str) -> str:
    """Return the spoken language of the tag `language`: "en" for "en-CA", "zh" for "cmn", "yue" for "zh-HK"."""
    voice = select_voice(language)
    return "zh" if voice == MANDARIN else voice.partition("-")[0]


def _find_nearest_tag(tag: str) -> str:
    try:  # In "zh-yue" and "zh-hak", the second subtag is the language.
        parsed = langcodes.Language.get(re.sub("^zh-(?=[a-z]{3}\\b)", "", tag))
    except ValueError:
        return tag
    code = parsed.language or tag
    if code == "zh":
        return CANTONESE if parsed.territory in _CANTONESE_REGIONS else MANDARIN
    if parsed.territory and (regional := _REGIONAL_VOICES.get(code)):
        nearest = langcodes.closest_supported_match(f"{code}-{parsed.territory}", list(regional))
        return regional[nearest] if nearest else code
    return code
