"""Training examples as labeled front-end frames, and batches of them with augmentation in the cepstral domain."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft

from harklet_core.arrays import Floats, Ints
from harklet_core.encoder import Encoder
from harklet_core.frontend import FrontEnd
from harklet_trainer.jit import jit_compile

IGNORED_LABEL = -1
"""The label of a frame that the frame-level loss ignores."""


@dataclass(frozen=True, eq=False)
class Example:
    """The frames of one speech segment, with a label for each. The recipe defines `group`, such as a word ID."""

    frames: NDArray[np.int16]
    labels: Ints
    group: int


@dataclass(frozen=True, eq=False)
class ExampleSet:
    """Concatenated examples. Example i has the frames from `bounds[i]` to `bounds[i + 1]`, and `groups[i]`."""

    frames: NDArray[np.int16]
    labels: Ints
    bounds: Ints
    groups: Ints

    @classmethod
    def from_examples(cls, examples: Sequence[Example]) -> ExampleSet:
        """Return the concatenation of `examples`, of which there must be at least one."""
        return cls(
            np.concatenate([example.frames for example in examples]),
            np.concatenate([example.labels for example in examples]),
            np.cumsum([0, *(len(example.frames) for example in examples)]),
            np.array([example.group for example in examples]),
        )

    @classmethod
    def from_parts(cls, parts: Sequence[ExampleSet]) -> ExampleSet:
        """Return the concatenation of the sets in `parts`, of which there must be at least one."""
        return cls(
            np.concatenate([part.frames for part in parts]),
            np.concatenate([part.labels for part in parts]),
            np.cumsum(np.concatenate([[0], *(np.diff(part.bounds) for part in parts)])),
            np.concatenate([part.groups for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.groups)


@dataclass(frozen=True, eq=False)
class Batch:
    """Concatenated examples, ready for the encoder. A step is one output of the encoder, every `stride` frames."""

    frames: Floats
    """`stride` rows for each step."""
    labels: Ints
    """For each step, the label of the frame that its features describe, which is `lag` steps earlier."""
    step_offsets: Ints
    """For each step, the number of steps since its example began."""
    bounds: Ints
    """Example i has the steps from `bounds[i]` to `bounds[i + 1]`."""
    example_indices: Ints
    """The index of each example in its ExampleSet."""
    groups: Ints
    """The group of each example."""


@dataclass(frozen=True)
class FeatureAugmentationConfig:
    """Perturbations of the cepstra, which are cheap enough to draw anew for each batch.

    The defaults were set by hand, and no script refits them.
    """

    log_duration_range: tuple[float, float] = (-0.15, 0.15)
    """The range of the natural log of the factor by which an example's duration changes."""
    tempo_variation: float = 0.25
    """The maximum relative change of the tempo within an example."""
    tilt_deviation: float = 0.5
    """The standard deviation of a smooth channel response, in natural log units of a mel band's power."""
    warp_deviation: float = 0.015
    """The standard deviation of the shift of the formants, as a fraction of the number of mel bands."""
    contrast_deviation: float = 0.1
    """The standard deviation of the log gain of each cepstral coefficient, which sharpens or flattens the formants."""
    tilt_order: int = 6
    """The channel response changes the cepstra from c1 to this order."""
    warp_count: int = 256
    """The number of warp matrices that are drawn in advance. Each example uses one of them."""


NO_FEATURE_AUGMENTATION = FeatureAugmentationConfig((0, 0), 0, 0, 0, 0)


class BatchBuilder:
    """Builds augmented batches of `examples` for the front end, stride and lag of `encoder`."""

    def __init__(
        self, examples: ExampleSet, encoder: Encoder, config: FeatureAugmentationConfig, rng: Generator
    ) -> None:
        self.examples, self.encoder, self.config = examples, encoder, config
        self._warps = _draw_warp_matrices(encoder.front_end, config, rng)

    def __call__(self, example_indices: Ints, rng: Generator) -> Batch:
        """Return a batch of the examples at `example_indices`, each with a random tempo, formant warp and channel."""
        examples, config, count = self.examples, self.config, len(example_indices)
        starts, ends = examples.bounds[example_indices], examples.bounds[example_indices + 1]
        stride, lag = self.encoder.stride, self.encoder.lag

        tempos = np.exp(-rng.uniform(*config.log_duration_range, count))
        step_counts = np.ceil((ends - starts) / tempos / stride).astype(np.int64)
        bounds = np.concatenate([[0], np.cumsum(step_counts)])
        frequencies = rng.uniform(0.1, 0.5, count)
        amplitudes = config.tempo_variation * tempos / frequencies * rng.random(count)
        phases = rng.uniform(0, 2 * np.pi, count)
        offsets = rng.random(count) * (stride * (config != NO_FEATURE_AUGMENTATION))
        time_warps = np.column_stack([tempos, amplitudes, frequencies, phases, offsets])
        tilts = self._draw_tilts(count, rng)
        warps = self._warps[rng.integers(len(self._warps), size=count)]

        frames = np.empty((bounds[-1] * stride, self.encoder.front_end.feature_count), np.float32)
        source_rows = np.empty(len(frames), np.int64)
        _perturb_frames(examples.frames, starts, ends, bounds * stride, time_warps, warps, tilts, frames, source_rows)
        steps = np.arange(bounds[-1])
        step_offsets = steps - np.repeat(bounds[:-1], step_counts)
        labels = examples.labels[source_rows[(steps - np.minimum(step_offsets, lag)) * stride]]
        return Batch(frames, labels, step_offsets, bounds, example_indices, examples.groups[example_indices])

    def _draw_tilts(self, count: int, rng: Generator) -> Floats:
        """Return `count` channel responses, as offsets to add to a frame. They leave c0 unchanged."""
        front_end, deviation = self.encoder.front_end, self.config.tilt_deviation
        tilts = np.zeros((count, front_end.feature_count), np.float32)
        orders = np.arange(1, min(self.config.tilt_order + 1, front_end.cepstra))
        tilts[:, orders] = rng.normal(0, 32 * deviation * front_end.mels**0.5 / orders, (count, len(orders)))
        if front_end.has_upper_band:
            tilts[:, front_end.cepstra] = rng.normal(0, 128 * deviation, count)
        return tilts


@jit_compile
def _perturb_frames(
    source: NDArray[np.int16],
    starts: Ints,
    ends: Ints,
    bounds: Ints,
    time_warps: Floats,
    warps: Floats,
    tilts: Floats,
    frames: Floats,
    source_rows: Ints,
) -> None:
    """Fill `frames` with `warps[i] @ frame + tilts[i]` for example i, and `source_rows` with each frame's origin.

    Example i is resampled from rows `starts[i]` to `ends[i]` of `source` into rows `bounds[i]` to `bounds[i + 1]`. Its
    time warp is a constant tempo plus a sinusoid. The first frame stays first, since it holds the noise floor.
    """
    for example in range(len(starts)):
        tempo, amplitude, frequency, phase, offset = time_warps[example]
        for time in range(bounds[example + 1] - bounds[example]):
            position = (
                tempo * time + amplitude * (np.sin(frequency * time + phase) - np.sin(phase)) + (offset if time else 0)
            )
            row = bounds[example] + time
            source_row = source_rows[row] = min(starts[example] + int(position), ends[example] - 1)
            for column in range(frames.shape[1]):
                total = tilts[example, column]
                for source_column in range(frames.shape[1]):
                    total += warps[example, column, source_column] * np.float32(source[source_row, source_column])
                frames[row, column] = total


def _draw_warp_matrices(front_end: FrontEnd, config: FeatureAugmentationConfig, rng: Generator) -> Floats:
    """Return random matrices that shift a frame's formants along the mel bands, and sharpen or flatten them."""
    mels, cepstra, count = front_end.mels, front_end.cepstra, config.warp_count
    # The shift is piecewise linear, with three inner knots, and 0 at the first and last band.
    knot_weights = np.array([np.interp(np.arange(mels), np.linspace(0, mels - 1, 5), row) for row in np.eye(5)[1:-1]])
    band_positions = np.arange(mels) + rng.normal(0, mels * config.warp_deviation, (count, 3)) @ knot_weights
    warps = np.tile(np.eye(front_end.feature_count, dtype=np.float32), (count, 1, 1))
    contrasts = np.exp(rng.normal(0, config.contrast_deviation, (count, cepstra - 1, 1)))
    warps[:, 1:cepstra, 1:cepstra] = compute_warp_matrices(front_end, band_positions) * contrasts
    return warps


def compute_warp_matrices(front_end: FrontEnd, band_positions: Floats) -> Floats:
    """Return a matrix over the cepstra from c1 on for each row of `band_positions`.

    It resamples the log spectrum, so that mel band i gets the value at the fractional band index `row[i]`.
    """
    mels, orders = front_end.mels, np.arange(1, front_end.cepstra)[:, None]
    basis = np.cos(np.pi / mels * orders * (band_positions[:, None] + 0.5)) * (2 / mels) ** 0.5
    matrices: Floats = fft.dct(basis, norm="ortho")[..., 1 : front_end.cepstra].swapaxes(1, 2)
    return matrices
