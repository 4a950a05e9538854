"""Builds firmware and flashes it, through the board's USB drive, a debug probe or ESP-IDF."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harklet_boards.building import Firmware, build
from harklet_boards.description import Board, BoardLike, find_board
from harklet_boards.drives import copy_image, list_mount_points, read_drive_info
from harklet_boards.esp_idf import run_idf
from harklet_boards.probes import find_probes, program_flash
from harklet_core.errors import HarkletError, require
from harklet_core.model import Model

_Writer = Callable[[Firmware], bool]
"""Flashes the firmware, and returns whether the board confirmed it."""


@dataclass(frozen=True)
class Flashed:
    """The result of `flash`.

    Attributes:
        firmware: The firmware that was written.
        destination: The path of the drive, the name of the debug probe, or an ESP32's serial port.
        confirmed: Whether the board confirmed the image. If False, the result is unknown.
    """

    firmware: Firmware
    destination: str
    confirmed: bool


def flash(
    model: Model,
    board: BoardLike,
    *,
    drive: str | Path | None = None,
    probe: str | None = None,
    port: str | None = None,
    cc: str | None = None,
) -> Flashed:
    """Build firmware for `model`, replace the program on `board` with it, and return the result.

    By default it uses the only mounted drive of this board type, or else the only connected debug probe. An ESP32
    board is built and flashed by ESP-IDF's idf.py, which prints its progress.

    Args:
        model: The model to compile in.
        board: A Board, the name of a built-in board, or a directory with a board.toml.
        drive: The mount point of the drive to use.
        probe: A substring of the ID of the debug probe to use.
        port: The serial port of an ESP32 board, or None to let idf.py find it.
        cc: A gcc-compatible command to use instead of the bundled compiler.

    Raises:
        HarkletError: There is no destination or more than one, the build fails, the board rejects the image, or the
            flash fails read-back verification.
    """
    board = find_board(board)
    if board.esp_idf:
        require(drive is None and probe is None, f"{board.name} is flashed through a serial port, not a drive or probe")
        firmware = build(model, board, cc=cc)
        run_idf(board, "flash", port=port)
        return Flashed(firmware, port or "the board", confirmed=True)
    require(port is None, f"{board.name} is not flashed through a serial port, got port '{port}'")
    require(not board.is_emulated, f"{board.name} is emulated: `harklet verify --board {board.name}` runs it")
    require(
        board.drive or board.probe,
        f"the board.toml of {board.name} has no drive or probe: flash the file that `harklet build` writes",
    )
    require(probe is None or board.probe, f"{board.name} is not flashed through a probe, got probe '{probe}'")
    require(drive is None or probe is None, f"choose a drive or a probe, not both: got '{drive}' and '{probe}'")
    destination, write_firmware = _find_destination(board, drive, probe)
    firmware = build(model, board, cc=cc)
    return Flashed(firmware, destination, write_firmware(firmware))


def _find_destination(board: Board, drive: str | Path | None, probe_id: str | None) -> tuple[str, _Writer]:
    """Return the name of the drive or probe to use, and the function that flashes through it."""
    if probe_id is None:
        mount_points = [Path(drive)] if drive else list_mount_points()
        drives = [path for path in mount_points if board.drive and read_drive_info(path, board.drive) is not None]
        require(drives or not drive, f"{drive} is not the drive of a {board.name}")
        require(len(drives) <= 1, f"found several drives: {', '.join(map(str, drives))}. Choose one with --drive")
        if drives:
            return str(drives[0]), partial(_write_to_drive, drives[0])
    probes = find_probes(board.probe, probe_id) if board.probe else []
    probe_names = [f"{probe.description} {probe.unique_id}" for probe in probes]
    require(len(probes) <= 1, f"found several probes: {', '.join(probe_names)}. Choose one with --probe")
    if probes:
        return probe_names[0], partial(program_flash, probes[0])
    if board.drive and probe_id is None:
        raise HarkletError(f"found no {board.name}. {board.drive.advice}. If it is mounted, name it with --drive")
    raise HarkletError(f"found no probe for a {board.name}: connect one (on Linux, install pyOCD's udev rules too)")


def _write_to_drive(mount_point: Path, firmware: Firmware) -> bool:
    assert firmware.board.drive
    return copy_image(mount_point, firmware.board.drive, firmware.image_name, firmware.image)
