"""The settings of phrase models, and of their training on recordings.

A head is a model's set of GMMs, and a text-only model is built from pronunciations, with no training. A step is one
optimizer update in the schedule, and otherwise one 40 ms output of the encoder. The refit is a short final training
that includes the held-out clips.
"""

from dataclasses import dataclass, replace

from harklet_trainer.augment.augmentation import MILD_AUGMENTATION, AugmentationConfig
from harklet_trainer.batches import FeatureAugmentationConfig

_MILD_AUGMENTATION = replace(MILD_AUGMENTATION, preceding_sound_probability=0)
_HARD_AUGMENTATION = AugmentationConfig(speech_probability=0.08, preceding_sound_probability=0, snr_db=(8, 24))
_FEATURE_AUGMENTATION = FeatureAugmentationConfig(
    log_duration_range=(-0.12, 0.12), warp_deviation=0.008, contrast_deviation=0.05
)


@dataclass(frozen=True)
class PhraseModelConfig:
    """Settings that all phrase models share, recorded or text-only. Chosen by hand: no script refits them."""

    min_recorded_fraction: float = 0.8
    """With a smaller fraction of its words recorded, a model is text-only, since training would harm the rest."""
    max_tied_states: tuple[tuple[int, int], ...] = ((48, 900), (32, 256), (16, 160), (8, 120))
    """Pairs of an encoder's feature count and the maximum number of tied states."""
    min_tying_distance: float = 0.15
    """Contexts of a state whose unit weight vectors are within this Ward distance are always tied."""
    monophone_prior_steps: int = 10
    """The weight, in steps, of a monophone's mean in the prior of each of its contexts."""
    flat_start_clips: int = 60
    """The approximate number of clips on which a flat start trains each monophone or whole word."""
    flat_start_passes: int = 8
    """Its Viterbi training iterations."""
    max_active_states: tuple[tuple[int, int], ...] = ((48, 300), (32, 200), (16, 100), (8, 60))
    """Pairs of an encoder's feature count and the limit on the active states of the beam search."""
    background_offset_nats: float = 3
    """Added to the background's score in text-only and whole-word models. They have few competing phones, so this
    raises the background to where the best competitor would be."""
    worst_word_weight: int = 3
    """The extra weight of the worst word in the score of a short phrase, or of one of whole words, so that its other
    words can't compensate for a missing one. A long phrase often has a word that fits badly, and gets none."""


PHRASE_MODEL_CONFIG = PhraseModelConfig()


@dataclass(frozen=True)
class PhraseConfig:
    """Settings of `PhraseRecipe`, which trains on transcribed clips.

    They were chosen by hand, on speakers held out from the training sets of docs/phrases.md. No script refits them.
    `benchmarks/phrases.py` measures their effect. The work of a training run is the effort times the square root of the
    recorded seconds, counted as at least 200.
    """

    max_small_vocabulary: int = 20
    """With more words than this, the default encoder is `large` instead of `small`."""

    # Examples.
    augmented_seconds_per_work: int = 400
    """The duration of the augmented speech, per unit of work."""
    mild_augmentation: AugmentationConfig = _MILD_AUGMENTATION
    """The augmentation of most utterances. It preserves the detail that distinguishes phones."""
    hard_augmentation: AugmentationConfig = _HARD_AUGMENTATION
    """The augmentation of the others."""
    hard_probability: float = 0.2
    """The probability of `hard_augmentation`."""
    feature_augmentation: FeatureAugmentationConfig = _FEATURE_AUGMENTATION
    """Weaker than for commands, since words that differ in one phone tolerate less warping."""
    phone_negative_ratio: float = 0.25
    """The utterances to reject per utterance of words, for a phone model."""
    whole_word_negative_ratio: float = 1
    """The same for a whole-word model, which has no competing phones that would absorb other speech."""
    synthetic_word_ratio: float = 0.3
    """The synthetic out-of-vocabulary words per example, for a whole-word model."""

    # The head.
    initial_head_examples: int = 3000
    """The examples from which the initial Gaussians are estimated."""
    head_rate: float = 0.02
    """The head's learning rate."""
    head_decay: float = 0.1
    """The head's weight decay toward its initial values."""
    mllr_ridge: float = 100
    """The regularization of the linear transform that moves the Gaussians of unrecorded states."""
    unrecorded_state_nats: float = 1
    """A bonus for each state of a word that is in no clip, since training has favored the other words."""

    # The schedule.
    steps_per_work: int = 45
    """The fine-tuning steps per unit of work. The stage with a frozen encoder has an eighth of them."""
    min_seconds_to_tune: float = 100
    """With less recorded speech, the encoder is not fine-tuned."""
    seconds_to_prefer_tuned: float = 300
    """With this much, fine-tuning helps, even if a few held-out speakers don't show it."""
    encoder_rate: float = 0.004
    """The encoder's learning rate."""
    encoder_decay: float = 0.3
    """The encoder's weight decay toward the pretrained weights."""
    distillation_weight: float = 0.2
    """The weight of the distance from the pretrained features."""
    refit_rate_scale: float = 0.3
    """The refit's initial fraction of the learning rate."""

    # Trials and the threshold.
    augmented_trial_count: int = 400
    """The augmented held-out utterances at an effort of 1 or more."""
    hard_negative_count: int = 400
    """The held-out phrases in which other speech replaces one word."""
    max_trial_words: int = 200
    """The size of the word loop that decodes held-out clips. It has the most frequent words."""
    phone_miss_fraction: float = 0.02
    """The quantile of the correct augmented trials' scores on which a phone model's threshold is based."""
    whole_word_miss_fraction: float = 0.06
    """The same for a whole-word model."""
    non_target_quantile: float = 0.98
    """The threshold lies halfway from that score to this quantile of the non-target scores, as a margin for a new
    microphone."""
    phone_margin_range: tuple[int, int] = (16, 32)
    """The bounds of that margin, as scores, for a phone model, in which other speech scores far lower."""
    whole_word_margin_range: tuple[int, int] = (0, 32)
    """The same for a whole-word model."""
    hard_negative_quantile: float = 0.995
    """The quantile of the hard negatives' scores that the threshold should exceed."""
    hard_negative_margin: float = 0.35
    """Real out-of-grammar words score higher than that, by this fraction of the distance to the median hit."""
    max_miss_fraction: float = 0.5
    """Rejecting hard negatives may cost at most this fraction of the correct trials, divided by the mean word count
    of a phrase or by 2, whichever is larger."""


PHRASE_CONFIG = PhraseConfig()
