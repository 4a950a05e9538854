"""The results of `harklet test`: a suite of trials for each language and source of speech, checked against limits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from harklet.evaluation.hints import suggest_changes
from harklet.evaluation.intents import (
    IntentScores,
    IntentTrial,
    build_outcome_table,
    compute_group_rates,
    compute_proportion,
)
from harklet.evaluation.rates import Estimate, HourlyRate
from harklet.evaluation.scores import MetricsTable


@dataclass(frozen=True)
class SuiteLimits:
    """The limits of the table `test` in harklet.toml, as fractions and per hour. None is no limit."""

    min_right: float | None = None
    min_intent_right: float | None = None
    max_wrong: float | None = None
    max_accepted: float | None = None
    max_false_accepts_per_hour: float | None = None


@dataclass(frozen=True)
class LimitCheck:
    """A `measured` value with the `title`, and its `limit`, whose key in harklet.toml is `limit_name`."""

    title: str
    measured: Estimate
    limit_name: str
    limit: float | None

    @property
    def is_passed(self) -> bool:
        """Whether the value is within the limit, or there is no limit."""
        if self.limit is None:
            return True
        is_minimum = self.limit_name.startswith("min")
        return self.measured.value >= self.limit if is_minimum else self.measured.value <= self.limit

    def format_limit(self) -> str:
        """Return the limit as harklet.toml has it, or "" if there is none."""
        return "" if self.limit is None else f"{self.limit_name} = {self.limit:g}"

    def __str__(self) -> str:
        return f"{self.title}: {self.measured}" + (f", with {self.format_limit()}" if self.limit is not None else "")


class Suite:
    """The `trials` of the model of `language` on one `source` of speech at `rate` Hz, checked against `limits`.

    false_accepts: the rate on the source's recordings to reject, if it has any.
    notes: remarks that qualify the results, such as the caveat on synthetic voices.
    hints: suggestions of what to change.
    """

    def __init__(
        self,
        language: str,
        source: str,
        rate: int,
        trials: Sequence[IntentTrial],
        limits: SuiteLimits,
        *,
        wake_words: Sequence[str] = (),
        false_accepts: HourlyRate | None = None,
    ) -> None:
        self.language, self.source, self.rate, self.false_accepts = language, source, rate, false_accepts
        self.scores = scores = IntentScores(trials)
        self.notes: list[str] = []
        self.hints = suggest_changes(scores, wake_words)
        self.by_condition = compute_group_rates(scores.targets, lambda trial: trial.condition)
        self.by_negative = compute_group_rates(scores.non_targets, lambda trial: trial.category)
        rejects = [bool(trial.actions) for trial in scores.non_targets if trial.category == "reject"]
        negatives = [bool(trial.actions) for trial in scores.non_targets if trial.category != "reject"]
        measurements = (
            ("Right", scores.overall and scores.overall.right, "min_right"),
            ("Wrong", scores.overall and scores.overall.wrong, "max_wrong"),
            ("Reject phrases accepted", compute_proportion(rejects), "max_wrong"),
            ("Hard negatives accepted", compute_proportion(negatives), "max_accepted"),
            ("False accepts per hour", false_accepts, "max_false_accepts_per_hour"),
            *((f"Right for {name}", rates.right, "min_intent_right") for name, rates in scores.by_intent.items()),
        )
        self.checks = [
            LimitCheck(title, measured, name, getattr(limits, name))
            for title, measured, name in measurements
            if measured
        ]

    @property
    def title(self) -> str:
        """The language and the source."""
        return f"{self.language}, {self.source}"

    @property
    def failures(self) -> list[LimitCheck]:
        """The checks that fail."""
        return [check for check in self.checks if not check.is_passed]

    def build_tables(self, max_confusions: int) -> list[MetricsTable]:
        """Return the results as tables, the summary first. There are up to `max_confusions` rows of wrong actions."""
        summary = [
            (c.title, c.measured, c.measured.format_interval(), c.format_limit(), "" if c.is_passed else "FAILED")
            for c in self.checks
            if c.limit_name != "min_intent_right" or not c.is_passed
        ]
        negatives = [(name, rates.wrong.total, rates.wrong) for name, rates in self.by_negative.items()]
        tables = [
            MetricsTable("Summary", ["Metric", "Result", "95% interval", "Limit", ""], summary),
            build_outcome_table("By intent", "Intent", self.scores.by_intent),
            build_outcome_table("By condition", "Condition", self.by_condition),
            MetricsTable("Speech that must give no action", ["Negative", "Trials", "Accepted"], negatives),
            self.scores.build_confusion_table(max_confusions),
        ]
        return [table for table in tables if table.rows]

    def as_json(self) -> dict[str, object]:
        """Return every result by its JSON key. The values may contain dataclasses."""
        return {
            "language": self.language,
            "source": self.source,
            "passed": not self.failures,
            **self.scores.as_json(),
            "by_condition": self.by_condition,
            "negatives_accepted": {name: rates.wrong for name, rates in self.by_negative.items()},
            "false_accepts_per_hour": self.false_accepts,
            "checks": [
                {
                    "title": c.title,
                    "value": c.measured.value,
                    "key": c.limit_name,
                    "limit": c.limit,
                    "passed": c.is_passed,
                }
                for c in self.checks
            ],
            "hints": self.hints,
            "notes": list(map(str, self.notes)),
        }


@dataclass(frozen=True)
class SuiteResults:
    """The `suites` of one run of `harklet test`: one for each language and each source of speech."""

    suites: Sequence[Suite]

    @property
    def failures(self) -> list[str]:
        """A description of each result that is beyond its limit. The test passes if there is none."""
        return [f"{suite.title}: {check}" for suite in self.suites for check in suite.failures]

    def as_json(self) -> dict[str, Any]:
        """Return every result as plain data, as `harklet test --json` prints it."""
        results = {"passed": not self.failures, "suites": [suite.as_json() for suite in self.suites]}
        plain: dict[str, Any] = msgspec.to_builtins(results, str_keys=True)
        return plain
