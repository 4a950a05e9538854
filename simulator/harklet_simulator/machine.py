"""A bare-metal core in the Unicorn emulator, on which Python calls the functions of an ELF image."""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import unicorn
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from unicorn import arm_const, riscv_const
from unicorn.unicorn_py3.unicorn import uclib

from harklet_core.errors import HarkletError, require
from harklet_simulator.toolchain import Core

# The memory map, which harness.ld shares. Flash starts at address 0. RAM holds static data, the stack, and allocations.
RAM_START = 0x20000000
FLASH_BYTES = 64 << 20
STACK_BYTES = 1 << 20
STACK_TOP = RAM_START + 2 * STACK_BYTES
RETURN_ADDRESS = 0x100
"""An unused flash address. Emulation stops when the called function returns to it."""
PAGE_BYTES = 4096
STACK_FILL = b"\xa5"

ARM_CPU_MODELS = {
    "m0plus": arm_const.UC_CPU_ARM_CORTEX_M0,
    "m3": arm_const.UC_CPU_ARM_CORTEX_M3,
    "m4": arm_const.UC_CPU_ARM_CORTEX_M4,
    "m33": arm_const.UC_CPU_ARM_CORTEX_M33,
    "m7": arm_const.UC_CPU_ARM_CORTEX_M7,
}


@dataclass(frozen=True)
class ElfSymbol:
    """A function or a data object of the image. `address` excludes the Thumb bit, and `size` is in bytes."""

    name: str
    address: int
    size: int
    is_function: bool


class Machine:
    """An emulated `core` with the ELF file `image` in read-only flash, a stack, and RAM that is allocated on demand.

    `flash_bytes` is the size of the image, and `symbols` has its symbols by name. Raises HarkletError if the image is
    too large.
    """

    def __init__(self, image: Path, core: Core) -> None:
        self.core = core
        if core.is_arm:
            # With UC_MODE_MCLASS, Unicorn's M0 would execute instructions that an M0 lacks.
            self._cpu = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
            self._cpu.ctl_set_cpu_model(ARM_CPU_MODELS[core.name])
            self._argument_registers = [arm_const.UC_ARM_REG_R0 + index for index in range(4)]
            self._stack_register, self._link_register = arm_const.UC_ARM_REG_SP, arm_const.UC_ARM_REG_LR
        else:
            self._cpu = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
            self._argument_registers = [riscv_const.UC_RISCV_REG_A0 + index for index in range(4)]
            self._stack_register, self._link_register = riscv_const.UC_RISCV_REG_SP, riscv_const.UC_RISCV_REG_RA
        self._cpu.mem_map(0, FLASH_BYTES, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        self._next_address = RAM_START
        self._hook_contexts: list[ctypes.Structure] = []
        self.allocate_memory(STACK_TOP - RAM_START)
        self.write_memory(STACK_TOP - STACK_BYTES, STACK_FILL * STACK_BYTES)
        self._load_image(image)

    def _load_image(self, image: Path) -> None:
        with image.open("rb") as file:
            elf: Any = ELFFile(file)
            sections = [
                section for section in elf.iter_sections("SHT_PROGBITS") if section["sh_flags"] & SH_FLAGS.SHF_ALLOC
            ]
            self.flash_bytes: int = sum(section["sh_size"] for section in sections)
            require(
                self.flash_bytes < FLASH_BYTES // 2,
                f"the model is too large to emulate: it needs {self.flash_bytes:,} bytes of flash, "
                f"and must need less than {FLASH_BYTES // 2:,}",
            )
            for section in sections:
                self.write_memory(section["sh_addr"], section.data())
            self.symbols: dict[str, ElfSymbol] = {}
            for entry in elf.get_section_by_name(".symtab").iter_symbols():
                if entry["st_info"]["type"] in ("STT_FUNC", "STT_OBJECT"):
                    is_function = entry["st_info"]["type"] == "STT_FUNC"
                    address = entry["st_value"] & ~int(is_function)
                    self.symbols[entry.name] = ElfSymbol(entry.name, address, entry["st_size"], is_function)

    def allocate_memory(self, size: int) -> int:
        """Return the address of at least `size` bytes of new RAM. An unmapped guard page follows its last page."""
        address, page_count = self._next_address, size // PAGE_BYTES + 1
        self._cpu.mem_map(address, page_count * PAGE_BYTES, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
        self._next_address += (page_count + 1) * PAGE_BYTES
        return address

    def write_memory(self, address: int, content: bytes) -> None:
        """Write `content` at `address`, in RAM or in flash."""
        self._cpu.mem_write(address, content)

    def read_memory(self, address: int, size: int) -> bytes:
        """Return the `size` bytes at `address`."""
        return bytes(self._cpu.mem_read(address, size))

    def call_function(self, name: str, *arguments: int) -> int:
        """Call the function `name` with up to four integer `arguments`, and return its result as an unsigned integer.

        Raises HarkletError if the core faults.
        """
        thumb_bit = int(self.core.is_arm)
        assignments = [*zip(self._argument_registers, arguments, strict=False), (self._stack_register, STACK_TOP)]
        for register, value in [*assignments, (self._link_register, RETURN_ADDRESS | thumb_bit)]:
            self._cpu.reg_write(register, value % (1 << 32))
        try:
            self._cpu.emu_start(self.symbols[name].address | thumb_bit, RETURN_ADDRESS)
        except unicorn.UcError as error:
            raise HarkletError(f"the emulated {self.core.title} faulted in {name}: {error}") from error
        return int(self._cpu.reg_read(self._argument_registers[0]))

    def add_block_hook(self, callback: Callable[[Any, int, int, Any], None]) -> None:
        """Call `callback(cpu, address, size, None)` before each basic block. A code hook would miss IT blocks."""
        self._cpu.hook_add(unicorn.UC_HOOK_BLOCK, callback)
        self._cpu.ctl_flush_tb()

    def add_native_block_hook(self, function: Any, context: ctypes.Structure) -> None:
        """Call the C function `function(cpu, address, size, &context)` before each basic block.

        `Uc.hook_add` accepts only Python callbacks, so this calls Unicorn's C API.
        """
        self._hook_contexts.append(context)
        handle, all_addresses = ctypes.c_size_t(), (1, 0)
        status = uclib.uc_hook_add(
            self._cpu._uch, ctypes.byref(handle), unicorn.UC_HOOK_BLOCK, function, ctypes.byref(context), *all_addresses
        )
        assert status == unicorn.UC_ERR_OK
        self._cpu.ctl_flush_tb()

    @property
    def peak_stack_bytes(self) -> int:
        """The maximum stack usage of all calls so far, measured by how much of the fill pattern is overwritten."""
        used_bytes = len(self.read_memory(STACK_TOP - STACK_BYTES, STACK_BYTES).lstrip(STACK_FILL))
        return -(-used_bytes // 4) * 4
