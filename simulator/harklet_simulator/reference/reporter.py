"""Records the outputs of a search, for both backends: the token scores of each step, and the events.

A step is one output of the encoder. An event is the report of one recognized word to the application.
"""

from collections.abc import Sequence

import numpy as np

from harklet_core.arrays import Ints
from harklet_core.semantics import MAX_SLOTS, NO_INTENT, NO_SLOT, NO_VALUE, SemanticAction
from harklet_simulator.reference.integers import wrap_to_int32
from harklet_simulator.reference.reference_run import EncodedSegment, ReferenceRun
from harklet_simulator.reference.steering import find_direction
from harklet_simulator.trace import TAG_WORDS, NumericArray


def record_steps(run: ReferenceRun, segment: EncodedSegment, steps: Ints, state_scores: Sequence[NumericArray]) -> None:
    """Record the stages `steps` and `tokens`. `state_scores` has one row for each of the `steps` of `segment`."""
    segment_starts = np.full(len(steps), wrap_to_int32(segment.start_sample))
    run.record_rows("steps", np.column_stack([steps, segment_starts]), segment.frame_indices[steps])
    run.record_rows("tokens", np.array(state_scores), segment.frame_indices[steps])


def convert_step_to_sample(run: ReferenceRun, segment: EncodedSegment, current_step: int, step: int) -> int:
    """Return the sample position of `step` of `segment`, less the encoder's lag, and at most that of `current_step`."""
    encoder = run.model.encoder
    offset = max(step % (1 << 32) - encoder.lag, 0) * encoder.step_samples % (1 << 32)
    return min(segment.start_sample + offset, segment.snapshots[current_step].position)


def report_event(
    run: ReferenceRun,
    segment: EncodedSegment,
    current_step: int,
    word_id: int,
    confidence: int,
    step_range: tuple[int, int],
    ends_phrase: bool = True,
    tags: Sequence[int] = (),
    actions: Sequence[SemanticAction] = (),
) -> None:
    """Record an event for `word_id` with `confidence`, if the caller's settings at `current_step` accept it.

    `step_range` is the word's start and end step in `segment`. `tags` are the word's tag indices, and `actions` are the
    semantic actions of its whole phrase, in order.
    """
    snapshot = segment.snapshots[current_step]
    if not snapshot.settings.accepts_word(word_id, confidence):
        return
    intent, slots = NO_INTENT, [NO_VALUE] * MAX_SLOTS
    for action in actions:
        intent = intent if action.intent == NO_INTENT else action.intent
        if action.slot != NO_SLOT:
            slots[action.slot] = wrap_to_int32(action.value + slots[action.slot] * action.is_additive)
    start, end = (convert_step_to_sample(run, segment, current_step, step) for step in step_range)
    direction = find_direction(run.direction_history, snapshot.position, end)
    tag_bits = sum(1 << tag for tag in set(tags))
    tag_columns = (wrap_to_int32(tag_bits >> 32 * column) for column in range(TAG_WORDS))
    row = [word_id, confidence, *map(wrap_to_int32, (start, end)), ends_phrase, direction, intent, *slots, *tag_columns]
    run.record_rows("events", np.array([row]), segment.frame_indices[min(current_step, len(segment.frame_indices) - 1)])
