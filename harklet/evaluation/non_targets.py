"""Metrics for recordings that should give no event, when there are no recordings of commands."""

from collections import Counter

from harklet.evaluation.phrase_graph import IntentResult
from harklet.evaluation.rates import Proportion
from harklet.evaluation.scores import SUMMARY_HEADER, MetricsTable, build_summary_rows, estimate_false_accepts_per_hour
from harklet.evaluation.trials import ClipTrial, EvaluationRun

MAX_LISTED_FALSE_ACCEPTS = 1000


class NonTargetScores:
    """The false accepts of `run`, which has only non-target trials. A phrase counts once, under its intent."""

    def __init__(self, run: EvaluationRun) -> None:
        self.run = run
        self.accepted_recordings = Proportion.from_outcomes(bool(trial.events) for trial in run.non_targets)
        self.false_accepts_per_hour = estimate_false_accepts_per_hour(run.non_targets)
        self._false_accepts = sorted(
            ((trial.path, event) for trial in run.non_targets for event in trial.events if event.ends_phrase),
            key=lambda pair: -pair[1].confidence,
        )
        self._counts = Counter(event.intent or event.word for _, event in self._false_accepts)

    @property
    def accuracy(self) -> float:
        """The fraction of the recordings that give no event."""
        return 1 - self.accepted_recordings.value

    def as_json(self) -> dict[str, object]:
        keys = "file", "result", "seconds", "confidence"
        return {
            "others_accepted": self.accepted_recordings,
            "false_accepts_per_hour": self.false_accepts_per_hour,
            "false_accepts_by_word": dict(self._counts),
            "false_accepts": [dict(zip(keys, row, strict=True)) for row in self._build_rows(MAX_LISTED_FALSE_ACCEPTS)],
        }

    def build_tables(self, max_rows: int) -> list[MetricsTable]:
        proportions = {"Recordings with an event": self.accepted_recordings}
        tables = [
            MetricsTable(
                "Summary", SUMMARY_HEADER, build_summary_rows(proportions, self.false_accepts_per_hour, self.run)
            ),
            MetricsTable("False accepts by result", ["Result", "Count"], self._counts.most_common(max_rows)),
            MetricsTable(
                "Most confident false accepts",
                ["Recording", "Result", "Seconds", "Confidence"],
                self._build_rows(max_rows),
                text_column_count=2,
            ),
        ]
        return [table for table in tables if table.rows]

    def list_errors(self) -> list[tuple[ClipTrial, str]]:
        return []

    def _build_rows(self, max_rows: int) -> list[tuple[str, str, float, int]]:
        rate = self.run.dataset.rate
        return [
            (str(path), str(IntentResult(e.intent or e.word, e.slots)), round(e.start / rate, 2), e.confidence)
            for path, e in self._false_accepts[:max_rows]
        ]
