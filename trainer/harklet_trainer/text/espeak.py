"""Rule-based IPA transcription of about a hundred languages: by eSpeak NG, and for Mandarin by pypinyin."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, groupby, islice

from harklet_core.text import HAN_CHARACTERS, strip_punctuation
from harklet_trainer.text.alternatives import combine_alternatives
from harklet_trainer.text.espeak_symbols import is_language_switch, parse_phonemes
from harklet_trainer.text.libespeak import convert_to_phonemes
from harklet_trainer.text.number_pronunciations import get_number_pronunciations
from harklet_trainer.text.phones import WordPhones, parse_ipa
from harklet_trainer.text.verbalization import convert_to_lower_case, is_in_capitals, verbalize_text
from harklet_trainer.text.voices import MANDARIN, select_voice

Transcription = list[list[str]]
"""The IPA segments of each word. A switch to another language is a segment too, such as "(en)"."""

_UNKNOWN_CHARACTER = "(?)"
"""The segment for a Chinese character that has no Mandarin pronunciation. It has the form of a language switch."""

_MAX_COMBINATIONS = 64
_MANDARIN_TOKEN = re.compile(rf"([{HAN_CHARACTERS}]+)|((?:u:|[^\s,.;:!?、。{HAN_CHARACTERS}])+)")


def convert_to_phones(text: str, language: str) -> tuple[WordPhones, ...]:
    """Return the phones of each word of `text`, in its likeliest pronunciation in `language`.

    There are no words if any of the text is in another language. A Mandarin word is one syllable.
    Raises HarkletError for an unknown `language`.
    """
    words = transcribe_text(text, language)
    return () if any(map(is_language_switch, chain(*words))) else tuple(filter(None, map(parse_ipa, words)))


def transcribe_text(text: str, language: str) -> Transcription:
    """Return the likeliest transcription of `text` in `language`. Raises HarkletError for an unknown `language`."""
    return next(generate_transcriptions(text, language))


def generate_transcriptions(text: str, language: str) -> Iterator[Transcription]:
    """Yield transcriptions of `text` in `language`, the likeliest first: at least one, and some may be equal."""
    voice = select_voice(language)
    if voice == MANDARIN:
        transcriptions = map(_transcribe_mandarin, verbalize_text(text, voice))
    else:
        cased_text = convert_to_lower_case(text, voice) if is_in_capitals([text]) else text
        transcriptions = map(partial(_transcribe_with_espeak, voice=voice), verbalize_text(cased_text, voice))
    return islice(chain.from_iterable(transcriptions), _MAX_COMBINATIONS)


def _transcribe_with_espeak(text: str, voice: str) -> Iterator[Transcription]:
    """Yield the transcriptions of `text`. Number words that eSpeak NG mispronounces are looked up in a table."""
    table, parts = get_number_pronunciations(voice), list[list[Transcription]]()
    for is_listed, words in groupby(text.split(), lambda word: strip_punctuation(word) in table):
        if is_listed:
            parts += [[[list(segments)] for segments in table[strip_punctuation(word)]] for word in words]
        else:
            parts.append([parse_phonemes(convert_to_phonemes(" ".join(words), voice), voice)])
    return _concatenate_parts(parts)


def _transcribe_mandarin(text: str) -> Iterator[Transcription]:
    """Yield the transcriptions of `text`, which may mix Chinese characters, pinyin and English words."""
    from harklet_trainer.text import mandarin  # Imported late, since pypinyin loads slowly.

    parts: list[list[Transcription]] = []
    tokens = _MANDARIN_TOKEN.findall(text)
    has_characters = any(characters for characters, _ in tokens)
    for characters, word in tokens:
        for syllables in mandarin.convert_characters(characters) if characters else ():
            alternatives = [[list(mandarin.transcribe_syllable(syllable))] for syllable in syllables]
            parts.append(alternatives or [[[_UNKNOWN_CHARACTER]]])
        if word:
            syllables = mandarin.split_pinyin(word.strip("\"'()")) or []
            alternatives = (
                [[list(mandarin.transcribe_syllable(syllable)) for syllable in syllables]] if syllables else []
            )
            # Without tones, "mute" and "AI" are English as well as pinyin.
            may_be_english = (
                word.isascii() and word.isalpha() and (has_characters or len(syllables) > 1 or word.isupper())
            )
            parts.append(
                alternatives + _transcribe_english(word) if may_be_english or not alternatives else alternatives
            )
    return _concatenate_parts(parts)


def _concatenate_parts(parts: list[list[Transcription]]) -> Iterator[Transcription]:
    """Yield the transcription for each choice of one alternative from each of `parts`."""
    return (list(chain(*combination)) for combination in combine_alternatives(parts))


def _transcribe_english(word: str) -> list[Transcription]:
    """Return the transcriptions of a `word` within Mandarin text, each with a language switch unless it is silent."""
    alternatives = generate_transcriptions(word, "en")
    return [[["(en)", *words[0]], *words[1:]] if words else [] for words in alternatives]
