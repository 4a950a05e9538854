"""Collecting the tables, charts and example clips of the HTML report."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from harklet.evaluation.evaluate import Evaluation
from harklet.evaluation.phrases import join_words
from harklet.evaluation.scores import MetricsTable
from harklet.evaluation.trials import ClipTrial, EvaluationRun
from harklet.evaluation.words import NO_LABEL, WordScores
from harklet.report.inspection import ClipInspection, inspect_clip
from harklet.report.plots import plot_det_curve, plot_spectrogram, plot_threshold_sweep
from harklet.report.rendering import render_page
from harklet_core.audio import encode_wav, stream_audio
from harklet_core.data.dataset import Clip
from harklet_core.errors import require
from harklet_core.events import Event, get_best_event
from harklet_core.files import GeneratedFile
from harklet_core.modelfile import compute_hash
from harklet_core.progress import Progress, ignore_progress
from harklet_simulator.cost import bench
from harklet_simulator.toolchain import find_core

MAX_TABLE_ROWS = 100
MAX_ERROR_CLIPS = 16
MAX_FALSE_ACCEPT_CLIPS = 4
MAX_MATRIX_WORDS = 30
MAX_CLIP_SECONDS = 15


@dataclass(frozen=True)
class ErrorExample:
    """A clip with a recognition error, as the report shows it. `wav` and `spectrogram` are the contents of files."""

    trial: ClipTrial
    name: str
    description: str
    sample_count: int
    wav: bytes
    spectrogram: bytes
    inspection: ClipInspection


def write_report(evaluation: Evaluation, path: str | Path, *, progress: Progress = ignore_progress) -> None:
    """Write `evaluation` to `path` as one HTML page that needs no other file and no network.

    The page embeds the audio of the worst clips. `progress` is called while the cost on each core is measured.
    Raises HarkletError if the model has two microphones, or `path` is a file that Harklet may not replace.
    """
    run, scores = evaluation.run, evaluation.scores
    require(not run.model.front_end.array, "a report requires a model with one microphone, got 2")
    output = GeneratedFile.from_path(path)
    output.check_replaceable()
    errors = _select_errors(scores.list_errors())
    errors += [_extract_false_accept(run, *item) for item in run.find_top_false_accepts(MAX_FALSE_ACCEPT_CLIPS)]
    summary, *details = scores.build_tables(MAX_TABLE_ROWS)
    page = render_page(
        "harklet.report",
        "report.html.j2",
        run=run,
        model_hash=compute_hash(run.model),
        diagnostics=evaluation.notes,
        summary=summary,
        details=details,
        matrix=_build_confusion_matrix(scores) if isinstance(scores, WordScores) else None,
        charts=_plot_charts(scores) if isinstance(scores, WordScores) else {},
        costs=_build_cost_table(run, progress),
        examples=[_build_example(run, trial, description) for trial, description in errors],
    )
    output.write(page)


def _build_confusion_matrix(scores: WordScores) -> MetricsTable:
    """Return a row for each of the most confused words: the word, its count as each word, and its count of misses."""
    error_counts = Counter(dict.fromkeys(scores.words, 0))
    for (reference, hypothesis), count in scores.confusions.items():
        if hypothesis not in (reference, NO_LABEL):
            error_counts.update({reference: count, hypothesis: count})
    words = sorted((word for word, _ in error_counts.most_common(MAX_MATRIX_WORDS)), key=scores.words.index)
    title = "Confusions" + f" among the {len(words)} most confused words" * (len(words) < len(scores.words))
    rows = [[word, *(scores.confusions[word, hypothesis] for hypothesis in (*words, NO_LABEL))] for word in words]
    return MetricsTable(title, words, rows)


def _plot_charts(scores: WordScores) -> dict[str, bytes]:
    charts = {"Errors at each threshold": plot_threshold_sweep(scores)}
    if len(scores.non_target_confidences):
        charts["Misses against false accepts"] = plot_det_curve(scores)
    return charts


def _build_cost_table(run: EvaluationRun, progress: Progress) -> MetricsTable:
    costs = bench(run.model, progress=progress)
    header = ["Core", "Flash, KB", "RAM, KB", "MIPS in speech", "MIPS in silence", "MHz needed, estimated"]
    rows = []
    for cost in costs:
        sizes = [f"{size / 1024:.1f}" for size in (cost.flash, cost.ram)]
        mips = [f"{count / 1e6:.2f}" for count in (cost.speech_per_second, cost.quiet_per_second)]
        rows.append([find_core(cost.core).title, *sizes, *mips, f"{cost.mhz_needed():.1f}"])
    return MetricsTable(f"Cost on each core: emulated, built by {costs[0].compiler}", header, rows)


def _select_errors(errors: list[tuple[ClipTrial, str]]) -> list[tuple[ClipTrial, str]]:
    """Return the first MAX_ERROR_CLIPS of `errors`, with up to half of that number reserved for rejected clips."""
    misrecognized = [(trial, description) for trial, description in errors if trial.events]
    rejected = [(trial, description) for trial, description in errors if not trial.events]
    max_misrecognized = max(MAX_ERROR_CLIPS // 2, MAX_ERROR_CLIPS - len(rejected))
    return (misrecognized[:max_misrecognized] + rejected)[:MAX_ERROR_CLIPS]


def _extract_false_accept(run: EvaluationRun, path: Path, event: Event) -> tuple[ClipTrial, str]:
    """Return a trial with the audio of `event` in the file `path` and up to 1 s on each side, and a description."""
    rate = run.dataset.rate
    start, end = max(0, event.start - rate), event.end + rate
    parts, position = [], 0
    for block in stream_audio(path, rate):
        if position + len(block) > start:
            parts.append(block[max(0, start - position) : end - position])
        position += len(block)
        if position >= end:
            break
    events = [replace(event, start=event.start - start, end=event.end - start)]
    trial = ClipTrial(Clip(path, "", None, np.concatenate(parts), start or None), events, events)
    return trial, f"Recognized as “{event.word}” (confidence {event.confidence})."


def _build_example(run: EvaluationRun, trial: ClipTrial, description: str) -> ErrorExample:
    """Return the example for `trial`, with alignments of its reference and of its best hypothesis."""
    rate = run.dataset.rate
    samples = trial.clip.samples[: MAX_CLIP_SECONDS * rate]
    texts = [trial.clip.text]
    if best := get_best_event(trial.hypotheses):
        hypothesis = join_words(trial.hypotheses) if run.model.task == "phrases" else best.word
        texts += [hypothesis] if hypothesis != trial.clip.text else []
    return ErrorExample(
        trial=trial,
        name=run.dataset.name(trial.clip),
        description=description,
        sample_count=len(samples),
        wav=encode_wav(samples, rate),
        spectrogram=plot_spectrogram(samples, rate),
        inspection=inspect_clip(run.model, samples, texts),
    )
