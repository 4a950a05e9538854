"""Metrics of intents and slots: how often firmware would act correctly, not at all, or wrongly."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

from harklet.evaluation.phrase_graph import IntentResult, PhraseGraph, select_actions
from harklet.evaluation.rates import Proportion
from harklet.evaluation.scores import MetricsTable
from harklet.evaluation.trials import EvaluationRun
from harklet_core.audio import Samples
from harklet_core.diagnostics import Diagnostic
from harklet_core.formatting import format_count, format_truncated_list

Outcome = Literal["right", "missed", "wrong"]
NO_ACTION = "(no action)"


@dataclass(frozen=True, eq=False)
class IntentTrial:
    """One utterance of `text`, with its `expected` result, or None if it should give no action.

    actions: each result that the recognizer reported, with its confidence.
    source: the voice or the file.
    category: "phrase", "reject", or the kind of a hard negative.
    condition: the simulated acoustic condition, or "" for a recording.
    is_wake_word_missed: whether the model has a wake word, and reported none.
    rejected_confidence: for a miss, the confidence of the expected result if only the threshold rejected it.
    """

    text: str
    expected: IntentResult | None
    actions: Sequence[tuple[IntentResult, int]]
    source: str
    samples: Samples | None = None
    category: str = "phrase"
    condition: str = ""
    is_wake_word_missed: bool = False
    rejected_confidence: int | None = None

    @property
    def outcome(self) -> Outcome:
        """Whether the actions are exactly those expected, or none where one was expected, or anything else."""
        if not self.actions:
            return "missed" if self.expected else "right"
        is_right = (
            self.has_expected_intent and self.expected and self.expected.slots in (None, self.actions[0][0].slots)
        )
        return "right" if is_right else "wrong"

    @property
    def has_expected_intent(self) -> bool:
        """Whether the only action has the expected intent, regardless of its slots."""
        return bool(self.expected and [result.intent for result, _ in self.actions] == [self.expected.intent])

    def format_actions(self) -> str:
        """Return the reported results as text."""
        return " + ".join(str(result) for result, _ in self.actions) or NO_ACTION


@dataclass(frozen=True)
class OutcomeRates:
    """The proportions of a group of trials by outcome. The field names are JSON keys."""

    right: Proportion
    missed: Proportion
    wrong: Proportion

    @classmethod
    def from_trials(cls, trials: Sequence[IntentTrial]) -> OutcomeRates:
        """Return the rates of `trials`, of which there must be at least one."""
        outcomes = [trial.outcome for trial in trials]
        return cls(*(Proportion.from_outcomes(o == name for o in outcomes) for name in ("right", "missed", "wrong")))


class IntentScores:
    """The metrics of `trials`. A target is a trial that should give an action. A metric with no trial is None."""

    def __init__(self, trials: Sequence[IntentTrial]) -> None:
        self.trials = trials
        self.targets = [trial for trial in trials if trial.expected]
        self.non_targets = [trial for trial in trials if not trial.expected]
        self.overall = OutcomeRates.from_trials(self.targets) if self.targets else None
        self.by_intent = compute_group_rates(
            self.targets, lambda trial: trial.expected.intent if trial.expected else ""
        )
        self.intent_accuracy = compute_proportion(trial.has_expected_intent for trial in self.targets)
        self.slot_accuracy = compute_proportion(match for trial in self.targets for match in _compare_slots(trial))
        self.wrong_actions = compute_proportion(trial.outcome == "wrong" for trial in trials)
        self.confusions = Counter(
            (trial.text, str(trial.expected or NO_ACTION), trial.format_actions())
            for trial in trials
            if trial.outcome == "wrong"
        )

    def get_summary(self) -> dict[str, Proportion | None]:
        """Return the main metrics by their titles."""
        return {
            "Right intent and slots": self.overall.right if self.overall else None,
            "Intent accuracy": self.intent_accuracy,
            "Slot accuracy": self.slot_accuracy,
            "Wrong actions": self.wrong_actions,
        }

    def as_json(self) -> dict[str, object]:
        """Return every metric by its JSON key. The values may contain dataclasses."""
        return {
            "actions": self.overall,
            "intent_accuracy": self.intent_accuracy,
            "slot_accuracy": self.slot_accuracy,
            "wrong_actions": self.wrong_actions,
            "by_intent": self.by_intent,
            "intent_confusions": [
                {"text": text, "expected": expected, "actual": actual, "count": count}
                for (text, expected, actual), count in self.confusions.most_common()
            ],
        }

    def build_tables(self, max_rows: int) -> list[MetricsTable]:
        """Return the tables of the worst `max_rows` intents, and of the most frequent wrong actions."""
        worst_intents = sorted(self.by_intent.items(), key=lambda item: item[1].right.value)[:max_rows]
        return [build_outcome_table("By intent", "Intent", dict(worst_intents)), self.build_confusion_table(max_rows)]

    def build_confusion_table(self, max_rows: int) -> MetricsTable:
        """Return the `max_rows` most frequent wrong actions."""
        rows = [(*confusion, count) for confusion, count in self.confusions.most_common(max_rows)]
        return MetricsTable("Wrong actions", ["Spoken", "Expected", "Reported", "Count"], rows, text_column_count=3)

    def describe_non_targets(self) -> list[Diagnostic]:
        """Return a remark that lists the labels for which no action is expected, if there are any."""
        texts = format_truncated_list([f"'{text}'" for text in dict.fromkeys(t.text for t in self.non_targets)], 3)
        count = format_count(len(self.non_targets), "clip")
        cause = "whose label is not a whole phrase of the grammar, with any wake word"
        return [Diagnostic(f"No action is expected from {count} {cause}: {texts}.")] if self.non_targets else []


def build_intent_trials(run: EvaluationRun, graph: PhraseGraph) -> list[IntentTrial]:
    """Return a trial for each clip of `run`. `graph` has the model's phrases, and gives each label's result."""
    parse_transcript, model = cache(graph.parse_transcript), run.model
    return [
        IntentTrial(
            trial.clip.text,
            parse_transcript(trial.clip.text),
            select_actions(model, trial.events),
            run.dataset.name(trial.clip),
            trial.clip.samples,
            is_wake_word_missed=bool(graph.wake_words) and not trial.events,
        )
        for trial in run.trials
    ]


def compute_proportion(outcomes: Iterable[bool]) -> Proportion | None:
    """Return the proportion of `outcomes` that are true, or None if there are no outcomes."""
    values = list(outcomes)
    return Proportion.from_outcomes(values) if values else None


def compute_group_rates(
    trials: Iterable[IntentTrial], get_group: Callable[[IntentTrial], str]
) -> dict[str, OutcomeRates]:
    """Return the rates of `trials` by their group, in order of first occurrence. The group "" is omitted."""
    groups = defaultdict(list)
    for trial in trials:
        groups[get_group(trial)].append(trial)
    return {name: OutcomeRates.from_trials(group) for name, group in groups.items() if name}


def build_outcome_table(title: str, name_header: str, groups: dict[str, OutcomeRates]) -> MetricsTable:
    """Return a table with a row for each of `groups`."""
    rows = [(name, rates.right.total, rates.right, rates.missed, rates.wrong) for name, rates in groups.items()]
    return MetricsTable(title, [name_header, "Trials", "Right", "Missed", "Wrong"], rows)


def _compare_slots(trial: IntentTrial) -> list[bool]:
    """Return whether each slot that is expected or reported has the expected value, if the intent is right."""
    if not (trial.has_expected_intent and trial.expected and trial.expected.slots is not None):
        return []
    expected, actual = trial.expected.slots, trial.actions[0][0].slots or {}
    return [expected.get(slot) == actual.get(slot) for slot in expected | actual]
