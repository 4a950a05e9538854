"""Cutting a long recording with timed labels into its utterances and the unlabeled remainder."""

from collections.abc import Sequence
from itertools import pairwise

from harklet_core.audio import Samples
from harklet_core.data.listing import Supervision
from harklet_core.data.overlaps import is_overlapping
from harklet_core.data.tracks import Label
from harklet_core.energy import FRAMES_PER_SECOND, MARGIN_FRAMES, compute_frame_levels, find_speech_segments
from harklet_core.errors import require

MARGIN_SECONDS = MARGIN_FRAMES / FRAMES_PER_SECOND
MAX_OVERRUN_SECONDS = 1
"""A label may end this long after its recording, since times may be rounded up to whole seconds."""
MAX_CHUNK_SECONDS = 15
"""Unlabeled audio is split into chunks of up to this length, so that some can be held out."""


def compute_excerpt_slices(
    supervisions: Sequence[Supervision], sample_count: int, rate: int
) -> list[tuple[slice, slice]]:
    """Return two slices for each label of one recording: its span, and its span with a margin on each side.

    `supervisions` are sorted by start, and the recording has `sample_count` samples at `rate` Hz. A margin ends at the
    midpoint between two labels. Raises HarkletError if two labels overlap or one lies beyond the recording's end.
    """
    labels = [
        Label(supervision.path, supervision.text, *supervision.span, supervision.location)
        for supervision in supervisions
        if supervision.span
    ]
    _validate_labels(labels, sample_count / rate)
    spans = [(round(label.start * rate), round(label.end * rate)) for label in labels]
    margin = round(MARGIN_SECONDS * rate)
    midpoints = [0, *((end + next_start) // 2 for (_, end), (next_start, _) in pairwise(spans)), sample_count]
    return [
        (slice(start, end), slice(min(start, max(start - margin, min_start)), max(end, min(end + margin, max_end))))
        for (start, end), (min_start, max_end) in zip(spans, pairwise(midpoints), strict=True)
    ]


def extract_unlabeled_audio(samples: Samples, excerpts: Sequence[slice], rate: int) -> list[Samples]:
    """Return the chunks of `samples` at `rate` Hz outside the sorted `excerpts`.

    Chunks of half a second or less are dropped, and so are those with only stationary noise or clicks.
    """
    chunks, gap_start, chunk_length = [], 0, MAX_CHUNK_SECONDS * rate
    for excerpt in [*excerpts, slice(len(samples), len(samples))]:
        gap, gap_start = samples[gap_start : excerpt.start], max(gap_start, excerpt.stop)
        chunks += [gap[start : start + chunk_length] for start in range(0, len(gap) - rate // 2, chunk_length)]
    return [chunk for chunk in chunks if find_speech_segments(compute_frame_levels(chunk, rate))]


def _validate_labels(labels: Sequence[Label], duration: float) -> None:
    """Raise HarkletError if two of the sorted `labels` overlap, or one lies beyond `duration` seconds."""
    for label in labels:
        require(
            label.start < duration and label.end <= duration + MAX_OVERRUN_SECONDS,
            f"{label.path} lasts {duration:.1f} s, but has the label {label}. Times are seconds, mm:ss or hh:mm:ss",
        )
    for first, second in pairwise(labels):
        require(
            not is_overlapping((first.start, first.end), (second.start, second.end)),
            f"the labels {first} and {second} overlap. Give each utterance one label",
        )
