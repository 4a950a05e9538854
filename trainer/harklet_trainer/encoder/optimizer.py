"""The optimizer: Muon for the matrices of an encoder, and Adam for all other parameters.

Muon is SGD with momentum that orthogonalizes each matrix's update. It needs far fewer epochs than Adam.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from harklet_core.arrays import Floats

BETA1, BETA2 = 0.9, 0.98
"""The decay rates of the running means of the gradient and of its square, as in Adam."""


@dataclass(frozen=True, eq=False)
class Parameter:
    """A trainable array."""

    value: Floats
    """The optimizer updates it in place."""
    is_matrix: bool = False
    """Whether Muon updates it, rather than Adam."""
    rate_scale: float = 1
    """A factor on its learning rate."""
    has_decay: bool = True
    """Whether weight decay applies to it."""


class Optimizer:
    """Updates `parameters`. The peak learning rate is `matrix_rate` for Muon and `rate` for Adam.

    `decay` is the decoupled weight decay. It pulls each parameter toward 0 or, if `decays_to_initial`, toward
    its initial value.
    """

    def __init__(
        self,
        parameters: Sequence[Parameter],
        matrix_rate: float,
        rate: float,
        decay: float,
        decays_to_initial: bool = False,
    ) -> None:
        self.parameters, self.matrix_rate, self.rate, self.decay = parameters, matrix_rate, rate, decay
        self._decay_targets = [parameter.value * np.float32(decays_to_initial) for parameter in parameters]
        self._first_moments = [np.zeros_like(parameter.value) for parameter in parameters]
        self._second_moments = [np.zeros_like(parameter.value) for parameter in parameters]
        self._step_count = 0

    def step(self, gradients: Sequence[Floats], rate_scale: float) -> None:
        """Update each parameter by its item of `gradients`, at `rate_scale` times the peak learning rates."""
        self._step_count += 1
        bias_correction = (1 - BETA2**self._step_count) ** 0.5 / (1 - BETA1**self._step_count)
        states = zip(
            self.parameters, gradients, self._decay_targets, self._first_moments, self._second_moments, strict=True
        )
        for parameter, gradient, decay_target, first_moment, second_moment in states:
            value = parameter.value
            rate = rate_scale * parameter.rate_scale * (self.matrix_rate if parameter.is_matrix else self.rate)
            first_moment += (1 - BETA1) * (gradient - first_moment)
            if parameter.is_matrix:
                direction = _orthogonalize_matrix((1 - BETA1) * gradient + BETA1 * first_moment)
                direction *= max(1, value.shape[1] / len(value)) ** 0.5
            else:
                second_moment += (1 - BETA2) * (gradient * gradient - second_moment)
                direction = bias_correction * first_moment / (np.sqrt(second_moment) + 1e-8)
            value -= rate * (direction + self.decay * parameter.has_decay * (value - decay_target))


def _orthogonalize_matrix(matrix: Floats) -> Floats:
    """Return `matrix` with every singular value near 1, by Newton-Schulz steps with Keller Jordan's coefficients."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalize_matrix(matrix.T).T
    matrix = matrix / (np.linalg.norm(matrix) + np.float32(1e-12))
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix
