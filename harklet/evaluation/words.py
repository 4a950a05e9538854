"""Metrics for a model of isolated words."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass
from math import ceil
from pathlib import Path

import numpy as np

from harklet.evaluation.rates import NO_CONFIDENCE, Confidences, DetCurve, Proportion, estimate_equal_error_rate
from harklet.evaluation.scores import SUMMARY_HEADER, MetricsTable, build_summary_rows, estimate_false_accepts_per_hour
from harklet.evaluation.trials import ClipTrial, EvaluationRun, NonTargetTrial
from harklet_core.data.labels import normalize_label
from harklet_core.diagnostics import Diagnostic
from harklet_core.errors import require
from harklet_core.events import Event, get_best_event
from harklet_core.formatting import format_truncated_list

MAX_CLIP_SECONDS = 3
"""False accepts are counted per clip in recordings up to this length, and per hour in longer ones."""
NO_LABEL = ""
"""The reference of a clip whose word is not in the model, and the hypothesis of a clip with no event."""
TARGET_HIT_RATE = 0.9
CONDITION_TITLES = {"talk follows": "speech after", "talk comes first": "speech before"}
"""The names that tables show for conditions, where they differ from the JSON keys."""


@dataclass(frozen=True)
class GroupMetrics:
    """The metrics of a subset of the clips, such as one speaker's. The field names are JSON keys.

    `accuracy` counts the clips whose best hypothesis is correct, with rejection off. `hits` counts those that give
    their word and no other at the threshold. `eer` is the equal error rate against all non-target trials.
    """

    accuracy: Proportion
    hits: Proportion
    eer: float | None


@dataclass(frozen=True)
class ThresholdRange:
    """The bounds of a useful threshold for one word. The field names are JSON keys.

    `for_90_percent` is the highest threshold that accepts 90% of the word's clips, or None if no threshold does.
    `surest_false` is the highest confidence of a false accept as this word, or None if there is none at any threshold.
    """

    for_90_percent: int | None
    surest_false: int | None


class WordScores:
    """The metrics of `run`. A clip of a word of the model should give that word once, and all other audio no event.

    Raises HarkletError if no clip is labelled with a word of the model.
    """

    label_noun = "word"

    def __init__(self, run: EvaluationRun) -> None:
        self.run = run
        self.words = run.model.labels
        self._words_by_label = {normalize_label(word): word for word in self.words} | {w: w for w in self.words}
        self.target_trials = self._select_targets(run.trials)
        require(
            self.target_trials,
            f"the model's {self.label_noun}s are {format_truncated_list(self.words)}, "
            f"but the clips' are {format_truncated_list(run.dataset.words)}",
        )
        self._out_of_vocabulary = [trial for trial in run.trials if not self.get_reference(trial)]
        if self._out_of_vocabulary:
            labels = format_truncated_list(sorted({trial.clip.text for trial in self._out_of_vocabulary}))
            nouns = f"{self.label_noun}s"
            run.dataset.notes.append(
                Diagnostic(f"Not {nouns} of the model, so counted as {nouns} to reject: {labels}.")
            )
        short_recordings, self._long_recordings = _split_by_length(run.non_targets)
        self._non_target_clips: list[ClipTrial | NonTargetTrial] = [*short_recordings, *self._out_of_vocabulary]

        self.target_confidences = self._get_target_confidences(self.target_trials)
        self.non_target_confidences = np.sort(self._get_non_target_confidences())
        self.overall = self._score_group(self.target_trials)
        self.eer = None
        if len(self.non_target_confidences):
            self.eer = estimate_equal_error_rate(self.target_confidences, self.non_target_confidences)
        is_accepted = [bool(trial.events) for trial in self._non_target_clips]
        self.false_accepts_per_clip = Proportion.from_outcomes(is_accepted) if is_accepted else None
        self.false_accepts_per_hour = estimate_false_accepts_per_hour(self._long_recordings)
        self.false_accepts_by_word = Counter(
            event.word for trial in (*self._non_target_clips, *self._long_recordings) for event in trial.events
        )

        self.confusions = Counter(
            (self.get_reference(trial), _get_best_word(trial.events)) for trial in self.target_trials
        )
        self.by_word = self._score_groups(self.get_reference)
        self.threshold_ranges = self._compute_threshold_ranges()
        self.by_speaker = self._score_groups(lambda trial: trial.clip.speaker)
        self.by_noise = {
            snr: self._score_group(self._select_targets(trials), with_eer=False)
            for snr, trials in run.trials_by_snr.items()
        }
        self.by_condition = {
            name: self._score_group(targets, with_eer=False)
            for name, trials in run.trials_by_condition.items()
            if (targets := self._select_targets(trials))
        }

    @property
    def accuracy(self) -> float:
        return self.overall.accuracy.value

    @property
    def non_target_unit(self) -> str:
        """What each of `non_target_confidences` stands for: a "clip", or a "second" of a long recording."""
        return "clip" if self._non_target_clips else "second"

    def get_reference(self, trial: ClipTrial) -> str:
        """Return the model's word for the label of `trial`, or NO_LABEL if the model has none."""
        text = trial.clip.text
        return self._words_by_label.get(text) or self._words_by_label.get(normalize_label(text), NO_LABEL)

    def get_long_recording_confidences(self) -> Confidences:
        """Return the confidence of each hypothesis in the long recordings, after one NO_CONFIDENCE as padding."""
        hypotheses = (event for trial in self._long_recordings for event in trial.hypotheses)
        return np.array([NO_CONFIDENCE, *(event.confidence for event in hypotheses)])

    def as_json(self) -> dict[str, object]:
        confusions: dict[str, dict[str, int]] = defaultdict(dict)
        for (reference, hypothesis), count in sorted(self.confusions.items()):
            confusions[reference][hypothesis] = count
        eer = {"eer": self.eer.value, "eer_interval": [self.eer.low, self.eer.high]} if self.eer else {}
        return {
            "accuracy": self.accuracy,
            "closed_set": self.overall.accuracy,
            **self._count_outcomes(),
            **eer,
            "others_accepted": self.false_accepts_per_clip,
            "false_accepts_per_hour": self.false_accepts_per_hour,
            "false_accepts_by_word": dict(self.false_accepts_by_word),
            "confusions": confusions,
            "by_word": self.by_word,
            "word_thresholds": self.threshold_ranges,
            "by_speaker": self.by_speaker,
            "by_noise": self.by_noise,
            "by_condition": self.by_condition,
        }

    def build_tables(self, max_rows: int) -> list[MetricsTable]:
        false_accept_counts = self.false_accepts_by_word if len(self.non_target_confidences) else None
        by_snr = {f"{snr} dB": group for snr, group in self.by_noise.items()}
        by_condition = {CONDITION_TITLES.get(name, name): group for name, group in self.by_condition.items()}
        tables = [
            self._build_summary_table(),
            _build_group_table("By word", "Word", self.by_word, max_rows, false_accept_counts),
            self._build_threshold_table(max_rows),
            _build_group_table("By speaker", "Speaker", self.by_speaker, max_rows),
            _build_group_table("By SNR", "SNR", by_snr, max_rows),
            _build_group_table("By condition", "Condition", by_condition, len(by_condition)),
            self._build_confusion_table(max_rows),
            self._build_false_accept_table(max_rows),
        ]
        return [table for table in tables if table.rows]

    def list_errors(self) -> list[tuple[ClipTrial, str]]:
        def get_severity(trial: ClipTrial) -> tuple[bool, float]:
            """Return a sort key: a wrong event ranks above a miss, and then by distance from the threshold."""
            return bool(trial.events), abs(_get_best_confidence(trial.hypotheses) - self.run.threshold)

        errors = [trial for trial in self.target_trials if not self._is_hit(trial)]
        errors += [trial for trial in self._out_of_vocabulary if trial.events]
        return [(trial, self._describe_error(trial)) for trial in sorted(errors, key=get_severity, reverse=True)]

    def _build_summary_table(self) -> MetricsTable:
        proportions = {
            "Accuracy, rejection off": self.overall.accuracy,
            **{key.replace("_", " ").capitalize(): proportion for key, proportion in self._count_outcomes().items()},
            "False accepts per clip": self.false_accepts_per_clip,
        }
        rows = build_summary_rows(proportions, self.false_accepts_per_hour, self.run)
        if self.eer:
            counts = f"{len(self.target_confidences):,} against {len(self.non_target_confidences):,}"
            rows.append(["Equal error rate", self.eer, self.eer.format_interval(), f"{counts} {self.non_target_unit}s"])
        return MetricsTable("Summary", SUMMARY_HEADER, rows)

    def _build_threshold_table(self, max_rows: int) -> MetricsTable:
        worst_words = sorted(self.threshold_ranges, key=lambda word: self.by_word[word].hits.value)[:max_rows]
        rows = [
            [word, *("none" if bound is None else bound for bound in astuple(self.threshold_ranges[word]))]
            for word in worst_words
        ]
        return MetricsTable("Thresholds by word", ["Word", "Threshold for 90% hits", "Highest false accept"], rows)

    def _build_confusion_table(self, max_rows: int) -> MetricsTable:
        rows = [
            (reference, hypothesis, count)
            for (reference, hypothesis), count in self.confusions.most_common()
            if hypothesis not in (reference, NO_LABEL)
        ]
        header = ["Expected", "Recognized", "Clips"]
        return MetricsTable("Most frequent confusions", header, rows[:max_rows], text_column_count=2)

    def _build_false_accept_table(self, max_rows: int) -> MetricsTable:
        rows = [
            (str(path), event.word, f"{event.start / self.run.dataset.rate:.1f}", event.confidence)
            for path, event in self.run.find_top_false_accepts(max_rows)
        ]
        header = ["Recording", "Recognized", "Time (s)", "Confidence"]
        return MetricsTable("False accepts with the highest confidence", header, rows, text_column_count=2)

    def _describe_error(self, trial: ClipTrial) -> str:
        reference, best = self.get_reference(trial), get_best_event(trial.hypotheses)
        if trial.events:
            words = ", then ".join(f"“{event.word}” (confidence {event.confidence})" for event in trial.events[:4])
            remark = "" if reference else f", although its label is not a {self.label_noun} of the model"
            return f"Recognized as {words}{remark}."
        if best is None:
            return f"No {self.label_noun} was recognized, even with rejection off."
        return (
            f"Rejected. The best match, “{best.word}”, was {'correct' if best.word == reference else 'wrong'}, "
            f"with a confidence of {best.confidence} against a threshold of {self.run.threshold}."
        )

    def _select_targets(self, trials: Iterable[ClipTrial]) -> list[ClipTrial]:
        return [trial for trial in trials if self.get_reference(trial)]

    def _is_hit(self, trial: ClipTrial) -> bool:
        return [event.word for event in trial.events] == [self.get_reference(trial)]

    def _count_outcomes(self) -> dict[str, Proportion]:
        """Return the proportions of the three outcomes of a target trial, by their JSON keys."""
        is_wrong = (bool(trial.events) and not self._is_hit(trial) for trial in self.target_trials)
        return {
            "hits": self.overall.hits,
            "misses": Proportion.from_outcomes(not trial.events for trial in self.target_trials),
            "wrong_or_extra_words": Proportion.from_outcomes(is_wrong),
        }

    def _get_target_confidences(self, trials: list[ClipTrial]) -> Confidences:
        """Return each trial's best confidence, or NO_CONFIDENCE if its best hypothesis is the wrong word."""
        is_correct = [_get_best_word(trial.hypotheses) == self.get_reference(trial) for trial in trials]
        return np.where(is_correct, [_get_best_confidence(trial.hypotheses) for trial in trials], NO_CONFIDENCE)

    def _get_non_target_confidences(self) -> Confidences:
        """Return the best confidence in each non-target clip or, with no such clip, in each second of long audio."""
        if self._non_target_clips:
            return np.array([_get_best_confidence(trial.hypotheses) for trial in self._non_target_clips], float)
        by_recording = [np.full(ceil(trial.seconds), NO_CONFIDENCE) for trial in self._long_recordings]
        for by_second, trial in zip(by_recording, self._long_recordings, strict=True):
            for event in trial.hypotheses:
                second = min(event.end // self.run.dataset.rate, len(by_second) - 1)
                by_second[second] = max(by_second[second], event.confidence)
        return np.concatenate([[], *by_recording])

    def _compute_threshold_ranges(self) -> dict[str, ThresholdRange]:
        false_events = [
            event for trial in (*self._non_target_clips, *self._long_recordings) for event in trial.hypotheses
        ]
        for trial in self.target_trials:
            false_events += [event for event in trial.hypotheses if event.word != self.get_reference(trial)]
        max_false_confidences: dict[str, int] = {}
        for event in false_events:
            previous = max_false_confidences.get(event.word, event.confidence)
            max_false_confidences[event.word] = max(event.confidence, previous)

        ranges, references = {}, np.array([self.get_reference(trial) for trial in self.target_trials])
        for word in self.by_word:
            descending = np.sort(self.target_confidences[references == word])[::-1]
            threshold = descending[ceil(TARGET_HIT_RATE * len(descending)) - 1]
            max_threshold = int(threshold) if threshold > NO_CONFIDENCE else None
            ranges[word] = ThresholdRange(max_threshold, max_false_confidences.get(word))
        return ranges

    def _score_group(self, trials: list[ClipTrial], with_eer: bool = True) -> GroupMetrics:
        confidences, eer = self._get_target_confidences(trials), None
        if with_eer and len(self.non_target_confidences):
            eer = DetCurve.from_target_thresholds(confidences, self.non_target_confidences).equal_error_rate
        accuracy = Proportion.from_outcomes((confidences > NO_CONFIDENCE).tolist())
        return GroupMetrics(accuracy, Proportion.from_outcomes(map(self._is_hit, trials)), eer)

    def _score_groups(self, get_group_name: Callable[[ClipTrial], str | None]) -> dict[str, GroupMetrics]:
        groups = defaultdict(list)
        for trial in self.target_trials:
            if name := get_group_name(trial):
                groups[name].append(trial)
        return {name: self._score_group(groups[name]) for name in sorted(groups)}


def _split_by_length(trials: list[NonTargetTrial]) -> tuple[list[NonTargetTrial], list[NonTargetTrial]]:
    """Return the `trials` to count per clip, and those to count per hour.

    A short file in a directory of mostly long ones is continuous speech too, and is counted per hour.
    """
    short_minus_long: Counter[Path] = Counter()
    for trial in trials:
        short_minus_long[trial.path.parent] += 1 if trial.seconds <= MAX_CLIP_SECONDS else -1
    clips: list[NonTargetTrial] = []
    long_recordings: list[NonTargetTrial] = []
    for trial in trials:
        is_short = trial.seconds <= MAX_CLIP_SECONDS and short_minus_long[trial.path.parent] >= 0
        (clips if is_short and not trial.is_labelled else long_recordings).append(trial)
    return clips, long_recordings


def _get_best_word(events: list[Event]) -> str:
    return best.word if (best := get_best_event(events)) else NO_LABEL


def _get_best_confidence(events: list[Event]) -> float:
    return max((event.confidence for event in events), default=NO_CONFIDENCE)


def _build_group_table(
    title: str,
    name_header: str,
    groups: dict[str, GroupMetrics],
    max_rows: int,
    false_accept_counts: Counter[str] | None = None,
) -> MetricsTable:
    names = list(groups)
    if len(groups) > max_rows:
        # Sort by the upper limit of the interval, so that a speaker with a single bad clip doesn't rank worst.
        names = sorted(groups, key=lambda name: groups[name].hits.high)[:max_rows]
        title += f": the worst {max_rows} of {len(groups):,}"
    metrics = [groups[name] for name in names]
    columns: dict[str, list[object]] = {
        name_header: [*names],
        "Clips": [group.hits.total for group in metrics],
        "Accuracy": [group.accuracy for group in metrics],
        "Hits": [group.hits for group in metrics],
        "95% interval of hits": [group.hits.format_interval() for group in metrics],
    }
    if any(group.eer is not None for group in metrics):
        columns["Equal error"] = [f"{group.eer:.1%}" for group in metrics]
    if false_accept_counts is not None:
        columns["False accepts"] = [false_accept_counts[name] for name in names]
    return MetricsTable(title, list(columns), list(zip(*columns.values(), strict=True)))
