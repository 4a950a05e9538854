"""Readers of the image formats, written from their specifications and not from Harklet's writers."""

import io
import struct

from intelhex import IntelHex


def read_hex(content):
    """Return the start address and the bytes. intelhex checks each record's length, type and checksum."""
    memory = IntelHex(io.StringIO(content.decode("ascii")))
    assert len(memory.segments()) == 1 and content.endswith(b":00000001FF\n")
    return memory.minaddr(), memory.tobinstr()


def read_elf_segments(content):
    """Return the load address and the bytes of each segment that a probe writes, as pyOCD selects them."""
    (table_offset,), (entry_size, entry_count) = (
        struct.unpack_from("<I", content, 28),
        struct.unpack_from("<2H", content, 42),
    )
    entries = (struct.unpack_from("<5I", content, table_offset + index * entry_size) for index in range(entry_count))
    return [
        (address, content[offset : offset + size])
        for segment_type, offset, _, address, size in entries
        if segment_type == 1 and size
    ]


def read_uf2(content):
    """Return the start address and the bytes. Assert the rules of UF2, and the RP2040 boot ROM's stricter ones."""
    assert len(content) % 512 == 0
    blocks = [content[offset : offset + 512] for offset in range(0, len(content), 512)]
    start = int.from_bytes(blocks[0][12:16], "little")
    for block_index, block in enumerate(blocks):
        assert block[:8] == b"UF2\n\x57\x51\x5d\x9e" and block[508:] == b"\x30\x6f\xb1\x0a"
        flags, address, size, index, total, family = struct.unpack_from("<5I4s", block, 8)
        assert (flags, family, size) == (0x2000, blocks[0][28:32], 256)
        assert (address, index, total) == (start + 256 * block_index, block_index, len(blocks)) and address % 256 == 0
        assert not any(block[32 + size : 508])
    return start, b"".join(block[32:288] for block in blocks)
