"""Resolving labels that repeat or enclose each other, and point labels, into one span for each utterance."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import groupby
from math import inf

from harklet_core.data.labels import extract_letters, match_special_label, normalize_label
from harklet_core.data.tracks import Label
from harklet_core.diagnostics import Diagnostic, create_warning
from harklet_core.errors import require
from harklet_core.formatting import format_count, format_truncated_list

EDGE_TOLERANCE_SECONDS = 0.1
"""An enclosed label may extend this far beyond the enclosing one."""
MIN_SECTION_SECONDS = 3
"""A label longer than this that encloses two or more others marks a section, such as one speaker's turn."""
MAX_CROSSING_LABELS = 32
POINT_RADIUS_SECONDS = 0.5
"""A point label is widened by up to this much on each side."""
MIN_POINT_DISTANCE_SECONDS, POINT_GAP_SECONDS = 0.7, 0.2
"""Point labels that are MIN_POINT_DISTANCE_SECONDS apart are separate utterances, so their spans retain a gap."""


def resolve_labels(labels: Iterable[Label], diagnostics: list[Diagnostic]) -> list[Label]:
    """Return `labels` sorted by recording and start, without repeats and section labels, and with points widened.

    Appends to `diagnostics` a warning of any section labels. Raises HarkletError if a word's label encloses others.
    """
    resolved: list[Label] = []
    sections: list[Label] = []
    ordered = sorted(labels, key=lambda label: (label.path, label.start, -label.end, label.text))
    for _, recording_labels in groupby(ordered, lambda label: label.path):
        unique = _merge_repeats(recording_labels)
        utterances, recording_sections = _split_sections(
            [label for label in unique if not match_special_label(label.text)]
        )
        resolved += _widen_points(utterances) + [label for label in unique if match_special_label(label.text)]
        sections += recording_sections
    words = {normalize_label(label.text) for label in resolved}
    for label in sections:
        require(
            normalize_label(label.text) not in words,
            f"the label {label} encloses other labels. Correct its times, so that it spans one utterance",
        )
    if sections:
        count = format_count(len(sections), "label")
        diagnostics.append(
            create_warning(
                f"left out {count} enclosing several others, as a section's name: {format_truncated_list(sections, 3)}."
            )
        )
    return resolved


def is_overlapping(first: tuple[float, float], second: tuple[float, float]) -> bool:
    """Return whether two spans of (start, end) overlap by more than half of the shorter one."""
    overlap = min(first[1], second[1]) - max(first[0], second[0])
    return overlap > min(first[1] - first[0], second[1] - second[0]) / 2


def _merge_repeats(labels: Iterable[Label]) -> list[Label]:
    """Return sorted `labels` without those that mark the same utterance again with the same text."""
    unique: list[Label] = []
    latest_by_text: dict[str, Label] = {}
    for label in labels:
        text = normalize_label(label.text)
        latest = latest_by_text.get(text)
        is_similar_in_length = latest and latest.end - latest.start <= label.end - label.start + MIN_SECTION_SECONDS
        if latest and is_similar_in_length:
            is_point_inside = label.start == label.end <= latest.end
            if is_point_inside or is_overlapping((latest.start, latest.end), (label.start, label.end)):
                continue
        unique.append(label)
        latest_by_text[text] = label
    return unique


def _has_enclosed_labels(label: Label, labels: Sequence[Label], indices: range) -> bool:
    """Return whether two other labels end inside `label`, among those at `indices`, which start inside it.

    More than MAX_CROSSING_LABELS candidates count as enclosed, which keeps the time linear in the number of labels.
    """
    ends = (labels[index].end for index in indices)
    return len(indices) > MAX_CROSSING_LABELS or sum(end <= label.end + EDGE_TOLERANCE_SECONDS for end in ends) >= 3


def _split_sections(labels: Sequence[Label]) -> tuple[list[Label], list[Label]]:
    """Return the utterances and the sections among sorted `labels`. A phrase replaces the labels of its own words."""
    starts, ends = [label.start for label in labels], sorted(label.end for label in labels)
    word_indices, section_indices = set[int](), set[int]()
    for index, label in enumerate(labels):
        first = bisect_left(starts, label.start - EDGE_TOLERANCE_SECONDS)
        stop = bisect_left(starts, label.end - EDGE_TOLERANCE_SECONDS)
        end_count = bisect_right(ends, label.end + EDGE_TOLERANCE_SECONDS) - bisect_right(ends, label.start)
        if min(stop - first, end_count) < 3:  # Both counts include the label itself.
            continue
        inner = [other for other in range(first, min(stop, first + len(label.text) + 2)) if other != index]
        if extract_letters(label.text) == "".join(extract_letters(labels[other].text) for other in inner):
            word_indices.update(inner)
        elif label.end - label.start > MIN_SECTION_SECONDS and _has_enclosed_labels(label, labels, range(first, stop)):
            section_indices.add(index)
    excluded = word_indices | section_indices
    utterances = [label for index, label in enumerate(labels) if index not in excluded]
    return utterances, [labels[index] for index in sorted(section_indices)]


def _widen_points(labels: Sequence[Label]) -> list[Label]:
    """Return sorted `labels` with each point label widened, by no more than half of the distance to its neighbors."""

    def compute_radius(distance: float) -> float:
        gap = POINT_GAP_SECONDS if distance >= MIN_POINT_DISTANCE_SECONDS else 0
        return POINT_RADIUS_SECONDS if distance < 0 else min(POINT_RADIUS_SECONDS, (distance - gap) / 2)

    widened = list(labels)
    for index, label in enumerate(labels):
        if label.start == label.end:
            previous_end = labels[index - 1].end if index else -inf
            next_start = labels[index + 1].start if index + 1 < len(labels) else inf
            start = max(0, label.start - compute_radius(label.start - previous_end))
            widened[index] = label._replace(start=start, end=label.end + compute_radius(next_start - label.end))
    return widened
