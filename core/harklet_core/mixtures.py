"""Combining the log-densities of Gaussians into the log-likelihoods of their mixtures, in floating point."""

import numpy as np

from harklet_core.arrays import Floats, Ints


def combine_densities(log_densities: Floats, sizes: Ints) -> tuple[Floats, Floats]:
    """Return each mixture's log-likelihood, and each Gaussian's posterior within its mixture.

    `log_densities` has a row for each frame and a column for each Gaussian, in nats, and includes the mixture weights.
    Mixture m consists of the next `sizes[m]` columns, and its log-likelihood is their log-sum-exp.
    """
    log_likelihoods, posteriors = log_densities.take(np.cumsum(sizes) - sizes, axis=1), np.ones_like(log_densities)
    for size in np.unique(sizes[sizes > 1]):
        columns = np.repeat(sizes == size, sizes)
        by_mixture = log_densities[:, columns].reshape(len(log_densities), -1, size)
        maxima = by_mixture.max(axis=2, keepdims=True)
        densities = np.exp(by_mixture - maxima)
        totals = densities.sum(axis=2, keepdims=True)
        log_likelihoods[:, sizes == size] = (maxima + np.log(totals))[:, :, 0]
        posteriors[:, columns] = (densities / totals).reshape(len(log_densities), -1)
    return log_likelihoods, posteriors
