"""Runs a board's recognizer on audio that the host sends, so that its events can be compared with the host's."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager

from harklet_boards.building import build
from harklet_boards.description import BoardLike, find_board
from harklet_boards.link import MAX_PAYLOAD_SAMPLES, FrameType, SerialLink
from harklet_boards.ports import connect_to_board
from harklet_boards.qemu import QEMU_PORT_NAME, boot_in_qemu
from harklet_core.audio import Samples
from harklet_core.errors import require
from harklet_core.events import Event
from harklet_core.model import Model
from harklet_core.modelfile import compute_hash
from harklet_core.semantics import EMPTY_SEMANTICS, MAX_SLOTS, NO_INTENT, NO_VALUE

_RECORD = struct.Struct("<HhII")
"""The code, confidence, start and end of one record in a reply. common/events.c defines the codes."""
_CODE_PHRASE_CONTINUES, _CODE_INTENT, _CODE_DIRECTION = 0x4000, 0x2000, 0x3000


class BoardRecognizer:
    """The recognizer of the board on `link`. Raises HarkletError if the board doesn't run `model`."""

    def __init__(self, model: Model, link: SerialLink) -> None:
        require_flashed_model(link, model)
        self.name = f"{link.handshake.board} on {link.transport.name}"
        self._words, self._semantics = model.words, model.meanings or EMPTY_SEMANTICS
        self._link = link

    def recognize(self, samples: Samples, threshold: int = 0) -> list[Event]:
        """Reset the recognizer, send it `samples`, and return the events whose confidence is at least `threshold`.

        The events have no grammar tags, since a board doesn't send them.
        """
        replies = [self._link.send_request(FrameType.BEGIN, struct.pack("<h", threshold))]
        pcm = samples.ravel().astype("<i2")
        for start in range(0, len(pcm), MAX_PAYLOAD_SAMPLES):
            replies.append(self._link.send_request(FrameType.AUDIO, pcm[start : start + MAX_PAYLOAD_SAMPLES].tobytes()))
        replies.append(self._link.send_request(FrameType.END))
        return list(self._parse_events(b"".join(replies)))

    def _parse_events(self, records: bytes) -> Iterator[Event]:
        """Yield an event for each word record. Records of an intent, a slot or a direction precede their words."""
        intent_and_slots, direction = [NO_INTENT] + [NO_VALUE] * MAX_SLOTS, None
        for code, confidence, start, end in _RECORD.iter_unpack(records):
            if code == _CODE_DIRECTION:
                direction = confidence
            elif 0 <= code - _CODE_INTENT < len(intent_and_slots):
                intent_and_slots[code - _CODE_INTENT] = start - (start >> 31 << 32)  # Reinterpreted as int32.
            else:
                phrase_continues, word_id = divmod(code, _CODE_PHRASE_CONTINUES)
                require(
                    word_id < len(self._words),
                    f"{self.name} reported word ID {word_id}, but the model has {len(self._words)} words",
                )
                intent, slots = self._semantics.decode_values(intent_and_slots[0], intent_and_slots[1:])
                ends_phrase = not phrase_continues
                yield Event(self._words[word_id], confidence, start, end, ends_phrase, (), intent, slots, direction)
                if ends_phrase:
                    intent_and_slots = [NO_INTENT] + [NO_VALUE] * MAX_SLOTS


def require_flashed_model(link: SerialLink, model: Model) -> None:
    """Raise HarkletError unless the board on `link` reports the hash of `model`."""
    actual_hash, expected_hash = link.handshake.model, compute_hash(model)
    require(
        actual_hash == expected_hash,
        f"the board on {link.transport.name} runs model {actual_hash}, not {expected_hash}: flash it",
    )


@contextmanager
def open_board(model: Model, board: BoardLike, port: str | None = None) -> Iterator[BoardRecognizer]:
    """Return a context manager for the recognizer on a board. On exit, the board recognizes its microphone again.

    Args:
        model: The model that the board was flashed with.
        board: A Board, the name of a built-in board, or a directory with a board.toml.
        port: The serial port, or None to find it by its USB ID. With "qemu", or with None for an emulated board, the
            firmware is built and run in QEMU.

    Raises:
        HarkletError: The board does not respond or runs another model, or the build or QEMU fails.
    """
    board = find_board(board)
    use_qemu = port == QEMU_PORT_NAME or (board.is_emulated and port is None)
    with boot_in_qemu(board, build(model, board).files["elf"]) if use_qemu else connect_to_board(board, port) as link:
        recognizer = BoardRecognizer(model, link)
        with link.restore_recognition_on_exit():
            yield recognizer
