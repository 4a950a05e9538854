"""The float encoder: its batches, its rescaling, and its features against those of the C."""

import numpy as np
import pytest

from harklet import read_audio
from harklet_core.encoder import FEATURE_NORM
from harklet_simulator.feature_extractor import FeatureExtractor
from harklet_trainer.encoder.network import FloatEncoder, LayerWeights
from harklet_trainer.encoder.pretrained import load_pretrained
from harklet_trainer.options import SIZES

from .networks import FRONT_END, STEP_OFFSETS, build_dense_encoder, build_depthwise_encoder


def extract_longest_frames(encoder, samples):
    return max((segment.vectors for segment in FeatureExtractor(encoder).extract_frames(samples)), key=len)


def build_network_and_frames(build_encoder, rng):
    """Return a network with perturbed float64 weights, and random frames for STEP_OFFSETS."""

    def perturb_array(array):
        return None if array is None else array + rng.normal(0, 0.1, array.shape)

    frames = rng.normal(20, 50, (2 * len(STEP_OFFSETS), FRONT_END.feature_count))
    network = FloatEncoder(build_encoder(frames, rng), frames)
    network.weights = [LayerWeights(*map(perturb_array, vars(layer).values())) for layer in network.weights]
    return network, frames


@pytest.mark.parametrize("build_encoder", [build_depthwise_encoder, build_dense_encoder])
def test_an_example_is_independent_of_the_previous_one_in_its_batch(build_encoder):
    network, frames = build_network_and_frames(build_encoder, np.random.default_rng(1))
    expected = network.forward(frames[16:], STEP_OFFSETS[8:]).features
    assert np.allclose(network.forward(frames, STEP_OFFSETS).features[8:], expected)


def test_rescaling_the_activations_preserves_the_features():
    network, frames = build_network_and_frames(build_depthwise_encoder, np.random.default_rng(2))
    before = network.forward(frames, STEP_OFFSETS)
    network.rescale_activations(before)
    after = network.forward(frames, STEP_OFFSETS)
    assert np.allclose(after.features, before.features, atol=1e-5)
    assert np.abs(after.layer_values[-1]).max() * 64 == pytest.approx(8191 / 2)


def assert_matches_device(encoder, network, weights, samples):
    """Assert that `network` with `weights` gives the features that the C computes with `encoder` for `samples`.

    Features have unit norm. The C rounds in each layer, so the error grows as the square root of the layer count.
    """
    frames = extract_longest_frames(encoder, samples)
    expected = FeatureExtractor(encoder).extract_longest_segment(samples) / FEATURE_NORM
    actual = network.forward(frames.astype(np.float32), np.arange(len(expected)), weights).features
    distances = np.linalg.norm(actual - expected, axis=1) / np.sqrt(len(encoder.layers))
    assert np.median(distances) < 0.01 and distances.max() < 0.03


@pytest.mark.parametrize(("size", "rate"), [*((size, 16000) for size in SIZES), ("small", 8000)])
def test_the_features_match_those_of_the_device(example, size, rate):
    encoder, samples = load_pretrained(size, rate).encoder, read_audio(example / "test/stop/m7_1.ogg", rate)
    network = FloatEncoder(encoder, extract_longest_frames(encoder, samples))
    assert_matches_device(encoder, network, network.weights, samples)


def test_the_rounded_weights_of_a_changed_network_match_its_quantized_encoder(example):
    encoder, samples = load_pretrained("small", 16000).encoder, read_audio(example / "test/stop/m7_1.ogg", 16000)
    frames, rng = extract_longest_frames(encoder, samples).astype(np.float32), np.random.default_rng(3)
    network, step_offsets = FloatEncoder(encoder, frames), np.arange(len(frames) // 2)
    original = network.forward(frames, step_offsets).features
    for parameter in network.parameters:
        parameter.value[:] *= rng.uniform(0.7, 1.3, parameter.value.shape)
    changed = network.forward(frames, step_offsets).features
    rounded = network.forward(frames, step_offsets, network.compute_rounded_weights()).features
    assert np.linalg.norm(rounded - changed) < np.linalg.norm(original - changed) / 5
    assert_matches_device(network.quantize(), network, network.compute_rounded_weights(), samples)
