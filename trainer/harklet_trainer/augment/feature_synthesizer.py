"""The feature synthesizer: an autoregressive mixture density network from phone states to front-end frames.

Each frame is drawn from a mixture of Gaussians, given its state and the earlier frames. The speaker and the acoustic
conditions of a segment are therefore random, but consistent. `pretraining.feature_synthesizer` trains the network.

A state label is a context-dependent phone state, packed into an int64 as STATE_LABEL_DTYPE describes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from harklet_core.arrays import Floats, Ints
from harklet_core.frontend import FrontEnd
from harklet_trainer.archive import decode_archive, encode_archive, read_asset
from harklet_trainer.encoder.phone_model import PhoneModel
from harklet_trainer.text.phones import SILENCE_PHONE, STATE_LABEL_DTYPE

# These constants define the network's inputs and outputs. Changing one requires training it again.
HISTORY_FRAMES = 3
GAUSSIAN_COUNT = 4
PRIOR_FRAMES = 4
"""The running means of speech and of silence start at 0, with the weight of this many frames."""
MAX_TIMING_FRAMES = 8
"""The timing features saturate at this distance from the start or the end of a state."""
MIN_LOG_DEVIATION, MAX_LOG_DEVIATION = -3.5, 1.5


@dataclass(frozen=True, eq=False)
class FrameLabels:
    """The state label of each frame of concatenated segments. Segment i is from `bounds[i]` to `bounds[i + 1]`."""

    labels: Ints
    bounds: Ints

    def get_state_runs(self) -> tuple[Ints, Ints]:
        """Return the first frame and the number of frames of each run of equal labels within a segment."""
        is_start = np.diff(self.labels, prepend=0) != 0
        is_start[self.bounds[:-1]] = True
        starts = np.flatnonzero(is_start)
        return starts, np.diff(starts, append=len(self.labels))

    def compute_timing_features(self) -> Floats:
        """Return four features for each frame, which encode its distances from the start and the end of its state."""
        starts, lengths = self.get_state_runs()
        offsets = np.arange(len(self.labels)) - np.repeat(starts, lengths)
        distances = np.minimum([offsets, np.repeat(lengths, lengths) - offsets - 1], MAX_TIMING_FRAMES).T
        return np.hstack([distances / 4 - 0.5, 2 / (distances + 1) - 1], dtype=np.float32)

    def iterate_histories(self, frames: Floats) -> Iterator[tuple[Ints, Floats]]:
        """Yield, for t = 0, 1 ..., the row of frame t of each segment that has one, and the history of each such row.

        A history is the previous HISTORY_FRAMES `frames`, newest first. Then, for speech and for silence, it has the
        mean of the segment's earlier frames, and the fraction of that mean that is not from the prior. The rows are
        read from `frames` only after they are yielded, so the caller may fill them in.
        """
        order = np.argsort(-np.diff(self.bounds), kind="stable")
        starts, lengths, width = self.bounds[order], np.diff(self.bounds)[order], frames.shape[1]
        sum_indices = is_silence(self.labels).astype(np.int64)
        recent_frames = np.zeros((len(order), HISTORY_FRAMES * width), np.float32)
        sums = np.zeros((len(order), 2, width + 1), np.float32)  # The last column counts the frames.
        for time in range(lengths[0]):
            rows = starts[lengths > time] + time
            recent_frames, sums = recent_frames[: len(rows)], sums[: len(rows)]
            running_means = (sums / (sums[..., -1:] + PRIOR_FRAMES)).reshape(len(rows), -1)
            yield rows, np.concatenate([recent_frames, running_means], axis=1)
            new_frames = frames[rows]
            recent_frames = np.concatenate([new_frames, recent_frames[:, :-width]], axis=1)
            increments = np.concatenate([new_frames, np.ones((len(rows), 1), np.float32)], axis=1)
            sums[np.arange(len(rows)), sum_indices[rows]] += increments


def is_silence(labels: Ints) -> NDArray[np.bool_]:
    """Return for each of the state `labels` whether its center phone is silence."""
    center_phones = np.ascontiguousarray(labels).view(STATE_LABEL_DTYPE)["phones"][:, 2]
    result: NDArray[np.bool_] = center_phones == SILENCE_PHONE
    return result


@dataclass(frozen=True, eq=False)
class FeatureSynthesizer:
    """The trained network. It predicts the change of every column of a standardized frame except c0."""

    phone_model: PhoneModel
    """Maps a state label to the vector that conditions the network."""
    layers: Sequence[Floats]
    """The matrix of each layer, with the biases as its last row."""
    frame_moments: Floats
    """Two rows: the mean and the standard deviation by which frames are standardized."""
    coloring_matrix: Floats
    """Maps the network's decorrelated outputs to the change of a standardized frame."""
    duration_weights: Floats
    """The weights and then the bias of a linear regression from a state's vector to its mean number of frames."""

    def forward(self, inputs: Floats) -> Floats:
        """Return the network's output for each row of `inputs`: a scaled state vector, timing features, a history."""
        values = inputs
        for index, layer in enumerate(self.layers):
            if index:
                np.maximum(values, 0, out=values)
            values = values @ layer[:-1]
            values += layer[-1]
        return values

    def scale_state_means(self, means: Floats) -> Floats:
        """Return the phone model's unit-length `means`, scaled to an RMS of 1 like the network's other inputs."""
        scaled: Floats = means * np.float32(means.shape[1] ** 0.5)
        return scaled

    def predict_frame_counts(self, labels: Ints) -> Floats:
        """Return the mean duration in frames, at least 1, of each of the state `labels`."""
        weights, bias = self.duration_weights[:-1], self.duration_weights[-1]
        frame_counts: Floats = np.maximum(1, self.phone_model.predict_means(labels) @ weights + bias)
        return frame_counts

    def synthesize_frames(self, frame_labels: FrameLabels, front_end: FrontEnd, rng: Generator) -> NDArray[np.int16]:
        """Return a random frame for each of `frame_labels`, as `front_end` of a pretrained encoder would compute it."""
        starts, lengths = frame_labels.get_state_runs()
        state_vectors = self.scale_state_means(self.phone_model.predict_means(frame_labels.labels[starts]))
        state_indices, timing = np.repeat(np.arange(len(starts)), lengths), frame_labels.compute_timing_features()
        (mean, deviation), trackers = self.frame_moments, front_end.trackers
        frames = np.zeros((len(frame_labels.labels), len(mean)), np.float32)
        for time, (rows, history) in enumerate(frame_labels.iterate_histories(frames)):
            inputs = np.concatenate([state_vectors[state_indices[rows]], timing[rows], history], axis=1)
            log_weights, means, log_deviations = split_output(self.forward(inputs))
            gaussians = np.arange(len(rows)), (log_weights + rng.gumbel(size=log_weights.shape)).argmax(axis=1)
            noise = np.exp(log_deviations[gaussians]) * rng.standard_normal((len(rows), means.shape[2]), np.float32)
            changes = (means[gaussians] + noise) @ self.coloring_matrix
            frames[rows, 1:] = (get_previous_frames(history, len(mean)) + changes).clip(-5, 5)
            # c0 is relative to its decaying peak, so it follows from the last column, which is its change.
            c0_change = frames[rows, -1] * deviation[-1] + mean[-1]
            previous_c0 = history[:, 0] * deviation[0] + mean[0]
            c0 = np.clip(previous_c0 + c0_change + trackers.peak_decay_q5, -trackers.level_range_q5, 0) * (time > 0)
            frames[rows, 0] = (c0 - mean[0]) / deviation[0]
        quantized: NDArray[np.int16] = np.rint(frames * deviation + mean).astype(np.int16)
        quantized[:, front_end.cepstra] *= front_end.has_upper_band
        return quantized

    def to_bytes(self) -> bytes:
        """Return the contents of the asset feature-synthesizer.npz."""
        exact_arrays = {
            "scaling": self.frame_moments,
            "mixing": self.coloring_matrix,
            "durations": self.duration_weights,
        }
        layers = {f"layer{index}": layer for index, layer in enumerate(self.layers)}
        return encode_archive(exact_arrays, self.phone_model.to_arrays() | layers)

    @classmethod
    def from_bytes(cls, content: bytes) -> FeatureSynthesizer:
        """Return the synthesizer in `content`, which `to_bytes` made."""
        arrays = decode_archive(content)
        return cls(
            PhoneModel.from_arrays(arrays),
            layers=[arrays[key] for key in sorted(arrays) if key.startswith("layer")],
            frame_moments=arrays["scaling"],
            coloring_matrix=arrays["mixing"],
            duration_weights=arrays["durations"],
        )


def split_output(output: Floats) -> tuple[Floats, Floats, Floats]:
    """Return each Gaussian's unnormalized log weight, means and log deviations, for each row of `output`."""
    parameters = output[:, GAUSSIAN_COUNT:].reshape(len(output), 2, GAUSSIAN_COUNT, -1)
    return output[:, :GAUSSIAN_COUNT], parameters[:, 0], parameters[:, 1].clip(MIN_LOG_DEVIATION, MAX_LOG_DEVIATION)


def get_previous_frames(history: Floats, width: int) -> Floats:
    """Return for each row of `history` the values to which the network's predicted change is added.

    They are the previous frame, of `width` columns, without c0. The last is 0, since that column is itself a change.
    """
    previous: Floats = history[:, 1:width] * (np.arange(1, width) < width - 1)
    return previous


@cache
def load_feature_synthesizer() -> FeatureSynthesizer:
    """Return the bundled feature synthesizer."""
    return FeatureSynthesizer.from_bytes(read_asset("feature-synthesizer.npz"))
