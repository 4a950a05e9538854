"""Builds a board's firmware from a model, and checks it against the board's memory and clock."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from harklet_boards.description import APP_STACK_BYTES, Board, BoardLike, find_board
from harklet_boards.esp_idf import build_project, find_idf_program
from harklet_boards.images import build_image_files, get_image_suffixes, read_symbols
from harklet_boards.linking import choose_loadable, link_program
from harklet_codegen.config import EngineCapacity
from harklet_codegen.esp32 import estimate_table_bytes, has_ram_for_tables
from harklet_codegen.output_directory import GeneratedDirectory
from harklet_core.errors import require
from harklet_core.model import Model
from harklet_simulator.cost import Cost, measure_cost


@dataclass(frozen=True)
class Firmware:
    """A complete program for a board.

    Attributes:
        board: The board that it was built for.
        files: The content of each image file, by suffix: "elf", "hex", "bin" and, for some boards, "uf2". An
            ESP32 board has "elf", and "bin" for flash offset 0.
        flash: The flash usage, in bytes.
        ram: The RAM usage in bytes, including the audio queue and the stack. For an ESP32 board, this and `flash` are
            estimates, which include an allowance for ESP-IDF.
        mhz: An estimate of the minimum clock at which no sample of continuous speech is dropped.
    """

    board: Board
    files: dict[str, bytes]
    flash: int
    ram: int
    mhz: float

    @property
    def image_name(self) -> str:
        """The file name of `image`."""
        return f"{self.board.name}.{self.board.image.format}"

    @property
    def image(self) -> bytes:
        """The content of the file that is flashed to this board."""
        return self.files[self.board.image.format]


def build(model: Model, board: BoardLike, folder: str | Path | None = None, *, cc: str | None = None) -> Firmware:
    """Return firmware that runs `model` on `board`.

    Args:
        model: The model to compile in.
        board: A Board, the name of a built-in board, or a directory with a board.toml.
        folder: The output directory for the image files. With None, nothing is written.
        cc: A gcc-compatible command to use instead of the bundled compiler.

    Raises:
        HarkletError: The board can't supply the model's audio, or has too little flash, RAM or speed. Or compiling
            fails, or `folder` has a file of the same name that the user wrote or changed. Or the board needs
            ESP-IDF, and idf.py is not on the PATH.
    """
    board = find_board(board)
    _check_audio_input(model, board)
    output_directory = None if folder is None else GeneratedDirectory(Path(folder), f"{board.name}.sha256")
    if output_directory:
        output_directory.check_replaceable([])  # The checksum file first: without it, no file is known as ours.
        output_directory.check_replaceable(f"{board.name}.{suffix}" for suffix in get_image_suffixes(board))
    firmware = (_build_with_esp_idf if board.esp_idf else _compile_firmware)(model, board, cc)
    if output_directory:
        output_directory.update_files({f"{board.name}.{suffix}": content for suffix, content in firmware.files.items()})
    return firmware


def _compile_firmware(model: Model, board: Board, cc: str | None) -> Firmware:
    elf = link_program(model, board, cc)
    files = build_image_files(elf, board)
    cost = _measure_cost_cached(model, board.core, cc)
    ram_bytes = read_symbols(elf)["bss_end"] - board.ram.start + cost.stack + APP_STACK_BYTES
    # A pack (a loadable vocabulary) may have more GMMs than `model.head`, and each has an int16 score on the stack.
    capacity = EngineCapacity.from_export_options(model, choose_loadable(model, board))
    ram_bytes += 2 * (capacity.max_mixtures - len(model.head))
    firmware = Firmware(board, files, len(files["bin"]), ram_bytes, _estimate_mhz(model, board, cost))
    _check_resource_usage(firmware)
    return firmware


def _build_with_esp_idf(model: Model, board: Board, cc: str | None) -> Firmware:
    require(cc is None, f"{board.name} is built with ESP-IDF's compiler, got cc '{cc}'")
    assert board.esp_idf
    find_idf_program(board)
    cost, budget, table_bytes = _measure_cost_cached(model, board.core, None), board.budget, estimate_table_bytes(model)
    flash_bytes = board.flash.size - budget.flash + cost.flash
    ram_bytes = board.ram.size - budget.ram + cost.ram
    ram_bytes += table_bytes if has_ram_for_tables(table_bytes, board.esp_idf.target) else 0
    estimate = Firmware(board, {}, flash_bytes, ram_bytes, _estimate_mhz(model, board, cost))
    _check_resource_usage(estimate)
    return replace(estimate, files=build_project(model, board))


def _estimate_mhz(model: Model, board: Board, cost: Cost) -> float:
    return cost.mhz_needed(board.budget.buffer_samples // model.front_end.microphone_count) / board.cpu_share


@lru_cache(maxsize=8)
def _measure_cost_cached(model: Model, core: str, cc: str | None) -> Cost:
    return measure_cost(model, core, cc=cc)


def _check_audio_input(model: Model, board: Board) -> None:
    sample_rate, channel_count = model.front_end.sample_rate, model.front_end.microphone_count
    require(
        sample_rate in board.sample_rates,
        f"{board.name} can't sample at {sample_rate} Hz, the model's rate: it supports "
        f"{' or '.join(map(str, board.sample_rates))} Hz. {_format_training_hint(board)}",
    )
    require(
        channel_count <= board.microphones or not board.has_microphone,
        f"{board.name} supports one microphone, but the model is set up for {channel_count}",
    )


def _check_resource_usage(firmware: Firmware) -> None:
    board = firmware.board
    hint = _format_training_hint(board)
    for memory_name, used_bytes, available_bytes in (
        ("flash", firmware.flash, board.store_start - board.flash.start),
        ("RAM", firmware.ram, board.ram.size),
    ):
        require(
            used_bytes <= available_bytes,
            f"{board.name} has {available_bytes:,} bytes of {memory_name}, and the firmware needs {used_bytes:,}. "
            + hint,
        )
    require(
        firmware.mhz <= board.mhz or not board.has_microphone,
        f"{board.name} is too slow: it runs at {board.mhz:g} MHz, and the model needs about {firmware.mhz:.1f}. {hint}",
    )


def _format_training_hint(board: Board) -> str:
    return f"`harklet train --board {board.name}` trains a model that fits this board"
