"""The classic MFCC features with deltas and delta-deltas, expressed as an encoder of one linear layer."""

from collections.abc import Sequence

import numpy as np

from harklet_core.affine import Affine
from harklet_core.audio import Samples
from harklet_core.encoder import Encoder, Layer
from harklet_core.frontend import FrontEnd
from harklet_simulator.feature_extractor import FeatureExtractor, build_placeholder_encoder

TARGET_DEVIATION = 256
"""The standard deviation at which both a fixed-point feature and its square retain enough precision."""


def build_delta_encoder(front_end: FrontEnd, recordings: Sequence[Samples], order: int = 2) -> Encoder:
    """Return an encoder that outputs the cepstra and their deltas up to `order`, each a regression over five frames.

    Each feature except c0 is scaled by a power of two, to a standard deviation near TARGET_DEVIATION on `recordings`.
    """
    tap_count, kernel, kernels = 4 * order + 1, np.array([1]), []
    for _ in range(order + 1):
        kernels.append(np.pad(kernel, (tap_count - len(kernel)) // 2))
        kernel = np.convolve(kernel, np.arange(-2, 3))
    weights = np.kron(kernels, np.eye(front_end.cepstra, front_end.feature_count, dtype=np.int64)) * 8

    extractor = FeatureExtractor(build_placeholder_encoder(front_end))
    subset = recordings[:: max(1, len(recordings) // 100)]
    segments = [segment.vectors for samples in subset for segment in extractor.extract_frames(samples)]
    frames = np.concatenate([np.zeros((tap_count, front_end.feature_count)), *segments])
    windows = np.lib.stride_tricks.sliding_window_view(frames, (tap_count, front_end.feature_count))
    deviations = (windows.reshape(len(windows), -1) @ weights.T).std(axis=0)
    shifts = np.round(np.log2(np.maximum(deviations / TARGET_DEVIATION, 1))).astype(np.int64)
    shifts[0] = 3  # This cancels the factor of 8 in the weights, so c0 passes through unchanged.
    layer = Layer(Affine(weights, np.zeros(len(weights), np.int64), shifts), tap_count, False)
    return Encoder(front_end, (layer,), lag=tap_count // 2)
