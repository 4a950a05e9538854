"""Refit the bundled universal background models (UBMs) of speaker recognition.

    python examples/make_voices.py $HARKLET_SPEECH/commands/train $HARKLET_SPEECH/talk/train $HARKLET_SPEECH/noise/train

The bundled ones were fitted on Speech Commands (Pete Warden and Google, CC BY 4.0), LibriSpeech (Vassil Panayotov
and others, CC BY 4.0) and ESC-10 (Karol Piczak, CC BY 3.0).
"""

import sys
from pathlib import Path

import numpy as np

from harklet_core.audio import read_audio
from harklet_core.data.listing import list_recordings
from harklet_core.files import write_atomically
from harklet_core.frontend import SAMPLE_RATES
from harklet_simulator.feature_extractor import FeatureExtractor, build_placeholder_encoder
from harklet_trainer.recipes.speakers.ubm import build_speaker_front_end, serialize_ubms, train_ubms

ASSETS = Path(__file__).parents[1] / "trainer/harklet_trainer/assets"
FRAME_COUNTS = 45_000, 12_000, 3_000
"""The number of frames to sample from each of the three directories."""
MAX_FILES = 2000

for rate in SAMPLE_RATES:
    extractor = FeatureExtractor(build_placeholder_encoder(build_speaker_front_end(rate)))
    rng, sampled_frames = np.random.default_rng(0), []
    for directory, frame_count in zip(sys.argv[1:], FRAME_COUNTS, strict=True):
        paths = list_recordings([directory])
        recordings = (read_audio(path, rate) for path in paths[:: 1 + len(paths) // MAX_FILES])
        frames = [segment.vectors for samples in recordings for segment in extractor.extract_frames(samples)]
        sampled_frames.append(rng.choice(np.concatenate(frames), frame_count))
    ubms = list(train_ubms(np.concatenate(sampled_frames, dtype=np.float64)))
    write_atomically(ASSETS / f"voices-{rate}.npz", serialize_ubms(ubms))
