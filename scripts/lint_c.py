"""Lints the firmware: compiles each file separately with warnings as errors, and runs cppcheck on it.

Each core is checked with one engine configuration. Together they have every switch of config.h both on and off.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from harklet_codegen.amalgamation import amalgamate, render_config_header
from harklet_codegen.config import EngineCapacity, build_config
from harklet_core.affine import Affine
from harklet_core.arrays import Ints
from harklet_core.encoder import FILTER_TAPS, Encoder, Layer, TemporalFilters
from harklet_core.frontend import FrontEnd
from harklet_core.microphones import MicrophoneArray
from harklet_simulator.toolchain import CORES

FIRMWARE_DIRECTORY = Path(__file__).resolve().parents[1] / "firmware/harklet_firmware"
FIRMWARE_FILES = sorted(FIRMWARE_DIRECTORY.rglob("*.[ch]"))
MAX_LINE_LENGTH = 120
WARNING_FLAGS = "-std=c99 -Wall -Wextra -Wconversion -Wpedantic -Wshadow -Wundef -Wmissing-prototypes -Werror"

_THUMB_2_MACROS = "-D__GNUC__=12 -D__thumb__ -D__thumb2__ -D__ARM_FEATURE_CLZ"
CORE_MACROS = {
    "m0plus": "-D__GNUC__=12 -D__thumb__",
    "m3": _THUMB_2_MACROS,
    "m4": f"{_THUMB_2_MACROS} -D__ARM_FEATURE_DSP -D__ARM_FEATURE_SIMD32",
    "rv32imc": "-D__GNUC__=12",
    "plain": "-DKWS_PLAIN_C",
}
"""The macros that each core's compiler predefines. cppcheck defines none of them."""
CPPCHECK_FLAGS = ["--quiet", "--std=c99", "--language=c", "--platform=arm32-wchar_t4", "-DINT_MAX=2147483647"]
SUPPRESSED_CHECKS = {
    "shiftTooManyBitsSigned": "x >> 31 extracts the sign, and compiler.h asserts an arithmetic shift",
    "knownConditionTrueFalse": "conditions on the configuration are constant",
    "unusedStructMember": "other files use the members",
    "useStandardLibrary": "a freestanding compiler need not have string.h",
}
"""The checks of cppcheck that are turned off, with the reason for each."""


def build_configs() -> dict[str, dict[str, int]]:
    """Return the macros of the engine configuration that is checked on each core, by the core's name."""
    empty = EngineCapacity(
        has_variances=False,
        has_cohort=False,
        has_spotting=False,
        has_joins=False,
        has_utterances=False,
        has_phrases=False,
        max_words=8,
        max_tags=0,
        max_mixtures=64,
        max_states=100,
        max_chains=8,
        max_nodes=2,
        max_records=1,
        max_stored_steps=1,
    )
    spotter = replace(empty, has_spotting=True, has_joins=True, loadable=True, has_enrollment=True, skips_frames=True)
    phrases = replace(empty, has_phrases=True, max_tags=40, max_records=100)
    intents = replace(
        phrases, has_worst_word_weight=True, has_semantics=True, has_gate=True, max_slots=3, max_gate_states=20
    )
    utterances = replace(empty, has_utterances=True, has_variances=True, max_stored_steps=200)
    narrow_tokens = replace(utterances, has_spotting=True, has_narrow_tokens=True)
    combined = replace(
        intents, has_spotting=True, has_utterances=True, has_variances=True, has_cohort=True, loadable=True
    )
    delay_and_sum = MicrophoneArray(50, "delay-and-sum")
    return {
        "m4": _build_config(FrontEnd(split_band=True, lead_in=True), spotter, has_filters=True),
        "m0plus": _build_config(FrontEnd(8000, split_band=True, suppress_noise=False), phrases, has_filters=True),
        "m3": _build_config(FrontEnd(normalization="mean_variance", array=delay_and_sum), utterances),
        "rv32imc": _build_config(FrontEnd(8000, normalization="mean"), narrow_tokens),
        "plain": _build_config(FrontEnd(lead_in=True, array=MicrophoneArray(50)), combined),
    }


def _build_config(front_end: FrontEnd, capacity: EngineCapacity, has_filters: bool = False) -> dict[str, int]:
    """Return the macros for a dummy encoder. With `has_filters` it has a depthwise layer and normalized features."""

    def make_zero_rows(input_count: int) -> tuple[Ints, Ints, Ints]:
        return np.zeros((16, input_count), int), np.zeros(16, int), np.zeros(16, int)

    layers = [Layer(Affine(*make_zero_rows(front_end.feature_count)), 1, not has_filters)]
    if has_filters:
        filters = TemporalFilters(*make_zero_rows(FILTER_TAPS))
        layers.append(Layer(Affine(*make_zero_rows(16)), FILTER_TAPS, False, filters))
    return build_config(Encoder(front_end, tuple(layers), stride=2, lag=3, unit_length=has_filters), capacity)


def list_translation_units(config: dict[str, int]) -> list[Path]:
    """Return the sources that an export with the macros `config` has, and the headers that have no source.

    Every other header is the first include of its source, so compiling that also shows that it is self-contained.
    """
    names = re.findall(r"/\* ---- (\S+) ---- \*/", amalgamate(config, {})[1])
    headers = [path for path in FIRMWARE_FILES if not path.with_suffix(".c").exists()]
    return [FIRMWARE_DIRECTORY / name for name in names] + headers


def find_coverage_gaps(configs: list[dict[str, int]]) -> Iterator[str]:
    """Yield a message for each source that none of `configs` compiles, and each switch that they never vary."""
    for path in sorted(set(FIRMWARE_DIRECTORY.rglob("*.c")).difference(*map(list_translation_units, configs))):
        yield f"{path}: no configuration compiles this file"
    text = "".join(path.read_text(encoding="utf-8") for path in FIRMWARE_FILES)
    switches = {*re.findall(r"#if !?(KWS_\w+)\n", text), *re.findall(r"\((KWS_\w+) [!=]= 0\)", text)}
    for name in sorted(switches & configs[0].keys()):
        if len({bool(config[name]) for config in configs}) == 1:
            yield f"{name} is {configs[0][name]} in every configuration, and must be both on and off"


def find_style_errors() -> Iterator[str]:
    """Yield a message for each line that is too long, and each source whose first include is not its header."""
    for path in FIRMWARE_FILES:
        text = path.read_text(encoding="utf-8")
        for line_number, line in enumerate(text.splitlines(), 1):
            if len(line) > MAX_LINE_LENGTH:
                yield f"{path}:{line_number}: the line has {len(line)} columns, and the maximum is {MAX_LINE_LENGTH}"
        if path.suffix == ".c" and (header := path.with_suffix(".h")).exists():
            expected = f'#include "{header.relative_to(FIRMWARE_DIRECTORY).as_posix()}"'
            if re.findall(r"#include .*", text)[0] != expected:
                yield f"{path}: the first include must be {expected}"


def run_linters(core: str, config: dict[str, int]) -> list[str]:
    """Return the output of each run of the compiler or cppcheck that fails for `core` with the macros `config`."""
    units = list_translation_units(config)
    sources = [path for path in units if path.suffix == ".c"]
    include_flags = [f"-I{FIRMWARE_DIRECTORY}", f"-I{FIRMWARE_DIRECTORY / 'include'}"]
    target_flags = CORES[core].zig_flags if core in CORES else CORE_MACROS[core]
    compiler = [sys.executable, "-m", "ziglang", "cc", *f"{target_flags} {WARNING_FLAGS} -O0 -g0 -c".split()]
    cppcheck = ["cppcheck", *CPPCHECK_FLAGS, *CORE_MACROS[core].split(), "--inline-suppr", "--error-exitcode=1"]
    cppcheck += ["--enable=warning,style,performance,portability", *(f"--suppress={id_}" for id_ in SUPPRESSED_CHECKS)]
    with tempfile.TemporaryDirectory() as directory:
        # This config.h is included first, and its include guard then hides the firmware's.
        config_path = Path(directory, "config.h")
        config_path.write_text(render_config_header(config), encoding="utf-8")
        wrappers = {Path(directory, f"{path.stem}_h.c"): path for path in units if path.suffix == ".h"}
        for wrapper, header in wrappers.items():
            wrapper.write_text(f'#include "{header.as_posix()}"\ntypedef int not_empty_t;\n', encoding="utf-8")
        commands = (
            [*compiler, *include_flags, "-include", config_path, *sources],
            [*compiler, *include_flags, "-include", config_path, "-Wno-unused-function", *wrappers],
            [*cppcheck, *include_flags, f"--include={config_path}", *sources],
        )
        results = [
            subprocess.run(list(map(str, command)), cwd=directory, capture_output=True, text=True)
            for command in commands
        ]
    return [f"In the configuration for {core}:\n{run.stdout}{run.stderr}" for run in results if run.returncode]


def main() -> None:
    """Run all checks, and exit with their messages if any fails."""
    if not shutil.which("cppcheck"):
        sys.exit("cppcheck is not on the PATH: install it with your system's package manager")
    configs = build_configs()
    errors = [*find_style_errors(), *find_coverage_gaps(list(configs.values()))]
    with ThreadPoolExecutor() as executor:
        for core_errors in executor.map(run_linters, configs, configs.values()):
            errors += core_errors
    sys.exit("\n".join(errors) or None)


if __name__ == "__main__":
    main()
