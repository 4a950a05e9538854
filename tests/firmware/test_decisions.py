"""The C engine's decision rules against their specification, docs/decisions.md.

Expected values are computed here from the engine's traced GMM scores, independently of the reference implementations.
The audio is from `tones`: each character is 200 ms, a to c are words, a space is silence, and ? is an unknown tone.

The decision kinds are `spot` (keyword spotting), `utterance` (one word per speech segment) and `phrase` (a grammar).
A chain is the left-to-right HMM of one pronunciation, and the head is the set of GMMs. A step is one encoder output,
here 20 ms. Within `join_ms` of a keyword above its threshold, the next keyword needs no leading silence.
"""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import count, pairwise
from math import inf
from statistics import mode

import numpy as np
import pytest

from harklet import ACCEPT_ALL, Recognizer
from harklet_core.decision import Beam, Decision
from harklet_core.graph import LOG_ZERO, NO_WORD, Chain, EpsilonArc, Graph, State
from harklet_core.model import Model

from ..simulator.models import DECISION_KINDS
from .tones import ENCODER, MIXTURES, TONE_SAMPLES, build_tone_head, synthesize_tones

WORDS, SILENCE = tuple("abc"), MIXTURES[" "]
STEP_SAMPLES, STEP_MS, FRAME_SAMPLES = 160, 20, 240
parametrize_seed = pytest.mark.parametrize("seed", range(6))


def build_model(kind, seed=0, **settings):
    """Return a model of WORDS with random weights, skips, thresholds and scale. `settings` are fields of `Decision`."""
    rng = np.random.default_rng(seed)

    def draw_weight():
        return -int(rng.integers(40))

    def draw_chain(word_id):
        silence_counts = rng.integers(4, size=2).tolist() if kind == "spot" else (0, 0)
        skips = [draw_weight() if index % 2 == word_id % 2 else LOG_ZERO for index in range(rng.integers(2, 7))]
        states = [State(MIXTURES[WORDS[word_id]], draw_weight(), draw_weight(), skip) for skip in skips]
        leading, trailing = ([State(SILENCE, LOG_ZERO, draw_weight())] * length for length in silence_counts)
        return Chain(0, 1, word_id, draw_weight(), (*leading, *states, *trailing), *silence_counts)

    chains = [draw_chain(word_id) for word_id in range(3)]
    thresholds = tuple(rng.integers(9000 if kind == "spot" else 99, size=3).tolist())
    settings = {"thresholds": thresholds, "max_steps": 2000, "scale_q8": int(rng.integers(99, 400))} | settings
    if kind == "phrase":
        chains += [create_silence_loop(0), create_silence_loop(1)]
        return build_phrase_model(chains, [EpsilonArc(1, 0, draw_weight())], **settings)
    return Model("commands", WORDS, ENCODER, build_tone_head(), Graph(tuple(chains)), Decision(kind, **settings))


def create_silence_loop(node):
    return Chain(node, node, NO_WORD, 0, (State(SILENCE, 0, 0),))


def build_phrase_model(chains, epsilon_arcs=(), **settings):
    settings = {"thresholds": (0, 0, 0), "max_steps": 2000, "beam": Beam(32767, 99, 999)} | settings
    graph = Graph(tuple(chains), tuple(epsilon_arcs))
    return Model("phrases", WORDS, ENCODER, build_tone_head(), graph, Decision("phrase", **settings))


def synthesize_random_speech(seed, word_count=12):
    """Return one speech segment of `word_count` random tones, between long silences."""
    text = "".join(np.random.default_rng(seed).choice(["a", "b", "c", "a ", "b ", "c ", "?"], word_count))
    return synthesize_tones(f"     {text}        ")


def decode_longest_segment(model, samples):
    """Return the longest speech segment's first sample, its mixture scores, and its events.

    Each event is paired with the number of samples that had been fed when it was reported.
    """
    trace = Recognizer(model).trace(samples, ["steps", "scores"])
    start = mode(trace.steps.speech_start.tolist())
    scores = trace["scores"][trace.steps.speech_start == start]
    recognizer, frame_ends = Recognizer(model, ACCEPT_ALL), range(FRAME_SAMPLES, len(samples), STEP_SAMPLES)
    reports = [
        (event, position)
        for previous, position in pairwise([0, *frame_ends])
        for event in recognizer.feed(samples[previous:position])
        if 0 <= position - start - FRAME_SAMPLES <= len(scores) * STEP_SAMPLES
    ]
    return start, scores, reports


def compute_exit_scores(chain, scores, initial_state=None):
    """Yield, after each row of `scores`, the score of the best path that exits `chain` there.

    The path enters the chain at the first row or, given `initial_state`, is already in that state.
    """
    states = chain.states
    state_scores = [chain.weight if index == initial_state else -inf for index in range(len(states))]
    entry_score = chain.weight if initial_state is None else -inf
    for row in scores.tolist():
        arrivals = [entry_score, *(score + state.forward for score, state in zip(state_scores, states, strict=True))]
        skips = [-inf]
        skips += [
            arrivals[index] + state.skip if state.skip != LOG_ZERO else -inf for index, state in enumerate(states)
        ]
        state_scores = [
            max(state_scores[index] + state.self_loop, arrivals[index], skips[index]) + row[state.mixture]
            for index, state in enumerate(states)
        ]
        entry_score = -inf
        yield state_scores[-1] + states[-1].forward


def compute_confidence(model, score, word_id):
    return (score - model.decision.thresholds[word_id]) * model.decision.scale_q8 // 256


# All decision kinds


@pytest.mark.parametrize("kind", DECISION_KINDS)
def test_caller_threshold_only_filters_events(kind):
    model, samples = build_model(kind, max_steps=30), synthesize_random_speech(0, 40)
    events = Recognizer(model, ACCEPT_ALL).recognize(samples)
    confidences = sorted({event.confidence for event in events})
    assert len(confidences) > 3
    for threshold in (*confidences, confidences[-1] + 1):
        expected = [event for event in events if event.confidence >= threshold]
        assert Recognizer(model, threshold).recognize(samples) == expected


@pytest.mark.parametrize("kind", DECISION_KINDS)
def test_confidence_is_clamped_before_and_after_scaling(kind):
    def collect_confidences(threshold, scale_q8):
        model = build_model(kind, thresholds=(threshold,) * 3, scale_q8=scale_q8)
        return {event.confidence for event in Recognizer(model, ACCEPT_ALL).recognize(synthesize_random_speech(0))}

    assert collect_confidences(-(1 << 24), 128) == {16383} and collect_confidences(1 << 24, 128) == {-16384}
    assert collect_confidences(-(1 << 24), 65535) == {32767} and collect_confidences(1 << 24, 65535) == {-32767}


@pytest.mark.parametrize("kind", ["spot", "phrase"])
def test_encoder_lag_shifts_times_earlier_but_not_before_segment_start(kind):
    model, samples, shift = build_model(kind), synthesize_random_speech(1), 3 * STEP_SAMPLES
    start, _, reports = decode_longest_segment(model, samples)
    _, _, lagged_reports = decode_longest_segment(replace(model, encoder=replace(ENCODER, lag=3)), samples)
    expected = [(max(start, event.start - shift), max(start, event.end - shift)) for event, _ in reports]
    assert [(event.start, event.end) for event, _ in lagged_reports] == expected != []


@pytest.mark.parametrize("kind", DECISION_KINDS)
def test_flush_finishes_decoding_and_skip_reports_only_pending_keyword(kind):
    flushed, skipped = (Recognizer(build_model(kind, thresholds=(1 << 20,) * 3), ACCEPT_ALL) for _ in range(2))
    for recognizer in (flushed, skipped):
        recognizer.feed(synthesize_tones("          "))
        assert recognizer.feed(synthesize_tones("bbb")) == []
    assert [event.word for event in flushed.flush()] == ["b"]
    assert [event.word for event in skipped.skip(1)] == ["b"] * (kind == "spot")


# spot


def list_paths_by_end(model, scores):
    """Return, by end step, the score, the word ID and the word's start step of the best path from each start."""
    paths = defaultdict(list)
    for chain in model.graph.chains:
        starts = [(step, None, step + chain.leading_silence) for step in range(len(scores))]
        starts += [(0, state, chain.leading_silence - 1 - state) for state in range(chain.leading_silence)]
        for step, state, word_start in starts:
            for end, score in enumerate(compute_exit_scores(chain, scores[step:], state), step + 1):
                paths[end].append((score, chain.word, word_start))
    return paths


@parametrize_seed
@pytest.mark.parametrize("threshold", [None, 1 << 14])
def test_spot_reports_best_path_after_timeout(seed, threshold):
    model = build_model("spot", seed, **({"thresholds": (threshold,) * 3} if threshold else {}))
    start, scores, [(event, position), *_] = decode_longest_segment(model, synthesize_random_speech(seed, 6))
    paths = list_paths_by_end(model, scores)
    for step_count in count(1):
        end = max(range(1, min(step_count, len(scores)) + 1), key=lambda end: max(paths[end])[0])
        score, word_id, _ = max(paths[end])
        wait_ms = 40 if score >= model.decision.thresholds[word_id] else 1000
        if step_count > len(scores) or (score > -inf and (step_count - end) * STEP_MS >= wait_ms):
            break
    assert (event.word, event.confidence) == (WORDS[word_id], compute_confidence(model, score, word_id))
    assert (score, word_id, (event.start - start) / STEP_SAMPLES) in paths[end]
    assert event.end == start + (end - model.graph.chains[word_id].trailing_silence) * STEP_SAMPLES
    assert position == start + FRAME_SAMPLES + (step_count - 1) * STEP_SAMPLES


@parametrize_seed
@pytest.mark.parametrize("max_steps", [15, 2000])
@pytest.mark.parametrize("join_ms", [0, 200])
def test_spotted_words_never_overlap_or_exceed_max_steps(seed, max_steps, join_ms):
    model = build_model("spot", seed, thresholds=(0, 0, 0), max_steps=max_steps, join_ms=join_ms)
    events = Recognizer(model, ACCEPT_ALL).recognize(synthesize_random_speech(seed, 30))
    assert len(events) > 5 and all(earlier.end <= later.start for earlier, later in pairwise(events))
    for event in events:
        chain = model.graph.chains[WORDS.index(event.word)]
        silence_steps = chain.leading_silence + chain.trailing_silence * (not join_ms)
        assert 0 < (event.end - event.start) // STEP_SAMPLES <= max_steps - silence_steps


def build_isolated_word_spotter(join_ms):
    """Return a spotter whose words each last one tone, and need 60 ms of silence on each side."""
    silence = [State(SILENCE, LOG_ZERO, 0)] * 3
    chains = tuple(
        Chain(0, 1, word_id, 0, (*silence, *[State(MIXTURES[word], 0, 0)] * 8, *silence), 3, 3)
        for word_id, word in enumerate(WORDS)
    )
    decision = Decision("spot", (-60,) * 3, 2000, pause_ms=1000, join_ms=join_ms)
    return Model("commands", WORDS, ENCODER, replace(build_tone_head(), cohort=True), Graph(chains), decision)


@pytest.mark.parametrize(
    ("text", "without_join", "with_join"),
    [
        ("a b", "ab", "ab"),
        ("ab", "", "ab"),
        ("abca", "", "abca"),
        ("a?", "", ""),
        ("?ab", "", ""),
        ("ab?", "", "a"),
        ("a?b", "", ""),
    ],
)
def test_join_lets_keyword_above_threshold_replace_silence_but_not_other_audio(text, without_join, with_join):
    for join_ms, expected in (0, without_join), (100, with_join):
        events = Recognizer(build_isolated_word_spotter(join_ms)).recognize(synthesize_tones(f"     ? {text}      "))
        assert "".join(event.word for event in events) == expected
        assert all(earlier.end <= later.start for earlier, later in pairwise(events))


@parametrize_seed
def test_token_is_pruned_exactly_below_minimum_score_of_its_state(seed):
    model, threshold = build_model("spot", seed, thresholds=(1 << 20,) * 3), 640
    pruning_model = replace(model, decision=replace(model.decision, pruning_threshold=threshold))
    samples = synthesize_random_speech(seed, 3)
    unpruned, pruned = (Recognizer(variant).trace(samples, ["tokens"])["tokens"] for variant in (model, pruning_model))
    state_offsets = np.concatenate([np.arange(len(chain.states)) for chain in model.graph.chains])
    min_scores, is_active = -threshold * np.minimum(5 + state_offsets, 16) // 16, pruned > -(1 << 29)
    assert np.all((pruned >= min_scores)[is_active]) and np.any((unpruned < min_scores) & (unpruned > -(1 << 29)))
    is_first_state = state_offsets == 0  # These states have no predecessor that pruning could have removed.
    assert np.array_equal(is_active[:20, is_first_state], (unpruned >= min_scores)[:20, is_first_state])
    assert is_active[:, ~is_first_state].any()


def test_mixture_scores_are_limited_to_ceiling():
    unlimited, limited = (
        decode_longest_segment(replace(build_model("spot"), head=head), synthesize_random_speech(0))[1]
        for head in (build_tone_head(), replace(build_tone_head(), ceiling=64))
    )
    assert unlimited.max() > 64 and np.array_equal(limited, np.minimum(unlimited, 64))


# utterance


@parametrize_seed
@pytest.mark.parametrize("max_steps", [17, 2000])
def test_utterance_reports_best_mean_score_of_each_active_chunk_of_at_least_80_ms(seed, max_steps):
    model, samples = build_model("utterance", seed, max_steps=max_steps), synthesize_random_speech(seed)
    start, scores, reports = decode_longest_segment(model, samples)
    is_active, expected = Recognizer(model).trace(samples, ["endpoint"]).vad.is_active[start // STEP_SAMPLES :], []
    for first_step in range(0, len(scores), max_steps):
        chunk = scores[first_step : first_step + max_steps]
        active_steps = first_step + np.flatnonzero(is_active[first_step : first_step + len(chunk)])
        if len(active_steps) and len(chunk) * STEP_MS >= 80:
            score, word_id = max(
                (list(compute_exit_scores(chain, chunk))[-1], chain.word) for chain in model.graph.chains
            )
            times = start + first_step * STEP_SAMPLES, start + (active_steps[-1] + 1) * STEP_SAMPLES
            expected.append((WORDS[word_id], compute_confidence(model, int(score / len(chunk)), word_id), *times))
    assert [(event.word, event.confidence, event.start, event.end) for event, _ in reports] == expected != []


@parametrize_seed
def test_utterance_can_score_only_active_steps_and_subtract_competitor(seed):
    model = build_model("utterance", seed, active_steps_only=True, competitor_weight_q8=100)
    samples = synthesize_tones("     abb          ")
    trace = Recognizer(model).trace(samples, ["endpoint", "scores"])
    assert len(trace["scores"]) == trace.vad.is_active.sum() < np.count_nonzero(trace.vad.hangover)
    totals = [list(compute_exit_scores(chain, trace["scores"]))[-1] for chain in model.graph.chains]
    best_word_id = int(np.argmax(totals))
    # The competitor's score is that of its last state, without the exit weight.
    last_state_scores = [
        total - chain.states[-1].forward for total, chain in zip(totals, model.graph.chains, strict=True)
    ]
    best, competitor = (
        int(total / len(trace["scores"])) for total in (max(totals), np.delete(last_state_scores, best_word_id).max())
    )
    (event,) = Recognizer(model, ACCEPT_ALL).recognize(samples)
    assert event.confidence == compute_confidence(model, best - competitor * 100 // 256, best_word_id)


def test_click_gives_no_utterance_with_short_words():
    samples = np.zeros(8000, np.int16)
    samples[4000:4010] = 9000
    graph = Graph((Chain(0, 1, 0, 0, (State(MIXTURES["a"], 0, 0),)),))
    short_hangover, long_hangover = (
        Recognizer(replace(build_model("utterance", short_words=short_words), graph=graph), ACCEPT_ALL)
        for short_words in (True, False)
    )
    assert len(short_hangover.trace(samples)["scores"]) == 2
    assert (len(short_hangover.recognize(samples)), len(long_hangover.recognize(samples))) == (0, 1)


# phrase


def build_loop_grammar_model(weight=0, **settings):
    """Return a model of the grammar `a (b | c)+`, in which each word's chain has `weight`."""
    arcs = [(0, 1, 0), (1, 2, 1), (1, 2, 2), (2, 2, 1), (2, 2, 2)]
    chains = [
        Chain(source, target, word_id, weight, (State(MIXTURES[WORDS[word_id]], 0, 0),) * 6)
        for source, target, word_id in arcs
    ]
    return build_phrase_model([*chains, *map(create_silence_loop, range(3))], **{"pause_ms": 1000} | settings)


def format_transcript(events):
    """Return the words of `events`, with a period after each phrase."""
    return "".join(event.word + "." * event.ends_phrase for event in events)


@parametrize_seed
@pytest.mark.parametrize("max_steps", [40, 2000])
def test_phrases_match_grammar_in_time_order_and_within_max_steps(seed, max_steps):
    model = build_loop_grammar_model(pause_ms=300, max_steps=max_steps)
    _, _, reports = decode_longest_segment(model, synthesize_random_speech(seed, 40))
    assert re.fullmatch(r"(a[bc]+\.)+", format_transcript(event for event, _ in reports))
    assert all(earlier.start < earlier.end <= later.start for (earlier, _), (later, _) in pairwise(reports))
    for report_position in {position for _, position in reports}:
        phrase = [event for event, position in reports if position == report_position]
        assert format_transcript(phrase).index(".") == len(phrase) and len({event.confidence for event in phrase}) == 1
        assert phrase[-1].end - phrase[0].start <= max_steps * STEP_SAMPLES


@pytest.mark.parametrize("pause_ms", [400, 1000])
def test_complete_phrase_ends_after_half_of_pause_ms(pause_ms):
    model, samples = build_loop_grammar_model(pause_ms=pause_ms), synthesize_tones("          abc       ")
    last_event, position = decode_longest_segment(model, samples)[2][-1]
    assert last_event.word == "c" and abs(last_event.end - 13 * TONE_SAMPLES) <= 2 * STEP_SAMPLES
    assert position == last_event.end + FRAME_SAMPLES + (pause_ms // 2 // STEP_MS - 1) * STEP_SAMPLES


def test_incomplete_phrase_waits_for_whole_pause_ms():
    recognizer, texts = (
        Recognizer(build_loop_grammar_model(thresholds=(-30,) * 3)),
        ("a    b", "a      b", "ab  c", "ab    c"),
    )
    transcripts = [format_transcript(recognizer.recognize(synthesize_tones(f"     {text}      "))) for text in texts]
    assert transcripts == ["ab.", "", "abc.", "ab."]


@pytest.mark.parametrize("weight", [0, -200])
def test_phrase_score_is_relative_to_best_mixture_and_uses_highest_word_threshold(weight):
    model = build_loop_grammar_model(weight, thresholds=(-90, -70, 500), scale_q8=300)
    start, scores, reports = decode_longest_segment(model, synthesize_tones("          a?b       "))
    assert format_transcript(event for event, _ in reports) == "ab."
    mixtures = np.full((reports[0][1] - start - FRAME_SAMPLES) // STEP_SAMPLES + 1, SILENCE)
    for event, _ in reports:
        mixtures[(event.start - start) // STEP_SAMPLES : (event.end - start) // STEP_SAMPLES] = MIXTURES[event.word]
    total = sum(row[mixture] - row.max() for row, mixture in zip(scores, mixtures, strict=False))
    mean = int(total / (np.count_nonzero(mixtures != SILENCE) + 10))
    assert mean < -20 and [event.confidence for event, _ in reports] == [compute_confidence(model, mean, 1)] * 2
