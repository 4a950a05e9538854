"""The contrastive loss (InfoNCE), with optional soft targets from a teacher.

A step is one output of the encoder, every two frames or 40 ms. A group is GROUP_SIZE examples, whose states are each
other's negatives. A mean is the phone model's prediction of a state's features.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from harklet_trainer.encoder.phone_model import PRECISION
from harklet_trainer.pretraining.augmentation import PretrainingBatch
from harklet_trainer.pretraining.config import GROUP_SIZE, MAX_LAG, PretrainingConfig
from harklet_trainer.pretraining.model import JaxModel, encode_frames, predict_means
from harklet_trainer.text.phones import SILENCE_PHONE


class LossDetails(NamedTuple):
    """By-products of the loss.

    `information` is the mutual information between features and states, in nats for each step of speech. `posteriors`
    has, for each step, the probability of each state of its group. A teacher's are the soft targets of its students.
    """

    information: Array
    posteriors: Array


def _group_steps(values: Array) -> Array:
    return values.reshape(-1, GROUP_SIZE * values.shape[1], *values.shape[2:])


def compute_loss(
    model: JaxModel, lag: int, batch: PretrainingBatch, soft_targets: Array | None, config: PretrainingConfig
) -> tuple[Array, LossDetails]:
    """Return the loss on `batch` of a `model` whose features trail the audio by `lag` steps, and its by-products.

    Each step's features must identify its own state among those of all steps in its group. So a score is a likelihood
    ratio, even for a context that occurs once. `soft_targets` are the teacher's `posteriors`, or None.
    """
    means = predict_means(model.parameters, batch.masked_contexts)
    step_count = means.shape[1]
    # The first labels precede the model's first output, so they have no features and no weight.
    features = PRECISION * jnp.pad(encode_frames(model, batch.frames), ((0, 0), (MAX_LAG - lag, 0), (0, 0)))
    features, weights = features[:, :step_count], batch.weights * (jnp.arange(step_count) >= MAX_LAG - lag)

    likelihoods = jnp.exp(_group_steps(features) @ _group_steps(means).mT)  # At most e^PRECISION.
    totals = likelihoods.sum(-1, keepdims=True)
    log_total = jnp.log(totals).reshape(weights.shape)
    padded = jnp.concatenate([means[:, :1], means, means[:, -1:]], 1)
    previous, current, following = ((features * padded[:, shift:][:, :step_count]).sum(-1) for shift in range(3))
    log_prior = math.log(config.neighbor_prior)
    target = jax.nn.logsumexp(jnp.stack([current, previous + log_prior, following + log_prior]), 0)
    if soft_targets is not None:
        expected_means = (soft_targets @ _group_steps(means)).reshape(means.shape)
        target += config.distillation_weight * ((features * expected_means).sum(-1) - target)

    speech_weights = weights * (batch.contexts[..., 2] != SILENCE_PHONE)
    information = ((current - log_total) * speech_weights).sum() / speech_weights.sum()
    details = LossDetails(information + math.log(GROUP_SIZE * step_count), likelihoods / totals)
    return ((log_total - target) * weights).mean(), details
