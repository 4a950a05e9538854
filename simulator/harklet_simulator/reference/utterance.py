"""Whole-utterance classification, the decision kind `utterance`, for both backends. docs/decisions.md specifies it.

A step is one output of the encoder, and a chain is the left-to-right HMM of one pronunciation.
"""

import numpy as np

from harklet_core.graph import NO_WORD
from harklet_simulator.reference.decoder import BACKPOINTER, NO_BACKPOINTER, SCORE, ViterbiDecoder, is_active
from harklet_simulator.reference.features import score_mixtures
from harklet_simulator.reference.reference_run import EncodedSegment, ReferenceRun
from harklet_simulator.reference.reporter import record_steps, report_event
from harklet_simulator.trace import NumericArray


def decode_segment(run: ReferenceRun, segment: EncodedSegment) -> None:
    """Classify each `max_steps` steps of `segment` by its mean log-likelihood ratio, and record it in `run`."""
    model, decision, step_count = run.model, run.model.decision, len(segment.features)
    normalization = model.front_end.normalization
    for first_step in range(0, step_count, decision.max_steps):
        current_step = min(first_step + decision.max_steps - 1, step_count)
        features = segment.features[first_step : current_step + 1]
        active_offsets = np.flatnonzero(segment.is_active[first_step : current_step + 1])
        speech_length = int(active_offsets[-1]) + 1 + model.encoder.lag if len(active_offsets) else 0
        can_report = speech_length > 0 and (segment.is_complete or current_step < step_count)
        if normalization != "level":
            if not can_report:
                continue
            start, end = _find_trim_bounds(run, features[:speech_length, 0], segment.frame_indices[first_step])
            features = run.backend.apply_cmvn(features[start:end], normalization == "mean_variance")
            first_step += start

        steps = first_step + (active_offsets if decision.active_steps_only else np.arange(len(features)))
        if not len(steps):
            continue
        scores = score_mixtures(run, features[steps - first_step], segment.frame_indices[steps])
        if not run.runs_search:
            continue
        decoder, state_scores = ViterbiDecoder(model.graph, scores.dtype), []
        decoder.start_path()
        for decoder.step, row in zip(steps.tolist(), scores, strict=True):
            state_scores.append(decoder.decode_step(row))
        record_steps(run, segment, steps, state_scores)
        best, decoder.step = decoder.nodes[-1], first_step + len(features)
        min_steps, _ = decision.get_wait_steps(model.encoder.step_ms)
        if can_report and is_active(best[SCORE]) and best[BACKPOINTER] != NO_BACKPOINTER and len(scores) >= min_steps:
            word_id = model.graph.chains[int(best[BACKPOINTER])].word
            competitor_mean = _divide_toward_zero(_find_competitor_score(decoder, word_id), len(scores))
            competitor_penalty = competitor_mean * decision.competitor_weight_q8 // 256
            score = _divide_toward_zero(best[SCORE], len(scores)) - competitor_penalty
            step_range = decoder.step - int(decoder.compute_ages(best)), min(first_step + speech_length, decoder.step)
            report_event(run, segment, current_step, word_id, decision.compute_confidence(score, word_id), step_range)


def _divide_toward_zero(dividend: float, divisor: int) -> int:
    return int(np.sign(dividend) * (abs(dividend) // divisor))


def _find_competitor_score(decoder: ViterbiDecoder, word_id: int) -> float:
    """Return the best score in the last state of any word other than `word_id`, or 0 if none is active."""
    scores = decoder.tokens[decoder.last_states, SCORE]
    is_other_word = np.array([chain.word not in (word_id, NO_WORD) for chain in decoder.chains])
    competitor_scores = scores[is_other_word & is_active(scores)]
    return float(competitor_scores.max()) if len(competitor_scores) else 0


def _find_trim_bounds(run: ReferenceRun, c0: NumericArray, frame_index: int) -> list[int]:
    """Return the first and one past the last index at which `c0` is within `trim_range_q5` of its peak."""
    near_peak = np.flatnonzero(c0 >= c0.max() - run.model.front_end.trackers.trim_range_q5)
    bounds: list[int] = run.record_rows("trim", np.array([[near_peak[0], near_peak[-1] + 1]]), frame_index)[0].tolist()
    return bounds
