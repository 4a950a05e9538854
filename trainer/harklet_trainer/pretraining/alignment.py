"""Forced alignment of a shard's phone transcripts.

A shard is up to 20 minutes of the corpus's utterances, concatenated. A cell is 20 ms of samples, the unit of alignment.
Each phone has two HMM states, called halves. A context is the 8-byte label of a context-dependent phone state: five
phone IDs with its own at index 2, then the half of the phone, the detail byte and the language ID (see
`phones.STATE_LABEL_DTYPE`).
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from harklet_core.arrays import Floats, Ints
from harklet_trainer.encoder.phone_model import PRECISION
from harklet_trainer.hmm.aligner import find_best_path
from harklet_trainer.hmm.topology import Topology
from harklet_trainer.pretraining.front_end import FRAME_SAMPLES, FrontEndMatrices, compute_cepstra, normalize_level
from harklet_trainer.pretraining.model import JaxModel, encode_frames, predict_means
from harklet_trainer.text.phones import ANY_LANGUAGE, SILENCE_PHONE, UNKNOWN_PHONE, WORD_END, WORD_START

SILENCE = -1
SKIP_COST, SILENCE_COST = 2.0, 3.0
"""The costs in nats of skipping a phone's second half, and of entering a silence."""
WINDOW_CELLS, WINDOW_OVERLAP_CELLS, CONTEXT_CHUNK_ROWS = 20_480, 128, 16_384
"""The fixed input sizes of the compiled functions."""


@dataclass(frozen=True, eq=False)
class PhoneTranscripts:
    """The phones of a shard. Utterance i has the next `phone_counts[i]` rows of `phones`, in language `languages[i]`.

    A row is a phone's ID and its detail byte, as in `phones.STATE_LABEL_DTYPE`. An utterance may have no phones.
    """

    phones: NDArray[np.uint8]
    phone_counts: Ints
    languages: Ints


class AlignmentModel(NamedTuple):
    """A model whose features trail the audio by `lag` steps, and its front end.

    `uses_language_ids` says whether the model has the transcripts' language IDs. If not, it scores ANY_LANGUAGE.
    """

    model: JaxModel
    lag: int
    matrices: FrontEndMatrices
    uses_language_ids: bool = True


@partial(jax.jit, static_argnames="delay")
def _encode_window(model: JaxModel, matrices: FrontEndMatrices, cells: Array, delay: int) -> Array:
    """Return the features of cell i in row i. The encoder runs at both phases of its 40 ms step."""
    audio = cells.astype(jnp.float32) + 2 * jax.random.normal(jax.random.key(0), cells.shape)
    # Features describe the moment one hop into a frame, so a frame starts at the center of the cell before its own.
    frames = jnp.concatenate([audio, jnp.roll(audio, -1, 0)], 1)[None, :, -FRAME_SAMPLES:]
    inputs = normalize_level(matrices, compute_cepstra(matrices, frames))
    features = encode_frames(model, jnp.concatenate([inputs, jnp.roll(inputs, -1, 1)]))
    return jnp.roll(features.transpose(1, 0, 2).reshape(len(cells), -1), -delay, 0)


@jax.jit
def _predict_chunk(model: JaxModel, contexts: Array) -> Array:
    return predict_means(model.parameters, contexts)


def compute_cell_features(aligner: AlignmentModel, cells: NDArray[np.int16]) -> Floats:
    """Return one feature vector for each row of `cells`."""
    overlap, stride = WINDOW_OVERLAP_CELLS, WINDOW_CELLS - 2 * WINDOW_OVERLAP_CELLS
    padded = np.pad(cells, ((overlap, overlap + -len(cells) % stride), (0, 0)))
    windows = [
        _encode_window(aligner.model, aligner.matrices, padded[start : start + WINDOW_CELLS], 2 * aligner.lag - 1)
        for start in range(0, len(cells), stride)
    ]
    return np.concatenate([np.asarray(window)[overlap:-overlap] for window in windows])[: len(cells)]


def compute_means(model: JaxModel, contexts: NDArray[np.uint8]) -> Floats:
    """Return the phone model's mean for each row of `contexts`."""
    padded = np.pad(contexts, ((0, -len(contexts) % CONTEXT_CHUNK_ROWS), (0, 0)))
    chunks = [_predict_chunk(model, chunk) for chunk in padded.reshape(-1, CONTEXT_CHUNK_ROWS, 8)]
    return np.concatenate([np.asarray(chunk) for chunk in chunks])[: len(contexts)]


def build_word_contexts(transcripts: PhoneTranscripts) -> NDArray[np.uint8]:
    """Return the context of both halves of each phone. Phones of other words are UNKNOWN, as a pause may intervene."""
    phone_ids, details = transcripts.phones.T
    words = np.cumsum(details & WORD_START > 0)
    neighbors = np.arange(len(phone_ids))[:, None] + np.arange(-2, 3)
    is_same_word = np.pad(words, 2)[neighbors + 2] == words[:, None]
    contexts = np.zeros((len(phone_ids), 2, 8), np.uint8)
    contexts[..., :5] = np.where(is_same_word, np.pad(phone_ids, 2)[neighbors + 2], UNKNOWN_PHONE)[:, None]
    contexts[..., 5], contexts[..., 6] = (0, 1), details[:, None]
    contexts[..., 7] = np.repeat(transcripts.languages, transcripts.phone_counts)[:, None]
    return contexts.reshape(-1, 8)


def build_topology(is_word_end: NDArray[np.bool_]) -> Topology:
    """Return an utterance's HMM. Mixture 0 is the optional silence, and 1 + 2p + h is half h of phone p."""
    word_ends = 2 * np.flatnonzero(is_word_end) + 2
    mixtures = np.insert(np.arange(1, 2 * len(is_word_end) + 1), np.r_[0, word_ends], 0)
    skip_weights = np.where(mixtures == 0, 0, np.where(mixtures % 2 == 0, -SKIP_COST, -np.inf))
    weights = np.full((4, len(mixtures)), -np.inf)  # By the distance from the source, and the target.
    weights[0], weights[1, 1:], weights[2, 2:] = 0, 0, skip_weights[1:-1]
    weights[3, 3:] = skip_weights[1:-2] + skip_weights[2:-1]
    weights[1:, mixtures == 0] -= SILENCE_COST
    distances, targets = np.nonzero(np.isfinite(weights))
    initial, final = np.array([0, 1]), len(mixtures) - np.array([1, 2, 3])
    return Topology(mixtures, mixtures, targets - distances, targets, weights[distances, targets], initial, final)


def align_shard(
    aligner: AlignmentModel,
    cells: NDArray[np.int16],
    cell_counts: Ints,
    transcripts: PhoneTranscripts,
    rejected_fraction: float,
) -> tuple[NDArray[np.int32], Floats]:
    """Return the state of each cell, and each utterance's fit in nats per speech cell, which is -inf if unaligned.

    A state is twice the index of a phone of the shard plus its half, or SILENCE. The `rejected_fraction` of the
    utterances that fit worst, whose transcripts may be wrong, are all SILENCE.
    """
    features = PRECISION * compute_cell_features(aligner, cells)
    silence_contexts = np.array(
        [
            [SILENCE_PHONE, SILENCE_PHONE, SILENCE_PHONE, SILENCE_PHONE, SILENCE_PHONE, 1, 0, ANY_LANGUAGE],
            [UNKNOWN_PHONE, UNKNOWN_PHONE, SILENCE_PHONE, SILENCE_PHONE, SILENCE_PHONE, 0, 0, ANY_LANGUAGE],
            [SILENCE_PHONE, SILENCE_PHONE, SILENCE_PHONE, UNKNOWN_PHONE, UNKNOWN_PHONE, 1, 0, ANY_LANGUAGE],
        ],
        np.uint8,
    )
    contexts = np.vstack([silence_contexts, build_word_contexts(transcripts)])
    if not aligner.uses_language_ids:
        contexts[:, 7] = ANY_LANGUAGE
    all_means = compute_means(aligner.model, contexts)
    silence_means, means = np.split(all_means, [len(silence_contexts)])
    silence_scores = (features @ silence_means.T).max(axis=1, keepdims=True)
    is_word_end = transcripts.phones[:, 1] & WORD_END > 0
    cell_bounds, phone_bounds = (np.r_[0, np.cumsum(counts)] for counts in (cell_counts, transcripts.phone_counts))
    states, fits = np.full(len(cells), SILENCE, np.int32), np.full(len(cell_counts), -np.inf)
    for index in np.flatnonzero(transcripts.phone_counts):
        rows, (first, end) = slice(*cell_bounds[index : index + 2]), phone_bounds[index : index + 2]
        scores = np.hstack([silence_scores[rows], features[rows] @ means[2 * first : 2 * end].T])
        topology = build_topology(is_word_end[first:end])
        path, total = find_best_path(topology, scores)
        if len(path):
            mixtures = topology.mixtures[path]
            states[rows] = np.where(mixtures > 0, 2 * first + mixtures - 1, SILENCE)
            fits[index] = (total - scores.max(axis=1).sum()) / np.count_nonzero(mixtures)
    if np.isfinite(fits).any():
        min_fit = np.quantile(fits[np.isfinite(fits)], rejected_fraction)
        states[np.repeat(fits < min_fit, cell_counts)] = SILENCE
    return states, fits
