"""The settings of `CommandRecipe`, and how they scale with the size of the data set.

A head is a model's set of GMMs, on the features of a pretrained encoder. A step is one optimizer update in the
schedule, and otherwise one 40 ms output of the encoder. The refit is a short final training that includes the held-out
clips.
"""

from dataclasses import dataclass

import numpy as np

from harklet_trainer.recipes.fine_tuning import FineTuningSchedule, RefitStage

REFERENCE_WORDS, REFERENCE_CLIPS_PER_WORD = 8, 30
"""The reference data set, to which the base values of CommandConfig apply."""
REFERENCE_CLIPS = REFERENCE_WORDS * REFERENCE_CLIPS_PER_WORD


@dataclass(frozen=True)
class CommandConfig:
    """Settings of the default recipe for recorded commands.

    They were chosen by hand, on speakers held out from the training sets of docs/accuracy.md. No script refits them.
    `benchmarks/accuracy.py` measures their effect. A positive is an augmented utterance of a word. A negative is audio
    to reject, and a hard negative is one that a first model scores highly. A nat is a unit of log-likelihood.
    """

    # Examples.
    base_positive_count: int = 1800
    """The positives for the reference data set at an effort of 1."""
    max_positive_count: int = 30_000
    """Their limit at an effort of 1. Training would rarely sample more."""
    negative_ratio: float = 0.5
    """The augmented negatives per positive."""
    sentence_negative_ratio: float = 0.3
    """The hard negatives from synthetic sentences, per positive."""
    recorded_negative_ratio: float = 0.3
    """The same from recorded background speech, if there is as much of it as of the synthetic sentences."""
    word_negative_ratio: float = 0.4
    """The same from synthetic isolated words."""
    partial_word_ratio: float = 0.2
    """The negatives per positive that contain about half of a word."""
    max_mined_positive_count: int = 16_000
    """The limit on the positives to which those four ratios apply."""
    segments_per_hard_negative: int = 2
    """The synthetic speech segments that are decoded for each hard negative."""
    context_steps: tuple[int, int] = (10, 4)
    """The encoder steps that a positive includes before the word's leading silence and after its trailing silence."""

    # Alignment and the initial head.
    alignment_clips_per_word: int = 60
    """The maximum for Viterbi training. The other clips are only aligned."""
    initial_head_examples: int = 3000
    """The positives from which the initial Gaussians are estimated, or 20 per word if that is more."""
    ridge: float = 0.01
    """The strength of the phone prior in that estimate."""
    prior_clips_per_word: int = 30
    """`ridge` and `head_decay` are multiplied by 1 + this / (clips per word)."""

    # The objective.
    head_rate: float = 0.02
    """The head's learning rate."""
    head_decay: float = 0.1
    """The head's weight decay toward its initial values."""
    half_batch_size: int = 40
    """The examples that each of the two training threads samples in a step."""
    acoustic_scale: float = 0.1
    """The factor on path scores in the MMI loss."""
    margin_nats: tuple[float, float] = (6.0, 3.0)
    """The margins that the MMI loss requires between words, and between a word and the threshold."""
    frame_loss_weights: tuple[float, float] = (0.02, 0.06)
    """The weights of the frame-level cross-entropy, for background steps and for steps of a word."""
    label_tolerance_steps: tuple[int, int] = (3, 1)
    """How far a word's path may start before its labels and end after them. Each late step adds to the latency."""
    min_sampling_weight: float = 0.1
    """An example's sampling weight is this plus its last error probability."""
    batches_per_reweighting: int = 40
    """The interval at which the sampling weights are updated."""

    # The schedule.
    base_steps: int = 450
    """The fine-tuning steps for the reference data set at an effort of 1."""
    frozen_steps: int = 120
    """The steps with a frozen encoder, or an eighth of the fine-tuning steps if that is more."""
    min_clips_to_tune: int = 8
    """Per word. With fewer, fine-tuning rarely helps, and the held-out clips can't show whether it does."""
    min_single_speaker_clips_to_tune: int = 4
    """The same if all clips are of one speaker."""
    clips_to_prefer_tuned: int = 150
    """Per word. With this many, fine-tuning always helps, and a held-out comparison would only add noise."""
    encoder_rate: float = 0.004
    """The encoder's learning rate for the reference data set. It increases with the clips per word."""
    encoder_decay: float = 0.1
    """The encoder's weight decay toward the pretrained weights."""
    distillation_weight: float = 0.3
    """The weight of the distance from the pretrained features. It decreases with the clips per word."""
    single_speaker_distillation_scale: float = 0.1
    """A factor on that weight for one speaker, for whom the encoder need not generalize to others."""
    refit_rate_scales: tuple[float, float] = (0.6, 0.3)
    """The refit's initial fraction of the learning rate, for a frozen and for a fine-tuned encoder."""

    # Thresholds.
    pause_delimited_rate: float = 6.0
    """The default false accepts per hour of all words that need pauses together."""
    half_weight_clip_count: int = 12
    """With this many held-out clips, a wake word's threshold is halfway from that for its rate to the held-out one."""


COMMAND_CONFIG = CommandConfig()


@dataclass(frozen=True)
class TrainingPlan:
    """The values of a CommandConfig for one data set.

    relative_size: the clips per word divided by REFERENCE_CLIPS_PER_WORD, limited to 0.3 to 30.
    prior_scale: the factor on `ridge` and `head_decay`.
    """

    relative_size: float
    positives_per_clip: float
    prior_scale: float
    schedule: FineTuningSchedule


def build_training_plan(
    config: CommandConfig,
    *,
    clip_count: int,
    word_count: int,
    effort: float,
    is_frozen: bool,
    is_single_speaker: bool,
    is_single_wake_word: bool,
    has_narrow_encoder: bool,
) -> TrainingPlan:
    """Return the plan for `clip_count` clips of `word_count` words, with the options `effort` and `is_frozen`.

    The work grows sublinearly with the data, since a small data set needs more augmentations of each clip.
    `is_single_wake_word` means that the only word is a wake word, for which fine-tuning always helps.
    `has_narrow_encoder` is for the sizes `mini` and `micro`.
    """
    clip_scale = (min(max(clip_count, REFERENCE_CLIPS), 10_000) / REFERENCE_CLIPS) ** 0.66
    work_scale = clip_scale * (min(max(word_count, REFERENCE_WORDS), 20) / REFERENCE_WORDS) ** 0.5
    relative_size = float(np.clip(clip_count / word_count / REFERENCE_CLIPS_PER_WORD, 0.3, 30))
    min_clips = config.min_single_speaker_clips_to_tune if is_single_speaker else config.min_clips_to_tune
    can_tune = clip_count >= min_clips * word_count

    # A narrow encoder lacks the capacity for all phones, so with many clips it may specialize on these words.
    specialization = max(1, relative_size) if has_narrow_encoder else 1
    step_count = max(20, round(config.base_steps * effort * work_scale * specialization**0.3))
    speaker_scale = config.single_speaker_distillation_scale if is_single_speaker else 1
    frozen_rate_scale, tuned_rate_scale = config.refit_rate_scales
    schedule = FineTuningSchedule(
        frozen_steps=min(step_count, max(config.frozen_steps, step_count // 8)),
        tunes_encoder=can_tune and not is_frozen,
        prefers_tuned=clip_count >= config.clips_to_prefer_tuned * word_count or is_single_wake_word,
        tuning_steps=step_count,
        encoder_rate=config.encoder_rate * relative_size**0.25 * specialization**0.3,
        encoder_decay=config.encoder_decay / specialization**0.5,
        distillation_weight=config.distillation_weight / relative_size ** (1 / 3) / specialization * speaker_scale,
        frozen_refit=RefitStage(min(step_count, config.frozen_steps), frozen_rate_scale),
        tuned_refit=RefitStage(step_count // 4, tuned_rate_scale),
    )
    positive_count = config.base_positive_count * effort * work_scale * (1 if can_tune else 2)
    positive_count = min(max(2 * effort * clip_count, positive_count), effort * config.max_positive_count)
    prior_scale = 1 + config.prior_clips_per_word * word_count / clip_count
    return TrainingPlan(relative_size, positive_count / clip_count, prior_scale, schedule)
