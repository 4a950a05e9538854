"""The wake word gate of a phrase model, for both backends. docs/decisions.md specifies its rules.

The gate spots wake words in parallel with the phrase search. Each opens a time window in which one phrase may start.
A step is one output of the encoder, and a chain is the left-to-right HMM of one pronunciation of a wake word.
"""

from harklet_core.decision import scale_confidence
from harklet_core.gate import BELOW_THRESHOLD_WAIT_STEPS
from harklet_simulator.reference.decoder import BACKPOINTER, PRUNED, SCORE, START_STEP, ViterbiDecoder
from harklet_simulator.reference.integers import wrap_to_int32
from harklet_simulator.reference.reference_run import EncodedSegment, ReferenceRun
from harklet_simulator.reference.reporter import convert_step_to_sample, report_event
from harklet_simulator.trace import NumericArray

MAX_GATE_SCORE_Q5 = 1 << 27
MAX_WINDOW_SAMPLES = 1 << 30
"""A window of this age is closed, before the C's 32-bit sample counter wraps around and makes it look recent."""


class WakeWordGate:
    """The gate during one speech segment. If the model has no gate, it admits every phrase.

    The attribute `scores` is a copy of the mixture scores `scores`, with the gate's mixtures limited to its ceiling.
    """

    def __init__(self, run: ReferenceRun, segment: EncodedSegment, scores: NumericArray) -> None:
        self._run, self._segment, self._gate, self.scores = run, segment, run.model.gate, scores.copy()
        self._candidate: NumericArray | None = None
        self._candidate_end_step = 0
        if gate := self._gate:
            self.scores[:, gate.first_mixture :] = scores[:, gate.first_mixture :].clip(max=gate.ceiling)
            self._decoder = ViterbiDecoder(gate.graph, scores.dtype)

    def decode_step(self, current_step: int) -> bool:
        """Decode `current_step`, and return whether the phrase search must restart.

        It must if a new best candidate is accepted, and either its score is at least 0 or no window is open.
        """
        if not self._gate:
            return False
        run, decoder, snapshot = self._run, self._decoder, self._segment.snapshots[current_step]
        decoder.start_path()
        state_scores = decoder.decode_step(self.scores[current_step])
        decoder.tokens[:, SCORE] = state_scores.clip(max=MAX_GATE_SCORE_Q5)
        if run.wake_word_end is not None:
            window_age = (snapshot.position - run.wake_word_end) % (1 << 32)
            run.wake_word_end = None if window_age >= MAX_WINDOW_SAMPLES else run.wake_word_end
        tokens = decoder.tokens[decoder.last_states]
        tokens = tokens[tokens[:, SCORE] > [chain.weight for chain in self._gate.chains]]
        if len(tokens) and (self._candidate is None or tokens[:, SCORE].max() > self._candidate[SCORE]):
            best = tokens[tokens[:, SCORE].argmax()]
            self._candidate, self._candidate_end_step = best, current_step + 1
            is_accepted = snapshot.settings.accepts_word(*self._get_word_and_confidence(best))
            return is_accepted and (best[SCORE] >= 0 or run.wake_word_end is None)
        candidate_age = current_step + 1 - self._candidate_end_step
        if self._candidate is not None and (self._candidate[SCORE] >= 0 or candidate_age >= BELOW_THRESHOLD_WAIT_STEPS):
            self.finalize_candidate(current_step)
        return False

    def finalize_candidate(self, current_step: int) -> None:
        """Report the pending wake word at `current_step` and open the window, if the caller's settings accept it."""
        if self._candidate is None:
            return
        run, segment = self._run, self._segment
        word_id, confidence = self._get_word_and_confidence(self._candidate)
        if segment.snapshots[current_step].settings.accepts_word(word_id, confidence):
            step_range = int(self._candidate[START_STEP]), self._candidate_end_step
            report_event(run, segment, current_step, word_id, confidence, step_range)
            run.wake_word_end = convert_step_to_sample(run, segment, current_step, self._candidate_end_step)
        self._candidate, self._decoder.tokens[:, SCORE] = None, PRUNED

    def admit_phrase(self, current_step: int, start_step: int) -> bool:
        """Close the window at `current_step`, and return whether a phrase that began at `start_step` was within it."""
        wake_word_end, self._run.wake_word_end = self._run.wake_word_end, None
        window_ms = self._segment.snapshots[current_step].settings.window_ms
        window_samples = window_ms * self._run.model.front_end.sample_rate // 1000
        start = convert_step_to_sample(self._run, self._segment, current_step, start_step)
        return not self._gate or (wake_word_end is not None and wrap_to_int32(start - wake_word_end) <= window_samples)

    def _get_word_and_confidence(self, token: NumericArray) -> tuple[int, int]:
        assert self._gate
        return self._gate.chains[int(token[BACKPOINTER])].word, scale_confidence(token[SCORE], self._gate.scale_q8)
