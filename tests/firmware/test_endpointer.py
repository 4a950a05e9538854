"""The C engine's endpointer, or voice activity detector (VAD), against its specification, docs/decisions.md.

The expected values are those of that page, and are not read from the code. A frame is active if its level exceeds the
noise floor by a margin. The hangover counts the frames that remain speech without further activity.
"""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harklet import Recognizer
from harklet_core.frontend import FrontEnd

from ..simulator.models import build_depthwise_spotter, build_minimal_model, generate_stress_audio, replace_front_end

SAMPLE_RATE, HOP_SAMPLES, HOP_MS = 16000, 320, 20
seeds, pause_durations = st.integers(0, 1 << 30), st.integers(5, 50).map(lambda hop_count: hop_count * HOP_MS)
limit_examples = settings(max_examples=25)


def run_vad(samples, **decision_settings):
    model = build_minimal_model(FrontEnd(SAMPLE_RATE, hop_ms=HOP_MS))
    model = replace(model, decision=replace(model.decision, **decision_settings))
    return Recognizer(model).trace(np.round(samples).astype(np.int16), ["endpoint"]).vad


def build_envelope(sections):
    """Return an amplitude for each sample. A section is its hop count and its amplitude. Frame n ends with hop n."""
    hop_counts, amplitudes = zip(*sections, strict=True)
    return np.pad(np.repeat(amplitudes, np.multiply(hop_counts, HOP_SAMPLES)), (HOP_SAMPLES // 2, 0), "edge")


def generate_noise(seed, *sections):
    """Return white noise whose standard deviation, in LSB, follows `sections`."""
    return np.random.default_rng(seed).normal(0, build_envelope(sections))


def generate_tones(*sections):
    """Return one tone in each VAD band, with the amplitudes of `sections`.

    Each tone is periodic in a hop, so unlike noise it makes no frame active by chance.
    """
    envelope = build_envelope(sections)
    return envelope * sum(np.sin(2 * np.pi * hz / SAMPLE_RATE * np.arange(len(envelope))) for hz in (200, 750, 5050))


def count_hangover_frames(vad):
    """Return the number of speech frames from the last active frame on."""
    return np.flatnonzero(vad.hangover)[-1] + 1 - np.flatnonzero(vad.is_active)[-1]


@limit_examples
@given(seeds, st.integers(-30000, 30000))
def test_noise_of_1_lsb_is_never_speech_at_any_dc_offset(seed, offset):
    assert not run_vad(offset + generate_noise(seed, (20, 0), (50, 1))).hangover.any()


@limit_examples
@given(seeds, st.integers(-16000, 16000))
def test_output_is_invariant_to_dc_offset(seed, offset):
    samples = generate_stress_audio(seed, SAMPLE_RATE) // 2
    assert np.array_equal(run_vad(samples), run_vad(samples + offset))


@limit_examples
@given(seeds)
def test_hangover_is_invariant_to_gain(seed):
    samples = np.round(generate_noise(seed, (60, 400), (9, 2500), (30, 400), (1, 900), (30, 30), (30, 100)))
    assert np.array_equal(run_vad(samples).hangover, run_vad(2 * samples).hangover)


@pytest.mark.parametrize("noise_floor", [10, 100, 2000])
def test_margin_is_between_1_and_4_db_over_constant_noise_floor(noise_floor):
    assert run_vad(generate_tones((200, noise_floor), (1, noise_floor * 10 ** (4 / 20)))).is_active[200]
    assert not run_vad(generate_tones((200, noise_floor), (9, noise_floor * 10 ** (1 / 20)))).is_active.any()


@limit_examples
@given(seeds, st.integers(5, 1000))
def test_signal_12_db_above_any_noise_floor_is_speech_from_its_first_frame(seed, noise_floor):
    vad = run_vad(generate_noise(seed, (100, noise_floor), (5, 4 * noise_floor)))
    assert vad.is_active[100:].all() and vad.hangover[100:].all()


@pytest.mark.parametrize("decibels", [20, 40])
def test_noise_floor_rises_to_constant_signal_at_6_db_per_second(decibels):
    is_active = run_vad(generate_tones((50, 20), (500, 20 * 10 ** (decibels / 20)))).is_active
    assert (decibels - 9) / 6 <= is_active.sum() * HOP_MS / 1000 <= decibels / 6 and not is_active[-100:].any()


def test_reverberation_far_below_peak_is_not_active():
    def get_activity_after_peak(decibels):
        return run_vad(generate_tones((50, 5), (10, 8000), (8, 8000 * 10 ** (-decibels / 20)))).is_active[62:]

    assert get_activity_after_peak(25).all() and not get_activity_after_peak(31).any()


@limit_examples
@given(seeds, pause_durations, st.booleans())
def test_only_active_frame_extends_hangover_and_never_beyond_limit(seed, pause_ms, short_words):
    samples = np.pad(generate_stress_audio(seed, SAMPLE_RATE), (2 * HOP_SAMPLES, 0))
    vad = run_vad(samples, pause_ms=pause_ms, short_words=short_words)
    before, after, is_active = vad.hangover[:-1], vad.hangover[1:], vad.is_active[1:] > 0
    assert np.array_equal(after[~is_active], np.maximum(before[~is_active] - 1, 0)) and after[is_active].min() > 0
    assert after.max() * HOP_MS <= pause_ms + (240 if short_words else 140)


@limit_examples
@given(pause_durations, st.booleans())
def test_speech_ends_after_pause_ms_at_high_snr_and_later_at_low_snr(pause_ms, short_words):
    high_snr, low_snr = (
        run_vad(generate_tones((50, 10), (12, amplitude), (80, 10)), pause_ms=pause_ms, short_words=short_words)
        for amplitude in (5000, 100)
    )
    assert count_hangover_frames(high_snr) * HOP_MS == pause_ms
    assert count_hangover_frames(low_snr) * HOP_MS == pause_ms + (240 if short_words else 140)


@limit_examples
@given(pause_durations)
def test_click_gives_short_hangover(pause_ms):
    samples = np.zeros(80 * HOP_SAMPLES)
    samples[20 * HOP_SAMPLES : 20 * HOP_SAMPLES + 40] = 9000
    assert np.count_nonzero(run_vad(samples, pause_ms=pause_ms, short_words=True).hangover) * HOP_MS == 40
    assert np.count_nonzero(run_vad(samples, pause_ms=pause_ms).hangover) == pause_ms // HOP_MS // 4 + 2


def test_initial_hangover_grows_with_first_frame_level_up_to_600_ms():
    low, medium, high = (
        np.count_nonzero(run_vad(generate_tones((50, amplitude))).hangover) for amplitude in (3, 40, 3000)
    )
    assert 0 == low < medium < high == 600 // HOP_MS


@pytest.mark.parametrize("onset_frame", [80, 81])
def test_odd_frames_are_interpolated_after_one_second_except_at_onset(onset_frame):
    full_model = replace_front_end(build_depthwise_spotter(), suppress_noise=False)
    skipping_model = replace(full_model, decision=replace(full_model.decision, skips_frames=True))
    samples = np.round(generate_noise(0, (20, 0), (onset_frame, 1000), (20, 4000))).astype(np.int16)
    expected, actual = (
        Recognizer(model).trace(samples, ["frames"])["frames"][1:100, 1:-1] for model in (full_model, skipping_model)
    )
    skipped = np.array([frame for frame in range(51, 98, 2) if frame != onset_frame])
    expected[skipped] = (expected[skipped - 1] + expected[skipped + 1]) // 2
    assert np.array_equal(actual, expected)
