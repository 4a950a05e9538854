"""Detecting clips that are labeled as one command but hold several utterances."""

from harklet_core.audio import Samples
from harklet_core.data.dataset import Clip, Dataset
from harklet_core.diagnostics import Diagnostic, create_warning
from harklet_core.energy import FRAMES_PER_SECOND, compute_frame_levels, find_speech_segments
from harklet_core.errors import require
from harklet_core.formatting import format_count, format_truncated_list

MAX_COMMAND_SECONDS = 2.5
LEVEL_RANGE_DB = 10
"""A segment whose peak is further below the clip's peak is background, and not another utterance."""


def drop_overlong_clips(dataset: Dataset) -> tuple[list[Clip], list[Diagnostic]]:
    """Return the clips of `dataset` without the overlong ones, and a warning that lists any that were dropped.

    A clip is overlong if it has several utterances that span more than MAX_COMMAND_SECONDS, since its label doesn't
    identify which is the command. Silence around one utterance doesn't count. Recordings whose segmentation is
    ambiguous (`dataset.unsure_takes`) already have a warning, and are retained. Raises HarkletError if a word has no
    remaining clip.
    """
    durations = {
        clip: duration
        for clip in dataset.clips
        if len(clip.samples) > MAX_COMMAND_SECONDS * dataset.rate and clip.path not in dataset.unsure_takes
        if (duration := _measure_utterances_span(clip.samples, dataset.rate)) > MAX_COMMAND_SECONDS
    }
    usable_clips = [clip for clip in dataset.clips if clip not in durations]
    words = {clip.text for clip in usable_clips}
    hint = f"a command lasts up to {MAX_COMMAND_SECONDS} s, so give each utterance its own label or file"
    for clip, duration in durations.items():
        cause = f"{dataset.name(clip)} holds several utterances over {duration:.1f} s"
        require(clip.text in words, f"no usable clip of '{clip.text[:40]}': {cause}; {hint}")
    names = [dataset.name(clip) for clip in durations]
    count = format_count(len(names), "clip")
    message = f"left out {count} with several utterances, {format_truncated_list(names)}: {hint}."
    return usable_clips, [create_warning(message)] if names else []


def _measure_utterances_span(samples: Samples, rate: int) -> float:
    """Return the seconds from the first utterance's start to the last one's end, or 0 for fewer than two."""
    peaks = find_speech_segments(compute_frame_levels(samples, rate))
    min_peak = max(peaks.values(), default=0) - LEVEL_RANGE_DB
    utterances = [segment for segment, peak in peaks.items() if peak >= min_peak]
    return (utterances[-1][1] - utterances[0][0]) / FRAMES_PER_SECOND if len(utterances) > 1 else 0
