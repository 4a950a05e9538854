"""The steps of adaptation: select the usable clips, adapt the model, and recalibrate its thresholds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from threadpoolctl import threadpool_limits

from harklet_core.data.dataset import Clip, Dataset
from harklet_core.diagnostics import Diagnostic, create_warning
from harklet_core.energy import find_active_span
from harklet_core.errors import require
from harklet_core.formatting import format_count, format_truncated_list
from harklet_core.model import Model
from harklet_core.modelfile import compute_hash
from harklet_core.progress import Progress, ignore_progress
from harklet_trainer.augment.background_sources import BackgroundSources
from harklet_trainer.calibration.trials import run_trial
from harklet_trainer.hmm.transcripts import TranscriptAligner
from harklet_trainer.provenance import update_training_metadata
from harklet_trainer.recipes.adaptation.config import AdaptationConfig
from harklet_trainer.recipes.adaptation.likelihood import LikelihoodAdapter
from harklet_trainer.recipes.adaptation.linear import LinearAdapter
from harklet_trainer.recipes.adaptation.vtln import estimate_formant_ratio, warp_model
from harklet_trainer.recipes.isolated import map_augmented_words
from harklet_trainer.utterance import Utterance

CONFIG = AdaptationConfig()


def adapt_model(model: Model, dataset: Dataset, seed: int = 0, progress: Progress = ignore_progress) -> Model:
    """Return a copy of `model` adapted to the clips of `dataset`, with the same size and run-time cost.

    The same `seed` gives the same result, and `progress` is called as the work advances. Clips that can't be used are
    skipped, and named in the result's `notes["warnings"]`.

    Raises HarkletError if `model` identifies speakers, if the sample rates differ, if `seed` is negative, or if no clip
    can be used.
    """
    _validate_arguments(model, dataset, seed)
    aligner, rng, max_seconds = TranscriptAligner(model), np.random.default_rng(seed), CONFIG.max_clip_seconds
    in_vocabulary = [clip for clip in dataset.clips if aligner.get_word_ids(clip.text)]
    require(
        in_vocabulary,
        f"no clip's label is in the model's vocabulary: its words are {format_truncated_list(model.labels) or 'none'}, "
        f"but the clips' are {format_truncated_list(dataset.words)}",
    )
    within_limit = [clip for clip in in_vocabulary if len(clip.samples) <= max_seconds * dataset.rate]
    utterances = {clip: Utterance(clip.samples, aligner.get_word_ids(clip.text)) for clip in within_limit}

    with threadpool_limits(1, "blas"):  # With several threads, the rounding of a product depends on their number.
        adapter: LikelihoodAdapter | LinearAdapter
        if model.head.quadratic:  # Its Gaussians have separate variances, from maximum-likelihood training.
            formant_ratio, adapter = 1.0, LikelihoodAdapter(model, aligner, within_limit, CONFIG.likelihood)
        else:
            formant_ratio = estimate_formant_ratio(model, list(utterances.values()), CONFIG.vtln)
            adapter = LinearAdapter(warp_model(model, formant_ratio), aligner, within_limit, CONFIG.gradient)
        clips = adapter.clips
        require(clips, f"no clip can be aligned: each must have enough speech for its words, within {max_seconds} s")
        sources = BackgroundSources.from_recordings(dataset.rate, dataset.ignore, dataset.noise, rng)
        for candidate in adapter.iterate_adapted_models(sources, rng, progress):
            offset = _estimate_threshold_offset(model, candidate, clips, sources, rng, progress)
            adapted = candidate.stricter_by([offset] * len(model.words))
            trials = [run_trial(adapted, utterances[clip], "clip") for clip in clips]
            if np.mean([trial.is_correct and trial.is_accepted for trial in trials]) >= CONFIG.sufficient_hit_rate:
                break

    warnings = [
        *_describe_skipped_clips(dataset, dataset.clips, in_vocabulary, "the model lacks a word of the label"),
        *_describe_skipped_clips(dataset, in_vocabulary, within_limit, f"longer than {max_seconds} s"),
        *_describe_skipped_clips(dataset, within_limit, clips, "too little speech to align with the label"),
    ]
    word_ids = {word_id for clip in clips for word_id in utterances[clip].words}
    summary = {"from": compute_hash(model), "clips": len(clips), "words": len(word_ids)}
    summary |= {"formant_ratio": round(formant_ratio, 2)} if formant_ratio != 1 else {}
    metadata = update_training_metadata(model.notes, replace(dataset, clips=clips))
    return replace(adapted, notes=metadata | {"adapted": summary, "warnings": warnings})


def _validate_arguments(model: Model, dataset: Dataset, seed: int) -> None:
    require(
        model.task != "speakers",
        "a model of the task 'speakers' can't be adapted: train it again with the new recordings",
    )
    model_rate = model.front_end.sample_rate
    require(
        dataset.rate == model_rate,
        f"the data set's sample rate must be the model's, {model_rate} Hz, got {dataset.rate} Hz",
    )
    require(seed >= 0, f"seed must be 0 or more, got {seed}")


def _describe_skipped_clips(
    dataset: Dataset, candidates: Sequence[Clip], selected: Sequence[Clip], reason: str
) -> list[Diagnostic]:
    """Return one warning that names the `candidates` that were not `selected`, or none if all were."""
    selected_set = set(selected)
    names = [dataset.name(clip) for clip in candidates if clip not in selected_set]
    if not names:
        return []
    return [create_warning(f"skipped {format_count(len(names), 'clip')}, {format_truncated_list(names)}: {reason}.")]


def _estimate_threshold_offset(
    original: Model,
    adapted: Model,
    clips: Sequence[Clip],
    sources: BackgroundSources,
    rng: Generator,
    progress: Progress,
) -> int:
    """Return the score to add to the thresholds of `adapted`, so that it has the false-accept rate of `original`.

    There are too few `clips` to hold some out and trade misses against false accepts again. Instead, both models score
    the same negatives, and the offset is the difference between the means of their highest scores.
    """
    utterances = [
        Utterance(clip.samples, (0,), np.array(find_active_span(clip.samples, sources.rate))) for clip in clips
    ]

    def score_negative(negative: Utterance) -> list[int | None]:
        return [run_trial(model, negative, "non_target").score for model in (original, adapted)]

    counts, title = (0, CONFIG.negative_count), "Setting the threshold"
    score_pairs = map_augmented_words(score_negative, utterances, sources, counts, rng, title, progress)
    original_scores, adapted_scores = (
        sorted((score for score in scores if score is not None), reverse=True)
        for scores in zip(*score_pairs, strict=True)
    )
    false_accept_count = sum(score >= 0 for score in original_scores)
    tail_count = max(2 * false_accept_count, round(CONFIG.min_tail_fraction * CONFIG.negative_count))
    tail_count = min(tail_count, len(original_scores), len(adapted_scores))
    if not tail_count:
        return 0
    confidence_change = float(np.mean(adapted_scores[:tail_count]) - np.mean(original_scores[:tail_count]))
    return round(confidence_change * 256 / original.decision.scale_q8)
