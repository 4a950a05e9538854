"""The base class of the recipes whose clips contain one command each.

A trial is the result of decoding one utterance with rejection off.
"""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from harklet_core.data.dataset import Dataset
from harklet_core.data.splits import choose_split_kind, split_into_folds
from harklet_core.model import Model
from harklet_core.parallel import map_in_threads
from harklet_core.progress import Progress
from harklet_trainer.calibration.detection_cost import find_min_cost_threshold
from harklet_trainer.calibration.trials import (
    CalibrationTrial,
    TrialKind,
    compute_hit_rates,
    count_trial_false_accepts,
    run_trial,
)
from harklet_trainer.options import TrainingOptions
from harklet_trainer.recipes.isolated import map_augmented_words, select_usable_clips
from harklet_trainer.recipes.recipe import Candidate, DataSubset, HeldOutMetrics, OperatingPoint, ThresholdOffsets
from harklet_trainer.utterance import Utterance

TRIALS_PER_CLIP, TRIAL_COUNT_RANGE = 6, (1500, 4500)
"""The augmented trials for each held-out clip, and the bounds of their total at an effort of 1 or more."""


class IsolatedWordRecipe:
    """Implements the folds, trials, threshold and metrics of `Recipe`. A subclass adds `fit` and `finish`.

    `utterances[i]` belongs to `clips[i]`, and a word's ID is its index in `words`.
    """

    def __init__(self, dataset: Dataset, options: TrainingOptions, progress: Progress) -> None:
        self.options, self.progress, self.rate, self.words = options, progress, dataset.rate, tuple(dataset.words)
        utterances_by_clip, self.diagnostics = select_usable_clips(dataset, self.words)
        self.clips, self.utterances = list(utterances_by_clip), list(utterances_by_clip.values())
        self.wake_words: frozenset[int] = frozenset()

    def split_folds(self) -> list[list[int]]:
        """Return the clip indices of each requested fold or, by default, of one fold of a fifth to a tenth of them."""
        fold_count = self.options.folds or int(np.clip(len(self.clips) // 100, 5, 10))
        return split_into_folds(self.clips, fold_count, self.options.seed)[: self.options.folds or 1]

    def run_trials[State](
        self, candidates: Sequence[Candidate[State]], held_out: DataSubset, rng: Generator
    ) -> list[list[CalibrationTrial]]:
        """Return each candidate's trials: augmented words, twice as many negatives, and the clips of `held_out`."""
        utterances, title = [self.utterances[index] for index in held_out.clip_indices], "Setting the threshold"
        effort_scale = min(1, max(0.25, self.options.effort))
        target_count = int(np.clip(TRIALS_PER_CLIP * len(utterances), *TRIAL_COUNT_RANGE) * effort_scale) // 3

        def run_candidates(utterance: Utterance, target_kind: TrialKind = "augmented") -> list[CalibrationTrial]:
            kind = target_kind if utterance.words else "non_target"
            return [run_trial(candidate.model, utterance, kind) for candidate in candidates]

        counts = target_count, 2 * target_count
        trials_by_utterance = map_augmented_words(
            run_candidates, utterances, held_out.sources, counts, rng, title, self.progress, self.wake_words
        )
        trials_by_utterance += map_in_threads(
            lambda utterance: run_candidates(utterance, "clip"), utterances, title, self.progress
        )
        return [list(trials) for trials in zip(*trials_by_utterance, strict=True)]

    def choose_operating_point(self, trials: Sequence[CalibrationTrial]) -> OperatingPoint:
        """Return the threshold with the lowest detection cost on `trials`."""
        return OperatingPoint(*find_min_cost_threshold(trials))

    def compute_threshold_offsets(
        self, model: Model, threshold: int, held_out_count: int, rng: Generator
    ) -> ThresholdOffsets:
        """Return `threshold` as the offset of every word."""
        return ThresholdOffsets(threshold, {})

    def compute_metrics(self, trials: Sequence[CalibrationTrial]) -> HeldOutMetrics:
        """Return the accuracy and the false accepts of `trials`."""
        held_out = {"by": choose_split_kind(self.clips), **compute_hit_rates(trials)}
        return HeldOutMetrics(held_out, count_trial_false_accepts(trials))
