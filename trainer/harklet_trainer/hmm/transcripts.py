"""Forced alignment of a transcript with the states of a trained model.

A chain is the left-to-right HMM of one pronunciation, and a step is one output of the encoder in time. A gate is the
wake-word detector that runs before a phrase model.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from harklet_core.arrays import Floats, Ints
from harklet_core.data.labels import normalize_label
from harklet_core.graph import LOG_ZERO, NO_WORD, Chain, State
from harklet_core.head import BACKGROUND, SCORE_UNIT
from harklet_core.model import Model
from harklet_trainer.hmm.aligner import FLOAT_LOG_ZERO, find_best_path
from harklet_trainer.hmm.topology import IN_SILENCE, Topology
from harklet_trainer.text.lexicon import split_transcript


class TranscriptAligner:
    """Aligns transcripts, using the pronunciations in the graph of `model`. `silence_mixture` is that of its silence.

    `scores` are in nats, with a row for each step and a column for each of the model's mixtures.
    """

    def __init__(self, model: Model) -> None:
        self._pronunciations: dict[int, list[tuple[State, ...]]] = defaultdict(list)
        chains = model.graph.chains + (model.gate.chains if model.gate else ())
        for word_id, states in dict.fromkeys((chain.word, chain.states) for chain in chains):
            self._pronunciations[word_id].append(states)

        self.silence_mixture = BACKGROUND
        self._silence_state = State(BACKGROUND, 0, 0) if model.decision.kind != "utterance" else None
        if silence_chains := self._pronunciations.pop(NO_WORD, None):
            # A silence chain returns to its source node, so its forward transition acts as a second self-loop.
            state = silence_chains[0][0]
            self.silence_mixture = state.mixture
            self._silence_state = replace(state, self_loop=max(state.self_loop, state.forward))
        self._edge_silence_mixtures = [
            state.mixture
            for chain in model.graph.chains
            for index, state in enumerate(chain.states)
            if not chain.leading_silence <= index < len(chain.states) - chain.trailing_silence
        ]

        self._has_phrases = model.task == "phrases"
        self._word_ids = {
            normalize_label(word): word_id
            for word_id, word in enumerate(model.words)
            if word_id in self._pronunciations
        }

    def get_word_ids(self, text: str) -> tuple[int, ...]:
        """Return the word IDs of the transcript `text`, or an empty tuple if any of its words is out of vocabulary."""
        words = split_transcript(text, self._word_ids) if self._has_phrases else [normalize_label(text)]
        return tuple(self._word_ids[word] for word in words) if all(word in self._word_ids for word in words) else ()

    def build_topology(self, word_ids: tuple[int, ...]) -> Topology:
        """Return the HMM of the sequence `word_ids`, with optional silence if the model has any."""
        return Topology.from_words([self._pronunciations[word_id] for word_id in word_ids], self._silence_state)

    def align_text(self, text: str, scores: Floats) -> tuple[Ints, Ints]:
        """Return the mixture at each step of the best path for `text`, and the index in `text` of each step's word.

        The index is IN_SILENCE between words, and in a keyword's leading and trailing silence states. Both arrays are
        empty if `scores` has too few steps for the words.
        """
        topology = self.build_topology(self.get_word_ids(text))
        path, _ = find_best_path(topology, np.asarray(scores))
        mixtures = topology.mixtures[path]
        is_edge_silence = np.isin(mixtures, self._edge_silence_mixtures)
        return mixtures, np.where(is_edge_silence, IN_SILENCE, topology.word_indices[path])

    def align_chain(self, chain: Chain, scores: Floats) -> tuple[Ints, Ints, float]:
        """Return the decoder's best path through `chain`: its steps, the chain's state at each, and its score in nats.

        The decoder includes the weights of a path's first and last transitions. To match it, `scores` is padded with a
        step at each end that only a sentinel state can emit. It also gets a step of no cost for each leading silence
        state, since that silence may have begun before the speech segment.
        """
        padding, sentinel_mixture = 1 + chain.leading_silence, scores.shape[1]
        padded = np.pad(scores, ((padding, 1), (0, 1)))
        padded[1:-1, sentinel_mixture] = padded[[0, -1], :sentinel_mixture] = FLOAT_LOG_ZERO
        for state in chain.states[: chain.leading_silence]:
            padded[1 : padding - 1, state.mixture] = -state.forward / SCORE_UNIT
        sentinel_word = [[State(sentinel_mixture, LOG_ZERO, 0)]]
        topology = Topology.from_words([sentinel_word, [chain.states], sentinel_word], self._silence_state)
        path, total = find_best_path(topology, padded)
        is_chain_state, path = topology.word_indices == 1, path[padding:-1]
        steps = np.flatnonzero(is_chain_state[path])
        return steps, path[steps] - is_chain_state.argmax(), total + chain.weight / SCORE_UNIT
