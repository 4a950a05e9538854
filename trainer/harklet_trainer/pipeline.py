"""The training pipeline of every task: fit candidates, test them on held-out data, refit the best, set thresholds.

A recipe trains one kind of model. A trial is the result of decoding one utterance with rejection off. A gate is the
wake-word detector that runs before a phrase model.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from threadpoolctl import threadpool_limits

from harklet_core.data.dataset import Dataset
from harklet_core.data.labels import LabelMatcher
from harklet_core.data.splits import are_transcripts
from harklet_core.errors import require
from harklet_core.model import Model
from harklet_core.progress import Progress, ignore_progress
from harklet_trainer.augment.background_sources import BackgroundSources
from harklet_trainer.budget import require_within_budget
from harklet_trainer.calibration.config import CALIBRATION_CONFIG
from harklet_trainer.calibration.trials import (
    TYPICAL_CONFIDENCE,
    CalibrationTrial,
    compute_confidence_scale,
    count_speech_false_accepts,
)
from harklet_trainer.option_usage import ModelKind, check_option_usage
from harklet_trainer.options import TrainingOptions
from harklet_trainer.provenance import HASHES_KEY, hash_training_set
from harklet_trainer.recipes.recipe import DataSubset, Recipe, TextOnlyRecipe, ThresholdOffsets
from harklet_trainer.text.foreign_syntax import require_plain_text
lazy from harklet_trainer.graph.grammar import read_grammar_locale
lazy from harklet_trainer.recipes.commands import CommandRecipe
lazy from harklet_trainer.recipes.likelihood import LikelihoodRecipe
lazy from harklet_trainer.recipes.phrases.inputs import prepare_phrase_inputs
lazy from harklet_trainer.recipes.phrases.recipe import PhraseRecipe
lazy from harklet_trainer.recipes.speakers.recipe import SpeakerRecipe
lazy from harklet_trainer.recipes.text_only.commands import TextOnlyCommandRecipe
lazy from harklet_trainer.recipes.text_only.phrases import TextOnlyPhraseRecipe


def train_model(
    dataset: Dataset, options: TrainingOptions | None = None, progress: Progress = ignore_progress
) -> Model:
    """Return a quantized model trained on the in-memory `dataset`, which may be empty for a text-only model.

    On one computer, the same `options`, which include the seed, give the same model. `progress` is called with the name
    of a stage, its completed items and its total. The model's `notes` hold its held-out metrics and warnings.

    Raises HarkletError if the data is unusable, an option doesn't apply, or the model exceeds the budget.
    """
    options = options or TrainingOptions()
    rng = np.random.default_rng(options.seed)
    # The matrices are too small to gain from BLAS threads, whose count could also change the rounding.
    with threadpool_limits(1, "blas"):
        recipe = create_recipe(dataset, options, progress)
        if isinstance(recipe, TextOnlyRecipe):
            model = recipe.build_model(rng)
        else:
            background = replace(dataset, clips=[]).at_rate(recipe.rate)
            sources = BackgroundSources.from_recordings(recipe.rate, background.ignore, background.noise, rng)
            model = _fit_and_calibrate(recipe, sources, rng)
    require_within_budget(model, options.budget)
    metadata = {
        "preset": options.preset,
        "seed": options.seed,
        "clips": len(dataset.clips),
        "speakers": len({clip.speaker for clip in dataset.clips if clip.speaker}),
        HASHES_KEY: hash_training_set(dataset),
        "warnings": recipe.diagnostics,
    }
    return replace(model, notes=metadata | model.notes)


def create_recipe(dataset: Dataset, options: TrainingOptions, progress: Progress) -> Recipe[Any] | TextOnlyRecipe:
    """Return the recipe that `dataset` and `options` select. Raises HarkletError if they don't fit together."""
    if options.task == "speakers":
        return SpeakerRecipe(dataset, options, progress)
    require(dataset.clips or options.texts or options.grammar or options.lm, "give recordings, --say or a --grammar")
    for option, texts in {"--say": options.say, "--wake": options.wake}.items():
        for text in texts:
            require_plain_text(option, text)
    if options.grammar and options.language is None:
        options = replace(options, language=read_grammar_locale(Path(options.grammar)) or None)
    if _is_phrase_task(dataset, options):
        options = replace(options, task="phrases")
        inputs = prepare_phrase_inputs(dataset, options)
        kind = ModelKind(
            inputs.is_text_only, bool(dataset.clips), not inputs.uses_whole_words, inputs.has_custom_phones
        )
        inputs.diagnostics.extend(check_option_usage(options, kind))
        if inputs.is_text_only:
            return TextOnlyPhraseRecipe(dataset, inputs, options, progress)
        return PhraseRecipe(dataset, inputs, options, progress)
    kind = ModelKind(is_text_only=bool(options.texts), has_recordings=bool(dataset.clips))
    diagnostics = check_option_usage(options, kind)
    if options.texts:
        return TextOnlyCommandRecipe(dataset, options, progress, diagnostics)
    if options.preset != "default":
        return LikelihoodRecipe(dataset, options, progress)
    return CommandRecipe(dataset, options, progress)


def _is_phrase_task(dataset: Dataset, options: TrainingOptions) -> bool:
    """Return whether the model needs the phrase search. Text-only commands do after a separate wake word."""
    matcher = LabelMatcher([*options.texts, *dataset.words])
    has_gate = options.texts and any(matcher.find_label(word) is None for word in options.wake)
    return bool(options.wants_phrases or has_gate or (dataset.clips and are_transcripts(dataset.clips)))


def _fit_and_calibrate[State](recipe: Recipe[State], sources: BackgroundSources, rng: Generator) -> Model:
    """Return the best candidate of `recipe`, refitted on all clips, with its thresholds, scale and metrics.

    With too few clips to hold any out, the trials are new augmentations of the training clips.
    """
    config = CALIBRATION_CONFIG
    all_indices, folds = list(range(len(recipe.clips))), recipe.split_folds()
    train_sources, held_out_sources = sources.split_held_out()
    trials_by_fold: list[list[list[CalibrationTrial]]] = []
    for held_out_indices in folds or [[]]:
        candidates = recipe.fit(DataSubset(sorted(set(all_indices) - set(held_out_indices)), train_sources), rng)
        held_out = DataSubset(held_out_indices or all_indices, held_out_sources)
        trials_by_fold.append(recipe.run_trials(candidates, held_out, rng))

    # The trials of all folds select a candidate. Training continues from the last fold's version of it.
    trials_by_candidate = [list(chain(*fold_trials)) for fold_trials in zip(*trials_by_fold, strict=True)]
    points = [recipe.choose_operating_point(trials) for trials in trials_by_candidate]
    best_index = int(np.argmin([point.cost * config.min_cost_improvement**index for index, point in enumerate(points)]))
    model = recipe.finish(candidates[best_index], DataSubset(all_indices, sources), held_out_indices, rng)

    offsets = recipe.compute_threshold_offsets(model, points[best_index].threshold, len(held_out_indices), rng)
    trials = [trial.apply_threshold_offsets(offsets.get_offset) for trial in trials_by_candidate[best_index]]
    metrics, held_out_speech = recipe.compute_metrics(trials), held_out_sources.recorded_speech
    metadata = {"held_out": {"folds": len(folds), **metrics.held_out}} if folds else {}
    has_enough_speech = sum(map(len, held_out_speech)) >= config.min_speech_seconds * sources.rate
    if has_enough_speech and model.task != "speakers" and not model.gate:
        # The refit may have trained on this speech, so the candidate is measured instead of the finished model.
        tested_model = _apply_offsets(candidates[best_index].model, offsets)
        metadata["false_accepts"] = count_speech_false_accepts(tested_model, held_out_speech)
    elif offsets.false_accepts_per_hour:
        metadata["false_accepts"] = {"on": "made-up talk", "per_hour": float(offsets.false_accepts_per_hour)}
    else:
        metadata["false_accepts"] = dict(metrics.false_accepts)
    model = _apply_offsets(model, offsets)
    decision = replace(model.decision, scale_q8=_fit_confidence_scale(trials))
    return replace(model, decision=decision, notes=model.notes | metadata)


def _apply_offsets(model: Model, offsets: ThresholdOffsets) -> Model:
    return model.stricter_by([offsets.get_offset(word_id) for word_id in range(len(model.words))])


def _fit_confidence_scale(trials: Sequence[CalibrationTrial]) -> int:
    """Return the `scale_q8` that gives TYPICAL_CONFIDENCE to a clear utterance among the correct `trials`."""
    scores = [trial.score for trial in trials if trial.is_correct and trial.score is not None] or [TYPICAL_CONFIDENCE]
    clear_score = float(np.quantile(scores, CALIBRATION_CONFIG.confidence_quantile))
    return compute_confidence_scale(max(clear_score, float(np.std(scores)), 1))
