"""Runs a quantized model on held-out audio through the host build of the C engine, and summarizes the results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from harklet_core.audio import Samples
from harklet_core.event_rate import compute_event_rate
from harklet_core.events import ACCEPT_ALL, Event, get_best_event
from harklet_core.model import Model
from harklet_simulator.host import Recognizer
from harklet_trainer.calibration.config import CALIBRATION_CONFIG
from harklet_trainer.utterance import Utterance

TrialKind = Literal["clip", "augmented", "non_target", "hard_negative"]
"""A held-out clip as recorded, an augmented copy of one, audio to reject, or a phrase with one word replaced."""
TYPICAL_CONFIDENCE = 1000
"""The confidence to which every model's scale maps a clear utterance."""


@dataclass(frozen=True)
class CalibrationTrial:
    """The result of decoding one utterance with rejection off.

    reference: the IDs of the spoken words. It is empty for audio to reject.
    hypothesis: the ID of the most confident word or, for a phrase model, the IDs of all recognized words.
    score: the lowest confidence among the words of `hypothesis`, or None if there was no event.
    """

    kind: TrialKind
    reference: tuple[int, ...]
    hypothesis: tuple[int, ...] = ()
    score: int | None = None

    @property
    def is_correct(self) -> bool:
        return bool(self.reference) and self.hypothesis == self.reference

    @property
    def is_accepted(self) -> bool:
        return self.score is not None and self.score >= 0

    def apply_threshold_offsets(self, get_offset: Callable[[int], int]) -> CalibrationTrial:
        """Return the trial as if each word's threshold had been higher by `get_offset(word_id)`.

        All words of a phrase must have the same offset.
        """
        return self if self.score is None else replace(self, score=self.score - get_offset(self.hypothesis[0]))


def recognize_best_event(model: Model, samples: Samples) -> Event | None:
    """Return the most confident event of `model` in `samples` with rejection off, or None if there is no event."""
    return get_best_event(Recognizer(model, ACCEPT_ALL).recognize(samples))


def run_trial(model: Model, utterance: Utterance, kind: TrialKind) -> CalibrationTrial:
    """Return the result of decoding `utterance` with `model`, labeled as a trial of `kind`."""
    events = Recognizer(model, ACCEPT_ALL).recognize(utterance.samples)
    if model.task != "phrases":
        events = list(filter(None, [get_best_event(events)]))
    hypothesis = tuple(model.words.index(event.word) for event in events)
    score = min((event.confidence for event in events), default=None)
    return CalibrationTrial(kind, utterance.words, hypothesis, score)


def filter_trials(trials: Sequence[CalibrationTrial], kind: TrialKind) -> list[CalibrationTrial]:
    """Return the `trials` of `kind`."""
    return [trial for trial in trials if trial.kind == kind]


def compute_confidence_scale(margin: float) -> int:
    """Return the `scale_q8` that maps a score `margin` above the threshold to TYPICAL_CONFIDENCE."""
    return min(max(round(256 * TYPICAL_CONFIDENCE / margin), 1), 65535)


def compute_hit_rates(trials: Sequence[CalibrationTrial]) -> dict[str, float]:
    """Return the entries of `Model.notes["held_out"]` for the unaugmented clips among `trials`.

    They are the number of clips, the fraction that is correct, and the fraction that is both correct and accepted.
    """
    clip_trials = filter_trials(trials, "clip")
    acceptances, count = [trial.is_accepted for trial in clip_trials if trial.is_correct], len(clip_trials)
    return {"clips": count, "accuracy": len(acceptances) / count, "accepted": sum(acceptances) / count}


def count_trial_false_accepts(trials: Sequence[CalibrationTrial], source: str = "scenes") -> dict[str, object]:
    """Return `Model.notes["false_accepts"]` for the non-target `trials`.

    `source` is the stored name of their audio: "scenes" for augmented negatives, or "strangers" for impostors.
    """
    non_targets = filter_trials(trials, "non_target")
    return {"on": source, "accepted": sum(trial.is_accepted for trial in non_targets), "trials": len(non_targets)}


def count_speech_false_accepts(
    model: Model, recordings: Sequence[Samples], max_seconds: int = CALIBRATION_CONFIG.max_speech_seconds
) -> dict[str, object]:
    """Return `Model.notes["false_accepts"]` for `recordings` of background speech.

    They are decoded as one stream, up to `max_seconds`, at the thresholds of `model`.
    """
    recognizer, rate = Recognizer(model), model.front_end.sample_rate
    events, sample_count = [], 0
    for samples in recordings:
        excerpt = samples[: max_seconds * rate - sample_count]
        events += recognizer.feed(excerpt)
        sample_count += len(excerpt)
    event_rate = compute_event_rate([*events, *recognizer.flush()], sample_count / rate)
    return {"on": "talk", "events": event_rate.count, "seconds": event_rate.seconds}
