"""Finding the problems in a data set that would reduce the accuracy of a model trained on it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np

from harklet_boards.microphone import MAX_CLIPPED_FRACTION, measure_level
from harklet_core.audio import Samples
from harklet_core.data.acoustics import is_narrowband
from harklet_core.data.dataset import (
    SEGMENTATION_HINT,
    WIDE_RATE,
    find_duplicates,
    list_dataset,
    merge_word_labels,
    read_dataset,
)
from harklet_core.data.segmentation import MAX_UTTERANCE_SECONDS
from harklet_core.data.splits import are_transcripts, choose_split_kind
from harklet_core.diagnostics import Diagnostic
from harklet_core.energy import compute_frame_levels
from harklet_core.formatting import format_count
from harklet_core.progress import Progress, ignore_progress
lazy from harklet_trainer.label_validation import validate_labels

# These limits are heuristic. No script fits them.
MIN_CLIPS_PER_WORD = 10
MIN_SPEAKERS = 5
MIN_CLIP_SECONDS = 0.12
MIN_PEAK_LEVEL_DB = 30  # 60 dB below full scale.
MIN_LEVEL_RANGE_DB = 6
MAX_UNCLIPPED_PEAK_SAMPLES = 30  # Up to this many samples of an unclipped vowel may lie at its extreme values.

HINTS = {
    "unusable": "Training skips these files.",
    "conflicting": "The same audio has different labels. Keep the correct one.",
    "mislabelled": "A quick model, which can be wrong, recognizes another word in these. Check them, from the top.",
    "silent": "These have no speech above the noise floor. Remove them, or record them again.",
    "short": "These are too short to contain a word.",
    "long": "These are too long for one word, and can't be split into utterances. Leave longer pauses, or cut them.",
    "unsure_takes": f"These may contain one utterance or several. {SEGMENTATION_HINT}",
    "clipped": "The recording level of these was too high. A few do no harm. If there are many, reduce the gain.",
    "narrowband": "These have no content above 4 kHz, unlike the rest. Record them again, or train at 8 kHz.",
    "duplicate": "Copies don't improve the model. Keep one of each.",
    "alike": "These words are easily confused. Use longer or less similar words.",
    "few_clips": f"Record at least {MIN_CLIPS_PER_WORD} clips of each word, and a similar number for all words.",
    "few_speakers": f"The model will suit only these voices. For other users, record {MIN_SPEAKERS} or more speakers.",
}
"""How to fix each kind of problem, the most severe first. The kinds are values of `harklet check --json`."""


@dataclass(frozen=True)
class Finding:
    """One `kind` of problem, a key of HINTS. `advice` is how to fix it, and `items` are the affected clips or words."""

    kind: str
    advice: str
    items: list[str]


@dataclass(frozen=True)
class Checkup:
    """The statistics and problems of a data set.

    Attributes:
        rate: The sample rate in Hz.
        seconds: The total duration of the clips.
        words: The number of occurrences of each word.
        speakers: The number of identified speakers.
        split: Whether training would hold out whole speakers ("speaker") or single utterances ("take").
        findings: The problems, the most severe first.
        notes: Diagnostics on how the data set was read.
    """

    rate: int
    seconds: float
    words: dict[str, int]
    speakers: int
    split: str
    findings: list[Finding]
    notes: list[Diagnostic]


def check(data: str | Path, *, speaker_pattern: str | None = None, progress: Progress = ignore_progress) -> Checkup:
    """Return the problems of a data set: bad, duplicate and mislabelled clips, confusable words, and too little data.

    Args:
        data: A directory with a subdirectory per word, a table of paths and texts, or recordings with label files.
        speaker_pattern: A regular expression whose first group is the speaker in a file's name.
        progress: Called with the name of the stage, the number of items done and their total.

    Raises:
        HarkletError: If `data` has no usable recording.
    """
    listing = list_dataset(data, (), (), speaker_pattern)
    dataset = read_dataset(merge_word_labels(listing), None, split_takes=True, progress=progress)
    has_isolated_words = not are_transcripts(dataset.clips)
    issues: dict[str, list[str]] = {kind: [] for kind in HINTS}
    issues["unusable"] = [f"{path}: {reason}" for path, reason in dataset.left_out.items()]
    issues["unsure_takes"] = [f"{path}: {outcome}" for path, outcome in dataset.unsure_takes.items()]
    for done_count, clip in enumerate(dataset.clips, 1):
        for kind in _find_signal_issues(clip.samples, dataset.rate, has_isolated_words):
            issues[kind].append(dataset.name(clip))
        progress("Measuring", done_count, len(dataset.clips))
    for copies in find_duplicates(dataset.clips):
        kind = "duplicate" if len({clip.text for clip in copies}) == 1 else "conflicting"
        issues[kind].append(" = ".join(map(dataset.name, copies)))

    words = (word for clip in dataset.clips for word in ([clip.text] if has_isolated_words else clip.text.split()))
    word_counts = dict(sorted(Counter(words).items()))
    speaker_count = len({clip.speaker for clip in dataset.clips} - {None})
    if has_isolated_words:
        labels = validate_labels(dataset, progress)
        issues["mislabelled"] = [f"{dataset.name(clip)} sounds like '{word}'" for clip, word in labels.mislabeled]
        issues["alike"] = [f"'{a}' and '{b}': {rate:.0%} mixed up" for (a, b), rate in labels.confusable.items()]
        min_count = max(MIN_CLIPS_PER_WORD, median(word_counts.values()) / 4)
        issues["few_clips"] = [
            f"'{word}' has {format_count(count, 'clip')}" for word, count in word_counts.items() if count < min_count
        ]
    if speaker_count < MIN_SPEAKERS:
        issues["few_speakers"] = [format_count(speaker_count, "speaker") if speaker_count else "no speakers are named"]
    # The warnings that read_dataset added would repeat the findings.
    diagnostics = [item for item in dataset.notes if item in listing.diagnostics or item.severity == "remark"]
    return Checkup(
        rate=dataset.rate,
        seconds=sum(len(clip.samples) for clip in dataset.clips) / dataset.rate,
        words=word_counts,
        speakers=speaker_count,
        split=choose_split_kind(dataset.clips),
        findings=[Finding(kind, HINTS[kind], items) for kind, items in issues.items() if items],
        notes=diagnostics,
    )


def is_clipped(samples: Samples, rate: int) -> bool:
    """Return whether the peaks of `samples`, at `rate` Hz, are clipped, either at full scale or below it."""
    return measure_level(samples, rate).clipped > max(MAX_CLIPPED_FRACTION, MAX_UNCLIPPED_PEAK_SAMPLES / len(samples))


def _find_signal_issues(samples: Samples, rate: int, is_isolated_word: bool) -> Iterator[str]:
    """Yield the key in HINTS of each problem that the waveform of one clip shows."""
    if len(samples) < MIN_CLIP_SECONDS * rate:
        yield "short"
        return
    levels = compute_frame_levels(samples, rate)
    if levels.max() < MIN_PEAK_LEVEL_DB or np.ptp(levels) < MIN_LEVEL_RANGE_DB:
        yield "silent"
    elif is_isolated_word and len(samples) > 2 * MAX_UTTERANCE_SECONDS * rate:
        yield "long"
    if is_clipped(samples, rate):
        yield "clipped"
    if rate == WIDE_RATE and is_narrowband(samples):
        yield "narrowband"
