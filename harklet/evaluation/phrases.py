"""Metrics for a model of phrases: word and sentence error rates, intent and slot accuracy, and false accepts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import jiwer
import numpy as np

from harklet.evaluation.intents import IntentScores, build_intent_trials
from harklet.evaluation.phrase_graph import PhraseGraph
from harklet.evaluation.rates import BOOTSTRAP_ROUNDS, Estimate, Proportion, compute_zero_error_bound
from harklet.evaluation.scores import (
    SUMMARY_HEADER,
    MetricsTable,
    build_proportion_rows,
    build_summary_rows,
    estimate_false_accepts_per_hour,
)
from harklet.evaluation.trials import ClipTrial, EvaluationRun
from harklet_core.diagnostics import Diagnostic
from harklet_core.events import Event
from harklet_core.formatting import format_count, format_truncated_list
from harklet_trainer.text.lexicon import split_transcript

GAP = "(nothing)"
"""The hypothesis word of a deletion, and the reference word of an insertion."""


@dataclass(frozen=True)
class ClipEdits:
    """The minimum edits from one clip's reference of `word_count` words to its hypothesis.

    `errors` has a (reference word, hypothesis word) pair for each edit.
    """

    word_count: int
    errors: list[tuple[str, str]]

    @classmethod
    def from_events(cls, text: str, events: Iterable[Event]) -> ClipEdits:
        """Return the edits from the transcript `text` to the words of `events`."""
        reference, hypothesis = split_transcript(text), split_transcript(join_words(events))
        errors: list[tuple[str, str]] = []
        for chunk in jiwer.process_words(" ".join(reference), " ".join(hypothesis)).alignments[0]:
            if chunk.type != "equal":
                expected = reference[chunk.ref_start_idx : chunk.ref_end_idx]
                actual = hypothesis[chunk.hyp_start_idx : chunk.hyp_end_idx]
                errors += zip(expected or [GAP] * len(actual), actual or [GAP] * len(expected), strict=True)
        return cls(len(reference), errors)


@dataclass(frozen=True)
class WordErrors:
    """The word error rate `wer` and the edit counts of a set of clips. The field names are JSON keys.

    `words` is the number of reference words, and `sentences` the proportion of clips with any error.
    """

    wer: float
    substitutions: int
    deletions: int
    insertions: int
    words: int
    sentences: Proportion

    @classmethod
    def from_edits(cls, edits: Sequence[ClipEdits]) -> WordErrors:
        """Return the totals of `edits`, which has an item for each clip."""
        errors = [error for clip in edits for error in clip.errors]
        deletions = sum(hypothesis == GAP for _, hypothesis in errors)
        insertions = sum(reference == GAP for reference, _ in errors)
        substitutions, word_count = len(errors) - deletions - insertions, sum(clip.word_count for clip in edits)
        sentences = Proportion.from_outcomes(bool(clip.errors) for clip in edits)
        return cls(len(errors) / word_count, substitutions, deletions, insertions, word_count, sentences)


def join_words(events: Iterable[Event]) -> str:
    """Return the words of `events`, separated by spaces."""
    return " ".join(event.word for event in events)


class PhraseScores:
    """The metrics of `run`. Each clip should give its transcript. The words of a rejected phrase are deletions."""

    def __init__(self, run: EvaluationRun) -> None:
        self.run = run
        self._edits = _compute_edits(run.trials)
        self.overall = WordErrors.from_edits(self._edits)
        self.rejection_off = WordErrors.from_edits(
            [ClipEdits.from_events(trial.clip.text, trial.hypotheses) for trial in run.trials]
        )
        speaker_edits = defaultdict(list)
        for trial, edits in zip(run.trials, self._edits, strict=True):
            if trial.clip.speaker:
                speaker_edits[trial.clip.speaker].append(edits)
        self.by_speaker = {speaker: WordErrors.from_edits(speaker_edits[speaker]) for speaker in sorted(speaker_edits)}
        self.by_noise = {
            snr: WordErrors.from_edits(_compute_edits(trials)) for snr, trials in run.trials_by_snr.items()
        }
        self.confusions = Counter(error for edits in self._edits for error in edits.errors)

        self.intents = None
        if run.model.meanings:
            self.intents = IntentScores(build_intent_trials(run, PhraseGraph.from_model(run.model)))
            run.dataset.notes += self.intents.describe_non_targets()

        is_accepted = [bool(trial.events) for trial in run.non_targets if not trial.is_labelled]
        self.false_accepts_per_clip = Proportion.from_outcomes(is_accepted) if is_accepted else None
        self.false_accepts_per_hour = estimate_false_accepts_per_hour(run.non_targets)
        vocabulary = set(split_transcript(" ".join(run.model.words)))
        if unknown := {word for trial in run.trials for word in split_transcript(trial.clip.text)} - vocabulary:
            words = format_truncated_list(sorted(unknown))
            run.dataset.notes.append(Diagnostic(f"Not words of the model, so counted as errors: {words}."))

    @property
    def accuracy(self) -> float:
        """1 minus the word error rate, but at least 0."""
        return max(0, 1 - self.overall.wer)

    def estimate_wer(self) -> Estimate:
        """Return the word error rate. The interval is from a seeded bootstrap of clips, whose errors are correlated."""
        counts = np.array([(len(edits.errors), edits.word_count) for edits in self._edits])
        rng = np.random.default_rng(0)
        totals = np.array([rng.choice(counts, len(counts)).sum(axis=0) for _ in range(BOOTSTRAP_ROUNDS)])
        error_counts, word_counts = totals.T
        low, high = np.percentile(error_counts / word_counts, [2.5, 97.5]).tolist()
        return Estimate(self.overall.wer, low, max(high, compute_zero_error_bound(self.overall.words)))

    def as_json(self) -> dict[str, object]:
        errors, wer = self.overall, self.estimate_wer()
        return {
            "accuracy": self.accuracy,
            "wer": wer.value,
            "wer_interval": [wer.low, wer.high],
            "substitutions": errors.substitutions,
            "deletions": errors.deletions,
            "insertions": errors.insertions,
            "words": errors.words,
            "ser": errors.sentences.value,
            "rejection_off": self.rejection_off,
            "others_accepted": self.false_accepts_per_clip,
            "false_accepts_per_hour": self.false_accepts_per_hour,
            "errors": [
                {"said": reference, "heard": hypothesis, "count": count}
                for (reference, hypothesis), count in self.confusions.most_common()
            ],
            "by_speaker": self.by_speaker,
            "by_noise": self.by_noise,
            **(self.intents.as_json() if self.intents else {}),
        }

    def build_tables(self, max_rows: int) -> list[MetricsTable]:
        worst_speakers = sorted(self.by_speaker.items(), key=lambda item: -item[1].wer)[:max_rows]
        error_rows = [(*error, count) for error, count in self.confusions.most_common(max_rows)]
        tables = [
            self._build_summary_table(),
            *(self.intents.build_tables(max_rows) if self.intents else ()),
            _build_group_table("By speaker", "Speaker", worst_speakers),
            _build_group_table("By SNR", "SNR", [(f"{snr} dB", errors) for snr, errors in self.by_noise.items()]),
            MetricsTable("Most frequent errors", ["Expected", "Recognized", "Count"], error_rows, text_column_count=2),
        ]
        return [table for table in tables if table.rows]

    def list_errors(self) -> list[tuple[ClipTrial, str]]:
        ranked = sorted(zip(self.run.trials, self._edits, strict=True), key=lambda pair: -len(pair[1].errors))
        return [(trial, self._describe_error(trial)) for trial, edits in ranked if edits.errors]

    def _build_summary_table(self) -> MetricsTable:
        errors, wer = self.overall, self.estimate_wer()
        counts = {"Substitutions": errors.substitutions, "Deletions": errors.deletions, "Insertions": errors.insertions}
        total = f"{sum(counts.values()):,} in {format_count(errors.words, 'word')}"
        proportions = {"Sentence error rate": errors.sentences, "False accepts per clip": self.false_accepts_per_clip}
        rows: list[Sequence[object]] = [
            *(build_proportion_rows(self.intents.get_summary()) if self.intents else ()),
            ["Word error rate", wer, wer.format_interval(), total],
            *([kind, f"{count / errors.words:.1%}", "", f"{count:,}"] for kind, count in counts.items()),
            ["Word error rate, rejection off", f"{self.rejection_off.wer:.1%}", "", ""],
            *build_summary_rows(proportions, self.false_accepts_per_hour, self.run),
        ]
        return MetricsTable("Summary", SUMMARY_HEADER, rows)

    def _describe_error(self, trial: ClipTrial) -> str:
        if not trial.hypotheses:
            return "No phrase of the grammar was recognized, even with rejection off."
        sentences = [f"Recognized as “{join_words(trial.events)}”."] if trial.events else []
        if rejected := [event for event in trial.hypotheses if event.confidence < self.run.threshold]:
            reason = f"a confidence of {rejected[0].confidence} against a threshold of {self.run.threshold}"
            sentences.append(f"Rejected “{join_words(rejected)}”, with {reason}.")
        return " ".join(sentences)


def _compute_edits(trials: Iterable[ClipTrial]) -> list[ClipEdits]:
    return [ClipEdits.from_events(trial.clip.text, trial.events) for trial in trials]


def _build_group_table(title: str, name_header: str, groups: Iterable[tuple[str, WordErrors]]) -> MetricsTable:
    rows = [[name, errors.words, f"{errors.wer:.1%}", errors.sentences] for name, errors in groups]
    return MetricsTable(title, [name_header, "Words", "Word errors", "Sentence errors"], rows)
