"""The public `evaluate`: loads a data set, recognizes it, and computes the metrics of the model's task."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from harklet.evaluation.non_targets import NonTargetScores
from harklet.evaluation.phrases import PhraseScores
from harklet.evaluation.run import run_conditions, run_trials
from harklet.evaluation.scores import Scores
from harklet.evaluation.speakers import SpeakerScores
from harklet.evaluation.stereo import reload_in_stereo
from harklet.evaluation.streams import select_target_labels
from harklet.evaluation.trials import EvaluationRun
from harklet.evaluation.unknown_labels import report_unknown_labels
from harklet.evaluation.words import WordScores
from harklet_core.data.dataset import Dataset, list_dataset, read_dataset
from harklet_core.data.listing import list_recordings
from harklet_core.data.speakers import list_speaker_dataset
from harklet_core.diagnostics import Diagnostic
from harklet_core.errors import require
from harklet_core.formatting import format_truncated_list
from harklet_core.model import Model
from harklet_core.progress import Progress, ignore_progress
from harklet_trainer.provenance import check_training_overlap


@dataclass(frozen=True)
class Evaluation:
    """The recognizer's output for each recording (`run`), and the metrics computed from it (`scores`)."""

    run: EvaluationRun
    scores: Scores

    @property
    def accuracy(self) -> float:
        """For words, the fraction of clips whose best hypothesis is correct. For phrases, 1 - the word error rate.

        With only recordings to reject, it is the fraction of them that give no event.
        """
        return self.scores.accuracy

    @property
    def notes(self) -> list[Diagnostic]:
        """Remarks and warnings that qualify the metrics, such as that a speaker was in the training data."""
        return self.run.dataset.notes

    def as_json(self) -> dict[str, Any]:
        """Return every metric as plain data, as `harklet eval --json` prints it."""
        metadata: dict[str, object] = {
            "clips": len(self.run.trials),
            "threshold": self.run.threshold,
            "notes": list(map(str, self.notes)),
            "delay_ms": self.run.compute_delays_ms(),
        }
        metrics: dict[str, Any] = msgspec.to_builtins(self.scores.as_json() | metadata, str_keys=True)
        return metrics


def evaluate(
    model: Model,
    data: str | Path | None = None,
    *,
    ignore: Iterable[str | Path] = (),
    noise: Iterable[str | Path] = (),
    noise_levels: Sequence[int] = (),
    conditions: bool = False,
    threshold: int = 0,
    speaker_pattern: str | None = None,
    progress: Progress = ignore_progress,
) -> Evaluation:
    """Return the results and metrics of `model` on `data`, computed by the host build of the model's C.

    Args:
        data: A directory with a subdirectory per word, a table of paths and texts, or recordings with label files.
            With None, only the false accepts on `ignore` are measured.
        ignore: Recordings in which any event is a false accept. They are streamed, so they may be of any length.
        noise: Recordings to mix in at `noise_levels`. The default is white noise.
        noise_levels: SNRs in dB, at each of which the clips are recognized again.
        conditions: Whether to recognize commands in simulated conditions too: background speech, music, reverberation.
        threshold: The minimum confidence of an accepted event.
        speaker_pattern: A regular expression whose first group is the speaker in a file's name.
        progress: Called with the name of the stage, the number of items done and their total.

    Raises:
        HarkletError: If `data` can't be read or has no word of `model`, or an option doesn't apply to `model`.
    """
    is_speaker_task = model.task == "speakers"
    require(model.labels, "the model has no words: add some with `harklet learn`")
    require(
        not (model.front_end.array and (noise_levels or conditions or noise)),
        "--noise and --report require one microphone, got 2: added noise has no direction",
    )
    if data is None:
        require(not noise, "--noise is mixed into the clips of DATA, but no DATA was given")
        return _evaluate_non_targets(model, ignore, threshold, progress)
    listing = (list_speaker_dataset if is_speaker_task else list_dataset)(data, ignore, noise, speaker_pattern)
    require(
        not (is_speaker_task and any(supervision.span for supervision in listing.supervisions)),
        f"{data} has label files, but a speaker model requires a directory per speaker or a table",
    )
    targets = select_target_labels(model, listing.supervisions)
    labels = format_truncated_list(sorted({supervision.text for supervision in listing.supervisions}))
    require(
        targets,
        f"the model's words are {format_truncated_list(model.labels)}, but no label in {data} is one: it has {labels}",
    )
    # Recordings without a target are streamed later, so they are not loaded here.
    unlabelled_paths = {supervision.path for supervision in listing.supervisions} - {target.path for target in targets}
    target_listing = replace(listing, supervisions=targets, ignore=[], noise=listing.noise if noise_levels else [])
    rate = model.front_end.sample_rate
    dataset = read_dataset(target_listing, rate, split_takes=not is_speaker_task, progress=progress)
    dataset.notes += check_training_overlap(model.notes, dataset, check_speakers=not is_speaker_task)
    if model.front_end.array:
        dataset = reload_in_stereo(dataset)
    run = run_trials(model, dataset, listing.ignore + sorted(unlabelled_paths), threshold, noise_levels, progress)
    run.dataset.notes += report_unknown_labels(run, listing.supervisions, targets)
    if conditions and model.task == "commands":
        run = replace(run, trials_by_condition=run_conditions(run, progress))
    return Evaluation(run, _score_run(run))


def _evaluate_non_targets(model: Model, ignore: Iterable[str | Path], threshold: int, progress: Progress) -> Evaluation:
    paths = list_recordings(ignore)
    require(paths, "give recordings of commands as DATA, or recordings to reject with --ignore")
    run = run_trials(model, Dataset(model.front_end.sample_rate, []), paths, threshold, (), progress)
    require(any(trial.seconds for trial in run.non_targets), " ".join(["--ignore has no audio.", *run.dataset.notes]))
    return Evaluation(run, NonTargetScores(run))


def _score_run(run: EvaluationRun) -> Scores:
    if run.model.task == "speakers":
        return SpeakerScores(run)
    return PhraseScores(run) if run.model.task == "phrases" else WordScores(run)
