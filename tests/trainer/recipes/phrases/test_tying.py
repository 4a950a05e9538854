"""Clustering of context-dependent states."""

import numpy as np

from harklet_trainer.graph.units import expand_custom_phones
from harklet_trainer.recipes.phrases.tying import cluster_states


def test_the_closest_contexts_of_a_state_are_tied_and_different_states_never_are():
    """In one dimension, m is close to n and s to z. The vowel's first state is at the position of its left neighbor."""
    positions = {"m": -3.0, "n": -2.7, "s": 3.0, "z": 2.6, "a": 0.0}
    states = [state for word in ("ma", "na", "sa", "za") for state in expand_custom_phones(tuple(word))]
    onsets = [index for index, state in enumerate(states) if (state.unit, state.state) == ("a", 0)]
    phones = [state.context[0] if index in onsets else state.unit for index, state in enumerate(states)]
    directions = np.array([[positions[phone]] for phone in phones])
    for max_count, expected in (99, [0, 1, 2, 3]), (12, [0, 0, 1, 2]), (11, [0, 0, 1, 1]), (1, [0, 0, 0, 0]):
        clusters = cluster_states(states, directions, max_count)
        assert [list(dict.fromkeys(clusters[onsets])).index(cluster) for cluster in clusters[onsets]] == expected
        assert sorted(set(clusters)) == list(range(9 + len(set(expected))))
