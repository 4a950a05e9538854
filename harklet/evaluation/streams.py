"""Evaluation on long labelled recordings. Each is recognized as one stream, and its events are matched to labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harklet.evaluation.trials import ClipTrial, NonTargetTrial, select_accepted
from harklet_core.audio import Samples
from harklet_core.data.dataset import Clip
from harklet_core.data.labels import extract_letters
from harklet_core.data.listing import Supervision, merge_adjacent_labels
from harklet_core.events import ACCEPT_ALL, Event
from harklet_core.model import Model
from harklet_simulator.host import Recognizer

LABEL_TOLERANCE_SECONDS = 0.25
"""An event within this distance of a label matches it, because labels are imprecise."""
MAX_DELAY_SECONDS = 3
"""Until this long after the end of a label, delays are measured with a resolution of one frame."""
MAX_WORDS_PER_COMMAND = 8
MAX_WORD_GAP_SECONDS = 1
"""The longest gap between the labels of two words of one command."""


def select_target_labels(model: Model, supervisions: Sequence[Supervision]) -> list[Supervision]:
    """Return the `supervisions` (transcripts) to score: all whole files, and timed labels in the vocabulary of `model`.

    The consecutive labels of the words of one command or phrase are merged into one.
    """
    whole_files = [supervision for supervision in supervisions if not supervision.span]
    labels = [supervision for supervision in supervisions if supervision.span]
    return whole_files + (_merge_phrases if model.task == "phrases" else _merge_commands)(model, labels)


def _merge_phrases(model: Model, labels: list[Supervision]) -> list[Supervision]:
    """Merge labels across gaps of up to half the pause that ends a phrase, and keep the phrases of known words."""
    phrases = merge_adjacent_labels(labels, model.decision.pause_ms / 2000)
    vocabulary = {extract_letters(part) for word in model.words for part in word.split()}
    return [
        phrase for phrase in phrases if vocabulary >= set(map(extract_letters, phrase.text.replace("_", " ").split()))
    ]


def _merge_commands(model: Model, labels: list[Supervision]) -> list[Supervision]:
    """From left to right, merge the longest run of labels that spells a command. Skip a label that starts none."""
    commands = {extract_letters(word) or word: word for word in model.labels}
    targets, index = [], 0
    while index < len(labels):
        for count in range(min(MAX_WORDS_PER_COMMAND, len(labels) - index), 0, -1):
            merged, *remainder = merge_adjacent_labels(labels[index : index + count], MAX_WORD_GAP_SECONDS)
            if not remainder and (command := commands.get(extract_letters(merged.text) or merged.text)):
                targets.append(replace(merged, text=command))
                break
        index += count
    return targets


def create_hypothesis_recognizer(model: Model, threshold: int) -> Recognizer:
    """Return a recognizer with rejection off, whose events the caller then filters by `threshold`.

    A model with a gate (a wake word before each phrase) keeps `threshold`, because with rejection off any audio would
    count as the wake word.
    """
    return Recognizer(model, threshold if model.gate else ACCEPT_ALL)


def recognize_labelled_recording(
    model: Model, samples: Samples, clips: Sequence[Clip], threshold: int
) -> tuple[list[ClipTrial], NonTargetTrial]:
    """Return a trial for each of `clips`, the labelled parts of `samples`, and one for the events that match no label.

    An event is matched to the label that it overlaps most. In a clip's trial, event times are relative to the clip.
    """
    rate, spans = model.front_end.sample_rate, np.array([clip.span for clip in clips])
    matched: list[list[tuple[Event, int]]] = [[] for _ in clips]
    unmatched = []
    for event, report_time in _recognize_with_report_times(
        create_hypothesis_recognizer(model, threshold), samples, spans
    ):
        overlaps = np.minimum(event.end, spans[:, 1]) - np.maximum(event.start, spans[:, 0])
        if overlaps.max() > -LABEL_TOLERANCE_SECONDS * rate:
            matched[int(overlaps.argmax())].append((event, report_time))
        else:
            unmatched.append(event)

    trials = []
    for clip, (_, label_end), timed_events in zip(clips, spans.tolist(), matched, strict=True):
        offset = clip.start or 0
        hypotheses = [replace(event, start=event.start - offset, end=event.end - offset) for event, _ in timed_events]
        report_times = [report_time for event, report_time in timed_events if event.confidence >= threshold]
        delay_seconds = (max(report_times) - label_end) / rate if report_times else None
        trials.append(ClipTrial(clip, select_accepted(hypotheses, threshold), hypotheses, delay_seconds))
    false_accepts = select_accepted(unmatched, threshold)
    return trials, NonTargetTrial(clips[0].path, len(samples) / rate, false_accepts, unmatched, is_labelled=True)


def _recognize_with_report_times(
    recognizer: Recognizer, samples: Samples, spans: np.ndarray
) -> list[tuple[Event, int]]:
    """Return each event in `samples`, with the number of samples that had been fed when it was reported.

    That number is exact from the start of each of `spans` until MAX_DELAY_SECONDS after its end, where the audio is
    fed frame by frame. Elsewhere the audio is fed in long blocks, for speed.
    """
    front_end = recognizer.model.front_end
    frame_ends = np.arange(front_end.frame_length, len(samples), front_end.hop_length)
    started_counts = np.searchsorted(np.sort(spans[:, 0]), frame_ends)
    expired_counts = np.searchsorted(np.sort(spans[:, 1]) + MAX_DELAY_SECONDS * front_end.sample_rate, frame_ends)
    is_near_label = started_counts > expired_counts
    timed_events, start = [], 0
    for end in [*frame_ends[np.roll(is_near_label, -1) | is_near_label].tolist(), len(samples)]:
        timed_events += [(event, end) for event in recognizer.feed(samples[start:end])]
        start = end
    return timed_events + [(event, len(samples)) for event in recognizer.flush()]
