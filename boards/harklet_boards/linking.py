"""Compiles a model's export, the shared application and a board's drivers, and links them into an ELF file."""

import tempfile
from pathlib import Path

from harklet_boards.description import COMMON_DIRECTORY, Board
from harklet_codegen.config import SPARE_WORDS, Loadable
from harklet_codegen.export import render_export
from harklet_core.files import read_text
from harklet_core.model import Model
from harklet_simulator.toolchain import build_cached, compile_c, find_core

APPLICATION_SOURCES = ("startup.c", "app.c", "console.c", "events.c", "link.c")
STORE_SOURCES = ("store.c",)
ENROLLMENT_SOURCES = ("buttons.c", "enrollment.c")
MIN_WORD_CAPACITY = 48
"""The firmware of a board with a store accepts packs of at least this many words."""
MAX_LINKER_SCRIPT_BYTES = 1 << 20
COMPILER_FLAGS = (
    "-O2",
    "-g0",
    "-ffunction-sections",
    "-fdata-sections",
    "-fno-unwind-tables",
    "-fno-asynchronous-unwind-tables",
)


def choose_loadable(model: Model, board: Board) -> Loadable | None:
    """Return the options for loading packs in the firmware of `model` on `board`, or None if it loads none.

    A pack is a loadable vocabulary, and needs a board with a store: a region of flash that is reserved for it. Phrase
    models are excluded, since the board prints the intent and slot names of its built-in model.
    """
    if not board.store or model.task == "phrases":
        return None
    max_words = None if len(model.words) + SPARE_WORDS > MIN_WORD_CAPACITY else MIN_WORD_CAPACITY
    return Loadable(max_words, teaches=board.store.buttons and model.is_teachable)


def link_program(model: Model, board: Board, cc: str | None = None) -> bytes:
    """Return the ELF file that runs `model` on `board`, without checking that it fits the board's memory.

    `cc` is a gcc-compatible command, or None for the bundled compiler. Raises HarkletError if the compiler fails.
    """
    loadable, core = choose_loadable(model, board), find_core(board.core)
    export_files = render_export(model, loadable=loadable)
    library = {Path(path).name: content.decode() for path, content in export_files.items() if path.startswith("src/")}
    table_flags = ['-DKWS_TABLE=__attribute__((section(".ram_tables")))'] if board.tables_in_ram else []
    library_object = build_cached(library, [*COMPILER_FLAGS, *table_flags, "-c", "kws.c"], ".o", core, cc)
    generated_files = library | {
        "config.h": _render_config_header(board, loadable),
        "link.ld": _render_linker_script(board),
    }
    # A linker that pages its output loads the ELF headers below the first section, where a bootloader may be.
    # zig doesn't accept --nmagic, but its linker omits the headers if they don't fit in a page.
    driver_flags = ["-nostartfiles", "-Wl,--nmagic"] if cc else ["-Wl,-z,max-page-size=4"]
    with tempfile.TemporaryDirectory() as directory_name:
        build_directory = Path(directory_name)
        for file_name, text in generated_files.items():
            (build_directory / file_name).write_bytes(text.encode())
        elf_path = build_directory / "program.elf"
        arguments: list[str | Path] = [*COMPILER_FLAGS, "-fno-unroll-loops"]
        arguments += ["-I", build_directory, "-I", COMMON_DIRECTORY]
        arguments += ["-Wl,--gc-sections", "-Wl,--entry=app_reset", *driver_flags, "-T", build_directory / "link.ld"]
        arguments += ["-o", elf_path, *_list_sources(board, loadable), library_object]
        compile_c(arguments, core, cc)
        return elf_path.read_bytes()


def _list_sources(board: Board, loadable: Loadable | None) -> list[Path]:
    common_names = [
        *APPLICATION_SOURCES,
        *(STORE_SOURCES if loadable else ()),
        *(ENROLLMENT_SOURCES if loadable and loadable.teaches else ()),
        *board.common,
    ]
    return [*(COMMON_DIRECTORY / name for name in common_names), *sorted(board.folder.glob("[!.]*.c"))]


def _render_config_header(board: Board, loadable: Loadable | None) -> str:
    """Return the text of config.h, which defines the BOARD_* macros."""
    macros = {
        "NAME": f'"{board.name}"',
        "HZ": f"{round(board.mhz * 1e6)}u",
        "BAUD": f"{board.baud}u",
        "BUFFER_SAMPLES": f"{board.buffer_samples}u",
        "STORE_SIZE": "0",
        "HAS_ENROLLMENT": "1" if loadable and loadable.teaches else "0",
    }
    if board.store and loadable:
        store_layout = {"START": board.store_start, "SIZE": board.store.size, "PAGE": board.store.page}
        macros |= {f"STORE_{name}": f"{value:#x}u" for name, value in store_layout.items()}
    if board.usb_id:
        vendor_id, product_id = board.usb_id.split(":")
        macros |= {"USB_VENDOR": f"0x{vendor_id}u", "USB_PRODUCT": f"0x{product_id}u"}
    return "".join(f"#define BOARD_{macro} {value}\n" for macro, value in macros.items())


def _render_linker_script(board: Board) -> str:
    """Return the memory regions, followed by the board's sections.ld or else the common one.

    The regions are oversized so that linking succeeds, and `build` can report by how much the firmware is too large.
    """
    board_script = board.folder / "sections.ld"
    script_path = board_script if board_script.exists() else COMMON_DIRECTORY / "sections.ld"
    return (
        f"MEMORY {{\n  FLASH : ORIGIN = {board.flash.start:#x}, LENGTH = 256M\n"
        f"  RAM : ORIGIN = {board.ram.start:#x}, LENGTH = 256M\n}}\n"
        f"stack_top = {board.ram.start + board.ram.size:#x};\n"
    ) + read_text(script_path, MAX_LINKER_SCRIPT_BYTES)
