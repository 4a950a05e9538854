"""Comparing the size of an audio file with the size that its headers declare. FFmpeg doesn't report a mismatch."""

import os
import re
import struct
from dataclasses import dataclass
from typing import BinaryIO, Literal

MIN_PLACEHOLDER_BYTES = 0x7F000000
"""A recorder that writes to a pipe can't know the size, and declares at least this one."""
MAX_CHUNKS = 1000
MAX_OGG_PAGE_BYTES = 27 + 255 + 255 * 255
OGG_END_OF_STREAM = 4

LengthStatus = Literal["as declared", "shorter", "longer", "concatenated"]


@dataclass(frozen=True)
class _ChunkLayout:
    """The layout of a format that is a series of chunks, each with a `header` of an ID and a size."""

    first_offset: int
    header: struct.Struct
    audio_chunk_id: bytes
    alignment: int
    size_includes_header: bool = False


_LAYOUT_BY_SIGNATURE = {
    b"RIFF": _ChunkLayout(12, struct.Struct("<4sI"), b"data", 2),
    b"RF64": _ChunkLayout(12, struct.Struct("<4sI"), b"data", 2),
    b"FORM": _ChunkLayout(12, struct.Struct(">4sI"), b"SSND", 2),
    b"caff": _ChunkLayout(8, struct.Struct(">4sQ"), b"data", 1),
    b"riff": _ChunkLayout(40, struct.Struct("<4s12xQ"), b"data", 8, size_includes_header=True),
}


def check_audio_length(file: BinaryIO, signature: bytes) -> LengthStatus:
    """Return how the audio in `file`, whose first four bytes are `signature`, compares with its headers.

    It is "shorter" if truncated, "longer" if the recorder stopped before it updated the header, and "concatenated" if
    another file follows it. Formats other than WAV, AIFF, CAF, Wave64, Ogg and MP3 are always "as declared".
    """
    file_size = file.seek(0, os.SEEK_END)
    if signature == b"OggS":
        return "as declared" if _has_final_ogg_page(file, file_size) else "shorter"
    if signature.startswith((b"ID3", b"\xff")):
        return "shorter" if file_size < _read_mp3_byte_count(file) else "as declared"
    if not (layout := _LAYOUT_BY_SIGNATURE.get(signature)):
        return "as declared"
    offset = layout.first_offset
    for _ in range(MAX_CHUNKS):
        if not (chunk := _read_chunk_header(file, layout, offset, file_size)):
            break
        chunk_id, end = chunk
        if signature == b"RF64" and chunk_id == layout.audio_chunk_id:  # The leading ds64 chunk has the actual size.
            file.seek(28)
            end = offset + layout.header.size + int.from_bytes(file.read(8), "little")
        offset = end + -end % layout.alignment
        if chunk_id == layout.audio_chunk_id:
            if end > file_size:
                return "shorter" if end < MIN_PLACEHOLDER_BYTES else "as declared"
            if (next_chunk := _read_chunk_header(file, layout, offset, file_size)) and next_chunk[0] == signature:
                return "concatenated"
            # Some writers omit the padding.
            has_ended = any(_is_metadata(file, layout, candidate, file_size) for candidate in (offset, end))
            return "as declared" if has_ended else "longer"
    return "as declared"


def _read_chunk_header(file: BinaryIO, layout: _ChunkLayout, offset: int, file_size: int) -> tuple[bytes, int] | None:
    """Return the ID and the end offset of the chunk at `offset`, or None if the file ends within its header."""
    if offset + layout.header.size > file_size:
        return None
    file.seek(offset)
    chunk_id, size = layout.header.unpack(file.read(layout.header.size))
    return chunk_id, offset + size + (0 if layout.size_includes_header else layout.header.size)


def _is_metadata(file: BinaryIO, layout: _ChunkLayout, offset: int, file_size: int) -> bool:
    """Return whether `offset` is the start of a chunk or a tag, or the end of the file, and so not more samples."""
    if not (chunk := _read_chunk_header(file, layout, offset, file_size)):
        return True
    chunk_id, end = chunk
    is_valid_chunk = bool(re.fullmatch(rb"[ -~]{4}", chunk_id)) and end <= file_size
    return is_valid_chunk or chunk_id.startswith((b"ID3", b"TAG", b"APET", b"LIST"))


def _read_mp3_byte_count(file: BinaryIO) -> int:
    """Return the size of the stream from the Xing header in its first frame, or 0 if it has none."""
    file.seek(0)
    id3_header, offset = file.read(10), 0
    if id3_header.startswith(b"ID3"):  # The tag's size is in four bytes of seven bits each.
        offset = 10 + sum(byte << 7 * index for index, byte in enumerate(reversed(id3_header[6:])))
    file.seek(offset)
    # The flags must declare a frame count and a byte count, which follow in that order.
    match = re.search(rb"(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f].{4}(.{4})", file.read(64), re.DOTALL)
    return int.from_bytes(match[1]) if match else 0


def _has_final_ogg_page(file: BinaryIO, file_size: int) -> bool:
    """Return whether the last page is complete and has the end-of-stream flag.

    By RFC 3533, a page has its flags at byte 5, its segment count at byte 26, and then the size of each segment.
    """
    file.seek(max(0, file_size - MAX_OGG_PAGE_BYTES))
    last_bytes = file.read()
    page = last_bytes[last_bytes.rfind(b"OggS\0") :]
    if len(page) < 27:
        return False
    header_size = 27 + page[26]
    return bool(page[5] & OGG_END_OF_STREAM) and len(page) >= header_size + sum(page[27:header_size])
