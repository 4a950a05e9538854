"""Conversion of a word graph to what the decoder runs: HMM state chains, semantic actions and search settings.

A chain is the left-to-right HMM of one pronunciation, between two nodes. A semantic action sets a phrase's intent, or
updates one of its slots, which are named values such as a temperature.
"""

from collections.abc import Callable, Iterable, Sequence

from harklet_core.decision import MAX_PHRASE_CHAIN, MAX_STEPS, Beam, Decision
from harklet_core.errors import require
from harklet_core.graph import LOG_ZERO, MAX_EPSILON_ARCS, MAX_STATES, NO_TAG, NO_WORD, Chain, EpsilonArc, Graph, State
from harklet_core.head import SCORE_UNIT
from harklet_core.model import MAX_WORDS
from harklet_core.semantics import NO_INTENT, SemanticAction, Semantics
from harklet_trainer.graph.word_graph import END_NODE, START_NODE, SlotUpdate, WordGraph

MAX_PHRASE_MS = 20_000
MAX_ARC_WEIGHT = 32767
"""The device stores a weight as an int16."""

# The following settings were chosen by hand. No script refits them.
MAX_BACKPOINTERS_PER_PATH, BACKPOINTERS_PER_WORD = 100, 2
BEAM_NATS = 48
"""The decoder prunes a token whose log likelihood is this far below the best."""
LANGUAGE_MODEL_SCALE = 0.5
"""The factor on the word graph's log probabilities. It is below 1 because a word has few acoustic scores to balance
them: one every 40 ms."""


def check_graph_size(word_graph: WordGraph, get_state_counts: Callable[[str], Sequence[int]]) -> None:
    """Raise HarkletError, with the source location, if the state graph of `word_graph` would exceed a device limit.

    `get_state_counts(word)` returns the number of HMM states in each pronunciation of the word.
    """
    word_state_count, words, silence_nodes = 0, set(), {START_NODE}
    for arc in word_graph.arcs:
        state_counts, location = get_state_counts(arc.word), arc.source_location
        word_state_count += sum(state_counts)
        words.add(arc.word)
        silence_nodes.add(arc.target)
        require(
            max(state_counts) <= MAX_PHRASE_CHAIN,
            f"{location}: a word has at most {MAX_PHRASE_CHAIN} states, and '{arc.word}' has {max(state_counts)}",
        )
        require(len(words) <= MAX_WORDS, f"{location}: the graph passes the limit of {MAX_WORDS:,} words")
        require(
            word_state_count + len(silence_nodes) <= MAX_STATES,
            f"{location}: the graph passes the limit of {MAX_STATES:,} states",
        )
    require(
        len(word_graph.epsilon_arcs) < MAX_EPSILON_ARCS,
        f"{word_graph.name}: the graph passes the limit of {MAX_EPSILON_ARCS:,} epsilon arcs",
    )


def compile_state_graph(
    word_graph: WordGraph,
    get_state_sequences: Callable[[str], Sequence[tuple[State, ...]]],
    silence_mixture: int,
    compute_word_weight: Callable[[int], float],
    silence_weight: float = 0,
) -> tuple[tuple[str, ...], Graph]:
    """Return the sorted words of `word_graph`, and the decoder's graph, in which a word's ID is its index there.

    The graph's first chains are the optional silences: one at the start, and one at each node where a word ends. Then
    each word arc in turn has one chain for each pronunciation.

    get_state_sequences: returns the HMM states of each pronunciation of a word.
    silence_mixture: the index of the GMM that scores silence.
    compute_word_weight: returns the log weight, in nats, for entering a word, given its state count.
    silence_weight: the log weight, in nats, for entering the silence after a word.
    """
    word_ids = _assign_ids(arc.word for arc in word_graph.arcs)
    tag_ids = _assign_ids(arc.tag for arc in word_graph.epsilon_arcs if arc.tag is not None)
    inner_nodes = {node for arc in word_graph.all_arcs for node in (arc.source, arc.target)} - {START_NODE, END_NODE}
    node_ids = {node: index for index, node in enumerate([START_NODE, *sorted(inner_nodes), END_NODE])}

    silence_weights = {node_ids[arc.target]: _quantize_weight(0, silence_weight) for arc in word_graph.arcs}
    silence_weights[node_ids[START_NODE]] = 0
    silence_states = (State(silence_mixture, 0, 0),)
    chains = [Chain(node, node, NO_WORD, weight, silence_states) for node, weight in sorted(silence_weights.items())]
    for arc in word_graph.arcs:
        for states in get_state_sequences(arc.word):
            weight = _quantize_weight(arc.weight, compute_word_weight(len(states)))
            chains.append(Chain(node_ids[arc.source], node_ids[arc.target], word_ids[arc.word], weight, states))
    epsilon_arcs = tuple(
        EpsilonArc(
            node_ids[arc.source],
            node_ids[arc.target],
            _quantize_weight(arc.weight),
            NO_TAG if arc.tag is None else tag_ids[arc.tag],
        )
        for arc in word_graph.epsilon_arcs
    )
    return tuple(word_ids), Graph(tuple(chains), epsilon_arcs, tuple(tag_ids))


def build_semantics(
    word_graph: WordGraph, count_pronunciations: Callable[[str], int], graph: Graph
) -> Semantics | None:
    """Return the semantic action of each chain and tag of `graph`, or None if `word_graph` has no intents.

    `graph` is the result of `compile_state_graph` for `word_graph`, and `count_pronunciations(word)` returns the number
    of chains that each arc of the word has in it.
    """
    intent_ids = _assign_ids(arc.intent for arc in word_graph.arcs if arc.intent)
    if not intent_ids:
        return None
    tag_updates = [word_graph.tag_slot_updates.get(tag) for tag in graph.tags]
    updates = [*tag_updates, *(arc.slot_update for arc in word_graph.arcs)]
    slot_ids = _assign_ids(update.slot for update in updates if update)

    def build_action(intent: str | None, update: SlotUpdate | None) -> SemanticAction:
        intent_id = intent_ids[intent] if intent else NO_INTENT
        if update is None:
            return SemanticAction(intent_id)
        return SemanticAction(intent_id, slot_ids[update.slot], update.value, update.is_additive)

    word_actions = [
        build_action(arc.intent, arc.slot_update)
        for arc in word_graph.arcs
        for _ in range(count_pronunciations(arc.word))
    ]
    silence_actions = [SemanticAction()] * (len(graph.chains) - len(word_actions))
    return Semantics(
        tuple(intent_ids),
        tuple(slot_ids),
        tuple(word_graph.text_values),
        (*silence_actions, *word_actions),
        tuple(build_action(None, update) for update in tag_updates),
        tuple(word_graph.slot_scales.get(slot, 1) for slot in slot_ids),
    )


def build_phrase_decision(
    graph: Graph,
    word_count: int,
    step_ms: int,
    max_active_states: int,
    pause_ms: int,
    max_phrase_words: int | None = None,
) -> Decision:
    """Return the settings of the beam search over `graph`, with a threshold of 0 for each of its `word_count` words.

    step_ms: the interval between the encoder's outputs.
    max_active_states: the limit of histogram pruning.
    pause_ms: the silence that ends a phrase.
    max_phrase_words: the length of the longest phrase, or None if there is no bound. Competing paths can differ in
        more words if phrases are longer, and then need more backpointers.
    """
    history_count = MAX_BACKPOINTERS_PER_PATH
    if max_phrase_words:
        history_count = min(history_count, BACKPOINTERS_PER_WORD * max_phrase_words)
    if graph.tags:  # A tag on every word doubles the backpointers of a path.
        history_count *= 2
    new_count_per_step = min(graph.node_count + len(graph.tags), max_active_states)
    beam = Beam(SCORE_UNIT * BEAM_NATS, max_active_states, history_count + new_count_per_step)
    return Decision("phrase", (0,) * word_count, min(MAX_STEPS, MAX_PHRASE_MS // step_ms), pause_ms, beam=beam)


def _assign_ids(names: Iterable[str]) -> dict[str, int]:
    """Return the index of each distinct name in sorted order."""
    return {name: index for index, name in enumerate(sorted(set(names)))}


def _quantize_weight(log_probability: float, offset_nats: float = 0) -> int:
    """Return a word graph's `log_probability`, scaled, plus `offset_nats`, in the device's score units."""
    weight = round(SCORE_UNIT * (LANGUAGE_MODEL_SCALE * log_probability + offset_nats))
    return max(LOG_ZERO, min(MAX_ARC_WEIGHT, weight))
