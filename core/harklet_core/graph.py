"""The decoding graph: left-to-right HMMs ("chains") and epsilon arcs between nodes.

Weights are log-probabilities in units of 1 / SCORE_UNIT nat, and fit 16 bits. A step is one output of the encoder.
A tag is a grammar's label for a part of a phrase, as in JSGF.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from harklet_core.errors import HarkletError, require_range

LOG_ZERO = -32768
"""The weight of a transition that doesn't exist."""
NO_WORD = NO_TAG = -1

MAX_STATES = 30000
MAX_EPSILON_ARCS = 30000
MAX_TAGS = 256
MAX_LABEL_LENGTH = 200
MAX_SILENCE_STATES = 16
ENROLLED_WORD_STATES, ENROLLED_SILENCE_STATES = 7, 3
"""The state counts of a word that was enrolled on the device, and of the silence on each side of it."""


def validate_names(kind: str, names: Sequence[str], max_count: int) -> None:
    """Raise HarkletError unless `names` are at most `max_count` distinct labels of up to MAX_LABEL_LENGTH characters.

    `kind` is the plural noun for the message, such as "tags". Empty names mark vacant IDs, and may repeat.
    """
    if len(names) > max_count:
        raise HarkletError(f"a model has at most {max_count:,} {kind}, got {len(names):,}")
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise HarkletError(f"{kind} must be distinct, got {name[:40]!r} {count} times")
        if len(name) > MAX_LABEL_LENGTH or "\0" in name:
            raise HarkletError(
                f"{kind} must have at most {MAX_LABEL_LENGTH} characters and no NUL, got {name[:40]!r} ({len(name)})"
            )


@dataclass(frozen=True)
class State:
    """An HMM state: the index of its `mixture` among the model's GMMs, and its transition weights.

    `self_loop` repeats the state, `forward` moves to the next one, and `skip` bypasses this state.
    """

    mixture: int
    self_loop: int
    forward: int
    skip: int = LOG_ZERO


@dataclass(frozen=True)
class Chain:
    """A left-to-right HMM from node `source` to node `target`, which costs `weight` to enter.

    `word` is its word ID, or NO_WORD for silence. For keyword spotting, the first `leading_silence` and the last
    `trailing_silence` of `states` model the silence around the word. An event's times exclude one step for each.
    """

    source: int
    target: int
    word: int
    weight: int
    states: tuple[State, ...]
    leading_silence: int = 0
    trailing_silence: int = 0

    def __post_init__(self) -> None:
        require_range("chain.leading_silence", self.leading_silence, 0, MAX_SILENCE_STATES)
        require_range("chain.trailing_silence", self.trailing_silence, 0, MAX_SILENCE_STATES)
        min_count = max(1, self.leading_silence + self.trailing_silence)
        if len(self.states) < min_count:
            raise HarkletError(f"chain.states must hold at least {min_count} states, got {len(self.states)}")
        skippable = [index for index, state in enumerate(self.states) if state.skip != LOG_ZERO]
        word_indices = range(self.leading_silence, len(self.states) - self.trailing_silence)
        if any(second == first + 1 for first, second in pairwise(skippable)):
            raise HarkletError(f"adjacent states of a chain can't both be skippable, got the indices {skippable[:8]}")
        if any(index not in word_indices for index in skippable):
            raise HarkletError(f"silence states of a chain can't be skippable, got the indices {skippable[:8]}")

    @property
    def is_enrolled(self) -> bool:
        """Whether this keyword's chain comes from enrollment, which always gives it a weight. Training gives none."""
        return bool(self.weight) and len(self.states) == ENROLLED_WORD_STATES + 2 * ENROLLED_SILENCE_STATES


@dataclass(frozen=True)
class EpsilonArc:
    """A transition from node `source` to node `target` that consumes no step. It attaches `tag` to the last word."""

    source: int
    target: int
    weight: int
    tag: int = NO_TAG


@dataclass(frozen=True)
class Graph:
    """A graph whose paths start at node 0 and end at the last node.

    After each step, tokens follow each of `epsilon_arcs` once, in order. `tags` holds the name of each tag ID.
    """

    chains: tuple[Chain, ...]
    epsilon_arcs: tuple[EpsilonArc, ...] = ()
    tags: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        states = self.states
        require_range("the state count of the graph", len(states), 0, MAX_STATES)
        require_range("the epsilon arc count of the graph", len(self.epsilon_arcs), 0, MAX_EPSILON_ARCS)
        validate_names("tags", self.tags, MAX_TAGS)
        for arc in self.epsilon_arcs:
            require_range("the tag ID of an epsilon arc", arc.tag, NO_TAG, len(self.tags) - 1)
        nodes = [node for edge in self.edges for node in (edge.source, edge.target)]
        for node in set(nodes):
            require_range("a node index of the graph", node, 0, min(len(nodes), 65534))
        weights = {weight for state in states for weight in (state.self_loop, state.forward, state.skip)}
        for weight in weights | {edge.weight for edge in self.edges}:
            require_range("a weight of the graph", weight, LOG_ZERO, 32767)

    @property
    def edges(self) -> tuple[Chain | EpsilonArc, ...]:
        """The chains, followed by the epsilon arcs."""
        return self.chains + self.epsilon_arcs

    @property
    def states(self) -> list[State]:
        """The states of all chains, in order."""
        return [state for chain in self.chains for state in chain.states]

    @property
    def node_count(self) -> int:
        """The highest node index plus 1, or 2 for a graph with no edges."""
        return 1 + max((max(edge.source, edge.target) for edge in self.edges), default=1)
