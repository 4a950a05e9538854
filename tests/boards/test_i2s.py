"""I2S diagnosis, on real audio at every level and with both behaviors of a floating data line.

A slot is the 32 bits of one channel in an I2S frame. A capture is a run of consecutive frames.
"""

import numpy as np
import pytest

import harklet
from harklet_boards.i2s import CAPTURE_COUNT, capture_slots, diagnose_slots

FRAME_COUNT = 64
NOISE_FLOOR = 10 ** (-87 / 20)  # An INMP441's.


@pytest.fixture(scope="module")
def signals(speech):
    """Captures of 24-bit samples: a noise floor alone, and speech that peaks at -60 to 0 dBFS."""
    rng = np.random.default_rng(0)
    recordings = [
        harklet.read_audio(min(directory.iterdir()), 16000) for directory in sorted(speech.glob("commands/dev/*"))
    ]
    scaled = [
        samples / np.abs(samples / 1).max() * peak for samples in recordings for peak in (0, 0.001, 0.03, 0.3, 0.99)
    ]

    noisy = [recording + rng.normal(0, NOISE_FLOOR, len(recording)) for recording in scaled]
    return [
        np.array([block[:FRAME_COUNT] for block in np.array_split(samples * 2**23, CAPTURE_COUNT)]).astype(int)
        for samples in noisy
    ]


def simulate_bus(signal, channels, delay, holds_level):
    """Return the slots that a receiver reads when microphones on `channels` send `signal`.

    `delay` is in bits, and is 1 in standard I2S. A floating line keeps its level if `holds_level`, and else is low.
    """
    bits = np.full((*signal.shape, 2, 32), -1)
    bits[:, :, channels, :24] = (signal[..., None, None] >> np.arange(23, -1, -1)) & 1
    line = np.roll(bits.ravel(), delay - 1)
    if holds_level:
        line = line[np.maximum.accumulate(np.where(line >= 0, np.arange(len(line)), 0))]
    return np.packbits(line > 0).view(">u4").astype(np.uint32).reshape(*signal.shape, 2)


@pytest.mark.parametrize("holds_level", [False, True])
@pytest.mark.parametrize(
    ("channels", "delay", "expected_error"),
    [
        ([0], 1, None),
        ([0, 1], 1, None),
        ([], 1, "no signal"),
        ([1], 1, "wrong channel"),
        ([0], 0, "are early"),
        ([0], 2, "1 of 32 bits late"),
        ([0], 3, "2 of 32 bits late"),
    ],
)
def test_bus_errors_are_diagnosed_and_valid_bus_passes(channels, delay, expected_error, holds_level, signals):
    for index, signal in enumerate(signals):
        if expected_error and index % 5 == 4:  # At full scale, which is 120 dB SPL, only false errors are checked.
            continue
        actual_error = diagnose_slots(simulate_bus(signal, channels, delay, holds_level))
        assert expected_error in str(actual_error) if expected_error else actual_error is None, index


def test_line_stuck_high_is_reported_as_no_signal():
    assert "no signal" in diagnose_slots(np.full((CAPTURE_COUNT, FRAME_COUNT, 2), 2**32 - 1, np.uint32))


@pytest.mark.parametrize("offset", [-0.05, 0.05])
def test_dc_offset_is_not_an_error(offset, signals):
    assert diagnose_slots(simulate_bus(signals[1] + int(offset * 2**23), [0], 1, holds_level=True)) is None


@pytest.mark.parametrize(("name", "frame_count"), [("pico2-i2s", FRAME_COUNT), ("pico2", 0)])
def test_only_boards_with_i2s_send_slots(name, frame_count, power_on):
    assert capture_slots(power_on(name).open_link()).shape == (CAPTURE_COUNT, frame_count, 2)
