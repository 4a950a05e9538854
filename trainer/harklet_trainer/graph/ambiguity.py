"""Detection of ambiguity in a grammar: one phrase with two intents, or with two sets of slot values."""

import re
from collections import defaultdict, deque
from collections.abc import Collection
from dataclasses import replace
from decimal import Decimal
from functools import cache
from itertools import count
from typing import NamedTuple

from harklet_core.errors import HarkletError
from harklet_core.semantics import FIRST_TEXT
from harklet_core.text import tokenize_text
from harklet_trainer.graph.word_graph import END_NODE, START_NODE, SlotUpdate, WordArc, WordGraph, group_by_source
from harklet_trainer.text.numbers import parse_number, spell_number

MAX_SEARCH_STEPS = 500_000
"""The search is exponential for some contrived grammars. It checks the shortest phrases first, and stops here."""


class _Path(NamedTuple):
    """The `node` at which a path ends, and the intent and slot values that it has set. `slots` is sorted by name."""

    node: int
    intent: str | None = None
    slots: tuple[tuple[str, int], ...] = ()

    def advance(self, node: int, intent: str | None, update: SlotUpdate | None) -> _Path:
        """Return this path extended by an arc to `node` that has `intent` and `update`."""
        if update is None:
            return _Path(node, intent or self.intent, self.slots)
        slots = dict(self.slots)
        slots[update.slot] = update.value + (slots.get(update.slot, 0) if update.is_additive else 0)
        return _Path(node, intent or self.intent, tuple(sorted(slots.items())))


_PathSet = dict[_Path, str]
"""All paths of one sequence of words, each with the source location of its last word."""


def require_unambiguous(word_graph: WordGraph, language: str) -> None:
    """Raise HarkletError, naming both source locations, if a phrase of `word_graph` has two semantic results.

    Phrases are equal if their tokens are, ignoring letter case, with numerals spelt as words of `language`. The search
    is a breadth-first subset construction, on paths that carry their intent and slot values.
    """
    has_slots = word_graph.tag_slot_updates or any(arc.slot_update for arc in word_graph.arcs)
    if len({arc.intent for arc in word_graph.arcs}) == 1 and not has_slots:
        return
    token_arcs = group_by_source(_split_into_tokens(word_graph, language))
    epsilon_arcs, step_counter = group_by_source(word_graph.epsilon_arcs), count()

    def add_epsilon_closure(paths: _PathSet) -> _PathSet:
        """Add to `paths` their extensions by epsilon arcs, and return it."""
        stack = list(paths)
        while stack and next(step_counter) < MAX_SEARCH_STEPS:
            path = stack.pop()
            for arc in epsilon_arcs[path.node]:
                extended = path.advance(arc.target, None, word_graph.tag_slot_updates.get(arc.tag or ""))
                if extended not in paths:
                    paths[extended] = paths[path]
                    stack.append(extended)
        return paths

    queue, visited = deque([("", add_epsilon_closure({_Path(START_NODE): ""}))]), _VisitedStates()
    while queue and next(step_counter) < MAX_SEARCH_STEPS:
        phrase, paths = queue.popleft()
        paths_by_token: dict[str, _PathSet] = defaultdict(dict)
        for path in paths:
            for arc in token_arcs[path.node]:
                extended = path.advance(arc.target, arc.intent, arc.slot_update)
                paths_by_token[arc.word].setdefault(extended, arc.source_location)
        for token, next_paths in paths_by_token.items():
            next_phrase = f"{phrase} {token}".lstrip()
            add_epsilon_closure(next_paths)
            complete_paths = [(path, location) for path, location in next_paths.items() if path.node == END_NODE]
            if len(complete_paths) > 1:
                raise HarkletError(_describe_conflict(word_graph, next_phrase, complete_paths[:2]))
            if visited.add_state(next_paths):
                queue.append((next_phrase, next_paths))


def _split_into_tokens(word_graph: WordGraph, language: str) -> list[WordArc]:
    """Return the word arcs split into one arc for each token, so that the quoted "lights on" equals the two words."""

    @cache
    def tokenize_word(word: str) -> list[str]:
        tokens: list[str] = []
        for token in tokenize_text(word, split_compounds=True):
            value = parse_number(token, language) if re.fullmatch(r"(?!0[0-9])[-0-9.,]+", token) else None
            tokens += [token] if value is None else spell_number(value, language)[0]
        return [token.casefold() for token in tokens] or [word]

    unused_nodes, token_arcs = count(-1, -1), []
    for arc in word_graph.arcs:
        source, tokens = arc.source, tokenize_word(arc.word)
        for index, token in enumerate(tokens):
            target = arc.target if index == len(tokens) - 1 else next(unused_nodes)
            update = None if index else arc.slot_update
            token_arcs.append(replace(arc, source=source, target=target, word=token, slot_update=update))
            source = target
    return token_arcs


class _VisitedStates:
    """The path sets that were searched, keyed by their nodes and intents and the differences between their slot values.

    Absolute slot values are not in the key, so that a range's thousands of numbers map to a few states. But a later tag
    could repeat the one value that a state was visited with, so a state is visited with two values of each slot.
    """

    def __init__(self) -> None:
        self._states: dict[frozenset[object], tuple[dict[str, int], set[str]]] = {}
        """By key: each slot's minimum on the first visit, and the slots that have had a second minimum since."""

    def add_state(self, paths: Collection[_Path]) -> bool:
        """Record the state `paths`, and return whether it must be searched."""
        values = defaultdict(list)
        for path in paths:
            for slot, value in path.slots:
                values[slot].append(value)
        minima = {slot: min(slot_values) for slot, slot_values in values.items()}
        differing_slots = {slot for slot, minimum in minima.items() if values[slot] != [minimum] * len(paths)}
        key = frozenset(
            (
                path.node,
                path.intent,
                *((slot, value - minima[slot]) for slot, value in path.slots if slot in differing_slots),
            )
            for path in paths
        )
        first_minima, varied_slots = self._states.setdefault(key, (minima, set()))
        newly_varied_slots = {slot for slot, _ in first_minima.items() ^ minima.items()} - varied_slots
        varied_slots |= newly_varied_slots
        return first_minima is minima or bool(newly_varied_slots)


def _describe_conflict(word_graph: WordGraph, phrase: str, paths: list[tuple[_Path, str]]) -> str:
    """Return the error message for the two complete `paths` of `phrase`, the earlier source line first."""

    def format_value(slot: str, value: int) -> object:
        if value >= FIRST_TEXT:
            return word_graph.text_values[value - FIRST_TEXT]
        return Decimal(value) / word_graph.slot_scales.get(slot, 1)

    def format_result(path: _Path) -> str:
        return f"{path.intent}({', '.join(f'{slot}={format_value(slot, value)}' for slot, value in path.slots)})"

    (first, first_location), (second, second_location) = sorted(paths, key=lambda pair: (len(pair[1]), pair[1]))
    return (
        f"{first_location}: '{phrase[:200]}' is ambiguous: {format_result(first)} here, and "
        f"{format_result(second)} at {second_location}. Only one could be recognized, so change or remove the other"
    )
