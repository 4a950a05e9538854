"""An exported C library compiles with any flags, gives the same events, and stays within its stack bound.

With HARKLET_FULL_MATRIX set, the matrix of builds has every combination, which takes about 15 CPU minutes.
"""

import itertools
import os
import re
from functools import cache
from pathlib import Path

import pytest
from unicorn import arm_const

from harklet import ACCEPT_ALL, EmulatedRecognizer, Loadable, MicrophoneArray, Recognizer, load_model
from harklet_codegen.export import AudioPart, SelfTest, render_export
from harklet_core.modelfile import load_ready_model
from harklet_simulator.cost import build_continuous_speech
from harklet_simulator.host import render_harness_sources
from harklet_simulator.toolchain import CORES, build_cached

from ..simulator.models import build_spotter
from .builds import (
    ARM_CORES,
    WARNING_FLAGS,
    BuildConfig,
    PrebuiltDevice,
    compile_objects,
    compute_worst_case_stacks,
    run_command,
)

STRICT_ARGUMENTS = [*WARNING_FLAGS, "-c", "kws.c"]
FIRMWARE = Path(__file__).parents[2] / "firmware/harklet_firmware"
STORED_MODELS = Path(__file__).parents[1] / "core" / "version-2"
OPTIMIZATIONS = ("0", "g", "1", "2", "3", "s", "z")
HARNESS_STACK_BYTES = 96  # harness_feed and the event handler, which count toward the application's stack.

# The models whose exports each contain every inline assembly statement of the firmware.
ASSEMBLY_MODELS = ("enrollment", "stereo", "phrases")
# A covering design: each core, float ABI and optimization level occurs, and each path through firmware/arch is built
# by each compiler both at -O0 and optimized. Each model is built at -O0 and optimized.
COVERING_MATRIX = [
    (BuildConfig("gcc", "m4", "hard", "0", True), "phrases"),
    (BuildConfig("gcc", "m7", "softfp", "s", True), "stereo"),
    (BuildConfig("gcc", "m33nodsp", "hard", "0", False), "stereo"),
    (BuildConfig("gcc", "m33nodsp", "softfp", "2", True), "enrollment"),
    (BuildConfig("gcc", "m0plus", "soft", "0", True), "enrollment"),
    (BuildConfig("gcc", "m23", "soft", "g", False), "stereo"),
    (BuildConfig("gcc", "rv32imc", "soft", "3", False), "enrollment"),
    (BuildConfig("clang", "m4", "softfp", "0", False), "enrollment"),
    (BuildConfig("clang", "m33", "hard", "z", True), "phrases"),
    (BuildConfig("clang", "m3", "soft", "0", True), "phrases"),
    (BuildConfig("clang", "m3", "soft", "1", False), "utterance"),
    (BuildConfig("clang", "m0plus", "soft", "0", True), "utterance"),
    (BuildConfig("clang", "m0plus", "soft", "s", True), "enrollment"),
    (BuildConfig("clang", "rv32imc", "soft", "0", True), "stereo"),
]


def list_full_matrix():
    targets = [(core, "soft") for core in (*ARM_CORES, "rv32imc")]
    targets += [(core, abi) for core, (_, _, fpu) in ARM_CORES.items() if fpu for abi in ("softfp", "hard")]
    product = itertools.product(OPTIMIZATIONS, targets, ("gcc", "clang"), (True, False))
    configs = (BuildConfig(compiler, *target, level, has_pointer) for level, target, compiler, has_pointer in product)
    return list(zip(configs, itertools.cycle(ASSEMBLY_MODELS)))


@cache
def render_case(model_name):
    """Return the model, a recording, its events on the host, and the sources of an export with that self-test."""
    model, loadable = {
        "enrollment": lambda: (load_ready_model(), Loadable(teaches=True)),
        "stereo": lambda: (load_ready_model().with_array(MicrophoneArray(50)), None),
        "phrases": lambda: (load_model(STORED_MODELS / "typed-phrases.harklet"), Loadable(words=100)),
        "utterance": lambda: (load_model(STORED_MODELS / "hmm.harklet"), None),
    }[model_name]()
    samples = build_continuous_speech(model)[:16000]
    events = Recognizer(model, ACCEPT_ALL).recognize(samples)
    files = render_export(model, self_test=SelfTest([AudioPart(samples)], events), loadable=loadable)
    return model, samples, events, {Path(path).name: text for path, text in files.items() if path.startswith("src/")}


@pytest.mark.parametrize(
    ("config", "model_name"), list_full_matrix() if os.environ.get("HARKLET_FULL_MATRIX") else COVERING_MATRIX, ids=str
)
def test_build_gives_host_events_within_stack_bound(config, model_name, tool, tmp_path):
    tool(config.gcc_name)
    model, samples, expected_events, sources = render_case(model_name)
    for name, content in sources.items():
        (tmp_path / name).write_bytes(content)
    compile_objects(config, tmp_path, "kws.c", "kws_selftest.c", "kws_bindings.c")
    macros = run_command(config.gcc_name, f"-O{config.optimization}", "-ffreestanding", "-dM", "-E", tmp_path / "kws.h")
    stack_bound = int(re.search(r"#define KWS_STACK_BYTES (\d+)", macros)[1])
    worst_case_stacks = compute_worst_case_stacks(tmp_path)
    assert {"kws_feed", "kws_selftest", "kws_queue_feed"} <= worst_case_stacks.keys()

    device = PrebuiltDevice(model, config, tmp_path)
    assert device.call_function("kws_selftest", device.state)
    assert device.machine.peak_stack_bytes <= worst_case_stacks["kws_selftest"] + HARNESS_STACK_BYTES
    assert device.machine.peak_stack_bytes <= stack_bound
    assert stack_bound / 2 < max(worst_case_stacks.values()) <= stack_bound
    assert device.recognize(samples, ACCEPT_ALL) == expected_events != []


@pytest.mark.parametrize("model_name", ASSEMBLY_MODELS)
def test_matrix_models_have_every_assembly_statement(model_name):
    source = render_case(model_name)[-1]["kws.c"].decode()
    lines = [line for path in FIRMWARE.rglob("*.[ch]") for line in path.read_text().splitlines() if "__asm__" in line]
    assert lines and [line for line in lines if line not in source] == []


@pytest.mark.parametrize("core", ["m4", "m33nodsp"])
@pytest.mark.parametrize("optimization", ["0", "2", "s"])
def test_largest_assembly_statements_compile_with_fpu_frame_pointer_and_pic_base(core, optimization, tool, tmp_path):
    """These flags leave gcc the fewest registers."""
    config = BuildConfig("gcc", core, "hard", optimization, True)
    tool(config.gcc_name)
    flags = ["-fpic", "-msingle-pic-base", "-mpic-register=r9", f"-I{FIRMWARE}", f"-I{FIRMWARE / 'include'}", "-S"]
    sources = [FIRMWARE / "encoder/encoder.c", FIRMWARE / "search/scorer.c"]
    run_command(*config.compile_command, *flags, *sources, cwd=tmp_path)
    assert "ldmia" in (tmp_path / "encoder.s").read_text()


@pytest.mark.parametrize("core", ["m0plus", "m3", "m4"])
@pytest.mark.parametrize(("register", "optimize"), [("r9", "2"), ("r9", "s"), ("r10", "2")])
def test_position_independent_code_gives_host_events_and_preserves_base_register(core, register, optimize, tool):
    model, cc = build_spotter(), f"{tool('arm-none-eabi-gcc')} -fpic -msingle-pic-base -mpic-register={register}"
    recognizer, samples = (
        EmulatedRecognizer(model, core, cc=cc, optimize=optimize),
        build_continuous_speech(model)[:12000],
    )
    register_id, bases = getattr(arm_const, f"UC_ARM_REG_{register.upper()}"), set()
    recognizer.machine.add_block_hook(lambda cpu, address, size, user: bases.add(cpu.reg_read(register_id)))
    assert recognizer.recognize(samples, ACCEPT_ALL) == Recognizer(model, ACCEPT_ALL).recognize(samples) != []
    assert len(bases) == 1


@pytest.mark.parametrize("core", ["m0plus", "m3", "m4"])
def test_plain_c_macro_disables_extensions_and_gives_host_events(core, tool):
    model, gcc = build_spotter(), tool("arm-none-eabi-gcc")
    sources, portable_cc = render_harness_sources(model), f"{gcc} -DKWS_PLAIN_C"
    for cc in (gcc, portable_cc):
        text = build_cached(sources, ["-E", "kws.c"], ".i", CORES[core], cc).read_text()
        assert bool(re.search("__asm|__builtin|may_alias", text.partition("kws_event_t")[2])) == (cc == gcc)
    for cc in (gcc, None):
        build_cached(sources, ["-DKWS_PLAIN_C", *STRICT_ARGUMENTS], ".o", CORES[core], cc)
    recognizer, samples = EmulatedRecognizer(model, core, cc=portable_cc), build_continuous_speech(model)
    assert recognizer.recognize(samples, ACCEPT_ALL) == Recognizer(model, ACCEPT_ALL).recognize(samples) != []
