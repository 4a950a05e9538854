"""Data sets in memory: labeled clips, non-target recordings and noise.

A supervision is the transcript and the speaker of a recording, or of a span of it.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from harklet_core.audio import (
    FULL_SCALE,
    AudioError,
    Samples,
    read_audio,
    read_audio_format,
    resample_blocks,
    stream_audio,
)
from harklet_core.data.acoustics import is_narrowband
from harklet_core.data.directory_layout import (
    NestedRecording,
    are_inner_directories_speakers,
    are_outer_directories_speakers,
    find_nested_recordings,
    label_by_inner_directory,
    validate_label_level,
)
from harklet_core.data.excerpts import compute_excerpt_slices, extract_unlabeled_audio
from harklet_core.data.labels import NOISE_LABEL, REJECT_LABELS, SPECIAL_LABELS
from harklet_core.data.listing import Supervision, list_recordings, list_supervisions, merge_adjacent_labels
from harklet_core.data.segmentation import Segmentation, segment_utterances
from harklet_core.data.speaker_ids import assign_speakers
from harklet_core.diagnostics import Diagnostic, create_warning
from harklet_core.errors import HarkletError, require
from harklet_core.formatting import format_count, format_truncated_list
from harklet_core.parallel import map_in_threads
from harklet_core.progress import Progress, ignore_progress

NARROW_RATE, WIDE_RATE = 8000, 16000
RATE_PROBE_COUNT = 60
"""The approximate number of files whose bandwidth determines the sample rate."""
MAX_HOURS = 50
WORD_GAP_SECONDS = 0.15
"""Labels with a shorter gap between them are words of one utterance."""
MAX_WORD_SECONDS = 0.99
"""Adjacent labels of a second or more each, as whole-second times give, are separate utterances."""
SEGMENTATION_HINT = (
    "Put each utterance in its own file, or record five or more in one file, a second apart. "
    "Files in a table are never split."
)


@dataclass(frozen=True, eq=False)
class Clip:
    """One utterance: its file `path`, its transcript `text`, its `speaker` if known, and its 16-bit `samples`.

    If it was cut from a longer recording, `start` is its offset there, in samples. If a label file defines it, `span`
    is the start and the end of the label, in samples of that recording.
    """

    path: Path
    text: str
    speaker: str | None
    samples: Samples
    start: int | None = None
    span: tuple[int, int] | None = None

    @cached_property
    def fingerprint(self) -> bytes:
        """A hash of the samples, which identifies duplicates."""
        return hashlib.blake2b(self.samples.tobytes(), digest_size=16).digest()


@dataclass
class Dataset:
    """The `clips` and other audio of a data set, all at `rate` Hz."""

    rate: int
    clips: list[Clip]
    ignore: list[Samples] = field(default_factory=list)
    """Non-target recordings, which a model should reject."""
    noise: list[Samples] = field(default_factory=list)
    """Noise to mix into the clips for augmentation."""
    notes: list[Diagnostic] = field(default_factory=list)
    """Messages and warnings for the user."""
    left_out: dict[Path, str] = field(default_factory=dict)
    """The reason for which each unusable file was skipped."""
    unsure_takes: dict[Path, str] = field(default_factory=dict)
    """For each long recording that may hold one utterance or several, whether it was split."""
    labelled: dict[Path, Samples] = field(default_factory=dict)
    """All samples of each recording that has a label file."""

    @property
    def words(self) -> list[str]:
        """The distinct texts of the clips, sorted."""
        return sorted({clip.text for clip in self.clips})

    def at_rate(self, rate: int) -> Dataset:
        """Return this data set at `rate` Hz. If it is resampled, the copy has no `labelled` and no spans."""
        if rate == self.rate:
            return self

        def resample(samples: Samples) -> Samples:
            audio = np.divide(samples, FULL_SCALE, dtype=np.float32)
            return np.concatenate(list(resample_blocks([audio], self.rate, rate)))

        clips = [
            replace(
                clip, samples=resample(clip.samples), start=clip.start and clip.start * rate // self.rate, span=None
            )
            for clip in self.clips
        ]
        ignore, noise = list(map(resample, self.ignore)), list(map(resample, self.noise))
        return replace(self, rate=rate, clips=clips, ignore=ignore, noise=noise, labelled={})

    def name(self, clip: Clip) -> str:
        """Return the location of `clip` for a message: its path, and its start time if it is an excerpt."""
        return str(clip.path) if clip.start is None else f"{clip.path} at {clip.start / self.rate:.1f} s"


@dataclass(frozen=True)
class DatasetListing:
    """The files of a data set by their role, before any audio is read. `ignore` and `noise` are as in Dataset."""

    supervisions: list[Supervision]
    ignore: list[Path]
    noise: list[Path]
    diagnostics: list[Diagnostic]
    has_word_directories: bool
    """Whether the data is a directory, whose subdirectories give the labels."""
    nested: list[NestedRecording] = field(default_factory=list)
    """The recordings for which it is ambiguous which directory level gives the label."""
    labels_are_speakers: bool = False


def load_dataset(
    data: str | Path,
    *,
    ignore: Iterable[str | Path] = (),
    noise: Iterable[str | Path] = (),
    rate: int | None = None,
    speaker_pattern: str | None = None,
    split_takes: bool = True,
    progress: Progress = ignore_progress,
) -> Dataset:
    """Return the data set at the path `data`, with all its audio in memory.

    `data` is a directory with a subdirectory per word, or a table with the columns path, text and, optionally, speaker.
    It may also be, or directly contain, long recordings with label files: Audacity label tracks, or a CTM.
    `ignore` and `noise` are recordings, or directories of them, to reject and to mix in.
    `rate` is the sample rate in Hz. By default it is 16000, or 8000 if most recordings have nothing above 4 kHz.
    `speaker_pattern` is a regular expression whose first group is the speaker in a file's name.
    With `split_takes`, a long recording in a word's directory is split into one clip per utterance.
    `progress` is called after each file.

    Unusable files are skipped, and listed in the result's `left_out` and `notes`. Raises HarkletError if the layout or
    a label file is invalid, or if a word has no usable recording.
    """
    listing = merge_word_labels(list_dataset(data, ignore, noise, speaker_pattern))
    return read_dataset(listing, rate, split_takes=split_takes, progress=progress)


def list_dataset(
    data: str | Path | None,
    ignore: Iterable[str | Path],
    noise: Iterable[str | Path],
    speaker_pattern: str | None,
    infer_speakers: bool = True,
) -> DatasetListing:
    """Return the files of a data set, without opening a recording. See `load_dataset` for the parameters and errors.

    If `data` is None, the listing has only `ignore` and `noise`. With `infer_speakers` and no `speaker_pattern`, the
    speakers are inferred from the prefixes of the file names.
    """
    diagnostics: list[Diagnostic] = []
    if data is None:
        return DatasetListing([], list_recordings(ignore), list_recordings(noise), [], has_word_directories=False)
    is_directory = Path(data).is_dir()
    supervisions = list_supervisions(Path(data), diagnostics)
    targets = _select_targets(supervisions, data)
    if infer_speakers or speaker_pattern:
        targets = assign_speakers(targets, speaker_pattern, diagnostics)
    nested = find_nested_recordings([target for target in targets if not target.span]) if is_directory else []
    if speaker_pattern and are_outer_directories_speakers(nested):
        supervisions = [supervision for supervision in supervisions if supervision.text in SPECIAL_LABELS]
        supervisions += label_by_inner_directory(targets, nested, diagnostics)
        targets, nested = _select_targets(supervisions, data), []
    elif speaker_pattern and are_inner_directories_speakers(nested):
        nested = []
    files = [(supervision.path, supervision.text) for supervision in supervisions if not supervision.span]
    return DatasetListing(
        supervisions=targets,
        ignore=[path for path, text in files if text in REJECT_LABELS] + list_recordings(ignore),
        noise=[path for path, text in files if text == NOISE_LABEL] + list_recordings(noise),
        diagnostics=diagnostics,
        has_word_directories=is_directory,
        nested=nested,
    )


def merge_word_labels(listing: DatasetListing) -> DatasetListing:
    """Return `listing` with labels that have no pause between them merged, since each word may have a label."""
    supervisions = merge_adjacent_labels(listing.supervisions, WORD_GAP_SECONDS, MAX_WORD_SECONDS)
    return replace(listing, supervisions=supervisions)


def read_dataset(listing: DatasetListing, rate: int | None, *, split_takes: bool, progress: Progress) -> Dataset:
    """Return the data set with the audio of `listing`. See `load_dataset` for the other parameters and the errors."""
    diagnostics = list(listing.diagnostics)
    dataset = Dataset(rate or _choose_rate(listing.supervisions, diagnostics), [], notes=diagnostics)
    paths = [*(supervision.path for supervision in listing.supervisions), *listing.ignore, *listing.noise]
    audio, dataset.left_out = _read_recordings(list(dict.fromkeys(paths)), dataset.rate, progress)
    if listing.nested:
        diagnostics.append(validate_label_level(listing.nested, audio, dataset.rate, listing.labels_are_speakers))
    timed_supervisions = defaultdict(list)
    for supervision in listing.supervisions:
        if supervision.path in audio and supervision.span:
            timed_supervisions[supervision.path].append(supervision)
        elif supervision.path in audio:
            _add_clips(dataset, supervision, audio[supervision.path], split_takes and listing.has_word_directories)
    for path, supervisions in timed_supervisions.items():
        _add_excerpts(dataset, supervisions, audio[path])
    dataset.ignore += [audio[path] for path in listing.ignore if path in audio]
    dataset.noise = [audio[path] for path in listing.noise if path in audio]

    _require_clips(dataset, listing.supervisions, for_every_word=listing.has_word_directories)
    diagnostics += _describe_segmentation(dataset) + _describe_duplicates(dataset)
    diagnostics += describe_skipped_files(dataset.left_out)
    return dataset


def find_duplicates(clips: Sequence[Clip]) -> list[list[Clip]]:
    """Return each group of two or more `clips` whose samples are identical."""
    clips_by_fingerprint = defaultdict(list)
    for clip in clips:
        clips_by_fingerprint[clip.fingerprint].append(clip)
    return [group for group in clips_by_fingerprint.values() if len(group) > 1]


def describe_skipped_files(reasons_by_path: dict[Path, str]) -> list[Diagnostic]:
    """Return one warning for each distinct reason in `reasons_by_path`, which lists the files skipped for it."""
    paths_by_reason = defaultdict(list)
    for path, reason in reasons_by_path.items():
        paths_by_reason[reason].append(path)
    return [
        create_warning(f"left out {format_count(len(paths), 'file')}, {format_truncated_list(paths)}: {reason}.")
        for reason, paths in paths_by_reason.items()
    ]


def _select_targets(supervisions: list[Supervision], data: str | Path) -> list[Supervision]:
    """Return the `supervisions` that have no special label. Raises HarkletError, naming `data`, if there are none."""
    targets = [supervision for supervision in supervisions if supervision.text not in SPECIAL_LABELS]
    require(targets, f"{data} holds recordings to reject or to mix in, but no words")
    return targets


def _choose_rate(supervisions: list[Supervision], diagnostics: list[Diagnostic]) -> int:
    """Return NARROW_RATE if most probed recordings are narrowband, and else WIDE_RATE. Appends to `diagnostics`."""
    is_narrow: dict[Path, bool] = {}
    for supervision in supervisions[:: max(1, len(supervisions) // RATE_PROBE_COUNT)]:
        path = supervision.path
        with suppress(AudioError):  # Reading the data set reports it.
            is_narrow[path] = read_audio_format(path)[0] < 12000 or is_narrowband(_read_first_block(path))
    narrow_paths = [path for path in is_narrow if is_narrow[path]]
    if 2 * len(narrow_paths) > len(is_narrow):
        diagnostics.append(Diagnostic("The recordings hold little or nothing above 4 kHz, so the model runs at 8 kHz."))
        return NARROW_RATE
    if 10 * len(narrow_paths) > len(is_narrow):
        examples = format_truncated_list(narrow_paths, 1)
        message = f"some recordings hold nothing above 4 kHz ({examples}). An 8 kHz model may be more accurate."
        diagnostics.append(create_warning(message))
    return WIDE_RATE


def _read_first_block(path: Path) -> Samples:
    return next(stream_audio(path, WIDE_RATE), np.zeros(0, np.int16))


def _read_recordings(paths: list[Path], rate: int, progress: Progress) -> tuple[dict[Path, Samples], dict[Path, str]]:
    """Return the samples of each readable one of `paths` at `rate` Hz, and the reason for each unreadable one."""

    def read_samples_or_reason(path: Path) -> Samples | str:
        try:
            return read_audio(path, rate)
        except AudioError as error:
            return error.reason

    audio, reasons, sample_count = {}, {}, 0
    for path, result in zip(paths, map_in_threads(read_samples_or_reason, paths, "Reading", progress), strict=True):
        if isinstance(result, str):
            reasons[path] = result
        else:
            audio[path] = result
            sample_count += len(result)
        if sample_count > MAX_HOURS * 3600 * rate:
            raise HarkletError(f"the recordings last longer than the limit of {MAX_HOURS} hours in total")
    return audio, reasons


def _add_clips(dataset: Dataset, supervision: Supervision, samples: Samples, should_segment: bool) -> None:
    """Add a whole recording to `dataset` as one clip or, with `should_segment`, as one clip per utterance."""
    path, text, speaker = supervision.path, supervision.text, supervision.speaker
    if samples.min() == samples.max():
        dataset.left_out[path] = "digital silence"
        return
    segmentation = segment_utterances(samples, dataset.rate, text) if should_segment else Segmentation([])
    clips = [Clip(path, text, speaker, samples[span], span.start) for span in segmentation.spans]
    dataset.clips += clips or [Clip(path, text, speaker, samples)]
    if segmentation.is_ambiguous:
        dataset.unsure_takes[path] = f"split into {len(clips)} dissimilar utterances" if clips else "not split"


def _add_excerpts(dataset: Dataset, supervisions: list[Supervision], samples: Samples) -> None:
    """Add a clip to `dataset` for each of one recording's timed `supervisions`, and the rest as non-target audio."""
    slices = compute_excerpt_slices(supervisions, len(samples), dataset.rate)
    for supervision, (label, excerpt) in zip(supervisions, slices, strict=True):
        path, text, speaker = supervision.path, supervision.text, supervision.speaker
        dataset.clips.append(Clip(path, text, speaker, samples[excerpt], excerpt.start, (label.start, label.stop)))
    dataset.ignore += extract_unlabeled_audio(samples, [excerpt for _, excerpt in slices], dataset.rate)
    dataset.labelled[supervisions[0].path] = samples


def _require_clips(dataset: Dataset, supervisions: list[Supervision], for_every_word: bool) -> None:
    """Raise HarkletError if `dataset` has no clips or, with `for_every_word`, none for a text of `supervisions`."""
    words = set(dataset.words)
    for supervision in supervisions:
        if supervision.text not in words and (for_every_word or not words):
            reason = dataset.left_out[supervision.path]
            raise HarkletError(f"no usable recording of '{supervision.text}'. {supervision.path}: {reason}")


def _describe_segmentation(dataset: Dataset) -> list[Diagnostic]:
    """Return a message that lists the recordings which were split, and a warning of those which were ambiguous."""
    diagnostics = []
    if clip_counts := Counter(clip.path for clip in dataset.clips if clip.start is not None and not clip.span):
        count = format_count(len(clip_counts), "long recording")
        examples = format_truncated_list([f"{path} into {clip_count}" for path, clip_count in clip_counts.items()], 3)
        diagnostics.append(Diagnostic(f"Split {count} into utterances: {examples}."))
    if outcomes := [f"{path} ({outcome})" for path, outcome in dataset.unsure_takes.items()]:
        count, examples = format_count(len(outcomes), "recording"), format_truncated_list(outcomes, 3)
        diagnostics.append(
            create_warning(f"ambiguous utterance boundaries in {count}: {examples}. {SEGMENTATION_HINT}")
        )
    return diagnostics


def _describe_duplicates(dataset: Dataset) -> list[Diagnostic]:
    """Return a warning of identical clips with the same text, and one of identical clips with different texts."""
    consistent: list[str] = []
    conflicting: list[str] = []
    for group in find_duplicates(dataset.clips):
        names = " = ".join(dataset.name(clip) for clip in group[:3])
        (consistent if len({clip.text for clip in group}) == 1 else conflicting).append(names)
    groups_by_kind = {"identical clips": consistent, "identical clips with different labels": conflicting}
    return [
        create_warning(f"{kind}: {format_truncated_list(groups, 3)}.")
        for kind, groups in groups_by_kind.items()
        if groups
    ]
