"""The settings of speaker models.

They were set by hand, on AN4 and on the first 10 words of Arabic Speech Commands, and no script refits them.
benchmarks/speakers.py measures the result on the other words.
"""

from dataclasses import dataclass, field

from harklet_trainer.augment.augmentation import AugmentationConfig

NOISE_ONLY_AUGMENTATION = AugmentationConfig(
    max_log_speed=0,
    child_probability=0,
    reverb_probability=0,
    stationary_noise_probability=0,
    noise_probability=0,
    speech_probability=0,
    music_probability=0,
    streaming_probability=1,
    preceding_sound_probability=0,
    clipping_probability=0,
    noise_floor_snr_db=(12, 55),
)
"""It adds only stationary noise, also around the speech. Speed changes or reverberation would alter the voice."""


@dataclass(frozen=True)
class SpeakerEnrollmentConfig:
    """The settings of `enroll_speakers`."""

    relevance_factor: float = 24
    """The MAP relevance factor, in frames. Each recording is used several times, so it exceeds the usual 8 to 16."""
    covariance_scale: float = 1.4
    """A factor on the tied covariance, since a few seconds of speech underestimate how much a voice varies."""
    step_count: int = 200
    """The number of steps of discriminative training."""
    frames_per_speaker: int = 16
    """The number of each speaker's frames in a batch, which is half of a training step."""
    background_frames: int = 400
    """The number of non-target frames in a batch."""
    learning_rate: float = 0.05
    """The peak learning rate of the means."""
    decay: float = 0.25
    """The weight decay toward the MAP-adapted means."""
    feature_noise: float = 0.3
    """The standard deviation of the Gaussian noise that training adds to the whitened features."""
    max_decision_ms: int = 3000
    """The longest speech for which the device makes one decision."""
    entry_penalty_nats: int = 8
    """The cost of any decision. It is averaged over the decision's frames, so it penalizes a click more than a word."""
    competitor_weight_q8: int = 128
    """The weight of the second-best speaker's score against the best, in Q8.

    An impostor often matches two speakers about equally, whereas an enrolled speaker matches only one.
    """


@dataclass(frozen=True)
class SpeakerConfig:
    """The settings of SpeakerRecipe."""

    chunk_seconds: float = 1.5
    """Recordings are cut into chunks of about this length."""
    max_chunks_per_speaker: int = 200
    """Of more chunks, an evenly spaced subset of at most this size is used."""
    min_speech_seconds: float = 1
    """Less speech of a speaker is an error."""
    recommended_speech_seconds: float = 10
    """Less speech of a speaker gets a warning."""
    fold_count: int = 5
    """The default number of cross-validation folds."""
    augmentation: AugmentationConfig = NOISE_ONLY_AUGMENTATION
    """The augmentation of the training data."""
    augmented_pair_count: int = 3
    """The number of augmented copies of each chunk, at each of two frame offsets."""
    negative_count: int = 300
    """The number of negative examples, from the background sources, to train against."""
    impostor_log_speed_range: tuple[float, float] = (0.12, 0.3)
    """The range of the absolute natural log of the speed factor that makes a chunk into a synthetic impostor.

    No speaker's vocal tract length varies this much.
    """
    trial_snr_db: tuple[float, float] = (22, 40)
    """The range of the SNR of the noisy calibration trials."""
    negative_trial_count: int = 200
    """The number of negative trials over all folds, for a model of one speaker, which has no impostor trials."""
    max_impostor_accept_rate: float = 0.05
    """The threshold accepts at most this fraction of the impostor trials."""
    min_reject_rates: tuple[tuple[int, float], ...] = ((4, 0.3), (12, 0.1))
    """Pairs of a number of speakers and a fraction of the correct trials, between which the fraction is interpolated.

    The threshold rejects at least that fraction, since few speakers are a poor sample of impostors.
    """
    enrollment: SpeakerEnrollmentConfig = field(default_factory=SpeakerEnrollmentConfig)
