"""Counts the instructions of each pipeline stage on an emulated core, and estimates cycles from those instructions."""

import bisect
from dataclasses import dataclass
from functools import cache
from typing import Any

import capstone
import numpy as np

from harklet_core.arrays import Ints
from harklet_core.audio import Samples
from harklet_simulator.block_log import BlockLog
from harklet_simulator.emulator import EmulatedRecognizer
from harklet_simulator.stage_functions import STAGE_FUNCTIONS
from harklet_simulator.toolchain import Core

MFCC_STAGES = ("window", "FFT", "mel and log", "DCT")
_STAGE_BY_FUNCTION = {name: index for index, names in enumerate(STAGE_FUNCTIONS.values()) for name in names}
_NO_STAGE = -1

TAKEN_BRANCH_CYCLES = 2
"""The cost of refilling the pipeline."""
CYCLE_RULES = (
    "one for each instruction; one more for each word loaded or stored; two more for a taken branch; "
    "a multiply-accumulate takes 2 on the M3, a division 12 on Arm, and on RV32IMC a multiply 3 and a division 38; "
    "the M33 and the M7 count as an M4; no wait states or interrupts"
)
_MULTICYCLE_INSTRUCTIONS = {
    "m0plus": {"bl": 2},
    "m3": {"mla": 2, "mls": 2, "smull": 5, "umull": 5, "smlal": 7, "umlal": 7, "sdiv": 12, "udiv": 12},
    **{core: {"sdiv": 12, "udiv": 12} for core in ("m4", "m33", "m7")},
    "rv32imc": {"mul": 3, "mulh": 4, "mulhu": 4, "mulhsu": 4, "div": 38, "divu": 38, "rem": 38, "remu": 38},
}


@dataclass(frozen=True, eq=False)
class Profile:
    """The cost of each hop of a recording, one per row. `instructions` has a column for each key of STAGE_FUNCTIONS."""

    instructions: Ints
    cycles: Ints


class Profiler:
    """Feeds `recognizer` one hop at a time, and attributes each executed basic block to a stage."""

    def __init__(self, recognizer: EmulatedRecognizer) -> None:
        self._recognizer = recognizer
        symbols = recognizer.machine.symbols.values()
        self._functions = sorted((symbol.address, symbol.name) for symbol in symbols if symbol.is_function)
        self._get_block_cost = cache(self._analyze_block)
        self._block_log = BlockLog(recognizer.machine)

    def profile_recording(self, samples: Samples, threshold: int = 0) -> Profile:
        """Return the cost of `samples` after a reset with the confidence `threshold`. The last hop includes a flush."""
        self._recognizer.reset(threshold)
        self._block_log.pop_blocks()
        hop_length = self._recognizer.model.front_end.hop_length
        starts, costs = range(0, max(len(samples), 1), hop_length), []
        for start in starts:
            self._recognizer.feed(samples[start : start + hop_length], flush=start == starts[-1])
            costs.append(self._sum_block_costs(self._block_log.pop_blocks()))
        return Profile(np.array([instructions for instructions, _ in costs]), np.array([cycles for _, cycles in costs]))

    def _sum_block_costs(self, blocks: Ints) -> tuple[Ints, int]:
        """Return the instructions of each stage, and the total cycles, of the executed sequence `blocks`."""
        distinct_blocks, inverse = np.unique(blocks, return_inverse=True)
        stages, instructions, cycles = np.array(list(map(self._get_block_cost, distinct_blocks.tolist())))[inverse].T
        # A block of an unlisted function is charged to the stage that ran last, which is its caller's.
        last_listed = np.maximum.accumulate(np.where(stages == _NO_STAGE, 0, np.arange(len(stages))))
        sizes, addresses = np.divmod(blocks, 1 << 32)
        taken_branch_count = np.count_nonzero(addresses[1:] != (addresses + sizes)[:-1])
        stage_instructions = np.bincount(stages[last_listed], instructions, len(STAGE_FUNCTIONS)).astype(np.int64)
        return stage_instructions, int(cycles.sum() + TAKEN_BRANCH_CYCLES * taken_branch_count)

    def _analyze_block(self, block: int) -> tuple[int, int, int]:
        """Return the stage index, the instruction count and the cycles of one entry of the block log."""
        size, address = divmod(block, 1 << 32)
        _, function = self._functions[bisect.bisect(self._functions, address, key=lambda pair: pair[0]) - 1]
        core = self._recognizer.core
        instructions = disassemble_code(core, self._recognizer.machine.read_memory(address, size))
        cycles = sum(_estimate_cycles(core, *instruction) for instruction in instructions)
        # Compilers give a function's specialized clones names such as decode.constprop.0.
        return _STAGE_BY_FUNCTION.get(function.partition(".")[0], _NO_STAGE), len(instructions), cycles


def disassemble_code(core: Core, code: bytes) -> list[tuple[str, str]]:
    """Return the mnemonic and the operands of each instruction in `code`, which is machine code for `core`."""
    instructions = list(_get_disassembler(core.is_arm).disasm_lite(code, 0))
    assert sum(size for _, size, _, _ in instructions) == len(code), f"can't disassemble {code.hex()}"
    return [(mnemonic, operands) for _, _, mnemonic, operands in instructions]


def _estimate_cycles(core: Core, mnemonic: str, operands: str) -> int:
    """Return the cycles of one instruction by CYCLE_RULES, without the cost of a taken branch."""
    if not core.is_arm:
        mnemonic = mnemonic.removeprefix("c.").removesuffix("sp")
        if mnemonic in ("lb", "lbu", "lh", "lhu", "lw", "sb", "sh", "sw"):
            return 2
    elif mnemonic.startswith(("ldm", "stm", "push", "pop")):
        return 1 + len(operands.partition("{")[2].split(","))
    elif mnemonic.startswith(("ldr", "str")):
        return 3 if mnemonic[3:4] == "d" else 2
    return _MULTICYCLE_INSTRUCTIONS[core.name].get(mnemonic, 1)


@cache
def _get_disassembler(is_arm: bool) -> Any:
    if is_arm:
        return capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS)
    return capstone.Cs(capstone.CS_ARCH_RISCV, capstone.CS_MODE_RISCV32 | capstone.CS_MODE_RISCVC)
