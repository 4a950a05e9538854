"""Reads and validates the inputs of a phrase model: the usable clips, the word graph and the pronunciations."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from harklet_core.data.dataset import Clip, Dataset
from harklet_core.data.labels import LabelMatcher, normalize_label, remove_prefix
from harklet_core.data.splits import are_transcripts
from harklet_core.diagnostics import Diagnostic, create_warning
from harklet_core.energy import find_active_spans
from harklet_core.errors import require
from harklet_core.formatting import format_count, format_truncated_list
from harklet_core.text import strip_punctuation
from harklet_trainer.graph.ambiguity import require_unambiguous
from harklet_trainer.graph.arpa import read_arpa
from harklet_trainer.graph.grammar import read_grammar
from harklet_trainer.graph.state_graph import check_graph_size
from harklet_trainer.graph.units import StateLexicon, StatePronunciation, build_whole_word_lexicon
from harklet_trainer.graph.word_graph import END_NODE, START_NODE, WordArc, WordGraph, build_word_loop
from harklet_trainer.options import TrainingOptions
from harklet_trainer.recipes.phrases.config import PHRASE_MODEL_CONFIG
from harklet_trainer.recipes.phrases.pronunciations import (
    build_custom_state_lexicon,
    build_pretrained_state_lexicon,
    filter_custom_lexicon,
    find_lexicon_keys,
)
from harklet_trainer.text.alphabets import select_ipa_converter
from harklet_trainer.text.alternatives import combine_alternatives
from harklet_trainer.text.g2p import MAX_PRONUNCIATIONS, G2PConverter, IpaPronunciation
from harklet_trainer.text.lexicon import split_transcript

MAX_CLIP_SECONDS, MAX_WORDS_PER_CLIP = 30, 100
MAX_WHOLE_WORDS = 200
"""The largest vocabulary that can be trained without a lexicon."""


@dataclass(frozen=True)
class PhraseInputs:
    """The validated inputs of the recorded and the text-only phrase recipes.

    clips: the usable clips.
    word_graph: the phrases to recognize.
    wake_words: the texts of which one must precede each phrase.
    state_lexicon: the states of all words of those three, by the keys of `find_lexicon_keys`.
    ipa_pronunciations: those to show to the user: of the words that are in no clip, or of all in a text-only model.
    uses_whole_words: whether the states are those of whole words instead of phones.
    is_text_only: whether too few of the words are recorded to train on the clips.
    """

    clips: list[Clip]
    word_graph: WordGraph
    wake_words: Collection[str]
    state_lexicon: StateLexicon
    ipa_pronunciations: dict[str, list[IpaPronunciation]]
    uses_whole_words: bool
    is_text_only: bool
    diagnostics: list[Diagnostic]

    @property
    def has_custom_phones(self) -> bool:
        """Whether the states are those of a phone set that only the user's lexicon defines."""
        return not (self.uses_whole_words or next(iter(self.state_lexicon.values()))[0][0].is_pretrained)

    def get_state_pronunciations(self, label: str) -> list[StatePronunciation]:
        """Return the pronunciations of an arc's `label`, which has several words if it is a quoted token."""
        alternatives = [self.state_lexicon[key] for key in find_lexicon_keys(label, self.state_lexicon)]
        return [tuple(chain(*parts)) for parts in islice(combine_alternatives(alternatives), MAX_PRONUNCIATIONS)]


def prepare_phrase_inputs(dataset: Dataset, options: TrainingOptions) -> PhraseInputs:
    """Return the inputs from the clips of `dataset`, and from the lexicon, grammar or language model of `options`.

    The units are custom phones if the lexicon's entries for the recorded words are in neither ARPAbet nor the IPA,
    whole words if there is no lexicon and every word is recorded, and otherwise the pretrained phones.

    Raises HarkletError if a file is invalid, a word has no pronunciation, most clips are unusable, or the graph is too
    large.
    """
    converter = G2PConverter(options.language_tag, options.lexicon)
    lexicon, lexicon_name = converter.lexicon, str(options.lexicon)
    listed_words = {word for clip in dataset.clips for word in split_transcript(clip.text, lexicon)} & lexicon.keys()
    listed_phones = {phone for word in listed_words for pronunciation in lexicon[word] for phone in pronunciation}
    has_custom_phones = bool(listed_words) and not select_ipa_converter(listed_phones)
    clips, diagnostics = _select_usable_clips(dataset, lexicon if has_custom_phones else (), lexicon_name)
    transcripts = [split_transcript(clip.text, lexicon) for clip in clips]
    word_counts = Counter(chain(*transcripts))
    custom_lexicon = filter_custom_lexicon(lexicon, word_counts, lexicon_name) if has_custom_phones else {}
    known_words = word_counts.keys() | (custom_lexicon or lexicon).keys()

    is_pronounceable = known_words.__contains__ if clips else converter.is_pronounceable
    word_graph = _build_word_graph(clips, is_pronounceable, known_words, options, diagnostics)
    # Each label and word maps to the source location of its first occurrence, for error messages.
    labels = dict.fromkeys(options.wake, "--wake") | {
        arc.word: arc.source_location for arc in reversed(word_graph.arcs)
    }
    vocabulary = {word: location for label, location in labels.items() for word in split_transcript(label, lexicon)}
    unrecorded_words = [word for word in reversed(vocabulary) if word not in word_counts]
    uses_whole_words = not (lexicon or unrecorded_words)

    ipa_pronunciations: dict[str, list[IpaPronunciation]] = {}
    if has_custom_phones:
        locations = dict.fromkeys(word_counts, "") | vocabulary
        state_lexicon = build_custom_state_lexicon(lexicon, custom_lexicon, locations, lexicon_name)
    elif uses_whole_words:
        require(
            len(word_counts) <= MAX_WHOLE_WORDS,
            f"the transcripts have {len(word_counts)} different words, and over {MAX_WHOLE_WORDS} need a --lexicon",
        )
        sample_counts = np.array([np.diff(find_active_spans(clip.samples, dataset.rate)).sum() for clip in clips])
        state_lexicon = build_whole_word_lexicon(transcripts, sample_counts / dataset.rate, options.states)
    else:
        texts = [*options.wake, *(clip.text for clip in clips)]
        state_lexicon, ipa_pronunciations = build_pretrained_state_lexicon(converter, word_graph, texts)
    if unrecorded_words and clips:
        names = format_truncated_list(unrecorded_words)
        diagnostics.append(
            Diagnostic(f"No clip contains {names}. Such words are modeled by their pronunciations alone.")
        )

    # The decoder resolves homophones to the earlier arc, so the more often recorded word goes first.
    arcs = sorted(word_graph.arcs, key=lambda arc: -word_counts[normalize_label(arc.word)])
    word_graph = replace(word_graph, arcs=arcs)
    max_unrecorded_count = (1 - PHRASE_MODEL_CONFIG.min_recorded_fraction) * len(vocabulary) + 1e-6
    is_text_only = not has_custom_phones and len(unrecorded_words) > max_unrecorded_count
    shown_words = set(vocabulary if is_text_only else unrecorded_words)
    shown_ipa = {
        key: ipa_pronunciations[key] for key in sorted(ipa_pronunciations) if normalize_label(key) in shown_words
    }
    inputs = PhraseInputs(
        clips, word_graph, options.wake, state_lexicon, shown_ipa, uses_whole_words, is_text_only, diagnostics
    )
    check_graph_size(word_graph, lambda label: list(map(len, inputs.get_state_pronunciations(label))))
    return inputs


def _select_usable_clips(
    dataset: Dataset, allowed_words: Collection[str], lexicon_name: str
) -> tuple[list[Clip], list[Diagnostic]]:
    """Return the clips that are short enough and have only `allowed_words`, if given, and a warning on the rest."""
    clips, names_by_reason = [], dict[str, list[str]]()
    for clip in dataset.clips:
        words = split_transcript(clip.text, allowed_words)
        if len(clip.samples) > MAX_CLIP_SECONDS * dataset.rate or len(words) > MAX_WORDS_PER_CLIP:
            reason = f"longer than {MAX_CLIP_SECONDS} s or {MAX_WORDS_PER_CLIP} words"
        elif allowed_words and (unknown_words := [word for word in words if word not in allowed_words]):
            reason = f"{lexicon_name} lacks '{unknown_words[0]}'"
        else:
            clips.append(clip)
            continue
        names_by_reason.setdefault(reason, []).append(dataset.name(clip))
    if not names_by_reason:
        return clips, []
    reasons = [f"{format_truncated_list(names, 2)}: {reason}" for reason, names in names_by_reason.items()]
    require(
        2 * len(clips) >= len(dataset.clips), f"most of the clips can't be used. {format_truncated_list(reasons, 1)}"
    )
    count = format_count(len(dataset.clips) - len(clips), "clip")
    return clips, [create_warning(f"left out {count}. {format_truncated_list(reasons)}.")]


def _build_word_graph(
    clips: list[Clip],
    is_pronounceable: Callable[[str], bool],
    known_words: Collection[str],
    options: TrainingOptions,
    diagnostics: list[Diagnostic],
) -> WordGraph:
    """Return the grammar, the language model or a loop over the recorded words, with a phrase for each `--say` text.

    A grammar's labels are written as in its file, and the others as they most often are in the transcripts of `clips`.
    A language model loses the words that fail `is_pronounceable`, with a warning in `diagnostics`. `known_words` are
    the keys by which transcripts are split.
    """
    form_counts = Counter(strip_punctuation(word) for clip in clips for word in clip.text.split())
    written_forms = {normalize_label(word): word for word, _ in reversed(form_counts.most_common())}
    texts = options.texts
    if options.grammar:
        word_graph = read_grammar(Path(options.grammar), options.language_tag, options.wake)
    elif options.lm:
        word_graph = _read_language_model(Path(options.lm), is_pronounceable, written_forms, diagnostics)
    elif texts and not are_transcripts(clips):
        word_graph, matcher = WordGraph("--say", [], []), LabelMatcher(texts)
        texts = list(dict.fromkeys([*(matcher.find_label(clip.text) or clip.text for clip in clips), *texts]))
    else:
        entries = dict.fromkeys(entry for clip in clips for entry in split_transcript(clip.text, known_words))
        single_words = [form for key, form in written_forms.items() if key in entries]
        multiword_entries = [
            " ".join(written_forms.get(word, word) for word in entry.split()) for entry in entries if " " in entry
        ]
        word_graph = build_word_loop(single_words + multiword_entries)
    commands = _remove_wake_words(texts, options.wake)
    command_arcs = [
        WordArc(START_NODE, END_NODE, -math.log(len(commands)), words, "--say", text)
        for text, words in commands.items()
    ]
    require(word_graph.arcs or command_arcs, "--say has only the --wake word: add a command that follows it")
    word_graph = replace(word_graph, arcs=[*word_graph.arcs, *command_arcs])
    if options.grammar and command_arcs:
        require_unambiguous(word_graph, options.language_tag)
    return word_graph


def _remove_wake_words(texts: Sequence[str], wake_words: Sequence[str]) -> dict[str, str]:
    """Return the words that follow the wake word for each of `texts`, which may begin with one of `wake_words`.

    A text that is only a wake word is omitted. Raises HarkletError if two texts are the same without it.
    """
    commands: dict[str, str] = {}
    texts_by_words: dict[str, str] = {}
    for text in texts:
        remainders = [remainder for word in wake_words if (remainder := remove_prefix(text, word)) is not None]
        if words := min(remainders, key=len, default=text):
            other = texts_by_words.setdefault(normalize_label(words), text)
            require(other == text, f"'{other}' and '{text}' are the same command after the --wake word: remove one")
            commands[text] = words
    return commands


def _read_language_model(
    path: Path, is_pronounceable: Callable[[str], bool], written_forms: dict[str, str], diagnostics: list[Diagnostic]
) -> WordGraph:
    """Return the graph of the ARPA file at `path`, with its words in the transcripts' `written_forms` and case."""
    word_graph, skipped_unigrams = read_arpa(path, is_pronounceable)
    reason = "no recording, and no pronunciation in a --lexicon" if written_forms else "no pronunciation"
    require(word_graph.arcs, f"{path} has no usable word: each has {reason}")
    if names := [f"'{unigram.words[0]}' ({unigram.source_location})" for unigram in skipped_unigrams]:
        count = format_count(len(names), "word")
        diagnostics.append(create_warning(f"left out {count} with {reason}: {format_truncated_list(names)}."))
    is_lower_case = all(word == word.lower() for word in written_forms.values())
    arcs = [
        replace(arc, word=written_forms.get(normalize_label(arc.word), arc.word.lower() if is_lower_case else arc.word))
        for arc in word_graph.arcs
    ]
    return replace(word_graph, arcs=arcs)
