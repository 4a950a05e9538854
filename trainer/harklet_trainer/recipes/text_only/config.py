"""The settings of models that are built from text.

A step is one 40 ms output of the encoder. Scores are log-likelihood ratios against the background GMM.
"""

from dataclasses import dataclass

from harklet_core.head import SCORE_UNIT


@dataclass(frozen=True)
class TextOnlyConfig:
    """Settings of the text-only recipes for commands and for phrases.

    No script fits them: they were chosen directly. `benchmarks/text_only.py` measures their effect. The thresholds of
    commands and wake words are in CalibrationConfig, and the transition weights of phrases in `phrases/durations.py`.
    """

    # The background and the silence of commands, which no training has fitted to the words.
    background_sharpness: float = 1.1
    """The factor on the weights of the pretrained background GMM."""
    background_offset_nats: float = 2
    """Added to the background's score."""
    silence_sharpness: float = 1.5
    """The factor on the weights of a silence Gaussian, so that only a clear pause scores well."""
    silence_bias_nats: float = -3
    """The bias of a silence Gaussian."""
    silence_context_weight: float = 0.7
    """The weight of the word-specific mean in a silence next to a word. The rest is that of silence far from speech."""

    # The thresholds of phrases, whose scores are means in nats per step.
    phrase_thresholds: tuple[tuple[int, float], ...] = ((48, -2.15), (32, -2.8), (16, -3.2), (8, -3.5))
    """Pairs of an encoder's feature count and the threshold."""
    typical_phrase_margin: float = 0.9
    """The margin by which a clear phrase exceeds the threshold."""
    gated_threshold_scale: float = 1.25
    """A factor that lowers the negative threshold after a wake word, where speech is probably a command."""
    max_phrase_rejection_offset: int = SCORE_UNIT // 2
    """The maximum score that `--ignore` and `--noise` recordings may add: about half of the typical margin."""
    default_phrase_rate: float = 1
    """The phrases per hour that those recordings may trigger, unless the user requests a rate."""

    # MAP adaptation to recordings of some of the words.
    adaptation_utterances_per_word: int = 60
    """The augmented utterances from which a word's statistics are accumulated."""
    ridge: float = 0.3
    """The strength of the prior for a word with one clip. It is divided by the square root of the clip count."""
    min_ridge: float = 0.06
    """The lower bound of that strength."""
    gain_discount: float = 0.8
    """The fraction of a word's score gain on its recordings that is subtracted again. Much of the gain comes from the
    microphone and the speaking style, so the word would otherwise outscore the same speaker's unrecorded words."""
    threshold_discount: float = 0.75
    """The fraction of that subtracted score by which a command's threshold is lowered. Background speech gains less
    from the adaptation than the word does."""
    inference_clip_count: int = 30
    """The maximum number of clips from which a pronunciation is inferred."""
    nearest_state_count: int = 4
    """The pretrained states whose means are averaged for each state of an inferred pronunciation."""

    # Warnings.
    homophone_nats: float = 1
    """Two words whose scores on ideal utterances differ by less than this are reported as homophones."""
    confusable_nats: float = 20
    """Below this difference, they are reported as confusable."""
    min_recommended_phones: int = 4
    """A command with fewer phones is reported as too short."""


TEXT_ONLY_CONFIG = TextOnlyConfig()
