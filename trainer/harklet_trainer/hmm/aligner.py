"""The Viterbi and forward-backward algorithms, in floating point, over the Topology of one utterance.

`scores` are emission log-likelihoods in nats, with a row for each step and a column for each mixture.

A step is one feature vector in time, and a mixture is the GMM of a state.
"""

import numpy as np

from harklet_core.arrays import Floats, Ints
from harklet_trainer.hmm.topology import Topology
from harklet_trainer.jit import jit_compile

FLOAT_LOG_ZERO = -1e30
"""The log-probability of an impossible event. It is finite, so that differences of scores are never NaN."""


def find_best_path(topology: Topology, scores: Floats) -> tuple[Ints, float]:
    """Return the state at each step of the Viterbi path, and its score. If no path fits, they are empty and 0."""
    path = np.zeros(len(scores), np.int64)
    total = _run_viterbi(*_get_kernel_arguments(topology, scores), path) if len(scores) else FLOAT_LOG_ZERO
    return (path, total) if total > FLOAT_LOG_ZERO / 2 else (path[:0], 0.0)


def compute_posteriors(topology: Topology, scores: Floats, viterbi: bool) -> tuple[Floats, Floats, float]:
    """Return each state's posterior at each step, each state's expected self-loop count, and the log-likelihood.

    With `viterbi`, the best path has all of the probability. If no path fits, all three results are 0.
    """
    state_count = len(topology.mixtures)
    posteriors, loop_counts = np.zeros((len(scores), state_count)), np.zeros(state_count)
    if viterbi or not len(scores):
        path, total = find_best_path(topology, scores)
        posteriors[np.arange(len(path)), path] = 1
        loop_counts += np.bincount(path[1:][path[1:] == path[:-1]], minlength=state_count)
    else:
        total = _run_forward_backward(*_get_kernel_arguments(topology, scores), posteriors, loop_counts)
    return posteriors, loop_counts, total


def _get_kernel_arguments(topology: Topology, scores: Floats) -> tuple[Floats, Ints, Ints, Ints, Floats, Ints, Ints]:
    arcs = topology.sources, topology.targets, topology.weights
    return np.ascontiguousarray(scores, np.float32), topology.mixtures, *arcs, topology.initial, topology.final


@jit_compile
def _run_viterbi(
    scores: Floats,
    mixtures: Ints,
    sources: Ints,
    targets: Ints,
    weights: Floats,
    initial: Ints,
    final: Ints,
    path: Ints,
) -> float:
    """Fill `path` with the best state sequence, and return its score."""
    previous, current = np.full(len(mixtures), FLOAT_LOG_ZERO), np.full(len(mixtures), FLOAT_LOG_ZERO)
    backpointers = np.zeros((len(scores), len(mixtures)), np.int32)
    for state in initial:
        current[state] = 0
    for step in range(len(scores)):
        for arc in range(len(sources) if step else 0):
            candidate = previous[sources[arc]] + weights[arc]
            if candidate > current[targets[arc]]:
                current[targets[arc]], backpointers[step, targets[arc]] = candidate, sources[arc]
        for state in range(len(mixtures)):
            previous[state], current[state] = current[state] + scores[step, mixtures[state]], FLOAT_LOG_ZERO
    best_state = final[0]
    for state in final:
        best_state = state if previous[state] > previous[best_state] else best_state
    total: float = previous[best_state]
    for step in range(len(scores) - 1, -1, -1):
        path[step], best_state = best_state, backpointers[step, best_state]
    return total


@jit_compile
def _add_logs(a: float, b: float) -> float:
    """Return log(exp(a) + exp(b))."""
    difference = abs(a - b)
    return max(a, b) + (0.0 if difference > 30 else np.log1p(np.exp(-difference)))


@jit_compile
def _run_forward_backward(
    scores: Floats,
    mixtures: Ints,
    sources: Ints,
    targets: Ints,
    weights: Floats,
    initial: Ints,
    final: Ints,
    posteriors: Floats,
    loop_counts: Floats,
) -> float:
    """Fill `posteriors`, add the expected self-loops to `loop_counts`, and return the log-likelihood."""
    forward, backward = np.full(posteriors.shape, FLOAT_LOG_ZERO), np.full(posteriors.shape, FLOAT_LOG_ZERO)
    for state in initial:
        forward[0, state] = scores[0, mixtures[state]]
    for step in range(1, len(scores)):
        for arc, target in enumerate(targets):
            incoming = forward[step - 1, sources[arc]] + weights[arc] + scores[step, mixtures[target]]
            forward[step, target] = _add_logs(forward[step, target], incoming)
    total = FLOAT_LOG_ZERO
    for state in final:
        backward[-1, state], total = 0, _add_logs(total, forward[-1, state])
    if total < FLOAT_LOG_ZERO / 2:
        return 0.0
    for step in range(len(scores) - 1, -1, -1):
        for state in range(len(mixtures)):
            posteriors[step, state] = np.exp(forward[step, state] + backward[step, state] - total)
        for arc in range(len(sources) if step else 0):
            source, target = sources[arc], targets[arc]
            outgoing = weights[arc] + scores[step, mixtures[target]] + backward[step, target]
            backward[step - 1, source] = _add_logs(backward[step - 1, source], outgoing)
            if source == target:
                loop_counts[source] += np.exp(forward[step - 1, source] + outgoing - total)
    return total
