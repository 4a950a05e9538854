"""Frame energy, and energy-based detection of active segments, for recordings on the host.

Each detector sets a threshold from the recording's own noise floor and peak, and groups the frames above it into runs.
The thresholds are heuristic, and no script fits them. The device has its own streaming VAD.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from harklet_core.arrays import Floats, Ints
from harklet_core.audio import Samples

FRAMES_PER_SECOND = 100
MIN_PAUSE_FRAMES = 30
"""A gap of this length separates two segments. It exceeds the closure of a stop consonant, and the gap in "zoom in"."""
UTTERANCE_PAUSE_FRAMES = 45
"""A gap of this length ends an utterance."""
MARGIN_FRAMES = 30
"""The silence to include on each side of an utterance that is cut from a recording."""
MIN_SPEECH_FRAMES = 7
"""A segment with fewer frames near its peak level is a click."""
MIN_DYNAMIC_RANGE_DB = 10
"""A recording whose peak is less far above its noise floor has no segments."""
MIN_LIVE_SNR_DB, MIN_LIVE_LEVEL_DB = 18, 35
"""The minimum peak of an utterance from a microphone: above the noise floor, and above 1 LSB (so -55 dBFS)."""

type FrameLevels = NDArray[np.float64]
"""The level of each 10 ms frame, in dB above one least significant bit (LSB)."""

type Segment = tuple[int, int]
"""The index of a run's first frame, and that of the frame after its last."""


def reshape_into_frames[Scalar: np.generic](samples: NDArray[Scalar], frame_length: int) -> NDArray[Scalar]:
    """Return `samples` as consecutive rows of `frame_length`. An incomplete last frame is dropped."""
    return samples[: len(samples) // frame_length * frame_length].reshape(-1, frame_length)


def compute_frame_levels(samples: Samples, rate: int) -> FrameLevels:
    """Return the level of each 10 ms of `samples` at `rate` Hz, without its DC offset. Digital silence is 0 dB."""
    frames = reshape_into_frames(samples, rate // FRAMES_PER_SECOND)
    chunks = np.array_split(frames, 1 + len(frames) // (60 * FRAMES_PER_SECOND))  # Bounds the temporary memory.
    power: NDArray[np.float64] = np.concatenate([chunk.var(axis=1) for chunk in chunks])
    return 10 * np.log10(1 + power)


def detect_active_frames(
    power: Floats, *, floor_quantile: float, floor_ratio: float, peak_ratios: tuple[float, float]
) -> NDArray[np.bool_]:
    """Return, for each frame's linear `power`, whether it reaches `floor_ratio` times the noise floor.

    The noise floor is the `floor_quantile` of `power`. The threshold is clamped so that the ratio of the peak power to
    it lies within `peak_ratios`, as (minimum, maximum). So at least one frame is active.
    """
    peak, (min_ratio, max_ratio) = power.max(), peak_ratios
    threshold: np.floating[Any] = np.clip(
        floor_ratio * np.quantile(power, floor_quantile), peak / max_ratio, peak / min_ratio
    )
    return power >= threshold


def find_runs(is_active: NDArray[np.bool_], min_gap_frames: int = 1) -> list[Segment]:
    """Return the runs of true values in `is_active`. Runs that are fewer than `min_gap_frames` apart are merged."""
    indices = np.flatnonzero(is_active)
    runs = np.split(indices, np.flatnonzero(np.diff(indices) > min_gap_frames) + 1)
    return [(int(run[0]), int(run[-1]) + 1) for run in runs if len(run)]


def find_active_span(samples: Samples, rate: int) -> tuple[int, int]:
    """Return the start and end, in samples, of the one word in `samples` at `rate` Hz.

    It is the run of active frames with the most energy. A frame is active if it is 6 dB above the noise floor, with the
    threshold clamped to 10 to 25 dB below the peak. Gaps of less than 250 ms don't end a run.
    """
    frame_length = rate // FRAMES_PER_SECOND
    padded = np.pad(samples, (0, -len(samples) % frame_length), "edge")
    frames = reshape_into_frames(padded, frame_length).astype(np.float32)
    # The first difference emphasizes fricatives, and the convolution sums three frames.
    power = np.convolve(frames.var(axis=1) + np.diff(frames).var(axis=1), np.ones(3))[1:-1]
    is_active = detect_active_frames(power, floor_quantile=0.1, floor_ratio=4, peak_ratios=(10, 300))
    start, end = max(find_runs(is_active, 25), key=lambda run: power[slice(*run)][is_active[slice(*run)]].sum())
    return start * frame_length, min(len(samples), end * frame_length)


def find_active_spans(samples: Samples, rate: int) -> Ints:
    """Return a row of (start, end), in samples, for each run of active frames in `samples` at `rate` Hz.

    A frame is active if it is 8 dB above the noise floor, with the threshold clamped to 12 to 30 dB below the peak.
    """
    levels = np.append(compute_frame_levels(samples, rate), 0)
    is_active = levels >= np.clip(np.quantile(levels, 0.1) + 8, levels.max() - 30, levels.max() - 12)
    return np.array(find_runs(is_active), np.int64) * rate // FRAMES_PER_SECOND


def split_at_pauses(levels: FrameLevels) -> list[Segment]:
    """Return the active segments of `levels` that pauses of MIN_PAUSE_FRAMES separate. Stationary noise has none."""
    # Digital silence is an editor's padding and not the noise floor, unless it is long enough to be the pauses.
    recorded_levels = levels[levels > 0] if np.mean(levels == 0) < 0.25 else levels
    floor, peak = np.percentile(recorded_levels, [15, 99])
    if peak - floor < MIN_DYNAMIC_RANGE_DB:
        return []
    return find_runs(levels > max(floor + max(6, (peak - floor) / 4), peak - 35), MIN_PAUSE_FRAMES)


def find_speech_segments(levels: FrameLevels) -> dict[Segment, float]:
    """Return the segments of `split_at_pauses` that are longer than a click, in order, each with its peak in dB."""
    peaks = {segment: float(levels[slice(*segment)].max()) for segment in split_at_pauses(levels)}
    return {
        segment: peak
        for segment, peak in peaks.items()
        if np.sum(levels[slice(*segment)] > peak - 15) >= MIN_SPEECH_FRAMES
    }


def find_first_utterance(samples: Samples, rate: int) -> slice | None:
    """Return the slice of the first complete utterance in live `samples` at `rate` Hz, or None if there is none yet.

    An utterance is complete if a pause precedes and follows it. Clicks and faint speech are ignored. The slice includes
    MARGIN_FRAMES on each side.
    """
    levels = compute_frame_levels(samples, rate)
    if len(levels) <= UTTERANCE_PAUSE_FRAMES:
        return None
    min_peak = max(np.percentile(levels, 15) + MIN_LIVE_SNR_DB, MIN_LIVE_LEVEL_DB)
    frame_length = rate // FRAMES_PER_SECOND
    for (start, end), peak in find_speech_segments(levels).items():
        if start > 0 and end + UTTERANCE_PAUSE_FRAMES <= len(levels) and peak > min_peak:
            return slice(max(0, start - MARGIN_FRAMES) * frame_length, (end + MARGIN_FRAMES) * frame_length)
    return None
