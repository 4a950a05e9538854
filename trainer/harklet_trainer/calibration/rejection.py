"""Raises a text-only model's thresholds until the user's `--ignore` and `--noise` recordings stop triggering it.

A text-only model is built from pronunciations, with no training. A gate is the wake-word detector that runs before a
phrase model.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from harklet_core.audio import Samples
from harklet_core.diagnostics import Diagnostic, create_warning
from harklet_core.event_rate import SECONDS_PER_HOUR
from harklet_core.formatting import format_count, format_truncated_list
from harklet_core.model import Model
from harklet_core.parallel import map_in_threads
from harklet_core.progress import Progress
from harklet_simulator.host import Recognizer

UNIT_SCALE_Q8 = 256
"""At this scale, an event's confidence is its score minus its threshold."""


@dataclass(frozen=True)
class RejectionResult:
    """The score to add to each word's threshold (`offsets`), and messages that tell the user what changed."""

    offsets: list[int]
    diagnostics: list[Diagnostic]


def compute_rejection_offsets(
    model: Model, recordings: Sequence[Samples], rates: Mapping[int, float], max_offset: int, progress: Progress
) -> RejectionResult:
    """Return the threshold offsets at which `recordings` trigger each word of `model` at most at its rate in `rates`.

    `rates` maps word IDs to events per hour. A phrase counts as its last word, whose threshold bounds the
    phrase's. No offset exceeds `max_offset`, a score, since a word must remain usable.
    """
    offsets = [0] * len(model.words)
    if not recordings:
        return RejectionResult(offsets, [])
    gate = model.gate and replace(model.gate, scale_q8=UNIT_SCALE_Q8)
    model = replace(model, decision=replace(model.decision, scale_q8=UNIT_SCALE_Q8), gate=gate)
    event_lists = map_in_threads(lambda samples: Recognizer(model).recognize(samples), recordings, "Decoding", progress)
    events = [event for event_list in event_lists for event in event_list if event.ends_phrase]
    hours = sum(map(len, recordings)) / model.front_end.sample_rate / SECONDS_PER_HOUR
    for word_id, rate in rates.items():
        scores = sorted((event.confidence + 1 for event in events if event.word == model.words[word_id]), reverse=True)
        offsets[word_id] = max(scores[int(rate * hours) :], default=0)

    raised = [f"'{word}'" for word, offset in zip(model.words, offsets, strict=True) if offset]
    capped = [f"'{word}'" for word, offset in zip(model.words, offsets, strict=True) if offset > max_offset]
    outcome = f"raised the threshold of {format_truncated_list(raised)}" if raised else "required no higher threshold"
    scope = "the wake word" if gate else "the commands"
    count = format_count(len(recordings), "recording")
    diagnostics = [Diagnostic(f"Tested {scope} on {count} to reject, which {outcome}.")]
    if capped:
        hint = "a higher threshold would miss too many commands. Check that the recordings don't contain those words."
        diagnostics.append(
            create_warning(f"the recordings to reject still trigger {format_truncated_list(capped)}: {hint}")
        )
    return RejectionResult([min(offset, max_offset) for offset in offsets], diagnostics)
