"""Metrics for speaker identification and verification."""

from dataclasses import replace

import numpy as np

from harklet.evaluation.rates import NO_CONFIDENCE, Confidences, estimate_equal_error_rate
from harklet.evaluation.scores import MetricsTable
from harklet.evaluation.trials import ClipTrial, EvaluationRun
from harklet.evaluation.words import WordScores
from harklet_core.audio import Samples
from harklet_simulator.host import Recognizer

# A speaker model's words are its speakers. These replace the terms of WordScores in tables and in JSON.
_TABLE_TERMS = {
    "Accuracy, rejection off": "Identification accuracy",
    "Wrong or extra words": "Wrong speaker",
    "False accepts per clip": "Impostors accepted",
    "Equal error rate": "Equal error rate, open set",
    "By word": "By speaker",
    "Thresholds by word": "Thresholds by speaker",
    "Word": "Speaker",
}
_JSON_KEYS = {
    "others_accepted": "strangers_accepted",
    "wrong_or_extra_words": "taken_for_another",
    "by_word": "by_speaker",
    "false_accepts_by_word": "false_accepts_by_speaker",
}


class SpeakerScores(WordScores):
    """The metrics of `run`. A clip of an enrolled speaker should give only that speaker, and an impostor no event.

    `verification_eer` is the equal error rate when each clip is tested against the claim of each enrolled speaker.
    `eer` is the open-set one: a misidentified clip is a miss, and only speakers who are not enrolled are impostors.
    """

    label_noun = "speaker"

    def __init__(self, run: EvaluationRun) -> None:
        super().__init__(run)
        recognizer = Recognizer(run.model)
        claims = np.array([compute_claim_confidences(recognizer, trial.clip.samples) for trial in run.trials])
        is_true = np.array([self.get_reference(trial) for trial in run.trials])[:, None] == np.array(run.model.words)
        self._true_claims, self._false_claims = claims[is_true], claims[~is_true]
        self.verification_eer = None
        if len(self.words) > 1:
            self.verification_eer = estimate_equal_error_rate(self._true_claims, self._false_claims)

    def as_json(self) -> dict[str, object]:
        metrics = {_JSON_KEYS.get(key, key): value for key, value in super().as_json().items() if key != "by_speaker"}
        # With one enrolled speaker, the two equal error rates are the same.
        for key, eer in ("eer", self.verification_eer or self.eer), ("open_set_eer", self.eer):
            metrics |= {key: eer.value, f"{key}_interval": [eer.low, eer.high]} if eer else {}
        return metrics

    def build_tables(self, max_rows: int) -> list[MetricsTable]:
        summary, *details = (
            replace(table, title=_replace_term(table.title), header=list(map(_replace_term, table.header)))
            for table in super().build_tables(max_rows)
        )
        rows = [[_replace_term(str(name)), *values] for name, *values in summary.rows]
        if eer := self.verification_eer:
            counts = f"{len(self._true_claims):,} true against {len(self._false_claims):,} false claims"
            rows.insert(1, ["Equal error rate", eer, eer.format_interval(), counts])
        return [replace(summary, rows=rows), *details]

    def _is_hit(self, trial: ClipTrial) -> bool:
        """Return whether `trial` has events, and all have the correct speaker. A long clip gives several."""
        return {event.word for event in trial.events} == {self.get_reference(trial)}


def compute_claim_confidences(recognizer: Recognizer, samples: Samples) -> Confidences:
    """Return the highest confidence of each enrolled speaker in `samples`, or NO_CONFIDENCE if there is no speech.

    An event has only the best speaker's confidence, so this repeats the decision on the traced token scores, which
    are each speaker's cumulative score after each encoder step.
    """
    model, decision = recognizer.model, recognizer.model.decision
    min_steps, _ = decision.get_wait_steps(model.encoder.step_ms)
    trace = recognizer.trace(samples, ["endpoint", "tokens"])
    confidences, total_steps = np.full(len(model.words), NO_CONFIDENCE), 0
    for segment_start, segment_end in trace.find_speech_segments().tolist():
        for window_start in range(segment_start, segment_end, decision.max_steps):
            is_active = trace.vad.is_active[window_start : min(window_start + decision.max_steps, segment_end)]
            step_count = int(is_active.sum()) if decision.active_steps_only else len(is_active)
            total_steps += step_count
            if step_count >= min_steps and is_active.any():
                means = np.trunc(trace["tokens"][total_steps - 1] / step_count)
                competitor_means = [max(np.delete(means, speaker), default=0) for speaker in range(len(means))]
                scores = means - np.multiply(competitor_means, decision.competitor_weight_q8) // 256
                window_confidences = [decision.compute_confidence(score, index) for index, score in enumerate(scores)]
                confidences = np.maximum(confidences, window_confidences)
    return confidences


def _replace_term(text: str) -> str:
    """Return `text` with the part before any colon replaced according to _TABLE_TERMS."""
    term, colon, suffix = text.partition(":")
    return _TABLE_TERMS.get(term, term) + colon + suffix
