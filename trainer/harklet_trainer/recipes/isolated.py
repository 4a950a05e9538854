"""Selects and augments clips that contain one command each.

A clip's active span is the range of samples whose energy indicates speech. A wake word is detected within continuous
speech, and a pause-delimited word only between pauses.
"""

from collections import Counter
from collections.abc import Callable, Container, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from harklet_core.data.dataset import Clip, Dataset
from harklet_core.data.overlong import drop_overlong_clips
from harklet_core.diagnostics import Diagnostic, create_warning
from harklet_core.energy import find_active_span
from harklet_core.errors import require
from harklet_core.formatting import format_count, format_truncated_list
from harklet_core.head import BACKGROUND
from harklet_core.model import MAX_WORDS
from harklet_core.progress import Progress
from harklet_trainer.augment.augmentation import MILD_AUGMENTATION, AugmentationConfig, augment_utterance, map_with_rng
from harklet_trainer.augment.background_sources import BackgroundSources
from harklet_trainer.augment.negatives import NegativeSampler
from harklet_trainer.augment.speech_context import add_speech_context
from harklet_trainer.utterance import Utterance

MIN_CLIP_MS, MAX_COMMAND_MS = 80, 2500
RECOMMENDED_CLIPS_PER_WORD = 5
"""A word with fewer clips gets a warning."""
MAX_CLIPS_TO_FIT = 150
"""Per word. More would barely change an alignment or a median."""

# The augmentation of commands, for training, calibration and adaptation. Chosen by hand.
EASY_AUGMENTATION = replace(MILD_AUGMENTATION, speech_probability=0.2, snr_db=(12, 28))
HARD_AUGMENTATION = AugmentationConfig(stationary_noise_probability=0.22, speech_probability=0.33)
"""Both often add background speech. Otherwise a model that rejects speech would not accept it as a word's pause."""
EASY_PROBABILITY = 0.4
SPEECH_CONTEXT_PROBABILITY = 0.4
"""The probability that a wake word gets speech directly before or after it."""
TIGHT_CROP_PROBABILITY = 0.3
"""The probability that a word has margins of under 0.1 s, instead of the 0.25 to 1 s of a typical clip."""


def build_utterances(clips: Sequence[Clip], words: Sequence[str], rate: int) -> list[Utterance]:
    """Return an unaligned utterance for each of `clips` at `rate` Hz, whose two boundaries are its active span.

    A word's ID is its index in `words`.
    """
    word_ids = {word: word_id for word_id, word in enumerate(words)}
    return [
        Utterance(
            clip.samples,
            (word_ids[clip.text],),
            np.array(find_active_span(clip.samples, rate)),
            np.array([BACKGROUND]),
            clip.speaker,
        )
        for clip in clips
    ]


def group_by_word(utterances: Sequence[Utterance], word_count: int) -> list[list[Utterance]]:
    """Return the `utterances` of each word ID below `word_count`."""
    groups: list[list[Utterance]] = [[] for _ in range(word_count)]
    for utterance in utterances:
        groups[utterance.words[0]].append(utterance)
    return groups


def subsample_evenly(utterances: Sequence[Utterance], max_count: int = MAX_CLIPS_TO_FIT) -> Sequence[Utterance]:
    """Return at most `max_count` of `utterances`, at a constant stride."""
    return utterances[:: max(1, -(-len(utterances) // max_count))]


def compute_median_duration_ms(utterances: Sequence[Utterance], rate: int) -> float:
    """Return the median time from the first to the last boundary of `utterances` at `rate` Hz."""
    lengths = [utterance.boundaries[-1] - utterance.boundaries[0] for utterance in utterances]
    return float(np.median(lengths)) * 1000 / rate


def select_usable_clips(dataset: Dataset, words: Sequence[str]) -> tuple[dict[Clip, Utterance], list[Diagnostic]]:
    """Return the clips of `dataset` that can be one command, with their utterances, and warnings that name the others.

    A word's ID is its index in `words`. Raises HarkletError for too many words, or for a word with no usable clip.
    """
    require(len(words) <= MAX_WORDS, f"a model holds at most {MAX_WORDS} words, but the data set has {len(words)}")
    usable, skip_reasons = {}, {}
    clips, diagnostics = drop_overlong_clips(dataset)
    for clip, utterance in zip(clips, build_utterances(clips, words, dataset.rate), strict=True):
        if len(clip.samples) < MIN_CLIP_MS * dataset.rate // 1000:
            skip_reasons[clip] = f"shorter than {MIN_CLIP_MS} ms"
        elif np.ptp(utterance.boundaries) > MAX_COMMAND_MS * dataset.rate // 1000:
            skip_reasons[clip] = f"longer than {MAX_COMMAND_MS / 1000} s without a pause"
        else:
            usable[clip] = utterance
    clip_counts = Counter(clip.text for clip in usable)
    for clip, reason in skip_reasons.items():
        require(clip_counts[clip.text], f"no usable clip of '{clip.text}': {dataset.name(clip)} is {reason}")
    for reason in dict.fromkeys(skip_reasons.values()):
        names = [dataset.name(clip) for clip in skip_reasons if skip_reasons[clip] == reason]
        count = format_count(len(names), "clip")
        diagnostics.append(create_warning(f"left out {count}, {format_truncated_list(names)}: {reason}."))
    if rare_words := [f"'{word}'" for word, count in clip_counts.items() if count < RECOMMENDED_CLIPS_PER_WORD]:
        problem = f"fewer than {RECOMMENDED_CLIPS_PER_WORD} clips of {format_truncated_list(rare_words)}"
        diagnostics.append(create_warning(f"{problem}. Expect misses, and record more."))
    return usable, diagnostics


def map_augmented_words[Result](
    function: Callable[[Utterance], Result],
    utterances: Sequence[Utterance],
    sources: BackgroundSources,
    counts: tuple[int, int],
    rng: Generator,
    title: str,
    progress: Progress,
    wake_words: Container[int] = (),
    adds_context_negatives: bool = False,
) -> list[Result]:
    """Return `function` of `counts[0]` augmented `utterances`, and then of `counts[1]` augmented negatives to reject.

    Each word occurs equally often. `sources` supplies the background audio, and `title` is the stage for `progress`.
    The words whose IDs are in `wake_words` often get adjacent speech. With `adds_context_negatives`, the other words
    with adjacent speech are among the negatives, since real background speech rarely comes that close to them.
    """
    positive_count, rate = counts[0], sources.rate
    indices_by_word: dict[tuple[int, ...], list[int]] = {}
    for index in rng.permutation(len(utterances)).tolist():
        indices_by_word.setdefault(utterances[index].words, []).append(index)
    count_per_word = -(-positive_count // len(indices_by_word))
    order = np.column_stack([np.resize(indices, count_per_word) for indices in indices_by_word.values()]).ravel()
    pause_delimited = [
        utterance for utterance in utterances if adds_context_negatives and utterance.words[0] not in wake_words
    ]

    def draw_positive(utterance: Utterance, sampler: NegativeSampler, item_rng: Generator) -> Utterance:
        if item_rng.random() < SPEECH_CONTEXT_PROBABILITY and utterance.words[0] in wake_words:
            return add_speech_context(utterance, sampler)
        margin_range = (0, rate // 10) if item_rng.random() < TIGHT_CROP_PROBABILITY else (rate // 4, rate)
        before, after = item_rng.integers(*margin_range, 2)
        return utterance.crop(utterance.boundaries[0] - before, utterance.boundaries[-1] + after + 1)

    def process_item(index: int, item_rng: Generator) -> Result:
        sampler = NegativeSampler(utterances, sources, item_rng, pause_delimited)
        if index < positive_count:
            utterance = draw_positive(utterances[order[index]], sampler, item_rng)
        else:
            utterance = sampler.draw_utterance()
        config = EASY_AUGMENTATION if item_rng.random() < EASY_PROBABILITY else HARD_AUGMENTATION
        return function(augment_utterance(utterance, sources, config, item_rng))

    return map_with_rng(process_item, sum(counts), rng, title, progress)
