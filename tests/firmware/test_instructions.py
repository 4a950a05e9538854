"""Regression limits on instruction counts and flash, on emulated cores. Lower a limit after an optimization."""

import re
from dataclasses import replace

import numpy as np
import pytest

from harklet import ACCEPT_ALL, EmulatedRecognizer, MicrophoneArray, Recognizer, read_audio
from harklet_core.frontend import FrontEnd
from harklet_simulator.block_log import BlockLog
from harklet_simulator.cost import build_continuous_speech
from harklet_simulator.host import render_harness_sources
from harklet_simulator.profiler import MFCC_STAGES, Profiler
from harklet_simulator.stage_functions import STAGE_FUNCTIONS

from ..simulator.models import (
    CLASSIC_SETTINGS,
    DECISION_KINDS,
    build_depthwise_spotter,
    build_minimal_model,
    build_random_model,
    build_spotter,
    replace_front_end,
)

# By compiler, optimization level and core, for `build_spotter()`: the instructions per frame with speech, the
# instructions per frame of silence, and the bytes of flash.
LIMITS = {
    ("gcc", "2", "m0plus"): (81_000, 2_300, 32_400),
    ("gcc", "2", "m3"): (52_500, 1_600, 31_600),
    ("gcc", "2", "m4"): (36_500, 1_400, 31_200),
    ("gcc", "s", "m0plus"): (82_000, 2_300, 31_600),
    ("gcc", "s", "m3"): (52_500, 1_600, 31_300),
    ("gcc", "s", "m4"): (37_500, 1_400, 30_900),
    ("zig", "2", "m0plus"): (82_500, 2_300, 31_800),
    ("zig", "2", "m3"): (54_000, 1_700, 31_500),
    ("zig", "2", "m4"): (37_500, 1_400, 31_100),
    ("zig", "2", "rv32imc"): (73_000, 2_500, 33_200),
    ("zig", "s", "m0plus"): (82_500, 2_300, 31_700),
    ("zig", "s", "m3"): (53_000, 1_700, 31_400),
    ("zig", "s", "m4"): (37_500, 1_400, 31_000),
    ("zig", "s", "rv32imc"): (73_000, 2_500, 33_200),
}


@pytest.fixture
def build_recognizer(tool):
    def build(model, core, compiler, optimize="2"):
        cc = tool("arm-none-eabi-gcc") if compiler == "gcc" else None
        return EmulatedRecognizer(model, core, cc=cc, optimize=optimize)

    return build


def measure_stage_instructions(recognizer, frame_count=20):
    """Return, by stage, the mean instructions over `frame_count` frames of speech."""
    samples = build_continuous_speech(recognizer.model)[: (frame_count + 4) * recognizer.model.front_end.hop_length]
    instructions = Profiler(recognizer).profile_recording(samples).instructions[3:-1]
    assert instructions[:, list(STAGE_FUNCTIONS).index("FFT")].all()
    return dict(zip(STAGE_FUNCTIONS, instructions.mean(axis=0), strict=True))


@pytest.mark.parametrize(("compiler", "optimize", "core"), LIMITS)
def test_frame_instructions_and_flash_are_within_limits(build_recognizer, compiler, optimize, core):
    model = build_spotter()
    recognizer, samples = build_recognizer(model, core, compiler, optimize), build_continuous_speech(model)
    assert recognizer.recognize(samples, ACCEPT_ALL) == Recognizer(model, ACCEPT_ALL).recognize(samples) != []
    silence = np.zeros(5 * model.front_end.hop_length, np.int16)
    silence_instructions = Profiler(recognizer).profile_recording(silence).instructions[3].sum()
    actual = sum(measure_stage_instructions(recognizer).values()), silence_instructions, recognizer.machine.flash_bytes
    assert np.all(np.less_equal(actual, LIMITS[compiler, optimize, core])), actual


@pytest.mark.parametrize("compiler", ["gcc", "zig"])
@pytest.mark.parametrize(("core", "limit"), [("m0plus", 50_500), ("m3", 31_500), ("m4", 22_000)])
def test_classic_mfcc_frame_is_within_instruction_limit(build_recognizer, compiler, core, limit):
    model = build_minimal_model(FrontEnd(**CLASSIC_SETTINGS))
    stages = measure_stage_instructions(build_recognizer(model, core, compiler))
    assert sum(stages[stage] for stage in MFCC_STAGES) <= limit


@pytest.mark.parametrize(("core", "limit"), [("m0plus", 3.2e6), ("m3", 2.15e6), ("m4", 1.45e6)])
def test_ready_model_is_within_instruction_limit_per_clip(build_recognizer, model, speech, core, limit):
    recognizer = build_recognizer(model, core, "gcc")
    profiler, paths = Profiler(recognizer), sorted((speech / "commands" / "dev").glob("*/*"))[::110]
    assert np.mean([profiler.profile_recording(read_audio(path, 16000)).instructions.sum() for path in paths]) <= limit
    assert recognizer.machine.flash_bytes <= 32768


def test_instructions_grow_at_most_linearly_with_word_count(build_recognizer):
    recognizers = {word_count: build_recognizer(build_spotter(word_count), "m4", "gcc") for word_count in (2, 8, 20)}
    totals = {count: sum(measure_stage_instructions(recognizer).values()) for count, recognizer in recognizers.items()}
    assert 0 < (totals[20] - totals[8]) / 12 <= 1.1 * (totals[8] - totals[2]) / 6


@pytest.mark.parametrize("compiler", ["gcc", "zig"])
def test_profiler_attributes_added_work_only_to_its_stage(build_recognizer, compiler):
    model = build_depthwise_spotter()
    first, block, *rest = model.encoder.layers
    deeper = replace(model, encoder=replace(model.encoder, layers=(first, block, block, *rest)))
    baseline = measure_stage_instructions(build_recognizer(model, "m4", compiler))
    for variant, expected in [
        (deeper, {"layers"}),
        (build_depthwise_spotter(word_count=20), {"scores", "decoding"}),
        (replace_front_end(model, suppress_noise=False), {"denoising"}),
    ]:
        stages = measure_stage_instructions(build_recognizer(variant, "m4", compiler))
        assert {stage for stage in STAGE_FUNCTIONS if abs(stages[stage] - baseline[stage]) > 200} == expected
    assert baseline.pop("beam") == 0 and min(baseline.values()) > 200


def test_stage_table_lists_only_existing_functions():
    models = [*map(build_random_model, (0, 2, 4)), build_random_model(0).with_array(MicrophoneArray(50))]
    sources = "".join(text for model in models for text in render_harness_sources(model).values())
    assert [name for names in STAGE_FUNCTIONS.values() for name in names if f" {name}(" not in sources] == []


@pytest.mark.parametrize("compiler", ["gcc", "zig"])
@pytest.mark.parametrize("seed", [0, 4, 2], ids=DECISION_KINDS)
def test_m0_uses_no_heap_libm_float_or_long_multiply_and_divides_only_in_decisions(build_recognizer, compiler, seed):
    model = build_random_model(seed)
    recognizer = build_recognizer(model, "m0plus", compiler)
    functions = [symbol for symbol in recognizer.machine.symbols.values() if symbol.is_function]
    forbidden = r"alloc|free$|sbrk|^(log|exp|sqrt|pow|sin|cos)f?$|aeabi_(lmul|u?ldivmod|[fd]|u?i2)|[sd]f[23]$|di3$"
    assert [function.name for function in functions if re.search(forbidden, function.name)] == []

    division_addresses = [function.address for function in functions if "div" in function.name]
    dividing_frame_count = reporting_frame_count = 0
    recognizer.reset(ACCEPT_ALL)
    block_log = BlockLog(recognizer.machine)
    for samples in np.resize(build_continuous_speech(model), (30, model.front_end.hop_length)):
        events = recognizer.feed(samples, ["events"])["events"]
        dividing_frame_count += np.isin(block_log.pop_blocks() % (1 << 32), division_addresses).any()
        reporting_frame_count += len(events) > 0
    limits = {"spot": 0, "utterance": 2, "phrase": reporting_frame_count}
    assert dividing_frame_count <= limits[model.decision.kind] < 10


@pytest.mark.parametrize("core", ["m0plus", "m4"])
def test_odd_block_sizes_give_same_events(build_recognizer, core):
    model = build_spotter()
    recognizer, samples = build_recognizer(model, core, "gcc"), build_continuous_speech(model)
    expected = recognizer.trace(samples, threshold=ACCEPT_ALL)["events"]
    recognizer.reset(ACCEPT_ALL)
    event_blocks = [recognizer.feed(block, ["events"])["events"] for block in np.array_split(samples, 301)]
    event_blocks.append(recognizer.feed(samples[:0], ["events"], flush=True)["events"])
    assert len(expected) and np.array_equal(np.concatenate(event_blocks), expected)
