"""The word graph: a weighted automaton over words, to which grammars and language models are compiled."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

START_NODE, END_NODE = 0, 1


@dataclass(frozen=True)
class SlotUpdate:
    """Sets `slot` to `value`, in the device's integer encoding, or adds `value` to it if `is_additive`.

    For example, in "twenty five" the first word sets the slot to 20, and the second adds 5.
    """

    slot: str
    value: int
    is_additive: bool = False


@dataclass(frozen=True)
class WordArc:
    """An arc from the node `source` to the node `target` that consumes `word`.

    weight: a natural log probability.
    source_location: where the user wrote the word, such as "lamp.jsgf, line 3", for error messages.
    intent: the intent of the phrases that use the arc.
    slot_update: applied when a path takes the arc.
    """

    source: int
    target: int
    weight: float
    word: str
    source_location: str
    intent: str | None = None
    slot_update: SlotUpdate | None = None


@dataclass(frozen=True)
class WordEpsilonArc:
    """An arc from the node `source` to the node `target` that consumes no word.

    weight: a natural log probability.
    tag: the JSGF tag that a path emits on this arc.
    is_loop_back: the arc closes the loop of a JSGF + or * operator.
    """

    source: int
    target: int
    weight: float = 0
    tag: str | None = None
    is_loop_back: bool = False


AnyArc = WordArc | WordEpsilonArc


@dataclass(frozen=True)
class WordGraph:
    """The phrases that can be recognized. Each is a path from START_NODE to END_NODE.

    name: the origin of the graph, such as a file name, for error messages.
    epsilon_arcs: ordered so that a single pass through them computes the epsilon closure.
    tag_slot_updates: the update of each tag that sets a slot, such as {speed=0}.
    text_values: the slot values that are not numbers. The one at index i is encoded as FIRST_TEXT + i.
    slot_scales: the factor by which each slot's numbers are multiplied to make them integers, where that is not 1.
    """

    name: str
    arcs: Sequence[WordArc]
    epsilon_arcs: Sequence[WordEpsilonArc]
    tag_slot_updates: Mapping[str, SlotUpdate] = field(default_factory=dict)
    text_values: Sequence[str] = ()
    slot_scales: Mapping[str, int] = field(default_factory=dict)

    @property
    def all_arcs(self) -> list[AnyArc]:
        """The word arcs, then the epsilon arcs."""
        return [*self.arcs, *self.epsilon_arcs]


def build_word_loop(words: Sequence[str]) -> WordGraph:
    """Return a graph that accepts any sequence of `words`, all of which are equally likely."""
    name = "the transcripts"
    arcs = [WordArc(START_NODE, START_NODE, -math.log(len(words)), word, name) for word in words]
    return WordGraph(name, arcs, [WordEpsilonArc(START_NODE, END_NODE)])


def group_by_source[Arc: AnyArc](arcs: Iterable[Arc]) -> defaultdict[int, list[Arc]]:
    """Return the outgoing `arcs` of each node, in their given order."""
    outgoing = defaultdict(list)
    for arc in arcs:
        outgoing[arc.source].append(arc)
    return outgoing


def compute_max_phrase_length(word_graph: WordGraph) -> int | None:
    """Return the word count of the longest phrase of `word_graph`, or None if the graph has a cycle."""
    outgoing = group_by_source(word_graph.all_arcs)
    sorter = TopologicalSorter({node: [arc.target for arc in arcs] for node, arcs in outgoing.items()})
    max_words_from: dict[int, int] = {}
    try:
        for node in sorter.static_order():
            word_counts = (max_words_from[arc.target] + isinstance(arc, WordArc) for arc in outgoing[node])
            max_words_from[node] = max(word_counts, default=0)
    except CycleError:
        return None
    return max_words_from[START_NODE]
