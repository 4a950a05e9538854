"""Topologies, Viterbi and forward-backward, against an exhaustive enumeration of paths.

A step is one feature vector of the encoder. Transition weights are log-probabilities in units of 1/32 nat.
"""

import itertools

import numpy as np
import pytest
from scipy.special import logsumexp

from harklet_core.graph import LOG_ZERO, State
from harklet_trainer.hmm.aligner import compute_posteriors, find_best_path
from harklet_trainer.hmm.topology import IN_SILENCE, Topology

WORDS = [
    [[State(1, -10, -20), State(2, -30, -5, skip=-40), State(3, LOG_ZERO, -15)], [State(4, -8, -12)]],
    [[State(2, -6, -25), State(1, -14, -9, skip=50)]],
]
"""The first word has two pronunciations. A word's last state can't be skipped, whatever its skip weight."""


def enumerate_state_sequences(word_index, pronunciation):
    """Yield, for each choice of skipped states, the visited (state, word index) pairs and the sum of skip weights."""
    choices = [
        (False, True) if state.skip != LOG_ZERO and state is not pronunciation[-1] else (False,)
        for state in pronunciation
    ]
    for skips in itertools.product(*choices):
        pairs = list(zip(pronunciation, skips, strict=True))
        skip_weight = sum(state.skip for state, is_skipped in pairs if is_skipped)
        yield [(state, word_index) for state, is_skipped in pairs if not is_skipped], skip_weight


def enumerate_paths(words, silence, step_count):
    """Yield each path's mixtures, its word indices, and its weight in nats, which has no exit from the last state."""
    optional_silence = [([], 0)] + ([([(silence, IN_SILENCE)], 0)] if silence else [])
    parts = [optional_silence]
    for index, pronunciations in enumerate(words):
        sequences = [sequence for states in pronunciations for sequence in enumerate_state_sequences(index, states)]
        parts += [sequences, optional_silence]
    for choice in itertools.product(*parts):
        visits = [visit for part_visits, _ in choice for visit in part_visits]
        weight = sum(skip_weight for _, skip_weight in choice) + sum(state.forward for state, _ in visits[:-1])
        for boundaries in itertools.combinations(range(1, step_count), len(visits) - 1):
            lengths = np.diff([0, *boundaries, step_count])
            loops = [(state.self_loop, length - 1) for (state, _), length in zip(visits, lengths, strict=True)]
            if all(loop_weight != LOG_ZERO for loop_weight, count in loops if count):
                mixtures, word_indices = np.repeat([(state.mixture, index) for state, index in visits], lengths, 0).T
                yield mixtures, word_indices, (weight + sum(loop_weight * count for loop_weight, count in loops)) / 32


@pytest.mark.parametrize("silence", [None, State(0, 0, 0), State(0, -4, -18)])
@pytest.mark.parametrize("step_count", [3, 5, 8])
def test_the_best_path_and_the_posteriors_match_an_exhaustive_search(silence, step_count):
    topology, paths = Topology.from_words(WORDS, silence), list(enumerate_paths(WORDS, silence, step_count))
    for seed in range(4):
        scores = np.random.default_rng(seed).normal(0, 2, (step_count, 5)).astype(np.float32)
        totals = np.array(
            [weight + scores[range(step_count), mixtures].sum(dtype=float) for mixtures, _, weight in paths]
        )
        expected_mixtures, expected_indices, _ = paths[totals.argmax()]
        path, total = find_best_path(topology, scores)
        assert total == pytest.approx(totals.max())
        assert np.array_equal(topology.mixtures[path], expected_mixtures)
        assert np.array_equal(topology.word_indices[path], expected_indices)

        posteriors, loop_counts, total = compute_posteriors(topology, scores, viterbi=False)
        path_posteriors = np.exp(totals - logsumexp(totals))
        assert total == pytest.approx(logsumexp(totals))
        expected = sum(posterior * np.eye(5)[path[0]] for posterior, path in zip(path_posteriors, paths, strict=True))
        assert np.allclose(posteriors @ np.eye(5)[topology.mixtures], expected)
        path_loop_counts = [
            np.sum((np.diff(mixtures) == 0) & (np.diff(indices) == 0)) for mixtures, indices, _ in paths
        ]
        assert loop_counts.sum() == pytest.approx(path_posteriors @ path_loop_counts, abs=1e-9)


@pytest.mark.parametrize(
    ("mixtures", "expected"), [([1, 2], [1, 2]), ([0, 0, 1, 2, 2], [0, 0, 1, 2, 2]), ([1, 2, 0], [1, 2, 3])]
)
def test_silence_is_optional_at_each_end(mixtures, expected):
    assert find_best_path(Topology.from_mixtures([1, 2], silence=0), 20 * np.eye(3)[mixtures])[0].tolist() == expected


@pytest.mark.parametrize("step_count", [0, 3])
@pytest.mark.parametrize("viterbi", [False, True])
def test_an_utterance_with_fewer_steps_than_states_has_no_path_and_zero_statistics(step_count, viterbi):
    topology, scores = Topology.from_mixtures(range(4)), np.ones((step_count, 4))
    posteriors, loop_counts, total = compute_posteriors(topology, scores, viterbi)
    assert not posteriors.any() and not loop_counts.any() and total == 0
    assert len(find_best_path(topology, scores)[0]) == 0
