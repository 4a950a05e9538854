"""Listing a data set's recordings and their labels, without opening the recordings.

As in Lhotse, a supervision is the transcript and the speaker of a recording, or of a span of it. A label file has timed
labels: it is a track, as Audacity exports it, or a NIST CTM.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from math import inf
from pathlib import Path

from harklet_core.audio import AUDIO_SUFFIXES
from harklet_core.data.labels import match_special_label, unify_spellings
from harklet_core.data.manifest import read_manifest
from harklet_core.data.overlaps import is_overlapping, resolve_labels
from harklet_core.data.tracks import TRACK_SUFFIXES, Label, is_track, read_ctm, read_track
from harklet_core.diagnostics import Diagnostic, create_warning
from harklet_core.errors import HarkletError, require
from harklet_core.formatting import format_count, format_truncated_list

MAX_FILES = 200_000
MAX_DIRECTORY_DEPTH = 8
SPLIT_DIRECTORY_NAMES = frozenset({"train", "training", "dev", "val", "valid", "validation", "test", "testing"})
TRACK_FORMAT_HINT = "a line holds a start, an end and a word, such as '1.52 2.10 lights on'"
LAYOUT_HINT = (
    "DATA is a directory with a subdirectory of recordings per word, a table of path and text, or a labelled recording"
)


@dataclass(frozen=True)
class Supervision:
    """The transcript `text` of the recording `path`, and its `speaker` if known.

    If it comes from a label file, it covers only the `span` of (start, end) seconds, and `location` is that file's name
    and line number.
    """

    path: Path
    text: str
    speaker: str | None = None
    span: tuple[float, float] | None = None
    location: str = field(default="", compare=False)


def list_supervisions(data: Path, diagnostics: list[Diagnostic]) -> list[Supervision]:
    """Return the supervisions of `data`: a directory, a manifest, a label file or a recording that has one.

    Appends messages for the user to `diagnostics`. Raises HarkletError if `data` is missing or malformed, or has no
    labeled recording, or more than MAX_FILES.
    """
    require(data.exists(), f"{data} doesn't exist. {LAYOUT_HINT}")
    source: Iterable[Supervision]
    if data.is_dir():
        source = _list_directory_supervisions(data, diagnostics)
    elif _is_recording(data) or _is_ctm(data) or is_track(data):
        source = _list_file_supervisions(data, diagnostics)
    else:
        source = (Supervision(*row) for row in read_manifest(data, diagnostics))
    supervisions = list(islice(source, MAX_FILES + 1))
    _check_file_count(len(supervisions), data)
    require(supervisions, " ".join([f"{data} holds no labelled recordings. {LAYOUT_HINT}.", *diagnostics[-1:]]))
    return unify_label_spellings(supervisions, diagnostics)


def unify_label_spellings(supervisions: list[Supervision], diagnostics: list[Diagnostic]) -> list[Supervision]:
    """Return `supervisions` with one spelling for each word and each speaker, and append any change to `diagnostics`.

    Raises HarkletError if a text is empty after invisible characters are removed.
    """
    original_texts = [match_special_label(supervision.text) or supervision.text for supervision in supervisions]
    texts = unify_spellings(original_texts, diagnostics)
    speakers = unify_spellings([supervision.speaker or "" for supervision in supervisions], diagnostics)
    for supervision, text in zip(supervisions, texts, strict=True):
        require(text, f"the label of {supervision.path} has no visible character")
    return [
        replace(supervision, text=text, speaker=speaker or None)
        for supervision, text, speaker in zip(supervisions, texts, speakers, strict=True)
    ]


def list_recordings(paths: Iterable[str | Path]) -> list[Path]:
    """Return each of `paths` that is a file, and the recordings anywhere below each that is a directory.

    Raises HarkletError if a path doesn't exist, or is a directory without recordings.
    """
    recordings = []
    for path in map(Path, paths):
        require(path.exists(), f"{path} doesn't exist")
        path_recordings = _find_recordings(path) if path.is_dir() else [path]
        require(path_recordings, f"{path} holds no recordings")
        recordings += path_recordings
    return recordings


def merge_adjacent_labels(
    supervisions: Sequence[Supervision], max_gap_seconds: float, max_word_seconds: float = inf
) -> list[Supervision]:
    """Return `supervisions` with each run of labels that are less than `max_gap_seconds` apart merged into one.

    Labels that overlap remain separate, and so do two that each last `max_word_seconds` or more.
    """
    merged: list[Supervision] = []
    for previous, current in zip([None, *supervisions], supervisions, strict=False):
        if (
            previous
            and previous.span
            and current.span
            and (run_span := merged[-1].span)
            and previous.path == current.path
            and current.span[0] - run_span[1] < max_gap_seconds
            and not is_overlapping(run_span, current.span)
            and min(end - start for start, end in (previous.span, current.span)) < max_word_seconds
        ):
            span = run_span[0], max(run_span[1], current.span[1])
            merged[-1] = replace(merged[-1], text=f"{merged[-1].text} {current.text}", span=span)
        else:
            merged.append(current)
    return merged


def describe_unlabeled_recordings(paths: Collection[Path | str]) -> Diagnostic:
    """Return the warning that the recordings `paths` were skipped, because no directory gives them a label."""
    count = format_count(len(paths), "recording")
    return create_warning(f"left out {count} in no word's directory: {format_truncated_list(paths)}.")


def _list_directory_supervisions(data: Path, diagnostics: list[Diagnostic]) -> Iterator[Supervision]:
    """Yield a supervision for each recording in a subdirectory of `data`, and those of the label files in `data`."""
    children = _list_visible_children(data)
    for directory in filter(Path.is_dir, children):
        paths = _find_recordings(directory)
        if not paths:
            diagnostics.append(create_warning(f"{directory} holds no recordings, so it is not a word."))
        elif directory.name.lower() in SPLIT_DIRECTORY_NAMES and all(path.parent != directory for path in paths):
            raise HarkletError(f"{directory} looks like a whole data set, not a word: give that directory as DATA")
        yield from (Supervision(path, directory.name) for path in paths)
    timed_supervisions = _read_label_files(children, diagnostics)
    yield from timed_supervisions
    labeled_paths = {supervision.path for supervision in timed_supervisions}
    if unlabeled := [
        path for path in children if _is_recording(path) and not path.is_dir() and path not in labeled_paths
    ]:
        diagnostics.append(describe_unlabeled_recordings([path.name for path in unlabeled]))
        stems = {path.stem for path in unlabeled}
        if text_files := [path.name for path in children if path.stem in stems and path.suffix.lower() == ".txt"]:
            message = f"found no labels in {format_truncated_list(text_files)}: {TRACK_FORMAT_HINT}."
            diagnostics.append(create_warning(message))


def _list_file_supervisions(data: Path, diagnostics: list[Diagnostic]) -> list[Supervision]:
    """Return the supervisions of `data`, a recording or a label file. Its counterpart is in the same directory."""
    siblings = _list_visible_children(data.parent)
    if _is_ctm(data):
        return _read_label_files([data, *filter(_is_recording, siblings)], diagnostics)
    counterparts = [
        path
        for path in siblings
        if data.stem in (path.stem, path.name) or path.stem == data.name
        if _is_recording(path) != _is_recording(data) and not _is_ctm(path)
    ]
    supervisions = _read_label_files([data, *counterparts], diagnostics)
    if not _is_recording(data):
        require(supervisions, f"{data} holds labels, but no recording beside it has the name {data.stem}")
        return supervisions
    if not supervisions:
        ctm_supervisions = _read_label_files(
            [path for path in siblings if _is_recording(path) or _is_ctm(path)], diagnostics
        )
        supervisions = [supervision for supervision in ctm_supervisions if supervision.path == data]
    text_files = [path.name for path in counterparts if path.suffix.lower() in TRACK_SUFFIXES]
    require(
        supervisions or not text_files,
        f"{data} is a single recording, and {format_truncated_list(text_files)} has no labels: {TRACK_FORMAT_HINT}",
    )
    require(supervisions, f"{data} is a single recording, with no {data.stem}.txt of labels. {LAYOUT_HINT}")
    return supervisions


def _read_label_files(files: Sequence[Path], diagnostics: list[Diagnostic]) -> list[Supervision]:
    """Return the supervisions that the label files among `files` give for the recordings among them.

    A recording's label track overrides a CTM.
    """
    recordings = [path for path in files if _is_recording(path) and not path.is_dir()]
    recordings_by_name = {name: path for path in recordings for name in (path.stem, path.name)}
    recordings_by_track = {
        path: recordings_by_name[path.stem] for path in files if path.stem in recordings_by_name and is_track(path)
    }
    labels: list[Label] = []
    for track, recording in recordings_by_track.items():
        labels += read_track(track, recording)
    recordings_with_tracks = set(recordings_by_track.values())
    for ctm in filter(_is_ctm, files if recordings else []):
        labels += [label for label in read_ctm(ctm, recordings) if label.path not in recordings_with_tracks]
    return [
        Supervision(label.path, label.text, span=(label.start, label.end), location=label.location)
        for label in resolve_labels(labels, diagnostics)
    ]


def _find_recordings(root: Path) -> list[Path]:
    """Return the recordings below `root`, depth first in name order. A linked directory is visited once."""
    recordings: list[Path] = []
    visited: set[Path] = set()

    def visit_directory(directory: Path, nesting_level: int) -> None:
        if nesting_level > MAX_DIRECTORY_DEPTH:
            raise HarkletError(f"{directory} is nested deeper than the limit of {MAX_DIRECTORY_DEPTH} directories")
        visited.add(directory.resolve())
        for path in _list_visible_children(directory):
            if path.is_dir():
                if path.resolve() not in visited:
                    visit_directory(path, nesting_level + 1)
            elif _is_recording(path):
                recordings.append(path)
        _check_file_count(len(recordings), root)

    visit_directory(root, 1)
    return recordings


def _list_visible_children(directory: Path) -> list[Path]:
    """Return the children of `directory` in name order, without hidden files and macOS's archive metadata."""
    names = sorted(path.name for path in directory.iterdir())
    return [directory / name for name in names if not name.startswith(".") and name != "__MACOSX"]


def _is_recording(path: Path) -> bool:
    return path.suffix.lower() in AUDIO_SUFFIXES


def _is_ctm(path: Path) -> bool:
    return path.suffix.lower() == ".ctm"


def _check_file_count(count: int, path: Path) -> None:
    require(count <= MAX_FILES, f"{path} holds more than the limit of {MAX_FILES:,} recordings")
