"""The default recipe for recorded commands: whole-word GMM-HMMs on the features of a pretrained encoder.

The clips are aligned by Viterbi training and augmented. The Gaussians are estimated from the augmented utterances, with
the pretrained phones as a prior, and then trained discriminatively against negatives, optionally with the encoder.

A head is a model's set of GMMs. A wake word is detected within continuous speech, and a pause-delimited word only
between pauses. The refit is a short final training that includes the held-out clips.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil

import numpy as np
from numpy.random import Generator

from harklet_core.arrays import Floats, Ints
from harklet_core.data.dataset import Dataset
from harklet_core.errors import require
from harklet_core.event_rate import SECONDS_PER_HOUR
from harklet_core.model import Model
from harklet_core.parallel import map_in_threads
from harklet_core.progress import Progress
from harklet_simulator.feature_extractor import FeatureExtractor
from harklet_trainer.augment.background_sources import BackgroundSources, select_background_speech
from harklet_trainer.augment.hard_negatives import (
    build_partial_word_negatives,
    extract_background_examples,
    mine_hard_negatives,
)
from harklet_trainer.augment.synthetic_speech import ISOLATED_WORD_STYLE, SENTENCE_STYLE, SpeechGenerator
from harklet_trainer.batches import BatchBuilder, ExampleSet, FeatureAugmentationConfig
from harklet_trainer.budget import choose_encoder
from harklet_trainer.calibration.config import CALIBRATION_CONFIG
from harklet_trainer.calibration.false_accept_calibration import (
    TrainingDataSize,
    estimate_threshold_for_rate,
    synthesize_calibration_speech,
)
from harklet_trainer.encoder.pretrained import PretrainedEncoder
from harklet_trainer.encoder.training_loop import Trainer
from harklet_trainer.hmm.forced_alignment import SILENCE_MIXTURE, STRONG_PENALTY, EncodedUtterance, train_viterbi
from harklet_trainer.hmm.label_statistics import accumulate_by_label
from harklet_trainer.hmm.linear import LinearHead
from harklet_trainer.hmm.state_estimation import (
    build_linear_head,
    compute_labeled_prior_weights,
    compute_prior_weights,
    fit_states,
)
from harklet_trainer.hmm.topology import Topology
from harklet_trainer.options import COMMAND_PAUSE_MS, TrainingOptions
from harklet_trainer.recipes.command_config import COMMAND_CONFIG, CommandConfig, build_training_plan
from harklet_trainer.recipes.fine_tuning import build_float_encoder, refit_candidate, train_candidates
from harklet_trainer.recipes.isolated import (
    compute_median_duration_ms,
    group_by_word,
    map_augmented_words,
    subsample_evenly,
)
from harklet_trainer.recipes.isolated_recipe import IsolatedWordRecipe
from harklet_trainer.recipes.recipe import Candidate, DataSubset, ThresholdOffsets
from harklet_trainer.recipes.spotter import SpotterLayout, choose_state_count
from harklet_trainer.recipes.spotter_objective import SpotterObjective, extract_word_examples
from harklet_trainer.recipes.wake import estimate_phone_counts, find_embedded_commands, select_wake_words
from harklet_trainer.text.espeak import convert_to_phones
from harklet_trainer.text.phones import build_isolated_state_labels
from harklet_trainer.utterance import Utterance

CommandCandidate = Candidate[Trainer[SpotterObjective]]


class CommandRecipe(IsolatedWordRecipe):
    """A `Recipe` whose candidates are a head on the frozen encoder and, with enough clips, a fine-tuned model.

    The constructor chooses the encoder, aligns the clips and selects the wake words.
    """

    def __init__(
        self, dataset: Dataset, options: TrainingOptions, progress: Progress, config: CommandConfig = COMMAND_CONFIG
    ) -> None:
        super().__init__(dataset, options, progress)
        self.config = config
        self.pronunciations = [convert_to_phones(word, options.language_tag) for word in self.words]
        state_counts = tuple(
            options.states or choose_state_count(compute_median_duration_ms(group, self.rate))
            for group in group_by_word(self.utterances, len(self.words))
        )
        gaussians = options.gaussians if isinstance(options.gaussians, int) else 1
        self.layout = SpotterLayout(self.words, state_counts, gaussians, options.pause_ms(COMMAND_PAUSE_MS))
        self.size, self.pretrained = choose_encoder(
            self._build_untrained_model, self.rate, options.size or "small", options.budget, progress
        )
        front_end = self.pretrained.encoder.front_end
        if front_end.sample_rate != self.rate:  # The budget requires a lower sample rate.
            super().__init__(dataset.at_rate(front_end.sample_rate), options, progress)
        self.extractor = FeatureExtractor.from_model(self._build_untrained_model(self.pretrained))

        self.utterances, alignment_head = self._align_utterances(self.utterances)
        self.wake_words = self._select_wake_words(alignment_head)
        allows_joins = not find_embedded_commands(self.words)
        self.layout = replace(self.layout, wake_words=self.wake_words, allows_joins=allows_joins)
        self.language_id = self.pretrained.get_language_id(options.language_tag)
        self.generator = SpeechGenerator(front_end, self.language_id, self.pronunciations, self.wake_words, progress)

        speakers = {clip.speaker for clip in self.clips}
        self.plan = build_training_plan(
            config,
            clip_count=len(self.clips),
            word_count=len(self.words),
            effort=options.effort,
            is_frozen=options.frozen,
            is_single_speaker=len(speakers) == 1 and all(speakers),
            is_single_wake_word=len(self.words) == len(self.wake_words) == 1,
            has_narrow_encoder=self.size in ("mini", "micro"),
        )
        recorded_seconds = sum(map(len, select_background_speech(dataset.ignore, dataset.rate))) / dataset.rate
        self.training_size = TrainingDataSize(len(self.clips) / len(self.words), recorded_seconds / SECONDS_PER_HOUR)

    def fit(self, train: DataSubset, rng: Generator) -> list[CommandCandidate]:
        """Return the candidates trained on `train`. Raises HarkletError if a word has no usable example."""
        examples = self._build_examples(train, rng)
        for word_id, (word, state_count) in enumerate(zip(self.words, self.layout.state_counts, strict=True)):
            require(word_id in examples.groups, f"no clip of '{word}' has speech as long as its {state_count} states")
        encoder, augmentation = self.pretrained.encoder, FeatureAugmentationConfig()
        network = build_float_encoder(encoder, examples)
        batch_builder = BatchBuilder(examples, encoder, augmentation, rng)
        positive_indices = rng.permutation(np.flatnonzero(examples.groups >= 0))
        batch = batch_builder(positive_indices[: max(self.config.initial_head_examples, 20 * len(self.words))], rng)
        features = network.forward(batch.frames, batch.step_offsets).features
        head = self.layout.split_gaussians(self._estimate_head(features, batch.labels), rng)

        examples = ExampleSet.from_parts([examples, self._build_hard_negatives(examples, head, train.sources, rng)])
        batch_builder = BatchBuilder(examples, encoder, augmentation, rng)
        objective = SpotterObjective(batch_builder, head, self.layout, self.config, self.plan.prior_scale)
        objective.initialize_threshold(batch, features)
        trainers = train_candidates(network, objective, self.plan.schedule, rng, self.progress)
        return [Candidate(self._build_model(trainer), trainer) for trainer in trainers]

    def finish(
        self, candidate: CommandCandidate, full_set: DataSubset, held_out_indices: list[int], rng: Generator
    ) -> Model:
        """Return the model of `candidate` after a refit that includes the clips `held_out_indices` of `full_set`."""
        trainer = candidate.state
        if held_out_indices:
            examples = self._build_examples(replace(full_set, clip_indices=held_out_indices), rng)
            refit_candidate(trainer, examples, self.plan.schedule, rng, self.progress)
        metadata = {"encoder": {"size": self.size, "tuned": bool(trainer.encoder_optimizer)}}
        return replace(self._build_model(trainer), notes=metadata)

    def compute_threshold_offsets(
        self, model: Model, threshold: int, held_out_count: int, rng: Generator
    ) -> ThresholdOffsets:
        """Return the offsets at which `model` meets the requested or the default false accept rates.

        At the default rates, an offset moves up toward the held-out `threshold`, which also rejects similar words. For
        a wake word it moves further the larger `held_out_count` is, since the clips must show that it costs few hits.
        """
        all_words = frozenset(range(len(self.words)))
        # A target has word IDs, their total false accepts per hour, and the weight of `threshold` if it is higher.
        targets: list[tuple[frozenset[int], float, float]]
        if requested_rate := self.options.false_accepts_per_hour:
            targets = [(all_words, requested_rate, 0)]
        else:
            wake_weight = held_out_count / (held_out_count + self.config.half_weight_clip_count)
            targets = [
                (self.wake_words, CALIBRATION_CONFIG.wake_rate, wake_weight),
                (all_words - self.wake_words, self.config.pause_delimited_rate, 1),
            ]
        rates = [rate for word_ids, rate, _ in targets if word_ids]
        # The speech depends only on the seed. If it came from `rng`, adding `--ignore` would randomly shift the hit
        # rate by several percentage points.
        speech_rng = np.random.default_rng([self.options.seed, len(self.words)])
        # Synthetic speech rarely triggers a model that was trained on many clips, so such a model needs more of it.
        min_rate = min(rates) / max(1, self.plan.relative_size)
        speech = synthesize_calibration_speech(self.generator, min_rate, self.options.effort, speech_rng)
        offsets: dict[int, int] = {}
        for word_ids, rate, weight in targets:
            if not word_ids:
                continue
            offset = estimate_threshold_for_rate(model, speech, word_ids, rate, self.progress, self.training_size)
            if offset is not None:
                offsets |= dict.fromkeys(word_ids, offset + round(weight * max(0, threshold - offset)))
        return ThresholdOffsets(threshold, offsets, sum(rates))

    def _align_utterances(self, utterances: Sequence[Utterance]) -> tuple[list[Utterance], LinearHead]:
        """Return `utterances` labeled with the indices of their words' speech states, and the head that aligned them.

        An utterance that is too short to align has its active span divided equally among the states.
        """
        word_states = [self.layout.get_speech_states(word_id) for word_id in range(len(self.words))]
        topologies = [Topology.from_words([[states]], SILENCE_MIXTURE) for states in word_states]

        def encode_utterance(utterance: Utterance) -> EncodedUtterance:
            topology, active_spans = topologies[utterance.words[0]], utterance.boundaries[None]
            return EncodedUtterance.from_utterance(
                self.extractor, utterance, topology, active_spans, penalty=STRONG_PENALTY
            )

        subset = [
            utterance
            for group in group_by_word(utterances, len(self.words))
            for utterance in subsample_evenly(group, self.config.alignment_clips_per_word)
        ]
        encodings = dict(zip(subset, map_in_threads(encode_utterance, subset, "Aligning", self.progress), strict=True))
        head = train_viterbi(self.pretrained, list(encodings.values()), self.layout.mixture_count)

        def align_utterance(utterance: Utterance) -> Utterance:
            states, encoding = word_states[utterance.words[0]], encodings.get(utterance) or encode_utterance(utterance)
            if aligned := encoding.align_utterance(head, self.extractor.encoder.step_samples):
                return replace(aligned, labels=aligned.labels - states[0].mixture)
            boundaries = np.linspace(utterance.boundaries[0], utterance.boundaries[-1], len(states) + 1)
            return replace(utterance, boundaries=boundaries.astype(np.int64), labels=np.arange(len(states)))

        return list(map_in_threads(align_utterance, utterances, "Aligning", self.progress)), head

    def _select_wake_words(self, head: LinearHead) -> frozenset[int]:
        """Return the IDs of the wake words, by the words' lengths in `head`, which has one Gaussian per state."""
        row_offset = head.sizes[0] - 1  # Only the background mixture has several rows.
        state_weights = [
            head.rows[[row_offset + state.mixture for state in self.layout.get_speech_states(word_id)], :-1]
            for word_id in range(len(self.words))
        ]
        return select_wake_words(self.words, estimate_phone_counts(self.pretrained, state_weights), self.options.wake)

    def _build_examples(self, subset: DataSubset, rng: Generator) -> ExampleSet:
        """Return examples of the augmented clips of `subset`, and of augmented negatives."""
        utterances, chains = [self.utterances[index] for index in subset.clip_indices], self.layout.build_graph().chains
        positive_count = max(round(self.plan.positives_per_clip * len(utterances)), 8 * len(self.words))
        example_lists = map_augmented_words(
            lambda utterance: extract_word_examples(utterance, chains, self.extractor, self.config.context_steps),
            utterances,
            subset.sources,
            (positive_count, round(self.config.negative_ratio * positive_count)),
            rng,
            "Augmenting",
            self.progress,
            self.wake_words,
            adds_context_negatives=True,
        )
        return ExampleSet.from_examples([example for examples in example_lists for example in examples])

    def _estimate_head(self, features: Floats, labels: Ints) -> LinearHead:
        """Return the MAP estimate of one Gaussian per mixture, from `features` and their mixture `labels`."""
        counts, sums = accumulate_by_label(features, labels, self.layout.mixture_count)
        counts, sums = counts[SILENCE_MIXTURE:], sums[SILENCE_MIXTURE:]
        word_starts = np.subtract(self.layout.bounds[:-1], SILENCE_MIXTURE)
        silence_mean, *word_means = np.split(sums / (counts[:, None] + 0.5), word_starts)
        phone_labels = [
            build_isolated_state_labels(pronunciation, self.language_id) if pronunciation else np.zeros(0, np.int64)
            for pronunciation in self.pronunciations
        ]
        silence_prior = compute_prior_weights(self.pretrained, silence_mean)
        prior = np.vstack([silence_prior, compute_labeled_prior_weights(self.pretrained, word_means, phone_labels)])
        rows = fit_states(self.pretrained, counts, sums, prior, self.config.ridge * self.plan.prior_scale)
        return build_linear_head(self.pretrained, rows)

    def _build_hard_negatives(
        self, examples: ExampleSet, head: LinearHead, sources: BackgroundSources, rng: Generator
    ) -> ExampleSet:
        """Return the synthetic and recorded speech that `head` scores highest, and partial words from `examples`."""
        config, model = self.config, self.layout.build_model(self.pretrained.encoder, head)
        count = min(int(np.count_nonzero(examples.groups >= 0)), config.max_mined_positive_count)
        sentence_count = ceil(config.segments_per_hard_negative * config.sentence_negative_ratio * count)
        word_count = ceil(config.segments_per_hard_negative * config.word_negative_ratio * count)
        sentences = self.generator.generate_examples(sentence_count, SENTENCE_STYLE, rng)
        words = self.generator.generate_examples(word_count, ISOLATED_WORD_STYLE, rng)
        negatives = mine_hard_negatives(model, sentences, ceil(config.sentence_negative_ratio * count))
        negatives += mine_hard_negatives(model, words, ceil(config.word_negative_ratio * count))

        max_frames = len(sentences.frames)
        if segments := extract_background_examples(sources.recorded_speech, self.extractor, max_frames, self.progress):
            recorded = ExampleSet.from_examples(segments)
            recorded_count = round(config.recorded_negative_ratio * len(recorded.frames) / max_frames * count)
            negatives += mine_hard_negatives(model, recorded, recorded_count)

        mixtures = np.arange(SILENCE_MIXTURE, self.layout.mixture_count)
        speech_mixtures = np.setdiff1d(mixtures, self.layout.silence_mixtures)
        partial_count = ceil(config.partial_word_ratio * count)
        negatives += build_partial_word_negatives(examples, speech_mixtures, words, partial_count, rng)
        return ExampleSet.from_examples(negatives)

    def _build_model(self, trainer: Trainer[SpotterObjective]) -> Model:
        objective = trainer.objective
        return self.layout.build_model(trainer.quantize_encoder(), objective.head, float(objective.threshold[0]))

    def _build_untrained_model(self, pretrained: PretrainedEncoder) -> Model:
        """Return a model on `pretrained` with placeholder Gaussians, and the trained one's memory and clock cost."""
        shape = self.layout.mixture_count - SILENCE_MIXTURE, pretrained.background.shape[1]
        head = build_linear_head(pretrained, np.resize(pretrained.background, shape))
        return self.layout.build_model(pretrained.encoder, self.layout.split_gaussians(head, np.random.default_rng(0)))
