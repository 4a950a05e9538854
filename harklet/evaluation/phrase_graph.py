"""The phrases of a grammar or a model as texts: parsing a text to its intent and slots, and sampling texts."""

import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from numpy.random import Generator

from harklet_core.data.labels import extract_letters, remove_prefix
from harklet_core.events import Event, SlotValue
from harklet_core.graph import NO_WORD
from harklet_core.model import Model
from harklet_core.semantics import FIRST_TEXT, NO_INTENT, NO_SLOT, SemanticAction
from harklet_core.text import UNSPACED_CHARACTERS
from harklet_trainer.graph.word_graph import (
    END_NODE,
    START_NODE,
    AnyArc,
    SlotUpdate,
    WordArc,
    WordEpsilonArc,
    WordGraph,
    group_by_source,
)
lazy from harklet_trainer.text.numbers import spell_number

MAX_SAMPLED_ARCS = 40
"""After this number of arcs, a sampled path leaves any loop by the shortest way."""
MAX_ENUMERATED_ARCS = 200
_SPACE_IN_UNSPACED_TEXT = re.compile(rf"(?<=[{UNSPACED_CHARACTERS}]) (?=[{UNSPACED_CHARACTERS}])")

type _SlotState = frozenset[tuple[str, int]]


@dataclass(frozen=True)
class IntentResult:
    """What a phrase tells the firmware to do: its `intent` and its filled `slots`. None stands for unknown slots."""

    intent: str
    slots: dict[str, SlotValue] | None = field(default_factory=dict, hash=False)

    def __str__(self) -> str:
        slots = ", ".join(f"{slot}={value}" for slot, value in sorted((self.slots or {}).items()))
        return f"{self.intent}({slots})" if slots else self.intent


@dataclass(frozen=True)
class SampledPhrase:
    """The `words` of one phrase and its `result`. `slot_spans` has the range of indices of each slot's words."""

    words: tuple[str, ...]
    result: IntentResult
    slot_spans: dict[str, range]


class PhraseGraph:
    """The phrases of `word_graph`, which must follow one of `wake_words` if there are any.

    `language` is the tag of the language in which numerals are spelt.
    """

    def __init__(self, word_graph: WordGraph, wake_words: Sequence[str] = (), language: str = "en") -> None:
        self.wake_words, self.language, self._graph = wake_words, language, word_graph
        self.intents = list(dict.fromkeys(arc.intent for arc in word_graph.arcs if arc.intent))
        self._outgoing = group_by_source(word_graph.all_arcs)
        self._letters = {word: extract_letters(word) for word in {arc.word for arc in word_graph.arcs}}

    @classmethod
    def from_model(cls, model: Model, language: str | None = None) -> PhraseGraph:
        """Return the phrases of `model`. In a model of commands, each word is an intent.

        By default, `language` is the one that the model's metadata names, or else English.
        """
        language = language or str(model.notes.get("language", "en"))
        if model.task != "phrases":
            arcs = [WordArc(START_NODE, END_NODE, 0, word, "", word) for word in model.labels]
            return cls(WordGraph("", arcs, []), (), language)
        return cls(_build_word_graph(model), [model.words[word_id] for word_id in model.wake], language)

    def parse_phrase(self, text: str) -> IntentResult | None:
        """Return the result of the phrase `text`, which has no wake word, or None if the graph lacks that phrase.

        Letter case, punctuation and spaces are ignored, and a numeral matches its words.
        """
        return self._parse_letters(extract_letters(text)) or (
            self._parse_letters(extract_letters(self._spell_numerals(text))) if re.search(r"\d", text) else None
        )

    def parse_transcript(self, text: str) -> IntentResult | None:
        """Return the result that a recording with the label `text` should give, or None if it should give none.

        The label is a transcript, including any wake word, or else the name of an intent.
        """
        remainders = [remove_prefix(text, word) for word in self.wake_words] or [text]
        if result := next(filter(None, map(self.parse_phrase, filter(None, remainders))), None):
            return result
        return IntentResult(text, None) if text in self.intents else None

    def iterate_texts(self) -> Iterator[str]:
        """Yield the text of each distinct phrase. Paths of more than MAX_ENUMERATED_ARCS are omitted."""
        stack, visited = [(START_NODE, tuple[str, ...](), 0)], set()
        while stack:
            node, words, arc_count = stack.pop()
            if (node, words) not in visited and arc_count <= MAX_ENUMERATED_ARCS:
                visited.add((node, words))
                if node == END_NODE and words:
                    yield join_phrase_words(words)
                for arc in reversed(self._outgoing[node]):
                    stack.append((arc.target, (*words, arc.word) if isinstance(arc, WordArc) else words, arc_count + 1))

    def sample_phrases(self, intent: str, count: int, rng: Generator) -> list[SampledPhrase]:
        """Return `count` phrases of `intent`. Each takes the arcs that were used least, so that they cover the most."""
        outgoing = group_by_source(
            arc for arc in self._graph.all_arcs if not isinstance(arc, WordArc) or arc.intent in (None, intent)
        )
        distances = _compute_distances_to_end(outgoing, intent)
        use_counts, phrases = Counter[int](), []
        for _ in range(count):
            path, state = list[AnyArc](), (START_NODE, False)
            while state != (END_NODE, True):
                options = [(arc, _advance_state(state, arc, intent)) for arc in outgoing[state[0]]]
                options = [(arc, next_state) for arc, next_state in options if next_state in distances]
                is_too_long = len(path) >= MAX_SAMPLED_ARCS
                costs = [distances[next_state] if is_too_long else use_counts[id(arc)] for arc, next_state in options]
                arc, state = options[int((costs + rng.random(len(costs))).argmin())]
                use_counts[id(arc)] += 1
                path.append(arc)
            phrases.append(self._build_phrase(path, intent))
        return phrases

    def _build_phrase(self, path: Sequence[AnyArc], intent: str) -> SampledPhrase:
        words, slots, spans = list[str](), frozenset[tuple[str, int]](), dict[str, range]()
        for arc in path:
            slots = self._update_slots(slots, arc)
            if isinstance(arc, WordArc):
                if update := arc.slot_update:
                    start = spans[update.slot].start if update.is_additive and update.slot in spans else len(words)
                    spans[update.slot] = range(start, len(words) + 1)
                words.append(arc.word.strip())
        return SampledPhrase(tuple(words), self._decode_result(intent, slots), spans)

    def _parse_letters(self, letters: str) -> IntentResult | None:
        stack, visited = [(START_NODE, 0, "", frozenset[tuple[str, int]]())], set()
        while stack:
            node, offset, intent, slots = stack.pop()
            if node == END_NODE and offset == len(letters) and intent:
                return self._decode_result(intent, slots)
            if (node, offset, intent) not in visited:
                visited.add((node, offset, intent))
                for arc in self._outgoing[node]:
                    word, arc_intent = (self._letters[arc.word], arc.intent) if isinstance(arc, WordArc) else ("", None)
                    if letters.startswith(word, offset):
                        next_slots = self._update_slots(slots, arc)
                        stack.append((arc.target, offset + len(word), arc_intent or intent, next_slots))
        return None

    def _spell_numerals(self, text: str) -> str:
        def spell_numeral(match: re.Match[str]) -> str:
            return " ".join(spell_number(Decimal(match[0]), self.language)[0])

        return re.sub(r"(?:(?<!\w)-)?[0-9]{1,9}(?:\.[0-9]{1,3})?", spell_numeral, text)

    def _update_slots(self, slots: _SlotState, arc: AnyArc) -> _SlotState:
        update = arc.slot_update if isinstance(arc, WordArc) else self._graph.tag_slot_updates.get(arc.tag or "")
        if not update:
            return slots
        values = dict(slots)
        values[update.slot] = update.value + (values.get(update.slot, 0) if update.is_additive else 0)
        return frozenset(values.items())

    def _decode_result(self, intent: str, slots: _SlotState) -> IntentResult:
        def decode_value(slot: str, value: int) -> SlotValue:
            if value >= FIRST_TEXT:
                return self._graph.text_values[value - FIRST_TEXT]
            return value / scale if (scale := self._graph.slot_scales.get(slot, 1)) != 1 else value

        return IntentResult(intent, {slot: decode_value(slot, value) for slot, value in sorted(slots)})


def join_phrase_words(words: Sequence[str]) -> str:
    """Return `words` as one text, with no spaces in scripts that have none."""
    return _SPACE_IN_UNSPACED_TEXT.sub("", " ".join(word.strip() for word in words))


def select_actions(model: Model, events: Sequence[Event]) -> list[tuple[IntentResult, int]]:
    """Return the result and the confidence of each of `events` that firmware acts on: each intent, or each command."""
    if model.task != "phrases":
        return [(IntentResult(event.word), event.confidence) for event in events]
    return [
        (IntentResult(event.intent, event.slots), event.confidence)
        for event in events
        if event.ends_phrase and event.intent
    ]


def _advance_state(state: tuple[int, bool], arc: AnyArc, intent: str) -> tuple[int, bool]:
    """Return the node after `arc`, and whether the path has then had a word of `intent`."""
    return arc.target, state[1] or (isinstance(arc, WordArc) and arc.intent == intent)


def _compute_distances_to_end(outgoing: dict[int, list[AnyArc]], intent: str) -> dict[tuple[int, bool], int]:
    """Return the number of arcs from each state of `_advance_state` to the end of a phrase of `intent`."""
    predecessors: dict[tuple[int, bool], list[tuple[int, bool]]] = {}
    for state in ((node, has_word) for node in outgoing for has_word in (False, True)):
        for arc in outgoing[state[0]]:
            predecessors.setdefault(_advance_state(state, arc, intent), []).append(state)
    distances = {(END_NODE, True): 0}
    queue = deque(distances)
    while queue:
        for previous in predecessors.get(state := queue.popleft(), ()):
            if previous not in distances:
                distances[previous] = distances[state] + 1
                queue.append(previous)
    return distances


def _build_word_graph(model: Model) -> WordGraph:
    """Return the words and semantic actions of the decoding graph of the phrase model `model`."""
    graph, semantics = model.graph, model.meanings
    if not semantics:
        return WordGraph("", [], [])

    def convert_node(node: int) -> int:
        return START_NODE if node == 0 else END_NODE if node == graph.node_count - 1 else node + 1

    def convert_update(action: SemanticAction) -> SlotUpdate | None:
        if action.slot == NO_SLOT:
            return None
        return SlotUpdate(semantics.slots[action.slot], action.value, action.is_additive)

    arcs = dict.fromkeys(  # A word has a chain for each pronunciation.
        WordArc(
            convert_node(chain.source),
            convert_node(chain.target),
            0,
            model.words[chain.word],
            "",
            None if action.intent == NO_INTENT else semantics.intents[action.intent],
            convert_update(action),
        )
        for chain, action in zip(graph.chains, semantics.chain_actions, strict=True)
        if chain.word != NO_WORD
    )
    epsilon_arcs = dict.fromkeys(
        WordEpsilonArc(convert_node(arc.source), convert_node(arc.target), tag=str(arc.tag))
        for arc in graph.epsilon_arcs
    )
    updates = {
        str(tag): update for tag, action in enumerate(semantics.tag_actions) if (update := convert_update(action))
    }
    scales = {slot: semantics.get_scale(index) for index, slot in enumerate(semantics.slots)}
    return WordGraph("", list(arcs), list(epsilon_arcs), updates, semantics.texts, scales)
