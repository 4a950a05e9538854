"""The encoder and the phone model in JAX. To change the architecture, change `encode_frames` and the C engine.

The encoder maps MFCC frames to features, with one output, called a step, for every FRAMES_PER_STEP frames. The phone
model predicts their mean for a context, which is the 8-byte label of a context-dependent phone state.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from harklet_core.encoder import FILTER_TAPS
from harklet_trainer.encoder.phone_model import PhoneModel, list_embedding_rows
from harklet_trainer.pretraining.config import ModelConfig

FRAMES_PER_STEP = 2


class Parameters(NamedTuple):
    """Matrices have one row for each input. The filters are those of each block, then those of the output layer."""

    input_matrix: Array
    input_bias: Array
    filters: Array
    filter_biases: Array
    block_matrices: Array
    block_biases: Array
    output_matrix: Array
    output_bias: Array
    embeddings: Array
    phone_matrix: Array


class JaxModel(NamedTuple):
    """Trained `parameters`, and the fixed mean and deviation by which their input frames are standardized."""

    parameters: Parameters
    frame_mean: Array
    frame_deviation: Array


def initialize_model(config: ModelConfig, frames: Array, rng: np.random.Generator) -> JaxModel:
    """Return a model with random weights, standardized for inputs like `frames`, which has one frame in each row."""
    width, block_count, input_count = config.width, config.block_count, config.input_taps * frames.shape[1]

    def draw_normal(deviation: float, *shape: int) -> Array:
        return jnp.asarray(rng.normal(0, deviation, shape).astype(np.float32))

    phone_model = PhoneModel.from_random_weights(config.phone_units, config.feature_count, rng)
    parameters = Parameters(
        input_matrix=draw_normal((3 * input_count) ** -0.5, input_count, width),
        input_bias=draw_normal(0, width),
        filters=draw_normal(FILTER_TAPS**-0.5, block_count + 1, FILTER_TAPS, width),
        filter_biases=draw_normal(0, block_count + 1, width),
        block_matrices=draw_normal((3 * width * max(1, block_count / 3)) ** -0.5, block_count, width, width),
        block_biases=draw_normal(0, block_count, width),
        output_matrix=draw_normal((3 * width) ** -0.5, width, config.feature_count),
        output_bias=draw_normal(0, config.feature_count),
        embeddings=jnp.asarray(phone_model.embeddings),
        phone_matrix=jnp.asarray(phone_model.output),
    )
    return JaxModel(parameters, frames.mean(0), frames.std(0))


def normalize_length(vectors: Array) -> Array:
    """Return `vectors` scaled to a length of 1 along the last axis."""
    return vectors * jax.lax.rsqrt(jnp.square(vectors).sum(-1, keepdims=True) + 1e-6)


def _get_history(rows: Array, tap_count: int, batch_size: int) -> list[Array]:
    """Return `rows` delayed by each of `tap_count` taps, oldest first. The earliest rows are repeated as padding."""
    padded = jnp.concatenate([jnp.tile(rows[:batch_size], (tap_count - 1, 1)), rows])
    return [padded[tap * batch_size :][: len(rows)] for tap in range(tap_count)]


def encode_frames(model: JaxModel, frames: Array) -> Array:
    """Return unit-length features for every second frame of `frames`, whose shape is (batch, time, frame width)."""
    parameters, (batch_size, _, frame_width) = model.parameters, frames.shape

    def apply_filters(hidden: Array, layer: int) -> Array:
        history = _get_history(hidden, FILTER_TAPS, batch_size)
        filtered = sum(weights * rows for weights, rows in zip(parameters.filters[layer], history, strict=True))
        return jax.nn.relu(filtered + parameters.filter_biases[layer])

    # Rows are in time-major order, so a delay is a contiguous slice. That halves the time of a step on a CPU.
    standardized = ((frames - model.frame_mean) / model.frame_deviation).swapaxes(0, 1).reshape(-1, frame_width)
    stacked = jnp.hstack(_get_history(standardized, len(parameters.input_matrix) // frame_width, batch_size))
    inputs = stacked.reshape(-1, batch_size, stacked.shape[1])[::FRAMES_PER_STEP].reshape(-1, stacked.shape[1])
    hidden = inputs @ parameters.input_matrix + parameters.input_bias
    for layer in range(len(parameters.block_matrices)):
        hidden += apply_filters(hidden, layer) @ parameters.block_matrices[layer] + parameters.block_biases[layer]
    features = normalize_length(apply_filters(hidden, -1) @ parameters.output_matrix + parameters.output_bias)
    return features.reshape(-1, batch_size, features.shape[1]).swapaxes(0, 1)


def predict_context_means(embeddings: Array, phone_matrix: Array, contexts: Array) -> Array:
    """Return a phone model's unit-length mean for `contexts`, whose last axis has the 8 bytes of a state label."""
    hidden = sum(embeddings[rows] for rows in list_embedding_rows(contexts))
    return normalize_length(jax.nn.relu(hidden) @ phone_matrix)


def predict_means(parameters: Parameters, contexts: Array) -> Array:
    """Return the unit-length mean of the Gaussian of each of the `contexts`, by the phone model in `parameters`."""
    return predict_context_means(parameters.embeddings, parameters.phone_matrix, contexts)
