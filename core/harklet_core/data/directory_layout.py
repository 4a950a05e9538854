"""Determining which level of nested directories gives the labels.

The paths DATA/WORD/SPEAKER and DATA/SPEAKER/WORD have the same form. The audio distinguishes them: recordings of one
word are more similar than recordings of one speaker. The outer directory is the one directly inside DATA.
A supervision is a recording's path, label and speaker.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations
from pathlib import Path

import numpy as np

from harklet_core.audio import Samples
from harklet_core.data.acoustics import compute_spectral_pattern
from harklet_core.data.labels import normalize_label
from harklet_core.data.listing import Supervision, describe_unlabeled_recordings, unify_label_spellings
from harklet_core.data.segmentation import segment_utterances
from harklet_core.diagnostics import Diagnostic, create_warning
from harklet_core.errors import HarkletError, require
from harklet_core.formatting import format_truncated_list

MAX_COMPARED_DIRECTORIES = 300
CLIPS_PER_DIRECTORY = 5
MIN_SIMILARITY_MARGIN = 0.1
"""The mean correlation within the outer directories must exceed that across them by this much. No script fits it."""

_normalize_name = lru_cache(4096)(normalize_label)


@dataclass(frozen=True)
class NestedRecording:
    """A recording that is in or below `inner_directory`, which is a subdirectory of its label's directory."""

    supervision: Supervision
    inner_directory: Path

    @property
    def outer_name(self) -> str:
        """The normalized name of the outer directory."""
        return _normalize_name(self.supervision.text)

    @property
    def inner_name(self) -> str:
        """The normalized name of the inner directory."""
        return _normalize_name(self.inner_directory.name)

    @property
    def speaker_name(self) -> str:
        """The normalized name of the speaker, or "" if it is unknown."""
        return _normalize_name(self.supervision.speaker or "")


def find_nested_recordings(supervisions: Sequence[Supervision]) -> list[NestedRecording]:
    """Return the recordings of `supervisions` that are in a subdirectory of their label's directory.

    Returns an empty list if the labels are unambiguous: if at most half of the recordings are nested, or if there are
    several labels and the inner directories correspond to them one to one.
    """
    nested = [
        NestedRecording(supervision, directory)
        for supervision in supervisions
        if (directory := _find_inner_directory(supervision))
    ]
    pairs = {(recording.outer_name, recording.inner_name) for recording in nested}
    is_one_to_one = len(pairs) == len({outer for outer, _ in pairs}) == len({inner for _, inner in pairs})
    label_count = len({supervision.text for supervision in supervisions})
    return [] if 2 * len(nested) <= len(supervisions) or (is_one_to_one and label_count > 1) else nested


def are_outer_directories_speakers(nested: Sequence[NestedRecording]) -> bool:
    """Return whether `nested` is not empty, and each recording's outer directory has the name of its speaker."""
    return bool(nested) and all(recording.speaker_name == recording.outer_name for recording in nested)


def are_inner_directories_speakers(nested: Sequence[NestedRecording]) -> bool:
    """Return whether each of `nested` is directly in an inner directory that has the name of its speaker."""
    return all(
        recording.speaker_name == recording.inner_name
        and recording.supervision.path.parent == recording.inner_directory
        for recording in nested
    )


def label_by_inner_directory(
    supervisions: Sequence[Supervision], nested: Sequence[NestedRecording], diagnostics: list[Diagnostic]
) -> list[Supervision]:
    """Return the supervisions of `nested`, each with its inner directory's name as its text.

    Appends to `diagnostics` a message, and a warning of any other `supervisions`, which are skipped.
    """
    diagnostics.append(Diagnostic("The outer directories are the speakers, so their subdirectories are the words."))
    nested_paths = {recording.supervision.path for recording in nested}
    if skipped_paths := sorted({supervision.path for supervision in supervisions} - nested_paths):
        diagnostics.append(describe_unlabeled_recordings(skipped_paths))
    relabeled = [replace(recording.supervision, text=recording.inner_directory.name) for recording in nested]
    return unify_label_spellings(relabeled, diagnostics)


def validate_label_level(
    nested: Sequence[NestedRecording], audio: Mapping[Path, Samples], rate: int, labels_are_speakers: bool
) -> Diagnostic:
    """Return a diagnostic which reports that the outer directories of `nested` were used as the labels.

    `audio` has the samples of each readable recording at `rate` Hz. Raises HarkletError if there is only one outer
    directory, if the outer directories are not acoustically words, or if they are and `labels_are_speakers`.
    """
    outer_names = sorted({recording.supervision.text for recording in nested})
    inner_names = sorted({recording.inner_directory.name for recording in nested})
    outer = f"the outer directories ({format_truncated_list(outer_names, 3)})"
    inner = f"the directories inside ({format_truncated_list(inner_names, 3)})"
    label_kind = "speakers" if labels_are_speakers else "words"
    question = f"are the {label_kind} {outer} or {inner}?"
    if len(outer_names) == 1:
        directory = nested[0].inner_directory.parent
        raise HarkletError(
            f"{question} If those inside, give {directory} as DATA. If not, move the recordings directly into it"
        )
    outer_pattern, inner_pattern = "'([^/]+)/[^/]+/[^/]+$'", "'([^/]+)/[^/]+$'"
    hint = (
        f"Give --speaker-pattern {outer_pattern} for SPEAKER/WORD/ or {inner_pattern} for WORD/SPEAKER/, or use a table"
    )
    require(_are_outer_directories_words(nested, audio, rate) != labels_are_speakers, f"{question} {hint}")
    outcome = f"{outer} as the {label_kind}, not {inner}"
    if labels_are_speakers:
        return Diagnostic(f"Used {outcome}.")
    return create_warning(f"by acoustic similarity, used {outcome}. {hint}.")


def _are_outer_directories_words(nested: Sequence[NestedRecording], audio: Mapping[Path, Samples], rate: int) -> bool:
    """Return whether directories with the same outer name are more similar than those with the same inner name."""
    supervisions_by_names = defaultdict(list)
    for recording in nested:
        if recording.supervision.path in audio:
            supervisions_by_names[recording.outer_name, recording.inner_name].append(recording.supervision)
    # Order by the larger rank, so that any prefix has pairs that share an outer name and pairs that share an inner one.
    outer_ranks = {name: rank for rank, name in enumerate(sorted({outer for outer, _ in supervisions_by_names}))}
    inner_ranks = {name: rank for rank, name in enumerate(sorted({inner for _, inner in supervisions_by_names}))}
    ordered_names = sorted(supervisions_by_names, key=lambda names: max(outer_ranks[names[0]], inner_ranks[names[1]]))
    patterns = {}
    for names in ordered_names[:MAX_COMPARED_DIRECTORIES]:
        clips = [
            audio[supervision.path][span]
            for supervision in supervisions_by_names[names][:CLIPS_PER_DIRECTORY]
            for span in segment_utterances(audio[supervision.path], rate, supervision.text).spans or [slice(None)]
        ]
        patterns[names] = np.mean(
            [compute_spectral_pattern(clip, rate) for clip in clips[:CLIPS_PER_DIRECTORY]], axis=0
        )
    similarities = defaultdict(list)  # By whether the outer names are equal, and whether the inner names are.
    for first, second in combinations(patterns, 2):
        similarities[first[0] == second[0], first[1] == second[1]].append(patterns[first] @ patterns[second])
    within, across = similarities[True, False], similarities[False, True] or similarities[False, False]
    # With few directories the means are noisy, so the margin is larger.
    return bool(within and across and np.mean(within) > np.mean(across) + max(MIN_SIMILARITY_MARGIN, 2 / len(patterns)))


def _find_inner_directory(supervision: Supervision) -> Path | None:
    """Return the subdirectory of the label's directory that contains the recording, or None if there is none.

    Unzipping often nests a directory in one of the same name, so the label's directory is the deepest of that name.
    """
    inner_directory = None
    for directory in supervision.path.parents:
        if _normalize_name(directory.name) == _normalize_name(supervision.text):
            break
        inner_directory = directory
    return inner_directory
