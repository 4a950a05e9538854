# ruff: noqa: RUF001
"""G2P conversion gives the intended pronunciation of a text, or raises an error."""

import unicodedata

import pytest
from pypinyin.constants import PINYIN_DICT
from pypinyin.contrib.tone_convert import to_tone3

from harklet import HarkletError
from harklet_trainer.text.alternatives import combine_alternatives
from harklet_trainer.text.espeak import convert_to_phones
from harklet_trainer.text.g2p import G2PConverter
from harklet_trainer.text.mandarin import list_syllables, split_pinyin, transcribe_syllable
from harklet_trainer.text.phones import find_unknown_symbols, parse_ipa


def get_pronunciations(text, language="en", lexicon=None, texts=()):
    """Return the IPA of each pronunciation, without stress or spaces."""
    pronunciations = G2PConverter(language, lexicon, texts).list_pronunciations(text)
    texts = ["".join(map("".join, pronunciation.segments)) for pronunciation in pronunciations]
    return [text.translate(str.maketrans("", "", "ˈˌ")) for text in texts]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("调到25度", ["tiao dao er shi wu du", "diao dao er shi wu du"]),
        ("綠色的", ["lü se de"]),
        ("qǔxiāo", ["qu xiao"]),
        ("打开box", ["da kai /bˈɑːks/"]),
    ],
)
def test_mandarin_prints_as_pinyin(text, expected):
    assert list(map(str, G2PConverter("zh").list_pronunciations(text))) == expected


@pytest.fixture
def write_lexicon(tmp_path):
    def write(text):
        (tmp_path / "words.dic").write_text(text, encoding="utf-8")
        return tmp_path / "words.dic"

    return write


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        ("LED on", "en", {"lɛdɔn", "ɛliːdiːɔn"}),
        ("zone A off", "en", {"zoʊnɐɔf", "zoʊneɪɔf"}),
        ("zone a off", "en", {"zoʊnɐɔf", "zoʊneɪɔf"}),
        ("IT desk", "en", {"aɪtiːdɛsk", "ɪtdɛsk"}),
        ("LED an", "de", {"leːtan", "ɛleːdeːan"}),
        ("LED灯", "zh", {"lɛdtəŋ", "ɛliːdiːtəŋ"}),
    ],
)
def test_an_abbreviation_is_accepted_as_a_word_and_as_letters(text, language, expected):
    assert set(get_pronunciations(text, language)) == expected


@pytest.mark.parametrize(
    ("text", "equivalent", "language"),
    [
        ("TURN IT OFF", "turn it off", "en"),
        ("I'M here", "I'm here", "en"),
        ("IŞIĞI AÇ", "ışığı aç", "tr"),
        ("play C#", "play C sharp", "en"),
        ("temp \N{MINUS SIGN}５", "temp minus five", "en"),
        ("temp -5", "temp moins cinq", "fr"),
        ("-5", "menos cinco", "es"),
        ("-5", "минус пять", "ru"),
        ("канал-5", "канал 5", "ru"),
        ("温度-5", "温度负五", "zh"),
        ("1.5", "een komma vijf", "nl"),
        ("调到２６度", "调到二十六度", "zh"),
        ("-2.5℃", "负二点五摄氏度", "zh"),
        ("50%", "百分之五十", "zh"),
        ("007", "零零七", "zh"),
        ("-5", "負五", "yue"),
        ("５", "五", "ja"),
        ("٥", "خمسة", "ar"),
        ("打開空調，播放音樂", "打开空调播放音乐", "zh"),
    ],
)
def test_a_text_is_pronounced_as_its_verbalized_form(text, equivalent, language):
    assert get_pronunciations(text, language)[0] == get_pronunciations(equivalent, language)[0]


def test_commands_that_are_all_in_capitals_are_not_spelt_out():
    assert get_pronunciations("STOP", texts=["STOP", "LIGHTS ON"]) == get_pronunciations("stop")
    assert get_pronunciations("TURN IT OFF") == get_pronunciations("turn it off")
    assert "ɛliːdiː" in get_pronunciations("LED", texts=["LED", "TV"])


@pytest.mark.parametrize(
    ("characters", "pinyin"),
    [
        ("调高音量", "tiao2 gao1 yin1 liang4"),
        ("调到25度", "tiáo dào èr shí wǔ dù"),
        ("把空调调低", "ba kongtiao tiaodi"),
        ("调查", "diào chá"),
        ("长按重置", "cháng'àn chóngzhì"),
        ("校长", "xiàozhǎng"),
        ("银行", "yin2hang2"),
        ("取消预约", "Qǔxiāo yùyuē"),
        ("绿色 女 略 去", "lü se nu:3 lue qv"),
        ("西安 先", "xi'an xian"),
    ],
)
def test_characters_are_pronounced_as_their_pinyin_in_any_notation(characters, pinyin):
    assert get_pronunciations(characters, "zh")[0] == get_pronunciations(pinyin, "zh")[0]


def test_ambiguous_mandarin_text_has_each_pronunciation():
    assert get_pronunciations("调高", "zh") == ["tʰjɑukɑu", "tjɑukɑu"]
    assert get_pronunciations("2小时", "zh") == get_pronunciations("二小时", "zh") + get_pronunciations("两小时", "zh")
    assert get_pronunciations("mute", "zh") == ["mutʰɤ", "mjuːt"]
    assert get_pronunciations("ji xu", "zh") == ["tɕiɕy"]


def test_every_pinyin_syllable_has_a_distinct_phone_sequence():
    for pinyin in {pinyin for entry in PINYIN_DICT.values() for pinyin in entry.split(",")}:
        segments = transcribe_syllable(to_tone3(pinyin, neutral_tone_with_five=True))
        assert parse_ipa(segments) and not find_unknown_symbols(segments), pinyin
    syllables = list_syllables()
    assert len({parse_ipa(transcribe_syllable(syllable)) for syllable in syllables}) == len(syllables) > 400
    assert all(split_pinyin(syllable) == [syllable] for syllable in syllables)


def test_a_corpus_sentence_with_foreign_words_has_no_phones():
    assert len(convert_to_phones("打开灯", "zh")) == 3 and convert_to_phones("打开WiFi", "zh") == ()


@pytest.mark.parametrize(
    ("text", "language", "expected"), [("שָׁלוֹם", "he", "ʃalom"), ("שַׁבָּת", "he", "ʃabat"), ("شَغِّل", "ar", "ʃaɣɣil")]
)
def test_vowel_points_are_read_in_unicode_order(text, language, expected):
    assert get_pronunciations(unicodedata.normalize("NFC", text), language) == [expected]


@pytest.mark.parametrize(
    ("text", "language", "message"),
    [
        ("הדלק אור", "he", "'הדלק' would be read with no vowels: .* vowel marks, .* --lexicon"),
        ("أطفئ النور", "ar", "'أطفئ' would be read with no vowels"),
        ("電気をつけて", "ja", "can't be read in the language 'ja'"),
        ("八", "hak", "can't be read in the language 'hak'"),
        ("да", "zh", "can't be read in the language 'zh'"),
        ("\U0002b81c", "yue", "can't be read in the language 'yue'"),
        ("volume -", "en", "the '-' in 'volume -' has no pronunciation"),
        ("osiyo 17", "chr", "the '17' in 'osiyo 17' has no pronunciation"),
    ],
)
def test_text_that_would_be_mispronounced_is_rejected(text, language, message):
    with pytest.raises(HarkletError, match=f"^line 3: .*{message}"):
        G2PConverter(language).list_pronunciations(text, "line 3")
    assert not G2PConverter(language).is_pronounceable(text)


@pytest.mark.parametrize(
    ("lexicon", "text", "language", "expected"),
    [
        ("空调 pa\n调 mi", "打开空调，调高", "zh", "tɑkʰaipamikɑu"),
        ("電気 deŋki", "電気を", "ja", "deŋkio̞"),
        ("ไฟ fai\nเปิด pɤːt", "เปิดไฟ", "th", "pɤːtfai"),
        ("nuvo mi", "打开nuvo灯", "zh", "tɑkʰaimitəŋ"),
        ("on mi", "onion, on", "en", "ʌniənmi"),
        ("הדלק hadlek", "הדלק", "he", "hadlek"),
        ("hey nuvo ˈheɪ ˈnjuːvoʊ", "Hey Nuvo stop", "en", "heɪnjuːvoʊstɑːp"),
        ("hey nuvo /heɪnjuːvoʊ/", "hey nuvo", "en", "heɪnjuːvoʊ"),
        ("hey nuvo ˈheɪ ˈnjuːvoʊ", "hey", "en", "heɪ"),
        ("hey you ˈheɪ juː", "hey you", "en", "heɪjuː"),
        ("hey señor ˈheɪ sɛˈɲoɾ", "hey señor", "en", "heɪsɛɲoɾ"),
        ("эй нуво ˈej ˈnuvə", "эй нуво", "ru", "ejnuvə"),
        ("on o n ə", "on", "en", "onə"),
        ("eyes aj ʒ", "eyes", "en", "ajʒ"),
        ("kiosk /kiosko/\nooh /oo/", "ooh", "en", "oo"),
    ],
)
def test_a_lexicon_applies_to_its_entries_within_any_text(lexicon, text, language, expected, write_lexicon):
    assert get_pronunciations(text, language, write_lexicon(lexicon)) == [expected]


@pytest.mark.parametrize(
    ("lexicon", "message"),
    [
        ("nuvo  noo voh", "'noo voh' looks like a respelling of 'nuvo'"),
        ("nuvo\tnew-vo", "looks like a respelling"),
        ("nuvo nu vo", "looks like a respelling"),
        ("nuvo NOO voh", "write 'nuvo' in ARPAbet or the IPA"),
        ("nuvo nu:v@u", "write 'nuvo' in ARPAbet or the IPA"),
        ("casita ka ˈsit a", "line 1: put a tab"),
        ("hey nuvo h eɪ n uː v oʊ", "line 1: put a tab"),
    ],
)
def test_a_lexicon_entry_that_is_not_phones_is_rejected(lexicon, message, write_lexicon):
    with pytest.raises(HarkletError, match=message):
        get_pronunciations("nuvo", "en", write_lexicon(lexicon))


def test_alternatives_come_in_order_of_their_number_of_changes():
    combinations = ["".join(combination) for combination in combine_alternatives(["aA", "b", "cCÇ"])]
    assert combinations == ["abc", "Abc", "abC", "abÇ", "AbC", "AbÇ"]
