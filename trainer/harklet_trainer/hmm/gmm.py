"""A set of diagonal-covariance GMMs in floating point, with its EM updates, splitting and model selection."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from harklet_core.arrays import Floats, Ints
from harklet_core.mixtures import combine_densities

VARIANCE_FLOOR = 0.02
"""The minimum variance, as a fraction of the variance of all the data. It was set by hand."""
SPLIT_DEVIATIONS = 0.2
"""The offset of each new mean from that of the Gaussian that is split, in standard deviations."""


@dataclass(frozen=True, eq=False)
class DiagonalGmmSet:
    """Concatenated GMMs. Mixture m consists of the next `sizes[m]` rows of the other arrays."""

    sizes: Ints
    log_weights: Floats
    means: Floats
    variances: Floats

    @classmethod
    def from_global_statistics(cls, mixture_count: int, features: Floats) -> DiagonalGmmSet:
        """Return `mixture_count` copies of one Gaussian, fitted to all the rows of `features`."""
        means = np.tile(features.mean(axis=0), (mixture_count, 1))
        variances = np.tile(features.var(axis=0) + 1, (mixture_count, 1))
        return cls(np.ones(mixture_count, np.int64), np.zeros(mixture_count), means, variances)

    @classmethod
    def from_parts(cls, parts: Sequence[DiagonalGmmSet]) -> DiagonalGmmSet:
        """Return one set with the mixtures of all `parts`, in order."""
        return cls(
            np.concatenate([part.sizes for part in parts]),
            np.concatenate([part.log_weights for part in parts]),
            np.concatenate([part.means for part in parts]),
            np.concatenate([part.variances for part in parts]),
        )

    @property
    def starts(self) -> Ints:
        """The index of the first Gaussian of each mixture."""
        return np.cumsum(self.sizes) - self.sizes

    def get_gaussian_indices(self, mixtures: Ints) -> Ints:
        """Return the indices of all Gaussians of the `mixtures`, in order."""
        starts = self.starts
        return np.concatenate([starts[mixture] + np.arange(self.sizes[mixture]) for mixture in mixtures])

    def select_mixtures(self, mixtures: Ints) -> DiagonalGmmSet:
        """Return the subset with the indices `mixtures`."""
        rows = self.get_gaussian_indices(mixtures)
        return DiagonalGmmSet(self.sizes[mixtures], self.log_weights[rows], self.means[rows], self.variances[rows])

    def compute_natural_parameters(self) -> tuple[Floats, Floats, Floats]:
        """Return (c, l, q) such that Gaussian i's weighted log-density at x is c[i] + l[i] @ x + q[i] @ x**2."""
        normalizers = (np.log(2 * np.pi * self.variances) + self.means**2 / self.variances).sum(axis=1)
        return self.log_weights - normalizers / 2, self.means / self.variances, -0.5 / self.variances

    def score_features(self, features: Floats) -> tuple[Floats, Floats]:
        """Return for each row of `features` each mixture's log-likelihood, and each Gaussian's posterior within it."""
        constant, linear, quadratic = self.compute_natural_parameters()
        return combine_densities(constant + features @ linear.T + features**2 @ quadratic.T, self.sizes)


class GmmAccumulator:
    """The sufficient statistics of the E step for each Gaussian of `gmms`: `counts`, `sums` and sums of `squares`."""

    def __init__(self, gmms: DiagonalGmmSet) -> None:
        self.gmms = gmms
        self.counts = np.zeros(len(gmms.means))
        self.sums = np.zeros(gmms.means.shape)
        self.squares = np.zeros(gmms.means.shape)

    def accumulate(self, gaussian_indices: Ints, posteriors: Floats, features: Floats) -> None:
        """Add the rows of `features`. `posteriors` has a column for each of the distinct `gaussian_indices`."""
        self.counts[gaussian_indices] += posteriors.sum(axis=0)
        self.sums[gaussian_indices] += posteriors.T @ features
        self.squares[gaussian_indices] += posteriors.T @ features**2

    def compute_occupancy(self) -> Floats:
        """Return the expected number of frames of each mixture."""
        return np.add.reduceat(self.counts, self.gmms.starts)

    def estimate_gmms(self, prior_frames: float = 0) -> DiagonalGmmSet:
        """Return the GMMs of the M step. A Gaussian without frames retains its mean.

        Each variance is smoothed toward the pooled variance with a weight of `prior_frames` frames, and then floored.
        """
        sizes, counts, total_count = self.gmms.sizes, self.counts[:, None] + 1e-6, self.counts.sum() + 1e-6
        means = (self.sums + 1e-6 * self.gmms.means) / counts
        scatter = np.maximum(self.squares - self.sums * means, 0)
        global_variance = self.squares.sum(axis=0) / total_count - (self.sums.sum(axis=0) / total_count) ** 2
        prior_count = prior_frames + 1e-3
        variances = (scatter + prior_count * scatter.sum(axis=0) / total_count) / (counts + prior_count)
        variance_floor = np.maximum(VARIANCE_FLOOR * global_variance, 1)
        weights = (self.counts + 1e-3) / np.repeat(self.compute_occupancy() + 1e-3 * sizes, sizes)
        return DiagonalGmmSet(sizes, np.log(weights), means, np.maximum(variances, variance_floor))


def split_gaussians(gmms: DiagonalGmmSet, target_sizes: Ints) -> DiagonalGmmSet:
    """Return `gmms` with each mixture grown toward its item of `target_sizes`, to at most twice its size.

    The Gaussians with the largest weights are split.
    """
    parts = []
    for mixture, target_size in enumerate(target_sizes):
        gmm = gmms.select_mixtures(np.array([mixture]))
        size = len(gmm.means)
        split_rows = np.argsort(-gmm.log_weights, kind="stable")[: max(0, target_size - size)]
        rows = np.concatenate([np.arange(size), split_rows])
        signs = np.zeros(len(rows))
        signs[split_rows], signs[size:] = -1, 1
        means = gmm.means[rows] + SPLIT_DEVIATIONS * signs[:, None] * np.sqrt(gmm.variances[rows])
        log_weights = gmm.log_weights[rows] - np.log(2) * abs(signs)
        parts.append(DiagonalGmmSet(np.array([len(rows)]), log_weights, means, gmm.variances[rows]))
    return DiagonalGmmSet.from_parts(parts)


def compute_bic(gmms: DiagonalGmmSet, log_likelihood: float, frame_count: int) -> float:
    """Return the Bayesian information criterion for the `log_likelihood` of `frame_count` frames. Lower is better."""
    parameter_count = 2 * gmms.means.size + len(gmms.means) - len(gmms.sizes)
    return float(parameter_count * np.log(frame_count) - 2 * log_likelihood)


def find_knee(sizes: Sequence[int], criteria: Sequence[float]) -> int:
    """Return the index of the model to choose, given increasing `sizes` and their `criteria`, such as BIC values.

    That is the minimum, unless it is the last of three or more. Then it is the knee of the curve: the point furthest
    below the chord from the first point to the last.
    """
    lowest = int(np.argmin(criteria))
    if lowest < len(sizes) - 1 or lowest < 2:
        return lowest
    chord = np.interp(sizes, [sizes[0], sizes[lowest]], [criteria[0], criteria[lowest]])
    return int(np.argmax(chord - criteria))
