"""The statistics that are bundled with an encoder: its background GMM, and the distribution of its features.

A step is one output of the encoder, every two frames or 40 ms. A context is the 8-byte label of a context-dependent
phone state.
"""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from numpy.random import Generator

from harklet_core.arrays import Floats
from harklet_trainer.encoder.phone_model import PRECISION, PhoneModel
from harklet_trainer.encoder.pretrained import PretrainedEncoder
from harklet_trainer.pretraining.augmentation import PretrainingBatch
from harklet_trainer.pretraining.config import MAX_LAG, ModelConfig
from harklet_trainer.pretraining.conversion import build_network
from harklet_trainer.pretraining.model import FRAMES_PER_STEP, JaxModel
from harklet_trainer.text.phones import SILENCE_PHONE

FEATURE_SAMPLE_COUNT, STATE_SAMPLE_COUNT = 2000, 8000
FIT_STEPS, FIT_BATCH_SIZE = 1500, 1000


def build_pretrained(
    model: JaxModel, config: ModelConfig, sample: PretrainingBatch, languages: tuple[str, ...], rng: Generator
) -> PretrainedEncoder:
    """Return the quantized encoder of `model`, with the statistics of its features on the `sample` batch."""
    example_count, step_count = sample.weights.shape
    frames = np.asarray(sample.frames, np.float32).reshape(example_count * step_count * FRAMES_PER_STEP, -1)
    step_offsets = np.tile(np.arange(step_count), example_count)
    network = build_network(model, config, frames, rng)
    network.rescale_activations(network.forward(frames, step_offsets))
    all_features = network.forward(frames, step_offsets, network.compute_rounded_weights()).features

    # Steps whose labels precede the example are excluded, so that the silence there isn't overweighted.
    is_used = np.asarray(sample.weights)[:, MAX_LAG:] > 0
    features = all_features.reshape(example_count, step_count, -1)[:, config.lag :][:, : is_used.shape[1]][is_used]
    contexts = np.asarray(sample.contexts)[:, MAX_LAG:][is_used]
    labels, is_speech = contexts.view(np.int64)[:, 0], contexts[:, 2] != SILENCE_PHONE
    phone_model = PhoneModel(np.asarray(model.parameters.embeddings), np.asarray(model.parameters.phone_matrix))
    means = phone_model.predict_means(labels)
    regressors = np.column_stack([means, np.ones(len(means))])[is_speech]
    residuals = features[is_speech] - regressors @ np.linalg.lstsq(regressors, features[is_speech])[0]
    return PretrainedEncoder(
        network.quantize(),
        phone_model,
        languages,
        fit_background(features, rng.choice(means, FEATURE_SAMPLE_COUNT), config.background_gaussians, rng),
        np.cov(residuals.T).astype(np.float32),
        rng.choice(features, FEATURE_SAMPLE_COUNT),
        np.unique(rng.choice(labels, STATE_SAMPLE_COUNT)),
    )


def fit_background(features: Floats, means: Floats, gaussian_count: int, rng: Generator) -> Floats:
    """Return a GMM whose log-density at `features` is nearest, by least squares, to that of the mixture of `means`.

    Each of its `gaussian_count` rows has a Gaussian's weights, then its bias.
    """
    parts = np.array_split(features, 1 + len(features) // FIT_BATCH_SIZE)
    targets = jnp.concatenate([np.log(np.exp(PRECISION * part @ means.T).mean(axis=1)) for part in parts])
    inputs = jnp.pad(features, ((0, 0), (0, 1)), constant_values=1)
    optimizer = optax.adam(optax.linear_schedule(0.1, 0, FIT_STEPS), b2=0.98)

    def compute_error(rows: Array, indices: Array) -> Array:
        return jnp.square(jax.nn.logsumexp(inputs[indices] @ rows.T, 1) - targets[indices]).mean()

    def update_rows(state: tuple[Array, object], indices: Array) -> tuple[tuple[Array, object], None]:
        updates, optimizer_state = optimizer.update(jax.grad(compute_error)(state[0], indices), state[1])
        return (state[0] + updates, optimizer_state), None

    initial = jnp.pad(PRECISION / 2 * rng.choice(features, gaussian_count), ((0, 0), (0, 1)))
    batches = jnp.asarray(rng.integers(len(features), size=(FIT_STEPS, FIT_BATCH_SIZE)))
    (rows, _), _ = jax.lax.scan(update_rows, (initial, optimizer.init(initial)), batches)
    return np.asarray(rows)
