"""The settings of pretraining. To try another architecture or schedule, change the defaults here.

They were chosen by hand, by the mutual information on held-out speakers, and no script refits them.
"""

from dataclasses import dataclass

MAX_LAG = 8
"""The maximum number of 40 ms encoder steps by which a model's features trail the audio."""
GROUP_SIZE = 16
"""The examples of a group have the same language, and are each other's negatives."""


@dataclass(frozen=True)
class ModelConfig:
    """A first layer on `input_taps` frames, `block_count` residual blocks of `width` channels, and an output layer.

    The features at a step describe the audio of `lag` steps before. The phone model has `phone_units` hidden units,
    and the background GMM has `background_gaussians` Gaussians. A model with too few weights to gain from a whole
    batch trains on its first `batch_fraction`.
    """

    name: str
    width: int
    block_count: int
    feature_count: int
    phone_units: int
    background_gaussians: int
    lag: int = 3
    input_taps: int = 4
    batch_fraction: float = 1


@dataclass(frozen=True)
class PretrainingConfig:
    """Everything that determines the assets, apart from the recordings. An update is one step of the optimizer."""

    teacher: ModelConfig = ModelConfig("teacher", 256, 9, 64, 512, 0, lag=MAX_LAG)
    encoders: tuple[ModelConfig, ...] = (
        ModelConfig("xlarge", 192, 9, 64, 384, 24, lag=5),
        ModelConfig("large", 104, 7, 48, 384, 16, lag=4),
        ModelConfig("small", 56, 3, 32, 192, 8, batch_fraction=0.75),
        ModelConfig("mini", 32, 1, 16, 96, 6, input_taps=3, batch_fraction=0.25),
        ModelConfig("micro", 16, 0, 8, 64, 4, input_taps=3, batch_fraction=0.125),
    )
    seed: int = 0

    update_count: int = 11_000
    batch_size: int = 128
    """The number of examples of 2.56 s in an update: a multiple of GROUP_SIZE."""
    updates_per_checkpoint: int = 50
    realignment_fraction: float = 0.4
    """After this fraction of the updates, the teacher aligns the corpus again and labels the untranscribed speech."""
    learning_rate: float = 0.02
    """Muon's peak rate, for the matrices. AdamW's, for the other parameters, is a third of it."""
    warmup_updates: int = 200
    decay_fraction: float = 0.8
    weight_decay: float = 0.05
    neighbor_prior: float = 0.6
    """The alignment is approximate, so the state of an adjacent step is a target too, with this weight."""
    distillation_weight: float = 0.5
    """The share of an encoder's target that is the teacher's posterior."""
    silence_weight: float = 0.3
    """The weight of a step of silence in the loss, where one of speech has 1."""

    rejected_fraction: float = 0.07
    """The fraction of each shard's utterances that is left out: those that fit their transcripts worst."""
    main_language_fraction: float = 0.72
    """The fraction of groups in the language with the most words."""
    language_exponent: float = 0.6
    """The other languages are drawn in proportion to their word counts to this power."""

    background_probabilities: tuple[float, float, float, float] = (0.2, 0.17, 0.2, 0.12)
    """The probabilities of colored noise, recorded noise, speech and music. The rest get only a faint noise floor."""
    snr_range_db: tuple[float, float] = (1, 24)
    """The SNR of a background. For speech it is 5 dB higher, so that the user is the louder speaker."""
    reverberation_probability: float = 0.45
    fast_speech_probability: float = 0.3
    """The share of examples with a tempo of 1.05 to 1.43. The others have 0.67 to 1.1, as words spoken alone do."""
    child_voice_probability: float = 0.12
    narrowband_probability: float = 0.07
    """The share of examples that are sampled at 8 kHz."""
    background_count: int = 2048
    """The number of room impulse responses, and of 4 s excerpts of background speech."""

    statistics_examples: int = 1536
    """The number of examples from which the statistics that are bundled with an encoder are estimated."""
    synthesizer_updates: int = 5000

    @property
    def models(self) -> tuple[ModelConfig, ...]:
        return (self.teacher, *self.encoders)

    def get_rate_factor(self, update: int, update_count: int) -> float:
        """Return the fraction of the peak learning rate at `update`: a linear warm-up, a plateau and a linear decay."""
        warmup = (update + 1) / min(self.warmup_updates, update_count / 4)
        return min(warmup, 1, (1 - update / update_count) / self.decay_fraction + 0.002)
