"""The intermediate results of each stage of a recognizer on one recording, from the C or from a reference.

A frame is one output of the front end, and a step is one output of the encoder. An analyzed frame is one whose spectrum
is computed.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from harklet_core.events import Event
from harklet_core.graph import MAX_TAGS
from harklet_core.microphones import COVARIANCE_STRIDE
from harklet_core.model import Model
from harklet_core.semantics import EMPTY_SEMANTICS, MAX_SLOTS

NumericArray = NDArray[Any]
"""Integers, or floats from the float reference."""

STAGES = (
    *("endpoint", "bins", "steering", "spectrum", "mel", "denoised", "cepstra", "upper", "clock", "frames"),
    *("layers", "trim", "features", "scores", "steps", "tokens", "events"),
)
"""The stages that can be traced, in the order of the STAGE_ constants of harness.c."""
TAG_WORDS = MAX_TAGS // 32
"""The 32-bit words that hold an event's tags."""


class VadTrace(NamedTuple):
    """The endpointer's results for every frame.

    `low`, `middle` and `high` are the band levels, as log2 in Q8. A frame is speech while `hangover` is above 0.
    """

    low: NumericArray
    middle: NumericArray
    high: NumericArray
    is_active: NumericArray
    hangover: NumericArray


class StereoBins(NamedTuple):
    """The complex FFT bins of two microphones, for each analyzed frame.

    `parts` has the shape (frames, 2 microphones, bins, 2 parts), in units of 2**`exponents`, of shape (frames, 2).
    """

    parts: NumericArray
    exponents: NumericArray

    @classmethod
    def from_rows(cls, rows: NumericArray) -> StereoBins:
        """Return the bins in `rows` of the stage "bins", where each microphone's exponent follows its parts."""
        channels = rows.reshape(len(rows), 2, rows.shape[1] // 2)
        return cls(channels[..., :-1].reshape(len(rows), 2, channels.shape[2] // 2, 2), channels[..., -1])

    @property
    def values(self) -> NumericArray:
        """The bins as complex numbers of shape (frames, 2, bins), where a full-scale sample is 1."""
        values: NumericArray = self.parts @ [1, 1j] * 2.0 ** self.exponents[..., None]
        return values


class ChannelMode(IntEnum):
    """The channels that a stereo frame uses. Of IDENTICAL channels it uses the first, at the gain of both."""

    BOTH = 0
    IDENTICAL = 1
    FIRST = 2
    SECOND = 3


class SteeringState(NamedTuple):
    """The microphone array's state after one analyzed frame.

    `is_noise` is whether the frame updates the noise statistics, and `channel_mode` is a ChannelMode.
    `level_fraction_q16` is the first microphone's mean fraction of the level. The gain-matched bins are in units of
    2**`exponent`. `direction` is the steering direction, as a quantized sine of the angle.
    """

    is_noise: bool
    channel_mode: int
    level_fraction_q16: int
    exponent: int
    direction: int
    noise_frame_count: int

    @property
    def has_beam(self) -> bool:
        """Whether the frame is beamformed, which needs both channels and a noise estimate."""
        return self.channel_mode == ChannelMode.BOTH and self.noise_frame_count > 0

    @property
    def is_first_noise(self) -> bool:
        """Whether this is the first noise frame since the statistics were reset."""
        return self.is_noise and self.noise_frame_count == 1

    @property
    def covariance_rate(self) -> int | None:
        """The frame's weight in the noise covariance is 2**-covariance_rate. It is None if the frame is not used."""
        update_count, remainder = divmod(self.noise_frame_count - 1, COVARIANCE_STRIDE)
        return (update_count + 1).bit_length() - 1 if self.is_noise and not remainder else None


class PowerSpectra(NamedTuple):
    """The power in each FFT bin of each analyzed frame, in units of 2**exponent."""

    powers: NumericArray
    exponent: NumericArray


class FrameClock(NamedTuple):
    """For each row of the stage "frames": whether it starts a speech segment, and the samples fed up to its end."""

    is_segment_start: NumericArray
    position: NumericArray


class TrimBounds(NamedTuple):
    """For each buffered speech segment: the first step that trimming kept, and the step after the last."""

    first: NumericArray
    end: NumericArray


class StepClock(NamedTuple):
    """For each row of the stage "scores": its index in its speech segment, and that segment's first sample."""

    step_index: NumericArray
    speech_start: NumericArray


class EventTrace(NamedTuple):
    """The fields of kws_event_t for each event. `slots` has a row of values, and `tags` a row of 32-bit masks."""

    word: NumericArray
    confidence: NumericArray
    start: NumericArray
    end: NumericArray
    ends_phrase: NumericArray
    direction: NumericArray
    intent: NumericArray
    slots: NumericArray
    tags: NumericArray


class Trace(dict[str, NumericArray]):
    """Maps each traced stage to an array with one row for each time that the stage ran.

    The properties split the stages whose columns have different meanings into named fields.
    """

    @property
    def vad(self) -> VadTrace:
        return VadTrace(*self["endpoint"].T)

    @property
    def spectra(self) -> PowerSpectra:
        return PowerSpectra(self["spectrum"][:, :-1], self["spectrum"][:, -1:])

    @property
    def clock(self) -> FrameClock:
        return FrameClock(*self["clock"].T)

    @property
    def steps(self) -> StepClock:
        return StepClock(*self["steps"].T)

    @property
    def events(self) -> EventTrace:
        scalars, slots, tags = np.split(self["events"], [-MAX_SLOTS - TAG_WORDS, -TAG_WORDS], axis=1)
        return EventTrace._make([*scalars.T, slots, tags])

    def decode_events(self, model: Model) -> list[Event]:
        """Return the traced events, with their words, tags, intents and slots resolved to the names in `model`."""
        events, semantics = [], model.meanings or EMPTY_SEMANTICS
        rows = zip(*(field.tolist() for field in self.events), strict=True)
        for word_id, confidence, start, end, ends_phrase, degrees, intent_id, slot_values, tag_masks in rows:
            tags = tuple(tag for index, tag in enumerate(model.graph.tags) if tag_masks[index // 32] >> index % 32 & 1)
            positions = start % (1 << 32), end % (1 << 32)  # The trace stores the C's unsigned values as signed.
            intent, slots = semantics.decode_values(intent_id, slot_values)
            direction = degrees if model.front_end.array else None
            word = model.words[word_id]
            events.append(Event(word, confidence, *positions, bool(ends_phrase), tags, intent, slots, direction))
        return events

    def find_speech_segments(self) -> NDArray[np.intp]:
        """Return a row for each speech segment, with the index of its first frame and the index after its last."""
        return np.flatnonzero(np.diff(self.vad.hangover > 0, prepend=False, append=False)).reshape(-1, 2)


def get_stage_widths(model: Model) -> dict[str, int]:
    """Return the number of values in one row of each stage of `model`, by stage name."""
    front_end = model.front_end
    return {
        "endpoint": len(VadTrace._fields),
        "bins": 2 * (2 * front_end.bin_count + 1) if front_end.array else 1,
        "steering": len(SteeringState._fields),
        "spectrum": front_end.fft_size // 2 + 1,
        "mel": front_end.mels,
        "denoised": front_end.mels,
        "cepstra": front_end.cepstra,
        "upper": 1,
        "clock": len(FrameClock._fields),
        "frames": front_end.feature_count,
        "layers": sum(layer.affine.row_count for layer in model.encoder.layers),
        "trim": len(TrimBounds._fields),
        "features": model.encoder.feature_count,
        "scores": len(model.head),
        "steps": len(StepClock._fields),
        "tokens": len(model.graph.states),
        "events": len(EventTrace._fields) - 2 + TAG_WORDS + MAX_SLOTS,
    }


def compute_max_rows(model: Model, sample_count: int) -> int:
    """Return an upper bound on the rows that `sample_count` samples and a flush add to any stage of `model`."""
    return sample_count // model.front_end.hop_length + 1 + model.flush_frames + model.decision.max_steps
