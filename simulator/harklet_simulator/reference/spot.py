"""Keyword spotting, the decision kind `spot`, for both backends. docs/decisions.md specifies its rules.

A chain is the left-to-right HMM of one pronunciation, with silence states at both ends. A step is one output of the
encoder.
"""

from dataclasses import dataclass

import numpy as np

from harklet_simulator.reference.decoder import BACKPOINTER, PRUNED, SCORE, ViterbiDecoder, is_active
from harklet_simulator.reference.features import score_mixtures
from harklet_simulator.reference.reference_run import EncodedSegment, ReferenceRun
from harklet_simulator.reference.reporter import record_steps, report_event
from harklet_simulator.trace import NumericArray

# Pruning is tighter in the first RAMP_STATES states of a chain, by 1 / RAMP_DIVISOR of the pruning threshold per state.
# These are copies of the C's empirical constants, which no script refits.
RAMP_DIVISOR, RAMP_STATES = 16, 11


@dataclass(frozen=True)
class _Detection:
    """A keyword hypothesis. Its steps exclude the leading and trailing silence."""

    word_id: int
    score: float
    start_step: int
    end_step: int


def decode_segment(run: ReferenceRun, segment: EncodedSegment) -> None:
    """Spot keywords in `segment`, and record the stages and the events in `run`.

    A path may start at any step. The best finished path is reported if no better one follows within a timeout.
    """
    scores = score_mixtures(run, segment.features, segment.frame_indices)
    if not run.runs_search:
        return
    spotter = _KeywordSpotter(run, segment, ViterbiDecoder(run.model.graph, scores.dtype))
    record_steps(run, segment, np.arange(len(scores)), [spotter.decode_step(row) for row in scores])
    if spotter.candidate:
        spotter.report_detection(spotter.candidate, len(scores))


class _KeywordSpotter:
    """The search over one speech segment.

    `candidate` is the best finished path that is not yet reported. `join_steps` is the maximum gap between keywords
    spoken with no silence, or 0 if they need silence. `_previous_detection` is the latest detection above its
    threshold. If it is unreported, it is reported when another follows within that gap.
    """

    def __init__(self, run: ReferenceRun, segment: EncodedSegment, decoder: ViterbiDecoder) -> None:
        self._run, self._segment, self._decoder, self._decision = run, segment, decoder, run.model.decision
        self._short_timeout, self._long_timeout = self._decision.get_wait_steps(run.model.encoder.step_ms)
        self._join_steps = run.model.join_steps
        self._leading_silence = np.repeat([chain.leading_silence for chain in decoder.chains], decoder.chain_lengths)
        trailing_silence = np.array([chain.trailing_silence for chain in decoder.chains], np.int64)
        self._last_speech_states = decoder.last_states - trailing_silence
        state_offsets = np.arange(len(decoder.tokens)) - np.repeat(decoder.first_states, decoder.chain_lengths)
        threshold = self._decision.pruning_threshold
        ramp = threshold // RAMP_DIVISOR * np.maximum(0, RAMP_STATES - state_offsets)
        self._min_scores = ramp - threshold if threshold else None
        self.candidate: _Detection | None = None
        self._previous_detection: _Detection | None = None
        self._candidate_step, self._is_previous_unreported = 0, False
        decoder.fill_leading_silence()

    def decode_step(self, scores: NumericArray) -> NumericArray:
        """Decode one row of mixture scores, and return the state scores that the C traces for this step."""
        decoder, current_step = self._decoder, self._decoder.step
        decoder.start_path()
        decoder.decode_step(scores, self._min_scores)
        decoder.tokens[decoder.compute_ages(decoder.tokens) >= self._decision.max_steps, SCORE] = PRUNED
        state_scores, finished = decoder.tokens[:, SCORE].copy(), decoder.nodes[-1]
        if is_active(finished[SCORE]) and (not self.candidate or finished[SCORE] > self.candidate.score):
            self.candidate = self._create_detection(finished, includes_trailing_silence=True)
            self._candidate_step = decoder.step
        elif self.candidate:
            timeout_steps = self._short_timeout if self._is_above_threshold(self.candidate) else self._long_timeout
            if decoder.step - self._candidate_step >= timeout_steps:
                self.report_detection(self.candidate, current_step)
        if self._join_steps:
            self._join_keywords()
        return state_scores

    def report_detection(self, detection: _Detection, current_step: int) -> None:
        """Report `detection` at `current_step`, and discard every hypothesis that overlaps it."""
        self._prune_by_start(-np.inf, detection.end_step)
        if self.candidate and (self.candidate is detection or self.candidate.start_step < detection.end_step):
            self.candidate = None
        if self._previous_detection and self._previous_detection.start_step < detection.end_step:
            self._is_previous_unreported = False
        confidence = self._decision.compute_confidence(detection.score, detection.word_id)
        step_range = detection.start_step, detection.end_step
        report_event(self._run, self._segment, current_step, detection.word_id, confidence, step_range)

    def _join_keywords(self) -> None:
        """Within `join_steps` of the previous detection, start a token in each chain's last leading-silence state."""
        decoder = self._decoder
        tokens = decoder.tokens[self._last_speech_states]
        active_tokens = tokens[is_active(tokens[:, SCORE])]
        detections = [self._create_detection(token, includes_trailing_silence=False) for token in active_tokens]
        if best := max(filter(self._is_above_threshold, detections), key=lambda item: item.score, default=None):
            self._update_previous_detection(best)
        if self.candidate and self._candidate_step == decoder.step and self._is_above_threshold(self.candidate):
            self._update_previous_detection(self.candidate)
        if self._previous_detection and decoder.step - self._previous_detection.end_step <= self._join_steps:
            for chain_index, chain in enumerate(decoder.chains):
                state = decoder.first_states[chain_index] + chain.leading_silence - 1
                score = chain.weight - chain.states[chain.leading_silence - 1].forward
                if chain.leading_silence and score > decoder.tokens[state, SCORE]:
                    decoder.tokens[state] = score, decoder.step - chain.leading_silence, chain_index

    def _update_previous_detection(self, detection: _Detection) -> None:
        """Make `detection` the previous one, if it follows that, or overlaps it with a higher score."""
        previous = self._previous_detection
        if previous and detection.start_step >= previous.end_step:
            if self._is_previous_unreported and detection.start_step - previous.end_step <= self._join_steps:
                self.report_detection(previous, self._decoder.step - 1)
        elif previous:
            if not self._is_previous_unreported or detection.score <= previous.score:
                return
            self._prune_by_start(previous.end_step, detection.end_step)
        self._previous_detection, self._is_previous_unreported = detection, True

    def _prune_by_start(self, first_step: float, end_step: int) -> None:
        """Prune the tokens that started in [first_step, end_step). With `join_steps`, leading silence doesn't count."""
        decoder = self._decoder
        starts = decoder.step - decoder.compute_ages(decoder.tokens) + self._leading_silence * bool(self._join_steps)
        decoder.tokens[(first_step <= starts) & (starts < end_step), SCORE] = PRUNED

    def _create_detection(self, token: NumericArray, includes_trailing_silence: bool) -> _Detection:
        chain, step = self._decoder.chains[int(token[BACKPOINTER])], self._decoder.step
        start_step = step - int(self._decoder.compute_ages(token)) + chain.leading_silence
        end_step = step - includes_trailing_silence * chain.trailing_silence
        return _Detection(chain.word, token[SCORE].item(), start_step, end_step)

    def _is_above_threshold(self, detection: _Detection) -> bool:
        return detection.score >= self._decision.thresholds[detection.word_id]
