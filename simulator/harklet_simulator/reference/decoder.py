"""Viterbi decoding by token passing, for both backends. A graph's chains are left-to-right HMMs between its nodes."""

import numpy as np

from harklet_core.arrays import Ints
from harklet_core.graph import LOG_ZERO, NO_WORD, Graph
from harklet_simulator.trace import NumericArray

PRUNED = -(1 << 30)
"""The score of a state or a node that holds no token."""
SCORE, START_STEP, BACKPOINTER = range(3)
"""The columns of a token array. A backpointer is the chain of the token's word or, in a phrase, its backtrace entry."""
NO_BACKPOINTER = -1


def is_active(scores: NumericArray) -> NumericArray:
    """Return whether each of `scores` belongs to a token, and not to a pruned state with a few weights added."""
    return scores > PRUNED // 2


class ViterbiDecoder:
    """The best token in each state (`tokens`) and at each node (`nodes`) of `graph`.

    Scores have the type `dtype`. `step` is the index of the next encoder output (step) to decode.
    """

    def __init__(self, graph: Graph, dtype: np.dtype[np.generic], step: int = 0) -> None:
        self.step, self.chains = step, graph.chains
        states = [(state.mixture, state.self_loop, state.forward, state.skip) for state in graph.states]
        self._mixtures, self._self_loops, forwards, skips = np.array(states, np.int64).reshape(-1, 4).T
        chains = [(chain.source, chain.word, chain.weight, len(chain.states)) for chain in graph.chains]
        self._sources, self._word_ids, self._weights, self.chain_lengths = np.array(chains, np.int64).reshape(-1, 4).T
        self.last_states = np.cumsum(self.chain_lengths) - 1
        self.first_states = self.last_states + 1 - self.chain_lengths
        self._word_chains = np.flatnonzero(self._word_ids != NO_WORD)
        self._previous_states = np.arange(len(states)) - 1
        self._arrival_weights, self._exit_weights = forwards[self._previous_states], forwards[self.last_states]
        self._skippable_states = np.setdiff1d(np.flatnonzero(skips != LOG_ZERO), self.last_states)
        self._skip_weights = skips[self._skippable_states]
        self._pruned_token = np.array([PRUNED, 0, NO_BACKPOINTER], dtype)
        self.tokens: NumericArray = np.tile(self._pruned_token, (len(states), 1))
        self.nodes: NumericArray = np.tile(self._pruned_token, (graph.node_count, 1))

    def start_path(self) -> None:
        """Put a new token with a score of 0 at the start node."""
        self.nodes[0] = 0, 0, NO_BACKPOINTER

    def fill_leading_silence(self) -> None:
        """Put a token in each leading-silence state, as if it had entered its chain before step 0."""
        for chain_index, chain in enumerate(self.chains):
            for offset in range(chain.leading_silence):
                self.tokens[self.first_states[chain_index] + offset] = chain.weight, -1 - offset, chain_index

    def decode_step(self, scores: NumericArray, min_scores: Ints | None = None) -> NumericArray:
        """Advance all tokens by one step with the mixture scores `scores`, and return the new score of each state.

        A token below its state's entry of `min_scores` is pruned. A tie goes to the self-loop, and to the first chain.
        """
        entering = self._compute_entering_tokens()
        entering[self._word_chains, BACKPOINTER], entering[self._word_chains, START_STEP] = self._word_chains, self.step
        self._update_states(entering, scores)
        state_scores = self.tokens[:, SCORE]
        if min_scores is not None:
            state_scores[state_scores < min_scores] = PRUNED
        self._update_nodes()
        self.step += 1
        return state_scores.copy()

    def compute_ages(self, tokens: NumericArray) -> NumericArray:
        """Return the steps since each of `tokens` entered its word, modulo 2**16 as in the C."""
        return (self.step - tokens[..., START_STEP].astype(np.int64)) % (1 << 16)

    def _compute_entering_tokens(self) -> NumericArray:
        """Return, for each chain, the token at its source node with the chain's weight added."""
        entering = self.nodes.take(self._sources, axis=0)
        entering[:, SCORE] += self._weights
        return entering

    def _update_states(self, entering: NumericArray, scores: NumericArray) -> None:
        """Keep the best of the self-loop, forward and skip transitions into each state, and add its mixture's score."""
        arriving = self.tokens.take(self._previous_states, axis=0)
        arriving[:, SCORE] += self._arrival_weights
        arriving[self.first_states] = entering
        if len(self._skippable_states):
            skipping, skip_targets = arriving.take(self._skippable_states, axis=0), self._skippable_states + 1
            skipping[:, SCORE] += self._skip_weights
            is_better = skipping[:, SCORE] > arriving[skip_targets, SCORE]
            arriving[skip_targets[is_better]] = skipping[is_better]

        self.tokens[:, SCORE] += self._self_loops
        self.tokens = np.where((arriving[:, SCORE] > self.tokens[:, SCORE])[:, None], arriving, self.tokens)
        best_scores = self.tokens[:, SCORE]
        self.tokens[:, SCORE] = np.where(is_active(best_scores), best_scores + scores[self._mixtures], PRUNED)

    def _update_nodes(self) -> dict[int, int]:
        """Move the best token that exits a chain to each node. Return that chain's index by node index."""
        exiting, best_chains = self.tokens.take(self.last_states, axis=0), {}
        exiting[:, SCORE] += self._exit_weights
        self._clear_nodes()
        for chain_index in is_active(exiting[:, SCORE]).nonzero()[0].tolist():
            node = self.chains[chain_index].target
            if exiting[chain_index, SCORE] > self.nodes[node, SCORE]:
                self.nodes[node], best_chains[node] = exiting[chain_index], chain_index
        return best_chains

    def _clear_nodes(self) -> None:
        self.nodes[:] = self._pruned_token
