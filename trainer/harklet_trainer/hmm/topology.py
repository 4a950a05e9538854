"""The HMM of one utterance's transcript, as arrays for alignment."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from harklet_core.arrays import Floats, Ints
from harklet_core.graph import LOG_ZERO, State
from harklet_core.head import SCORE_UNIT

IN_SILENCE = -1
"""The word index of a silence state."""
_START = -1
"""The source of the arcs into the initial states."""

type Pronunciations = Sequence[Sequence[State]]
"""The state sequence of each pronunciation of one word."""
type _Exits = list[tuple[int, int]]
"""Arcs that have no target yet: the source state and the fixed-point weight of each."""


@dataclass(frozen=True, eq=False)
class Topology:
    """An HMM. Arc i leads from state `sources[i]` to `targets[i]`, with a log-probability of `weights[i]` nats."""

    mixtures: Ints
    """The mixture by which each state emits."""
    word_indices: Ints
    """For each state, the index of its word in the transcript, or IN_SILENCE."""
    sources: Ints
    targets: Ints
    weights: Floats
    initial: Ints
    """The states in which a path may begin."""
    final: Ints
    """The states in which a path may end."""

    @classmethod
    def from_words(cls, words: Sequence[Pronunciations], silence: State | int | None = None) -> Topology:
        """Return the HMM of the sequence `words`, with each word's pronunciations in parallel.

        With `silence`, which is a state or a mixture, an optional silence precedes, separates and follows the words.
        """
        silence_state = silence if silence is None or isinstance(silence, State) else State(silence, 0, 0)
        states: list[tuple[int, int]] = []
        arcs: list[tuple[int, int, int]] = []

        def add_state(state: State, word_index: int, incoming: _Exits) -> _Exits:
            index = len(states)
            states.append((state.mixture, word_index))
            self_loop = [(index, state.self_loop)] if state.self_loop != LOG_ZERO else []
            arcs.extend((source, index, weight) for source, weight in (*self_loop, *incoming))
            return [(index, state.forward)]

        def add_optional_silence(incoming: _Exits) -> _Exits:
            return incoming + add_state(silence_state, IN_SILENCE, incoming) if silence_state else incoming

        exits = add_optional_silence([(_START, 0)])
        for word_index, pronunciations in enumerate(words):
            word_exits = []
            for pronunciation in pronunciations:
                incoming = exits
                for position, state in enumerate(pronunciation, 1):
                    can_skip = state.skip != LOG_ZERO and position < len(pronunciation)
                    skips = [(source, weight + state.skip) for source, weight in incoming] if can_skip else []
                    incoming = add_state(state, word_index, incoming) + skips
                word_exits += incoming
            exits = add_optional_silence(word_exits)
        sources, targets, weights = np.array(arcs).T
        mixtures, word_indices = np.array(states).T.copy()
        is_inner = sources != _START
        return cls(
            mixtures,
            word_indices,
            sources[is_inner],
            targets[is_inner],
            weights[is_inner] / SCORE_UNIT,
            initial=targets[~is_inner],
            final=np.array([state for state, _ in exits]),
        )

    @classmethod
    def from_mixtures(cls, mixtures: Sequence[int], silence: int | None = None) -> Topology:
        """Return a left-to-right HMM over `mixtures`, whose arcs have weight 0. `silence` is as in `from_words`."""
        return cls.from_words([[[State(mixture, 0, 0) for mixture in mixtures]]], silence)

    def with_self_loops(self, probabilities: Floats) -> Topology:
        """Return a copy whose arc weights follow from each mixture's self-loop probability in `probabilities`."""
        by_arc = probabilities[self.mixtures[self.sources]]
        return replace(self, weights=np.log(np.where(self.sources == self.targets, by_arc, 1 - by_arc)))
