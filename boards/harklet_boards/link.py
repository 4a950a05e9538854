"""The host's side of the serial protocol. common/link.h defines the frame format and the board's side."""

import binascii
import re
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import IntEnum
from typing import Protocol

from harklet_core.errors import HarkletError, require

PROTOCOL_VERSION = 1
SYNC_BYTE = b"\xc0"
MAX_PAYLOAD_SAMPLES = 256
MAX_PAYLOAD_BYTES = 2 * MAX_PAYLOAD_SAMPLES
MAX_LINE_BYTES = 4096
MAX_ATTEMPTS = 6
HANDSHAKE_TIMEOUT_SECONDS, REPLY_TIMEOUT_SECONDS = 0.5, 2.0

_HEADER = struct.Struct("<BBH")
_DELIMITER = re.compile(SYNC_BYTE + b"|\n")
_HANDSHAKE_LINE = re.compile(r"harklet link=(\d{1,4})(?: board=(\S+) rate=(\d{1,6}) model=(\w+))?")
_RESYNC_PADDING = bytes(2 * MAX_PAYLOAD_BYTES)  # Completes any truncated frame in the board's receive buffer.


class FrameType(IntEnum):
    """The type byte of a frame, as in common/link.h. The host sends the first group, and the board the second."""

    HELLO, LISTEN, STREAM, I2S_CAPTURE, BEGIN, AUDIO, END, PACK_DATA, PACK_COMMIT = b"HLSWBAEPK"
    REPLY, OVERFLOW, MICROPHONE = b"rom"


_BOARD_FRAME_TYPES = (FrameType.REPLY, FrameType.OVERFLOW, FrameType.MICROPHONE)


class HandshakeTimeoutError(HarkletError):
    """No Harklet firmware replied to the handshake."""


class Transport(Protocol):
    """A byte stream to and from a board. `name` identifies it in messages."""

    name: str

    def write(self, data: bytes) -> None:
        """Send `data` to the board."""

    def read(self) -> bytes:
        """Return the bytes received so far, or b"" if none arrive within a short timeout."""


@dataclass(frozen=True)
class LinkFrame:
    """One frame of the protocol. `type` is a FrameType, and `sequence` is from 0 to 255."""

    type: int
    sequence: int
    payload: bytes = b""

    def encode(self) -> bytes:
        """Return the frame as it is transmitted, with its sync byte and CRC."""
        body = _HEADER.pack(self.type, self.sequence, len(self.payload)) + self.payload
        return SYNC_BYTE + body + binascii.crc_hqx(body, 0xFFFF).to_bytes(2, "big")


@dataclass(frozen=True)
class HandshakeResponse:
    """The firmware's identity: the name of the `board`, the sample `rate` in Hz, and the hash of its `model`."""

    board: str
    rate: int
    model: str


class FrameDecoder:
    """Splits a board's output into frames and text lines, and skips corrupt frames. Append input to `buffer`."""

    def __init__(self) -> None:
        self.buffer = bytearray()

    def pop_message(self) -> LinkFrame | str | None:
        """Remove and return the next frame or line, or return None if `buffer` holds no complete one."""
        while delimiter := _DELIMITER.search(self.buffer):
            if delimiter[0] != SYNC_BYTE:
                line = self.buffer[: delimiter.start()].decode(errors="replace").removesuffix("\r")
                del self.buffer[: delimiter.end()]
                return line
            del self.buffer[: delimiter.start()]
            if len(self.buffer) <= _HEADER.size:
                return None
            frame_type, sequence, payload_size = _HEADER.unpack_from(self.buffer, 1)
            if frame_type in _BOARD_FRAME_TYPES and payload_size <= MAX_PAYLOAD_BYTES:
                frame = LinkFrame(frame_type, sequence, bytes(self.buffer[1 + _HEADER.size :][:payload_size]))
                frame_size = 1 + _HEADER.size + payload_size + 2
                if len(self.buffer) < frame_size:
                    return None
                if self.buffer.startswith(frame.encode()):  # This compares the CRC.
                    del self.buffer[:frame_size]
                    return frame
            del self.buffer[0]
        del self.buffer[:-MAX_LINE_BYTES]
        return None


class SerialLink:
    """A stop-and-wait connection to a board: each request waits for its reply, which provides flow control."""

    def __init__(
        self, transport: Transport, *, timeout_scale: int = 1, clock: Callable[[], float] = time.monotonic
    ) -> None:
        """Perform the handshake over `transport`, and store the board's response in `handshake`.

        `timeout_scale` multiplies every reply timeout, and `clock` returns the time in seconds. Raises
        HandshakeTimeoutError if nothing replies, and HarkletError if the protocol version differs.
        """
        self.transport = transport
        self._timeout_scale = timeout_scale
        self._clock = clock
        self._decoder = FrameDecoder()
        self._sequence = 0
        match = _HANDSHAKE_LINE.match(self.send_request(FrameType.HELLO).decode(errors="replace"))
        if not match or int(match[1]) != PROTOCOL_VERSION or not match[2]:
            raise HarkletError(f"the firmware on {transport.name} is from another version of Harklet: flash it again")
        self.handshake = HandshakeResponse(match[2], int(match[3]), match[4])

    def send_request(self, frame_type: FrameType, payload: bytes = b"") -> bytes:
        """Send a frame of `frame_type` with `payload`, and return the payload of the reply.

        After a timeout it is retransmitted, but the board executes it only once. Raises HarkletError if MAX_ATTEMPTS
        get no reply, if the board restarts, or if the reply overflows.
        """
        frame = self._encode_request(frame_type, payload)
        is_handshake, name = frame_type == FrameType.HELLO, self.transport.name
        timeout_seconds = self._timeout_scale * (HANDSHAKE_TIMEOUT_SECONDS if is_handshake else REPLY_TIMEOUT_SECONDS)
        for attempt in range(MAX_ATTEMPTS):
            self.transport.write(_RESYNC_PADDING + frame if attempt else frame)
            deadline = self._clock() + timeout_seconds
            while (message := self.receive_message(deadline - self._clock())) is not None:
                if isinstance(message, str):
                    require(is_handshake or not _HANDSHAKE_LINE.search(message), f"the board on {name} restarted")
                elif message.sequence == self._sequence and message.type != FrameType.MICROPHONE:
                    require(message.type == FrameType.REPLY, f"the board on {name} had too many events for one reply")
                    return message.payload
            self._decoder = FrameDecoder()
        if is_handshake:
            raise HandshakeTimeoutError(f"no Harklet firmware responds on {name}: flash it, and check the wiring")
        raise HarkletError(f"the board on {name} stopped responding")

    def receive_message(self, timeout_seconds: float) -> LinkFrame | str | None:
        """Return the next frame or text line, or None if there is none within `timeout_seconds`."""
        deadline = self._clock() + timeout_seconds
        while (message := self._decoder.pop_message()) is None and self._clock() < deadline:
            self._decoder.buffer += self.transport.read()
        return message

    @contextmanager
    def restore_recognition_on_exit(self) -> Iterator[None]:
        """Return a context manager after which the board recognizes its microphone again, even on an exception."""
        try:
            yield
        except BaseException:
            with suppress(HarkletError):  # The board may be disconnected, so don't wait for the reply.
                self.transport.write(_RESYNC_PADDING + self._encode_request(FrameType.LISTEN))
            raise
        self.send_request(FrameType.LISTEN)

    def _encode_request(self, frame_type: FrameType, payload: bytes = b"") -> bytes:
        """Return a frame with a new sequence number, which tells the board that it is not a retransmission."""
        self._sequence = (self._sequence + 1) % 256
        return LinkFrame(frame_type, self._sequence, payload).encode()
