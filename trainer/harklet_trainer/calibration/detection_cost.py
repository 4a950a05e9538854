"""Chooses a command model's threshold by minimizing a detection cost on held-out trials.

A trial is the result of decoding one utterance with rejection off. A non-target trial has no command.
"""

from collections.abc import Sequence

import numpy as np

from harklet_core.arrays import Floats
from harklet_trainer.calibration.config import CALIBRATION_CONFIG
from harklet_trainer.calibration.trials import CalibrationTrial, filter_trials


def find_min_cost_threshold(trials: Sequence[CalibrationTrial]) -> tuple[int, float]:
    """Return a threshold for the augmented and non-target `trials`, and the minimum of the detection cost.

    The cost is the miss rate plus `false_accept_cost` times the false accept rate. Acceptance is smoothed by a sigmoid,
    so that the few scores near a threshold don't decide the result. `max_rejection_quantiles` caps the threshold.
    """
    config = CALIBRATION_CONFIG
    targets, non_targets = filter_trials(trials, "augmented"), filter_trials(trials, "non_target")
    hit_scores = np.array([trial.score for trial in targets if trial.is_correct], np.float64)
    false_scores = np.array([trial.score for trial in non_targets if trial.score is not None], np.float64)
    if not len(hit_scores):
        return 0, 1
    sigmoid_width = hit_scores.std() / 5 + 1
    thresholds = np.linspace(min(-hit_scores.std(), np.quantile(hit_scores, 0.05)), np.median(hit_scores), 200)

    def count_accepted(scores: Floats) -> Floats:
        counts: Floats = (1 + np.tanh((scores - thresholds[:, None]) / sigmoid_width)).sum(axis=1) / 2
        return counts

    miss_rates = 1 - count_accepted(hit_scores) / len(targets)
    costs = miss_rates + config.false_accept_cost * count_accepted(false_scores) / len(non_targets)
    no_event_scores = np.full(len(non_targets) - len(false_scores), thresholds.min())
    max_threshold = np.quantile([*false_scores, *no_event_scores], config.max_rejection_quantiles).mean()
    return round(float(min(thresholds[costs.argmin()], max_threshold))), float(costs.min())
