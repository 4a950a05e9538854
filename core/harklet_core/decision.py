"""The decision rule, which turns a path through the graph into an event. docs/decisions.md specifies each kind.

A step is one output of the encoder, and a chain is the left-to-right HMM of one pronunciation. Scores are
log-likelihood ratios, in units of 1 / SCORE_UNIT nat.
"""

from dataclasses import dataclass, replace
from typing import Literal

from harklet_core.errors import require, require_range
from harklet_core.graph import MAX_STATES
from harklet_core.head import SCORE_UNIT

DecisionKind = Literal["spot", "utterance", "phrase"]

MAX_STEPS = 2000
MAX_RECORDS = 4096
MAX_THRESHOLD = 1 << 24
MAX_PRUNING_THRESHOLD = 16000
MAX_PHRASE_CHAIN = 255
"""The maximum number of states in one chain of a phrase model."""
PHRASE_SMOOTHING_STEPS = 10
"""Added to a phrase's step count in the denominator of its mean score."""


def scale_confidence(margin: float, scale_q8: int) -> int:
    """Return the confidence of a score `margin` above its threshold: `margin` * `scale_q8` / 256, within ±32767."""
    return int(max(-32767, min(32767, max(-32767, min(32767, margin)) * scale_q8 // 256)))


@dataclass(frozen=True)
class Beam:
    """The limits of the beam search for phrases.

    A token is pruned if it scores `width` or more below the best, or is not among the best `max_active_states`.
    The active paths store their words and grammar tags in one pool of `max_records` backpointer records.
    """

    width: int
    max_active_states: int
    max_records: int

    def __post_init__(self) -> None:
        require_range("beam.width", self.width, SCORE_UNIT, 32767)
        require_range("beam.max_active_states", self.max_active_states, 1, MAX_STATES)
        require_range("beam.max_records", self.max_records, 1, MAX_RECORDS)


@dataclass(frozen=True)
class Hangovers:
    """The VAD's hangover settings, in frames. The hangover counts the frames that remain speech without activity.

    It grows up to `clean_limit` in clean speech, and up to `noisy_limit` in noise. An active frame adds
    `onset_increment` after an inactive frame, and `run_increment` after an active one.
    """

    clean_limit: int
    noisy_limit: int
    onset_increment: int
    run_increment: int


@dataclass(frozen=True)
class Decision:
    """The kind of search, and its settings.

    With "spot", a path may start at any step, and its word is reported when its score peaks. With "utterance", one path
    spans the whole speech segment, and its score is its mean per step. With "phrase", a path holds any number of words,
    and ends in silence.
    """

    kind: DecisionKind
    thresholds: tuple[int, ...]
    """For each word ID, the score at which the confidence is 0."""
    max_steps: int
    """The maximum duration of a path, in steps."""
    pause_ms: int = 300
    """The duration of silence that ends a speech segment."""
    scale_q8: int = 256
    """confidence = (score - threshold) * scale_q8 / 256"""
    beam: Beam | None = None
    """Required for "phrase", and None otherwise."""
    short_words: bool = False
    """Tunes the VAD for short words in noise: a click gets a short hangover, and sustained activity a long one."""
    join_ms: int = 0
    """For "spot": a word within this time of another needs no silence on that side."""
    active_steps_only: bool = False
    """For "utterance": scores only the steps that the VAD finds active."""
    competitor_weight_q8: int = 0
    """For "utterance": this / 256 of the next best word's mean score is subtracted."""
    worst_word_weight: int = 0
    """For "phrase": the lowest-scoring word counts this many additional times in the mean."""
    pruning_threshold: int = 0
    """For "spot": prunes a path that scores this far below 0, or less far in a chain's first states. 0 disables it."""
    skips_frames: bool = False
    """Computes the spectrum of only every second frame in sustained speech or noise."""

    def __post_init__(self) -> None:
        for threshold in self.thresholds:
            require_range("decision.thresholds", threshold, -MAX_THRESHOLD, MAX_THRESHOLD)
        require_range("decision.max_steps", self.max_steps, 1, MAX_STEPS)
        require_range("pause_ms", self.pause_ms, 100, 2000)
        require_range("decision.join_ms", self.join_ms, 0, 2000)
        require_range("decision.competitor_weight_q8", self.competitor_weight_q8, 0, 256)
        require_range("decision.worst_word_weight", self.worst_word_weight, 0, 16 if self.beam else 0)
        require_range("decision.pruning_threshold", self.pruning_threshold, 0, MAX_PRUNING_THRESHOLD)
        require_range("decision.scale_q8", self.scale_q8, 1, 65535)
        require(
            (self.kind == "phrase") == bool(self.beam),
            f"decision.beam must be set for the kind 'phrase' only, got {self.beam} for {self.kind!r}",
        )

    def without_approximations(self) -> Decision:
        """Return a copy with neither pruning nor frame skipping."""
        return replace(self, pruning_threshold=0, skips_frames=False)

    def compute_confidence(self, score: float, word_id: int) -> int:
        """Return the confidence that the device reports for a path of `word_id` with `score`."""
        return scale_confidence(score - self.thresholds[word_id], self.scale_q8)

    def get_wait_steps(self, step_ms: int) -> tuple[int, int]:
        """Return the short and the long wait, in steps of `step_ms`. Each is at least 1.

        For "spot" they are the delays before reporting a candidate that is above, and below, its threshold. For
        "utterance" the first is the minimum duration. For "phrase" they are the silences that end a phrase which is
        complete, and incomplete.
        """
        short_wait, long_wait = {
            "spot": (40 // step_ms, 1000 // step_ms),
            "utterance": (min(80 // step_ms, self.max_steps), 0),
            "phrase": (self.pause_ms // step_ms // 2, self.pause_ms // step_ms),
        }[self.kind]
        return max(1, short_wait), max(1, long_wait)

    def get_hangovers(self, hop_ms: int) -> Hangovers:
        """Return the VAD's hangover settings for frames that are `hop_ms` apart."""
        pause_frames = self.pause_ms // hop_ms
        if self.short_words:
            return Hangovers(pause_frames, pause_frames + 240 // hop_ms, 40 // hop_ms, 240 // hop_ms)
        increment = pause_frames // 4 + 2
        return Hangovers(pause_frames, pause_frames + 140 // hop_ms, increment, increment)
