"""Synthesize the bundled example recordings that `harklet demo` uses. It needs espeak-ng.

python examples/make_example_set.py core/harklet_core/assets/example
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import av
import numpy as np

from harklet import read_audio

RATE = 16000
BIT_RATE = 18500
WORDS = ["faster", "lights", "slower", "stop"]
ACCENTS = ["en-us", "en-gb", "en-gb-scotland", "en-gb-x-rp", "en-029"]
VOICES = {"train": ["m1", "m2", "m3", "m4", "m6", "f1", "f2", "f3", "f5", "linda"], "test": ["m7", "f4"]}
UTTERANCES_PER_WORD = 2
SCRIPT = ["lights", "faster", "I think it may rain again tomorrow", "slower", "stop"]

rng = np.random.default_rng(0)


def synthesize_speech(text: str, accent: str, voice: str) -> np.ndarray:
    """Return `text` in espeak-ng's `accent` and `voice`, at a random speed, pitch and level. Full scale is 1.0."""
    speed, pitch = rng.integers(125, 185), rng.integers(35, 65)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "speech.wav")
        options = ["-v", f"{accent}+{voice}", "-s", str(speed), "-p", str(pitch), "-w", path]
        subprocess.run(["espeak-ng", *options, text], check=True)
        speech = read_audio(path, RATE).astype(float)
    return np.pad(speech / np.abs(speech).max() * rng.uniform(0.2, 0.6), (RATE // 4, 0))


def write_opus(path: Path, audio: np.ndarray) -> None:
    """Write `audio`, with white noise at -60 dBFS added, to the Ogg Opus file `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    noise = rng.normal(scale=0.001, size=len(audio))
    frame = av.AudioFrame.from_ndarray((audio + noise)[None].astype(np.float32), "flt", "mono")
    frame.sample_rate, frame.pts = RATE, 0
    with av.open(path, "w") as file:
        stream = file.add_stream("libopus", rate=RATE, layout="mono", bit_rate=BIT_RATE)
        file.mux([*stream.encode(frame), *stream.encode(None)])


def main(output_directory: Path) -> None:
    for split, voices in VOICES.items():
        for voice_index, voice in enumerate(voices):
            accent = ACCENTS[voice_index % len(ACCENTS)]
            for word in WORDS:
                for utterance_index in range(1, UTTERANCES_PER_WORD + 1):
                    write_opus(
                        output_directory / split / word / f"{voice}_{utterance_index}.ogg",
                        synthesize_speech(word, accent, voice),
                    )
    lines = [np.pad(synthesize_speech(line, ACCENTS[0], VOICES["test"][0]), RATE // 4) for line in SCRIPT]
    write_opus(output_directory / "recording.ogg", np.concatenate(lines))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
