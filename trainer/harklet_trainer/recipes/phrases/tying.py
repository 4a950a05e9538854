"""State tying: decides which context-dependent states share a Gaussian."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from harklet_core.arrays import Floats, Ints
from harklet_trainer.graph.units import ContextDependentState
from harklet_trainer.recipes.phrases.config import PHRASE_MODEL_CONFIG


def index_monophone_states(states: Sequence[ContextDependentState]) -> Ints:
    """Return an index from 0 for each of `states`, which is equal for those that differ only in their contexts."""
    indices: dict[object, int] = {}
    return np.array([indices.setdefault((state.unit, state.state), len(indices)) for state in states])


def cluster_states(states: Sequence[ContextDependentState], directions: Floats, max_count: int) -> Ints:
    """Return a cluster index from 0 for each of `states`, whose unit weight vectors are the rows of `directions`.

    Only contexts of the same monophone state merge, the closest first (Ward's method). So there are at most `max_count`
    clusters, or one per monophone state if those are more.
    """
    groups = defaultdict(list)
    for index, monophone in enumerate(index_monophone_states(states).tolist()):
        groups[monophone].append(index)
    trees = {monophone: linkage(directions[group], "ward") for monophone, group in groups.items() if len(group) > 1}
    distances = np.sort(np.concatenate([[0], *(tree[:, 2] for tree in trees.values())]))
    merge_count = np.clip(len(states) - max_count, 0, len(distances) - 1)
    max_distance = max(PHRASE_MODEL_CONFIG.min_tying_distance, distances[merge_count])
    cluster_indices, cluster_count = np.zeros(len(states), np.int64), 0
    for monophone, group in groups.items():
        # `fcluster` numbers its clusters from 1.
        clusters = fcluster(trees[monophone], max_distance, "distance") if monophone in trees else np.ones(1, np.int64)
        cluster_indices[group] = cluster_count + clusters - 1
        cluster_count += int(clusters.max())
    return cluster_indices
