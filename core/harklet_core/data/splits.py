"""Splitting clips into cross-validation folds, so that accuracy is measured on data that training has not seen."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal

lazy from scipy.cluster.hierarchy import DisjointSet

from harklet_core.data.dataset import Clip

MIN_SPEAKERS = 3
MIN_IDENTIFIED_FRACTION = 0.9
"""The fraction of clips that must have a speaker for a split by speaker."""


def choose_split_kind(clips: Sequence[Clip]) -> Literal["speaker", "take"]:
    """Return "speaker" if whole speakers of `clips` can be held out, or else "take", to hold out single utterances.

    A split by speaker needs MIN_SPEAKERS, a speaker for nearly every clip, and at least two speakers for each command.
    """
    speakers = [clip.speaker for clip in clips if clip.speaker]
    if len(set(speakers)) < MIN_SPEAKERS or len(speakers) < MIN_IDENTIFIED_FRACTION * len(clips):
        return "take"
    if are_transcripts(clips):
        return "speaker"
    speaker_counts = Counter(text for text, _ in {(clip.text, clip.speaker) for clip in clips})
    return "speaker" if min(speaker_counts.values()) > 1 else "take"


def split_into_folds(clips: Sequence[Clip], fold_count: int, seed: int) -> list[list[int]]:
    """Return up to `fold_count` disjoint lists of indices into `clips`, stratified by word. `seed` sets the shuffle.

    Identical clips are in the same fold, and so are a speaker's clips if `choose_split_kind` returns "speaker". If one
    fold has all clips of a word, one of them and its duplicates are in no fold, so that training always has the word.
    """
    clip_words = [clip.text.split() for clip in clips] if are_transcripts(clips) else [[clip.text] for clip in clips]
    total_counts = Counter(word for words in clip_words for word in words)
    groups = _group_inseparable_clips(clips)
    random.Random(seed).shuffle(groups)
    folds: list[list[int]] = [[] for _ in range(fold_count)]
    fold_word_counts: list[Counter[str]] = [Counter() for _ in range(fold_count)]
    for group in sorted(groups, key=len, reverse=True):
        # Each group goes to the fold that has the smallest fraction of the group's words.
        group_counts = Counter(word for index in group for word in clip_words[index])
        loads = [
            sum(count * word_counts[word] / total_counts[word] for word, count in group_counts.items())
            for word_counts in fold_word_counts
        ]
        _, _, fold_index = min(zip(loads, map(len, folds), range(fold_count), strict=True))
        folds[fold_index] += group
        fold_word_counts[fold_index] += group_counts

    held_out_folds = []
    for fold, word_counts in zip(folds, fold_word_counts, strict=True):
        reserved_indices = {
            word: index for index in fold for word in clip_words[index] if word_counts[word] == total_counts[word]
        }
        reserved = {clips[index].fingerprint for index in reserved_indices.values()}
        held_out_folds.append(sorted(index for index in fold if clips[index].fingerprint not in reserved))
    return [fold for fold in held_out_folds if fold]


def are_transcripts(clips: Sequence[Clip]) -> bool:
    """Return whether most texts of `clips` are sentences that occur once, and not repeated labels such as "zoom in"."""
    text_counts = Counter(clip.text for clip in clips)
    return 2 * sum(count == 1 and " " in text for text, count in text_counts.items()) > len(text_counts)


def _group_inseparable_clips(clips: Sequence[Clip]) -> list[list[int]]:
    """Return the groups of indices into `clips` that identical samples or, in a split by speaker, a speaker connect."""
    is_by_speaker = choose_split_kind(clips) == "speaker"
    components = DisjointSet(range(len(clips)))
    first_indices: dict[str | bytes, int] = {}
    for index, clip in enumerate(clips):
        components.merge(index, first_indices.setdefault(clip.fingerprint, index))
        if is_by_speaker and clip.speaker:
            components.merge(index, first_indices.setdefault(clip.speaker, index))
    groups = defaultdict(list)
    for index in range(len(clips)):
        groups[components[index]].append(index)
    return list(groups.values())
