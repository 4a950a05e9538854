"""The phrases of a slot or a range as a minimal acyclic graph. The slot updates along a path give its value.

A slot is a named value of a phrase: in `<0..20> {level=}`, the spoken number sets the slot "level".
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import NamedTuple

from harklet_core.semantics import FIRST_TEXT
from harklet_trainer.graph.word_graph import SlotUpdate, WordArc, WordEpsilonArc


class SlotPhrase(NamedTuple):
    """The `words` that express `value`, with the natural log probability `weight`.

    is_inferred: no tag or range states the value, so it is the words themselves, or the number that they spell.
    """

    words: tuple[str, ...]
    weight: float
    value: Decimal | str
    is_inferred: bool = False


@dataclass
class _TrieNode:
    """One prefix of the phrases.

    phrase: the phrase that ends here, or None.
    weight: the weight of the likeliest phrase with this prefix.
    value: the slot's encoded value after this prefix. It is that of `phrase`, so that no update is needed where a
        phrase ends, or else the smallest number among the children.
    """

    children: dict[str, _TrieNode] = field(default_factory=dict)
    phrase: SlotPhrase | None = None
    weight: float = 0
    value: int | None = None


def build_phrase_graph(
    phrases: Sequence[SlotPhrase],
    placeholder: WordArc,
    unused_nodes: Iterator[int],
    slot: str | None = None,
    encode_value: Callable[[Decimal | str], int] = lambda value: 0,
    *,
    is_additive: bool = False,
) -> tuple[list[WordArc], list[WordEpsilonArc]]:
    """Return the word arcs and epsilon arcs that replace the arc `placeholder` and accept exactly the `phrases`.

    If there is a `slot`, each path sets it to `encode_value` of its phrase's value, or adds that if `is_additive`.
    A number accumulates word by word, so that the same arcs for "one" to "nine" follow "twenty" and "thirty". A text
    is always set by one update, so that text IDs can be reassigned. New nodes are drawn from `unused_nodes`.
    """
    # The last word of "twenty five hundred" adds a different amount after each of 90 prefixes. That would prevent
    # merging their suffixes, so such phrases get a separate trie.
    magnitudes = {phrase.words: abs(phrase.value) for phrase in phrases if isinstance(phrase.value, Decimal)}
    groups: dict[bool, list[SlotPhrase]] = defaultdict(list)
    for phrase in phrases:
        multiplier = magnitudes.get(phrase.words[:-1], 0)
        groups[multiplier > 10 and magnitudes.get(phrase.words, 0) >= 100 * multiplier].append(phrase)
    graphs = [
        _build_minimal_trie(group, placeholder, unused_nodes, slot, encode_value, is_additive)
        for group in groups.values()
    ]
    return [arc for arcs, _ in graphs for arc in arcs], [arc for _, epsilon_arcs in graphs for arc in epsilon_arcs]


def _build_minimal_trie(
    phrases: Sequence[SlotPhrase],
    placeholder: WordArc,
    unused_nodes: Iterator[int],
    slot: str | None,
    encode_value: Callable[[Decimal | str], int],
    is_additive: bool,
) -> tuple[list[WordArc], list[WordEpsilonArc]]:
    """Return the arcs of the trie of `phrases`, with weights pushed toward the root.

    Nodes are merged if their suffixes have equal words, weights and slot updates.
    """
    root = _TrieNode(weight=-placeholder.weight, value=0 if is_additive else None)
    for phrase in phrases:
        prefix = root
        for word in phrase.words:
            prefix = prefix.children.setdefault(word, _TrieNode())
        prefix.phrase = prefix.phrase or phrase
    arcs: list[WordArc] = []
    epsilon_arcs: list[WordEpsilonArc] = []
    nodes_by_signature: dict[object, int] = {((), 0): placeholder.target}

    def add_subtree(prefix: _TrieNode) -> int:
        """Add the arcs below `prefix`, unless an equivalent node has them, and return its node in the word graph."""
        children = sorted(prefix.children.items())
        targets = [add_subtree(child) for _, child in children]
        if prefix is not root:
            prefix.weight = max(part.weight for part in (prefix.phrase, *prefix.children.values()) if part)
            numbers = (child.value for _, child in children if child.value is not None and child.value < FIRST_TEXT)
            prefix.value = encode_value(prefix.phrase.value) if prefix.phrase else min(numbers, default=None)
        transitions = tuple(
            (word, target, round(child.weight - prefix.weight, 6), _make_slot_update(slot, prefix.value, child.value))
            for (word, child), target in zip(children, targets, strict=True)
        )
        final_weight = round(prefix.phrase.weight - prefix.weight, 6) if prefix.phrase else None
        signature = transitions, final_weight
        if prefix is not root and signature in nodes_by_signature:
            return nodes_by_signature[signature]
        node = nodes_by_signature[signature] = placeholder.source if prefix is root else next(unused_nodes)
        for word, target, weight, update in transitions:
            arcs.append(replace(placeholder, source=node, target=target, weight=weight, word=word, slot_update=update))
        if final_weight is not None:
            epsilon_arcs.append(WordEpsilonArc(node, placeholder.target, final_weight))
        return node

    add_subtree(root)
    return arcs, epsilon_arcs


def _make_slot_update(slot: str | None, previous_value: int | None, value: int | None) -> SlotUpdate | None:
    """Return the update that changes `slot` from `previous_value` to `value`, or None if none is needed."""
    if slot is None or value is None or value == previous_value:
        return None
    if previous_value is None or max(previous_value, value) >= FIRST_TEXT:
        return SlotUpdate(slot, value)
    return SlotUpdate(slot, value - previous_value, is_additive=True)
