"""Measures the accuracy of recorded commands, and rewrites its columns in docs/accuracy.md and in the README.

HARKLET_SPEECH=... python benchmarks/accuracy.py [PART]... [--preset default|classic] [--retrain]

If HARKLET_KEEP is set, the trained models are saved in that directory.

The "ready" model is the bundled one. `commands`, `arabic` and `digits` are data sets in HARKLET_SPEECH.
"""

import argparse
import csv
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from doc_tables import README, parse_parts, update_cells
from metrics import COMMANDS_IGNORE, COMMANDS_NOISE, SPEECH, load_splits, measure_all_metrics, sample_clips_per_word
from processes import ResourceUsage, run_python

from harklet import Clip, Dataset, Model, load_dataset, load_model, save_model

type Experiments = Iterator[tuple[list[str | Path], Dataset]]
"""For each model of a task, the arguments of `harklet train` and the test set."""

TABLES = {"default": "Default preset", "classic": "Classic preset"}
README_COLUMNS = {"commands": "The ready model", "thirty-clips": "30 clips per word", "five-clips": "5 clips per word"}
README_ROWS = {
    "Hits": "Hit, %",
    "Hits in a stream at 10 dB SNR": "Hit, stream at 10 dB SNR, %",
    "False accepts per hour of speech": "False accepts per hour of speech",
    "Other words accepted": "Other words accepted, %",
}
"""For each row of the README, the row of docs/accuracy.md that it copies."""
README_WITHOUT_REJECTION = {
    "commands": {
        "Closed-set accuracy": "Closed-set accuracy, %",
        "the same, at 10 dB SNR": "Closed-set accuracy at 10 dB SNR, %",
    },
    "thirty-clips": {"the same, trained on 30 clips per word": "Closed-set accuracy, %"},
}


def prepare_full_dataset(name: str, *options: str) -> Experiments:
    """Yield one experiment, which trains with `options` on the whole train split of the data set `name`."""
    yield [SPEECH / name / "train", *options], load_dataset(SPEECH / name / "dev")


def prepare_commands(*options: str) -> Experiments:
    """Yield one experiment, which trains with `options` on `commands`, with non-target recordings and noise."""
    ignore_options = [f"--ignore={directory}" for directory in COMMANDS_IGNORE]
    return prepare_full_dataset("commands", *ignore_options, f"--noise={COMMANDS_NOISE}", *options)


def prepare_few_clips(count: int) -> Experiments:
    """Yield one experiment, which trains on `count` clips of each word of `commands`."""
    train, test = load_splits("commands")
    with create_manifest(sample_clips_per_word(train, count).clips) as manifest:
        yield [manifest], test


def prepare_single_speakers() -> Experiments:
    """Yield an experiment for each speaker of `digits`, which trains on that speaker's first five clips per word."""
    train, test = load_splits("digits")
    for speaker in sorted({clip.speaker or "" for clip in train.clips}):
        groups = [
            [clip for clip in train.clips if (clip.speaker, clip.text) == (speaker, word)] for word in train.words
        ]
        with create_manifest([clip for group in groups for clip in group[:5]]) as manifest:
            yield [manifest], replace(test, clips=[clip for clip in test.clips if clip.speaker == speaker])


@contextmanager
def create_manifest(clips: Sequence[Clip]) -> Iterator[Path]:
    """Yield the path of a temporary manifest of `clips`."""
    with tempfile.TemporaryDirectory() as directory:
        manifest = Path(directory, "clips.csv")
        with manifest.open("w", encoding="utf-8", newline="") as file:
            rows = [(clip.path.resolve(), clip.text, clip.speaker) for clip in clips]
            csv.writer(file).writerows([("path", "text", "speaker"), *rows])
        yield manifest


TASKS = {
    "commands": ("`commands`", prepare_commands),
    "large": ("With `large`", partial(prepare_commands, "--size=large")),
    "thirty-clips": ("30 clips per word", partial(prepare_few_clips, 30)),
    "five-clips": ("5 clips per word", partial(prepare_few_clips, 5)),
    "arabic": ("`arabic`", partial(prepare_full_dataset, "arabic")),
    "digits": ("`digits`", partial(prepare_full_dataset, "digits")),
    "one-speaker": ("One speaker", prepare_single_speakers),
}
"""For each task, the heading of its column and the function that yields its experiments."""


def run_training(arguments: Sequence[str | Path], preset: str) -> tuple[Model, ResourceUsage]:
    """Return the model that `harklet train` makes from `arguments` and `preset`, and that process's usage."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "model.harklet")
        usage = run_python("-m", "harklet", "train", *arguments, "--preset", preset, "-o", path)
        return load_model(path), usage


def write_metrics(task: str, preset: str, results: Sequence[Mapping[str, float]]) -> None:
    """Write the mean of `results` into the column of `task` in the table of `preset`, and into the README's copies."""
    texts = {
        name: f"{np.mean([result[name] for result in results]):.{1 if name.endswith('%') else 0}f}"
        for name in results[0]
    }
    if task in ("digits", "one-speaker"):  # Ten of the non-target words are digits, so this metric doesn't apply.
        texts["Other words accepted, %"] = ""
    update_cells("accuracy.md", TABLES[preset], {(name, TASKS[task][0]): text for name, text in texts.items()})
    if preset == "default" and task in README_COLUMNS:
        for title, rows, column in (
            ("At the default threshold", README_ROWS, README_COLUMNS[task]),
            ("Against a neural network", README_WITHOUT_REJECTION.get(task, {}), "Harklet"),
        ):
            cells = {(row, column): texts[name] + "%" * name.endswith("%") for row, name in rows.items()}
            update_cells(README, title, cells)


def write_usage(task: str, usages: Sequence[ResourceUsage]) -> None:
    """Write the mean of `usages` into the column of `task` in the table of training costs."""
    (seconds, cpu_seconds, megabytes), column = np.mean(usages, axis=0), TASKS[task][0]
    texts = {"Seconds": f"{seconds:.0f}", "CPU seconds": f"{cpu_seconds:.0f}", "Peak GB": f"{megabytes / 1024:.1f}"}
    update_cells("accuracy.md", "Training", {(name, column): text for name, text in texts.items()})


def measure_task(task: str, preset: str, retrain: bool) -> None:
    """Train and test the models of `task` with `preset`, and write the results.

    For `commands` with the default preset, the bundled model is tested, and training runs only with `retrain`.
    """
    is_bundled = (task, preset) == ("commands", "default")
    results, usages = [], []
    for arguments, test in TASKS[task][1]():
        if retrain or not is_bundled:
            model, usage = run_training(arguments, preset)
            usages.append(usage)
            if output_directory := os.environ.get("HARKLET_KEEP"):
                save_model(model, Path(output_directory, f"{task}-{preset}.harklet"))
        results.append(measure_all_metrics(load_model("ready") if is_bundled else model, test))
    write_metrics(task, preset, results)
    if usages and preset == "default":
        write_usage(task, usages)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", choices=TABLES, help="by default both")
    parser.add_argument("--retrain", action="store_true", help="also repeat the ready model's training, to time it")
    arguments = parse_parts(parser, TASKS)
    for task in arguments.parts:
        for preset in [arguments.preset] if arguments.preset else TABLES:
            if preset == "default" or task not in ("large", "five-clips"):
                measure_task(task, preset, arguments.retrain)
