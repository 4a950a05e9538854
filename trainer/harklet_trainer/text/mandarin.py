# ruff: noqa: RUF001
"""Mandarin pronunciations: from Chinese characters to pinyin by pypinyin, and between pinyin and the IPA."""

import re
import unicodedata
from functools import cache

from opencc import OpenCC
from pypinyin import Style, lazy_pinyin
from pypinyin.constants import PINYIN_DICT
from pypinyin.contrib.tone_convert import to_finals, to_initials, to_normal
from pypinyin.seg.simpleseg import seg

NEUTRAL_TONE = "5"

_INITIALS = {
    "b": "p", "p": "pʰ", "m": "m", "f": "f", "d": "t", "t": "tʰ", "n": "n", "l": "l", "g": "k", "k": "kʰ", "h": "x",
    "j": "tɕ", "q": "tɕʰ", "x": "ɕ", "zh": "tʂ", "ch": "tʂʰ", "sh": "ʂ", "r": "ʐ", "z": "ts", "c": "tsʰ", "s": "s",
}  # fmt: skip
_FINALS = {
    "a": "ˈɑ", "o": "ˈo", "e": "ˈɤ", "ê": "ˈɛ", "er": "ˈɑɚ", "ai": "ˈai", "ei": "ˈei", "ao": "ˈɑu", "ou": "ˈou",
    "an": "ˈa n", "en": "ˈə n", "ang": "ˈɑ ŋ", "eng": "ˈə ŋ", "ong": "ˈʊ ŋ",
    "i": "ˈi", "ia": "j ˈɑ", "ie": "j ˈɛ", "iao": "j ˈɑu", "iou": "j ˈou",
    "ian": "j ˈɛ n", "in": "ˈi n", "iang": "j ˈɑ ŋ", "ing": "ˈi ŋ", "iong": "j ˈʊ ŋ",
    "u": "ˈu", "ua": "w ˈɑ", "uo": "w ˈo", "uai": "w ˈai", "uei": "w ˈei",
    "uan": "w ˈa n", "uen": "w ˈə n", "uang": "w ˈɑ ŋ", "ueng": "w ˈə ŋ",
    "v": "ˈy", "ve": "ˈyɛ", "van": "ˈyɛ n", "vn": "ˈy n",
}  # fmt: skip
_IRREGULAR_SYLLABLES = {
    **{f"{initial}i": f"{_INITIALS[initial]} ˈɨ" for initial in ("z", "c", "s")},
    **{f"{initial}i": f"{_INITIALS[initial]} ˈɚ" for initial in ("zh", "ch", "sh", "r")},
    **{f"{initial}o": f"{_INITIALS[initial]} w ˈo" for initial in ("b", "p", "m", "f")},
    "yo": "j ˈo",
}
_INTERJECTIONS = {"m": "m", "n": "n", "ng": "ŋ", "hm": "x m", "hng": "x ŋ"}
"""Syllables without a vowel. Some characters are pronounced so, but the user's pinyin is never split into them."""
_HETERONYMS = {
    "调": "tiao2 diao4", "长": "chang2 zhang3", "重": "chong2 zhong4", "行": "xing2 hang2", "乐": "le4 yue4",
    "还": "hai2 huan2", "弹": "tan2 dan4", "得": "de5 dei3", "地": "di4 de5", "着": "zhe5 zhao2", "著": "zhe5 zhu4",
    "觉": "jue2 jiao4", "传": "chuan2 zhuan4", "藏": "cang2 zang4", "差": "cha4 chai1", "朝": "chao2 zhao1",
    "曾": "ceng2 zeng1", "校": "xiao4 jiao4", "便": "bian4 pian2", "率": "lv4 shuai4", "薄": "bao2 bo2",
    "血": "xue4 xie3", "谁": "shei2 shui2", "熟": "shu2 shou2", "剥": "bo1 bao1", "削": "xiao1 xue1",
    "露": "lu4 lou4", "盛": "sheng4 cheng2", "壳": "ke2 qiao4",
}  # fmt: skip
"""Characters with two common pronunciations that differ in more than tone. The likelier in a command is first.

They apply outside the phrases of pypinyin's dictionary, where it would give diào gāo for 调高 and zhǎng àn for 长按.
"""
_TONE_DIACRITICS = dict.fromkeys(map(ord, "\u0304\u0301\u030c\u0306\u0300"))
_MAX_SYLLABLE_LENGTH = 6


def convert_characters(characters: str) -> list[list[str]]:
    """Return the pronunciations of each of the Chinese `characters` in its context, as pinyin with a tone number.

    The likeliest is first. A character that the dictionary lacks has none.
    """
    pronunciations: list[list[str]] = []
    for word in seg(_load_simplifier().convert(characters)):
        if word in _HETERONYMS:
            pronunciations.append(_HETERONYMS[word].split())
        else:
            syllables = lazy_pinyin(
                word, Style.TONE3, errors=lambda text: ["?"] * len(text), neutral_tone_with_five=True
            )
            pronunciations += [[] if syllable.startswith("?") else [syllable] for syllable in syllables]
    return pronunciations


def split_pinyin(word: str) -> list[str] | None:
    """Return the syllables of `word`, or None if it isn't pinyin. Tones may be diacritics, digits or absent.

    Tone numbers are preserved. "ü" may be typed as "v" or "u:".
    """
    toneless = unicodedata.normalize("NFC", unicodedata.normalize("NFD", word.lower()).translate(_TONE_DIACRITICS))
    syllables: list[str] = []
    for part in re.split(r"'|(?<=[0-5])", re.sub("ü|u:", "v", toneless)):
        letters = part.rstrip("012345")
        if part and not (part_syllables := _split_syllables(letters)):
            return None
        if part:
            syllables += [*part_syllables[:-1], part_syllables[-1] + part[len(letters) :].replace("0", NEUTRAL_TONE)]
    return syllables or None


@cache
def transcribe_syllable(syllable: str) -> tuple[str, ...]:
    """Return the IPA segments of the pinyin `syllable`. Its vowel is stressed unless its tone number is neutral."""
    letters = syllable.rstrip("12345")
    if not (ipa := _IRREGULAR_SYLLABLES.get(letters) or _INTERJECTIONS.get(letters)):
        initial, final = _INITIALS.get(to_initials(letters), ""), _FINALS[to_finals(letters)]
        has_glide = letters[0] in "yw" and final[0] not in "jw"
        ipa = f"{letters[0].replace('y', 'j') if has_glide else initial} {final}"
    return tuple((ipa.replace("ˈɤ", "ə").replace("ˈ", "") if syllable.endswith(NEUTRAL_TONE) else ipa).split())


def format_as_pinyin(segments: tuple[str, ...]) -> str:
    """Return the toneless pinyin of the syllable with the IPA `segments`, or the IPA between slashes if it is none."""
    syllable = _index_syllables_by_ipa().get(segments)
    return syllable.replace("v", "ü") if syllable else f"/{''.join(segments)}/"


@cache
def _index_syllables_by_ipa() -> dict[tuple[str, ...], str]:
    syllables = sorted(list_syllables() | _INTERJECTIONS.keys(), reverse=True)
    return {transcribe_syllable(syllable + tone): syllable for syllable in syllables for tone in ("1", NEUTRAL_TONE)}


@cache
def list_syllables() -> frozenset[str]:
    """Return every syllable with a vowel that some character has, without tone and with "v" for "ü"."""
    toned_syllables = {syllable for entry in PINYIN_DICT.values() for syllable in entry.split(",")}
    return frozenset(map(to_normal, toned_syllables)) - _INTERJECTIONS.keys()


def _split_syllables(letters: str) -> list[str]:
    """Return the split of `letters` with the fewest syllables, or []. Only the first may begin with a, e or o."""
    splits: dict[int, list[str]] = {0: []}
    for end in range(1, len(letters) + 1):
        candidates = [
            [*splits[start], syllable]
            for start in range(max(0, end - _MAX_SYLLABLE_LENGTH), end)
            if start in splits and not (start and letters[start] in "aeo")
            if (syllable := _standardize_syllable(letters[start:end])) in list_syllables()
        ]
        if candidates:
            splits[end] = min(candidates, key=len)
    return splits.get(len(letters), [])


def _standardize_syllable(syllable: str) -> str:
    """Return `syllable` with the variants that input methods accept replaced: "lue" by "lve", and "qv" by "qu"."""
    return re.sub("(?<=^[jqxy])v", "u", re.sub("(?<=^[ln])ue", "ve", syllable))


@cache
def _load_simplifier() -> OpenCC:
    """Return the converter from traditional to simplified characters, in which pypinyin's phrases are written."""
    return OpenCC("t2s")
