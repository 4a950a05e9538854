"""The C recognizer with the bundled model `ready`, on poor microphones, long streams and changing noise.

Clips are selected by their names and waveforms, never by a model. Tests assert rates, or that events don't change.
A hit is a clip that gives its own word and no other event.
"""

import math
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pytest
import soxr
from scipy import signal

from harklet import ACCEPT_ALL, Recognizer, read_audio
from harklet_core.audio import to_samples
from harklet_core.event_rate import SECONDS_PER_HOUR

from .sampling import compute_max_event_count, compute_min_count

RATE = 16000
HIT_RATE, ACCURACY, EVENTS_PER_HOUR = 0.8, 0.95, 9
"""As documented for the ready model: hits in quiet, accuracy with rejection off, and false accepts in speech."""
CLIPS_PER_WORD = 5
MAX_CONFIDENCE_CHANGE = 200
"""The tolerance between two confidences: a fifth of the confidence of a clearly spoken word."""


def generate_noise(seconds, dbfs=-70, seed=0):
    """Return white noise with an RMS of `dbfs`, where full scale is 1."""
    return np.random.default_rng(seed).normal(0, 10 ** (dbfs / 20), round(seconds * RATE))


def recognize_words(model, *parts, noise=None):
    """Return the words recognized in the concatenated `parts`, plus `noise` or else faint white noise."""
    audio = np.concatenate(parts)
    audio = audio + (generate_noise(len(audio) / RATE) if noise is None else noise[: len(audio)])
    return [event.word for event in Recognizer(model).recognize(to_samples(audio))]


@pytest.fixture(scope="module")
def clips(speech):
    """(word, samples) pairs of unseen speakers, each with its peak at half of full scale."""
    paths = sorted((speech / "commands/dev").glob("*/*"))[::2]
    audio = [read_audio(path, RATE).astype(float) for path in paths]
    return [(path.parent.name, clip / (2 * np.abs(clip).max())) for path, clip in zip(paths, audio, strict=True)]


@pytest.fixture(scope="module")
def clear_clips(clips):
    """For each word, the first clips by name whose samples above -34 dBFS span under 0.6 s, trimmed with 50 ms margins.

    The words are interleaved, so the first eight clips have one of each.
    """
    by_word = defaultdict(list)
    for word, clip in clips:
        first, last = np.flatnonzero(np.abs(clip) > 0.02)[[0, -1]]
        if last - first < 0.6 * RATE and first >= 800 and last + 800 <= len(clip):
            by_word[word].append((word, clip[first - 800 : last + 800]))
    return [word_clips[index] for index in range(CLIPS_PER_WORD) for word_clips in by_word.values()]


@pytest.fixture(scope="module")
def quiet_hits(model, clear_clips):
    """For each of `clear_clips`, whether it gives its word and no other with 1 s of silence on each side."""
    return np.array(
        [recognize_words(model, np.zeros(RATE), clip, np.zeros(RATE)) == [word] for word, clip in clear_clips]
    )


def assert_hits_as_in_quiet(hits, quiet_hits, max_loss=0.1):
    """Assert that `hits` is consistent with HIT_RATE, and below `quiet_hits` by at most `max_loss` of the trials."""
    assert sum(hits) >= compute_min_count(len(hits), HIT_RATE)
    assert sum(hits) >= sum(quiet_hits) - math.ceil(max_loss * len(hits))


def assert_same_best_event(events, expected_events):
    """Return the most confident of `events`, whose word and confidence must be those of `expected_events`."""
    actual, expected = (max(either, key=lambda event: event.confidence) for either in (events, expected_events))
    assert actual.word == expected.word and abs(actual.confidence - expected.confidence) <= MAX_CONFIDENCE_CHANGE
    return actual


def score_consecutive_clips(recognizer, clear_clips, noise):
    """Feed each of `clear_clips` in 2 s of `noise`, and return for each whether it gives its word and no other."""
    noise_segments = noise[: 2 * RATE * len(clear_clips)].reshape(len(clear_clips), -1)
    return [
        [event.word for event in recognizer.feed(to_samples(segment + np.pad(clip, (0, 2 * RATE - len(clip)))))]
        == [word]
        for segment, (word, clip) in zip(noise_segments, clear_clips, strict=True)
    ]


def test_clear_words_in_quiet_reach_the_documented_hit_rate(model, clear_clips, quiet_hits):
    assert Counter(word for word, _ in clear_clips) == dict.fromkeys(model.words, CLIPS_PER_WORD)
    assert quiet_hits.sum() >= compute_min_count(len(clear_clips), HIT_RATE)


def recognize_best_word(model, audio):
    events = Recognizer(model, ACCEPT_ALL).recognize(to_samples(audio))
    return max(events, key=lambda event: event.confidence).word if events else None


def create_adc(bits):
    """Return a function that simulates an ADC of `bits` bits with no anti-alias filter.

    A delayed copy of the band from 6 to 8 kHz stands in for the aliases of 8 to 10 kHz.
    """

    def convert_clip(clip):
        upper_band = clip - soxr.resample(soxr.resample(clip, RATE, 12000), 12000, RATE)[: len(clip)]
        analog = clip + 0.7 * np.roll(upper_band, 3) + generate_noise(len(clip) / RATE, -6 * bits)
        return np.round(analog * 2 ** (bits - 1)) / 2 ** (bits - 1)

    return convert_clip


MICROPHONES = {
    "30 dB quieter": lambda clip: clip / 10**1.5,
    "12 dB into clipping": lambda clip: clip * 8,
    "9 bits": create_adc(9),
    "10 bits": create_adc(10),
    "12 bits": create_adc(12),
    "high-pass": np.diff,
}


@pytest.mark.parametrize("microphone", MICROPHONES)
def test_poor_microphone_reduces_accuracy_by_at_most_3_points(model, clips, microphone):
    padded_clips = [(word, np.pad(clip, (0, RATE - len(clip)))) for word, clip in clips]
    clean = np.mean([recognize_best_word(model, clip) == word for word, clip in padded_clips])
    assert clean >= compute_min_count(len(padded_clips), ACCURACY) / len(padded_clips)
    degraded_clips = [(word, MICROPHONES[microphone](clip)) for word, clip in padded_clips]
    assert np.mean([recognize_best_word(model, clip) == word for word, clip in degraded_clips]) >= clean - 0.03


@pytest.mark.parametrize("offset", [-16384, -777, 1, 16383])
def test_dc_offset_changes_no_event_from_the_first_sample(model, clear_clips, quiet_hits, offset):
    hits = []
    for word, clip in clear_clips:
        samples = to_samples(np.concatenate([generate_noise(0.2), 0.99 * clip, generate_noise(0.5)]))
        events = Recognizer(model).recognize(samples + np.int16(offset))
        assert events == Recognizer(model).recognize(samples)
        hits.append([event.word for event in events] == [word])
    assert_hits_as_in_quiet(hits, quiet_hits)


def generate_tone(hertz, seconds):
    return np.sin(2 * np.pi * hertz * np.arange(round(seconds * RATE)) / RATE)


@pytest.mark.parametrize(
    "audio",
    [np.zeros(RATE), np.full(RATE, -1), np.full(RATE, 1), np.sign(generate_noise(3)) / 32768]
    + [np.sign(generate_tone(hertz, 3)) for hertz in (3, 50, 130, 440, 1000, 7999)],
)
def test_broken_microphone_gives_no_event(model, audio):
    assert recognize_words(model, audio, noise=np.zeros(len(audio))) == []
    assert recognize_words(model, np.zeros(RATE), audio, np.zeros(RATE), noise=np.zeros(5 * RATE)) == []


@pytest.mark.parametrize("sizes", [[0, 1], [7], [256], [4096], np.random.default_rng(0).integers(0, 2000, 50)])
def test_blocks_of_any_size_give_the_same_events(model, clear_clips, sizes):
    samples = to_samples(np.concatenate([clear_clips[0][1], generate_noise(0.6), clear_clips[1][1]]))
    boundaries = np.cumsum(np.resize(sizes, 2 * len(samples)))
    recognizer = Recognizer(model, ACCEPT_ALL)
    events = [
        event for block in np.split(samples, boundaries[boundaries < len(samples)]) for event in recognizer.feed(block)
    ]
    assert events + recognizer.flush() == recognizer.recognize(samples) != []


def test_hit_rate_is_the_same_at_cold_start_and_on_five_repeats(model, clear_clips, quiet_hits):
    hits = [
        score_consecutive_clips(Recognizer(model), [labelled_clip] * 5, generate_noise(10))
        for labelled_clip in clear_clips
    ]
    for repeat_hits in zip(*hits, strict=True):
        assert_hits_as_in_quiet(repeat_hits, quiet_hits)


def test_result_is_unchanged_after_ten_minutes_of_silence(model, clear_clips):
    recognizer, quiet = Recognizer(model, ACCEPT_ALL), to_samples(generate_noise(10))
    samples = to_samples(np.pad(clear_clips[0][1], (RATE, 2 * RATE - len(clear_clips[0][1]))) + generate_noise(3))
    expected_events = recognizer.feed(samples)
    assert recognizer.feed(np.tile(quiet, 60)) == []
    assert_same_best_event(recognizer.feed(samples), expected_events)


@pytest.mark.parametrize("overflow", [1 << 16, 1 << 31, 1 << 32])
def test_word_across_the_sample_counter_overflow(model, clear_clips, overflow):
    samples, recognizer = (
        to_samples(np.concatenate([generate_noise(1), clear_clips[0][1], generate_noise(1)])),
        Recognizer(model, ACCEPT_ALL),
    )
    expected_events = recognizer.feed(samples)
    skipped = overflow - (expected_events[0].start + expected_events[0].end) // 2
    recognizer.reset()
    recognizer.skip(skipped)
    events = recognizer.feed(samples)
    assert [(e.word, e.start - skipped, e.end - skipped) for e in events] == [
        (e.word, e.start, e.end) for e in expected_events
    ]
    assert events[0].start < overflow < events[0].end


def test_word_across_the_step_counter_overflow(model, clear_clips):
    """Periodic clicks keep the VAD active for 65,536 encoder steps of 40 ms, which is 44 minutes."""
    clicks = np.resize(generate_noise(0.08, -48) * (np.arange(1280) < 400), 8 * RATE) + generate_noise(8)
    assert np.all(Recognizer(model).trace(to_samples(clicks), ["endpoint"]).vad.hangover > 0)
    overflow, (_, clip) = (1 << 16) * model.encoder.step_samples, clear_clips[0]
    prefix_length = overflow - RATE - len(clip) // 2
    suffix = np.roll(clicks, -prefix_length)
    suffix[RATE : RATE + len(clip)] += clip

    def recognize_after_clicks(sample_count):
        recognizer = Recognizer(model, ACCEPT_ALL)
        click_events = recognizer.feed(np.resize(to_samples(clicks), sample_count))
        assert all(event.confidence < 0 for event in click_events) and recognizer.in_speech
        return recognizer.feed(to_samples(suffix))

    events, expected_events = map(recognize_after_clicks, (prefix_length, prefix_length % len(clicks) + len(clicks)))
    event = assert_same_best_event(events, expected_events)
    assert event.start < overflow < event.end and sum(event.confidence >= 0 for event in events) <= 1


def test_slowed_word_is_one_event(model, clear_clips, quiet_hits):
    """Overlap-add with a longer hop makes a word 50% longer at the same pitch."""
    hits = []
    for word, clip in clear_clips:
        starts = np.arange(0, len(clip) - 640, 640 // 3)
        slowed = np.zeros(320 * len(starts) + 640)
        for index, start in enumerate(starts):
            slowed[320 * index :][:640] += clip[start:][:640] * np.hanning(640)
        hits.append(recognize_words(model, np.zeros(RATE), slowed, np.zeros(RATE)) == [word])
    assert_hits_as_in_quiet(hits, quiet_hits, max_loss=1 / 8)


def list_pairs(clear_clips):
    """Return 64 pairs of indices into `clear_clips`: every ordered pair of words, spread over all the clips."""
    return [
        (first + 8 * (second % CLIPS_PER_WORD), second + 8 * (first % CLIPS_PER_WORD))
        for first in range(8)
        for second in range(8)
    ]


def count_pair_hits(model, clear_clips, gap):
    """Return the number of pairs that give both their words, with `gap` samples between the two clips."""
    pairs = [(clear_clips[first], clear_clips[second]) for first, second in list_pairs(clear_clips)]
    return sum(
        recognize_words(model, np.zeros(RATE), first, np.zeros(gap), second, np.zeros(RATE))
        == [first_word, second_word]
        for (first_word, first), (second_word, second) in pairs
    )


@pytest.fixture(scope="module")
def quiet_pair_hits(clear_clips, quiet_hits):
    """The number of pairs of which both clips are hits alone."""
    return sum(quiet_hits[first] and quiet_hits[second] for first, second in list_pairs(clear_clips))


def test_two_words_half_a_second_apart_are_two_events(model, clear_clips, quiet_pair_hits):
    hit_count = count_pair_hits(model, clear_clips, RATE // 2 - 1600)  # Each clip has a 50 ms margin at each end.
    assert hit_count >= max(compute_min_count(quiet_pair_hits, 0.95), compute_min_count(64, HIT_RATE**2))


def test_preceding_command_counts_as_a_pause(model, clear_clips, quiet_pair_hits):
    without_joining = replace(model, decision=replace(model.decision, join_ms=0))
    hit_count = count_pair_hits(model, clear_clips, 0)
    assert hit_count >= 0.4 * quiet_pair_hits and hit_count >= 2 * count_pair_hits(without_joining, clear_clips, 0)


@pytest.mark.parametrize("masker_kind", ["beep", "speech"])
def test_hit_rate_recovers_half_a_second_after_high_level_audio(model, clips, speech, masker_kind):
    """The peak of the beep or speech is 20 dB above the word's."""
    background_speech = read_audio(min((speech / "talk/dev").iterdir()), RATE)[RATE : 2 * RATE]
    masker = 0.9 * (
        generate_tone(1000, 0.5) if masker_kind == "beep" else background_speech / np.abs(background_speech).max()
    )

    def measure_hit_rate(preceding):
        parts = np.zeros(RATE), preceding, np.zeros(RATE // 2)
        return np.mean(
            [recognize_words(model, *parts, trim_silence(clip) * 0.18, np.zeros(RATE)) == [w] for w, clip in clips]
        )

    assert measure_hit_rate(masker) >= measure_hit_rate(0 * masker) - 0.05


def test_noise_onset_is_soon_ignored_and_masks_no_word(model, clear_clips, quiet_hits):
    fan = np.concatenate(
        [generate_noise(2), np.convolve(generate_noise(2 + 2 * len(clear_clips), -40), np.ones(8) / 3, "same")]
    )
    recognizer = Recognizer(model)
    assert recognizer.feed(to_samples(fan[: 14 * RATE])) == [] and not recognizer.in_speech
    recognizer.reset()
    assert recognizer.feed(to_samples(fan[: 4 * RATE])) == []
    assert_hits_as_in_quiet(score_consecutive_clips(recognizer, clear_clips, fan[4 * RATE :]), quiet_hits)


def test_both_words_are_recognized_after_a_fan_stops(model, speech):
    samples = read_audio(speech.parent / "inputs/fan-then-yes-yes.flac", RATE)
    assert [event.word for event in Recognizer(model).recognize(samples)] == ["yes", "yes"]


NOISE_ENVELOPES = {
    "a fan stops": ([0, 2, 2.01, 7], [-30, -30, -70, -70]),
    "a fan has just stopped": ([0, 2, 2.01, 2.3], [-30, -30, -70, -70]),
    "a fan slows": ([0, 2, 2.01, 4], [-30, -30, -45, -45]),
    "a fan fades": ([0, 1, 6, 7], [-30, -30, -70, -70]),
    "a fan swells": ([0, 1, 11, 12], [-70, -70, -45, -45]),
    "a fan starts": ([0, 1, 1.01, 7], [-70, -70, -45, -45]),
}
"""The breakpoints of each noise envelope: times in seconds, and levels in dBFS. A word starts at the last time."""


@pytest.mark.parametrize(
    ("envelope", "is_muted"),
    [*((envelope, False) for envelope in NOISE_ENVELOPES), *((envelope, True) for envelope in NOISE_ENVELOPES)],
)
def test_first_word_after_a_noise_change_is_recognized_as_in_constant_noise(model, clips, envelope, is_muted):
    """If `is_muted`, the samples are dropped from the middle of a speech segment until 0.3 s before the word."""
    times, levels = NOISE_ENVELOPES[envelope]
    word_start, fan = round(times[-1] * RATE), signal.lfilter([0.436], [1, -0.9], generate_noise(times[-1] + 2, 0))
    changing = fan * 10 ** (np.interp(np.arange(len(fan)) / RATE, times, levels) / 20)

    def count_hits(noise, is_muted):
        count, recognizer = 0, Recognizer(model)
        for word, clip in clips[::7]:
            recognizer.reset()
            if is_muted:
                recognizer.feed(to_samples(noise[:RATE] + np.pad(generate_tone(500, 0.2) / 4, (RATE * 4 // 5, 0))))
                assert recognizer.in_speech
                recognizer.skip(word_start - RATE - 4800)
            recognizer.feed(to_samples(noise[word_start - 4800 if is_muted else 0 : word_start]))
            events = recognizer.feed(to_samples(noise[word_start:] + np.pad(clip / 5, (0, 2 * RATE - len(clip)))))
            count += [event.word for event in events] == [word]
        return count

    constant_noise_hits = count_hits(fan * 10 ** (levels[-1] / 20), is_muted=False)
    assert constant_noise_hits >= compute_min_count(len(clips[::7]), HIT_RATE)
    assert count_hits(changing, is_muted) >= constant_noise_hits - 4


def trim_silence(clip):
    """Return `clip` from its first to its last 10 ms frame within 25 dB of the peak."""
    powers = (clip[: len(clip) // 160 * 160].reshape(-1, 160) ** 2).mean(axis=1)
    active = np.flatnonzero(powers > powers.max() / 10**2.5)
    return clip[160 * active[0] : 160 * active[-1] + 160]


@pytest.mark.parametrize(
    ("zero_count", "trailing_seconds", "is_flushed"), [(0, 0, False), (0, 1, False), (800, 1, False), (0, 1, True)]
)
def test_trimmed_word_at_stream_start_is_recognized_as_after_leading_silence(
    model, clips, zero_count, trailing_seconds, is_flushed
):
    """If `is_flushed`, the word starts a second recording, and the first ended with a faint tone."""
    recognizer = Recognizer(model, ACCEPT_ALL)

    def score_recording(word, audio, is_flushed):
        """Return whether the best hypothesis is `word`, and whether `word` is the only accepted event."""
        recognizer.reset()
        if is_flushed:
            recognizer.feed(to_samples(np.concatenate([generate_noise(0.5), generate_tone(500, 0.1) / 100])))
            assert recognizer.in_speech
            recognizer.flush()
        events = sorted(recognizer.feed(to_samples(audio)) + recognizer.flush(), key=lambda event: -event.confidence)
        return [e.word for e in events[:1]] == [word], [e.word for e in events if e.confidence >= 0] == [word]

    def pad_with_noise(clip, leading_seconds):
        audio = np.pad(trim_silence(clip), (leading_seconds * RATE, trailing_seconds * RATE))
        return audio + generate_noise(len(audio) / RATE)

    trimmed_rates = np.mean(
        [score_recording(word, np.pad(pad_with_noise(clip, 0), (zero_count, 0)), is_flushed) for word, clip in clips],
        axis=0,
    )
    padded_rates = np.mean([score_recording(word, pad_with_noise(clip, 1), False) for word, clip in clips], axis=0)
    assert np.all(trimmed_rates >= padded_rates - [0.01, 0.03])
    assert trimmed_rates[0] >= compute_min_count(len(clips), ACCURACY) / len(clips)


def test_background_speech_gives_few_false_accepts_and_masks_no_later_word(model, clear_clips, quiet_hits, speech):
    background_speech = np.concatenate(
        [read_audio(path, RATE) for path in sorted((speech / "talk/dev").iterdir())[::3]]
    )
    assert len(background_speech) > 16 * 60 * RATE
    recognizer, false_accepts, hits = Recognizer(model), [], []
    for part, labelled_clip in zip(np.array_split(background_speech, 8), clear_clips, strict=False):
        false_accepts += recognizer.feed(np.concatenate([part, to_samples(generate_noise(1))]))
        hits += score_consecutive_clips(recognizer, [labelled_clip], generate_noise(2))
    assert len(false_accepts) <= compute_max_event_count(
        EVENTS_PER_HOUR * len(background_speech) / RATE / SECONDS_PER_HOUR
    )
    assert_hits_as_in_quiet(hits, quiet_hits[:8])


def test_dropped_samples_end_a_word_and_advance_the_sample_position(model, clear_clips, quiet_hits):
    hits = []
    for word, clip in clear_clips:
        samples, recognizer = (
            to_samples(np.concatenate([generate_noise(1), clip, generate_noise(1)])),
            Recognizer(model),
        )
        events = recognizer.feed(samples[: RATE + 2000])
        recognizer.skip(len(samples) - RATE - 2000)
        events += recognizer.feed(samples)
        hits.append([e.word for e in events] == [word] and abs(events[0].start - len(samples) - RATE) < RATE // 5)
    assert_hits_as_in_quiet(hits, quiet_hits)


def generate_clap(rng):
    return generate_noise(0.2, -12, rng.integers(99)) * np.geomspace(1, 10 ** rng.uniform(-4, -2), 3200)


def generate_breath(rng):
    breath = np.convolve(generate_noise(rng.uniform(0.3, 1.5), -20, rng.integers(99)), np.hanning(rng.integers(8, 80)))
    return breath * np.hanning(len(breath))


def generate_music(rng):
    pitches = 220 * 2 ** (rng.integers(-12, 19, (rng.integers(1, 6), 3)) / 12)
    chords = [sum(generate_tone(pitch * n, 0.4) / n for pitch in chord for n in range(1, 7)) for chord in pitches]
    return np.concatenate([chord * np.geomspace(0.08, 0.01, len(chord)) for chord in chords])


@pytest.mark.parametrize("generate_audio", [generate_clap, generate_breath, generate_music])
def test_non_speech_audio_gives_no_event(model, generate_audio):
    rng = np.random.default_rng(0)
    assert recognize_words(model, *(part for _ in range(30) for part in (np.zeros(RATE), generate_audio(rng)))) == []


def test_level_of_a_sine_is_its_dbfs(model):
    for dbfs in (0, -20, -60):
        recognizer = Recognizer(model)
        recognizer.feed(to_samples(generate_tone(1000, 0.2) * 10 ** (dbfs / 20)))
        assert abs(recognizer.level - dbfs) <= 1
