# ruff: noqa: RUF001, RUF002
"""The language-independent phone inventory of the pretrained encoders, and the labels of context-dependent states.

The phone IDs and the label layout are fixed by the pretrained assets. Changing either requires pretraining again.
"""

import unicodedata
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from harklet_core.arrays import Ints

_PHONE_GROUPS = """_ pʘ bɓʙ tʈǀǃǁ dɖɗ kcqǂ ɡgɟɢɠʄʛ ʔʕʡʢ fɸ vβʋⱱ θ ð s z ʃʂ ʒʐɮ ɕç ʑʝ xχɧ ɣʁʀɰ hɦħʜ mɱᵐ nɳⁿᶯ ŋɴᵑ ɲᶮ
    lɫɭɬʟ ʎ ɹɻ rɽ ɾɺ j wʍɥ i ɪᵻ e ɛε æ aɶ ɑɒ ʌɐ əɘǝ ɚɜɝ ɔ o ʊᵿ u yʏʉ øœɵɞ ɨɯ ɤ""".split()  # noqa: SIM905
"""The IPA letters of each phone, in order of ID. Those of one group are too similar or too rare to model separately."""
PHONE_IDS = {letter: phone_id for phone_id, group in enumerate(_PHONE_GROUPS) for letter in group}
FIRST_VOWEL_ID = PHONE_IDS["i"]
"""Consonants have lower IDs, and vowels this one or higher."""
SILENCE_PHONE = 0
UNKNOWN_PHONE = len(_PHONE_GROUPS)
"""Stands for a context phone that the text doesn't determine."""
MAX_LANGUAGES = 63
ANY_LANGUAGE = MAX_LANGUAGES
"""The language ID of a language-independent label."""


class PhoneModifier(IntEnum):
    """A phone's secondary property. A diphthong or an affricate is two phones, its FIRST_PART and its LATER_PART."""

    NONE = 0
    LONG = 1
    FIRST_PART = 2
    LATER_PART = 3
    NASAL = 4
    PALATAL = 5
    ASPIRATED = 6


_MODIFIER_SYMBOLS = {
    "ː": PhoneModifier.LONG,
    "\N{COMBINING TILDE}": PhoneModifier.NASAL,
    "ʲ": PhoneModifier.PALATAL,
    "ʰ": PhoneModifier.ASPIRATED,
}
_LIGATURES = str.maketrans({"ʦ": "ts", "ʣ": "dz", "ʧ": "tʃ", "ʤ": "dʒ", "ʨ": "tɕ", "ʥ": "dʑ", ":": "ː"})
IGNORED_DIACRITICS = frozenset(
    "ˈˌ"  # Stress, which is parsed separately.
    "ˑ.‿˞ˤˠʷᶣᵝʱʼˀˡᵊʴ˔˕"  # Half length, syllable boundary, linking, releases and secondary articulations.
    "˥˦˧˨˩¹²³⁴⁵0123456789"  # Tones.
    + "".join(map(chr, range(0x300, 0x370)))  # Combining diacritics: tones, ties, and details of articulation.
)  # fmt: skip
"""IPA symbols for distinctions that the inventory doesn't make. None of them is a phone."""


class Phone(NamedTuple):
    """`id` is one of PHONE_IDS, `stress` is 0 (none), 1 (secondary) or 2 (primary), and `modifier` a PhoneModifier."""

    id: int
    stress: int = 0
    modifier: int = PhoneModifier.NONE


WordPhones = tuple[Phone, ...]
UNKNOWN_WORD: WordPhones = (Phone(UNKNOWN_PHONE),) * 2
"""The context that an arbitrary neighboring word provides."""

STATE_LABEL_DTYPE = np.dtype([("phones", "u1", 5), ("half", "u1"), ("detail", "u1"), ("language", "u1")])
"""The label of a context-dependent HMM state. Its eight bytes are usually viewed as one int64.

phones: a quinphone, which is the state's phone ID with two more on each side.
half: 0 for the phone's first state, and 1 for its second. For silence, 0 is just after speech and 1 just before it.
detail: the PhoneModifier in bits 0 to 2, the stress in bits 3 and 4, and the flags WORD_START and WORD_END.
language: the language ID.
"""
WORD_START, WORD_END = 32, 64


def parse_ipa(segments: Sequence[str]) -> WordPhones:
    """Return the phones of a word, given its IPA `segments`, such as ["n", "ˈaɪ", "t"].

    IGNORED_DIACRITICS and unknown symbols are skipped. `find_unknown_symbols` reports the latter.
    """
    phones: list[Phone] = []
    for segment in segments:
        stress, segment_start = 2 if "ˈ" in segment else int("ˌ" in segment), len(phones)
        for symbol in _split_symbols(segment):
            if phone_id := PHONE_IDS.get(symbol):
                is_later_part = len(phones) > segment_start
                if is_later_part and phones[-1].modifier == PhoneModifier.NONE:
                    phones[-1] = phones[-1]._replace(modifier=PhoneModifier.FIRST_PART)
                phones.append(
                    Phone(phone_id, stress, PhoneModifier.LATER_PART if is_later_part else PhoneModifier.NONE)
                )
            elif symbol in _MODIFIER_SYMBOLS and phones:
                phones[-1] = phones[-1]._replace(modifier=_MODIFIER_SYMBOLS[symbol])
    return tuple(phones)


def find_unknown_symbols(segments: Iterable[str]) -> list[str]:
    """Return the distinct symbols in the IPA `segments` that are no phone, no modifier and no ignored diacritic."""
    symbols = dict.fromkeys(symbol for segment in segments for symbol in _split_symbols(segment))
    return [
        symbol
        for symbol in symbols
        if not (PHONE_IDS.get(symbol) or symbol in _MODIFIER_SYMBOLS or symbol in IGNORED_DIACRITICS)
    ]


def _split_symbols(segment: str) -> str:
    """Return `segment` with ligatures and accented letters decomposed, except for those that are phones, such as ç."""
    symbols = segment.translate(_LIGATURES)
    return "".join(symbol if symbol in PHONE_IDS else unicodedata.normalize("NFD", symbol) for symbol in symbols)


def unpack_detail(detail: Any) -> tuple[Any, Any, Any]:
    """Return the modifier, the stress and the word boundary flags in `detail`: an integer, or an array of them."""
    return detail & 7, detail >> 3 & 3, detail >> 5


def encode_phones(words: Sequence[WordPhones]) -> list[tuple[int, int]]:
    """Return the ID and the `detail` byte of STATE_LABEL_DTYPE for each phone of `words`."""
    return [
        (phone.id, phone.modifier + 8 * phone.stress + WORD_START * (index == 0) + WORD_END * (index == len(word) - 1))
        for word in words
        for index, phone in enumerate(word)
    ]


def build_state_labels(
    words: Sequence[WordPhones], language_id: int, left_phone: int = UNKNOWN_PHONE, right_phone: int = UNKNOWN_PHONE
) -> Ints:
    """Return the int64 labels of the two states of each phone of `words`, spoken with no silence between them.

    The phone IDs `left_phone` and `right_phone` fill the context before the first word and after the last.
    """
    phone_ids = [left_phone, left_phone, *(phone.id for word in words for phone in word), right_phone, right_phone]
    details = [detail for _, detail in encode_phones(words)]
    labels = np.zeros((len(details), 2), STATE_LABEL_DTYPE)
    labels["phones"] = np.lib.stride_tricks.sliding_window_view(phone_ids, 5)[:, None]
    labels["half"], labels["detail"], labels["language"] = (0, 1), np.array(details)[:, None], language_id
    return labels.view(np.int64).ravel()


def build_isolated_state_labels(words: Sequence[WordPhones], language_id: int) -> Ints:
    """Return the int64 state labels of `words` spoken in isolation, with one silence state at each end."""
    phones = tuple(phone for word in words for phone in word)
    leading_silence = build_silence_label(language_id, right_context=phones)
    trailing_silence = build_silence_label(language_id, left_context=phones)
    word_labels = build_state_labels(words, language_id, SILENCE_PHONE, SILENCE_PHONE)
    return np.concatenate([[leading_silence], word_labels, [trailing_silence]])


def build_silence_label(language_id: int, left_context: WordPhones = (), right_context: WordPhones = ()) -> int:
    """Return the int64 label of the silence just after the phones `left_context`, or just before `right_context`.

    With neither, it is the label of silence that is far from any speech.
    """
    left_ids = [SILENCE_PHONE, SILENCE_PHONE, *(phone.id for phone in left_context)][-2:]
    right_ids = [*(phone.id for phone in right_context), SILENCE_PHONE, SILENCE_PHONE][:2]
    label = np.array(([*left_ids, SILENCE_PHONE, *right_ids], not left_context, 0, language_id), STATE_LABEL_DTYPE)
    return int(label.view(np.int64))
