"""Phrase endpointing and confidence, the decision kind `phrase`, for both backends. See docs/decisions.md.

A step is one output of the encoder, and a chain is the left-to-right HMM of one pronunciation. A record is the
backtrace entry of one word or JSGF tag. The gate is the wake-word detector that a phrase must follow, if the model has
one.
"""

import numpy as np

from harklet_core.decision import PHRASE_SMOOTHING_STEPS
from harklet_core.head import BACKGROUND, SCORE_UNIT
from harklet_simulator.reference.beam import BeamDecoder
from harklet_simulator.reference.decoder import BACKPOINTER, SCORE, is_active
from harklet_simulator.reference.features import score_mixtures
from harklet_simulator.reference.gate import WakeWordGate
from harklet_simulator.reference.reference_run import EncodedSegment, ReferenceRun
from harklet_simulator.reference.reporter import record_steps, report_event

# Copies of the empirical constants in phrase.c, which no script refits.
SILENCE_SCORE_Q5 = -SCORE_UNIT // 2
"""A phrase ends only at a step where silence or the background scores at least this, relative to the best mixture."""
FINAL_BEAM_Q5 = 12 * SCORE_UNIT
"""A phrase is complete if a path at the final node is within this margin of the best token."""
MAX_WORD_SCORE_Q5 = 1 << 24


def decode_segment(run: ReferenceRun, segment: EncodedSegment) -> None:
    """Decode consecutive phrases in `segment`, and record the stages and the events in `run`.

    A phrase ends after a short silence if the grammar allows it to end there, and after a long silence otherwise.
    """
    graph, decision = run.model.graph, run.model.decision
    short_timeout, long_timeout = decision.get_wait_steps(run.model.encoder.step_ms)
    assert decision.beam
    scores = score_mixtures(run, segment.features, segment.frame_indices)
    if not run.runs_search:
        return
    gate = WakeWordGate(run, segment, scores)
    scores = gate.scores - gate.scores.max(axis=1, keepdims=True)
    first_step, state_scores = 0, []
    while first_step < len(scores):
        decoder, silence_steps, is_incomplete = BeamDecoder(graph, decision.beam, scores.dtype, first_step), 0, True
        for step in range(first_step, len(scores)):
            has_wake_word = gate.decode_step(step)
            words, silence_mixture = decoder.search_step(scores[step])
            state_scores.append(decoder.tokens[:, SCORE].copy())
            is_in_silence = silence_mixture is not None
            phrase_steps, silence_steps = decoder.step - first_step, silence_steps + 1 if is_in_silence else 0
            is_incomplete = has_wake_word or (
                is_in_silence and not (words and decoder.is_phrase_complete(words, FINAL_BEAM_Q5))
            )
            complete_timeout = short_timeout if phrase_steps < decision.max_steps * 3 // 4 else 1
            timeout_steps = long_timeout if words and is_incomplete else complete_timeout
            is_silent = (
                is_in_silence and max(scores[step, BACKGROUND], scores[step, silence_mixture]) >= SILENCE_SCORE_Q5
            )
            if has_wake_word or phrase_steps == decision.max_steps or (silence_steps >= timeout_steps and is_silent):
                break
        else:
            step = len(scores)
            gate.finalize_candidate(step)
        if (segment.is_complete or step < len(scores)) and not is_incomplete and is_active(decoder.nodes[-1, SCORE]):
            _report_phrase(run, segment, step, decoder, gate)
        first_step = decoder.step
    gate.finalize_candidate(len(scores))
    record_steps(run, segment, np.arange(len(scores)), state_scores)


def _report_phrase(
    run: ReferenceRun, segment: EncodedSegment, current_step: int, decoder: BeamDecoder, gate: WakeWordGate
) -> None:
    """Report each word of the path at the final node, if the caller's settings and `gate` accept the phrase.

    The phrase's score is its mean per step without the chain weights. Its worst word counts `worst_word_weight` more
    times.
    """
    model, final_token = run.model, decoder.nodes[-1]
    records = decoder.backtrace_records(final_token[BACKPOINTER])
    words = [(decoder.chains[record.chain_index], record) for record in records if record.chain_index is not None]
    if not words:
        return
    weights = [chain.weight for chain, _ in words]
    lengths = [record.step_range[1] - record.step_range[0] for _, record in words]
    word_scores = (np.diff([0, *(record.score for _, record in words)]) - weights).clip(
        -MAX_WORD_SCORE_Q5, MAX_WORD_SCORE_Q5
    )
    worst_index, worst_weight = len(words) - 1 - int(word_scores[::-1].argmin()), model.decision.worst_word_weight
    total_score = final_token[SCORE] - sum(weights) + worst_weight * word_scores[worst_index]
    total_steps = PHRASE_SMOOTHING_STEPS + sum(lengths) + worst_weight * lengths[worst_index]
    mean_score = np.sign(total_score) * (abs(total_score) // total_steps)
    confidence = min(model.decision.compute_confidence(mean_score, chain.word) for chain, _ in words)
    settings = segment.snapshots[current_step].settings
    is_accepted = all(settings.accepts_word(chain.word, confidence) for chain, _ in words)
    if not (is_accepted and gate.admit_phrase(current_step, words[0][1].step_range[0])):
        return

    # A tag belongs to the word before it, or to the first word if none precedes it.
    tags_by_word: list[list[int]] = [[] for _ in words]
    word_count, actions = 0, []
    for record in records:
        if record.chain_index is None:
            tags_by_word[max(word_count - 1, 0)].append(record.tag)
            actions += [model.meanings.tag_actions[record.tag]] if model.meanings else []
        else:
            word_count += 1
            actions += [model.meanings.chain_actions[record.chain_index]] if model.meanings else []
    for index, ((chain, record), tags) in enumerate(zip(words, tags_by_word, strict=True)):
        ends_phrase = index == len(words) - 1
        report_event(run, segment, current_step, chain.word, confidence, record.step_range, ends_phrase, tags, actions)
