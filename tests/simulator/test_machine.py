"""The emulator's instruction counts, cycle estimates and faults, on programs short enough to count by hand."""

from types import SimpleNamespace

import numpy as np
import pytest

from harklet import HarkletError
from harklet_core.frontend import FrontEnd
from harklet_simulator import block_log
from harklet_simulator.host import read_support_file
from harklet_simulator.machine import Machine
from harklet_simulator.profiler import Profiler
from harklet_simulator.toolchain import CORES, build_cached

M0_LOOP = "push {r4, r5, lr}; movs r4, #10; 1: ldr r5, [sp]; subs r4, #1; bne 1b; pop {r4, r5, pc}"


def build_machine(assembly, core, assembler_core=None):
    """Return an emulated `core` whose function harness_feed is `assembly`, assembled for `assembler_core` or `core`."""
    mode = ".syntax unified; .thumb_func;" if CORES[core].is_arm else ""
    program = f".section .text.NAME; .globl NAME; .type NAME, %function; {mode} NAME: {assembly}\n"
    sources = {"program.s": program.replace("NAME", "harness_feed"), "harness.ld": read_support_file("harness.ld")}
    arguments = ["-g", "-O2", "-nostdlib", "-T", "harness.ld", "program.s"]
    return Machine(build_cached(sources, arguments, ".elf", CORES[assembler_core or core]), CORES[core])


@pytest.mark.parametrize(
    ("core", "assembly", "instructions", "cycles", "stack_bytes"),
    [
        # The cycles exclude the pipeline refill of the final return.
        ("m0plus", M0_LOOP, 33, 67, 12),
        ("m3", "movs r0, #0; cmp r0, #1; ite eq; moveq r1, #1; movne r1, #2; mla r0, r1, r1, r0; bx lr", 7, 8, 0),
        ("m4", "strd r0, r1, [sp, #-8]!; mla r0, r1, r1, r0; add sp, #8; bx lr", 4, 6, 8),
        ("rv32imc", "li a0, 3; 1: mul a1, a0, a0; sw a1, -4(sp); addi a0, a0, -1; bnez a0, 1b; ret", 14, 27, 4),
    ],
)
def test_profiler_counts_instructions_cycles_and_stack(core, assembly, instructions, cycles, stack_bytes):
    machine = build_machine(assembly, core)
    recognizer = SimpleNamespace(
        machine=machine,
        core=CORES[core],
        model=SimpleNamespace(front_end=FrontEnd()),
        reset=lambda threshold: None,
        feed=lambda samples, flush: machine.call_function("harness_feed"),
    )
    profile = Profiler(recognizer).profile_recording(np.zeros(1, np.int16))
    actual = profile.instructions.sum(), profile.cycles.sum(), machine.peak_stack_bytes
    assert actual == (instructions, cycles, stack_bytes)


@pytest.mark.parametrize("capacity", [1, 4, 11, 99])
def test_block_log_matches_python_hook_at_any_buffer_capacity(capacity, monkeypatch):
    monkeypatch.setattr(block_log, "BUFFER_ENTRIES", capacity)
    machine, expected = build_machine(M0_LOOP, "m0plus"), []
    machine.add_block_hook(lambda cpu, address, size, user: expected.append(size << 32 | address))
    log = block_log.BlockLog(machine)
    for _ in range(2):
        expected.clear()
        machine.call_function("harness_feed")
        assert log.pop_blocks().tolist() == expected and len(expected) == 11


@pytest.mark.parametrize(
    ("assembly", "supporting_core", "faulting_core"),
    [
        ("mla r0, r1, r1, r0; bx lr", "m3", "m0plus"),
        ("sadd16 r0, r0, r0; bx lr", "m4", "m3"),
        ("sadd16 r0, r0, r0; bx lr", "m7", "m3"),
        ("mov r0, sp; subs r0, #4; lda r0, [r0]; bx lr", "m33", "m7"),
        ("mov r0, sp; subs r0, #6; ldr r0, [r0]; bx lr", "m3", "m0plus"),
    ],
)
def test_core_faults_on_unsupported_instruction_or_unaligned_load(assembly, supporting_core, faulting_core):
    build_machine(assembly, supporting_core).call_function("harness_feed")
    with pytest.raises(HarkletError, match="faulted"):
        build_machine(assembly, faulting_core, assembler_core=supporting_core).call_function("harness_feed")


def test_write_to_flash_at_null_address_faults():
    with pytest.raises(HarkletError, match="faulted"):
        build_machine("movs r0, #0; str r0, [r0]; bx lr", "m3").call_function("harness_feed")
