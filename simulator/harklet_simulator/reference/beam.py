"""The beam search over a phrase grammar, for both backends.

Unlike the C, it updates every state at each step and never reuses a backtrace record. It only counts the records that
the C would hold, so that both run out of them at the same step.

A chain is the left-to-right HMM of one pronunciation, or of silence. A step is one output of the encoder.
"""

from dataclasses import dataclass

import numpy as np

from harklet_core.decision import Beam
from harklet_core.graph import NO_TAG, NO_WORD, Graph
from harklet_simulator.reference.decoder import (
    BACKPOINTER,
    NO_BACKPOINTER,
    PRUNED,
    SCORE,
    START_STEP,
    ViterbiDecoder,
    is_active,
)
from harklet_simulator.trace import NumericArray

HISTOGRAM_BINS = 32
"""Histogram pruning ranks tokens by which of these bins of the beam they fall in, and then by state index."""
MAX_ARC_SCORE_Q5 = 1 << 27
"""Scores saturate at this value after an epsilon arc."""


@dataclass(frozen=True, eq=False)
class BacktraceRecord:
    """A word on a path, with its start and end step and the path's score at its end. A tag has no `chain_index`."""

    previous_index: int
    chain_index: int | None
    tag: int
    step_range: tuple[int, int]
    score: float


class BeamDecoder(ViterbiDecoder):
    """The search for one phrase of `graph` that starts at `step`, within the limits of `beam`."""

    def __init__(self, graph: Graph, beam: Beam, dtype: np.dtype[np.generic], step: int) -> None:
        super().__init__(graph, dtype, step)
        self._epsilon_arcs, self._beam = graph.epsilon_arcs, beam
        self._bin_width = next(1 << bits for bits in range(16) if HISTOGRAM_BINS << bits >= beam.width)
        self._state_word_ids = np.repeat(self._word_ids, self.chain_lengths)
        self._records: list[BacktraceRecord] = []
        self._best_score, self._free_record_count = 0, beam.max_records
        self.start_path()
        self._follow_epsilon_arcs()

    def search_step(self, scores: NumericArray) -> tuple[list[BacktraceRecord], int | None]:
        """Decode one row of mixture scores.

        Returns the words of the best token and, if that token is in a silence chain, the mixture of its state.
        """
        entering = self._compute_entering_tokens()
        entering[:, START_STEP] = self.step
        entering[entering[:, SCORE] <= self._best_score - self._beam.width, SCORE] = PRUNED
        self._update_states(entering, scores)
        self.step += 1
        best_state = self.tokens[:, SCORE].argmax()
        if not is_active(self.tokens[best_state, SCORE]):
            self._clear_nodes()
            return [], None
        self._best_score = self.tokens[best_state, SCORE]
        best_words = self._backtrace_words(self.tokens[best_state])
        self._prune_tokens()
        for node, chain_index in sorted(self._update_nodes().items()):
            if self._word_ids[chain_index] != NO_WORD and not self._add_record(self.nodes[node], chain_index, NO_TAG):
                self.nodes[node, SCORE] = PRUNED
        self._follow_epsilon_arcs()
        return best_words, self._mixtures[best_state] if self._state_word_ids[best_state] == NO_WORD else None

    def is_phrase_complete(self, best_words: list[BacktraceRecord], margin: int) -> bool:
        """Return whether the final node has a token with `best_words`, or one within `margin` of the best score."""
        final_token = self.nodes[-1]
        if not is_active(final_token[SCORE]):
            return False
        return bool(final_token[SCORE] > self._best_score - margin) or self._backtrace_words(final_token) == best_words

    def backtrace_records(self, backpointer: float) -> list[BacktraceRecord]:
        """Return the words and tags of the path that ends at the record `backpointer`, oldest first."""
        records = []
        while backpointer != NO_BACKPOINTER:
            records.append(self._records[int(backpointer)])
            backpointer = records[-1].previous_index
        return records[::-1]

    def _backtrace_words(self, token: NumericArray) -> list[BacktraceRecord]:
        return [record for record in self.backtrace_records(token[BACKPOINTER]) if record.chain_index is not None]

    def _prune_tokens(self) -> None:
        """Apply the beam and the limit on active states, and count the records that no surviving token reaches."""
        deficits = self._best_score - self.tokens[:, SCORE]
        in_beam = np.flatnonzero(deficits < self._beam.width)
        ranking = np.argsort(deficits[in_beam] // self._bin_width, kind="stable")
        survivors = in_beam[ranking][: self._beam.max_active_states]
        is_pruned = np.ones(len(deficits), bool)
        is_pruned[survivors] = False
        self.tokens[is_pruned, SCORE] = PRUNED
        backpointers = set(self.tokens[survivors, BACKPOINTER].tolist())
        used_records = {record for backpointer in backpointers for record in self.backtrace_records(backpointer)}
        self._free_record_count = self._beam.max_records - len(used_records)

    def _add_record(self, token: NumericArray, chain_index: int | None, tag: int) -> bool:
        """Append a word or a tag to the path of `token`. Return False if no record is free."""
        if not self._free_record_count:
            return False
        step_range = int(token[START_STEP]), self.step
        self._records.append(BacktraceRecord(int(token[BACKPOINTER]), chain_index, tag, step_range, token[SCORE]))
        token[BACKPOINTER] = len(self._records) - 1
        self._free_record_count -= 1
        return True

    def _follow_epsilon_arcs(self) -> None:
        for arc in self._epsilon_arcs:
            score = min(self.nodes.item(arc.source, SCORE) + arc.weight, MAX_ARC_SCORE_Q5)
            if score > self.nodes.item(arc.target, SCORE) and is_active(np.asarray(score)):
                token = self.nodes[arc.source].copy()
                token[SCORE] = score
                if arc.tag == NO_TAG or self._add_record(token, None, arc.tag):
                    self.nodes[arc.target] = token
