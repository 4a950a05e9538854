"""Measures the time and peak memory of reading, training, evaluation and recognition, at two sizes of input.

    HARKLET_SPEECH=... python benchmarks/long_inputs.py

It rewrites the table of docs/cli.md. It writes about 3 GB of temporary WAV files, and removes them.
"""

import tempfile
import wave
from pathlib import Path

import numpy as np
from doc_tables import update_table
from metrics import SPEECH, load_dev_recordings
from processes import run_python

import harklet
from harklet_core.audio import encode_wav

RATE = 16000
LOAD_SCRIPT = "import harklet, sys; harklet.load_dataset(sys.argv[1])"


def write_clips(directory: Path, clip_count: int, word_count: int) -> float:
    """Write `clip_count` distinct clips into `word_count` subdirectories of `directory`, and return their seconds.

    The labels are the bundled model's words, followed by placeholders. They don't match the audio.
    """
    clips = harklet.load_dataset(SPEECH / "commands/dev").clips
    words = [*harklet.load_model("ready").words, *(f"word{index}" for index in range(word_count))][:word_count]
    seconds = 0.0
    for index in range(clip_count):
        copy_index, clip = index // len(clips), clips[index % len(clips)]
        path = directory / words[index % word_count] / f"{clip.speaker}-{copy_index}_{index}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode_wav(np.roll(clip.samples, copy_index), RATE))
        seconds += len(clip.samples) / RATE
    return seconds


def write_speech(path: Path, hours: int) -> float:
    """Write `hours` of repeated background speech to the WAV file `path`, and return its seconds."""
    speech = np.concatenate(list(load_dev_recordings("talk", RATE).values()))
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        for _ in range(hours):
            file.writeframes(np.resize(speech, 3600 * RATE).tobytes())
    return hours * 3600


def measure_row(job: str, audio_seconds: float, *arguments: str | Path) -> list[str]:
    """Return the row `job`, for Python run with `arguments` on `audio_seconds` of audio."""
    wall_seconds, cpu_seconds, megabytes = run_python(*arguments)
    speed = float(f"{audio_seconds / cpu_seconds:.2g}")  # Rounded to two significant digits.
    return [job, f"{wall_seconds:.1f}", f"{cpu_seconds:.1f}", f"{speed:,.0f}", f"{megabytes:,.0f}"]


def main() -> None:
    harklet.Recognizer(harklet.load_model("ready"))  # Fills the build cache, so that compiling is not timed.
    rows = []
    for clip_count, word_count, hours in (6_000, 10, 1), (60_000, 100, 10):
        with tempfile.TemporaryDirectory() as directory:
            data, speech, model = (Path(directory, name) for name in ("clips", "speech.wav", "model"))
            seconds = write_clips(data, clip_count, word_count)
            rows += [
                measure_row(f"Read {clip_count:,} clips of {word_count} words", seconds, "-c", LOAD_SCRIPT, data),
                measure_row("`train` on them", seconds, "-m", "harklet", "train", data, "-o", model),
                measure_row("`eval` of them", seconds, "-m", "harklet", "eval", "ready", data),
            ]
            seconds = write_speech(speech, hours)
            rows += [
                measure_row(f"`listen` to {hours} h of speech", seconds, "-m", "harklet", "listen", "ready", speech)
            ]
    update_table("cli.md", ["Job", "Seconds", "CPU seconds", "Seconds of audio per CPU second", "Peak MB"], rows)


if __name__ == "__main__":
    main()
