"""Grapheme-to-phoneme (G2P) conversion: from the user's lexicon where it has an entry, and otherwise by rule."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from harklet_core.data.labels import normalize_label
from harklet_core.errors import HarkletError
from harklet_core.formatting import format_truncated_list
from harklet_trainer.text.alphabets import is_respelling, select_ipa_converter
from harklet_trainer.text.alternatives import combine_alternatives
from harklet_trainer.text.espeak import Transcription, generate_transcriptions, transcribe_text
from harklet_trainer.text.espeak_symbols import is_language_switch
from harklet_trainer.text.lexicon import Lexicon, read_lexicon, split_at_entries
from harklet_trainer.text.phones import PhoneModifier, WordPhones, parse_ipa
from harklet_trainer.text.pronunciation_errors import find_pronunciation_error
from harklet_trainer.text.verbalization import convert_to_lower_case, is_in_capitals
from harklet_trainer.text.voices import MANDARIN, select_voice
lazy from harklet_trainer.text.mandarin import format_as_pinyin

MAX_PRONUNCIATIONS = 16


class IpaPronunciation(NamedTuple):
    """One pronunciation of a text. `segments` has the IPA segments of each word.

    It prints in the IPA, or as pinyin if `is_mandarin`.
    """

    segments: tuple[tuple[str, ...], ...]
    is_mandarin: bool = False

    @property
    def words(self) -> tuple[WordPhones, ...]:
        """The phones of each word that has any."""
        return tuple(filter(None, map(parse_ipa, self.segments)))

    @property
    def phones(self) -> WordPhones:
        """The phones of all words, concatenated."""
        return tuple(chain(*self.words))

    def __str__(self) -> str:
        return " ".join(map(format_as_pinyin if self.is_mandarin else "".join, self.segments))


class G2PConverter:
    """Converts text in `language`, a BCP 47 tag. Entries of the `lexicon` file override eSpeak NG's rules.

    `texts` are the commands that will be converted. If they are all in capitals, capitals don't imply an abbreviation.
    Raises HarkletError for an unknown language or a malformed lexicon.
    """

    def __init__(self, language: str, lexicon: str | Path | None = None, texts: Iterable[str] = ()) -> None:
        self.language, self.lexicon_path, self._voice = language, lexicon, select_voice(language)
        self.lexicon: Lexicon = read_lexicon(Path(lexicon)) if lexicon else {}
        self._ignores_capitals = is_in_capitals(texts)

    def list_pronunciations(
        self, text: str, source_location: str = "", next_words: Iterable[str] = ()
    ) -> list[IpaPronunciation]:
        """Return the distinct pronunciations of `text`, the likeliest first, and at most MAX_PRONUNCIATIONS.

        A word such as "the" depends on the next one, so its pronunciations before each of `next_words` come first.
        Raises HarkletError, with `source_location` as its prefix, if `text` can't be pronounced.
        """
        spans = self._split_spans(text)
        if message := self._find_error(spans):
            raise HarkletError(f"{source_location}: {message}" if source_location else message)
        parts = [
            self._look_up_entry(span)
            if is_entry
            else self._apply_rules(span, [spans[index + 1][0]] if index + 1 < len(spans) else next_words)
            for index, (span, is_entry) in enumerate(spans)
        ]
        combinations = islice(combine_alternatives(parts), MAX_PRONUNCIATIONS)
        return _remove_duplicates(
            IpaPronunciation(tuple(chain(*(part.segments for part in combination))), self._voice == MANDARIN)
            for combination in combinations
        )

    def is_pronounceable(self, text: str) -> bool:
        """Return whether `text` has a pronunciation."""
        return self._find_error(self._split_spans(text)) is None

    def _split_spans(self, text: str) -> list[tuple[str, bool]]:
        """Return each lexicon entry in `text` with True, and each span between the entries with False."""
        if self._ignores_capitals or is_in_capitals([text]):
            text = convert_to_lower_case(text, self._voice)
        return split_at_entries(text, self.lexicon)

    def _find_error(self, spans: list[tuple[str, bool]]) -> str | None:
        messages = (find_pronunciation_error(span, self.language) for span, is_entry in spans if not is_entry)
        return next(filter(None, messages), None)

    def _look_up_entry(self, text: str) -> list[IpaPronunciation]:
        entry, pronunciations = normalize_label(text), []
        for phones in self.lexicon[entry]:
            if is_respelling(entry, phones):
                raise HarkletError(
                    f"{self.lexicon_path}: '{' '.join(phones)}' looks like a respelling of '{entry}', not like phones. "
                    "Write it in ARPAbet, or in the IPA between slashes"
                )
            if not (convert_to_ipa := select_ipa_converter(phones, allow_custom_phone_set=False)):
                raise HarkletError(
                    f"{self.lexicon_path}: write '{entry}' in ARPAbet or the IPA, not as "
                    f"{format_truncated_list(phones, 9)}, or record it"
                )
            pronunciations.append(IpaPronunciation((tuple(convert_to_ipa(phones)),)))
        return pronunciations

    def _apply_rules(self, text: str, next_words: Iterable[str]) -> list[IpaPronunciation]:
        """Return the pronunciations of `text` by rule: those before `next_words`, then those in isolation."""
        isolated = list(map(_remove_language_switches, generate_transcriptions(text, self.language)))
        return _remove_duplicates(
            [*self._pronounce_in_contexts(text, len(isolated[0].segments), next_words), *isolated]
        )

    def _pronounce_in_contexts(
        self, text: str, word_count: int, next_words: Iterable[str]
    ) -> Iterator[IpaPronunciation]:
        """Yield the pronunciation of `text`, which has `word_count` words, before each of `next_words`.

        One is skipped if eSpeak NG merges the two into one word.
        """
        for next_word in next_words:
            joined = _remove_language_switches(transcribe_text(f"{text} {next_word}", self.language)).segments
            next_word_count = len(_remove_language_switches(transcribe_text(next_word, self.language)).segments)
            pronunciation = IpaPronunciation(joined[:word_count])
            has_redundant_linking_r = str(pronunciation).endswith("ɚɹ")
            if len(joined) == word_count + next_word_count and not has_redundant_linking_r:
                yield pronunciation


def _remove_language_switches(transcription: Transcription) -> IpaPronunciation:
    """Return `transcription` without markers such as "(en)". A foreign word keeps the phones of its language."""
    words = (tuple(segment for segment in word if not is_language_switch(segment)) for word in transcription)
    return IpaPronunciation(tuple(filter(None, words)))


def _remove_duplicates(pronunciations: Iterable[IpaPronunciation]) -> list[IpaPronunciation]:
    """Return the first of each group of `pronunciations` that differ only in stress, length or word boundaries."""
    distinct: dict[tuple[tuple[int, bool], ...], IpaPronunciation] = {}
    for pronunciation in pronunciations:
        if key := tuple((phone.id, phone.modifier == PhoneModifier.ASPIRATED) for phone in pronunciation.phones):
            distinct.setdefault(key, pronunciation)
    return list(distinct.values())
