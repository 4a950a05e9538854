"""The trainable form of a head, which is a model's set of GMMs, when all Gaussians have the same covariance.

The quadratic term of the log-density is then the same for every Gaussian, and cancels in the likelihood ratio against
the background. Each Gaussian reduces to an affine function of the features.
"""

from dataclasses import dataclass

import numpy as np

from harklet_core.affine import Affine
from harklet_core.arrays import Floats, Ints
from harklet_core.head import BACKGROUND, SCORE_UNIT, Head
from harklet_core.mixtures import combine_densities


@dataclass(frozen=True, eq=False)
class LinearHead:
    """A model's GMMs in floating point. Mixture m consists of the next `sizes[m]` of the `rows`."""

    sizes: Ints
    rows: Floats
    """For each Gaussian, its weights and then its bias. They give a log-density in nats."""

    @classmethod
    def from_head(cls, head: Head, feature_scale: int) -> LinearHead:
        """Return the float form of `head`, for features that are the device's divided by `feature_scale`."""
        weights, biases = head.linear.dequantize()
        return cls(head.sizes, (np.column_stack([weights * feature_scale, biases]) / SCORE_UNIT).astype(np.float32))

    def quantize(self, feature_scale: int) -> Head:
        """Return the nearest fixed-point head, for a device whose features are `feature_scale` times larger."""
        rows = SCORE_UNIT * self.rows.astype(np.float64)
        return Head(self.sizes, Affine.from_floats(rows[:, :-1] / feature_scale, rows[:, -1]))

    def forward(self, features: Floats) -> tuple[Floats, Floats]:
        """Return the scores and the posteriors for each row of `features`.

        A score is a mixture's log-likelihood ratio against the background, in nats. A posterior is that of a Gaussian
        within its mixture.
        """
        log_densities = features @ self.rows[:, :-1].T
        log_densities += self.rows[:, -1]
        log_likelihoods, posteriors = combine_densities(log_densities, self.sizes)
        return log_likelihoods - log_likelihoods[:, [BACKGROUND]], posteriors

    def backward(self, features: Floats, posteriors: Floats, score_gradient: Floats) -> tuple[Floats, Floats]:
        """Return the gradients for `features` and for the rows. `posteriors` are from `forward`.

        Overwrites `score_gradient`, which is the gradient for the scores.
        """
        score_gradient[:, BACKGROUND] -= score_gradient @ np.ones(score_gradient.shape[1], np.float32)
        density_gradient = score_gradient.take(np.repeat(np.arange(len(self.sizes)), self.sizes), axis=1) * posteriors
        weight_gradient = density_gradient.T @ features
        bias_gradient = np.ones(len(features), np.float32) @ density_gradient
        return density_gradient @ self.rows[:, :-1], np.column_stack([weight_gradient, bias_gradient])
