"""Fuzz tests: no model, audio or sequence of calls overflows the C, or makes it differ from the fixed-point reference.

HARKLET_FUZZ_SEEDS=100:400 runs that range of seeds instead of the default one. An odd seed gives a model with
extreme parameter values. The shared engine is the host build that all models with one encoder shape use.
"""

import os

import numpy as np
import pytest

from harklet import ACCEPT_ALL, EmulatedRecognizer, Recognizer
from harklet_codegen.config import EngineCapacity, build_config
from harklet_core.graph import LOG_ZERO
from harklet_simulator.host import render_harness_sources
from harklet_simulator.reference import fixed
from harklet_simulator.reference.pipeline import run_reference

from ..simulator.models import DECISION_KINDS, build_random_model, generate_stress_audio
from .drivers import assert_driver_equals_reference, build_driver, split_into_feeds

DEFAULT_SEEDS = range(16)
SEEDS = range(*map(int, bounds.split(":"))) if (bounds := os.environ.get("HARKLET_FUZZ_SEEDS")) else DEFAULT_SEEDS


@pytest.mark.parametrize("seed", SEEDS)
def test_sanitized_build_equals_reference_on_random_calls(seed, tool):
    model, rng = build_random_model(seed), np.random.default_rng(seed)
    run_driver = build_driver(render_harness_sources(model), tool("gcc"))
    for repetition in range(3):
        samples = generate_stress_audio([seed, repetition], model.front_end.sample_rate)
        assert_driver_equals_reference(run_driver, model, rng, samples)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_stage_of_emulated_core_and_shared_engine_equals_reference(seed, tool):
    core, uses_zig = [("m0plus", False), ("m4", False), ("m3", False), ("m0plus", True), ("m4", True)][seed % 5]
    model, cc = build_random_model(seed), None if uses_zig else tool("arm-none-eabi-gcc")
    samples = generate_stress_audio(seed, model.front_end.sample_rate)
    recognizer = EmulatedRecognizer(model, core, cc=cc, optimize="2s"[seed // 2 % 2], traced=True)
    emulated, shared = recognizer.trace(samples, threshold=ACCEPT_ALL), Recognizer(model, ACCEPT_ALL).trace(samples)
    expected = run_reference(model, samples, fixed).build_trace()
    assert len(emulated["tokens"])
    for stage in expected:
        assert np.array_equal(emulated[stage], expected[stage]), stage
        assert np.array_equal(shared[stage], expected[stage]), stage


def list_engine_features(model):
    """Return the names of the optional parts of the engine that `model` uses."""
    config, layers = build_config(model.encoder, EngineCapacity.from_model(model)), model.encoder.layers
    features = {name: bool(value) for name, value in config.items() if value <= 1}
    features["split band at 8 kHz"] = model.front_end.split_band and not model.front_end.has_upper_band
    features["residual"] = any(layer.residual for layer in layers)
    features["filters without residual"] = any(layer.filters and not layer.residual for layer in layers)
    features[f"skips in {model.decision.kind}"] = any(state.skip != LOG_ZERO for state in model.graph.states)
    return {name for name, is_used in features.items() if is_used}


def test_default_seeds_cover_every_engine_feature():
    required = {"split band at 8 kHz", "residual", "filters without residual"}
    required |= {"KWS_UPPER_BAND", "KWS_UNIT_LENGTH", "KWS_LEAD_IN", "KWS_SUPPRESS_NOISE", "KWS_STORES_SPEECH"}
    required |= {"KWS_HAS_VARIANCES", "KWS_HAS_COHORT", "KWS_HAS_SEMANTICS"}
    moderate, extreme = (
        {feature for seed in DEFAULT_SEEDS[parity::2] for feature in list_engine_features(build_random_model(seed))}
        for parity in (0, 1)
    )
    assert required - moderate == required - extreme == set()
    skips = {f"skips in {kind}" for kind in DECISION_KINDS}
    assert {"KWS_NORMALIZE_VARIANCE", "KWS_HAS_GATE", *skips} <= moderate | extreme


def test_range_checks_detect_injected_overflow(tool):
    """If a frame is scaled up by four, the FFT exceeds 16 bits."""
    sources = render_harness_sources(build_random_model(0))
    faulty = sources | {
        "kws.c": sources["kws.c"].replace("run_first_fft_stage(work, shift)", "run_first_fft_stage(work, shift - 2)")
    }
    tone = (20000 * np.sin(np.arange(8000))).astype(np.int16)
    with pytest.raises(AssertionError, match="to_int16: Assertion"):
        build_driver(faulty, tool("gcc"))(split_into_feeds(np.random.default_rng(0), tone))
