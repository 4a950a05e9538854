"""The commands for development boards: `harklet boards`, `build`, `flash` and `monitor`."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

import harklet
from harklet.cli.board_target import LanguageOption, OptionalModelArgument, resolve_board_target
from harklet.cli.microphone_array import add_array_options
from harklet.cli.options import CompilerOption, JsonOption, PortOption
from harklet.cli.output import (
    format_event_details,
    get_event_details,
    print_json,
    print_line,
    print_messages,
    print_table,
)
from harklet_core.diagnostics import create_warning
from harklet_core.errors import HarkletError, require
from harklet_core.formatting import format_count, format_truncated_list
from harklet_core.microphones import MicrophoneArray
lazy from harklet_boards.building import Firmware
lazy from harklet_boards.description import Board
lazy from harklet_boards.esp_idf import run_idf
lazy from harklet_boards.ports import find_port
lazy from harklet_core.model import Model
lazy from harklet_simulator.chips import has_xtensa_core

BOARD_HELP = "A name from `harklet boards`, or the directory of a custom board."
BoardOption = Annotated[str | None, typer.Option("--board", metavar="B", description=BOARD_HELP)]


def run_boards(
    name: Annotated[
        str | None, typer.Argument(metavar="[B]", description="Show only this board, with its wiring.")
    ] = None,
) -> None:
    """List the boards, or describe one."""
    boards = [harklet.find_board(name)] if name else harklet.list_boards()
    header = "Board", "Chip", "Core", "Microphone", "MHz", "Flash KB", "RAM KB"
    print_table(header, map(_build_board_row, boards), text_column_count=4)
    if name:
        (board,) = boards
        baud_rate = (
            "" if board.esp_idf or (board.has_own_usb and not board.serial_adapter) else f", at {board.baud} baud"
        )
        print_line(f"{board.title}{baud_rate}. Wiring: {board.wiring}")
        methods = {
            "by copy to its drive": board.drive,
            "through a debug probe": board.probe,
            "with idf.py": board.esp_idf,
        }
        supported = " or ".join(method for method, settings in methods.items() if settings)
        print_line(f"Flashed: {supported or 'not by Harklet'}.")


def _build_board_row(board: Board) -> tuple[object, ...]:
    formats = [f"{bits} bits at {rate // 1000} kHz" for rate, bits in board.adc_bits.items()]
    microphone, flash_kb, ram_kb = (
        ", ".join(formats) or "from the host",
        board.flash.size // 1024,
        board.ram.size // 1024,
    )
    core = "xtensa" if has_xtensa_core(board.chip) else board.core
    return board.name, board.chip, core, microphone, f"{board.mhz:g}", flash_kb, ram_kb


@add_array_options
def run_build(
    model_path: OptionalModelArgument = None,
    board: BoardOption = None,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="DIR", description="A project's default is build/firmware/LANGUAGE."),
    ] = None,
    language: LanguageOption = None,
    cc: CompilerOption = None,
    array: MicrophoneArray | None = None,
) -> None:
    """Build a board's firmware, with no system toolchain. An ESP32 needs ESP-IDF."""
    model, board, default_output = resolve_board_target(model_path, board, language, array)
    if not (output := output or default_output):
        raise typer.BadParameter("a MODEL needs an output directory", param_hint="--output")
    firmware = harklet.build(model, board, output, cc=cc)
    _print_resource_usage(firmware)
    print_line(f"Wrote {output / firmware.image_name}.")


def _print_resource_usage(firmware: Firmware) -> None:
    board = firmware.board
    memories = [("Flash, bytes", firmware.flash, board.flash.size), ("RAM, bytes", firmware.ram, board.ram.size)]
    rows = [(title, f"{used:,}", f"{size:,}", f"{used / size:.0%}") for title, used, size in memories]
    if board.has_microphone:
        rows.append(("MHz, estimated", f"{firmware.mhz:.1f}", f"{board.mhz:g}", f"{firmware.mhz / board.mhz:.0%}"))
    print_table((board.name, "Estimated" if board.esp_idf else "Used", "Available", ""), rows)


@add_array_options
def run_flash(
    model_path: OptionalModelArgument = None,
    board: BoardOption = None,
    language: LanguageOption = None,
    drive: Annotated[
        Path | None, typer.Option(metavar="DIR", description="The board's drive, if there are several.")
    ] = None,
    probe: Annotated[
        str | None, typer.Option(metavar="ID", description="Use the debug probe whose ID contains this.")
    ] = None,
    port: PortOption = None,
    cc: CompilerOption = None,
    pack: Annotated[
        bool, typer.Option("--pack", description="Send only the vocabulary, over the serial port, to a flashed board.")
    ] = False,
    monitor: Annotated[
        bool | None,
        typer.Option("--monitor/--no-monitor", description="Then show the words. The default on a terminal."),
    ] = None,
    array: MicrophoneArray | None = None,
) -> None:
    """Put a model on a board, and show the words that it recognizes."""
    model, board, _ = resolve_board_target(model_path, board, language, array)
    if pack:
        require(not (drive or probe or cc), "--pack uses the serial port, so --drive, --probe and --cc don't apply")
        port = harklet.send_pack(model, board, port)
        count, words = format_count(len(model.labels), "word"), format_truncated_list(model.labels, 20)
        print_line(f"Sent {count} to the board on {port}: {words}.")
    elif (description := harklet.find_board(board)).esp_idf:
        result = harklet.flash(model, description, drive=drive, probe=probe, port=port, cc=cc)
        _print_resource_usage(result.firmware)
        print_line(f"Wrote it to {result.destination}. It prints each of {format_truncated_list(model.labels, 20)}.")
        if sys.stdout.isatty() if monitor is None else monitor:
            run_idf(description, "monitor", port=port)
        return
    else:
        _flash_firmware(model, board, drive, probe, cc)
    if monitor is None and sys.stdout.isatty():
        try:
            port, monitor = port or find_port(harklet.find_board(board), is_restarting=True), True
        except HarkletError as error:
            print_messages(f"Not showing the words: {error}. Run `harklet monitor` to try again.")
    if monitor:
        _print_board_events(board, port, model, json=False)


def _flash_firmware(model: Model, board: str, drive: Path | None, probe: str | None, cc: str | None) -> None:
    result = harklet.flash(model, board, drive=drive, probe=probe, cc=cc)
    _print_resource_usage(result.firmware)
    if result.confirmed:
        words = format_truncated_list(model.labels, 20)
        print_line(f"Wrote it to {result.destination}. The LED lights for each of {words}.")
    else:
        cause = f"the image was copied to {result.destination}, but the drive didn't confirm that it was flashed"
        print_messages(create_warning(f"{cause}. `harklet monitor` shows which model the board runs."))


def run_monitor(
    board: BoardOption = None,
    port: PortOption = None,
    level: Annotated[
        bool, typer.Option("--level", description="Check the microphone instead, while you speak.")
    ] = False,
    json: JsonOption = False,
) -> None:
    """Show the words that a board recognizes, or check its microphone."""
    if not level:
        _print_board_events(board, port, None, json)
        return
    print_messages("Say a few words, with pauses, as you would to the device.")
    result = harklet.check_microphone(board, port)
    if json:
        print_json(result)
    else:
        print_line(f"Level {result.rms_dbfs:.0f} dBFS, peak {result.peak_dbfs:.0f} dBFS, offset {result.offset:+.0%}.")
    require(not result.problem, str(result.problem))


def _print_board_events(board: str | None, port: str | None, model: Model | None, json: bool) -> None:
    """Print what the board reports until Ctrl-C. If `model` is given, the board must be running it."""
    with suppress(KeyboardInterrupt), harklet.monitor(board, port, model=model) as monitor:
        handshake = monitor.greeting
        print_messages(f"{handshake.board} is listening with model {handshake.model}. Ctrl-C stops.")
        for item in monitor:
            if isinstance(item, harklet.Dropped):
                print_messages(create_warning(f"the board dropped {item.samples:,} samples, {item.total:,} in total"))
            elif isinstance(item, harklet.Teaching):  # The status of an enrollment on the board.
                print_messages(str(item))
            elif json:
                times = {"start": item.start / handshake.rate, "end": item.end / handshake.rate}
                fields = {"word": item.word, "confidence": item.confidence, **times}
                print_json(fields | get_event_details(item), one_line=True)
            else:
                seconds = item.end / handshake.rate
                print_line(f"{seconds:8.2f} {item.confidence:6}  {item.word}{format_event_details(item)}")
