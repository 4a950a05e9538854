"""Builds, flashes and monitors an ESP32 board, by running ESP-IDF's idf.py on the export's example project."""

import shutil
import subprocess
from pathlib import Path

from harklet_boards.description import Board
from harklet_codegen.export import ESP_IDF_PROJECT, render_export
from harklet_core.errors import HarkletError, require
from harklet_core.files import read_text, write_atomically
from harklet_core.model import Model
from harklet_simulator.build_cache import compute_digest, ensure_writable, get_cache_directory

MAX_DEFAULTS_BYTES = 1 << 20


def find_idf_program(board: Board) -> str:
    """Return the path of idf.py. Raises HarkletError, whose message names `board`, if it is not on the PATH."""
    if program := shutil.which("idf.py"):
        return program
    raise HarkletError(
        f"{board.name} is built with ESP-IDF, and idf.py is not on the PATH: install ESP-IDF 5.3 or later, and run its "
        f"export script in this shell. Or run `harklet export`, and build its {ESP_IDF_PROJECT} or its Arduino sketch"
    )


def build_project(model: Model, board: Board) -> dict[str, bytes]:
    """Build the export of `model` for `board`, and return the "elf" file and the "bin" image for flash offset 0.

    Raises HarkletError if idf.py is missing or fails.
    """
    project = _get_project_directory(board)
    export_directory = project.parents[ESP_IDF_PROJECT.count("/")]
    files = render_export(model)
    defaults = f"{ESP_IDF_PROJECT}/sdkconfig.defaults"
    files[defaults] += _read_board_defaults(board, files)
    # Kconfig keeps a stored value over a new default, and some defaults depend on the model. So does this name.
    settings = files[defaults] + files[f"{ESP_IDF_PROJECT}/main/Kconfig.projbuild"]
    sdkconfig = project / f"sdkconfig.{compute_digest(settings)}"
    for name, content in files.items():
        path = export_directory / name
        if not path.exists() or path.read_bytes() != content:  # An unchanged time stamp avoids a rebuild.
            write_atomically(path, content)
    assert board.esp_idf
    run_idf(board, "-D", f"IDF_TARGET={board.esp_idf.target}", "-D", f"SDKCONFIG={sdkconfig}", "merge-bin")
    outputs = {"elf": project / "build/kws_example.elf", "bin": project / "build/merged-binary.bin"}
    for path in outputs.values():
        require(path.is_file(), f"idf.py succeeded, but did not write {path}")
    return {suffix: path.read_bytes() for suffix, path in outputs.items()}


def run_idf(board: Board, *arguments: str, port: str | None = None) -> None:
    """Run idf.py with `arguments`, on the project that `build_project` wrote for `board`. It uses this terminal.

    `port` is the serial port, or None to let idf.py find it. Raises HarkletError if idf.py is missing or fails.
    """
    project = _get_project_directory(board)
    command = [find_idf_program(board), "-C", str(project), *([f"--port={port}"] if port else []), *arguments]
    try:
        exit_status = subprocess.run(command).returncode
    except OSError as error:
        raise HarkletError(f"can't run {command[0]}: {error.strerror}") from error
    require(exit_status == 0, f"idf.py {arguments[-1]} failed with exit status {exit_status}, in {project}")


def _get_project_directory(board: Board) -> Path:
    """Return the directory of the project. It is in the cache, so that ESP-IDF is compiled once for each board."""
    assert board.esp_idf
    return ensure_writable(get_cache_directory()) / "esp-idf" / f"{board.name}-{board.esp_idf.target}" / ESP_IDF_PROJECT


def _read_board_defaults(board: Board, export_files: dict[str, bytes]) -> bytes:
    assert board.esp_idf
    if not (name := board.esp_idf.defaults):
        return b""
    preset = None if (board.folder / name).exists() else export_files.get(f"{ESP_IDF_PROJECT}/{name}")
    return preset or read_text(board.folder / name, MAX_DEFAULTS_BYTES).encode()
