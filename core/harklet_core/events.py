"""The events that a recognizer reports."""

from collections.abc import Sequence
from dataclasses import dataclass, field

ACCEPT_ALL = -32768
"""The threshold that disables rejection."""

SlotValue = int | float | str
"""The value of a slot: an integer, a float if the slot allows decimals, or a text."""


@dataclass(frozen=True)
class Event:
    """A recognized `word`. `start` and `end` are sample indices, and a `confidence` of 0 is the default threshold.

    The words of a phrase are reported together, and the last has `ends_phrase` set. `tags` are the grammar's tags of
    the parts of the phrase that end with this word. `intent` and the filled `slots` belong to the whole phrase.

    With two microphones, `direction` is the angle from straight ahead in degrees, positive toward the second one.
    """

    word: str
    confidence: int
    start: int
    end: int
    ends_phrase: bool = True
    tags: tuple[str, ...] = ()
    intent: str | None = None
    slots: dict[str, SlotValue] = field(default_factory=dict, hash=False)
    direction: int | None = None


def get_best_event(events: Sequence[Event]) -> Event | None:
    """Return the one of `events` with the highest confidence, or None if there are none."""
    return max(events, key=lambda event: event.confidence, default=None)
