"""Builds of an exported C library with a user's flags, and their worst-case stack usage from -fstack-usage."""

import re
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from importlib import resources

from elftools.elf.elffile import ELFFile

from harklet_simulator.emulator import EmulatedDevice

WARNING_FLAGS = ["-std=c99", "-Wall", "-Wextra", "-Wconversion", "-Wpedantic", "-Werror"]
RUNTIME_FRAME_BYTES = 24  # The allowance for a function of libgcc or newlib, such as __aeabi_idiv or memset.

# The name of the core that emulates it, the value of -mcpu, and the value of -mfpu.
ARM_CORES = {
    "m0plus": ("m0plus", "cortex-m0plus", None),
    "m23": ("m33", "cortex-m23", None),
    "m3": ("m3", "cortex-m3", None),
    "m4": ("m4", "cortex-m4", "fpv4-sp-d16"),
    "m7": ("m7", "cortex-m7", "fpv5-d16"),
    "m33": ("m33", "cortex-m33", "fpv5-sp-d16"),
    "m33nodsp": ("m33", "cortex-m33+nodsp", "fpv5-sp-d16"),
}


@dataclass(frozen=True)
class BuildConfig:
    compiler: str  # "gcc" or "clang"
    core: str  # A key of ARM_CORES, or "rv32imc".
    float_abi: str
    optimization: str
    has_frame_pointer: bool

    def __str__(self):
        return f"{self.compiler}-{self.core}-{self.float_abi}-O{self.optimization}" + "-fp" * self.has_frame_pointer

    @property
    def gcc_name(self):
        return "arm-none-eabi-gcc" if self.core in ARM_CORES else "riscv64-unknown-elf-gcc"

    @property
    def target_flags(self):
        if self.core not in ARM_CORES:
            return ["-march=rv32imc", "-mabi=ilp32", "-ffreestanding"]
        _, cpu, fpu = ARM_CORES[self.core]
        fpu_flags = [] if self.float_abi == "soft" else [f"-mfpu={fpu}"]
        return ["-mthumb", f"-mcpu={cpu}", f"-mfloat-abi={self.float_abi}", *fpu_flags]

    @property
    def compile_command(self):
        """`zig clang` is clang's own driver. `zig cc` would replace -O1 by -O2, and add sanitizers at -O0."""
        triple = "arm-none-eabi" if self.core in ARM_CORES else "riscv32-unknown-elf"
        headers = resources.files("ziglang") / "lib" / "include"
        clang = [sys.executable, "-m", "ziglang", "clang", f"--target={triple}", "-ffreestanding", f"-isystem{headers}"]
        frame_pointer = "-fno-omit-frame-pointer" if self.has_frame_pointer else "-fomit-frame-pointer"
        compiler = [self.gcc_name] if self.compiler == "gcc" else clang
        return [*compiler, *self.target_flags, f"-O{self.optimization}", frame_pointer]


def run_command(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def compile_objects(config, directory, *source_names):
    """Write NAME.o and NAME.su into `directory` for each NAME.c there."""
    flags = [*WARNING_FLAGS, "-ffunction-sections", "-fstack-usage", "-c"]
    run_command(*config.compile_command, *flags, *source_names, cwd=directory)


def compute_worst_case_stacks(directory):
    """Return, by function, the bytes of stack on its deepest call chain through the objects in `directory`.

    This covers the paths that no test audio reaches. A reference to a function counts as a call of it.
    """
    frame_bytes, callees = defaultdict(int), defaultdict(set)
    for path in directory.glob("*.su"):
        for location, size, kind in (line.split("\t") for line in path.read_text().splitlines()):
            assert kind == "static", f"{location} has a frame of variable size"
            name = _strip_clone_number(location.rpartition(":")[2])
            frame_bytes[name] = max(frame_bytes[name], int(size))
        with path.with_suffix(".o").open("rb") as file:
            elf = ELFFile(file)
            symbols = list(elf.get_section_by_name(".symtab").iter_symbols())
            functions = {item["st_shndx"]: item.name for item in symbols if item["st_info"]["type"] == "STT_FUNC"}
            for section in elf.iter_sections():
                if section["sh_type"] in ("SHT_REL", "SHT_RELA") and section["sh_info"] in functions:
                    caller = _strip_clone_number(functions[section["sh_info"]])
                    for symbol in (symbols[entry["r_info_sym"]] for entry in section.iter_relocations()):
                        callee = symbol.name if symbol["st_shndx"] == "SHN_UNDEF" else functions.get(symbol["st_shndx"])
                        if callee and _strip_clone_number(callee) != caller:
                            callees[caller].add(_strip_clone_number(callee))

    @cache
    def compute_stack_bytes(name):
        return frame_bytes.get(name, RUNTIME_FRAME_BYTES) + max(map(compute_stack_bytes, callees[name]), default=0)

    return {name: compute_stack_bytes(name) for name in frame_bytes}


def _strip_clone_number(name):
    """gcc reports the frame of the symbol `run.constprop.0` as that of `run.constprop`."""
    return re.sub(r"\.\d+", "", name)


class PrebuiltDevice(EmulatedDevice):
    """An emulated core that runs the objects in `directory`, with the harness."""

    def __init__(self, model, config, directory):
        self._config, self._directory = config, directory
        super().__init__(model, ARM_CORES[config.core][0] if config.core in ARM_CORES else config.core)

    def _build_image(self, *build_options):
        config, support = self._config, resources.files("harklet_simulator")
        runtime = [] if config.core in ARM_CORES else ["-nostdlib", support / "memory.c", "-lgcc"]
        flags = [*config.target_flags, "-Og", "-DEMULATED", "-I.", "-nostartfiles", "-T", support / "harness.ld"]
        inputs = [support / "harness.c", *sorted(self._directory.glob("*.o")), *runtime]
        run_command(config.gcc_name, *flags, *inputs, "-o", "image.elf", cwd=self._directory)
        return self._directory / "image.elf"
