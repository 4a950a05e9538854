"""Conversion between float GMM-HMMs, whose Gaussians have separate variances, and the fixed-point parts of a Model.

The head is the part that holds the GMMs. Its scores count SCORE_UNIT to a nat.
"""

from dataclasses import replace

import numpy as np

from harklet_core.affine import Affine
from harklet_core.arrays import round_to_ints
from harklet_core.graph import LOG_ZERO, State
from harklet_core.head import SCORE_UNIT, SQUARE_SHIFT, Head
from harklet_trainer.hmm.gmm import DiagonalGmmSet

QUADRATIC_SCALE = SCORE_UNIT << SQUARE_SHIFT
"""The fixed-point value of a quadratic coefficient of 1."""


def quantize_gmms(gmms: DiagonalGmmSet) -> Head:
    """Return the fixed-point head of `gmms`.

    The variances are rounded first, then the means given those variances, and the constants are computed last. Each
    row is therefore exactly a Gaussian near the original one, and rounding errors don't accumulate.
    """
    _, _, quadratic = gmms.compute_natural_parameters()
    rounded = Affine.from_floats(quadratic * QUADRATIC_SCALE, np.zeros(len(quadratic)))
    quadratic_terms = Affine(np.minimum(rounded.weights, -1), rounded.biases, rounded.shifts)
    gmms = replace(gmms, variances=-0.5 * QUADRATIC_SCALE / quadratic_terms.dequantize()[0])

    constants, linear, _ = gmms.compute_natural_parameters()
    common_offset = np.median(constants)  # It cancels in every score, and would reduce the precision of the weights.
    rounded = Affine.from_floats(linear * SCORE_UNIT, (constants - common_offset) * SCORE_UNIT)
    gmms = replace(gmms, means=rounded.dequantize()[0] / SCORE_UNIT * gmms.variances)

    constants, linear, _ = gmms.compute_natural_parameters()
    linear_terms = Affine.from_floats(linear * SCORE_UNIT, (constants - common_offset) * SCORE_UNIT)
    return Head(gmms.sizes, linear_terms, quadratic_terms)


def dequantize_gmms(head: Head) -> DiagonalGmmSet:
    """Return the GMMs of `head`, which must have quadratic terms. The log weights are offset by a common constant."""
    assert head.quadratic
    linear, constants = (terms / SCORE_UNIT for terms in head.linear.dequantize())
    variances = -0.5 * QUADRATIC_SCALE / head.quadratic.dequantize()[0]
    unweighted = DiagonalGmmSet(head.sizes, np.zeros(len(constants)), linear * variances, variances)
    return replace(unweighted, log_weights=constants - unweighted.compute_natural_parameters()[0])


def quantize_state(mixture: int, self_loop_probability: float) -> State:
    """Return a graph state that emits by `mixture`, with fixed-point log-probabilities of its two transitions."""
    log_probabilities = np.log([self_loop_probability, 1 - self_loop_probability])
    self_loop, forward = np.maximum(round_to_ints(SCORE_UNIT * log_probabilities), LOG_ZERO).tolist()
    return State(mixture, self_loop, forward)
