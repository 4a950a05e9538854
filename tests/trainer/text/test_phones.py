# ruff: noqa: RUF001
"""Conversion from text to the IPA, from the IPA to phones, and from phones to state labels."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from harklet import HarkletError
from harklet_trainer.text.espeak import transcribe_text
from harklet_trainer.text.phones import (
    PHONE_IDS,
    SILENCE_PHONE,
    STATE_LABEL_DTYPE,
    UNKNOWN_PHONE,
    Phone,
    PhoneModifier,
    build_silence_label,
    build_state_labels,
    parse_ipa,
)


def get_phone_ids(letters):
    """Return the phone ID of each of the IPA `letters`, with "?" for UNKNOWN_PHONE."""
    return [UNKNOWN_PHONE if letter == "?" else PHONE_IDS[letter] for letter in letters]


@pytest.mark.parametrize(
    ("segments", "expected"),
    [
        (
            ["n", "ˈaɪ"],
            [("n", 0, PhoneModifier.NONE), ("a", 2, PhoneModifier.FIRST_PART), ("ɪ", 2, PhoneModifier.LATER_PART)],
        ),
        (
            ["tʃ", "ˌiː"],
            [("t", 0, PhoneModifier.FIRST_PART), ("ʃ", 0, PhoneModifier.LATER_PART), ("i", 1, PhoneModifier.LONG)],
        ),
        (
            ["pʰ", "a5", "tʲ"],
            [("p", 0, PhoneModifier.ASPIRATED), ("a", 0, PhoneModifier.NONE), ("t", 0, PhoneModifier.PALATAL)],
        ),
        (["õ", "o\N{COMBINING TILDE}"], [("o", 0, PhoneModifier.NASAL)] * 2),
        (["ç"], [("ɕ", 0, PhoneModifier.NONE)]),
        (["ː", "_", "5"], []),
    ],
)
def test_ipa_segments_are_parsed_as_phones(segments, expected):
    assert parse_ipa(segments) == tuple(
        Phone(PHONE_IDS[letter], stress, modifier) for letter, stress, modifier in expected
    )


def test_each_state_label_has_its_cross_word_quinphone():
    labels = build_state_labels(
        [parse_ipa(["n", "ˈoː"]), parse_ipa(["a"])], language_id=5, left_phone=SILENCE_PHONE
    ).view(STATE_LABEL_DTYPE)
    assert labels["phones"].tolist() == [
        get_phone_ids(quinphone) for quinphone in ("__noa", "_noa?", "noa??") for _ in range(2)
    ]
    assert labels["half"].tolist() == [0, 1] * 3 and set(labels["language"].tolist()) == {5}
    assert labels["detail"][::2].tolist() == [32, PhoneModifier.LONG + 16 + 64, 32 + 64]


def test_a_silence_label_has_the_adjacent_phones_as_context():
    word = parse_ipa("stop")
    labels = [
        build_silence_label(2, left_context=word),
        build_silence_label(2, right_context=word),
        build_silence_label(2, left_context=word[:1]),
        build_silence_label(2),
    ]
    labels = np.array(labels).view(STATE_LABEL_DTYPE)
    assert labels["phones"].tolist() == [get_phone_ids(quinphone) for quinphone in ("op___", "___st", "_s___", "_____")]
    assert labels["half"].tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("text", "language", "expected_words"),
    [
        ("stop", "en", ["stɑp"]),
        ("Yes, 7. Sing!", "en", ["jɛs", "sɛvən", "sɪŋ"]),
        ("nicht", "de", ["nɪçt"]),
        ("chat", "fr", ["ʃa"]),
        ("да", "ru", ["dɑ"]),
        ("他", "zh", ["tɑ"]),
        ("", "en", []),
    ],
)
def test_words_have_their_dictionary_pronunciations(text, language, expected_words):
    assert [[phone.id for phone in parse_ipa(word)] for word in transcribe_text(text, language)] == [
        get_phone_ids(word) for word in expected_words
    ]


def test_mandarin_has_aspiration_and_retroflexes_and_tones_add_no_phone():
    (he_phones,), (ten_phones,), (horse_phones,) = (map(parse_ipa, transcribe_text(word, "zh")) for word in "他十马")
    assert (he_phones[0].modifier, ten_phones[0].id, len(horse_phones)) == (PhoneModifier.ASPIRATED, PHONE_IDS["ʂ"], 2)


def test_an_unknown_language_is_rejected():
    with pytest.raises(HarkletError, match="no pronunciations for the language 'xx'"):
        transcribe_text("stop", "xx")


def test_concurrent_threads_transcribe_in_their_own_languages():
    jobs = [("chat", "en"), ("chat", "fr")] * 20
    with ThreadPoolExecutor(4) as threads:
        transcriptions = list(threads.map(transcribe_text, *zip(*jobs, strict=True)))
    assert transcriptions[0] != transcriptions[1] and transcriptions == transcriptions[:2] * 20
