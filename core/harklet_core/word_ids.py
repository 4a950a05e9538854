"""Stable IDs for words, tags, intents, slots and values, so that a firmware's constants remain valid for a new model.

The public API calls these IDs "numbers". A vacant ID has an empty name. Tags, intents, slots and their text values
come from a grammar. A chain is the HMM of one pronunciation, and the gate is a phrase model's wake-word detector.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from harklet_core.errors import require
from harklet_core.graph import MAX_TAGS, NO_TAG, NO_WORD, Chain
from harklet_core.model import MAX_WORDS, VACANT, Model
from harklet_core.semantics import (
    EMPTY_SEMANTICS,
    FIRST_TEXT,
    MAX_INTENTS,
    MAX_NUMBER,
    MAX_SLOTS,
    MAX_TEXTS,
    NO_INTENT,
    NO_SLOT,
    SemanticAction,
    Semantics,
)

MAX_COUNTS = {"word": MAX_WORDS, "tag": MAX_TAGS, "intent": MAX_INTENTS, "slot": MAX_SLOTS, "value": MAX_TEXTS}
"""The kinds of name that have IDs, and the maximum count of each."""

type Names = Mapping[str, Sequence[str]]
"""For each kind, the names indexed by ID."""


def get_names(model: Model) -> dict[str, tuple[str, ...]]:
    """Return, for each kind in MAX_COUNTS, the names of `model` indexed by ID."""
    semantics = model.meanings or EMPTY_SEMANTICS
    names = model.words, model.graph.tags, semantics.intents, semantics.slots, semantics.texts
    return dict(zip(MAX_COUNTS, names, strict=True))


def get_numbers(model: Model) -> dict[str, dict[str, int]]:
    """Return the ID of each name of `model`, by kind: "word", "tag", "intent", "slot" and "value".

    IDs start at 0, and a value's constant in C is KWS_FIRST_VALUE plus its ID. If a kind's last ID is
    vacant, the empty name reserves it. A kind with no names has an empty table.
    """
    return {
        kind: {name: index for index, name in enumerate(names) if name or (index == len(names) - 1 and any(names))}
        for kind, names in get_names(model).items()
    }


def apply_numbers(model: Model, numbers: Mapping[str, Mapping[str, int]]) -> Model:
    """Return a copy of `model` in which each name has its ID in `numbers`, a table as from `get_numbers`.

    The ID of a name that `model` lacks remains vacant, and names that the table lacks follow its highest ID.
    Raises HarkletError for an unknown kind, a negative or repeated ID, or more IDs than a kind can have.
    """
    for kind in numbers:
        require(kind in MAX_COUNTS, f"the kinds of numbers are {', '.join(MAX_COUNTS)}, got {kind!r}")
    old = get_names(model)
    new = {kind: _assign_ids(kind, names, numbers.get(kind, {})) for kind, names in old.items()}
    word_ids = {NO_WORD: NO_WORD} | _map_ids(old["word"], new["word"])
    words = new["word"] or (VACANT,)
    decision = replace(model.decision, thresholds=_permute(model.decision.thresholds, word_ids, len(words), 0))

    def renumber_chains(chains: Sequence[Chain]) -> tuple[Chain, ...]:
        return tuple(replace(chain, word=word_ids[chain.word]) for chain in chains)

    graph, semantics = replace(model.graph, chains=renumber_chains(model.graph.chains)), None
    if model.task == "phrases":
        tag_ids = {NO_TAG: NO_TAG} | _map_ids(old["tag"], new["tag"])
        arcs = tuple(replace(arc, tag=tag_ids[arc.tag]) for arc in graph.epsilon_arcs)
        graph = replace(graph, epsilon_arcs=arcs, tags=new["tag"])
        semantics = model.meanings and _renumber_semantics(model.meanings, old, new)
        require(
            new["value"][: len(old["value"])] == old["value"] or not _has_summed_texts(model),
            "this model's values can't be renumbered, since an earlier Harklet stored them as sums: train it again",
        )
    gate = model.gate and replace(model.gate, chains=renumber_chains(model.gate.chains))
    return replace(model, words=words, graph=graph, decision=decision, meanings=semantics, gate=gate)


def numbered_like(model: Model, old: Model) -> Model:
    """Return a copy of `model` in which each word, tag, intent, slot and value has its ID in `old`."""
    return apply_numbers(model, get_numbers(old))


def _assign_ids(kind: str, names: Sequence[str], table: Mapping[str, int]) -> tuple[str, ...]:
    """Return `names` at their IDs in `table`, followed by those that it lacks."""
    max_count, present, names_by_id = MAX_COUNTS[kind], set(names), dict[int, str]()
    for name, name_id in table.items():
        require(
            isinstance(name_id, int) and 0 <= name_id < max_count,
            f"the number of {kind} {name!r} must be 0 to {max_count - 1}, got {name_id!r}",
        )
        require(
            name_id not in names_by_id,
            f"the {kind}s {names_by_id.get(name_id)!r} and {name!r} both have the ID {name_id}",
        )
        names_by_id[name_id] = name if name in present else VACANT
    pinned = [names_by_id.get(index, VACANT) for index in range(max(names_by_id, default=-1) + 1)]
    assigned = (*pinned, *(name for name in names if name and name not in table))
    require(
        len(assigned) <= max_count,
        f"keeping the old IDs needs {len(assigned):,} {kind}s with the vacant ones, above {max_count:,}",
    )
    return assigned


def _map_ids(old_names: Sequence[str], new_names: Sequence[str]) -> dict[int, int]:
    """Return the new ID for each old ID that is not vacant."""
    new_ids = {name: index for index, name in enumerate(new_names)}
    return {index: new_ids[name] for index, name in enumerate(old_names) if name}


def _permute[T](items: Sequence[T], new_indices: Mapping[int, int], count: int, default: T) -> tuple[T, ...]:
    """Return `count` items: each of `items` at its index in `new_indices`, and `default` elsewhere."""
    moved = {new_indices[index]: item for index, item in enumerate(items) if index in new_indices}
    return tuple(moved.get(index, default) for index in range(count))


def _renumber_semantics(semantics: Semantics, old: Names, new: Names) -> Semantics:
    """Return `semantics` with its IDs changed from those of the names `old` to those of `new`."""
    intent_ids = {NO_INTENT: NO_INTENT} | _map_ids(old["intent"], new["intent"])
    slot_ids = {NO_SLOT: NO_SLOT} | _map_ids(old["slot"], new["slot"])
    text_ids = _map_ids(old["value"], new["value"])
    values = {FIRST_TEXT + old_id: FIRST_TEXT + new_id for old_id, new_id in text_ids.items()}

    def renumber_action(action: SemanticAction) -> SemanticAction:
        value = values.get(action.value, action.value)
        return replace(action, intent=intent_ids[action.intent], slot=slot_ids[action.slot], value=value)

    tag_ids = _map_ids(old["tag"], new["tag"])
    return replace(
        semantics,
        intents=tuple(new["intent"]),
        slots=tuple(new["slot"]),
        texts=tuple(new["value"]),
        chain_actions=tuple(map(renumber_action, semantics.chain_actions)),
        tag_actions=_permute(
            [*map(renumber_action, semantics.tag_actions)], tag_ids, len(new["tag"]), SemanticAction()
        ),
        scales=_permute(semantics.scales, slot_ids, len(new["slot"]), 1),
    )


def _has_summed_texts(model: Model) -> bool:
    """Return whether a path adds to a text value, or sums to one. Only older model files have such paths."""
    semantics, graph = model.meanings or EMPTY_SEMANTICS, model.graph
    tag_actions = dict(enumerate(semantics.tag_actions))
    edge_actions = (
        *semantics.chain_actions,
        *(tag_actions.get(arc.tag, SemanticAction()) for arc in graph.epsilon_arcs),
    )
    outgoing, pending = defaultdict(list), []
    for edge, action in zip(graph.edges, edge_actions, strict=True):
        outgoing[edge.source].append((edge.target, action))
        if action.is_additive and abs(action.value) > MAX_NUMBER:
            return True
        if action.value >= FIRST_TEXT:
            pending.append((edge.target, action.slot))
    visited = set(pending)  # Each pair is a node, and a slot that can hold a text there.
    while pending:
        node, slot = pending.pop()
        for target, action in outgoing[node]:
            if action.slot == slot and action.is_additive and action.value:
                return True
            if (action.slot != slot or action.is_additive) and (target, slot) not in visited:
                visited.add((target, slot))
                pending.append((target, slot))
    return False
