# /// script
# requires-python = "==3.14.*"
# dependencies = ["huggingface-hub>=2", "piper-tts>=1.8"]
# ///
"""Synthesizes speech with Piper. uv runs this script in its own environment, so it imports nothing from Harklet.

It reads a JSON list of requests from stdin, and writes INDEX.wav for each into the directory that its argument names.
"""

import json
import re
import sys
import wave
from functools import cache
from pathlib import Path

from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig

REPOSITORY = "rhasspy/piper-voices"


@cache
def load_voice(name: str) -> PiperVoice:
    """Return the voice in the file `name`, or else the voice of that name in REPOSITORY."""
    if name.endswith(".onnx"):
        return PiperVoice.load(name)
    if not (match := re.fullmatch(r"(([a-z]+)_[A-Z]+)-(\w+)-(\w+)", name)):
        sys.exit(f"a voice must be a name such as en_US-john-medium, or the path of an .onnx file, got {name!r}")
    locale, language, speaker, quality = match.groups()
    path = f"{language}/{locale}/{speaker}/{quality}/{name}.onnx"
    try:
        return PiperVoice.load(hf_hub_download(REPOSITORY, path), hf_hub_download(REPOSITORY, f"{path}.json"))
    except Exception as error:  # The client has many kinds, for the network and for the server's answers.
        sys.exit(f"can't load the voice {name} from {REPOSITORY}: {' '.join(str(error).split())[:200]}")


def main() -> None:
    """Write the WAV file of each request."""
    for index, request in enumerate(json.load(sys.stdin.buffer)):
        voice = load_voice(request["voice"])
        speaker_count = voice.config.num_speakers
        speaker_id = request["speaker"] % speaker_count if speaker_count > 1 else None
        config = SynthesisConfig(speaker_id=speaker_id, length_scale=request["duration_scale"])
        with wave.open(str(Path(sys.argv[1], f"{index}.wav")), "wb") as file:
            voice.synthesize_wav(request["text"], file, config)


if __name__ == "__main__":
    main()
