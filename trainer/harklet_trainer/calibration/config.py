"""The settings from which thresholds are computed."""

from dataclasses import dataclass

from harklet_core.head import SCORE_UNIT


@dataclass(frozen=True)
class CalibrationConfig:
    """Settings of threshold calibration.

    A wake word is detected anywhere in continuous speech. A pause-delimited word needs a pause on either side. Rates
    are false accepts per hour of continuous background speech, and a score counts SCORE_UNIT to a nat.

    The comments below say which fields were fitted, and on what. The others were chosen by hand. No script refits any
    of them. `benchmarks/daily.py rates` measures how well a requested rate is met. `talk/train` is the training
    split of the benchmarks' background speech. A step is one output of the encoder.
    """

    wake_rate: float = 0.5
    """The default rate of all wake words together."""

    # Choosing a candidate and its threshold on held-out trials.
    min_cost_improvement: float = 1.03
    """The factor by which a more complex candidate's cost must be lower, since held-out metrics are noisy."""
    false_accept_cost: float = 6
    """The cost of a false accept relative to a miss. Non-target trials are much harder than typical background audio,
    but a device receives far more background audio than commands."""
    max_rejection_quantiles: tuple[float, ...] = (0.97, 0.975, 0.985, 0.99)
    """The threshold is at most the mean of these quantiles of the non-target scores. Held-out clips resemble the
    training clips more than later speech will, so they understate the misses at a higher threshold."""
    confidence_quantile: float = 0.7
    """The quantile of the correct trials' scores that stands for a clear utterance. Most trials are harder."""
    min_speech_seconds: int = 30
    """The held-out background speech that is needed to report a measured rate."""
    max_speech_seconds: int = 1800
    """The limit on the speech that is decoded for that measurement. It costs about one CPU second."""

    # Estimating a rate on synthetic speech.
    min_expected_events: int = 6
    """The synthetic speech should be long enough to contain this many false accepts at the requested rate."""
    max_synthetic_hours: int = 4
    """The limit on the synthetic speech at an effort of 1."""
    tail_events_per_hour: int = 50
    """How many of the highest scores of each hour are modeled as an exponential tail."""

    # Ratios of the rate in real speech to that in synthetic speech. Fitted on `talk/train` and Common Voice.
    phrase_ratio: float = 0.4
    """The ratio of a phrase model. Its score is a mean over steps, which favors the clear synthetic speech."""
    text_only_pause_delimited_ratio: float = 0.7
    """The geometric mean of 0.5, which six vocabularies give on `talk/train`, and of 1, which was fitted on Common
    Voice, whose short sentences have more pauses."""
    unit_ratio_clips_per_word: int = 25
    """A recorded wake word's ratio is sqrt(clips per word / this value)."""
    clip_ratio_range: tuple[float, float] = (0.7, 2)
    """The bounds of that ratio."""
    pause_delimited_ratio: float = 3.3
    """A further factor for recorded pause-delimited words, which are short and also occur in real speech."""
    recorded_speech_ratio: float = 0.75
    """A further factor after training on an hour or more of recorded background speech."""

    # Thresholds of text-only words. The two thresholds and their terms were fitted on two hours of real speech, over 48
    # words and commands.
    pause_delimited_nats: float = 30.5
    """The threshold of a pause-delimited word. Its fit used 32 words, on `talk/train` and an hour of Common Voice."""
    pause_delimited_rate: float = 1.0
    """The rate of one such word at that threshold."""
    wake_base_nats: float = 27
    """The constant term of a wake word's threshold at `wake_rate`."""
    wake_nats_per_state: float = 0.38
    """The term for each state of the wake word."""
    wake_nats_per_log_rate: float = 5
    """The threshold increase that divides the wake word's rate by e."""
    min_rate_per_wake_word: float = 0.2
    """The lowest default rate of one wake word, since a lower one would cause many misses."""
    min_nats_per_state: float = 1.8
    """A lower bound on a threshold, for each speech state. Half of a word scores less."""
    score_scales: tuple[tuple[int, float], ...] = ((48, 1), (32, 0.85), (16, 0.72), (8, 0.45))
    """Pairs of an encoder's feature count and the factor by which its scores are lower than those of `large`."""
    rare_language_scale: float = 0.72
    """The same factor for a language of which pretraining had too few words for a word frequency list."""
    max_rejection_offset: int = 12 * SCORE_UNIT
    """The maximum score that `--ignore` and `--noise` recordings may add to a spotted word's threshold."""
    typical_margin_nats: float = 22
    """The margin by which a clear utterance of a text-only word exceeds its threshold."""


CALIBRATION_CONFIG = CalibrationConfig()
