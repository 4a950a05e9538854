"""Closed-form adaptation of GMMs that were trained by maximum likelihood: global MLLR of the means, then MAP.

A model's head holds its GMMs. It has quadratic terms if each Gaussian has its own variances.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from harklet_core.arrays import Floats
from harklet_core.data.dataset import Clip
from harklet_core.head import BACKGROUND
from harklet_core.model import Model
from harklet_core.progress import Progress
from harklet_simulator.feature_extractor import FeatureExtractor
from harklet_trainer.augment.background_sources import BackgroundSources
from harklet_trainer.hmm.gmm import DiagonalGmmSet, GmmAccumulator
from harklet_trainer.hmm.quantize import dequantize_gmms, quantize_gmms
from harklet_trainer.hmm.transcripts import TranscriptAligner
from harklet_trainer.recipes.adaptation.config import LikelihoodAdaptationConfig


class LikelihoodAdapter:
    """Adapts a `model` whose head has quadratic terms. The attribute `clips` has the clips that could be aligned."""

    def __init__(
        self, model: Model, aligner: TranscriptAligner, clips: Sequence[Clip], config: LikelihoodAdaptationConfig
    ) -> None:
        self._model, self._aligner, self._config = model, aligner, config
        self._original_gmms = dequantize_gmms(model.head)
        extractor = FeatureExtractor.from_model(model)
        self._features = {clip: extractor.extract_longest_segment(clip.samples).astype(np.float64) for clip in clips}
        self.clips = [clip for clip in clips if self._can_align(clip)]

    def iterate_adapted_models(self, sources: BackgroundSources, rng: Generator, progress: Progress) -> Iterator[Model]:
        """Yield the one adapted model. The parameters are those of LinearAdapter's method, and are not used."""
        gmms, config = self._original_gmms, self._config
        for _ in range(config.mllr_pass_count):
            statistics = self._accumulate_statistics(gmms, includes_silence=False)
            gmms = replace(gmms, means=estimate_mllr_means(self._original_gmms, statistics, config))
        statistics, relevance = self._accumulate_statistics(gmms, includes_silence=True), config.relevance_factor
        means = (statistics.sums + relevance * gmms.means) / (statistics.counts[:, None] + relevance)
        bonuses = np.where(statistics.compute_occupancy() > 0, 0.0, config.unseen_state_bonus)
        bonuses[[BACKGROUND, self._aligner.silence_mixture]] = 0
        gmms = replace(gmms, means=means, log_weights=gmms.log_weights + np.repeat(bonuses, gmms.sizes))
        yield replace(self._model, head=quantize_gmms(gmms))

    def _can_align(self, clip: Clip) -> bool:
        scores, _ = self._original_gmms.score_features(self._features[clip])
        return len(self._aligner.align_text(clip.text, scores)[0]) > 0

    def _accumulate_statistics(self, gmms: DiagonalGmmSet, includes_silence: bool) -> GmmAccumulator:
        """Return the statistics of the clips, under their Viterbi alignment with `gmms`."""
        accumulator, gaussian_mixtures = GmmAccumulator(gmms), np.repeat(np.arange(len(gmms.sizes)), gmms.sizes)
        is_included = includes_silence | (gaussian_mixtures != self._aligner.silence_mixture)
        for clip in self.clips:
            features = self._features[clip]
            scores, posteriors = gmms.score_features(features)
            path_mixtures, _ = self._aligner.align_text(clip.text, scores)
            is_on_path = path_mixtures[:, None] == gaussian_mixtures
            accumulator.accumulate(np.arange(len(gaussian_mixtures)), posteriors * is_on_path * is_included, features)
        return accumulator


def estimate_mllr_means(gmms: DiagonalGmmSet, statistics: GmmAccumulator, config: LikelihoodAdaptationConfig) -> Floats:
    """Return the means of `gmms` after the affine transform that best fits `statistics`, with an identity prior.

    With diagonal covariances, each row of the transform is a separate weighted least-squares problem.
    """
    standardized_means = (gmms.means - gmms.means.mean(axis=0)) / (gmms.means.std(axis=0) + 1)
    inputs = np.column_stack([standardized_means, np.ones(len(standardized_means))])
    prior = np.diag([config.matrix_prior_frames] * standardized_means.shape[1] + [config.offset_prior_frames])
    residuals = statistics.sums - statistics.counts[:, None] * gmms.means
    transform_rows = [
        np.linalg.solve(
            (inputs.T * statistics.counts * precisions) @ inputs + prior * precisions.mean(),
            inputs.T @ (residual * precisions),
        )
        for precisions, residual in zip(1 / gmms.variances.T, residuals.T, strict=True)
    ]
    means: Floats = gmms.means + inputs @ np.transpose(transform_rows)
    return means
