"""Models of chips at the debug port, on which pyOCD's real flash algorithms run."""

import struct
from types import SimpleNamespace

import unicorn
from pyocd.core.target import Target
from pyocd.probe.debug_probe import DebugProbe
from unicorn import arm_const as arm


class FakeProbe(DebugProbe):
    description, unique_id, associated_board_info = "STM32 STLink", "", None

    def __init__(self, unique_id):
        super().__init__()
        self.unique_id = unique_id

    def create_associated_board(self):
        return None


class ProbedChip:
    """Memory, core registers, and execution to a breakpoint. A subclass models the flash controller.

    The previous program left a DMA running that writes into pyOCD's page buffer. Only a reset stops it.
    The flash byte at `stuck_byte_address`, if that is set, stays 0xFF after programming.
    """

    CONTROLLER_PREFIX = PAGE_SIZE = None

    def __init__(self, svd, board):
        self.svd, flash = svd, board.flash
        self.names = {
            register_info.address: name
            for name, register_info in svd.registers.items()
            if name.startswith(self.CONTROLLER_PREFIX)
        }
        self.values = dict.fromkeys(self.names.values(), 0)
        self.dma_address = self.stuck_byte_address = None
        self.was_restarted = False
        self.cpu = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
        self.cpu.mem_map(flash.start, flash.size)  # All zeros, so not erased.
        self.cpu.mem_map(board.ram.start, board.ram.size)
        page = min(self.names) & ~4095
        self.cpu.mmio_map(page, 4096, self._read, page, self._write, page)
        self.cpu.hook_add(
            unicorn.UC_HOOK_MEM_WRITE, self._check_erased, begin=flash.start, end=flash.start + flash.size
        )
        self.cpu.hook_add(unicorn.UC_HOOK_INTR, lambda cpu, exception_number, user: cpu.emu_stop())

    def _read(self, cpu, offset, size, page):
        return self.values[self.names[page + offset]]

    def _write(self, cpu, offset, size, value, page):
        self.write(self.names[page + offset], value)

    def _check_erased(self, cpu, access, address, size, value, user):
        assert cpu.mem_read(address, size) == b"\xff" * size, f"{address:#x} was not erased"

    def erase(self, address):
        self.cpu.mem_write(address // self.PAGE_SIZE * self.PAGE_SIZE, b"\xff" * self.PAGE_SIZE)

    def resume(self):
        if self.dma_address:
            self.cpu.mem_write(self.dma_address, b"\x00\x08" * 32)
        self.cpu.emu_start(self.cpu.reg_read(arm.UC_ARM_REG_PC) | 1, 0)
        if self.stuck_byte_address:
            self.cpu.mem_write(self.stuck_byte_address, b"\xff")

    def reset_and_halt(self, *reset_type):
        self.dma_address = None

    def attach(self, session):
        """Replace Session.open: route the target's memory and core operations to this model."""
        target, cpu = session.target, self.cpu
        algorithm = target.memory_map.get_boot_memory().algo
        self.dma_address = algorithm.get("page_buffers", [algorithm.get("begin_data")])[0]

        def get_register_id(name):
            return getattr(arm, f"UC_ARM_REG_{name.upper()}")

        def read_words(address, count):
            return list(struct.unpack(f"<{count}I", cpu.mem_read(address, 4 * count)))

        def write_words(address, words):
            cpu.mem_write(address, struct.pack(f"<{len(words)}I", *words))

        target.cores[0] = SimpleNamespace(node_name=None, memory_map=target.memory_map)
        target.selected_core = 0
        vars(target).update(
            halt=lambda: None,
            reset_and_halt=self.reset_and_halt,
            reset=lambda *reset_type: setattr(self, "was_restarted", True),
            get_state=lambda: Target.State.HALTED,
            resume=self.resume,
            read_core_register=lambda name: cpu.reg_read(get_register_id(name)),
            write_core_registers_raw=lambda names, values: list(
                map(cpu.reg_write, map(get_register_id, names), values, strict=True)
            ),
            read_memory_block8=lambda address, size: list(cpu.mem_read(address, size)),
            write_memory_block8=lambda address, data: cpu.mem_write(address, bytes(data)),
            read_memory_block32=read_words,
            write_memory_block32=write_words,
            read32=lambda address: read_words(address, 1)[0],
            write32=lambda address, word: write_words(address, [word]),
        )
        target.create_flash()


class ProbedStm32(ProbedChip):
    CONTROLLER_PREFIX, PAGE_SIZE = "FLASH_", 1024

    def write(self, name, value):
        start = self.svd.registers["FLASH_CR"].fields["STRT"].mask
        if name == "FLASH_CR" and value & start:
            self.erase(self.values["FLASH_AR"])
        if name != "FLASH_SR":
            self.values[name] = value & ~start


class ProbedNrf51(ProbedChip):
    CONTROLLER_PREFIX, PAGE_SIZE = "NVMC_", 1024

    def __init__(self, svd, board):
        super().__init__(svd, board)
        self.values["NVMC_READY"] = 1
        self.cpu.mem_map(0x10000000, 8192)  # FICR, with the size and number of pages, and UICR.
        self.cpu.mem_write(0x10000000, b"\xff" * 8192)
        self.cpu.mem_write(0x10000010, struct.pack("<II", self.PAGE_SIZE, board.flash.size // self.PAGE_SIZE))
        self.cpu.mem_map(0x40010000, 4096)  # The watchdog, which is not running.

    def write(self, name, value):
        self.values[name] = value
        if name in ("NVMC_ERASEPAGE", "NVMC_ERASEPCR1"):
            assert self.values["NVMC_CONFIG"] == 2, "erasing is not enabled"
            self.erase(value)


class ProbedNrf52(ProbedNrf51):
    PAGE_SIZE = 4096

    def __init__(self, svd, board):
        super().__init__(svd, board)
        self.cpu.mem_write(0x10000130, struct.pack("<I", 0x0D))  # The part ID, as nrfx's nrf52_erratas.h reads it.
