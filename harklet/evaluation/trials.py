"""The recognizer's output for each recording of an evaluation."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from harklet_core.data.dataset import Clip, Dataset
from harklet_core.events import Event
from harklet_core.model import Model


@dataclass(frozen=True)
class ClipTrial:
    """The result for one labelled clip.

    `hypotheses` are the events with rejection off, and `events` are those of them that reach the threshold.
    For a clip of a long recording, `delay_seconds` is the time from the end of its label to its last accepted event.
    """

    clip: Clip
    events: list[Event]
    hypotheses: list[Event]
    delay_seconds: float | None = None


@dataclass(frozen=True)
class NonTargetTrial:
    """The result for a recording of any length that should give no event, so each of `events` is a false accept.

    `hypotheses` are the events with rejection off. If `is_labelled`, both lists omit the events that match a label.
    """

    path: Path
    seconds: float
    events: list[Event]
    hypotheses: list[Event]
    is_labelled: bool = False


@dataclass(frozen=True)
class EvaluationRun:
    """All results of `model` on `dataset` at `threshold`.

    `trials_by_snr` repeats the trials with added noise, at each SNR in dB. `trials_by_condition` repeats a subset of
    them in each acoustic condition of `conditions.CONDITIONS`.
    """

    model: Model
    threshold: int
    dataset: Dataset
    trials: list[ClipTrial]
    non_targets: list[NonTargetTrial]
    trials_by_snr: dict[int, list[ClipTrial]]
    trials_by_condition: dict[str, list[ClipTrial]] = field(default_factory=dict)

    def compute_delays_ms(self) -> dict[str, int] | None:
        """Return the trials' "median" delay and its 95th percentile, "slow", in ms, or None if no trial has a delay."""
        delays = [1000 * trial.delay_seconds for trial in self.trials if trial.delay_seconds is not None]
        return {"median": round(np.median(delays)), "slow": round(np.quantile(delays, 0.95))} if delays else None

    def find_top_false_accepts(self, max_count: int) -> list[tuple[Path, Event]]:
        """Return the recording and the event of up to `max_count` false accepts, by descending confidence."""
        false_accepts = ((trial.path, event) for trial in self.non_targets for event in trial.events)
        return heapq.nlargest(max_count, false_accepts, key=lambda pair: pair[1].confidence)


def select_accepted(hypotheses: Iterable[Event], threshold: int) -> list[Event]:
    """Return the `hypotheses` whose confidence is at least `threshold`."""
    return [event for event in hypotheses if event.confidence >= threshold]
