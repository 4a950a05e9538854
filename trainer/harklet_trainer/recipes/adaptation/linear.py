"""Adaptation of a discriminatively trained LinearHead, by gradient descent.

Its Gaussians are not maximum-likelihood estimates, so the closed forms of MLLR and MAP don't apply. Here MLLR is one
trainable linear transform of all rows, which also adapts the words that were not recorded. MAP is a trainable offset
of each row, with a prior that weakens as the number of clips grows.

A head is a model's set of GMMs. In a LinearHead each Gaussian is one row: an affine function of the encoder's features.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from harklet_core.arrays import Floats
from harklet_core.data.dataset import Clip
from harklet_core.energy import find_active_spans
from harklet_core.head import BACKGROUND
from harklet_core.model import Model
from harklet_core.progress import Progress
from harklet_simulator.feature_extractor import FeatureExtractor
from harklet_trainer.augment.background_sources import BackgroundSources
from harklet_trainer.batches import IGNORED_LABEL, Batch, BatchBuilder, Example, ExampleSet
from harklet_trainer.encoder.network import FloatEncoder
from harklet_trainer.encoder.optimizer import Optimizer, Parameter
from harklet_trainer.encoder.training_loop import Trainer, build_rate_schedule
from harklet_trainer.hmm.aligner import FLOAT_LOG_ZERO
from harklet_trainer.hmm.forced_alignment import EncodedUtterance
from harklet_trainer.hmm.linear import LinearHead
from harklet_trainer.hmm.mmi import compute_cross_entropy_gradient
from harklet_trainer.hmm.transcripts import TranscriptAligner
from harklet_trainer.recipes.adaptation.config import GradientAdaptationConfig
from harklet_trainer.recipes.isolated import map_augmented_words
from harklet_trainer.utterance import Utterance

NEGATIVE_GROUP, POSITIVE_GROUP = 0, 1


class LinearAdapter:
    """Adapts a `model` whose head has no quadratic terms. The attribute `clips` has the clips that could be aligned."""

    def __init__(
        self, model: Model, aligner: TranscriptAligner, clips: Sequence[Clip], config: GradientAdaptationConfig
    ) -> None:
        self._model, self._aligner, self._config = model, aligner, config
        self._extractor = FeatureExtractor.from_model(model)
        segments = [segment.vectors for clip in clips[:50] for segment in self._extractor.extract_frames(clip.samples)]
        frames = np.concatenate([np.zeros((1, model.front_end.feature_count)), *segments])
        self._network = FloatEncoder(model.encoder, frames)
        self._head = LinearHead.from_head(model.head, self._network.feature_scale)
        alignments = {clip: self._align_clip(clip) for clip in clips}
        self.clips = [clip for clip in clips if alignments[clip]]
        self._utterances = [utterance for utterance in alignments.values() if utterance]

    def iterate_adapted_models(self, sources: BackgroundSources, rng: Generator, progress: Progress) -> Iterator[Model]:
        """Yield the model after each round of training on the clips, augmented with `sources`.

        The first has the original encoder. Each later one fits the clips better, and other speakers worse.
        """
        model, network, config, clip_count = self._model, self._network, self._config, len(self.clips)
        counts = max(config.augmented_count, 2 * clip_count), config.augmented_count
        extract = self._extract_examples
        example_lists = map_augmented_words(extract, self._utterances, sources, counts, rng, "Augmenting", progress)
        example_lists += map(extract, self._utterances)
        examples = ExampleSet.from_examples([example for part in example_lists for example in part])
        batch_builder = BatchBuilder(examples, model.encoder, config.feature_augmentation, rng)
        objective = AdaptationObjective(batch_builder, network, self._head, clip_count, config)

        step_count = min(config.max_step_count, round(config.steps_per_sqrt_clip * clip_count**0.5))
        rate = config.encoder_rate
        encoder_optimizer = Optimizer(network.parameters, rate, rate / 4, config.encoder_decay, decays_to_initial=True)
        for round_index, round_length in enumerate(config.round_lengths):
            trainer = Trainer(network, encoder_optimizer if round_index else None, objective)
            trainer.optimize(build_rate_schedule(round_length * step_count), rng, progress)
            head = replace(objective.build_head().quantize(network.feature_scale), ceiling=model.head.ceiling)
            yield replace(model, encoder=trainer.quantize_encoder(), head=head)

    def _align_clip(self, clip: Clip) -> Utterance | None:
        """Return `clip` labeled with the original model's mixtures, or None if it is too short for its words."""
        utterance = Utterance(clip.samples, self._aligner.get_word_ids(clip.text))
        topology = self._aligner.build_topology(utterance.words)
        active_spans = find_active_spans(clip.samples, self._model.front_end.sample_rate)
        encoded = EncodedUtterance.from_utterance(
            self._extractor, utterance, topology, active_spans, self._network.feature_scale
        )
        return encoded.align_utterance(self._head, self._model.encoder.step_samples, self._aligner.silence_mixture)

    def _extract_examples(self, utterance: Utterance) -> list[Example]:
        """Return the speech segments of a negative, or those that contain the words. Only words' frames have labels."""
        examples = []
        for segment in self._extractor.extract_frames(utterance.samples):
            if not utterance.words:
                examples.append(Example(segment.vectors, np.full(len(segment.vectors), IGNORED_LABEL), NEGATIVE_GROUP))
            elif np.any((labels := utterance.get_labels_at(segment.times, IGNORED_LABEL)) != IGNORED_LABEL):
                examples.append(Example(segment.vectors, labels, POSITIVE_GROUP))
        return examples


class AdaptationObjective:
    """A TrainingObjective: cross-entropy on the labeled frames, and distillation from the original model on the rest.

    The original model is `original_head` on the original weights of `network`.
    """

    def __init__(
        self,
        batch_builder: BatchBuilder,
        network: FloatEncoder,
        original_head: LinearHead,
        clip_count: int,
        config: GradientAdaptationConfig,
    ) -> None:
        self._batch_builder, self._network = batch_builder, network
        self._original_head, self._config = original_head, config
        examples, rows = batch_builder.examples, original_head.rows
        self._positives = np.flatnonzero(examples.groups == POSITIVE_GROUP)
        self._negatives = np.flatnonzero(examples.groups == NEGATIVE_GROUP)
        self._is_seen = np.isin(np.arange(len(original_head.sizes)), [BACKGROUND, *np.unique(examples.labels)])

        weight_scale = float(rows[:, :-1].std())
        self._mllr_inputs = np.column_stack([rows[:, :-1] / weight_scale, np.ones(len(rows), np.float32)])
        self._mllr_inputs[: original_head.sizes[BACKGROUND], -1] = 0  # An offset of all rows would cancel.
        self._map_offsets = np.zeros_like(rows)
        self._mllr_transform = np.zeros((rows.shape[1], rows.shape[1]), np.float32)
        parameters = [
            Parameter(self._map_offsets, rate_scale=config.map_rate * weight_scale),
            Parameter(self._mllr_transform, rate_scale=config.mllr_rate * weight_scale),
        ]
        self.optimizer = Optimizer(parameters, 0, 1, config.prior_strength / (weight_scale * clip_count**0.5))

    def build_head(self) -> LinearHead:
        """Return the original head with the current MAP offsets and MLLR transform applied."""
        rows = self._original_head.rows + self._map_offsets + self._mllr_inputs @ self._mllr_transform
        return replace(self._original_head, rows=rows)

    def draw_batch(self, rng: Generator) -> Batch:
        """Return a batch of uniformly drawn positives, then negatives."""
        groups = (
            (self._positives, self._config.positives_per_batch),
            (self._negatives, self._config.negatives_per_batch),
        )
        example_indices = np.concatenate([rng.choice(indices, count) for indices, count in groups if len(indices)])
        return self._batch_builder(example_indices, rng)

    def compute_gradients(self, batch: Batch, features: Floats, rng: Generator) -> tuple[Floats, list[Floats], Floats]:
        """Return the gradients for `features`, for the MAP offsets and for the MLLR transform, and no errors."""
        head, network = self.build_head(), self._network
        scores, gaussian_posteriors = head.forward(features)
        # States that occur in no clip are excluded from the softmax, which could only lower their scores.
        seen_scores = np.where(self._is_seen, scores, FLOAT_LOG_ZERO)
        gradient = compute_cross_entropy_gradient(seen_scores, batch.labels, np.ones(len(scores), np.float32))

        is_unlabeled = batch.labels == IGNORED_LABEL
        original_features = network.forward(batch.frames, batch.step_offsets, network.original_weights).features
        original_scores, _ = self._original_head.forward(original_features[is_unlabeled])
        posterior_change = softmax(scores[is_unlabeled], 1) - softmax(original_scores, 1)
        gradient[is_unlabeled] = self._config.distillation_weight * posterior_change
        feature_gradient, row_gradient = head.backward(features, gaussian_posteriors, gradient)
        return feature_gradient, [row_gradient, self._mllr_inputs.T @ row_gradient], np.zeros(0)

    def record_errors(self, batch: Batch, errors: Floats) -> None:
        """Do nothing, since examples are drawn uniformly."""
