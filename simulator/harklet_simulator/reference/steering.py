"""Control of the two-microphone beamformer: channel balance, noise detection and direction of arrival.

Its outputs are discrete, so the float reference uses this integer code too. docs/microphones.md describes the steps.
"""

import numpy as np

from harklet_codegen.tables import DIRECTION_DEGREES
from harklet_core.arrays import Ints
from harklet_core.frontend import FrontEnd
from harklet_core.microphones import COVARIANCE_STRIDE, DIRECTIONS_PER_SIDE
from harklet_simulator.reference import fixed_beamformer
from harklet_simulator.reference.fixed import log2_q8
from harklet_simulator.trace import ChannelMode, SteeringState, StereoBins

# Copies of the constants in array.c and steering.c. No script refits them.
MIN_LEVEL_FRACTION_Q10 = 205
"""A channel with less than this fraction of the total level is 12 dB below the other, and is not used."""
BALANCE_FRAMES, NOISE_FRAMES = 64, 256
"""The longest time constants of the running means of the channel balance and of the noise."""
BINS_PER_GROUP = 4
"""The cross-correlation applies one phase shift to each group of this many FFT bins."""
BIN_ONSET_Q1 = 4
"""A bin enters the cross-correlation only if the log2 of its power has risen by this much since the last frame."""
NOISE_DISTANCE = 5
"""Directions whose index is less than this far from that of the noise's direction are penalized."""
HISTORY_SLOTS, SAMPLES_PER_SLOT = 128, 512
"""The size and the resolution of the C's ring buffer of past directions."""


def compute_steering(
    front_end: FrontEnd, bins: StereoBins, frame_indices: Ints, hangovers: Ints, is_noise_only: Ints
) -> Ints:
    """Return a row of `SteeringState` for each row of `bins`, whose frames are `frame_indices`.

    `hangovers` and `is_noise_only` are the VAD's outputs for all frames. Speech that lasts longer than
    `noise_timeout_frames` counts as noise.
    """
    rows, bins_by_frame = [], dict(zip(frame_indices.tolist(), zip(*bins, strict=True), strict=True))
    speech_duration = noise_frame_count = 0
    has_history, timeout_frames = False, front_end.trackers.noise_timeout_frames
    balancer, estimator = _ChannelBalancer(), _DirectionEstimator(front_end)
    for frame, (hangover, is_only_noise) in enumerate(zip(hangovers.tolist(), is_noise_only.tolist(), strict=True)):
        is_speech = hangover > 0 and not is_only_noise
        speech_duration = min(max(speech_duration + (1 if is_speech else -2), 0), 2 * timeout_frames)
        is_noise = is_only_noise or (is_speech and speech_duration > timeout_frames)
        has_history = has_history and bool(hangover or speech_duration)
        if frame not in bins_by_frame:
            continue
        channel_mode, exponent, level_q8, channels = balancer.process_frame(*bins_by_frame[frame])
        if channel_mode == ChannelMode.BOTH:
            if not has_history:
                has_history, noise_frame_count = True, 0
                estimator.reset()
            # The count wraps back by one stride, which keeps both the time constant and the phase of the stride.
            noise_frame_count += is_noise
            noise_frame_count -= COVARIANCE_STRIDE * (noise_frame_count == NOISE_FRAMES + COVARIANCE_STRIDE)
            noise_shift = noise_frame_count.bit_length() - 1 if is_noise else None
            estimator.process_frame(channels, exponent, level_q8, noise_shift)
        fraction_q16, direction = balancer.level_fraction_q16, estimator.direction
        rows.append(SteeringState(is_noise, channel_mode, fraction_q16, exponent, direction, noise_frame_count))
    return np.array(rows, np.int64)


def find_direction(history: list[tuple[int, int]], current_position: int, sample: int) -> int:
    """Return the direction in degrees that the C's ring buffer holds for `sample`, or 0 if it holds none.

    `history` has each analyzed frame's end sample and direction. Frames after `current_position` are ignored.
    """
    for position, direction in reversed(history):
        slot_distance = (sample // SAMPLES_PER_SLOT - position // SAMPLES_PER_SLOT) % HISTORY_SLOTS
        if position <= current_position and slot_distance < 2:
            return int(DIRECTION_DEGREES[DIRECTIONS_PER_SIDE + direction])
    return 0


class _ChannelBalancer:
    """Tracks the first microphone's fraction of the total level, and detects a silent or a duplicated channel."""

    def __init__(self) -> None:
        self.level_fraction_q16 = self._frame_count = 0

    def process_frame(self, parts: Ints, exponents: Ints) -> tuple[ChannelMode, int, int, Ints]:
        """Return one frame's channel mode, common exponent, log2 level in Q8, and bins at equal gain."""
        exponent = int(exponents.max())
        levels = abs(parts).sum(axis=(1, 2)) >> (exponent - exponents)
        total_level = int(levels.sum())
        fraction_q10 = (int(levels[0]) * 512 // ((total_level >> 2) + 1) + 1) >> 1
        if fraction_q10 < MIN_LEVEL_FRACTION_Q10:
            return ChannelMode.SECOND, exponents[1], 0, parts
        if fraction_q10 > 1024 - MIN_LEVEL_FRACTION_Q10:
            return ChannelMode.FIRST, exponents[0], 0, parts
        self._frame_count = min(self._frame_count + 1, BALANCE_FRAMES)
        self.level_fraction_q16 += (64 * fraction_q10 - self.level_fraction_q16) >> (self._frame_count.bit_length() - 1)
        channels = fixed_beamformer.balance_channels(parts, exponents, self.level_fraction_q16)
        channel_mode = (
            ChannelMode.BOTH if abs(channels[0] - channels[1]).sum() > total_level >> 6 else ChannelMode.IDENTICAL
        )
        return channel_mode, exponent, int(log2_q8(np.array(total_level))) + 256 * exponent, channels


class _DirectionEstimator:
    """Finds the peak of the cross-correlation (GCC-PHAT) of recent onsets, less that of the noise."""

    def __init__(self, front_end: FrontEnd) -> None:
        self.direction = self._noise_level_q16 = 0
        self._bin_levels_q1 = np.zeros(front_end.bin_count // 2, np.int64)
        group_centers_q1 = 2 * np.arange(0, front_end.bin_count, BINS_PER_GROUP) + BINS_PER_GROUP - 2
        phasors_q14 = np.array(
            [
                fixed_beamformer.compute_phasors_q14(front_end, direction, group_centers_q1)
                for direction in range(DIRECTIONS_PER_SIDE + 1)
            ]
        )
        self._phasors_q14 = np.concatenate([phasors_q14[:0:-1] * [1, -1], phasors_q14])
        self.reset()

    def reset(self) -> None:
        self._has_noise_estimate = False
        self._recent_correlations, self._noise_correlations = np.zeros((2, 2 * DIRECTIONS_PER_SIDE + 1), np.int64)

    def process_frame(self, channels: Ints, exponent: int, level_q8: int, noise_shift: int | None) -> None:
        """Update `direction`. Unless `noise_shift` is None, the frame is noise, with the weight 2**-noise_shift."""
        covariances, exponents = fixed_beamformer.compute_covariances(channels[:, ::2], exponent)
        bin_levels_q1 = 2 * exponents + (covariances[:, 0] >> 27) + 160
        is_onset = bin_levels_q1 >= self._bin_levels_q1 + BIN_ONSET_Q1
        self._bin_levels_q1 = bin_levels_q1
        cross_powers_q8 = ((covariances[:, 1:] >> 20) * is_onset[:, None]).reshape(-1, 2, 2).sum(axis=1)
        correlations_q8 = ((cross_powers_q8 * self._phasors_q14).sum(axis=2) >> 14).sum(axis=1)
        if noise_shift is not None:
            self._has_noise_estimate = True
            self._noise_level_q16 += (256 * level_q8 - self._noise_level_q16) >> noise_shift
        snr_q1 = (level_q8 - (self._noise_level_q16 >> 8)) >> 7 if self._has_noise_estimate else 0
        correlations_q14 = correlations_q8 * 64 * min(max(1 + snr_q1, 1), 8)
        self._recent_correlations += (correlations_q14 - self._recent_correlations) >> 5
        if noise_shift is not None:
            self._noise_correlations += (correlations_q14 - self._noise_correlations) >> noise_shift
        noise_peak = max(int(self._noise_correlations.max()), 0)
        noise_distances = abs(np.arange(2 * DIRECTIONS_PER_SIDE + 1) - self._noise_correlations.argmax())
        scores = self._recent_correlations - self._noise_correlations - noise_peak * (noise_distances < NOISE_DISTANCE)
        scores[DIRECTIONS_PER_SIDE + self.direction] += 1 + (noise_peak >> 4)  # Hysteresis.
        self.direction = int(scores.argmax()) - DIRECTIONS_PER_SIDE
