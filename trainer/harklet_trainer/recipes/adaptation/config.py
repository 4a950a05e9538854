"""The settings of adaptation.

They were set by hand, and no script refits them. benchmarks/adaptation.py measures the result on other recordings.

A head is a model's set of GMMs, and the encoder is the network that computes their features.
"""

from dataclasses import dataclass, field

import numpy as np

from harklet_trainer.batches import FeatureAugmentationConfig

TEMPO_AND_CHANNEL_AUGMENTATION = FeatureAugmentationConfig(
    log_duration_range=(-0.1, 0.1), tilt_deviation=0.25, warp_deviation=0, contrast_deviation=0
)
"""It has no formant warp, which would imitate other speakers."""


@dataclass(frozen=True)
class VtlnConfig:
    """The settings of vocal tract length normalization."""

    formant_ratios: tuple[float, ...] = tuple(np.power(1.1, [0, -1, 1, -2, 2, -3, 3, -4, 4]).tolist())
    """The candidate warps, from 0.68 to 1.46, in order of their distance from 1."""
    min_warp: float = 1.15
    """A smaller ratio is within the range of adult voices, which the encoder covers, so it would only reduce
    accuracy for other speakers."""
    min_t_statistic: float = 2
    """A warp's mean gain in confidence must exceed this many standard errors."""
    sufficient_gain_fraction: float = 0.75
    """The smallest warp with this fraction of the best gain is chosen, since a larger one costs other speakers more."""
    min_utterance_count: int = 4
    """With fewer utterances, there is no warp."""
    max_utterance_count: int = 40
    """Of more utterances, an evenly spaced subset of at most this size is used."""


@dataclass(frozen=True)
class LikelihoodAdaptationConfig:
    """The settings of closed-form MLLR and MAP, for a model that was trained by maximum likelihood."""

    mllr_pass_count: int = 2
    """The number of times that the clips are aligned and the MLLR transform is estimated."""
    matrix_prior_frames: float = 400
    """The weight, in frames, of the prior that the transform's matrix is the identity."""
    offset_prior_frames: float = 50
    """The weight, in frames, of the prior that the transform's offset is 0."""
    relevance_factor: float = 10
    """The weight, in frames, of each transformed mean in the MAP update."""
    unseen_state_bonus: float = 1
    """The nats per step added to a state that occurs in no clip.

    The adapted states gain about as much, and their words would otherwise be recognized instead of its word.
    """


@dataclass(frozen=True)
class GradientAdaptationConfig:
    """The settings of MLLR and MAP by gradient descent, for a discriminatively trained model."""

    augmented_count: int = 300
    """The number of negative examples, and the minimum number of augmented clips."""
    steps_per_sqrt_clip: float = 15
    """The number of training steps is this times the square root of the number of clips."""
    max_step_count: int = 400
    """The maximum number of training steps."""
    round_lengths: tuple[int, ...] = (1, 2, 4)
    """The length of each round of training, in multiples of that number. All but the first fine-tune the encoder."""
    encoder_rate: float = 0.01
    """The peak learning rate of the encoder's matrices. That of its other parameters is a quarter of it."""
    encoder_decay: float = 0.1
    """The weight decay toward the original encoder."""
    positives_per_batch: int = 12
    """The number of examples of words in a batch, which is half of a training step."""
    negatives_per_batch: int = 6
    """The number of negative examples in a batch."""
    map_rate: float = 0.015
    """The peak learning rate of each Gaussian's offset, relative to the standard deviation of the head's weights."""
    mllr_rate: float = 0.004
    """The peak learning rate of the MLLR transform, on the same scale."""
    prior_strength: float = 2
    """The weight decay toward the original head, before it is divided by the square root of the number of clips."""
    distillation_weight: float = 4
    """The weight of the KL divergence from the original model's posteriors, on the frames outside the words."""
    feature_augmentation: FeatureAugmentationConfig = TEMPO_AND_CHANNEL_AUGMENTATION
    """The feature augmentation of each batch."""


@dataclass(frozen=True)
class AdaptationConfig:
    """The settings of `adapt_model`."""

    max_clip_seconds: int = 30
    """Longer clips are skipped."""
    sufficient_hit_rate: float = 0.85
    """Adaptation stops after the first round whose model correctly accepts this fraction of the adaptation clips."""
    negative_count: int = 800
    """The number of negative trials on which the thresholds are recalibrated."""
    min_tail_fraction: float = 0.06
    """At least this fraction of those trials, the highest scoring, determine the threshold offset."""
    vtln: VtlnConfig = field(default_factory=VtlnConfig)
    likelihood: LikelihoodAdaptationConfig = field(default_factory=LikelihoodAdaptationConfig)
    gradient: GradientAdaptationConfig = field(default_factory=GradientAdaptationConfig)
