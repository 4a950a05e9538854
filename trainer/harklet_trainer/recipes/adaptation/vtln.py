"""Vocal tract length normalization (VTLN): one frequency warp for a voice, folded into the encoder's first layer.

It has one parameter, so a few clips estimate it, and it also serves the words that were not recorded.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harklet_core.affine import Affine
from harklet_core.arrays import Floats
from harklet_core.model import Model
from harklet_trainer.batches import compute_warp_matrices
from harklet_trainer.calibration.trials import TYPICAL_CONFIDENCE, run_trial
from harklet_trainer.recipes.adaptation.config import VtlnConfig
from harklet_trainer.recipes.isolated import subsample_evenly
from harklet_trainer.utterance import Utterance


def estimate_formant_ratio(model: Model, utterances: Sequence[Utterance], config: VtlnConfig) -> float:
    """Return the ratio to warp `model` by for `utterances`: 1, unless a large warp gains significantly on them."""
    utterances, ratios = subsample_evenly(utterances, config.max_utterance_count), config.formant_ratios
    if len(utterances) < config.min_utterance_count:
        return 1
    confidences = np.array([_compute_confidences(warp_model(model, ratio), utterances) for ratio in ratios])
    best = int(confidences.mean(axis=1).argmax())
    gains, best_ratio = confidences[best] - confidences[0], ratios[best]
    is_significant = gains.mean() > config.min_t_statistic * gains.std(ddof=1) / len(gains) ** 0.5
    if not is_significant or max(best_ratio, 1 / best_ratio) < config.min_warp:
        return 1
    is_sufficient = (confidences - confidences[0]).mean(axis=1) >= config.sufficient_gain_fraction * gains.mean()
    return ratios[int(is_sufficient.argmax())]


def warp_model(model: Model, formant_ratio: float) -> Model:
    """Return `model` for a voice whose formants are `formant_ratio` times the average, of the same size and cost."""
    if formant_ratio == 1:
        return model
    front_end, (first, *later_layers) = model.front_end, model.encoder.layers
    log_edges = np.log1p(np.array([front_end.low_hz, front_end.high_hz]) / 700)  # Proportional to mels.
    centers = np.linspace(log_edges[0], log_edges[1], front_end.mels + 2)[1:-1]
    positions = np.interp(np.log1p(np.expm1(centers) * formant_ratio), centers, np.arange(front_end.mels))
    warp = np.eye(front_end.feature_count)
    warp[1 : front_end.cepstra, 1 : front_end.cepstra] = compute_warp_matrices(front_end, positions[None])[0]
    weights, biases = first.affine.dequantize()
    warped = replace(first, affine=Affine.from_floats(weights @ np.kron(np.eye(first.taps), warp), biases))
    return replace(model, encoder=replace(model.encoder, layers=(warped, *later_layers)))


def _compute_confidences(model: Model, utterances: Sequence[Utterance]) -> Floats:
    """Return each utterance's confidence within +-TYPICAL_CONFIDENCE. A wrong hypothesis gets the minimum."""
    trials = [run_trial(model, utterance, "clip") for utterance in utterances]
    scores = [trial.score if trial.is_correct and trial.score is not None else -np.inf for trial in trials]
    confidences: Floats = np.clip(scores, -TYPICAL_CONFIDENCE, TYPICAL_CONFIDENCE)
    return confidences
