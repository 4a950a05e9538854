"""Frame levels and the energy-based detectors, on noise bursts at known positions. A frame is 10 ms."""

import numpy as np
import pytest

from harklet_core import energy

RATE = 8000


def build_bursts(*bursts, seconds=4):
    """Return faint white noise, with a burst for each (start, end, RMS) of `bursts`. Times are in seconds."""
    rms = np.full(seconds * RATE, 3.0)
    for start, end, burst_rms in bursts:
        rms[round(start * RATE) : round(end * RATE)] = burst_rms
    return np.random.default_rng(0).normal(0, rms).astype(np.int16)


def test_frame_levels_ignore_dc_offset_and_an_incomplete_frame():
    samples = np.concatenate([np.full(80, 500), np.tile([600, 400], 60)]).astype(np.int16)
    assert energy.compute_frame_levels(samples, RATE) == pytest.approx([0, 40], abs=0.01)


@pytest.mark.parametrize(
    ("pattern", "min_gap_frames", "expected"),
    [("....", 1, []), ("#.##..#", 1, [(0, 1), (2, 4), (6, 7)]), ("#.##..#", 2, [(0, 4), (6, 7)])],
)
def test_runs_are_merged_across_short_gaps(pattern, min_gap_frames, expected):
    assert energy.find_runs(np.array([symbol == "#" for symbol in pattern]), min_gap_frames) == expected


@pytest.mark.parametrize(("floor", "expected_count"), [(0.1, 3), (5, 2), (500, 1)])
def test_activity_threshold_follows_the_noise_floor_within_its_limits(floor, expected_count):
    power = np.array([floor, 2, 50, 200, 1000] + [floor] * 20)
    is_active = energy.detect_active_frames(power, floor_quantile=0.5, floor_ratio=20, peak_ratios=(1.5, 100))
    assert is_active.sum() == expected_count


def test_active_span_is_the_run_with_the_most_energy():
    start, end = energy.find_active_span(build_bursts((0.5, 0.6, 3000), (2, 2.3, 2000), (2.4, 2.8, 2000)), RATE)
    assert (start / RATE, end / RATE) == pytest.approx((2, 2.8), abs=0.015)


def test_active_spans_are_not_merged():
    spans = energy.find_active_spans(build_bursts((1, 1.3, 2000), (1.4, 2, 2000)), RATE)
    assert (spans / RATE).tolist() == [[1, 1.3], [1.4, 2]]


def test_clicks_and_stationary_noise_are_not_speech_segments():
    levels = energy.compute_frame_levels(build_bursts((0.5, 0.52, 3000), (2, 2.5, 2000)), RATE)
    assert energy.split_at_pauses(levels) == [(50, 52), (200, 250)]
    assert list(energy.find_speech_segments(levels)) == [(200, 250)]
    assert energy.split_at_pauses(energy.compute_frame_levels(build_bursts(), RATE)) == []


def test_first_utterance_requires_a_pause_on_each_side():
    samples = build_bursts((0, 0.4, 2000), (2, 2.5, 2000))
    assert energy.find_first_utterance(samples[: round(2.8 * RATE)], RATE) is None
    assert energy.find_first_utterance(samples, RATE) == slice(round(1.7 * RATE), round(2.8 * RATE))
