"""Uploads a pack (a loadable vocabulary) to a board's flash over the serial port, without replacing its firmware."""

import struct

from harklet_boards.description import BoardLike
from harklet_boards.link import MAX_PAYLOAD_BYTES, FrameType, SerialLink
from harklet_boards.ports import connect_to_board
from harklet_codegen.pack import pack, parse_pack
from harklet_codegen.pack_check import find_exceeded_limits
from harklet_core.errors import HarkletError, require
from harklet_core.model import Model
from harklet_core.modelfile import compute_hash
from harklet_core.results import Result

_OFFSET = struct.Struct("<I")
_LIMITS_REPLY = struct.Struct("<2x4H")
"""A board that rejects a pack with KWS_NO_ROOM may follow the result with these limits."""
_LIMIT_NAMES = ("words", "states", "mixtures", "chains")
_CHUNK_BYTES = MAX_PAYLOAD_BYTES - _OFFSET.size
_REJECTION_REASONS: dict[int, str] = {
    Result.PACK_TOO_NEW: "its firmware is from an older version of Harklet",
    Result.PACK_OTHER_ENCODER: "its firmware has another encoder",
    Result.PACK_OTHER_KIND: "its firmware is for another kind of model",
    Result.NO_ROOM: "the pack exceeds a limit of its firmware",
    Result.PACK_OTHER_NUMBERS: "the pack changes the word IDs of its firmware, which `train --numbers` would preserve",
    Result.WRITE_FAILED: "the pack is too large for its store, or its flash is worn out",
}


def send_pack(model: Model, board: BoardLike | None = None, port: str | None = None) -> str:
    """Replace the vocabulary of a flashed board with that of `model`, and return the name of the serial port.

    The board stores the pack in flash. If it rejects the pack or loses power, its old vocabulary stays active.

    Args:
        model: A model with the same encoder as the board's firmware.
        board: The board type, or None for any built-in board.
        port: The serial port, or None to find it by its USB ID.

    Raises:
        HarkletError: The board does not respond, has no store, or rejects the pack.
    """
    with connect_to_board(board, port) as link:
        upload_pack(link, model)
        return link.transport.name


def upload_pack(link: SerialLink, model: Model) -> None:
    """Send the pack of `model` to the board on `link` and commit it. Raises HarkletError if the board rejects it."""
    content = pack(model)
    requests = [
        (FrameType.PACK_DATA, _OFFSET.pack(offset) + content[offset : offset + _CHUNK_BYTES])
        for offset in range(0, len(content), _CHUNK_BYTES)
    ]
    requests.append((FrameType.PACK_COMMIT, compute_hash(model).encode()))
    # A rejection is raised after this block. An exception within it would not wait for the board to resume recognition.
    with link.restore_recognition_on_exit():
        for frame_type, payload in requests:
            reply = link.send_request(frame_type, payload)
            if reply != bytes([Result.OK]):
                break
        else:
            return
    require(
        len(reply) in (1, _LIMITS_REPLY.size),
        f"the firmware on {link.transport.name} can't load packs: flash the whole model",
    )
    reason = _describe_rejection(reply, content)
    raise HarkletError(f"the board keeps its old vocabulary, since {reason}: flash the whole model")


def _describe_rejection(reply: bytes, content: bytes) -> str:
    """Return why a board that sent `reply` rejected the pack `content`."""
    reason = _REJECTION_REASONS.get(reply[0], "the pack arrived corrupted")
    if len(reply) == _LIMITS_REPLY.size:
        firmware_limits = dict(zip(_LIMIT_NAMES, _LIMITS_REPLY.unpack(reply), strict=True))
        if exceeded := find_exceeded_limits(parse_pack(content).limits, firmware_limits):
            return f"{reason} ({', '.join(exceeded.values())})"
    return reason
