"""Forced alignment: the start and end time of each word of a known transcript."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from harklet.report.inspection import align_transcript
from harklet_core.data.dataset import Clip, describe_skipped_files, list_dataset, load_dataset
from harklet_core.diagnostics import Diagnostic
from harklet_core.errors import require
from harklet_core.files import GeneratedFile, GeneratedFiles
from harklet_core.formatting import format_truncated_list
from harklet_core.model import Model
from harklet_core.parallel import map_in_threads
from harklet_core.progress import Progress, ignore_progress
from harklet_simulator.host import Recognizer
from harklet_trainer.hmm.transcripts import TranscriptAligner

MAX_RECORDING_SECONDS = 60
MAX_TRANSCRIPT_WORDS = 200
LABELS_MANIFEST_NAME = ".harklet-labels.sha256"


@dataclass(frozen=True)
class TimedWord:
    """A word of a transcript, from `start` to `end` in seconds."""

    word: str
    start: float
    end: float


@dataclass(frozen=True)
class Alignments:
    """The timed `words` of each recording. `notes` are warnings for the user, which name the skipped recordings."""

    words: dict[Path, list[TimedWord]]
    notes: list[Diagnostic]

    def ctm(self) -> str:
        """Return the words in NIST's CTM format: a line each, with recording, channel, start, duration and text."""
        return "".join(
            f"{_escape_spaces(name)} 1 {word.start:.3f} {word.end - word.start:.3f} {_escape_spaces(word.word)}\n"
            for name, path in sorted(_assign_recording_names(self.words).items())
            for word in self.words[path]
        )

    def write_ctm(self, path: str | Path) -> None:
        """Write the CTM to `path`. Raises HarkletError if a file is there that is not Harklet's unchanged output."""
        GeneratedFile.from_path(path).write(_encode_text(self.ctm()))

    def write_labels(self, folder: str | Path) -> None:
        """Write an Audacity label track for each recording into the directory `folder`.

        Raises HarkletError, and writes no track, if one would replace a file that is not Harklet's unchanged output.
        """
        tracks = {name: _encode_label_track(self.words[path]) for name, path in _assign_track_names(self.words).items()}
        GeneratedFiles(Path(folder), LABELS_MANIFEST_NAME).write(tracks)


def check_labels_directory(output_directory: str | Path, data: str | Path) -> None:
    """Raise HarkletError if the label tracks of the data set `data` could not be written to `output_directory`."""
    paths = dict.fromkeys(supervision.path for supervision in list_dataset(data, (), (), None).supervisions)
    GeneratedFiles(Path(output_directory), LABELS_MANIFEST_NAME).check_replaceable(_assign_track_names(paths))


def align(model: Model, data: str | Path, *, progress: Progress = ignore_progress) -> Alignments:
    """Return the times of the words of each transcript, from the acoustic scores of `model`. No grammar is used.

    Args:
        data: A table with the columns path and text, or a directory with a subdirectory per word.
        progress: Called with the name of the stage, the number of items done and their total.

    Raises:
        HarkletError: If `model` identifies speakers, `data` has label files, or no recording can be aligned.
    """
    require(model.task != "speakers", "alignment requires a model of commands or phrases, got a model of speakers")
    dataset = load_dataset(data, rate=model.front_end.sample_rate, split_takes=False, progress=progress)
    require(not dataset.labelled, f"{data} has label files already. To align it again, give a table of path and text")
    aligner = TranscriptAligner(model)
    Recognizer(model)  # Compile the host library once, before the threads start.

    results = map_in_threads(lambda clip: _align_clip(model, aligner, clip), dataset.clips, "Aligning", progress)
    words, skip_reasons = {}, {}
    for clip, result in zip(dataset.clips, results, strict=True):
        if isinstance(result, str):
            skip_reasons[clip.path] = result
        else:
            words[clip.path] = result
    first_reason = format_truncated_list([f"{path}: {reason}" for path, reason in skip_reasons.items()], 1)
    require(words, f"no recording could be aligned. {first_reason}")
    warnings = [diagnostic for diagnostic in dataset.notes if diagnostic.severity == "warning"]
    return Alignments(words, warnings + describe_skipped_files(skip_reasons))


def _align_clip(model: Model, aligner: TranscriptAligner, clip: Clip) -> list[TimedWord] | str:
    """Return the timed words of `clip`, or the reason why it can't be aligned."""
    rate, word_ids = model.front_end.sample_rate, aligner.get_word_ids(clip.text)
    if not word_ids:
        return "the model lacks one of its words"
    if len(clip.samples) > MAX_RECORDING_SECONDS * rate or len(word_ids) > MAX_TRANSCRIPT_WORDS:
        return f"longer than {MAX_RECORDING_SECONDS} s or {MAX_TRANSCRIPT_WORDS} words"
    words = []
    speech_steps = (step for step in align_transcript(model, aligner, clip.samples, clip.text) if not step.is_silence)
    for word_index, group in groupby(speech_steps, lambda step: step.index):
        steps = list(group)
        start, end = (min(max(sample, 0), len(clip.samples)) / rate for sample in (steps[0].start, steps[-1].end))
        words.append(TimedWord(model.words[word_ids[word_index]], start, end))
    return words or "too short for its words"


def _escape_spaces(text: str) -> str:
    return "_".join(text.split())


def _encode_text(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def _encode_label_track(words: list[TimedWord]) -> bytes:
    return _encode_text("".join(f"{word.start:.6f}\t{word.end:.6f}\t{_escape_spaces(word.word)}\n" for word in words))


def _assign_recording_names(paths: Collection[Path]) -> dict[str, Path]:
    """Return `paths` by unique names: the file's stem, after as many parent directories as uniqueness requires."""
    for part_count in range(1, 1 + max(len(path.parts) for path in paths)):
        names = ["-".join(path.with_suffix("").parts[bool(path.anchor) :][-part_count:]) for path in paths]
        if len(set(map(_escape_spaces, names))) == len(names):
            return dict(zip(names, paths, strict=True))
    return {f"{path.stem}-{index}": path for index, path in enumerate(paths, 1)}


def _assign_track_names(paths: Collection[Path]) -> dict[str, Path]:
    return {f"{name}.txt": path for name, path in _assign_recording_names(paths).items()}
