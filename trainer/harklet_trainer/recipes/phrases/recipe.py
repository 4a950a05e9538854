"""The recipe for recorded phrases: phone or whole-word HMMs on a pretrained encoder, under a word graph.

A head is a model's set of GMMs, and a chain is the left-to-right HMM of one pronunciation. A gate is the wake-word
detector that runs before a phrase model. A trial is the result of decoding one utterance with rejection off.
"""

import copy
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import jiwer
import numpy as np
from numpy.random import Generator

from harklet_core.arrays import Floats
from harklet_core.data.dataset import Dataset
from harklet_core.data.splits import choose_split_kind, split_into_folds
from harklet_core.diagnostics import create_warning
from harklet_core.errors import require
from harklet_core.events import ACCEPT_ALL
from harklet_core.formatting import format_count, format_truncated_list
from harklet_core.head import BACKGROUND, SCORE_UNIT
from harklet_core.model import Model
from harklet_core.parallel import map_in_threads
from harklet_core.progress import Progress
from harklet_simulator.feature_extractor import FeatureExtractor
from harklet_trainer.augment.synthetic_speech import ISOLATED_WORD_STYLE, SpeechGenerator
from harklet_trainer.batches import IGNORED_LABEL, BatchBuilder, ExampleSet
from harklet_trainer.budget import choose_encoder
from harklet_trainer.calibration.config import CALIBRATION_CONFIG
from harklet_trainer.calibration.false_accept_calibration import (
    estimate_threshold_for_rate,
    synthesize_calibration_speech,
)
from harklet_trainer.calibration.trials import (
    CalibrationTrial,
    TrialKind,
    count_trial_false_accepts,
    filter_trials,
    run_trial,
)
from harklet_trainer.encoder.network import FloatEncoder
from harklet_trainer.encoder.training_loop import Trainer
from harklet_trainer.graph.word_graph import build_word_loop, compute_max_phrase_length
from harklet_trainer.hmm.forced_alignment import SILENCE_MIXTURE
from harklet_trainer.hmm.label_statistics import accumulate_by_label
from harklet_trainer.hmm.linear import LinearHead
from harklet_trainer.hmm.word_loop import WordLoopObjective
from harklet_trainer.options import PHRASE_PAUSE_MS, TrainingOptions
from harklet_trainer.recipes.fine_tuning import (
    FineTuningSchedule,
    RefitStage,
    build_float_encoder,
    refit_candidate,
    train_candidates,
)
from harklet_trainer.recipes.phrases.acoustic_model import FIRST_SPEECH_MIXTURE, TiedStateModel
from harklet_trainer.recipes.phrases.augmentation import PhraseAugmenter, extract_phrase_examples
from harklet_trainer.recipes.phrases.compilation import build_untrained_model, compile_model
from harklet_trainer.recipes.phrases.config import PHRASE_CONFIG, PHRASE_MODEL_CONFIG, PhraseConfig
from harklet_trainer.recipes.phrases.gate import calibrate_gate
from harklet_trainer.recipes.phrases.inputs import PhraseInputs
from harklet_trainer.recipes.recipe import Candidate, DataSubset, HeldOutMetrics, OperatingPoint, ThresholdOffsets
from harklet_trainer.text.lexicon import split_transcript
from harklet_trainer.utterance import Utterance

MAX_CHAIN_WEIGHT = 32767
OUT_OF_VOCABULARY = -1
"""A reference word ID that no hypothesis matches."""


class PhraseTrainingState(NamedTuple):
    """A candidate's `trainer`, and its head as it was before gradient descent."""

    trainer: Trainer[WordLoopObjective]
    initial_head: LinearHead


PhraseCandidate = Candidate[PhraseTrainingState]


class PhraseRecipe:
    """A `Recipe` whose candidates are a head on the frozen encoder and, with enough speech, a fine-tuned model.

    The constructor chooses the encoder, aligns the clips and ties the states. `utterances[i]` belongs to `clips[i]`,
    and its word IDs index `recorded_words`, which is sorted by descending frequency.
    """

    def __init__(
        self,
        dataset: Dataset,
        inputs: PhraseInputs,
        options: TrainingOptions,
        progress: Progress,
        config: PhraseConfig = PHRASE_CONFIG,
    ) -> None:
        self.inputs, self.options, self.progress, self.config = inputs, options, progress, config
        self.diagnostics, self.pause_ms = inputs.diagnostics, options.pause_ms(PHRASE_PAUSE_MS)
        vocabulary_size = len({arc.word for arc in inputs.word_graph.arcs})
        self.size, pretrained = choose_encoder(
            lambda pretrained: build_untrained_model(inputs, pretrained, self.pause_ms),
            dataset.rate,
            options.size or ("large" if vocabulary_size > config.max_small_vocabulary else "small"),
            options.budget,
            progress,
        )
        self.rate = pretrained.encoder.front_end.sample_rate
        self.extractor = FeatureExtractor.from_model(build_untrained_model(inputs, pretrained, self.pause_ms))
        self.acoustic_model = TiedStateModel.from_lexicon(pretrained, inputs.state_lexicon)

        transcripts = [split_transcript(clip.text, inputs.state_lexicon) for clip in inputs.clips]
        word_counts = Counter(word for transcript in transcripts for word in transcript)
        self.recorded_words = [word for word, _ in word_counts.most_common()]
        self.generator = SpeechGenerator.from_excluded_texts(
            pretrained, options.language_tag, inputs.wake_words, progress, self.recorded_words
        )
        alignments = dict(zip(inputs.clips, self._align_clips(dataset, transcripts), strict=True))
        self.clips = [clip for clip, utterance in alignments.items() if utterance]
        self.utterances = list(filter(None, alignments.values()))
        require(self.clips, "no recording has speech that is long enough for the words of its transcript")
        if names := [dataset.name(clip) for clip, utterance in alignments.items() if not utterance]:
            skipped_clips = f"{format_count(len(names), 'clip')}, {format_truncated_list(names)}"
            self.diagnostics.append(create_warning(f"left out {skipped_clips}: too short for the transcript."))

        self.recorded_seconds = sum(len(clip.samples) for clip in self.clips) / dataset.rate
        self.work = options.effort * max(self.recorded_seconds, 200) ** 0.5
        self.schedule = self._build_schedule()

    def split_folds(self) -> list[list[int]]:
        """Return the clip indices of one fold, which holds out a fifth of the clips or, from 200 on, a tenth."""
        return split_into_folds(self.clips, 10 if len(self.clips) >= 200 else 5, self.options.seed)[:1]

    def fit(self, train: DataSubset, rng: Generator) -> list[PhraseCandidate]:
        """Return the candidates trained on `train`. Their models have no gate."""
        config, encoder = self.config, self.acoustic_model.pretrained.encoder
        examples = self._build_examples(train, rng)
        if self.inputs.uses_whole_words:
            word_count = round(config.synthetic_word_ratio * len(examples))
            synthetic_words = self.generator.generate_examples(word_count, ISOLATED_WORD_STYLE, rng)
            examples = ExampleSet.from_parts([examples, synthetic_words])
        network = build_float_encoder(encoder, examples)
        batch_builder = BatchBuilder(examples, encoder, config.feature_augmentation, rng)
        initial_head = self._estimate_head(network, batch_builder, rng)

        chains = [
            self.acoustic_model.build_graph_states(pronunciation)
            for word in self.recorded_words
            for pronunciation in self.inputs.state_lexicon[word]
        ]
        head, filler_mixtures = copy.deepcopy(initial_head), [BACKGROUND, SILENCE_MIXTURE]
        objective = WordLoopObjective(batch_builder, head, chains, filler_mixtures, config.head_rate, config.head_decay)
        trainers = train_candidates(network, objective, self.schedule, rng, self.progress)
        states = [PhraseTrainingState(trainer, initial_head) for trainer in trainers]
        return [Candidate(self._build_model(state, replace(self.inputs, wake_words=())), state) for state in states]

    def run_trials(
        self, candidates: Sequence[PhraseCandidate], held_out: DataSubset, rng: Generator
    ) -> list[list[CalibrationTrial]]:
        """Return each candidate's trials on the clips of `held_out`, their augmentations, and audio to reject.

        The grammar may accept none of the transcripts, so speech is decoded with a loop over the recorded words. Audio
        to reject is decoded with the grammar.
        """
        word_loop = build_word_loop(self.recorded_words[: self.config.max_trial_words])
        loop_inputs = replace(self.inputs, word_graph=word_loop, wake_words=())
        loop_models = [self._build_model(candidate.state, loop_inputs) for candidate in candidates]
        loop_ids = {word: word_id for word_id, word in enumerate(loop_models[0].words)}

        def run_negative(utterance: Utterance, kind: TrialKind = "hard_negative") -> list[CalibrationTrial]:
            return [run_trial(candidate.model, utterance, kind) for candidate in candidates]

        def run_utterance(utterance: Utterance, kind: TrialKind = "augmented") -> list[CalibrationTrial]:
            if not utterance.words:
                return run_negative(utterance, "non_target")
            word_ids = tuple(loop_ids.get(self.recorded_words[index], OUT_OF_VOCABULARY) for index in utterance.words)
            return [run_trial(model, replace(utterance, words=word_ids), kind) for model in loop_models]

        augmenter, title = self._create_augmenter(held_out), "Setting the threshold"
        count = round(self.config.augmented_trial_count * np.clip(self.options.effort, 0.5, 1))
        trials_by_utterance = augmenter.map_utterances(run_utterance, count, rng, title, self.progress)
        trials_by_utterance += map_in_threads(
            lambda utterance: run_utterance(utterance, "clip"), augmenter.utterances, title, self.progress
        )
        # A model trained on isolated words fits real phrases too loosely to reject one wrong word.
        has_connected_words = np.median([len(utterance.words) for utterance in self.utterances]) > 1
        if compute_max_phrase_length(self.inputs.word_graph) and has_connected_words:
            trials_by_utterance += augmenter.map_hard_negatives(run_negative, rng, title, self.progress)
        return [list(trials) for trials in zip(*trials_by_utterance, strict=True)]

    def choose_operating_point(self, trials: Sequence[CalibrationTrial]) -> OperatingPoint:
        """Return a threshold below nearly all correct `trials` but above the hard negatives, and the WER."""
        config = self.config
        clip_trials, augmented_trials = filter_trials(trials, "clip"), filter_trials(trials, "augmented")
        hit_scores = [trial.score for trial in augmented_trials if trial.is_correct and trial.score is not None] or [0]
        if self.inputs.uses_whole_words:
            miss_fraction, margin_range = config.whole_word_miss_fraction, config.whole_word_margin_range
        else:
            miss_fraction, margin_range = config.phone_miss_fraction, config.phone_margin_range
        low_hit = np.quantile(hit_scores, miss_fraction)
        high_non_target = np.quantile(_get_scores(trials, "non_target"), config.non_target_quantile)
        threshold = round(low_hit - np.clip((low_hit - high_non_target) / 2, *margin_range))
        if negative_scores := _get_scores(trials, "hard_negative"):
            mean_length = sum(len(trial.reference) for trial in clip_trials) / len(clip_trials)
            max_threshold, median_hit = np.quantile(hit_scores, [config.max_miss_fraction / max(2, mean_length), 0.5])
            high_negative = np.quantile(negative_scores, config.hard_negative_quantile)
            rejecting_threshold = high_negative + config.hard_negative_margin * (median_hit - high_negative)
            threshold = max(threshold, round(min(rejecting_threshold, max_threshold)))
        return OperatingPoint(threshold, _compute_word_error_rate(clip_trials + augmented_trials))

    def finish(
        self, candidate: PhraseCandidate, full_set: DataSubset, held_out_indices: list[int], rng: Generator
    ) -> Model:
        """Return the model of `candidate` after a refit with the clips `held_out_indices`, with its gate set."""
        trainer = candidate.state.trainer
        if held_out_indices:
            examples = self._build_examples(replace(full_set, clip_indices=held_out_indices), rng)
            refit_candidate(trainer, examples, self.schedule, rng, self.progress)
        model = self._build_model(candidate.state, self.inputs)
        if model.gate:
            model, _ = calibrate_gate(model, self.generator, None, self.options, rng)
        metadata = {
            "encoder": {"size": self.size, "tuned": bool(trainer.encoder_optimizer)},
            "pronunciations": {word: list(map(str, ipa)) for word, ipa in self.inputs.ipa_pronunciations.items()},
        }
        return replace(model, notes=metadata)

    def compute_threshold_offsets(
        self, model: Model, threshold: int, held_out_count: int, rng: Generator
    ) -> ThresholdOffsets:
        """Return `threshold` for all words, or the offset for a requested rate. A gate has met that rate already."""
        rate = self.options.false_accepts_per_hour
        if model.gate:
            return ThresholdOffsets(threshold, {}, rate or CALIBRATION_CONFIG.wake_rate)
        if not rate:
            return ThresholdOffsets(threshold, {})
        speech = synthesize_calibration_speech(self.generator, rate, self.options.effort, rng)
        offset = estimate_threshold_for_rate(model, speech, range(len(model.words)), rate, self.progress)
        return ThresholdOffsets(threshold if offset is None else offset, {}, rate)

    def compute_metrics(self, trials: Sequence[CalibrationTrial]) -> HeldOutMetrics:
        """Return the word error rate of the unaugmented `trials`, and the false accepts."""
        clip_trials = filter_trials(trials, "clip")
        error_rate = _compute_word_error_rate(clip_trials)
        held_out = {"by": choose_split_kind(self.clips), "clips": len(clip_trials), "wer": error_rate}
        return HeldOutMetrics(held_out, count_trial_false_accepts(trials))

    def _align_clips(self, dataset: Dataset, transcripts: Sequence[Sequence[str]]) -> list[Utterance | None]:
        """Tie the states, and return the alignment of each input clip to its transcript, or None if it is too short."""
        clips = replace(dataset, clips=self.inputs.clips, ignore=[], noise=[]).at_rate(self.rate).clips
        word_ids = {word: word_id for word_id, word in enumerate(self.recorded_words)}
        utterances = [
            Utterance(clip.samples, tuple(word_ids[word] for word in transcript), speaker=clip.speaker)
            for clip, transcript in zip(clips, transcripts, strict=True)
        ]
        pronunciations = [self.inputs.state_lexicon[word] for word in self.recorded_words]
        return self.acoustic_model.align_and_tie(utterances, pronunciations, self.extractor, self.progress)

    def _build_schedule(self) -> FineTuningSchedule:
        config = self.config
        steps = config.steps_per_work * self.work
        tuning_steps = max(20, round(steps))
        return FineTuningSchedule(
            frozen_steps=max(20, tuning_steps // 8),
            tunes_encoder=self.recorded_seconds >= config.min_seconds_to_tune and not self.options.frozen,
            prefers_tuned=self.recorded_seconds >= config.seconds_to_prefer_tuned,
            tuning_steps=tuning_steps,
            encoder_rate=config.encoder_rate,
            encoder_decay=config.encoder_decay,
            distillation_weight=config.distillation_weight,
            frozen_refit=RefitStage(max(10, round(steps / 10)), config.refit_rate_scale),
            tuned_refit=RefitStage(max(10, round(steps / 4)), config.refit_rate_scale),
        )

    def _create_augmenter(self, subset: DataSubset) -> PhraseAugmenter:
        utterances = [self.utterances[index] for index in subset.clip_indices]
        return PhraseAugmenter(utterances, subset.sources, self.inputs.uses_whole_words, self.config)

    def _build_examples(self, subset: DataSubset, rng: Generator) -> ExampleSet:
        """Return examples of the augmented clips of `subset`, and of augmented negatives."""
        copies_per_clip = max(2, self.config.augmented_seconds_per_work * self.work / max(self.recorded_seconds, 1))
        example_lists = self._create_augmenter(subset).map_utterances(
            lambda utterance: extract_phrase_examples(utterance, self.extractor),
            round(copies_per_clip * len(subset.clip_indices)),
            rng,
            "Augmenting",
            self.progress,
        )
        require(any(example_lists), "the recordings have no speech segment that is long enough to train on")
        return ExampleSet.from_examples([example for examples in example_lists for example in examples])

    def _estimate_head(self, network: FloatEncoder, batch_builder: BatchBuilder, rng: Generator) -> LinearHead:
        """Return the MAP estimate of the Gaussians, from the features of a random subset of the examples."""
        mixture_count = FIRST_SPEECH_MIXTURE + len(self.acoustic_model.rows)
        example_indices = rng.permutation(len(batch_builder.examples))[: self.config.initial_head_examples]
        counts: Floats = np.zeros(1, np.float32)
        sums: Floats = np.zeros(1, np.float32)
        for batch_indices in np.array_split(example_indices, 30):
            batch = batch_builder(batch_indices, rng)
            features, is_labeled = (
                network.forward(batch.frames, batch.step_offsets).features,
                batch.labels != IGNORED_LABEL,
            )
            batch_counts, batch_sums = accumulate_by_label(
                features[is_labeled], batch.labels[is_labeled], mixture_count
            )
            counts, sums = counts + batch_counts, sums + batch_sums
        return self.acoustic_model.build_head(counts, sums)

    def _build_model(self, state: PhraseTrainingState, inputs: PhraseInputs) -> Model:
        """Return the quantized model of `state` for the word graph and the wake words of `inputs`."""
        head = self._adapt_unrecorded_states(state)
        if inputs.uses_whole_words:
            head.rows[: head.sizes[BACKGROUND], -1] += PHRASE_MODEL_CONFIG.background_offset_nats
        model = compile_model(inputs, self.acoustic_model, state.trainer.quantize_encoder(), head, self.pause_ms)
        recorded_words, state_bonus = set(self.recorded_words), round(SCORE_UNIT * self.config.unrecorded_state_nats)
        bonuses = {
            word_id: state_bonus
            for word_id, label in enumerate(model.words)
            if recorded_words.isdisjoint(split_transcript(label, inputs.state_lexicon))
        }
        chains = tuple(
            replace(chain, weight=min(MAX_CHAIN_WEIGHT, chain.weight + bonuses.get(chain.word, 0) * len(chain.states)))
            for chain in model.graph.chains
        )
        return replace(model, graph=replace(model.graph, chains=chains))

    def _adapt_unrecorded_states(self, state: PhraseTrainingState) -> LinearHead:
        """Return a copy of the trained head, in which the Gaussians of states that are in no clip are adapted by MLLR.

        The transform is a ridge regression from the recorded speech states' initial rows to their changes in training.
        """
        objective, initial_rows = state.trainer.objective, state.initial_head.rows
        head = copy.deepcopy(objective.head)
        is_speech = np.repeat(np.arange(len(head.sizes)) >= FIRST_SPEECH_MIXTURE, head.sizes)
        is_trained = np.repeat(objective.is_in_graph, head.sizes)
        # The constant column is the intercept. Its large value makes the ridge penalty on it small.
        regressors = np.column_stack([initial_rows, np.full(len(initial_rows), 10)])
        inputs, changes = regressors[is_trained & is_speech], (head.rows - initial_rows)[is_trained & is_speech]
        gram = inputs.T @ inputs + self.config.mllr_ridge * np.eye(inputs.shape[1])
        head.rows[~is_trained] += regressors[~is_trained] @ np.linalg.solve(gram, inputs.T @ changes)
        return head


def _get_scores(trials: Sequence[CalibrationTrial], kind: TrialKind) -> list[int]:
    """Return the scores of the `trials` of `kind`, with the lowest possible score for one without an event."""
    return [ACCEPT_ALL if trial.score is None else trial.score for trial in filter_trials(trials, kind)]


def _compute_word_error_rate(trials: Sequence[CalibrationTrial]) -> float:
    references = [" ".join(map(str, trial.reference)) for trial in trials]
    hypotheses = [" ".join(map(str, trial.hypothesis)) for trial in trials]
    return float(jiwer.wer(references, hypotheses))
