"""Splitting a long recording of one repeated command into utterances, without splitting at a pause inside the command.

The energy detector gives speech segments. Each candidate grouping merges adjacent segments into utterances, and the
grouping whose utterances are most similar in spectrum and duration is selected. No script fits the constants.
"""

import re
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from harklet_core.audio import Samples
from harklet_core.data.acoustics import compute_spectral_pattern
from harklet_core.energy import (
    FRAMES_PER_SECOND,
    MARGIN_FRAMES,
    MIN_PAUSE_FRAMES,
    UTTERANCE_PAUSE_FRAMES,
    FrameLevels,
    Segment,
    compute_frame_levels,
    find_speech_segments,
    split_at_pauses,
)

MAX_UNSPLIT_SECONDS = 2.5
"""A recording up to this long is one utterance."""
MAX_UTTERANCE_SECONDS = 4.0
TYPICAL_INNER_PAUSE_FRAMES, MAX_INNER_PAUSE_FRAMES = 50, 120
"""The durations of pauses inside one utterance."""
MAX_SEGMENTS_PER_UTTERANCE = 4
MIN_UTTERANCES = 3
MIN_SIMILARITY = 0.5
"""One speaker's utterances of a word typically have a correlation of 0.7, and different words 0.1 to 0.2."""
SIMILARITY_CAP = 0.65
"""A higher correlation doesn't improve a grouping's score, so that it doesn't favor merging utterances."""
BREATH_RANGE_DB = 18
"""A segment whose peak is this far below the upper quartile of all peaks is a breath or background."""


@dataclass(frozen=True)
class Segmentation:
    """The sample `spans` of a recording's utterances, with margins. There are none if it should not be split.

    `is_ambiguous` is true if the user should verify the result.
    """

    spans: list[slice]
    is_ambiguous: bool = False


def segment_utterances(samples: Samples, rate: int, label: str) -> Segmentation:
    """Return the utterances of the command `label` in `samples` at `rate` Hz."""
    if len(samples) <= MAX_UNSPLIT_SECONDS * rate:
        return Segmentation([])
    frame_length = rate // FRAMES_PER_SECOND
    levels = compute_frame_levels(samples, rate)
    segments = _find_foreground_segments(levels)
    words = re.split(r"[\s_-]+", label.strip("_-"))

    @cache
    def compute_pattern(utterance: Segment) -> NDArray[np.float64]:
        return compute_spectral_pattern(samples[utterance[0] * frame_length : utterance[1] * frame_length], rate)

    def compute_similarity(utterances: list[Segment]) -> float:
        correlations = [compute_pattern(first) @ compute_pattern(second) for first, second in pairwise(utterances)]
        return min(SIMILARITY_CAP, float(np.mean(correlations)))

    def score_grouping(grouping: list[Segment]) -> float:
        return compute_similarity(_drop_duration_outliers(grouping)) + _score_timing(grouping, segments)

    # The halves of "bye bye" are similar too, so only a longer pause can separate its utterances.
    min_pause_frames = MIN_PAUSE_FRAMES if len(set(words)) == len(words) else UTTERANCE_PAUSE_FRAMES
    groupings = [
        grouping
        for grouping in _list_groupings(segments, min_pause_frames)
        if len(_drop_duration_outliers(grouping)) > 1
    ]
    utterances = _drop_duration_outliers(max(groupings, key=score_grouping, default=[]))
    are_separated = len(_merge_segments(utterances, UTTERANCE_PAUSE_FRAMES)) == len(utterances)
    are_similar = bool(utterances) and compute_similarity(utterances) >= MIN_SIMILARITY
    # A few segments may be parts of one utterance, so with weaker evidence a split requires more of them.
    if are_similar:
        min_count = MIN_UTTERANCES
    else:
        min_count = MAX_SEGMENTS_PER_UTTERANCE if are_separated else MAX_SEGMENTS_PER_UTTERANCE + 1
    if len(segments) <= len(words) or len(utterances) < min_count:
        is_single = len(segments) <= max(2, len(words)) and len(_merge_segments(segments, UTTERANCE_PAUSE_FRAMES)) <= 1
        return Segmentation([], is_ambiguous=not is_single or (are_similar and len(segments) > len(words)))
    spans = [slice(start * frame_length, end * frame_length) for start, end in _add_margins(utterances, levels)]
    return Segmentation(spans, is_ambiguous=not are_similar)


def _find_foreground_segments(levels: FrameLevels) -> list[Segment]:
    """Return the active segments of `levels` that are neither clicks nor breaths."""
    peaks = find_speech_segments(levels)
    min_peak = np.percentile(list(peaks.values()), 75) - BREATH_RANGE_DB if peaks else 0
    return [segment for segment, peak in peaks.items() if peak > min_peak]


def _add_margins(utterances: list[Segment], levels: FrameLevels) -> list[Segment]:
    """Return `utterances` extended by MARGIN_FRAMES, but at most halfway to the next active segment of `levels`."""
    starts, ends = np.array(split_at_pauses(levels)).T
    midpoints = np.r_[0, (ends[:-1] + starts[1:]) // 2, len(levels)]
    extended = []
    for start, end in utterances:
        min_start, max_end = midpoints[np.searchsorted(starts, [start, end])]
        extended.append((int(max(start - MARGIN_FRAMES, min_start)), int(min(end + MARGIN_FRAMES, max_end))))
    return extended


def _list_groupings(segments: list[Segment], min_pause_frames: int) -> list[list[Segment]]:
    """Return the distinct candidate groupings of `segments`, each merged across pauses below `min_pause_frames`.

    A candidate merges across every pause below some duration, or merges a fixed number of segments at a time.
    """
    by_pause = [_merge_segments(segments, pause) for pause in range(min_pause_frames, MAX_INNER_PAUSE_FRAMES + 1, 5)]
    finest = by_pause[0]
    by_count = [
        [(first[0], last[1]) for first, last in zip(finest[::count], finest[count - 1 :: count], strict=True)]
        for count in range(2, MAX_SEGMENTS_PER_UTTERANCE + 1)
        if len(finest) % count == 0
    ]
    return [list(grouping) for grouping in dict.fromkeys(map(tuple, by_pause + by_count))]


def _score_timing(grouping: list[Segment], segments: list[Segment]) -> float:
    """Return a score that favors equal durations in `grouping`, coverage of `segments`, and short inner pauses."""
    utterances = np.array(_drop_duration_outliers(grouping))
    starts, ends = np.array(segments).T
    log_duration_deviation = np.std(np.log(utterances[:, 1] - utterances[:, 0]))
    covered_fraction = np.diff(np.searchsorted(starts, utterances)).sum() / len(segments)
    pauses = starts[1:] - ends[:-1]
    inner_pauses = pauses[~np.isin(starts[1:], [start for start, _ in grouping])]
    neutral_pause = min(TYPICAL_INNER_PAUSE_FRAMES, 0.6 * float(np.percentile(pauses, 80)))
    pause_score = np.log(neutral_pause / inner_pauses).sum() / len(segments)
    return float(covered_fraction - log_duration_deviation + pause_score)


def _merge_segments(segments: list[Segment], min_gap_frames: int) -> list[Segment]:
    """Return `segments` with those that are fewer than `min_gap_frames` apart merged."""
    merged: list[Segment] = []
    for start, end in segments:
        is_continuation = merged and start - merged[-1][1] < min_gap_frames
        merged.append((merged.pop()[0] if is_continuation else start, end))
    return merged


def _drop_duration_outliers(utterances: list[Segment]) -> list[Segment]:
    """Return the `utterances` within a factor of 2.5 of the median duration, or none if the median is too long."""
    median = np.median([end - start for start, end in utterances] or [0])
    if median > MAX_UTTERANCE_SECONDS * FRAMES_PER_SECOND:
        return []
    return [(start, end) for start, end in utterances if median / 2.5 < end - start < median * 2.5]
