"""The words next to each word of a graph, which give its first and last phones their cross-word context."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import cycle, islice

import numpy as np

from harklet_trainer.graph.transforms import find_reachable_nodes
from harklet_trainer.graph.word_graph import END_NODE, START_NODE, AnyArc, WordArc, WordEpsilonArc, WordGraph

SAMPLES_PER_WORD = 12
MAX_WALK_STEPS = 50
"""The limit on the epsilon arcs that one random walk follows."""

NeighborPair = tuple[str | None, str | None]
"""The previous word and the next word. None stands for the start or the end of the phrase."""


def sample_neighbors(word_graph: WordGraph) -> dict[str, list[NeighborPair]]:
    """Return SAMPLES_PER_WORD pairs of neighbors for each word of `word_graph`.

    They come from random walks that start at each arc of the word in turn. The seed is fixed.
    """
    rng = np.random.default_rng(0)
    incoming: dict[int, list[AnyArc | None]] = defaultdict(list, {START_NODE: [None]})
    outgoing: dict[int, list[AnyArc | None]] = defaultdict(list, {END_NODE: [None]})
    for arc in word_graph.all_arcs:
        incoming[arc.target].append(arc)
        outgoing[arc.source].append(arc)
    arcs_by_word = defaultdict(list)
    for arc in word_graph.arcs:
        arcs_by_word[arc.word].append(arc)

    def walk_to_word(node: int, *, is_forward: bool) -> str | None:
        for uniform_sample in rng.random(MAX_WALK_STEPS).tolist():
            candidates = (outgoing if is_forward else incoming)[node] or [None]
            arc = candidates[int(uniform_sample * len(candidates))]
            if not isinstance(arc, WordEpsilonArc):
                return arc.word if arc else None
            node = arc.target if is_forward else arc.source
        return None

    return {
        word: [
            (walk_to_word(arc.source, is_forward=False), walk_to_word(arc.target, is_forward=True))
            for arc in islice(cycle(arcs), SAMPLES_PER_WORD)
        ]
        for word, arcs in arcs_by_word.items()
    }


def find_adjacent_words(word_graph: WordGraph, arcs: Iterable[WordArc], *, is_forward: bool) -> set[str | None]:
    """Return all words of `word_graph` that can directly follow one of `arcs`, or precede one unless `is_forward`.

    None stands for the end or the start of the phrase.
    """

    def get_ends(arc: AnyArc) -> tuple[int, int]:
        return (arc.source, arc.target) if is_forward else (arc.target, arc.source)

    origin = -1  # A node outside the graph, from which the search reaches the far end of each of `arcs`.
    node_pairs = [*((origin, get_ends(arc)[1]) for arc in arcs), *map(get_ends, word_graph.epsilon_arcs)]
    nodes = find_reachable_nodes(origin, node_pairs)
    words: set[str | None] = {arc.word for arc in word_graph.arcs if get_ends(arc)[0] in nodes}
    return words | {None} if (END_NODE if is_forward else START_NODE) in nodes else words
