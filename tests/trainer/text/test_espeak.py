# ruff: noqa: RUF001
"""eSpeak NG's voices, its symbols and its data path."""

import os
import random
import struct
import subprocess
import sys
from itertools import chain, pairwise
from pathlib import Path

import espeakng_loader
import pytest

from harklet import HarkletError
from harklet_trainer.text.espeak import convert_to_phones, transcribe_text
from harklet_trainer.text.espeak_symbols import is_language_switch, parse_phonemes
from harklet_trainer.text.libespeak import MAX_DATA_PATH_LENGTH, list_voices
from harklet_trainer.text.phones import FIRST_VOWEL_ID, PHONE_IDS, UNKNOWN_PHONE, find_unknown_symbols, parse_ipa
from harklet_trainer.text.pronunciation_errors import find_pronunciation_error
from harklet_trainer.text.voices import VOICES_WITHOUT_DICTIONARY, get_base_language, select_voice

DATA_DIRECTORY = Path(espeakng_loader.get_data_path())
SENTENCES = dict(
    line.split("\t") for line in Path(__file__).with_name("sentences.tsv").read_text(encoding="utf-8").splitlines()[1:]
)
STRESS_TYPE, VOWEL_TYPE, NASAL_TYPE = 1, 2, 8
IPA_NAME_INSTRUCTION = 0x0D
MNEMONIC_TO_IPA = str.maketrans("#&'*,038:;?@ABCDEGHIJLMNOPQRSTUVWXYZ[~g", "ʰæˈɾˌɒɜɵːʲʔəɑβçðɛɢħɪɟɫɱŋɔΦɣʀʃθʊʌœχøʒ̪̃ɡ")
"""How the library writes a phoneme that has no IPA name: `ipa1` in its dictionary.c."""


def read_phoneme_tables():
    """Yield the table, type and IPA name of each phoneme in the files phontab and phonindex, once for each name."""
    content, programs = (DATA_DIRECTORY / "phontab").read_bytes(), (DATA_DIRECTORY / "phonindex").read_bytes()
    phonemes, offset = [], 4
    for _ in range(content[0]):
        count, table = content[offset], content[offset + 4 : offset + 36].partition(b"\0")[0].decode()
        records = struct.iter_unpack("<4s4xHxB4x", content[offset + 36 : offset + 36 + 16 * count])
        phonemes += [(table, mnemonic.rstrip(b"\0"), start, kind) for mnemonic, start, kind in records]
        offset += 36 + 16 * count
    words = struct.unpack(f"<{len(programs) // 2}H", programs)
    program_ends = dict(pairwise(sorted({start for _, _, start, _ in phonemes} | {len(words)})))
    for table, mnemonic, start, kind in phonemes:
        names = [
            struct.pack(">8H", *words[index + 1 : index + 9])[: words[index] & 255].decode().lstrip("\1\2\3")
            for index in (range(start, program_ends[start]) if start else ())
            if words[index] >> 8 == IPA_NAME_INSTRUCTION and 0 < words[index] & 255 <= 16
        ]
        text = mnemonic.decode(errors="ignore").partition("/")[0]
        text = text.partition("#")[0] if kind == VOWEL_TYPE else text
        default_name = (text[:1] + "".join(c for c in text[1:] if not c.isdigit())).translate(MNEMONIC_TO_IPA)
        for name in names or [default_name]:
            yield table, kind, name


def test_the_phone_ids_are_those_that_the_encoders_were_trained_on():
    letters = "_pbtdkɡʔfvθðszʃʒɕʑxɣhmnŋɲlʎɹrɾjwiɪeɛæaɑʌəɚɔoʊuyøɨɤ"
    assert [PHONE_IDS[letter] for letter in letters] == list(range(UNKNOWN_PHONE))


def test_every_phoneme_in_the_tables_maps_to_phones_or_modifiers():
    phonemes = {
        (table, name)
        for table, kind, name in read_phoneme_tables()
        if VOWEL_TYPE <= kind <= NASAL_TYPE and name.strip() and table not in VOICES_WITHOUT_DICTIONARY
    }
    assert len(phonemes) > 2000 and {("vi", "ɗ"), ("da", "ε"), ("lb", "ʦ")} <= phonemes
    vowel = parse_ipa("a")
    for table, name in sorted(phonemes):
        segments = list(chain(*parse_phonemes(name, table)))
        assert not find_unknown_symbols(segments), (table, name)
        assert parse_ipa(["a", *segments]) != vowel, (table, name)


def test_no_tone_in_the_phoneme_tables_adds_a_phone():
    tones = {(table, name) for table, kind, name in read_phoneme_tables() if kind == STRESS_TYPE and table != "base"}
    assert {("vi", "ɜ"), ("yue", "ɜ"), ("shn", "ɜ")} <= tones
    for table, name in sorted(tones):
        assert parse_phonemes(f"ˈa{name}", table) == [["ˈa"]], (table, name)


def test_no_symbol_is_dropped_from_sentences_of_any_language():
    rng = random.Random(0)
    for voice in sorted(list_voices() - VOICES_WITHOUT_DICTIONARY):
        sentence = SENTENCES[voice.partition("-")[0]]
        assert find_pronunciation_error(sentence, voice) is None, voice
        letters = [letter for letter in sentence if letter.isalpha()]
        nonwords = " ".join("".join(rng.choices(letters, k=5)) for _ in range(20))
        words = transcribe_text(f"{sentence} {nonwords} 0 3 17 48 256", voice)
        assert not find_unknown_symbols(segment for segment in chain(*words) if not is_language_switch(segment)), voice


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        ("tắt", "vi", "tat"),
        ("đi", "vi", "di"),
        ("không", "vi", "xoŋ"),
        ("八", "yue", "pat"),
        ("冷", "yue", "laŋ"),
        ("茶", "yue", "tsa"),
        ("tænd", "da", "tɛn"),
        ("дверь", "ru", "dver"),
    ],
)
def test_tones_and_mnemonics_neither_add_nor_lose_a_phone(text, language, expected):
    assert [phone.id for phone in chain(*convert_to_phones(text, language))] == [
        PHONE_IDS[letter] for letter in expected
    ]


def test_a_thai_tone_adds_no_vowel():
    assert sum(phone.id >= FIRST_VOWEL_ID for phone in chain(*convert_to_phones("ปิด", "th"))) == 1


@pytest.mark.parametrize("text", ["stop, 3", "zone, B"])
def test_the_last_character_is_transcribed_and_does_not_leak_into_the_next_text(text):
    assert len(transcribe_text(text, "en")) == 2 and len(transcribe_text("go", "en")) == 1


@pytest.mark.parametrize(
    ("voice", "tags"),
    [
        ("yue", "zh-yue zh-Hant-HK zh_MO yue-Hant zh-HK"),
        ("cmn", "zh zh_CN zh-Hant-TW cmn-Hans zh-cmn-HK"),
        ("en-us", "en EN-us en-CA en-PH en-PR"),
        ("en-gb", "en-GB en-AU en-IN"),
        ("es-419", "es-US es-MX es-AR es-419"),
        ("es", "es es-ES"),
        ("pt", "pt pt-PT pt-AO"),
        ("pt-br", "pt-BR pt-Latn-BR"),
        ("de", "de-AT deu"),
        ("he", "iw"),
        ("nb", "no nb-NO"),
        ("en-gb-scotland", "en-GB-scotland"),
    ],
)
def test_a_language_tag_selects_the_nearest_voice(voice, tags):
    assert {select_voice(tag) for tag in tags.split()} == {voice}


def test_the_base_language_distinguishes_cantonese_from_mandarin():
    assert [get_base_language(tag) for tag in ("zh-HK", "cmn", "en_CA")] == ["yue", "zh", "en"]


@pytest.mark.parametrize("language", ["", "english", "../en", "zh-nan", *sorted(VOICES_WITHOUT_DICTIONARY)])
def test_a_language_without_a_usable_voice_is_rejected(language):
    with pytest.raises(HarkletError, match="no pronunciations for the language"):
        transcribe_text("stop", language)


@pytest.mark.skipif(os.name == "nt", reason="makes a symbolic link")
@pytest.mark.parametrize("kind", ["at the limit", "too long", "not ASCII", "no links"])
def test_the_library_loads_its_data_from_a_long_or_non_ascii_path(kind, tmp_path):
    padding = MAX_DATA_PATH_LENGTH - len(f"{tmp_path}//espeak-ng-data") + (kind != "at the limit")
    parent = tmp_path / ("Zoë 开发" if kind == "not ASCII" else "d" * padding)
    parent.mkdir()
    (parent / "espeak-ng-data").symlink_to(DATA_DIRECTORY)
    script = f"""if True:
        import espeakng_loader, pathlib, sys
        espeakng_loader.get_data_path = lambda: sys.argv[1]
        if {kind == "no links"}:
            pathlib.Path.symlink_to = lambda *_, **__: open("")
        from harklet_trainer.text.libespeak import convert_to_phonemes
        print(ascii(convert_to_phonemes("nicht", "de").strip()))
    """
    command = [sys.executable, "-c", script, parent / "espeak-ng-data"]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"TMPDIR": str(parent)})
    assert (result.stdout.strip(), result.stderr) == (ascii("n·ˈɪ·ç·t"), "")
    assert [path.name for path in parent.iterdir()] == ["espeak-ng-data"] and (DATA_DIRECTORY / "phontab").exists()
