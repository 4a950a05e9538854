"""The stages from cepstra to mixture scores, for both backends: level normalization, the encoder and the GMMs.

The encoder computes one output, a step, every `encoder.stride` frames. Q5 values have 5 fractional bits.
"""

import numpy as np

from harklet_core.arrays import Ints
from harklet_core.encoder import MAX_ACTIVATION, MAX_FEATURE
from harklet_core.frontend import FrontEnd
from harklet_core.head import BACKGROUND, MAX_SCORE
from harklet_simulator.reference.reference_run import ReferenceRun
from harklet_simulator.trace import NumericArray

MAX_DENSITY_Q5 = 1 << 29
"""The limit of a Gaussian's log-density, so that the difference of two fits in 32 bits."""


def delay_cepstra(front_end: FrontEnd, cepstra: NumericArray, restart_rows: Ints) -> NumericArray:
    """Return `cepstra` delayed by one row, so that each speech segment starts with a frame of the noise before it.

    Row 0 and `restart_rows`, which follow kws_flush or kws_skip, have no such frame. They get a flat spectrum whose c0
    is `onset_q5` below that of their input row.
    """
    delayed, rows = np.roll(cepstra, 1, axis=0), [0, *restart_rows]
    delayed[rows, 0], delayed[rows, 1:] = cepstra[rows, 0] - front_end.trackers.onset_q5, 0
    return delayed


def normalize_level(front_end: FrontEnd, cepstra: NumericArray) -> NumericArray:
    """Return the `cepstra` of one speech segment with c0 relative to its decaying peak, and delta c0 appended."""
    trackers, c0 = front_end.trackers, cepstra[:, 0]
    decays = trackers.peak_decay_q5 * np.arange(len(c0))
    peaks = np.maximum.accumulate(c0 + decays) - decays
    deltas = np.diff(c0, prepend=c0[0]).clip(-trackers.level_range_q5, trackers.level_range_q5)
    return np.column_stack([np.maximum(c0 - peaks, -trackers.level_range_q5), cepstra[:, 1:], deltas])


def run_layers(run: ReferenceRun, vectors: NumericArray, frame_indices: Ints) -> NumericArray:
    """Return the encoder's output at each step of one speech segment, and record the output of every layer.

    `vectors` has one row per frame, and `frame_indices` has the frame of each step. A causal convolution repeats its
    first input row to fill its history. If `run` forces the stage "layers" to the outputs of another run, each layer's
    input comes from those, so that rounding errors do not accumulate.
    """
    outputs: list[NumericArray] = []
    forced_rows = run.get_forced_rows("layers", len(frame_indices))
    encoder, backend = run.model.encoder, run.backend
    for layer in encoder.layers:
        newest_rows = np.arange(0, len(vectors), 1 if outputs else encoder.stride)
        history = vectors[np.maximum(newest_rows[:, None] + np.arange(1 - layer.taps, 1), 0)]
        inputs = history.reshape(len(newest_rows), -1)
        if layer.filters:
            inputs = backend.apply_filters(layer.filters, history).clip(0, MAX_ACTIVATION)
        activations = backend.apply_affine(layer.affine, inputs) + (vectors if layer.residual else 0)
        column = sum(output.shape[1] for output in outputs)
        outputs.append(activations.clip(0 if layer.rectify else -MAX_ACTIVATION - 1, MAX_ACTIVATION))
        vectors = outputs[-1] if forced_rows is None else forced_rows[:, column : column + layer.affine.row_count]
    run.record_rows("layers", np.hstack(outputs), frame_indices)
    return backend.normalize_length(vectors) if encoder.unit_length else vectors


def score_mixtures(run: ReferenceRun, features: NumericArray, frame_indices: Ints) -> NumericArray:
    """Return each mixture's log-likelihood ratio against the background, in Q5 nats, for each row of `features`.

    If the model's GMM set (`head`) has `cohort` set, the scores of a row are then normalized by their log-sum-exp.
    `frame_indices` has each row's frame.
    """
    head, backend = run.model.head, run.backend
    features = run.record_rows("features", features.clip(-MAX_FEATURE, MAX_FEATURE), frame_indices)
    densities = backend.apply_affine(head.linear, features)
    if head.quadratic:
        densities = densities + backend.apply_affine(head.quadratic, backend.compute_squares(features))
        densities = densities.clip(-MAX_DENSITY_Q5, MAX_DENSITY_Q5)
    likelihoods = backend.sum_mixtures(densities, head.sizes)
    scores = (likelihoods - likelihoods[:, [BACKGROUND]]).clip(-MAX_SCORE, head.ceiling)
    if head.cohort:
        scores = np.maximum(scores - backend.sum_mixtures(scores, np.array([len(head)])), -MAX_SCORE)
    return run.record_rows("scores", scores, frame_indices)
