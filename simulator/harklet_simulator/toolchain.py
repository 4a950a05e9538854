"""Runs a C compiler for the host or for a supported core: the bundled zig, or a gcc-like command of the user's."""

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path

from harklet_core.errors import HarkletError, require
from harklet_simulator import build_cache
from harklet_simulator.chips import has_xtensa_core, resolve_core_name

_GCC_DEFAULT_FLAGS = "-fomit-frame-pointer -fno-unroll-loops -fno-unwind-tables -fno-asynchronous-unwind-tables"
"""They make zig behave as gcc does. A frame pointer would occupy one of a Cortex-M0's eight low registers."""
_SOURCE_ERROR_PATTERN = r"\.[ch]:\d+:\d+: (fatal )?error: |undefined symbol: (board|kws)_"
"""Errors that a corrupt runtime library can't cause."""


@dataclass(frozen=True)
class Core:
    """A processor core: its name in options, its display name, and the compiler flags that select it."""

    name: str
    title: str
    zig_flags: str
    gcc_flags: str

    @property
    def is_arm(self) -> bool:
        return "-mthumb" in self.gcc_flags


def _create_cortex_core(name: str, title: str, features: str = "") -> Core:
    zig_flags = f"-target thumb-freestanding-eabi -mcpu=cortex_{name}{features} {_GCC_DEFAULT_FLAGS}"
    return Core(name, title, zig_flags, f"-mcpu=cortex-{name} -mthumb")


CORES = {
    core.name: core
    for core in (
        _create_cortex_core("m0plus", "Cortex-M0+"),
        _create_cortex_core("m3", "Cortex-M3"),
        _create_cortex_core("m4", "Cortex-M4"),
        _create_cortex_core("m33", "Cortex-M33", "+dsp"),  # gcc assumes the DSP extension, and zig doesn't.
        _create_cortex_core("m7", "Cortex-M7"),
        Core(
            "rv32imc",
            "RV32IMC",
            f"-target riscv32-freestanding -mcpu=generic_rv32+m+c {_GCC_DEFAULT_FLAGS}",
            "-march=rv32imc -mabi=ilp32",
        ),
    )
}
DEFAULT_CORES = {name: CORES[name] for name in ("m0plus", "m3", "m4", "rv32imc")}
"""One core for each variant of the kernels in firmware/arch. The M33 and the M7 use the M4's variant."""


def find_core(name: str) -> Core:
    """Return the core that `name` identifies, as a core or as a chip. Raises HarkletError if it is not supported."""
    core_name = resolve_core_name(name)
    require(
        core_name in CORES, f"unknown core '{name}': choose from {', '.join(CORES)}, or name a chip such as stm32f411"
    )
    return CORES[core_name]


def choose_cores(names: Sequence[str] | None, cc: str | None) -> list[Core]:
    """Return the distinct cores of `names` or, if it is None, the default cores that the compiler `cc` can target.

    Raises HarkletError for an unknown name or an Xtensa chip, or if `cc` can't be run.
    """
    if names is not None:
        for name in names:
            require(
                not has_xtensa_core(name),
                f"chip '{name}' has an Xtensa core, which Harklet can't emulate. It runs the same portable C as "
                "rv32imc: use that core as an estimate, and export with --self-test to verify the results on the chip",
            )
        return list(dict.fromkeys(map(find_core, names)))
    triple = _run_compiler(cc, ["-dumpmachine"]) if cc else ""
    return [core for core in DEFAULT_CORES.values() if not cc or triple.startswith("arm" if core.is_arm else "riscv")]


@cache
def has_c_library(cc: str) -> bool:
    """Return whether the gcc-like command `cc` has a C library. Debian's gcc for RISC-V has none."""
    return _run_compiler(cc, ["-print-file-name=libc.a"]).strip() != "libc.a"  # gcc echoes a name that it can't find.


@cache
def get_compiler_name(cc: str | None = None) -> str:
    """Return the name and version of the compiler `cc`, or of the bundled zig if `cc` is None."""
    return _run_compiler(cc, ["--version"]).partition("\n")[0] if cc else f"zig {metadata.version('ziglang')}"


def compile_c(arguments: Sequence[str | Path], core: Core | None = None, cc: str | None = None) -> None:
    """Run the gcc-like command `cc`, or the bundled zig, with `arguments`. The target is `core`, or else the host.

    Raises HarkletError with the compiler's first error line if it fails.
    """
    target_flags = "" if not core else core.gcc_flags if cc else core.zig_flags
    if cc:
        _run_compiler(cc, [*target_flags.split(), *arguments])
    else:
        _run_zig([*target_flags.split(), *arguments])


def build_cached(
    sources: Mapping[str, str], arguments: Sequence[str], suffix: str, core: Core | None = None, cc: str | None = None
) -> Path:
    """Return the path of the compiler's output file, which ends in `suffix`. It is built only if it is not cached.

    `sources` maps file names to their text, and `arguments` may contain those names. `core`, `cc` and the errors are
    those of `compile_c`.
    """
    inputs = sources, arguments, suffix, core, cc, get_compiler_name(cc), sys.platform, platform.machine()
    key, cache_directory = build_cache.compute_digest(repr(inputs).encode()), build_cache.get_cache_directory()
    if artifact := build_cache.find_artifact(cache_directory / key):  # A cache hit needs no write permission.
        with suppress(OSError):
            os.utime(artifact.parent)
        return artifact
    cache_directory = build_cache.ensure_writable(cache_directory)
    entry = cache_directory / key
    if artifact := build_cache.find_artifact(entry):
        return artifact
    build_cache.evict_old_entries(cache_directory)
    with tempfile.TemporaryDirectory(dir=cache_directory) as directory_name:
        build_directory = Path(directory_name)
        for file_name, text in sources.items():
            (build_directory / file_name).write_text(text, encoding="utf-8")
        resolved_arguments = [build_directory / item if item in sources else item for item in arguments]
        output = build_directory / (key + suffix)
        compile_c([*resolved_arguments, "-o", output], core, cc)
        entry.mkdir(exist_ok=True)
        # Another process may have finished the same build first, and Windows can't replace a loaded library.
        destination = entry / (build_cache.compute_digest(output.read_bytes()) + suffix)
        return build_cache.find_artifact(entry) or output.replace(destination)


def split_command(command: str) -> list[str]:
    """Return the arguments of the command line `command`, split as a shell would.

    The path of an existing program needs no quotes, and on Windows a backslash is not an escape.
    """
    if shutil.which(command):
        return [command]
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if sys.platform == "win32":
        lexer.escape, lexer.quotes = "", '"'
    return list(lexer)


def _run_zig(arguments: Sequence[str | Path]) -> None:
    """Run `zig cc`, and recover if its cache is corrupt.

    zig builds its runtime library on first use and caches it without a checksum. So a failure is retried with an empty
    cache, unless the error is in the sources.
    """
    zig_cache = build_cache.ensure_writable(build_cache.get_cache_directory()) / build_cache.ZIG_SUBDIRECTORY
    try:
        _run_compiler(None, arguments, ZIG_GLOBAL_CACHE_DIR=str(zig_cache))
    except HarkletError as error:
        if re.search(_SOURCE_ERROR_PATTERN, str(error)):
            raise
        with tempfile.TemporaryDirectory() as empty_cache:
            _run_compiler(None, arguments, ZIG_GLOBAL_CACHE_DIR=empty_cache)
        shutil.rmtree(zig_cache, ignore_errors=True)  # The retry succeeded, so this cache is corrupt.


def _run_compiler(cc: str | None, arguments: Sequence[str | Path], **environment: str) -> str:
    """Return the standard output of `cc`, or of `zig cc`, with the additional variables `environment`."""
    try:
        command = [*(split_command(cc) if cc else [sys.executable, "-m", "ziglang", "cc"]), *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace", env=os.environ | environment)
    except (OSError, ValueError) as error:
        raise HarkletError(f"can't run the C compiler '{cc or 'zig'}': {getattr(error, 'strerror', error)}") from error
    if result.returncode:
        lines = result.stderr.splitlines() or [f"exit status {result.returncode}"]
        cause = next((line for line in lines if "error" in line or "undefined reference" in line), lines[0])
        raise HarkletError(f"{cc or 'zig cc'} failed: {cause.strip()}")
    return result.stdout
