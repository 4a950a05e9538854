"""Measures speaker identification and verification through the generated C, and rewrites those tables of the manual.

HARKLET_SPEECH=... python benchmarks/speakers.py [identification|verification]

The speakers of `arabic` are enrolled on its first ten words, and tested on the other ten.
"""

import argparse
import csv
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from doc_tables import parse_parts, update_table
from metrics import SPEECH

import harklet
from harklet_simulator.profiler import Profiler

VERIFIED_SPEAKER_COUNT = 6
SNRS_DB = (30, 20)


def list_clips(word_indices: slice) -> list[Path]:
    """Return the training clips of `arabic` for the words at `word_indices`, in name order."""
    directories = sorted((SPEECH / "arabic/train").iterdir())[word_indices]
    return [path for directory in directories for path in sorted(directory.iterdir())]


def get_speaker(path: Path) -> str:
    return path.name.partition("_")[0]


def write_manifest(manifest: Path, clips: Iterable[Path]) -> Path:
    """Write `clips`, labeled with their speakers, to the file `manifest`, and return its path."""
    with manifest.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("path", "text"), *((path.resolve(), get_speaker(path)) for path in clips)])
    return manifest


def enroll_speakers(directory: Path, clips: Iterable[Path]) -> harklet.Model:
    """Return a model of the speakers of `clips`. Their manifest is written into `directory`."""
    return harklet.train(write_manifest(directory / "enroll.csv", clips), harklet.TrainingOptions(task="speakers"))


def measure_cost_rows(model: harklet.Model, clips: list[Path]) -> list[list[str]]:
    """Return the rows of the maximum instruction count of `model` on `clips`, and of its memory."""
    cost, profiler = harklet.measure_cost(model, "m4"), Profiler(harklet.EmulatedRecognizer(model, "m4"))
    max_count = max(profiler.profile_recording(harklet.read_audio(path, 16000)).instructions.sum() for path in clips)
    return [
        [
            f"Instructions per clip on an emulated M4 ({cost.compiler} -O2), the most of {len(clips)}",
            f"{max_count / 1e6:.2f} M",
        ],
        ["Flash", f"{cost.flash:,} bytes"],
        ["RAM, with the stack", f"{cost.ram:,} bytes"],
    ]


def format_proportion(proportion: dict[str, Any]) -> str:
    return f"{proportion['value']:.1%} ({proportion['count']} of {proportion['total']})"


def measure_identification(directory: Path, enrollment_clips: list[Path], test_clips: list[Path]) -> None:
    """Rewrite the table of one model of all speakers. The speakers of the dev split are the impostors."""
    model, manifest = enroll_speakers(directory, enrollment_clips), write_manifest(directory / "test.csv", test_clips)
    metrics = harklet.evaluate(model, manifest, ignore=[SPEECH / "arabic/dev"], noise_levels=SNRS_DB).as_json()
    false_accepts = harklet.evaluate(model, manifest, ignore=[SPEECH / "talk/dev"]).as_json()["false_accepts_per_hour"]
    rows = [
        ["Hits", format_proportion(metrics["hits"])],
        ["Wrong speaker", format_proportion(metrics["taken_for_another"])],
        ["Impostors accepted", format_proportion(metrics["strangers_accepted"])],
        ["False accepts per hour of impostors' English speech", f"{false_accepts['value']:.0f}"],
        ["Identification accuracy, with rejection off", format_proportion(metrics["closed_set"])],
        ["Equal error rate", f"{metrics['eer']:.1%}"],
        ["Equal error rate, open set", f"{metrics['open_set_eer']:.1%}"],
    ]
    for snr_db, group in metrics["by_noise"].items():
        cell = f"{group['accuracy']['value']:.1%} / {group['hits']['value']:.1%}"
        rows.append([f"Identification accuracy / hits, in white noise at {snr_db} dB SNR", cell])
    update_table("speakers.md", ["18 speakers", "Result"], rows + measure_cost_rows(model, test_clips[::45]))


def measure_verification(directory: Path, enrollment_clips: list[Path], test_clips: list[Path]) -> None:
    """Rewrite the table of models of one speaker each. The other speakers of `test_clips` are the impostors."""
    manifest, results = write_manifest(directory / "test.csv", test_clips), []
    for speaker in sorted(set(map(get_speaker, enrollment_clips)))[:VERIFIED_SPEAKER_COUNT]:
        model = enroll_speakers(directory, (path for path in enrollment_clips if get_speaker(path) == speaker))
        metrics = harklet.evaluate(model, manifest).as_json()
        results.append([metrics["eer"], metrics["hits"]["value"], metrics["strangers_accepted"]["value"]])
    rows = [
        [name, f"{sum(values) / len(values):.1%}", f"{min(values):.1%} to {max(values):.1%}"]
        for name, *values in zip(("Equal error rate", "Hits", "Impostors accepted"), *results, strict=True)
    ]
    update_table("speakers.md", ["One speaker", "Mean", "Range"], rows)


if __name__ == "__main__":
    parts = {"identification": measure_identification, "verification": measure_verification}
    with tempfile.TemporaryDirectory() as directory:
        for part in parse_parts(argparse.ArgumentParser(description=__doc__), parts).parts:
            parts[part](Path(directory), list_clips(slice(10)), list_clips(slice(10, None)))
