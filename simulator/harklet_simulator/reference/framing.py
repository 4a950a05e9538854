"""Converts a sequence of API calls into overlapping frames, each with its sample position and the caller's settings."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from harklet_core.arrays import Ints
from harklet_core.audio import Samples, create_empty_samples
from harklet_core.frontend import FrontEnd
from harklet_core.gate import WINDOW_MS
from harklet_simulator.reference.calls import (
    ApiCall,
    Enable,
    Feed,
    Flush,
    SetThreshold,
    SetWindow,
    SetWordThreshold,
    Skip,
)


@dataclass(frozen=True)
class CallerSettings:
    """The values that the application has set through the API."""

    threshold: int = 0
    disabled_words: frozenset[int] = frozenset()
    word_thresholds: Mapping[int, int] = field(default_factory=dict)
    window_ms: int = WINDOW_MS

    def accepts_word(self, word_id: int, confidence: int) -> bool:
        """Return whether the word `word_id` is enabled and `confidence` reaches its threshold."""
        return confidence >= self.word_thresholds.get(word_id, self.threshold) and word_id not in self.disabled_words


@dataclass(frozen=True)
class StreamSnapshot:
    """The state of the stream after `position` samples. Unlike the C's 32-bit counter, `position` never wraps."""

    position: int
    settings: CallerSettings


@dataclass(frozen=True)
class Discontinuity:
    """A call of kws_flush, which ends the audio, or of kws_skip, which reports dropped samples.

    Both end the current speech segment, and only a flush decodes it to its end.
    """

    snapshot: StreamSnapshot
    is_flush: bool


@dataclass(frozen=True, eq=False)
class FrameStream:
    """All frames of a run.

    `snapshots[i]` is the state at the last sample of `frames[i]`. `discontinuities[i]` is the first flush or skip
    between frames i and i + 1, if there is one.
    """

    frames: Ints
    snapshots: list[StreamSnapshot]
    discontinuities: dict[int, Discontinuity]


def split_into_frames(front_end: FrontEnd, samples: Samples) -> Ints:
    """Return one row of `front_end.frame_length` samples for each hop at which a complete frame fits in `samples`."""
    starts = np.arange(0, len(samples) - front_end.frame_length + 1, front_end.hop_length)
    frames: Ints = samples[starts[:, None] + np.arange(front_end.frame_length)].astype(np.int64)
    return frames


def build_frame_stream(front_end: FrontEnd, calls: Iterable[ApiCall]) -> FrameStream:
    """Return the frames that `calls` produce after kws_init. A final flush is implied."""
    position, settings, pending = 0, CallerSettings(), create_empty_samples(front_end.microphone_count)
    frame_blocks = [split_into_frames(front_end, pending)]
    snapshots: list[StreamSnapshot] = []
    discontinuities: dict[int, Discontinuity] = {}
    for call in [*calls, Flush()]:
        match call:
            case Feed(samples):
                first_frame_end = position - len(pending) + front_end.frame_length
                pending = np.concatenate([pending, samples])
                frame_blocks.append(split_into_frames(front_end, pending))
                consumed_count = len(frame_blocks[-1]) * front_end.hop_length
                offsets = range(0, consumed_count, front_end.hop_length)
                snapshots += [StreamSnapshot(first_frame_end + offset, settings) for offset in offsets]
                pending, position = pending[consumed_count:], position + len(samples)
            case Flush():
                discontinuities.setdefault(
                    len(snapshots) - 1, Discontinuity(StreamSnapshot(position, settings), is_flush=True)
                )
                pending = pending[:0]
            case Skip(sample_count) if sample_count:
                discontinuities.setdefault(
                    len(snapshots) - 1, Discontinuity(StreamSnapshot(position, settings), is_flush=False)
                )
                pending, position = pending[:0], position + sample_count
            case SetThreshold(confidence):
                settings = replace(settings, threshold=confidence)
            case SetWordThreshold(word_id, confidence):
                settings = replace(settings, word_thresholds={**settings.word_thresholds, word_id: confidence})
            case SetWindow(window_ms):
                settings = replace(settings, window_ms=window_ms)
            case Enable(word_id, is_enabled) if is_enabled:
                settings = replace(settings, disabled_words=settings.disabled_words - {word_id})
            case Enable(word_id):
                settings = replace(settings, disabled_words=settings.disabled_words | {word_id})
    return FrameStream(np.concatenate(frame_blocks), snapshots, discontinuities)
