"""The discriminative losses for keyword spotting, as gradients with respect to each step's mixture scores.

`scores` are log-likelihood ratios against the background, in nats: a row for each step and a column for each mixture.

A step is one output of the encoder in time, and a chain is the left-to-right HMM of one word.
"""

import numpy as np
from numpy.typing import NDArray

from harklet_core.arrays import Floats, Ints
from harklet_core.graph import LOG_ZERO, NO_WORD, Graph
from harklet_core.head import SCORE_UNIT
from harklet_trainer.batches import IGNORED_LABEL
from harklet_trainer.hmm.aligner import FLOAT_LOG_ZERO
from harklet_trainer.jit import jit_compile

type Backpointers = NDArray[np.int8]
"""For each step and state, how many states the best path advanced to enter it: 0 (self-loop), 1, or 2 (skip)."""


def compute_cross_entropy_gradient(scores: Floats, labels: Ints, weights: Floats) -> Floats:
    """Return the gradient for `scores` of the frame-level cross-entropy, with the mixtures `labels` as its targets.

    Each step counts with its item of `weights`, or not at all if it has the IGNORED_LABEL.
    """
    weights = weights * (labels != IGNORED_LABEL)
    gradient: Floats = np.exp(scores - scores.max(axis=1, keepdims=True))
    gradient *= (weights / (gradient @ np.ones(gradient.shape[1], np.float32)))[:, None]
    gradient[np.arange(len(labels)), labels] -= weights
    return gradient


class SpottingLoss:
    """Boosted MMI over Viterbi paths, which trains the same decision that the device makes.

    For each example, it is the cross-entropy of a softmax over the best path score of each word in `graph` and over
    rejection, whose score is the threshold. The scores are multiplied by the acoustic `scale`.

    `margins` are two boosts in nats. The reference word must beat the other words by the first. By the second it must
    exceed the threshold, and in a negative example the threshold must exceed every word.
    """

    def __init__(self, graph: Graph, scale: float, margins: tuple[float, float]) -> None:
        transitions = np.array([(state.self_loop, state.forward, state.skip) for state in graph.states])
        self._mixtures = np.array([state.mixture for state in graph.states])
        self._transitions = np.where(transitions == LOG_ZERO, FLOAT_LOG_ZERO, transitions / SCORE_UNIT)
        self._chain_bounds = np.cumsum([0, *(len(chain.states) for chain in graph.chains)])
        self._leading_silences = np.array([chain.leading_silence for chain in graph.chains])
        self.scale, self.margins = scale, margins

    def find_best_paths(self, scores: Floats, spans: Ints, words: Ints) -> tuple[Floats, Ints, Backpointers]:
        """Return the score and the last step of the best path for each example and chain, and the backpointers.

        `words` has each example's reference word, or NO_WORD. A row of `spans` has the example's first and end step,
        then the narrower first and end step within which the path of the reference word must lie.
        """
        path_scores = np.full((len(spans), len(self._leading_silences)), FLOAT_LOG_ZERO)
        last_steps = np.zeros(path_scores.shape, np.int64)
        backpointers = np.empty((len(scores), len(self._mixtures)), np.int8)
        graph_arrays = self._mixtures, self._transitions, self._chain_bounds, self._leading_silences
        _search_chains(scores, spans, words, *graph_arrays, path_scores, last_steps, backpointers)
        return path_scores, last_steps, backpointers

    def add_gradient(
        self, scores: Floats, spans: Ints, words: Ints, threshold: float, gradient: Floats
    ) -> tuple[float, Floats]:
        """Add the gradient for `scores` to `gradient`. Return that for `threshold`, and each example's error rate.

        `threshold` is in nats, and an error rate is 1 minus the posterior of the reference. An example that is too
        short for its word adds nothing. The other parameters are those of `find_best_paths`.
        """
        path_scores, last_steps, backpointers = self.find_best_paths(scores, spans, words)
        examples, (word_margin, threshold_margin) = np.arange(len(words)), self.margins
        # Rejection is the last column, which NO_WORD = -1 indexes.
        rejection_scores = threshold + np.where(words == NO_WORD, -threshold_margin, threshold_margin - word_margin)
        logits = np.column_stack([path_scores, rejection_scores])
        logits[examples, words] -= word_margin * (words != NO_WORD)
        has_path = logits[examples, words] > FLOAT_LOG_ZERO / 2

        residuals = np.exp(self.scale * (logits - logits.max(axis=1, keepdims=True)))
        residuals /= residuals.sum(axis=1, keepdims=True)
        residuals[examples, words] -= 1
        residuals *= has_path[:, None]
        _backtrace_gradient(
            self.scale * residuals, spans, words, last_steps, backpointers, self._mixtures, self._chain_bounds, gradient
        )
        return float(self.scale * residuals[:, -1].sum()), -residuals[examples, words]


def compute_peak_scores(graph: Graph, scores: Floats, bounds: Ints) -> Floats:
    """Return the best path score in nats for each speech segment and each chain of a keyword spotter's `graph`.

    Segment i has the rows of `scores` from `bounds[i]` to `bounds[i + 1]`.
    """
    spans, words = np.column_stack([bounds[:-1], bounds[1:]] * 2), np.full(len(bounds) - 1, NO_WORD)
    return SpottingLoss(graph, 1, (0, 0)).find_best_paths(scores.astype(np.float32), spans, words)[0]


@jit_compile
def _search_chains(
    scores: Floats,
    spans: Ints,
    words: Ints,
    mixtures: Ints,
    transitions: Floats,
    chain_bounds: Ints,
    leading_silences: Ints,
    path_scores: Floats,
    last_steps: Ints,
    backpointers: Backpointers,
) -> None:
    """Fill the last three arrays by a Viterbi search in which a chain may start and end at any step, as on the device.

    A row of `transitions` has a state's self-loop, forward and skip weights.
    """
    tokens = np.zeros(len(mixtures))
    for example in range(len(spans)):
        for chain in range(len(leading_silences)):
            first, end, column = chain_bounds[chain], chain_bounds[chain + 1], 2 if chain == words[example] else 0
            for state in range(first, end):
                # The leading silence may have begun before the example did.
                is_active = state - first < leading_silences[chain] and spans[example, column] == spans[example, 0]
                tokens[state] = 0.0 if is_active else FLOAT_LOG_ZERO
            for step in range(spans[example, column], spans[example, column + 1]):
                entry_score, advance = 0.0, 1
                for state in range(first, end):
                    loop_score = tokens[state] + transitions[state, 0]
                    forward_score = tokens[state] + transitions[state, 1]
                    backpointers[step, state] = advance if entry_score > loop_score else 0
                    tokens[state] = max(entry_score, loop_score) + scores[step, mixtures[state]]
                    skip_score = entry_score + transitions[state, 2]
                    advance = 2 if skip_score > forward_score else 1
                    entry_score = max(skip_score, forward_score)
                exit_score = tokens[end - 1] + transitions[end - 1, 1]
                if exit_score > path_scores[example, chain]:
                    path_scores[example, chain], last_steps[example, chain] = exit_score, step


@jit_compile
def _backtrace_gradient(
    path_gradient: Floats,
    spans: Ints,
    words: Ints,
    last_steps: Ints,
    backpointers: Backpointers,
    mixtures: Ints,
    chain_bounds: Ints,
    gradient: Floats,
) -> None:
    """Add each item of `path_gradient`, by example and chain, to `gradient` at every emission on that best path."""
    for example in range(len(spans)):
        for chain in range(len(chain_bounds) - 1):
            first_step = spans[example, 2 if chain == words[example] else 0]
            state, step = chain_bounds[chain + 1] - 1, last_steps[example, chain]
            while abs(path_gradient[example, chain]) > 1e-5 and state >= chain_bounds[chain] and step >= first_step:
                gradient[step, mixtures[state]] += path_gradient[example, chain]
                state -= backpointers[step, state]
                step -= 1
