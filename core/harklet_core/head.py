"""The head of a model: the Gaussian mixture models (GMMs) that score the encoder's features."""

from dataclasses import dataclass

from harklet_core.affine import Affine
from harklet_core.arrays import Ints, validate_array
from harklet_core.errors import require, require_range

SCORE_UNIT = 32
"""Scores and graph weights are natural logarithms (nats) multiplied by this."""
SQUARE_SHIFT = 9
"""The right shift of each squared feature, before the quadratic term."""
MAX_SCORE = 16383
BACKGROUND = 0
"""The index of the background mixture, which scores are relative to."""


@dataclass(frozen=True, eq=False)
class Head:
    """Diagonal-covariance GMMs. Mixture m consists of the next `sizes[m]` Gaussians, each a row of the transforms.

    A Gaussian's weighted log-density at x is linear(x) + quadratic(x * x >> SQUARE_SHIFT). If all variances are tied,
    the second term cancels against the background's, and `quadratic` is None.

    A mixture's score is its log-likelihood ratio against the background or, with `cohort`, against the sum of all
    mixtures. Scores are clamped to `ceiling`. A low one prevents well-matched states from outweighing a missing one.
    """

    sizes: Ints
    linear: Affine
    quadratic: Affine | None = None
    cohort: bool = False
    ceiling: int = MAX_SCORE

    def __post_init__(self) -> None:
        validate_array(self.sizes, (self.sizes.size,), 1, 1024, "head.sizes")
        require(
            self.sizes.sum() == self.linear.row_count,
            f"head.sizes must sum to the {self.linear.row_count} rows of head.linear, got {self.sizes.sum()}",
        )
        require_range("head.ceiling", self.ceiling, 1, MAX_SCORE)
        if self.quadratic:
            actual, expected = self.quadratic.weights.shape, self.linear.weights.shape
            require(actual == expected, f"head.quadratic must have the shape of head.linear, {expected}, got {actual}")

    def __len__(self) -> int:
        """Return the number of mixtures."""
        return len(self.sizes)
