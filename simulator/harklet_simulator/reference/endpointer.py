"""The endpointer, which is the voice activity detector (VAD), as docs/decisions.md specifies it.

Its outputs are discrete, so the float reference uses this integer code too. Levels are log2 of an amplitude in Q8.
"""

from collections.abc import Container, Sequence

import numpy as np

from harklet_core.arrays import Ints
from harklet_core.decision import Hangovers
from harklet_core.frontend import FrontEnd, TrackerConstants
from harklet_simulator.reference.fixed import log2_q8
from harklet_simulator.trace import VadTrace

MIDDLE_BAND = 1
"""The bands are low, middle and high, in this order."""


def split_channels(frames: Ints) -> Ints:
    """Return mono or stereo `frames` with the axes microphone, frame and sample."""
    return np.moveaxis(np.atleast_3d(frames), 2, 0)


def measure_band_levels(front_end: FrontEnd, frames: Ints) -> Ints:
    """Return the low, middle and high level of the newest hop of each of `frames`.

    Each level is a sum of absolute differences: of sums of four blocks, of sums of one block, and of single samples.
    """
    block_length = front_end.trackers.block_length
    block_count = front_end.hop_length // block_length + 4
    blocks = frames[:, -block_count * block_length :].reshape(len(frames), block_count, block_length)
    low = abs(np.diff(blocks.reshape(len(frames), block_count // 4, 4 * block_length).sum(axis=2))).sum(axis=1)
    middle = abs(np.diff(blocks[:, 3:].sum(axis=2))).sum(axis=1)
    differences = abs(np.diff(blocks[:, 4:]))
    high = differences[:, :, 0].sum(axis=1) + differences[:, ::4, block_length // 2].sum(axis=1)
    return np.maximum(log2_q8(np.column_stack([2 * low, middle, 2 * high])), front_end.trackers.min_level_q8)


def find_skipped_frames(front_end: FrontEnd, vad: VadTrace, is_noise_only: Ints, segments: Sequence[Ints]) -> Ints:
    """Return the indices of the frames that are interpolated instead of analyzed.

    These are the odd frames of each of `segments`, except at an onset, and except within `word_frames` of the
    segment's first audible frame. That interval restarts at each frame for which `is_noise_only` is set.
    """
    trackers, is_skipped = front_end.trackers, np.zeros(len(vad.is_active), bool)
    is_onset = np.diff(vad.low + vad.middle + vad.high, prepend=0) > trackers.onset_rise_q8
    is_audible = (vad.is_active > 0) | (vad.middle > trackers.noisy_level_q8)
    for frame_indices in segments:
        audible_age = 0
        for offset, frame in enumerate(frame_indices.tolist()):
            audible_age = 1 if is_noise_only[frame] else audible_age + bool(audible_age or is_audible[frame])
            is_skipped[frame] = offset % 2 and not 0 < audible_age <= trackers.word_frames
    return np.flatnonzero(is_skipped & ~is_onset)


def detect_speech(
    front_end: FrontEnd, hangovers: Hangovers, frames: Ints, discontinuities: Container[int], is_spotter: bool
) -> tuple[Ints, Ints, Ints]:
    """Run the VAD on `frames`. A speech segment is truncated after each frame index in `discontinuities`.

    Returns three arrays:
    - a row of `VadTrace` for each frame, which is speech while its hangover is above 0;
    - the indices of the non-speech frames at which the noise floor has changed;
    - for each frame, whether it is speech only because a keyword spotter (`is_spotter`) with two microphones stays on
      in noise.
    """
    trackers, stays_on_in_noise = front_end.trackers, is_spotter and front_end.array is not None
    rows, is_noise_only = np.zeros((len(frames), len(VadTrace._fields)), np.int64), np.zeros(len(frames), np.int64)
    noise_floor_change_frames = []
    channel_levels = [measure_band_levels(front_end, channel) for channel in split_channels(frames)]
    for frame, levels in enumerate(np.max(channel_levels, axis=0).tolist()):
        if frame == 0:
            bands = [_BandTracker(trackers, level) for level in levels]
            middle, previous_floor_sum, was_silent, was_active = bands[MIDDLE_BAND], sum(levels), True, False
            start_excess = min(max(levels[MIDDLE_BAND] - trackers.start_level_q8, 0), 1024)
            hangover = start_excess * trackers.hangover_at_start >> 10
        else:
            was_silent, hangover = hangover == 0, max(hangover - 1, 0)
        band_activity = [band.process_level(level, hangover > 0) for band, level in zip(bands, levels, strict=True)]
        is_active = any(band_activity)
        extended_hangover = hangover + (hangovers.run_increment if was_active else hangovers.onset_increment)
        if is_active and middle.peak - middle.floor > trackers.echo_range_q8:
            hangover = min(extended_hangover, hangovers.clean_limit)
        elif is_active:
            hangover = max(hangover, min(extended_hangover, hangovers.noisy_limit))
        if stays_on_in_noise and not hangover and middle.floor > trackers.noisy_level_q8:
            hangover = is_noise_only[frame] = 1
        rows[frame] = *levels, is_active, hangover
        was_active, floor_sum = is_active, sum(band.floor for band in bands)
        if hangover > 0:
            hangover, previous_floor_sum = (0, 0) if frame in discontinuities else (hangover, floor_sum)
        elif was_silent and abs(floor_sum - previous_floor_sum) > trackers.floor_change_q8:
            previous_floor_sum = floor_sum
            noise_floor_change_frames.append(frame)
    return rows, np.array(noise_floor_change_frames, np.int64), is_noise_only


class _BandTracker:
    """The noise floor of one band, the mean deviation of the level from it, and the peak level of the speech."""

    def __init__(self, trackers: TrackerConstants, first_level: int) -> None:
        self._trackers, self._deviation = trackers, trackers.min_margin_q8
        self.floor = self.peak = first_level

    def process_level(self, level: int, is_in_speech: bool) -> bool:
        """Update the estimates with one frame's `level`, and return whether the band is active in that frame."""
        trackers, excess = self._trackers, level - self.floor
        margin = min(trackers.min_margin_q8 + 3 * self._deviation, trackers.max_margin_q8)
        if abs(excess) < margin:
            self._deviation += (abs(excess) - self._deviation + 16) >> 5
        self.floor += min(excess >> 2, trackers.floor_rise_q8)
        if not is_in_speech:
            self.peak = level
            return excess > margin
        self.peak = max(level, self.peak - trackers.floor_rise_q8)
        return abs(excess) > margin and level > self.peak - trackers.echo_range_q8
