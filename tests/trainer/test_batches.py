"""Example sets, and the augmentation of batches in the cepstral domain.

An example is a labeled sequence of feature frames. A batch has one label per encoder step of `stride` frames, delayed
by `lag` steps.
"""

from dataclasses import replace

import numpy as np
import pytest
from scipy import fft

from harklet_core.frontend import FrontEnd
from harklet_simulator.feature_extractor import build_placeholder_encoder
from harklet_trainer.batches import NO_FEATURE_AUGMENTATION, BatchBuilder, Example, ExampleSet

FRONT_END = FrontEnd(mels=20, cepstra=14, suppress_noise=False, split_band=True)
ENCODER = replace(build_placeholder_encoder(FRONT_END), stride=2, lag=3)


def build_indexed_examples(lengths):
    """Return examples in which each frame's label, and every value of it, is its index among all the frames."""
    parts = np.split(np.arange(sum(lengths)), np.cumsum(lengths)[:-1])
    return [
        Example(np.tile(indices[:, None], FRONT_END.feature_count).astype(np.int16), indices, group)
        for group, indices in enumerate(parts, 10)
    ]


def build_batch(examples, example_indices, **augmentation):
    rng, config = np.random.default_rng(0), replace(NO_FEATURE_AUGMENTATION, **augmentation)
    return BatchBuilder(ExampleSet.from_examples(examples), ENCODER, config, rng)(np.array(example_indices), rng)


def test_concatenated_sets_equal_one_set_of_all_examples():
    examples = build_indexed_examples([5, 12, 3, 7])
    actual = ExampleSet.from_parts([ExampleSet.from_examples(examples[:1]), ExampleSet.from_examples(examples[1:])])
    expected = ExampleSet.from_examples(examples)
    assert len(actual) == 4 and all(map(np.array_equal, vars(actual).values(), vars(expected).values(), strict=True))


def test_an_unaugmented_batch_has_the_original_frames_and_lagged_labels():
    batch = build_batch(build_indexed_examples([5, 12]), [1, 0])
    assert np.allclose(batch.frames, np.array([*range(5, 17), 0, 1, 2, 3, 4, 4])[:, None], atol=1e-3)
    assert batch.labels.tolist() == [5, 5, 5, 5, 7, 9, 0, 0, 0]
    assert batch.step_offsets.tolist() == [0, 1, 2, 3, 4, 5, 0, 1, 2]
    assert (batch.bounds.tolist(), batch.groups.tolist()) == ([0, 6, 9], [11, 10])


def test_a_time_warp_is_monotonic_within_the_example_and_moves_the_labels_too():
    examples = build_indexed_examples([9, 100, 9])
    batch = build_batch(examples, [1] * 200, log_duration_range=(-0.15, 0.35), tempo_variation=0.35)
    lengths = 2 * np.diff(batch.bounds)
    assert 86 <= lengths.min() <= 92 and 136 <= lengths.max() <= 142
    frames_by_example = np.split(batch.frames[:, 0], 2 * batch.bounds[1:-1])
    for frames, labels in zip(frames_by_example, np.split(batch.labels, batch.bounds[1:-1]), strict=True):
        assert frames[0] == 9 and 100 <= frames[-1] <= 108 and np.all(np.diff(frames) >= 0)
        assert np.array_equal(labels[3:], frames[:-6:2])


def test_a_spectral_tilt_is_constant_within_an_example_and_leaves_c0_and_its_delta_unchanged():
    zeros = [Example(np.zeros((6, FRONT_END.feature_count), np.int16), np.zeros(6, int), 0)]
    frames = build_batch(zeros, [0] * 50, tilt_deviation=0.5).frames.reshape(50, 6, -1)
    assert np.all(frames == frames[:, :1])
    assert np.flatnonzero(frames[:, 0].std(axis=0)).tolist() == [1, 2, 3, 4, 5, 6, FRONT_END.cepstra]


def test_a_frequency_warp_shifts_a_formant_with_zero_mean_and_the_configured_deviation():
    source = np.zeros((2, FRONT_END.feature_count), np.int16)
    source[:, 1:14] = fft.dct(3000 * np.exp(-((np.arange(20) - 9.5) ** 2) / 8), norm="ortho")[1:14]
    frames = build_batch([Example(source, np.zeros(2, int), 0)], [0] * 500, warp_deviation=0.03).frames[::2]
    peaks = (fft.idct(frames[:, :14], n=2000).argmax(axis=1) + 0.5) / 100 - 0.5
    assert peaks.mean() == pytest.approx(9.5, abs=0.15) and peaks.std() == pytest.approx(0.03 * 20, rel=0.25)
