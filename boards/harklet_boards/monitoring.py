"""Parses the text lines that a board prints while it recognizes its microphone's audio."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from harklet_boards.description import BoardLike
from harklet_boards.link import FrameType, SerialLink
from harklet_boards.ports import connect_to_board
from harklet_boards.recognizer import require_flashed_model
from harklet_core.events import Event, SlotValue
from harklet_core.model import Model
from harklet_core.results import Result

_EVENT_LINE = re.compile(
    r"heard start=(\d{1,10}) end=(\d{1,10}) confidence=(-?\d{1,5})(?: direction=(-?\d{1,2}))?( more)? word=(.+)"
)
_INTENT_LINE = re.compile(r"intent (.+)")
_SLOT_LINE = re.compile(r"slot ([^=]+)=(?:(-?\d{1,10})|(-?\d{1,10}\.\d{1,3})|(.+))")
_DROPPED_LINE = re.compile(r"dropped samples=(\d{1,10}) total=(\d{1,10})")
_ENROLLMENT_LINE = re.compile(r"(lesson|take|learnt|forgot) word=(\d{1,4}) result=(\d|1[0-6])")
_SUCCESS_MESSAGES = {
    "lesson": "Say word {} three times, each while the LED is lit.",
    "take": "Utterance accepted.",
    "learnt": "Enrolled word {}.",
    "forgot": "Deleted word {}.",
}
_ERROR_MESSAGES = {
    Result.TAKE_SILENT: "No speech was detected, so enrollment has ended.",
    Result.TAKE_CLIPPED: "The utterance was clipped. Say it again, more quietly.",
    Result.TAKE_TOO_LONG: "The utterance was too long, or had no silence around it. Say it again.",
    Result.TAKE_UNLIKE: "The utterance did not match the previous ones. Say it again.",
    Result.SOUNDS_LIKE_ANOTHER: "The word is too similar to one on the board, so it was not enrolled.",
    Result.BAD_WORD: "There is no enrolled word to delete.",
    Result.NO_ROOM: "The board has no capacity for another word.",
}


@dataclass(frozen=True)
class Teaching:
    """One step of enrolling or deleting a word with a board's buttons. `str()` gives a message for the user.

    Attributes:
        step: "lesson" (enrollment began), "take" (an utterance ended), "learnt" (word saved) or "forgot" (deleted).
        word: The word ID.
        result: Result.OK, or the reason why the step failed.
    """

    step: str
    word: int
    result: Result

    def __str__(self) -> str:
        if self.result == Result.OK:
            return _SUCCESS_MESSAGES[self.step].format(self.word)
        return _ERROR_MESSAGES.get(self.result, "The vocabulary could not be saved, and is unchanged.")


@dataclass(frozen=True)
class Dropped:
    """An overrun of the board's audio queue: it dropped `samples` samples, and `total` since recognition began."""

    samples: int
    total: int


class Monitor:
    """Restarts recognition on the board on `link`, and iterates over its Event, Dropped and Teaching reports.

    Iteration ends when the board sends nothing for `timeout_seconds`. `greeting` is the board's HandshakeResponse.
    """

    def __init__(self, link: SerialLink, timeout_seconds: float = math.inf) -> None:
        self.greeting = link.handshake
        self._link = link
        self._timeout_seconds = timeout_seconds
        link.send_request(FrameType.LISTEN)

    def __iter__(self) -> Iterator[Event | Dropped | Teaching]:
        intent, slots = None, dict[str, SlotValue]()
        while (line := self._link.receive_message(self._timeout_seconds)) is not None:
            if not isinstance(line, str):
                continue
            if match := _INTENT_LINE.fullmatch(line):
                intent, slots = match[1], {}
            elif match := _SLOT_LINE.fullmatch(line):
                slot_name, integer, decimal, text = match.groups()
                slots[slot_name] = text or (float(decimal) if decimal else int(integer))
            elif match := _EVENT_LINE.search(line):
                start, end, confidence, degrees, phrase_continues, word = match.groups()
                direction, ends_phrase = int(degrees) if degrees else None, not phrase_continues
                yield Event(word, int(confidence), int(start), int(end), ends_phrase, (), intent, slots, direction)
                if ends_phrase:
                    intent, slots = None, {}
            elif match := _ENROLLMENT_LINE.fullmatch(line):
                yield Teaching(match[1], int(match[2]), Result(int(match[3])))
            elif match := _DROPPED_LINE.search(line):
                yield Dropped(int(match[1]), int(match[2]))


@contextmanager
def monitor(
    board: BoardLike | None = None, port: str | None = None, *, model: Model | None = None
) -> Iterator[Monitor]:
    """Return a context manager for an endless iterable of a board's reports: Event, Dropped or Teaching.

    Args:
        board: The board type, or None for any built-in board.
        port: The serial port, or None to find it by its USB ID.
        model: The model that the board must run. It also extends the timeouts, for a board that was just flashed.

    Raises:
        HarkletError: The board does not respond, or runs a model other than `model`.
    """
    with connect_to_board(board, port, is_restarting=model is not None) as link:
        if model:
            require_flashed_model(link, model)
        yield Monitor(link)
