"""Streams a board's microphone to the host, for recording and for the level check."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from harklet_boards.description import BoardLike
from harklet_boards.i2s import capture_slots, diagnose_slots
from harklet_boards.link import REPLY_TIMEOUT_SECONDS, FrameType, LinkFrame, SerialLink
from harklet_boards.ports import connect_to_board
from harklet_core.audio import FULL_SCALE, Samples, compute_level_dbfs
from harklet_core.errors import require

MAX_CHECK_SECONDS = 60
# The limits of the level check are not fitted. tests/boards/test_microphone.py checks them on real speech.
MAX_IDLE_CODE_COUNT = 4  # An ADC with no signal toggles between a few codes.
MAX_CLIPPED_FRACTION = 0.002
MIN_LEVEL_RANGE_DB = 10  # Between the highest and the lowest level of 100 ms blocks.


class BoardMicrophone:
    """An endless iterator over blocks of raw samples from the board on `link`, at `rate` Hz.

    Read it continuously: it raises HarkletError if a sample is lost, or if no audio arrives.
    """

    def __init__(self, link: SerialLink) -> None:
        self.rate = link.handshake.rate
        self._link = link
        self._position = 0
        link.send_request(FrameType.STREAM)

    def __iter__(self) -> Iterator[Samples]:
        return self

    def __next__(self) -> Samples:
        port_name = self._link.transport.name
        while True:
            message = self._link.receive_message(REPLY_TIMEOUT_SECONDS)
            if isinstance(message, LinkFrame) and message.type == FrameType.MICROPHONE:
                break
            require(message is not None, f"the board on {port_name} sends no audio")
        lost_count = (struct.unpack_from("<I", message.payload)[0] - self._position) % (1 << 32)
        require(
            not lost_count,
            f"{lost_count:,} samples from {port_name} were lost: the serial link is too slow, or its wiring is loose",
        )
        block = np.frombuffer(message.payload, "<i2", offset=4).astype(np.int16)
        self._position += len(block)
        return block

    def read(self, seconds: float) -> Samples:
        """Return the next samples: at least `seconds` of audio, rounded up to whole blocks."""
        end_position = self._position + seconds * self.rate
        blocks = [next(self)]
        while self._position < end_position:
            blocks.append(next(self))
        return np.concatenate(blocks)


@dataclass(frozen=True)
class Level:
    """The result of a microphone check.

    Attributes:
        rms_dbfs: The RMS level, in dBFS.
        peak_dbfs: The peak level without the DC offset, in dBFS.
        offset: The DC offset, as a fraction of full scale.
        clipped: The fraction of samples that are clipped.
        problem: A description of the error with a hint, or None if the microphone works.
    """

    rms_dbfs: float
    peak_dbfs: float
    offset: float
    clipped: float
    problem: str | None


@contextmanager
def open_microphone(board: BoardLike | None = None, port: str | None = None) -> Iterator[BoardMicrophone]:
    """Return a context manager for the microphone of a board that runs Harklet's firmware, at its model's rate.

    `board` and `port`, and the errors, are those of `connect_to_board`.
    """
    with connect_to_board(board, port) as link, link.restore_recognition_on_exit():
        yield BoardMicrophone(link)


def check_microphone(board: BoardLike | None = None, port: str | None = None, *, seconds: float = 4) -> Level:
    """Record a board's microphone while someone speaks, and return its level and any problem.

    Args:
        board: The board type, or None for any built-in board.
        port: The serial port, or None to find it by its USB ID.
        seconds: The duration of the recording, up to 60.

    Raises:
        HarkletError: `seconds` is out of range, the board does not respond, or samples are lost.
    """
    require(0 < seconds <= MAX_CHECK_SECONDS, f"seconds must be above 0 and at most {MAX_CHECK_SECONDS}, got {seconds}")
    with connect_to_board(board, port) as link:
        return check_microphone_on_link(link, seconds)


def check_microphone_on_link(link: SerialLink, seconds: float) -> Level:
    """Return the level of `seconds` of audio from the board on `link`. An I2S error has priority over others."""
    with link.restore_recognition_on_exit():
        level = measure_level(BoardMicrophone(link).read(seconds), link.handshake.rate)
    slots = capture_slots(link)
    return replace(level, problem=diagnose_slots(slots) or level.problem) if slots.size else level


def measure_level(samples: Samples, rate: int) -> Level:
    """Return the level of raw `samples` at `rate` Hz, which should contain speech. Raises HarkletError if empty."""
    require(len(samples), "there are no samples to measure")
    audio = samples / FULL_SCALE
    offset, peak_to_peak = float(audio.mean()), float(np.ptp(audio))
    peak_dbfs = float(20 * np.log10(max(np.abs(audio - offset).max(), 1e-5)))
    # An amplifier may clip well inside the ADC's range, so count the samples near the observed minimum and maximum.
    is_extreme = (audio >= audio.max() - peak_to_peak / 100) | (audio <= audio.min() + peak_to_peak / 100)
    clipped_fraction = float(is_extreme.mean()) if peak_to_peak > 0.25 else 0.0
    block_levels = [compute_level_dbfs(block) for block in np.array_split(samples, max(1, len(samples) * 10 // rate))]
    problem = None
    if abs(offset) > 0.9:
        rail = "the supply" if offset > 0 else "ground"
        problem = f"the input is stuck at {rail}: the microphone is disconnected or has no bias"
    elif len(np.unique(samples)) <= MAX_IDLE_CODE_COUNT:
        problem = "the microphone has no signal: the input is constant. Check its supply and its wiring"
    elif clipped_fraction > MAX_CLIPPED_FRACTION:
        problem = f"the microphone is clipping, in {clipped_fraction:.1%} of the samples: lower its gain, or move away"
    elif max(block_levels) - min(block_levels) < MIN_LEVEL_RANGE_DB:
        problem = (
            f"no signal was {MIN_LEVEL_RANGE_DB} dB above the noise floor: "
            "if you spoke, raise the microphone's gain or check its wiring"
        )
    return Level(compute_level_dbfs(samples), peak_dbfs, offset, clipped_fraction, problem)
