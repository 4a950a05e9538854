"""Measures the wall time of each command that needs no hardware, and rewrites that table of docs/cli.md.

HARKLET_SPEECH=... python benchmarks/timing.py [COMMAND]...
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from doc_tables import parse_parts, update_row
from metrics import SPEECH, sample_clips_per_word
from processes import run_python

import harklet
from harklet_core.audio import encode_wav

RATE = 16000
VERBS = "start", "stop", "open", "close", "raise", "lower", "check", "reset"
NOUNS = "lamp", "heater", "kettle", "window", "garage", "radio", "oven", "shower", "alarm", "camera"

load_text_only_model = partial(harklet.load_model, "words.harklet")
load_bundled_model = partial(harklet.load_model, "ready")

JOBS: dict[str, tuple[str, Callable[[], object]]] = {
    "check": ("clips", lambda: harklet.check("clips")),
    "train": (
        "--grammar words.jsgf -o out",
        lambda: harklet.train(None, harklet.TrainingOptions(grammar="words.jsgf")),
    ),
    "adapt": ("ready clips -o out", lambda: harklet.adapt(load_bundled_model(), "clips")),
    "learn": ("blank clips -o out", lambda: harklet.learn(None, "clips")),
    "eval": ("ready clips", lambda: harklet.evaluate(load_bundled_model(), "clips")),
    "align": ("ready clips", lambda: harklet.align(load_bundled_model(), "clips")),
    "verify": ("ready clips", lambda: harklet.verify(load_bundled_model(), "clips")),
    "listen": ("ready speech.wav", lambda: list(harklet.listen(load_bundled_model(), "speech.wav"))),
    "info": ("words.harklet", lambda: harklet.describe(load_text_only_model())),
    "bench": ("words.harklet", lambda: harklet.bench(load_text_only_model())),
    "threshold": (
        "words.harklet start-lamp=9 -o out",
        lambda: load_text_only_model().with_word_thresholds({"start-lamp": 9}),
    ),
    "pack": ("words.harklet -o out.pack", lambda: harklet.pack(load_text_only_model())),
    "export": ("words.harklet -o lib", lambda: harklet.export(load_text_only_model(), "lib")),
    "try": ("words.harklet -o out.html", lambda: harklet.write_try_page(load_text_only_model(), "out.html")),
    "build": ("words.harklet --board pico2 -o firmware", lambda: harklet.build(load_text_only_model(), "pico2")),
    "boards": ("", harklet.list_boards),
}
"""For each command, its arguments and the equivalent Python call."""


def write_inputs(directory: Path, scale: int) -> None:
    """Write the inputs of JOBS into `directory`: `scale` times 80 clips, 10 s of speech and 8 text-only commands."""
    for clip in sample_clips_per_word(harklet.load_dataset(SPEECH / "commands/train"), 10 * scale).clips:
        (directory / "clips" / clip.text).mkdir(parents=True, exist_ok=True)
        (directory / "clips" / clip.text / f"{clip.path.stem}.wav").write_bytes(encode_wav(clip.samples, RATE))
    speech = np.concatenate([harklet.read_audio(path, RATE) for path in sorted((SPEECH / "talk/train").iterdir())[:40]])
    (directory / "speech.wav").write_bytes(encode_wav(speech[: 10 * scale * RATE], RATE))
    commands = [f"{verb}-{noun}" for verb, noun in product(VERBS, NOUNS[:scale])]
    rule = " | ".join(commands).replace("-", " ")
    (directory / "words.jsgf").write_text(f"#JSGF V1.0;\ngrammar words;\npublic <order> = {rule};\n")
    harklet.save_model(harklet.train(None, harklet.TrainingOptions(say=commands)), directory / "words.harklet")


def measure_job(name: str, small_directory: Path, large_directory: Path) -> None:
    """Rewrite the row of the command `name`.

    Its cells are the seconds on the small inputs with an empty build cache, with a filled one and as a Python call, and
    the seconds on the large inputs.
    """
    arguments, function = JOBS[name]

    def time_command() -> float:
        return run_python("-m", "harklet", name, *arguments.split()).wall_seconds

    def time_function() -> float:
        start = time.perf_counter()
        function()
        return time.perf_counter() - start

    with tempfile.TemporaryDirectory() as os.environ["HARKLET_CACHE"]:
        with chdir(small_directory):
            durations = [time_command(), time_command(), min(time_function(), time_function())]
        with chdir(large_directory):
            durations.append(time_command())
    cells = [f"{seconds:.{1 if seconds >= 1 else 2}f}" for seconds in durations]
    update_row("cli.md", "Seconds", f"`{name}`", cells)


if __name__ == "__main__":
    names = parse_parts(argparse.ArgumentParser(description=__doc__), JOBS).parts
    with tempfile.TemporaryDirectory() as small_directory, tempfile.TemporaryDirectory() as large_directory:
        write_inputs(Path(small_directory), 1)
        write_inputs(Path(large_directory), 10)
        for name in names:
            measure_job(name, Path(small_directory), Path(large_directory))
