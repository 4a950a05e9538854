"""Conversion between the JAX model and the quantized encoder that Harklet bundles."""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np
from numpy.random import Generator

from harklet_codegen.front_end_maps import build_mel_bank, compute_cepstra, compute_complex_spectra, filter_upper_band
from harklet_core.arrays import Floats
from harklet_core.frontend import FrontEnd
from harklet_trainer.encoder.network import EncoderArchitecture, FloatEncoder
from harklet_trainer.encoder.pretrained import PretrainedEncoder
from harklet_trainer.pretraining.config import ModelConfig
from harklet_trainer.pretraining.front_end import FRAME_SAMPLES, FRAME_WIDTH, FrontEndMatrices
from harklet_trainer.pretraining.model import JaxModel, Parameters
from harklet_trainer.pretraining.shards import SAMPLE_RATE

FRONT_END = FrontEnd(
    SAMPLE_RATE, mels=20, cepstra=14, suppress_noise=False, lead_in=True, split_band=True, peak_decay_db=20
)


def build_front_end_matrices() -> FrontEndMatrices:
    """Return the linear maps of FRONT_END, as their responses to unit impulses."""
    impulses, trackers = np.eye(FRAME_SAMPLES, dtype=np.int64), FRONT_END.trackers
    front_end_8khz, impulses_8khz = replace(FRONT_END, sample_rate=8000), np.eye(FRAME_SAMPLES // 2, dtype=np.int64)
    arrays = (
        compute_complex_spectra(FRONT_END, impulses)[:, :-1],
        compute_complex_spectra(front_end_8khz, impulses_8khz)[:, :-1],
        build_mel_bank(FRONT_END).T,
        compute_cepstra(FRONT_END, np.eye(FRONT_END.mels) * (256 / np.log(2))),
        filter_upper_band(impulses),
        trackers.peak_decay_q5,
        trackers.onset_q5,
        trackers.level_range_q5,
    )
    return FrontEndMatrices._make(jnp.asarray(array, jnp.float32) for array in arrays)


def dequantize_model(pretrained: PretrainedEncoder) -> JaxModel:
    """Return the JAX model of a bundled encoder and its phone model."""
    network = FloatEncoder(pretrained.encoder, np.zeros((1, FRAME_WIDTH)))
    first, *blocks, last = network.weights
    filters = np.stack([layer.filters for layer in (*blocks, last) if layer.filters is not None])
    width = len(first.biases)
    arrays = (
        first.matrix,
        first.biases,
        filters[:, :-1],
        filters[:, -1],
        np.reshape([block.matrix for block in blocks], (-1, width, width)),
        np.reshape([block.biases for block in blocks], (-1, width)),
        last.matrix,
        last.biases,
        pretrained.phone_model.embeddings,
        pretrained.phone_model.output,
    )
    parameters = Parameters._make(jnp.asarray(array, jnp.float32) for array in arrays)
    return JaxModel(parameters, jnp.asarray(network.frame_mean), jnp.asarray(network.frame_deviation))


def build_network(model: JaxModel, config: ModelConfig, frames: Floats, rng: Generator) -> FloatEncoder:
    """Return the trainer's float network with the weights of `model`. `frames` has one input frame in each row."""
    architecture = EncoderArchitecture(
        config.width, config.block_count, config.feature_count, config.input_taps, lag=config.lag
    )
    network = FloatEncoder(architecture.initialize_encoder(FRONT_END, frames, rng), frames)
    network.frame_mean, network.frame_deviation = np.asarray(model.frame_mean), np.asarray(model.frame_deviation)
    parameters = model.parameters
    matrices = [parameters.input_matrix, *parameters.block_matrices, parameters.output_matrix]
    biases = [parameters.input_bias, *parameters.block_biases, parameters.output_bias]
    for index, layer in enumerate(network.weights):
        layer.matrix[:], layer.biases[:] = matrices[index], biases[index]
        if layer.filters is not None:
            layer.filters[:] = np.vstack([parameters.filters[index - 1], parameters.filter_biases[index - 1]])
    return network
