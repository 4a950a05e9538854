"""Converts a linked ELF file to the image formats that are flashed: Intel HEX, raw binary and UF2."""

import io
import struct
import zlib

import bincopy
from elftools.elf.elffile import ELFFile

from harklet_boards.description import Board
from harklet_core.errors import require

BOOT_CODE_BYTES = 252
"""The RP2040's second-stage bootloader, without the CRC-32 that follows it."""
UF2_PAYLOAD_BYTES = 256
UF2_FLAG_FAMILY_ID_PRESENT = 0x2000
_UF2_BLOCK = struct.Struct("<8I476sI")
_UF2_START_MAGIC, _UF2_END_MAGIC = (0x0A324655, 0x9E5D5157), 0x0AB16F30
_BIT_REVERSAL_TABLE = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def get_image_suffixes(board: Board) -> list[str]:
    """Return the suffixes of the image files of `board`, without compiling anything."""
    if board.esp_idf:
        return ["elf", "bin"]
    return ["elf", "hex", "bin", *(["uf2"] if board.image.uf2_family else [])]


def build_image_files(elf: bytes, board: Board) -> dict[str, bytes]:
    """Return the program `elf` by file suffix: "elf", "hex", "bin" and, if `board` has a UF2 family ID, "uf2".

    Raises HarkletError if a segment of `elf` has bytes below `board.flash.start`, which a debug probe would write.
    """
    segments = ELFFile(io.BytesIO(elf)).iter_segments("PT_LOAD")
    lowest_address = min((segment["p_paddr"] for segment in segments if segment["p_filesz"]), default=board.flash.start)
    require(
        lowest_address >= board.flash.start,
        f"the program has bytes at {lowest_address:#x}, below flash.start = {board.flash.start:#x} of {board.name}. "
        "Its sections.ld must load every section into FLASH",
    )
    if board.image.boot_crc:
        elf = _insert_boot_crc(elf)
    memory = bincopy.BinFile()
    memory.add_elf(elf)
    memory.fill(b"\0")
    memory.execution_start_address = None  # A Cortex-M starts from its vector table.
    binary = bytes(memory.as_binary(board.flash.start))
    files = {"elf": elf, "hex": memory.as_ihex(16).encode(), "bin": binary}
    if board.image.uf2_family:
        files["uf2"] = _encode_uf2(binary, board.flash.start, board.image.uf2_family)
    return files


def read_symbols(elf: bytes) -> dict[str, int]:
    """Return the address of each symbol in the ELF file `elf`, by name."""
    tables = ELFFile(io.BytesIO(elf)).iter_sections("SHT_SYMTAB")
    return {symbol.name: symbol["st_value"] for table in tables for symbol in table.iter_symbols()}  # type: ignore[attr-defined]


def _insert_boot_crc(elf: bytes) -> bytes:
    """Return `elf` with the RP2040 boot ROM's checksum in the last 4 bytes of the section .boot."""
    section = ELFFile(io.BytesIO(elf)).get_section_by_name(".boot")
    require(
        section is not None and section["sh_size"] == BOOT_CODE_BYTES + 4 and section.data().endswith(bytes(4)),
        f"image.boot_crc requires a section .boot with 1 to {BOOT_CODE_BYTES} bytes of code",
    )
    assert section is not None
    crc_offset = section["sh_offset"] + BOOT_CODE_BYTES
    # The boot ROM's CRC-32 is zlib's with the bits of each byte reversed, and no final inversion.
    crc = zlib.crc32(section.data()[:BOOT_CODE_BYTES].translate(_BIT_REVERSAL_TABLE)) ^ 0xFFFFFFFF
    return elf[:crc_offset] + crc.to_bytes(4, "big").translate(_BIT_REVERSAL_TABLE) + elf[crc_offset + 4 :]


def _encode_uf2(binary: bytes, start_address: int, family_id: int) -> bytes:
    offsets = range(0, len(binary), UF2_PAYLOAD_BYTES)
    return b"".join(
        _UF2_BLOCK.pack(
            *_UF2_START_MAGIC,
            UF2_FLAG_FAMILY_ID_PRESENT,
            start_address + offset,
            UF2_PAYLOAD_BYTES,
            block_index,
            len(offsets),
            family_id,
            binary[offset : offset + UF2_PAYLOAD_BYTES],
            _UF2_END_MAGIC,
        )
        for block_index, offset in enumerate(offsets)
    )
