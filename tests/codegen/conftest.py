import numpy as np
import pytest

import harklet


@pytest.fixture(scope="session")
def keyword_audio(speech):
    """16 kHz samples: three utterances of "yes", three of "stop", and a second of silence."""
    paths = [path for word in ("yes", "stop") for path in sorted((speech / "commands" / "dev" / word).iterdir())[:3]]
    return np.concatenate([*(harklet.read_audio(path, 16000) for path in paths), np.zeros(16000, np.int16)])
