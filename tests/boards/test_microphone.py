"""The microphone level check."""

import numpy as np
import pytest

import harklet
from harklet_boards.microphone import measure_level
from harklet_core.audio import to_samples

NOISE = np.random.default_rng(0).normal(size=32000)


@pytest.fixture(scope="module")
def recordings(speech):
    """For each word, a few utterances joined, with a peak at a third of full scale."""
    directories = sorted((speech / "commands" / "dev").iterdir())
    groups = [
        [harklet.read_audio(path, 16000) for path in sorted(directory.iterdir())[:5]] for directory in directories
    ]
    # Clips that are already clipped are left out.
    concatenations = [np.concatenate([clip for clip in clips if clip.max() < 25000]) for clips in groups]
    return [samples / np.abs(samples.astype(float)).max() / 3 for samples in concatenations]


@pytest.mark.parametrize("offset", [0, 0.4, -0.4])
@pytest.mark.parametrize("bits", [9, 12])
def test_speech_passes_at_any_offset_and_bit_depth(recordings, offset, bits):
    for recording in recordings:
        level = measure_level(to_samples(recording + offset) >> 16 - bits << 16 - bits, 16000)
        assert level.problem is None
        assert level.offset == pytest.approx(offset, abs=0.01) and level.peak_dbfs == pytest.approx(-9.5, abs=0.3)


@pytest.mark.parametrize("rail", [1, 0.6])
def test_clipping_is_detected_at_adc_or_amplifier_limits(recordings, rail):
    for recording in recordings:
        assert "clipping" in measure_level(to_samples(np.clip(recording * 12, -1, 1) * rail), 16000).problem


@pytest.mark.parametrize(
    ("audio", "expected_problem"),
    [
        (0 * NOISE, "has no signal"),
        (0.3 + np.sign(NOISE) / 256, "has no signal"),
        (np.abs(NOISE) / 500 - 1, "stuck at ground"),
        (0 * NOISE + 1, "stuck at the supply"),
        (NOISE / 100 + np.sin(np.arange(32000) * np.pi / 160) / 20, "above the noise floor"),
    ],
)
def test_input_without_speech_is_diagnosed(audio, expected_problem):
    assert expected_problem in measure_level(to_samples(audio), 16000).problem
