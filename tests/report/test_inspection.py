"""Forced alignments, against the events that the C recognizer reports.

A step is one output frame of the encoder, and a chain is the left-to-right HMM of one pronunciation.
"""

from dataclasses import replace

import pytest

from harklet import ACCEPT_ALL, Recognizer, TrainingOptions, align, read_audio, train
from harklet.report.inspection import inspect_clip
from harklet_core.events import get_best_event
from harklet_core.graph import LOG_ZERO


def test_alignment_is_the_path_that_the_c_reported(example_model, example):
    samples = read_audio(example / "recording.ogg", 16000)
    hypotheses = Recognizer(example_model, ACCEPT_ALL).recognize(samples)
    events = [get_best_event([event for event in hypotheses if event.word == word]) for word in example_model.words]
    inspection = inspect_clip(example_model, samples, [event.word for event in events] + ["no such word"])
    assert len(inspection.alignments) == len(events) == 4
    for event, alignment in zip(events, inspection.alignments, strict=True):
        speech_steps = [step for step in alignment.steps if not step.is_silence]
        assert (alignment.word, alignment.confidence) == (event.word, event.confidence)
        (speech_start,) = [
            start for start, end in inspection.speech_segments if start < (event.start + event.end) / 2 < end
        ]
        start = max(speech_steps[0].start, speech_start)  # The encoder's first steps are centered before the segment.
        assert (start, speech_steps[-1].end) == pytest.approx((event.start, event.end), abs=1)


@pytest.mark.parametrize("preset", ["classic", "hmm"])
def test_alignment_matches_the_c_for_the_other_presets(example, preset):
    model = train(example / "test", TrainingOptions(preset=preset, gaussians=2, effort=0.1))
    samples = read_audio(example / "test/stop/m7_1.ogg", 16000)
    event = get_best_event(Recognizer(model, ACCEPT_ALL).recognize(samples))
    best = max(inspect_clip(model, samples, list(model.words)).alignments, key=lambda alignment: alignment.confidence)
    assert (best.word, best.confidence) == (event.word, event.confidence)


@pytest.mark.parametrize("leading_samples", [0, 6400])
def test_alignment_skips_states_and_starts_in_silence_as_the_c_does(example_model, example, leading_samples):
    """The model is changed so that a skip has a positive weight, and every other transition a negative one."""
    chains = tuple(
        replace(chain, weight=-7, states=tuple(map(favor_skip, chain.states, get_speech_mask(chain), strict=True)))
        for chain in example_model.graph.chains
    )
    model = replace(example_model, graph=replace(example_model.graph, chains=chains))
    samples = read_audio(example / "recording.ogg", 16000)[8000 - leading_samples : 24000]
    event = get_best_event(Recognizer(model, ACCEPT_ALL).recognize(samples))
    (alignment,) = inspect_clip(model, samples, [event.word]).alignments
    states = {step.index for step in alignment.steps if not step.is_silence}
    assert alignment.confidence == event.confidence and len(states) <= max(states)


def get_speech_mask(chain):
    """Return, for each state of `chain`, whether it is neither leading nor trailing silence."""
    return [
        chain.leading_silence <= index < len(chain.states) - chain.trailing_silence
        for index in range(len(chain.states))
    ]


def favor_skip(state, is_speech):
    """Return `state` with transition weights that favor its skip, or unchanged unless `is_speech`."""
    return (
        replace(state, self_loop=-3, forward=-5, skip=LOG_ZERO if state.skip == LOG_ZERO else 200)
        if is_speech
        else state
    )


def test_align_excludes_the_silence_around_a_word(example_model, example):
    words_by_path = align(example_model, example / "test").words
    assert len(words_by_path) == 16
    for path, (word,) in words_by_path.items():
        event = get_best_event(Recognizer(example_model, ACCEPT_ALL).recognize(read_audio(path, 16000)))
        if event.word == word.word:
            assert (word.start, word.end) == pytest.approx((event.start / 16000, event.end / 16000), abs=0.09)
