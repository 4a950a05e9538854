"""Training the feature synthesizer by maximum likelihood.

It is a mixture density network that generates front-end frames from phone states. A context is the 8-byte label of such
a state (see `phones.STATE_LABEL_DTYPE`).
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from numpy.random import Generator

from harklet_core.arrays import Floats
from harklet_core.progress import Progress
from harklet_trainer.augment.feature_synthesizer import (
    GAUSSIAN_COUNT,
    FeatureSynthesizer,
    FrameLabels,
    get_previous_frames,
    is_silence,
    split_output,
)
from harklet_trainer.encoder.phone_model import PhoneModel
from harklet_trainer.pretraining.config import PretrainingConfig
from harklet_trainer.pretraining.model import predict_context_means

PHONE_UNITS, PHONE_FEATURES, HIDDEN_WIDTHS = 128, 48, (256, 192)
BATCH_FRAMES, LEARNING_RATE = 4000, 0.02

type DrawFrames = Callable[[], tuple[Array, Array]]
"""Returns fresh frames and their contexts, as `augment_for_synthesis` does."""


class SynthesizerParameters(NamedTuple):
    """The phone model's two matrices, and the layers, each with its biases in its last row."""

    embeddings: Array
    phone_matrix: Array
    layers: list[Array]


def _compute_loss(parameters: SynthesizerParameters, contexts: Array, history: Array, targets: Array) -> Array:
    """Return the mean negative log-likelihood of the `targets`, in nats for each frame, up to a constant."""
    means = predict_context_means(parameters.embeddings, parameters.phone_matrix, contexts)
    outputs: Any = jnp.hstack([means * PHONE_FEATURES**0.5, history])
    for index, layer in enumerate(parameters.layers):
        outputs = (jax.nn.relu(outputs) if index else outputs) @ layer[:-1] + layer[-1]
    log_weights, centers, log_deviations = map(jnp.asarray, split_output(outputs))
    errors = (targets[:, None] - centers) * jnp.exp(-log_deviations)
    log_densities = jax.nn.log_softmax(log_weights) - (jnp.square(errors) / 2 + log_deviations).sum(-1)
    return -jax.nn.logsumexp(log_densities, 1).mean()


def _build_optimizer(rate: float) -> Any:
    matrix = optax.contrib.MuonDimensionNumbers()
    axes = SynthesizerParameters(None, matrix, [matrix] * (len(HIDDEN_WIDTHS) + 1))  # type: ignore[arg-type]
    return optax.contrib.muon(
        rate, beta=0.9, weight_decay=0.02, adam_learning_rate=rate / 2, muon_weight_dimension_numbers=axes
    )


@jax.jit
def _update_parameters(parameters: SynthesizerParameters, state: Any, rate: float, *batch: Any) -> Any:
    """Return the parameters and the optimizer's state after one step on `batch`, the arguments of `_compute_loss`."""
    updates, state = _build_optimizer(rate).update(jax.grad(_compute_loss)(parameters, *batch), state, parameters)
    return optax.apply_updates(parameters, updates), state


def _prepare_rows(frames: Array, contexts: Array, moments: Floats) -> tuple[FrameLabels, Floats, Floats]:
    """Return the labels of these examples, and for each frame the network's other inputs and the frame's change."""
    labels = np.array(contexts).view(np.int64).ravel()
    frame_labels = FrameLabels(labels, np.arange(len(frames) + 1) * frames.shape[1])
    standardized = (np.asarray(frames).reshape(len(labels), -1) - moments[0]) / moments[1]
    indices, histories = zip(*frame_labels.iterate_histories(standardized), strict=True)
    history = np.concatenate(histories)[np.argsort(np.concatenate(indices))]
    changes = standardized[:, 1:] - get_previous_frames(history, standardized.shape[1])
    return frame_labels, np.hstack([frame_labels.compute_timing_features(), history]), changes


def _fit_durations(phone_model: PhoneModel, frame_labels: FrameLabels) -> Floats:
    """Return the weights and the bias that predict a speech state's frame count from its mean."""
    first_frames, frame_counts = frame_labels.get_state_runs()
    is_speech = ~is_silence(frame_labels.labels[first_frames])
    means = phone_model.predict_means(frame_labels.labels[first_frames[is_speech]])
    regressors = np.pad(means, ((0, 0), (0, 1)), constant_values=1)
    return np.linalg.lstsq(regressors, frame_counts[is_speech])[0].astype(np.float32)


def train_synthesizer(
    draw_frames: DrawFrames, config: PretrainingConfig, rng: Generator, progress: Progress
) -> FeatureSynthesizer:
    """Return a synthesizer trained for `config.synthesizer_updates` on frames from `draw_frames`."""
    frames, contexts = draw_frames()
    moments = np.array([frames.mean((0, 1)), frames.std((0, 1))])
    frame_labels, history, changes = _prepare_rows(frames, contexts, moments)
    coloring = np.linalg.cholesky(np.cov(changes.T)).T.astype(np.float32)
    whitening = np.linalg.inv(coloring)
    sizes = PHONE_FEATURES + history.shape[1], *HIDDEN_WIDTHS, GAUSSIAN_COUNT * (1 + 2 * len(coloring))
    layers = [jnp.asarray(rng.normal(0, inputs**-0.5, (inputs + 1, outputs))) for inputs, outputs in pairwise(sizes)]
    initial = PhoneModel.from_random_weights(PHONE_UNITS, PHONE_FEATURES, rng)
    parameters = SynthesizerParameters(
        jnp.asarray(initial.embeddings), jnp.asarray(initial.output), [*layers[:-1], layers[-1] / 10]
    )

    state, steps_per_draw = _build_optimizer(0).init(parameters), max(1, len(history) // BATCH_FRAMES)
    for step in range(config.synthesizer_updates):
        progress("Training the feature synthesizer", step, config.synthesizer_updates)
        if step and step % steps_per_draw == 0:
            frame_labels, history, changes = _prepare_rows(*draw_frames(), moments)
        rows = rng.integers(len(history), size=BATCH_FRAMES)
        batch = frame_labels.labels[rows, None].view(np.uint8), history[rows], changes[rows] @ whitening
        rate = LEARNING_RATE * config.get_rate_factor(step, config.synthesizer_updates)
        parameters, state = _update_parameters(parameters, state, rate, *batch)
    phone_model = PhoneModel(np.asarray(parameters.embeddings), np.asarray(parameters.phone_matrix))
    trained_layers = [np.asarray(layer) for layer in parameters.layers]
    return FeatureSynthesizer(phone_model, trained_layers, moments, coloring, _fit_durations(phone_model, frame_labels))
