"""Events per hour, as evaluation, calibration and the benchmarks all count them."""

from collections.abc import Iterable
from dataclasses import dataclass

from harklet_core.events import Event

SECONDS_PER_HOUR = 3600


@dataclass(frozen=True)
class EventRate:
    """`count` recognition results in `seconds` of audio."""

    count: int
    seconds: float

    @property
    def hours(self) -> float:
        return self.seconds / SECONDS_PER_HOUR

    @property
    def per_hour(self) -> float:
        return self.count / self.hours


def compute_event_rate(events: Iterable[Event], seconds: float) -> EventRate:
    """Return the rate of `events` in `seconds` of audio. On audio with no command, that is the false accept rate.

    A phrase has an event for each of its words, and counts once.
    """
    return EventRate(sum(event.ends_phrase for event in events), seconds)
