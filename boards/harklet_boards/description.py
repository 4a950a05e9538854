"""The schema of board.toml, and the lookup of boards. A board is a directory with that file and its C drivers."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from harklet_core.errors import HarkletError, require
from harklet_core.files import read_text
from harklet_simulator.toolchain import find_core

BUILT_IN_DIRECTORY = Path(__file__).parent
COMMON_DIRECTORY = BUILT_IN_DIRECTORY / "common"
DESCRIPTION_FILE_NAME = "board.toml"
MAX_DESCRIPTION_BYTES = 16384
SAMPLE_RATES = (16000, 8000)

# Upper bounds on the memory that the application and the drivers use, in addition to the recognizer and the audio
# queue. They are round numbers that no script fits. tests/boards/test_chips.py checks them for each physical board.
APP_FLASH_BYTES, APP_RAM_BYTES, APP_STACK_BYTES = 4096, 1280, 512
USB_FLASH_BYTES, USB_RAM_BYTES = 2560, 5120  # Added for a board with native USB.
STORE_FLASH_BYTES, STORE_RAM_BYTES = 8192, 16384  # Added for pack loading, enrollment, and capacity for more words.
# Reserved for ESP-IDF itself and the DMA blocks. They are estimates, which no build has checked.
ESP_IDF_FLASH_BYTES, ESP_IDF_RAM_BYTES = 256 * 1024, 48 * 1024
RECOGNITION_BATCH_SAMPLES = 64  # As in common/app.c: the main loop sleeps until this many samples are queued.

_Uint32 = Annotated[int, Meta(ge=0, lt=1 << 32)]


class _TomlTable(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class MemoryRegion(_TomlTable, frozen=True):
    """`size` bytes from the address `start`."""

    start: _Uint32
    size: Annotated[int, Meta(gt=0, le=1 << 28)]


class StoreConfig(_TomlTable, frozen=True):
    """Storage for packs (loadable vocabularies) in the last `size` bytes of flash, erased in units of `page` bytes.

    With `buttons`, the user can enroll words on the board.
    """

    size: Annotated[int, Meta(gt=0)]
    page: Annotated[int, Meta(ge=64, multiple_of=4)]
    buttons: bool = False


class ImageConfig(_TomlTable, frozen=True):
    """The `format` of the file that is flashed, and the family ID of a UF2 file.

    With `boot_crc`, the first 256 bytes end with the checksum that the RP2040's boot ROM requires.
    """

    format: Literal["elf", "hex", "bin", "uf2"] = "elf"
    uf2_family: _Uint32 | None = None
    boot_crc: bool = False


class DriveConfig(_TomlTable, frozen=True):
    """A USB drive that flashes the image copied to it.

    It is identified by a `file` whose text matches the regular expression `pattern`. `advice` is the hint that is
    shown when no such drive is mounted.
    """

    file: str
    pattern: str
    advice: str


class ProbeConfig(_TomlTable, frozen=True):
    """Flashing with pyOCD: its `target` name, and a regular expression for the start of a suitable probe's ID.

    With `page_size`, in bytes, the target's flash algorithm runs on this board's memory map.
    """

    target: str
    id_pattern: str = ""
    page_size: Annotated[int, Meta(gt=0)] | None = None


class EspIdfConfig(_TomlTable, frozen=True):
    """Building and flashing with ESP-IDF: its `target` name, and a file of Kconfig `defaults`.

    That file is in the board's directory, or else in the export's ESP-IDF project.
    """

    target: Annotated[str, Meta(pattern=r"^esp32\w*\Z")]
    defaults: Annotated[str, Meta(pattern=r"^\w[\w.-]*\Z")] | None = None


class PowerConfig(_TomlTable, frozen=True):
    """The chip's typical supply current in mA while the core runs, and while it sleeps with the audio input running.

    `source` names the data sheet and the conditions of these figures.
    """

    active_ma: Annotated[float, Meta(gt=0, le=1e4)]
    idle_ma: Annotated[float, Meta(ge=0, le=1e4)]
    source: str


@dataclass(frozen=True)
class BoardBudget:
    """The resources of a board that are available to the recognizer.

    `flash` and `ram` are in bytes, and `ram` includes the recognizer's stack. `buffer_samples` is how far recognition
    may lag behind the microphone before samples are dropped.
    """

    core: str
    mhz: float
    flash: int
    ram: int
    buffer_samples: int


class Board(_TomlTable, frozen=True):
    """The content of a board.toml, whose keys docs/porting.md defines. `folder` is the directory that contains it."""

    folder: Path
    title: str
    chip: str
    core: str
    mhz: Annotated[float, Meta(gt=0, le=4000)]
    flash: MemoryRegion
    ram: MemoryRegion
    wiring: str
    cpu_share: Annotated[float, Meta(gt=0, le=1)] = 1.0
    tables_in_ram: bool = False
    common: tuple[str, ...] = ()
    buffer_samples: Annotated[int, Meta(ge=256, le=1 << 20)] = 4096
    adc_bits: dict[int, Annotated[int, Meta(ge=1, le=32)]] = {}
    microphones: Literal[1, 2] = 1
    baud: Annotated[int, Meta(gt=0, le=100_000_000)] = 460800
    usb_id: Annotated[str, Meta(pattern="^[0-9a-fA-F]{4}:[0-9a-fA-F]{4}$")] | None = None
    serial_adapter: bool = False
    store: StoreConfig | None = None
    image: ImageConfig = ImageConfig()
    drive: DriveConfig | None = None
    probe: ProbeConfig | None = None
    esp_idf: EspIdfConfig | None = None
    power: PowerConfig | None = None
    qemu: Annotated[str, Meta(pattern=r"^qemu-system-\w+( [\w=,.-]+)*$")] | None = None

    def __post_init__(self) -> None:
        find_core(self.core)
        common_names = {path.name for path in COMMON_DIRECTORY.glob("*.c")}
        for name in self.common:
            require(name in common_names, f"common must list C files of {COMMON_DIRECTORY}, got '{name}'")
        for pattern in (self.drive.pattern if self.drive else "", self.probe.id_pattern if self.probe else ""):
            re.compile(pattern)
        require(
            set(self.adc_bits) <= set(SAMPLE_RATES),
            f"the keys of adc_bits must be 16000 or 8000, got {', '.join(map(str, self.adc_bits))}",
        )
        require(self.image.format != "uf2" or self.image.uf2_family, "image.format = 'uf2' requires image.uf2_family")
        require(self.usb_id or not self.has_own_usb, "'usb.c' in common requires usb_id")
        if power := self.power:
            require(
                power.idle_ma <= power.active_ma,
                f"power.idle_ma must be at most power.active_ma = {power.active_ma:g}, got {power.idle_ma:g}",
            )
        if store := self.store:
            is_page_aligned = store.size % (2 * store.page) == self.store_start % store.page == 0
            require(
                is_page_aligned and store.size < self.flash.size,
                f"store.size must be an even number of pages of {store.page} bytes, less than flash.size, and start on "
                f"a page boundary, got {store.size}",
            )

    @property
    def store_start(self) -> int:
        """The address of the store, or of the end of flash if there is none. The program must end below it."""
        return self.flash.start + self.flash.size - (self.store.size if self.store else 0)

    @property
    def name(self) -> str:
        """The directory's name, reduced to ASCII letters, digits, "_" and "-"."""
        return re.sub(r"[^A-Za-z0-9_-]+", "-", self.folder.name).strip("-") or "board"

    @property
    def has_microphone(self) -> bool:
        """Whether the board samples audio itself."""
        return bool(self.adc_bits)

    @property
    def has_own_usb(self) -> bool:
        """Whether the board has native USB: the firmware is the serial port, which disappears during a restart."""
        return "usb.c" in self.common

    @property
    def is_emulated(self) -> bool:
        """Whether the board exists only in QEMU."""
        return bool(self.qemu) and not (self.drive or self.probe)

    @property
    def sample_rates(self) -> tuple[int, ...]:
        """The supported sample rates in Hz, highest first."""
        return tuple(sorted(self.adc_bits, reverse=True)) or SAMPLE_RATES

    @property
    def budget(self) -> BoardBudget:
        """The resources that remain for the recognizer after the application, the drivers and the audio queue."""
        flash_bytes = self.flash.size - APP_FLASH_BYTES
        ram_bytes = self.ram.size - APP_RAM_BYTES - APP_STACK_BYTES - 2 * self.buffer_samples
        if self.has_own_usb:
            flash_bytes -= USB_FLASH_BYTES
            ram_bytes -= USB_RAM_BYTES
        if self.store:
            flash_bytes -= self.store.size + STORE_FLASH_BYTES
            ram_bytes -= STORE_RAM_BYTES
        if self.esp_idf:
            flash_bytes -= ESP_IDF_FLASH_BYTES
            ram_bytes -= ESP_IDF_RAM_BYTES
        if self.tables_in_ram:
            flash_bytes = min(flash_bytes, ram_bytes * 3 // 4)
            ram_bytes -= flash_bytes
        buffer_samples = self.buffer_samples - RECOGNITION_BATCH_SAMPLES
        return BoardBudget(self.core, self.mhz * self.cpu_share, flash_bytes, ram_bytes, buffer_samples)


BoardLike = Board | str | Path
"""A Board, the name of a built-in board, or a directory with a board.toml."""


def list_boards() -> list[Board]:
    """Return the built-in boards."""
    return [_load_board(path.parent) for path in sorted(BUILT_IN_DIRECTORY.glob(f"*/{DESCRIPTION_FILE_NAME}"))]


def find_board(board: BoardLike) -> Board:
    """Return the built-in board with the name `board`, or else the board in that directory.

    Letter case, "-" and "_" in a name are ignored, so "esp32s3" is "esp32-s3".
    A Board is returned unchanged. Raises HarkletError if there is no such board, or if its board.toml is invalid.
    """
    if isinstance(board, Board):
        return board
    built_in_boards = {built_in.name: built_in for built_in in list_boards()}
    for name, built_in in built_in_boards.items():
        if isinstance(board, str) and re.sub("[-_]", "", board.lower()) == name.replace("-", ""):
            return built_in
    require(
        (Path(board) / DESCRIPTION_FILE_NAME).is_file(),
        f"'{board}' is neither a board ({', '.join(built_in_boards)}) nor a directory with a {DESCRIPTION_FILE_NAME}",
    )
    return _load_board(Path(board))


def _load_board(directory: Path) -> Board:
    path = directory / DESCRIPTION_FILE_NAME
    text = read_text(path, MAX_DESCRIPTION_BYTES)
    try:
        table = msgspec.toml.decode(text) | {"folder": directory.resolve()}
        return msgspec.convert(table, Board, str_keys=True)
    except (ValueError, HarkletError) as error:
        raise HarkletError(f"{path}: {error}") from error
    except re.error as error:
        raise HarkletError(f"{path}: {error.pattern!r} is not a regular expression: {error}") from error
    except RecursionError as error:
        raise HarkletError(f"{path}: nested too deeply") from error
