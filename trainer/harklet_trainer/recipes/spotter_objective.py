"""The training examples and the discriminative objective of a keyword spotter with whole-word HMMs.

A head is a model's set of GMMs, and a chain is the left-to-right HMM of one word. A step is one 40 ms output of the
encoder, unless it is called a training step.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from harklet_core.arrays import Floats, Ints
from harklet_core.graph import NO_WORD, Chain
from harklet_core.head import BACKGROUND
from harklet_simulator.feature_extractor import FeatureExtractor
from harklet_trainer.batches import Batch, BatchBuilder, Example
from harklet_trainer.encoder.optimizer import Optimizer, Parameter
from harklet_trainer.hmm.aligner import FLOAT_LOG_ZERO
from harklet_trainer.hmm.linear import LinearHead
from harklet_trainer.hmm.mmi import SpottingLoss, compute_cross_entropy_gradient
from harklet_trainer.recipes.command_config import CommandConfig
from harklet_trainer.recipes.spotter import SpotterLayout
from harklet_trainer.utterance import Utterance

MAX_EXAMPLE_MIXTURE_PAIRS = 600_000
"""The limit on examples times mixtures that are scored at once. That takes about 0.4 GB."""
MIN_NEGATIVE_STEPS = 8
"""A speech segment must have more encoder steps than this to be a negative example. Shorter ones can't match a word."""
MIN_WORD_COVERAGE = 0.6
"""A speech segment must cover more than this fraction of a word to be a positive example."""
INITIAL_ERROR = 0.3
"""The error probability that is assumed for an example until it is first sampled."""


def extract_word_examples(
    utterance: Utterance, chains: Sequence[Chain], extractor: FeatureExtractor, context_steps: tuple[int, int]
) -> list[Example]:
    """Return the training examples in `utterance`, as front-end frames from `extractor` that are labeled with mixtures.

    An utterance without a word gives a negative example for each speech segment. One with a word gives one example, or
    none if the voice activity detector missed the word. That example extends `context_steps` before and after the
    word's chain in `chains`. The labels of `utterance` must be indices of the word's speech states.
    """
    encoder, segments = extractor.encoder, extractor.extract_frames(utterance.samples)
    if not utterance.words:
        return [
            Example(segment.vectors, np.full(len(segment.vectors), BACKGROUND), NO_WORD)
            for segment in segments
            if len(segment.vectors) > MIN_NEGATIVE_STEPS * encoder.stride
        ]
    chain, step_samples = chains[utterance.words[0]], encoder.step_samples
    word_start, word_end = utterance.boundaries[0], utterance.boundaries[-1]
    mixtures = np.array([state.mixture for state in chain.states])
    leading, speech, trailing = np.split(mixtures, [chain.leading_silence, len(mixtures) - chain.trailing_silence])
    boundaries = np.r_[
        word_start - step_samples * np.arange(len(leading), 0, -1),
        utterance.boundaries,
        word_end + step_samples * np.arange(1, len(trailing) + 1),
    ]
    labels = np.concatenate([leading, speech[utterance.labels], trailing])
    alignment = replace(utterance, boundaries=boundaries, labels=labels)
    example_start = boundaries[0] - context_steps[0] * step_samples
    example_end = boundaries[-1] + (context_steps[1] + encoder.lag) * step_samples
    for segment in segments:
        times = segment.times
        covered_samples = np.count_nonzero((times >= word_start) & (times < word_end)) * segment.period
        if covered_samples > MIN_WORD_COVERAGE * (word_end - word_start):
            is_included = (times >= example_start) & (times < example_end)
            frame_labels = alignment.get_labels_at(times[is_included], BACKGROUND)
            return [Example(segment.vectors[is_included], frame_labels, chain.word)]
    return []


class SpotterObjective:
    """Boosted MMI of each word against the other words and against rejection, plus a frame-level cross-entropy.

    It trains `head` in place, and a `threshold` in nats. Examples are sampled by their last error probability.
    `prior_scale` multiplies the head's weight decay.
    """

    def __init__(
        self,
        batch_builder: BatchBuilder,
        head: LinearHead,
        layout: SpotterLayout,
        config: CommandConfig,
        prior_scale: float,
    ) -> None:
        self.head, self.threshold = head, np.zeros(1, np.float32)
        parameters = [Parameter(head.rows), Parameter(self.threshold, rate_scale=5, has_decay=False)]
        self.optimizer = Optimizer(
            parameters, 0, config.head_rate, config.head_decay * prior_scale, decays_to_initial=True
        )
        self._config, self._ceiling = config, np.float32(layout.ceiling_nats)
        self._loss = SpottingLoss(layout.build_graph(), config.acoustic_scale, config.margin_nats)
        self._errors, self._batch_count = np.zeros(0), 0
        self.batch_builder = batch_builder

    @property
    def batch_builder(self) -> BatchBuilder:
        """The source of batches. The examples of a new one must begin with those of the previous one."""
        return self._batch_builder

    @batch_builder.setter
    def batch_builder(self, builder: BatchBuilder) -> None:
        self._batch_builder = builder
        new_count = len(builder.examples) - len(self._errors)
        self._errors = np.pad(self._errors, (0, new_count), constant_values=INITIAL_ERROR)
        self._update_sampling_weights()

    def initialize_threshold(self, batch: Batch, features: Floats) -> None:
        """Set `threshold` to the 15% quantile of the correct words' scores in `batch`, which must be all positives."""
        count = max(self._config.half_batch_size, MAX_EXAMPLE_MIXTURE_PAIRS // len(self.head.sizes))
        spans, word_ids = self._compute_spans(batch)[:count], batch.groups[:count]
        scores = np.minimum(self.head.forward(features[: spans[-1, 1]])[0], self._ceiling)
        word_scores = self._loss.find_best_paths(scores, spans, word_ids)[0][np.arange(len(word_ids)), word_ids]
        self.threshold[:] = np.quantile(np.append(word_scores[word_scores > FLOAT_LOG_ZERO / 2], 0), 0.15)

    def draw_batch(self, rng: Generator) -> Batch:
        """Return half of a training step's examples."""
        draws = rng.random(self._config.half_batch_size) * self._cumulative_weights[-1]
        return self.batch_builder(np.searchsorted(self._cumulative_weights, draws), rng)

    def compute_gradients(self, batch: Batch, features: Floats, rng: Generator) -> tuple[Floats, list[Floats], Floats]:
        """Return the gradients of `features` and of the head and threshold, and each example's error probability."""
        scores, responsibilities = self.head.forward(features)
        frame_weights = np.where(batch.labels == BACKGROUND, *self._config.frame_loss_weights).astype(np.float32)
        score_gradient = compute_cross_entropy_gradient(scores, batch.labels, frame_weights)
        is_limited, path_gradient = scores > self._ceiling, np.zeros_like(scores)
        scores[is_limited] = self._ceiling
        threshold_gradient, errors = self._loss.add_gradient(
            scores, self._compute_spans(batch), batch.groups, self.threshold[0], path_gradient
        )
        score_gradient += path_gradient * ~is_limited
        feature_gradient, row_gradient = self.head.backward(features, responsibilities, score_gradient)
        return feature_gradient, [row_gradient, np.array([threshold_gradient], np.float32)], errors

    def record_errors(self, batch: Batch, errors: Floats) -> None:
        """Store the error probabilities `errors` of the examples of `batch`, for sampling."""
        self._errors[batch.example_indices] = errors
        self._batch_count += 1
        if self._batch_count % self._config.batches_per_reweighting == 0:
            self._update_sampling_weights()

    def _update_sampling_weights(self) -> None:
        self._cumulative_weights = np.cumsum(self._errors + self._config.min_sampling_weight)

    def _compute_spans(self, batch: Batch) -> Ints:
        """Return a row for each example: its start and end steps, and those within which its word's path must lie."""
        steps, starts, ends = np.arange(len(batch.labels)), batch.bounds[:-1], batch.bounds[1:]
        is_in_word = batch.labels != BACKGROUND
        early_steps, late_steps = self._config.label_tolerance_steps
        word_starts = np.minimum.reduceat(np.where(is_in_word, steps, len(steps)), starts) - early_steps
        word_ends = np.maximum.reduceat(np.where(is_in_word, steps + 1, 0), starts) + late_steps
        return np.column_stack([starts, ends, np.maximum(starts, word_starts), np.minimum(ends, word_ends)])
