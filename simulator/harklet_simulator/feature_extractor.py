"""Extracts frames and features with the host build of the C, so that training sees exactly the device's values.

A *frame* is an output vector of the front end. *Features* are output vectors of the encoder, one per step, which is
`encoder.stride` frames.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from harklet_core.affine import Affine
from harklet_core.arrays import Ints
from harklet_core.audio import Samples
from harklet_core.decision import MAX_STEPS, Decision
from harklet_core.encoder import Encoder, Layer
from harklet_core.frontend import FrontEnd
from harklet_core.graph import NO_WORD, Chain, Graph, State
from harklet_core.head import Head
from harklet_core.model import Model
from harklet_simulator.host import Recognizer
from harklet_simulator.trace import NumericArray, Trace


@dataclass(frozen=True, eq=False)
class Speech:
    """One speech segment from the voice activity detector. Row i of `vectors` describes sample start + i * period."""

    vectors: NDArray[np.int16]
    start: int
    period: int

    @property
    def times(self) -> Ints:
        """The sample position of each row of `vectors`."""
        return self.start + self.period * np.arange(len(self.vectors))


def encode(model: Model, samples: Samples) -> list[Speech]:
    """Return the features that a device with `model` computes after power-on, for each speech segment of `samples`.

    Raises HarkletError unless `samples` is an int16 array with the model's channel count.
    """
    trace = Recognizer(model).trace(samples, ["steps", "features"])
    return split_steps_into_segments(model, trace, trace["features"])


def split_steps_into_segments(model: Model, trace: Trace, rows: NumericArray) -> list[Speech]:
    """Return `rows`, which has features or scores for each step of `trace`, split into runs of consecutive steps."""
    steps, encoder = trace.steps, model.encoder
    times = steps.speech_start + (steps.step_index - encoder.lag) * encoder.step_samples
    is_start = (np.diff(steps.speech_start, prepend=-1) != 0) | (np.diff(steps.step_index, prepend=0) != 1)
    segments = zip(np.split(rows.astype(np.int16), np.flatnonzero(is_start))[1:], times[is_start], strict=True)
    return [Speech(vectors, int(start), encoder.step_samples) for vectors, start in segments]


class FeatureExtractor:
    """Runs `encoder`, or only its front end, without a trained model. It is thread-safe.

    The voice activity detector (VAD) uses the settings of `decision`. The end of a recording is padded as for words
    that end in `trailing_silence` silence states.
    """

    def __init__(self, encoder: Encoder, decision: Decision | None = None, trailing_silence: int = 0) -> None:
        self.encoder = encoder
        decision = (decision or Decision("utterance", (), MAX_STEPS)).without_approximations()
        self._decision = replace(decision, kind="utterance", thresholds=(0,), beam=None, worst_word_weight=0)
        states = (State(0, 0, 0),) * max(1, trailing_silence)
        self._graph = Graph((Chain(0, 1, NO_WORD, 0, states, 0, trailing_silence),))
        self._encoder_model = self._build_placeholder_model(encoder)
        placeholder = replace(build_placeholder_encoder(encoder.front_end), stride=encoder.stride, lag=encoder.lag)
        self._front_end_model = self._build_placeholder_model(placeholder)

    @classmethod
    def from_model(cls, model: Model) -> FeatureExtractor:
        """Return an extractor with the encoder, the VAD settings and the padding of `model`."""
        return cls(model.encoder, model.decision, model.tail_pause)

    def extract_frames(self, samples: Samples) -> list[Speech]:
        """Return the front end's frames for each speech segment of `samples`."""
        front_end = self.encoder.front_end
        trace = Recognizer(self._front_end_model).trace(samples, ["clock", "frames"])
        first_rows = np.flatnonzero(trace.clock.is_segment_start)
        starts = trace.clock.position[first_rows] - front_end.frame_length
        segments = zip(np.split(trace["frames"].astype(np.int16), first_rows)[1:], starts, strict=True)
        return [Speech(vectors, int(start), front_end.hop_length) for vectors, start in segments]

    def extract_active_frames(self, samples: Samples) -> NDArray[np.int16]:
        """Return the frames of `samples` that the VAD marks as active, which excludes those of its hangover."""
        trace = Recognizer(self._front_end_model).trace(samples, ["endpoint", "frames"])
        is_active = trace.vad.is_active[trace.vad.hangover > 0] > 0
        frames: NDArray[np.int16] = trace["frames"][: len(is_active)][is_active].astype(np.int16)
        return frames

    def extract_features(self, samples: Samples) -> list[Speech]:
        """Return the encoder's features for each speech segment of `samples`."""
        return encode(self._encoder_model, samples)

    def extract_longest_segment(self, samples: Samples) -> NDArray[np.int16]:
        """Return the features of the longest speech segment of `samples`, or no rows if it has no speech."""
        no_features = np.zeros((0, self.encoder.feature_count), np.int16)
        return max((speech.vectors for speech in self.extract_features(samples)), key=len, default=no_features)

    def trace_vad(self, samples: Samples) -> Trace:
        """Return a trace of `samples` that has only the VAD's stage."""
        return Recognizer(self._front_end_model).trace(samples, ["endpoint"])

    def _build_placeholder_model(self, encoder: Encoder) -> Model:
        """Return a model with one dummy GMM and one dummy HMM, since the C can run `encoder` only within a model."""
        head = Head(np.ones(1, np.int64), _create_zero_affine(encoder.feature_count))
        return Model("commands", ("none",), encoder, head, self._graph, self._decision)


def build_placeholder_encoder(front_end: FrontEnd) -> Encoder:
    """Return the smallest valid encoder on `front_end`, for use where only the front end's frames are needed."""
    return Encoder(front_end, (Layer(_create_zero_affine(front_end.feature_count), 1, False),))


def _create_zero_affine(input_count: int) -> Affine:
    return Affine(np.zeros((1, input_count), np.int64), np.zeros(1, np.int64), np.zeros(1, np.int64))
