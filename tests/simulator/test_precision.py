"""The C engine's cepstra against the floating-point Python reference, on real speech."""

import numpy as np
import pytest

from harklet import Recognizer, read_audio
from harklet_core.frontend import FrontEnd
from harklet_simulator.reference import floating
from harklet_simulator.reference.pipeline import run_reference

from .models import CLASSIC_SETTINGS, SPLIT_BAND_SETTINGS, build_minimal_model


@pytest.mark.parametrize("settings", [{}, CLASSIC_SETTINGS, SPLIT_BAND_SETTINGS], ids=["default", "classic", "split"])
@pytest.mark.parametrize(("corpus", "sample_rate"), [("commands", 16000), ("arabic", 16000), ("digits", 8000)])
def test_cepstral_rms_error_is_bounded_at_high_and_low_gain(speech, corpus, sample_rate, settings):
    model = build_minimal_model(FrontEnd(sample_rate, **settings))
    paths = sorted((speech / corpus / "dev").glob("*/*"))
    clips = [read_audio(path, sample_rate).astype(float) for path in paths[:: len(paths) // 20]]
    for peak_dbfs in (-6, -36):
        errors = []
        for clip in clips:
            samples = np.round(clip * 32768 * 10 ** (peak_dbfs / 20) / abs(clip).max()).astype(np.int16)
            expected = run_reference(model, samples, floating, runs_search=False).build_trace()["cepstra"]
            errors.append((Recognizer(model).trace(samples)["cepstra"] - expected) / 32)
        errors = np.concatenate(errors)
        assert len(errors) > 200
        assert np.sqrt(np.mean(errors**2)) < 0.07
