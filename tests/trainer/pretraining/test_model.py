"""The JAX front end and models, against the C and the bundled encoders."""

import jax
import numpy as np
import pytest

from harklet import read_audio
from harklet_simulator.feature_extractor import FeatureExtractor
from harklet_simulator.reference import floating
from harklet_trainer.encoder.pretrained import load_pretrained
from harklet_trainer.pretraining.conversion import FRONT_END, build_front_end_matrices, dequantize_model
from harklet_trainer.pretraining.front_end import compute_cepstra
from harklet_trainer.pretraining.model import encode_frames, predict_means
from harklet_trainer.text.espeak import convert_to_phones
from harklet_trainer.text.phones import build_isolated_state_labels


@pytest.fixture(scope="module")
def samples(example):
    return read_audio(example / "test/faster/m7_1.ogg", 16000)


def test_cepstra_match_the_float_reference(samples):
    frames = np.lib.stride_tricks.sliding_window_view(samples, 480)[::320].astype(np.int64)
    bands = floating.compute_log_mel_bands(FRONT_END, floating.compute_power_spectra(FRONT_END, frames))
    expected = np.hstack(
        [floating.compute_cepstra(FRONT_END, bands), floating.compute_upper_band_levels(frames, bands[:, -1:])]
    )
    actual = jax.jit(compute_cepstra)(build_front_end_matrices(), frames[None].astype(np.float32))[0]
    assert np.asarray(actual) == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("size", ["small", "micro"])
def test_features_match_those_of_the_c(samples, size):
    pretrained = load_pretrained(size, 16000)
    extractor = FeatureExtractor(pretrained.encoder)
    frames, expected = (
        extractor.extract_frames(samples)[0].vectors,
        extractor.extract_features(samples)[0].vectors / 1024,
    )
    actual = np.asarray(jax.jit(encode_frames)(dequantize_model(pretrained), frames[None].astype(np.float32))[0])
    assert len(expected) > 10 and np.sum(actual[: len(expected)] * expected, axis=1).min() > 0.99


def test_means_match_those_of_the_phone_model():
    pretrained = load_pretrained("small", 16000)
    labels = build_isolated_state_labels(
        convert_to_phones("turn the light off", "en"), pretrained.get_language_id("en")
    )
    actual = predict_means(dequantize_model(pretrained).parameters, labels[:, None].view(np.uint8))
    assert np.asarray(actual) == pytest.approx(pretrained.phone_model.predict_means(labels), abs=1e-4)
