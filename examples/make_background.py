"""Refit the bundled Markov models from which the trainer synthesizes background speech and noise.

python examples/make_background.py $HARKLET_SPEECH/talk/train $HARKLET_SPEECH/noise/train
"""

import sys
from pathlib import Path

from harklet_core.audio import read_audio
from harklet_core.data.listing import list_recordings
from harklet_core.files import write_atomically
from harklet_trainer.augment.background_synthesis import SAMPLE_RATE, fit_markov_model, serialize_markov_model

ASSETS = Path(__file__).parents[1] / "trainer/harklet_trainer/assets"
STATE_COUNTS = {"background-speech.npz": 768, "background-noise.npz": 192}

for (file_name, state_count), directory in zip(STATE_COUNTS.items(), sys.argv[1:], strict=True):
    recordings = [read_audio(path, SAMPLE_RATE) for path in list_recordings([directory])]
    write_atomically(ASSETS / file_name, serialize_markov_model(fit_markov_model(recordings, state_count)))
