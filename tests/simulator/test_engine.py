"""The host's shared engine, the binary layout of the vocabulary, and `harklet.encode`.

The shared engine is one host build of the C for all models with the same encoder shape. The vocabulary holds a
model's words, GMMs and decoding graph.
"""

import ctypes
from dataclasses import replace

import numpy as np
import pytest

import harklet
from harklet import ACCEPT_ALL, EmulatedRecognizer, Recognizer, read_audio
from harklet_codegen.vocabulary import build_vocabulary
from harklet_core.frontend import FrontEnd
from harklet_simulator import host
from harklet_simulator.feature_extractor import FeatureExtractor
from harklet_simulator.reference import fixed
from harklet_simulator.reference.pipeline import run_reference
from harklet_simulator.toolchain import CORES

from .models import DECISION_KINDS, build_depthwise_spotter, build_minimal_model, build_random_model, build_spotter


@pytest.fixture(scope="module")
def recording(example):
    return read_audio(example / "recording.ogg", 16000)


def test_models_with_same_encoder_shape_share_one_build(recording, monkeypatch):
    """The models differ in their weights, words and decision kind, and their calls to the build are interleaved."""
    first, second = build_depthwise_spotter(), build_depthwise_spotter(word_count=30, seed=1)
    third = replace(second, decision=replace(second.decision, kind="utterance"))
    Recognizer(first)
    monkeypatch.delattr(host, "build_cached")
    recognizers = {model: Recognizer(model, ACCEPT_ALL) for model in (first, second, third)}
    events = {model: [] for model in recognizers}
    for block in np.array_split(recording, 50):
        for model, recognizer in recognizers.items():
            events[model] += recognizer.feed(block)
    for model, recognizer in recognizers.items():
        expected = run_reference(model, recording, fixed).build_trace().decode_events(model)
        assert events[model] + recognizer.flush() == expected != []
    assert events[first] != events[second] != events[third]


def test_different_encoder_shapes_get_separate_builds():
    model = build_depthwise_spotter()
    first, block, *rest = model.encoder.layers
    blocks = block, replace(block, residual=False), replace(block, rectify=True)
    variants = [replace(model, encoder=replace(model.encoder, layers=(first, layer, *rest))) for layer in blocks]
    assert len({id(host.get_shared_engine(variant)) for variant in variants}) == 3


def add_non_ascii_labels(model):
    return replace(model, words=tuple(f"{word}{'é开?'[: index % 4]}" for index, word in enumerate(model.words)))


@pytest.mark.parametrize("seed", [6, 4, 8], ids=DECISION_KINDS)
def test_compiled_vocabulary_equals_serialized_bytes_on_host(seed):
    model = add_non_ascii_labels(build_random_model(seed))
    probe = '#include "kws.c"\nconst void *get_probed_vocabulary(void) { return built_in_vocabulary; }\n'
    sources = host.render_harness_sources(model) | {"probe.c": probe}
    library = ctypes.CDLL(host.build_shared_library(sources, ["probe.c"]))
    library.get_probed_vocabulary.restype = ctypes.c_void_p
    expected = build_vocabulary(model).to_bytes()
    assert ctypes.string_at(library.get_probed_vocabulary(), len(expected)) == expected


@pytest.mark.parametrize(("core", "compiler"), [*((core, "zig") for core in CORES), ("m0plus", "gcc"), ("m4", "gcc")])
def test_compiled_vocabulary_equals_serialized_bytes_on_every_core(core, compiler, tool):
    model = add_non_ascii_labels(build_random_model(8))
    assert model.head.quadratic and model.graph.epsilon_arcs, "the model must have the optional arrays"
    machine = EmulatedRecognizer(model, core, cc=tool("arm-none-eabi-gcc") if compiler == "gcc" else None).machine
    symbol, expected = machine.symbols["model_vocabulary"], build_vocabulary(model).to_bytes()
    assert symbol.address % 4 == 0
    assert machine.read_memory(symbol.address, symbol.size) == expected + bytes(-len(expected) % 4)


@pytest.mark.parametrize("build_model", [build_spotter, build_depthwise_spotter])
def test_encode_equals_emulated_features_at_stride_2(build_model, recording):
    model, samples = build_model(), recording[:40000]
    expected = EmulatedRecognizer(model, "m4", traced=True).trace(samples, ["endpoint", "features"])
    assert model.encoder.stride == 2 and len(expected["features"]) > 30
    for segments in (harklet.encode(model, samples), FeatureExtractor.from_model(model).extract_features(samples)):
        assert len(segments) == len(expected.find_speech_segments()) > 1
        assert np.array_equal(np.concatenate([segment.vectors for segment in segments]), expected["features"])


@pytest.mark.parametrize("stride", [1, 2, 3])
def test_encode_returns_sample_position_of_each_vector(stride):
    """A tone starts at sample 8000, and jumps from 300 Hz to 3 kHz at sample 16000. That flips the sign of c1."""
    model = build_minimal_model(FrontEnd(suppress_noise=False))
    model, time = replace(model, encoder=replace(model.encoder, stride=stride)), np.arange(24000)
    tone = 9000 * np.sin(2 * np.pi * np.where(time < 16000, 300, 3000) / 16000 * time) * (time >= 8000)
    (segment,) = harklet.encode(model, tone.astype(np.int16))
    c1 = segment.vectors[:, 1]
    assert segment.period == 320 * stride and abs(segment.start - 8000) < 480
    assert np.all(c1[(segment.times > 8000) & (segment.times <= 16000 - 480)] > 0)
    assert np.all(c1[segment.times >= 16000] < 0)


def test_encode_returns_no_segments_for_silence(model):
    assert harklet.encode(model, np.zeros(16000, np.int16)) == []
