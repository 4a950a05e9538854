"""From each speaker's frames to a quantized model: MAP adaptation of the UBM, then brief discriminative training.

The UBM is the universal background model. The resulting model's head is its set of GMMs: the background's, then one for
each speaker.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from harklet_core.affine import Affine
from harklet_core.arrays import Floats
from harklet_core.decision import Decision
from harklet_core.encoder import Encoder, Layer
from harklet_core.frontend import FrontEnd
from harklet_core.graph import Chain, Graph, State
from harklet_core.head import BACKGROUND, SCORE_UNIT
from harklet_core.model import Model
from harklet_core.progress import Progress
from harklet_trainer.batches import Batch
from harklet_trainer.encoder.network import ACTIVATION_SCALE, FloatEncoder
from harklet_trainer.encoder.optimizer import Optimizer, Parameter
from harklet_trainer.encoder.training_loop import Trainer, build_rate_schedule
from harklet_trainer.hmm.gmm import DiagonalGmmSet
from harklet_trainer.hmm.linear import LinearHead
from harklet_trainer.hmm.mmi import compute_cross_entropy_gradient
from harklet_trainer.hmm.quantize import quantize_gmms
from harklet_trainer.recipes.speakers.config import SpeakerEnrollmentConfig
from harklet_trainer.recipes.speakers.ubm import TiedCovarianceGmm


def enroll_speakers(
    ubm: TiedCovarianceGmm,
    front_end: FrontEnd,
    speaker_frames: Mapping[str, Floats],
    non_target_frames: Floats,
    config: SpeakerEnrollmentConfig,
    rng: Generator,
    progress: Progress,
) -> Model:
    """Return a model that identifies the speakers named in `speaker_frames`, with thresholds of 0.

    All frames are those of `front_end`, one in each row. `non_target_frames` belong to none of the speakers.
    """
    speaker_gmms = [ubm.adapt_map(frames, config.relevance_factor) for frames in speaker_frames.values()]
    covariance = config.covariance_scale * np.mean([gmm.covariance for gmm in (ubm, *speaker_gmms)], axis=0)

    # The encoder is one layer that centers and whitens a frame, so that every Gaussian has the unit covariance.
    global_mean = np.exp(ubm.log_weights) @ ubm.means
    projection = ACTIVATION_SCALE * replace(ubm, covariance=covariance).whitening.T
    weights, _ = Affine.from_floats(projection, np.zeros(len(projection))).dequantize()
    encoder = Encoder(front_end, (Layer(Affine.from_floats(weights, -weights @ global_mean), 1, False),))
    rounded_whitening = weights.T / ACTIVATION_SCALE
    gmms = DiagonalGmmSet.from_parts(
        [replace(gmm, means=gmm.means - global_mean).to_diagonal(rounded_whitening) for gmm in (ubm, *speaker_gmms)]
    )

    objective = SpeakerObjective(gmms, [non_target_frames, *speaker_frames.values()], config)
    trainer = Trainer(FloatEncoder(encoder, non_target_frames), None, objective)
    trainer.optimize(build_rate_schedule(config.step_count, plateau_fraction=0), rng, progress)
    means, variances = ACTIVATION_SCALE * objective.means.astype(np.float64), ACTIVATION_SCALE**2 * gmms.variances
    head = replace(quantize_gmms(replace(gmms, means=means, variances=variances)), quadratic=None, cohort=True)

    speaker_count, entry_weight = len(speaker_frames), -config.entry_penalty_nats * SCORE_UNIT
    chains = tuple(
        Chain(0, 1, speaker_id, entry_weight, (State(BACKGROUND + 1 + speaker_id, 0, 0),))
        for speaker_id in range(speaker_count)
    )
    decision = Decision(
        "utterance",
        (0,) * speaker_count,
        config.max_decision_ms // encoder.step_ms,
        active_steps_only=True,
        competitor_weight_q8=config.competitor_weight_q8,
    )
    return Model("speakers", tuple(speaker_frames), encoder, head, Graph(chains), decision)


class SpeakerObjective:
    """A TrainingObjective for the `means` of `gmms`, whose variances must be 1: the frame-level cross-entropy.

    `frames_by_mixture` has the frames of each mixture: those of the background first, then those of each speaker.
    """

    def __init__(
        self, gmms: DiagonalGmmSet, frames_by_mixture: Sequence[Floats], config: SpeakerEnrollmentConfig
    ) -> None:
        self._gmms, self._frames_by_mixture, self._config = gmms, frames_by_mixture, config
        self._frame_counts = [config.background_frames] + [config.frames_per_speaker] * (len(frames_by_mixture) - 1)
        self.means = gmms.means.astype(np.float32)
        self.optimizer = Optimizer(
            [Parameter(self.means)], 0, config.learning_rate, config.decay, decays_to_initial=True
        )

    def draw_batch(self, rng: Generator) -> Batch:
        """Return a batch of random frames of every mixture, in which each frame is a separate example."""
        parts = list(map(rng.choice, self._frames_by_mixture, self._frame_counts, strict=True))
        frames, labels = np.concatenate(parts, dtype=np.float32), np.repeat(np.arange(len(parts)), self._frame_counts)
        bounds = np.arange(len(frames) + 1)
        return Batch(frames, labels, np.zeros_like(labels), bounds, bounds[:-1], labels)

    def compute_gradients(self, batch: Batch, features: Floats, rng: Generator) -> tuple[Floats, list[Floats], Floats]:
        """Return the gradients for `features` and for the means, and no errors."""
        features = features + self._config.feature_noise * rng.standard_normal(features.shape, np.float32)
        biases = self._gmms.log_weights - (self.means**2).sum(axis=1) / 2
        head = LinearHead(self._gmms.sizes, np.column_stack([self.means, biases]).astype(np.float32))
        scores, gaussian_posteriors = head.forward(features)
        gradient = compute_cross_entropy_gradient(scores, batch.labels, np.ones(len(features), np.float32))
        feature_gradient, row_gradient = head.backward(features, gaussian_posteriors, gradient)
        return feature_gradient, [row_gradient[:, :-1] - row_gradient[:, -1:] * self.means], np.zeros(0)

    def record_errors(self, batch: Batch, errors: Floats) -> None:
        """Do nothing, since frames are drawn uniformly."""
