"""MAP estimation of new HMM states on a pretrained encoder's features, with a prior from the pretrained phones.

A head is a model's set of GMMs. A LinearHead has a row for each Gaussian, whose log-density is an affine function of
the features. A state has one such row, and its `weights` are that row without the bias.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from harklet_core.arrays import Floats, Ints
from harklet_core.mixtures import combine_densities
from harklet_trainer.encoder.phone_model import PRECISION
from harklet_trainer.encoder.pretrained import PretrainedEncoder
from harklet_trainer.hmm.linear import LinearHead

LABEL_MISMATCH_NATS = 1.5
"""The result of `compute_label_mismatch` at which a transcript is as likely to be wrong as right. Set by hand."""


@dataclass(frozen=True)
class StateEstimationConfig:
    """The settings of state estimation. They were set by hand, and no script refits them."""

    phone_fraction: float = 0.8
    """The part of a state's prior that comes from the most similar pretrained phone states, not from its own mean.

    A mean over a few speakers is a poor estimate, whereas the phones were trained on thousands.
    """
    mean_frame_count: int = 2
    """In the posterior over similar phone states, a state's mean counts as this many feature vectors."""
    iteration_count: int = 15
    """The number of gradient steps in `fit_states`."""
    learning_rate: float = 6
    """The size of those steps."""
    ridge: float = 0.02
    """The default weight of the L2 penalty on the distance from the prior."""
    background_sharpness: float = 1.5
    """The default factor on the background's weights, which moves its score toward that of the best phone."""
    background_offset: float = 1.5
    """The default number of nats added to the background's score."""


CONFIG = StateEstimationConfig()


def compute_prior_weights(pretrained: PretrainedEncoder, means: Floats) -> Floats:
    """Return the prior weights of states with these feature `means`.

    They interpolate between the direction of each mean, whitened by the within-state covariance, and the direction of
    the most similar pretrained phone states.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(pretrained.within_covariance)
    whitened = means @ (eigenvectors * np.maximum(eigenvalues, eigenvalues.mean() / 10) ** -0.5) @ eigenvectors.T
    phone_directions = _average_similar_means(pretrained.frequent_state_means, means)
    fraction = CONFIG.phone_fraction
    weights: Floats = PRECISION * (fraction * phone_directions + (1 - fraction) * normalize_rows(whitened))
    return weights.astype(np.float32)


def compute_labeled_prior_weights(
    pretrained: PretrainedEncoder, word_means: Sequence[Floats], word_labels: Sequence[Ints]
) -> Floats:
    """Return the prior weights of the states of all words, using each word's pronunciation to the extent that it fits.

    `word_means` has the feature means of each word's states. `word_labels` has the state labels of the pronunciation of
    its text, or an empty array. A text may be in another language than the speech, or not a word at all. That then
    tends to hold for all the texts, so each word's mismatch is averaged with the median.
    """
    mismatches = np.array(
        [compute_label_mismatch(pretrained, *word) for word in zip(word_means, word_labels, strict=True)]
    )
    label_fractions = expit(4 * (LABEL_MISMATCH_NATS - (mismatches + np.median(mismatches)) / 2))
    weights = []
    for means, labels, fraction in zip(word_means, word_labels, label_fractions, strict=True):
        phone_means = pretrained.phone_model.predict_means(labels) if len(labels) else np.zeros_like(word_means[0])
        label_directions = _average_similar_means(phone_means, means)
        unlabeled_weights = compute_prior_weights(pretrained, means)
        weights.append(fraction * PRECISION * label_directions + (1 - fraction) * unlabeled_weights)
    return np.vstack(weights, dtype=np.float32)


def compute_label_mismatch(pretrained: PretrainedEncoder, means: Floats, labels: Ints) -> float:
    """Return how much worse a word's feature `means` fit the state `labels` than all phone states, in nats per mean.

    Each mean is scored by the best of the `labels`, and by the best of the frequent pretrained states.
    """
    label_similarities = (means @ pretrained.phone_model.predict_means(labels).T).max(axis=1) if len(labels) else 0
    best_similarities = (means @ pretrained.frequent_state_means.T).max(axis=1)
    return PRECISION * float(np.mean(best_similarities - label_similarities))


def fit_states(
    pretrained: PretrainedEncoder,
    counts: Floats,
    sums: Floats,
    prior: Floats | None = None,
    ridge: float = CONFIG.ridge,
) -> Floats:
    """Return a LinearHead row for each state, given the `counts` and the `sums` of its feature vectors.

    A state's density is that of all features, exponentially tilted by its row. At the maximum-likelihood row, the
    pretrained feature samples therefore have the state's mean when they are weighted by that tilt. An L2 penalty of
    weight `ridge` pulls the weights toward `prior`, which defaults to `compute_prior_weights`. A state without data
    keeps its prior.
    """
    means, samples, rate = sums / (counts[:, None] + 0.5), pretrained.feature_samples, CONFIG.learning_rate
    prior = compute_prior_weights(pretrained, means) if prior is None else prior
    background_scores = _score_mixture(pretrained.background, samples)
    weights, data_weights = prior.copy(), (counts / (counts + 2))[:, None]
    for _ in range(CONFIG.iteration_count):
        ratios = np.exp(samples @ weights.T - background_scores)
        model_means = ratios.T @ samples / ratios.sum(axis=0)[:, None]
        weights += rate * (data_weights * (means - model_means) + ridge * prior)
        weights /= 1 + rate * ridge
    biases = -np.log(np.exp(samples @ weights.T - background_scores).mean(axis=0))
    return np.column_stack([weights, biases]).astype(np.float32)


def build_linear_head(
    pretrained: PretrainedEncoder,
    state_rows: Floats,
    sharpness: float = CONFIG.background_sharpness,
    background_offset: float = CONFIG.background_offset,
) -> LinearHead:
    """Return a head with the pretrained background GMM, then a single-Gaussian mixture for each of `state_rows`.

    The background's weights are multiplied by `sharpness`, and its mean score is raised by `background_offset` nats.
    Clean speech that only resembles a state then gains little against it, and a noisy match loses little.
    """
    background, samples = sharpness * pretrained.background, pretrained.feature_samples
    mean_change = (_score_mixture(pretrained.background, samples) - _score_mixture(background, samples)).mean()
    background[:, -1] += background_offset + mean_change
    sizes = np.array([len(background), *[1] * len(state_rows)])
    return LinearHead(sizes, np.vstack([background, state_rows], dtype=np.float32))


def normalize_rows(vectors: Floats) -> Floats:
    """Return `vectors` with each row scaled to a length of 1. A row of zeros is unchanged."""
    normalized: Floats = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)
    return normalized


def _average_similar_means(candidates: Floats, means: Floats) -> Floats:
    """Return for each of the `means` the posterior-weighted average of the `candidates`, with a length of 1."""
    return normalize_rows(softmax(CONFIG.mean_frame_count * PRECISION * means @ candidates.T, axis=1) @ candidates)


def _score_mixture(rows: Floats, features: Floats) -> Floats:
    """Return a column with the log-likelihood of each of the `features` under one mixture of LinearHead `rows`."""
    return combine_densities(features @ rows[:, :-1].T + rows[:, -1], np.array([len(rows)]))[0]
