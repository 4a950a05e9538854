"""Every stage is bit-exact on Xtensa, run under QEMU, and in the host library for Windows, run under Wine."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from harklet import ACCEPT_ALL, Recognizer, read_audio
from harklet_codegen.vocabulary import build_vocabulary
from harklet_codegen.weights import serialize_host_weights
from harklet_simulator import host
from harklet_simulator.toolchain import build_cached
from harklet_simulator.trace import STAGES

from .models import DECISION_KINDS, build_random_model, generate_stress_audio


@pytest.fixture(params=["ready", 4, 26], ids=DECISION_KINDS)
def replay_case(request, model, speech):
    """A model, a recording, and the output that replay.c must write: each stage's size, followed by its values."""
    if request.param == "ready":
        samples = read_audio(min((speech / "commands/dev/yes").iterdir()), 16000)
    else:
        model = build_random_model(request.param)
        samples = generate_stress_audio(request.param, model.front_end.sample_rate)
    trace = Recognizer(model, ACCEPT_ALL).trace(samples)
    assert len(trace["events"])
    return model, samples, np.concatenate([[trace[stage].size, *trace[stage].ravel()] for stage in STAGES])


def render_replay_sources(expected, **arrays):
    """Return replay.c, and a header that defines each of the byte strings `arrays`."""
    lines = [f"#define STAGES {len(STAGES)}", f"#define MAX_VALUES {len(expected)}"]
    for name, content in arrays.items():
        lines.append(f"static const _Alignas(8) uint8_t {name}[] = {{{', '.join(map(str, content))}}};")
    return {"input.h": "\n".join(lines), "replay.c": Path(__file__).with_name("replay.c").read_text()}


def read_int32_output(*command, **options):
    return np.frombuffer(subprocess.check_output(command, stdin=subprocess.DEVNULL, timeout=120, **options), "<i4")


@pytest.mark.parametrize("optimize", "2s")
def test_xtensa_trace_equals_host_trace(replay_case, optimize, tool):
    """Debian's compiler targets the LX106. QEMU's DE212 is an LX6, which has those instructions and enough memory."""
    model, samples, expected = replay_case
    sources = host.render_harness_sources(model) | render_replay_sources(expected, samples=samples.tobytes())
    sources["memory.c"] = host.read_support_file("memory.c")
    flags = [f"-O{optimize}", "-DEMULATED", "-ffreestanding", "-nostdlib", "-Wl,-Ttext=0x60001000"]
    arguments = [*flags, "-mtext-section-literals", *host.get_harness_arguments(True), "replay.c", "memory.c", "-lgcc"]
    program = build_cached(sources, arguments, ".elf", cc=tool("xtensa-lx106-elf-gcc"))
    machine = ["-machine", "sim", "-cpu", "de212", "-semihosting", "-display", "none", "-monitor", "none"]
    loader = ["-device", f"loader,file={program},cpu-num=0"]  # With -kernel it would start at the reset vector.
    assert np.array_equal(read_int32_output(tool("qemu-system-xtensa"), *machine, *loader), expected)


@pytest.fixture(scope="module")
def run_in_wine(tool, tmp_path_factory):
    """`run_in_wine(program)` returns the program's output. It uses a temporary Wine prefix."""
    prefix, server = tmp_path_factory.mktemp("wine"), tool("wineserver")
    environment = os.environ | {"WINEPREFIX": str(prefix), "WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree,mshtml="}
    yield lambda program: read_int32_output(tool("wine"), program, env=environment)
    subprocess.run([server, "--kill"], env=environment)
    shutil.rmtree(prefix, ignore_errors=True)


def test_windows_trace_equals_host_trace(replay_case, run_in_wine, tmp_path):
    model, samples, expected = replay_case
    target, flags = ["-target", "x86_64-windows-gnu"], host.get_shared_library_flags(None, "win32")
    engine_arguments = [*target, *host.get_harness_arguments(True), *flags]
    engine = build_cached(host.render_shared_sources(model), engine_arguments, ".dll")
    model_data = {"weights": serialize_host_weights(model.encoder), "vocabulary": build_vocabulary(model).to_bytes()}
    sources = render_replay_sources(expected, samples=samples.tobytes(), **model_data)
    program = build_cached(sources, [*target, "replay.c", *(flag for flag in flags if flag != "-shared")], ".exe")
    shutil.copy(engine, tmp_path / "engine.dll")
    assert np.array_equal(run_in_wine(shutil.copy(program, tmp_path / "replay.exe")), expected)
