"""The interface of a task's metrics, and the parts of them that all tasks have in common."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from harklet.evaluation.rates import HourlyRate, Proportion
from harklet.evaluation.trials import ClipTrial, EvaluationRun, NonTargetTrial
from harklet_core.event_rate import compute_event_rate

SUMMARY_HEADER = "Metric", "Result", "95% interval", "Count"


@dataclass(frozen=True)
class MetricsTable:
    """A table for the terminal or the report. The first `text_column_count` columns are aligned left."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    text_column_count: int = 1


class Scores(Protocol):
    """The metrics of one task, computed from an EvaluationRun."""

    @property
    def accuracy(self) -> float:
        """The task's main metric, from 0 to 1."""

    def as_json(self) -> dict[str, object]:
        """Return every metric by its JSON key. The values may contain dataclasses."""

    def build_tables(self, max_rows: int) -> list[MetricsTable]:
        """Return the metrics as tables, the summary first. A longer table is cut to its worst `max_rows` rows."""

    def list_errors(self) -> list[tuple[ClipTrial, str]]:
        """Return the trials with a recognition error, worst first, each with a description of the error."""


def estimate_false_accepts_per_hour(trials: Sequence[NonTargetTrial]) -> HourlyRate | None:
    """Return the false accept rate over all of `trials`, or None if they contain no audio."""
    events = (event for trial in trials for event in trial.events)
    rate = compute_event_rate(events, sum(trial.seconds for trial in trials))
    return HourlyRate.from_event_rate(rate) if rate.seconds else None


def build_proportion_rows(proportions: Mapping[str, Proportion | None]) -> list[Sequence[object]]:
    """Return a row under SUMMARY_HEADER for each of `proportions` that was measured."""
    return [
        [name, proportion, proportion.format_interval(), f"{proportion.count:,} of {proportion.total:,}"]
        for name, proportion in proportions.items()
        if proportion
    ]


def build_summary_rows(
    proportions: Mapping[str, Proportion | None], false_accepts: HourlyRate | None, run: EvaluationRun
) -> list[Sequence[object]]:
    """Return rows under SUMMARY_HEADER for `proportions`, `false_accepts` and the delay of `run`, where measured."""
    rows = build_proportion_rows(proportions)
    if false_accepts:
        count = f"{false_accepts.count} in {false_accepts.hours:.2f} h"
        rows.append(["False accepts per hour", false_accepts, false_accepts.format_interval(), count])
    if delays := run.compute_delays_ms():
        rows.append(["Delay, median", f"{delays['median']} ms", "", f"95% within {delays['slow']} ms"])
    return rows
