"""Operations on word graphs: finding reachable nodes, removing a leading word, merging prefixes and sorting arcs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from harklet_core.data.labels import extract_letters, remove_prefix
from harklet_trainer.graph.word_graph import (
    END_NODE,
    START_NODE,
    AnyArc,
    WordArc,
    WordEpsilonArc,
    WordGraph,
    group_by_source,
)


def find_reachable_nodes(origin: int, node_pairs: Iterable[tuple[int, int]]) -> set[int]:
    """Return the nodes that can be reached from `origin`, itself included, along the (source, target) `node_pairs`."""
    successors = defaultdict(list)
    for source, target in node_pairs:
        successors[source].append(target)
    visited, stack = {origin}, [origin]
    while stack:
        unvisited = set(successors[stack.pop()]) - visited
        visited |= unvisited
        stack += unvisited
    return visited


def remove_wake_word(word_graph: WordGraph, wake_word: str) -> WordGraph:
    """Return `word_graph` in which the phrases that begin with `wake_word` begin after it.

    Only letters are compared, so the wake word may span several arcs, and may end within the word of one. The result
    may have unreachable arcs.
    """
    outgoing = group_by_source(word_graph.all_arcs)
    remainders: dict[WordArc, str] = {}  # For each arc in which the wake word ends, the rest of that arc's word.
    stack, visited = [(START_NODE, extract_letters(wake_word))], set()
    while stack:
        node, expected_letters = state = stack.pop()
        for arc in outgoing[node] if state not in visited else ():
            letters = extract_letters(arc.word) if isinstance(arc, WordArc) else ""
            if isinstance(arc, WordArc) and (remainder := remove_prefix(arc.word, expected_letters)) is not None:
                remainders[arc] = remainder
            elif expected_letters.startswith(letters):
                stack.append((arc.target, expected_letters.removeprefix(letters)))
        visited.add(state)
    arcs = [arc for arc in word_graph.arcs if arc not in remainders]
    arcs += [replace(arc, source=START_NODE, word=remainder) for arc, remainder in remainders.items() if remainder]
    bypasses = [WordEpsilonArc(START_NODE, arc.target) for arc, remainder in remainders.items() if not remainder]
    return replace(word_graph, arcs=arcs, epsilon_arcs=[*word_graph.epsilon_arcs, *bypasses])


def merge_prefixes(word_graph: WordGraph, unused_nodes: Iterator[int]) -> WordGraph:
    """Return `word_graph` with the common prefixes of its phrases merged, which saves RAM and time on the device.

    Arcs with the same source, word, intent and slot update become one, which has the largest of their weights. The
    differences move to the following arcs, so every phrase keeps its weight. New nodes are drawn from `unused_nodes`.
    """
    outgoing = group_by_source(word_graph.all_arcs)
    in_degrees = Counter(arc.target for arc in word_graph.all_arcs)
    stack = list(outgoing)
    while stack:
        node, arcs_by_label = stack.pop(), defaultdict(list)
        for arc in outgoing[node]:
            if isinstance(arc, WordArc):
                arcs_by_label[arc.word, arc.intent, arc.slot_update].append(arc)
        for group in (group for group in arcs_by_label.values() if len(group) > 1):
            merged = replace(group[0], target=next(unused_nodes), weight=max(arc.weight for arc in group))
            group_ids = set(map(id, group))
            outgoing[node] = [*(arc for arc in outgoing[node] if id(arc) not in group_ids), merged]
            for member in group:
                # A target with no other incoming arc is absorbed, so that the words after it can merge too.
                can_absorb = in_degrees[member.target] == 1 and member.target > END_NODE
                successors: list[AnyArc] = (
                    outgoing.pop(member.target) if can_absorb else [WordEpsilonArc(member.target, member.target)]
                )
                residual_weight = member.weight - merged.weight
                outgoing[merged.target] += [
                    replace(arc, source=merged.target, weight=arc.weight + residual_weight) for arc in successors
                ]
            stack.append(merged.target)
            in_degrees[merged.target] = 1
    all_arcs = [arc for arcs in outgoing.values() for arc in arcs]
    return replace(
        word_graph,
        arcs=[arc for arc in all_arcs if isinstance(arc, WordArc)],
        epsilon_arcs=[arc for arc in all_arcs if isinstance(arc, WordEpsilonArc)],
    )


def sort_epsilon_arcs(arcs: Sequence[WordEpsilonArc]) -> list[WordEpsilonArc]:
    """Return the epsilon `arcs` in an order in which a single pass computes the epsilon closure. Some may repeat.

    Raises graphlib.CycleError if they form a cycle that has no loop-back arc.
    """
    with suppress(CycleError):
        return _sort_topologically(arcs)
    # The body of a loop can be empty. A path without words gains nothing from a second loop-back, so one is enough.
    forward_arcs = _sort_topologically([arc for arc in arcs if not arc.is_loop_back])
    return [*forward_arcs, *(arc for arc in arcs if arc.is_loop_back), *forward_arcs]


def _sort_topologically(arcs: Sequence[WordEpsilonArc]) -> list[WordEpsilonArc]:
    """Return `arcs` with all those into a node before any out of it. Raises CycleError if that is impossible."""
    sorter: TopologicalSorter[int] = TopologicalSorter()
    for arc in arcs:
        sorter.add(arc.target, arc.source)
    ranks = {node: rank for rank, node in enumerate(sorter.static_order())}
    return sorted(arcs, key=lambda arc: ranks[arc.source])
