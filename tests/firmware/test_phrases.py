"""The phrase search, its intents and slots, and the wake word that opens a time window for one phrase.

The audio is from `tones`: each character is 200 ms, a to d are words, a space is silence, and ? is an unknown tone.
In a transcript, a period ends a phrase, and tags are in braces.
"""

from dataclasses import replace

import numpy as np
import pytest

from harklet import ACCEPT_ALL, Recognizer
from harklet_simulator.host import render_harness_sources
from harklet_simulator.reference import fixed
from harklet_simulator.reference.calls import Enable, Flush, SetWindow, Skip
from harklet_simulator.reference.decoder import is_active
from harklet_simulator.reference.pipeline import run_calls, run_reference

from .drivers import assert_driver_equals_reference, build_driver, split_into_feeds
from .tones import SAMPLE_RATE, TONE_SAMPLES, build_phrase_model, synthesize_tones


def transcribe_tones(model, text, threshold=0):
    events = Recognizer(model, threshold).recognize(synthesize_tones(text))
    return "".join(
        event.word + "".join(f"{{{tag}}}" for tag in event.tags) + "." * event.ends_phrase for event in events
    )


def test_words_are_reported_with_times_after_short_silence():
    recognizer, samples = Recognizer(build_phrase_model("(a | b | c)+")), synthesize_tones("     abb c    ")
    assert recognizer.feed(samples[: 12 * TONE_SAMPLES]) == []
    events = recognizer.feed(samples[12 * TONE_SAMPLES : 13 * TONE_SAMPLES])
    assert [event.word for event in events] == ["a", "b", "c"] and len({event.confidence for event in events}) == 1
    times = [time / TONE_SAMPLES for event in events for time in (event.start, event.end)]
    assert times == pytest.approx([5, 6, 6, 8, 9, 10], abs=0.2)


def test_silence_ends_phrase_sooner_where_grammar_may_end():
    model = build_phrase_model("<NULL> {first} d (a {x} | b {y})+ {last}")
    assert transcribe_tones(model, " d    ab a    db") == "d{first}a{x}b{y}a{last}{x}.d{first}b{last}{y}."
    assert transcribe_tones(model, " d      a ") == ""


def test_out_of_grammar_speech_is_rejected():
    model, texts = build_phrase_model("a b"), (" ab ", " ac ", " a?b ", " ba ", " ?? ", " a ")
    assert [transcribe_tones(model, text) for text in texts] == ["ab.", *[""] * 5]
    assert transcribe_tones(model, " a?b ", ACCEPT_ALL) == "ab."


def test_grammar_weights_decide_between_homophones():
    assert transcribe_tones(build_phrase_model("/1/ a {rare} | /9/ a {frequent}"), " a ") == "a{frequent}."


def test_tag_index_above_31_is_reported():
    model = build_phrase_model(" | ".join(f"{'ab'[index == 63]} {{{index:02}}}" for index in range(70)))
    assert transcribe_tones(model, " b ") == "b{63}."


def test_continuous_speech_is_split_into_phrases_without_losing_words():
    text = "abcdb " * 50
    transcript = transcribe_tones(build_phrase_model("(a | b | c | d)+"), f" {text}")
    assert transcript.replace(".", "") == text.replace(" ", "") and 3 <= transcript.count(".") <= 5


def test_state_limit_and_beam_width_bound_active_states():
    def count_peak_active_states(**beam_settings):
        model = build_phrase_model("(a | b | c | d) " * 4, **beam_settings)
        assert transcribe_tones(model, " abcd ") == "abcd."
        return is_active(Recognizer(model).trace(synthesize_tones(" abcd "), ["tokens"])["tokens"]).sum(axis=1).max()

    assert count_peak_active_states(max_active_states=12) == 12
    assert 12 < count_peak_active_states(width=20 * 32) < count_peak_active_states()


def test_disabled_word_or_skipped_samples_suppress_phrase(tool):
    run_driver = build_driver(render_harness_sources(build_phrase_model("(a | b)+")), tool("gcc"))
    feeds = split_into_feeds(np.random.default_rng(0), synthesize_tones(" ab    a    a"))
    events = run_driver([Enable(1, False), *feeds, Skip(1), Flush()])
    assert [(word_id, round(start / TONE_SAMPLES)) for word_id, _, start, _ in events] == [(0, 7)]


def test_mismatched_word_lowers_confidence_more_in_short_phrase_and_with_worst_word_weight():
    def compute_confidence(rule, text, **decision_settings):
        model = build_phrase_model(rule)
        model = replace(model, decision=replace(model.decision, **decision_settings)).with_threshold(0)
        return Recognizer(model, ACCEPT_ALL).recognize(synthesize_tones(text))[0].confidence

    short, long = compute_confidence("a b", " a?b "), compute_confidence("a d a d a b", " adada?b ")
    unweighted = compute_confidence("a d a d a b", " adada?b ", worst_word_weight=0)
    assert short < long < unweighted < compute_confidence("a d a d a b", " adadab ")


def test_every_word_of_phrase_has_its_intent_and_slots():
    model = build_phrase_model(
        """public <set> = a (b {20} [c {5}] | c {-7} | d {top}) {level=} [a (b | c d) {mode=}];
        public <stop> = d {level=0};"""
    )

    def recognize_semantics(text):
        events = Recognizer(model).recognize(synthesize_tones(text))
        assert len({(event.intent, *event.slots.items()) for event in events}) == 1
        return events[0].intent, events[0].slots

    assert [recognize_semantics(text) for text in (" abc ", " ab ", " ac ", " adacd ", " d ")] == [
        ("set", {"level": 25}),
        ("set", {"level": 20}),
        ("set", {"level": -7}),
        ("set", {"level": "top", "mode": "c d"}),
        ("stop", {"level": 0}),
    ]


def test_wake_word_is_reported_immediately():
    recognizer = Recognizer(build_phrase_model("a b", wake_word="cd"))
    [event] = recognizer.feed(synthesize_tones("  cd")[: 4 * TONE_SAMPLES])
    assert (event.word, event.ends_phrase, event.intent) == ("cd", True, None)
    assert (event.start / TONE_SAMPLES, event.end / TONE_SAMPLES) == pytest.approx((2, 4), abs=0.5)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" ab ", ""),
        (" cdab ", "cd.ab."),
        (" ?a?cdab ", "cd.ab."),
        (" cd" + " " * 24 + "ab ", "cd.ab."),
        (" cd" + " " * 26 + "ab ", "cd."),
        (" cdab    ab ", "cd.ab."),
        (" cd ba?      ab ", "cd.ab."),
        (" cd" + " " * 20 + "cd" + " " * 20 + "ab ", "cd.cd.ab."),
        (" cd acdab ", "cd.cd.ab."),
    ],
)
def test_one_phrase_may_begin_within_five_seconds_of_wake_word(text, expected):
    model = build_phrase_model("a b | d a b", wake_word="cd")
    assert transcribe_tones(model, text).replace("dab", "ab") == expected


def test_window_is_configurable_and_disabled_wake_word_does_not_open_it(tool):
    model, rng = build_phrase_model("[d] a b", wake_word="cd"), np.random.default_rng(0)
    run_driver = build_driver(render_harness_sources(model), tool("gcc"))
    wake_word, late_phrase = (
        split_into_feeds(rng, synthesize_tones(text)) for text in (" cd     ", " " * 30 + "ab    ")
    )
    for settings, event_count in ([], 1), ([SetWindow(8000)], 3), ([SetWindow(8000), Enable(3, False)], 0):
        calls = [*settings, *wake_word, *late_phrase]
        events = run_driver(calls)
        assert len(events) == event_count
        assert events == run_calls(model, calls, fixed).build_trace()["events"][:, :4].tolist()
    wrapped_calls = [SetWindow(65535), *wake_word, Skip((1 << 31) + SAMPLE_RATE), *late_phrase]
    assert len(run_driver(wrapped_calls)) == 1, "a wraparound of the clock must not reopen the window"
    assert len(Recognizer(model, window_ms=500).recognize(synthesize_tones(" cd     ab "))) == 1


def draw_rule(rng, nesting=3):
    """Return a random JSGF expansion with `nesting` levels of operators."""
    if not nesting:
        return rng.choice(list("abcd"))
    tagged = f"({{}}) {{{{t{nesting}}}}} {{}}"
    template = rng.choice(["({} {})", "({} | {})", "({} | {})+", "[{}] {}", "([{}] [{}])*", tagged])
    return template.format(draw_rule(rng, nesting - 1), draw_rule(rng, nesting - 1))


@pytest.mark.parametrize("seed", range(8))
def test_random_grammar_is_memory_safe_and_equals_reference(seed, tool, monkeypatch):
    """This includes too few backpointer records or active states, and ambiguous grammars, as in a stored model."""
    monkeypatch.setattr("harklet_trainer.graph.grammar.require_unambiguous", lambda graph, language: None)
    rng = np.random.default_rng(seed)
    beam_settings = {"max_records": [3, 9, 200][seed % 3], "max_active_states": [100, 8][seed % 2]}
    rule = f"({draw_rule(rng)} | a {{x=1}} | (b [c] | d {{9}}) {{y=}} | c)+"
    model = build_phrase_model(rule, wake_word=["", "ab", "bc"][seed % 4 % 3], **beam_settings)
    samples = synthesize_tones(" c    " + "".join(rng.choice([*"abcd ?", "   ", "abc"], 50)))
    expected = run_reference(model, samples, fixed).build_trace()
    actual = Recognizer(model, ACCEPT_ALL).trace(samples, ["tokens", "events"])
    assert len(actual["events"]) and all(np.array_equal(actual[stage], expected[stage]) for stage in actual)

    assert_driver_equals_reference(build_driver(render_harness_sources(model), tool("gcc")), model, rng, samples)
