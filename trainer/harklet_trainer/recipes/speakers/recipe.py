"""The recipe for speaker models.

Cross-validation sets the threshold: each fold enrolls most speakers, and tests the others as impostors. The final model
enrolls all of them.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import soxr
from numpy.random import Generator

from harklet_core.arrays import Floats
from harklet_core.audio import Samples, to_samples
from harklet_core.data.dataset import Clip, Dataset
from harklet_core.diagnostics import Diagnostic, create_warning
from harklet_core.errors import require
from harklet_core.formatting import format_truncated_list
from harklet_core.model import Model
from harklet_core.parallel import map_in_threads
from harklet_core.progress import Progress
from harklet_simulator.feature_extractor import FeatureExtractor, build_placeholder_encoder
from harklet_trainer.augment.augmentation import AugmentationConfig, augment_utterance, map_with_rng
from harklet_trainer.augment.background_sources import BackgroundSources
from harklet_trainer.augment.negatives import NegativeSampler, build_negative_utterance
from harklet_trainer.calibration.trials import (
    CalibrationTrial,
    compute_hit_rates,
    count_trial_false_accepts,
    filter_trials,
    run_trial,
)
from harklet_trainer.options import SPEAKER_GAUSSIANS, TrainingOptions
from harklet_trainer.recipes.recipe import Candidate, DataSubset, HeldOutMetrics, OperatingPoint, ThresholdOffsets
from harklet_trainer.recipes.speakers.config import SpeakerConfig
from harklet_trainer.recipes.speakers.enrollment import enroll_speakers
from harklet_trainer.recipes.speakers.ubm import build_speaker_front_end, load_ubm
from harklet_trainer.utterance import Utterance

MAX_SPEAKERS = 64
CONFIG = SpeakerConfig()


class _ClipFrames(NamedTuple):
    """The active frames of one clip's augmented copies, and those of the synthetic impostors made from it."""

    target: Floats
    impostor: Floats


class SpeakerRecipe:
    """A Recipe for a `dataset` whose labels are the names of speakers. Its `clips` are short chunks of the recordings.

    Raises HarkletError if there are more than MAX_SPEAKERS speakers, or if one has too little speech.
    """

    def __init__(self, dataset: Dataset, options: TrainingOptions, progress: Progress) -> None:
        speaker_count = len(dataset.words)
        require(speaker_count <= MAX_SPEAKERS, f"a model has at most {MAX_SPEAKERS} speakers, got {speaker_count}")
        self.rate, self._progress, self._fold_count = dataset.rate, progress, options.folds or CONFIG.fold_count
        self._front_end = build_speaker_front_end(self.rate)
        self._ubm = load_ubm(self.rate, options.gaussians or max(SPEAKER_GAUSSIANS))
        self._extractor = FeatureExtractor(build_placeholder_encoder(self._front_end))

        chunks = _cut_into_chunks(dataset)
        durations = map_in_threads(self._measure_speech_seconds, chunks, "Detecting speech", progress)
        speech_seconds = dict(zip(chunks, durations, strict=True))
        self.clips = [chunk for chunk in chunks if speech_seconds[chunk]]
        self._indices_by_speaker: dict[str, list[int]] = {name: [] for name in dataset.words}
        for index, clip in enumerate(self.clips):
            self._indices_by_speaker[clip.text].append(index)
        self.diagnostics = _check_speech_durations(
            {
                name: [speech_seconds[self.clips[index]] for index in indices]
                for name, indices in self._indices_by_speaker.items()
            }
        )
        # The first call of `fit` augments the audio, and later calls reuse its frames.
        self._clip_frames: list[_ClipFrames] = []
        self._negative_frames: dict[BackgroundSources, Floats] = {}

    @property
    def _has_impostors(self) -> bool:
        return len(self._indices_by_speaker) > 1

    def split_folds(self) -> list[list[int]]:
        """Return the clips that each fold holds out: all those of some speakers, and a contiguous run of the others'.

        Adjacent clips often contain the same words, so an interleaved split would overestimate the accuracy.
        """
        count, folds = self._fold_count, []
        for fold in range(count):
            held_out = []
            for speaker_id, indices in enumerate(self._indices_by_speaker.values()):
                is_impostor = speaker_id % count == fold and self._has_impostors
                start, end = len(indices) * fold // count, len(indices) * (fold + 1) // count
                held_out += indices if is_impostor else indices[start:end]
            folds.append(held_out)
        return [held_out for held_out in folds if held_out]

    def fit(self, train: DataSubset, rng: Generator) -> list[Candidate[None]]:
        """Return one candidate, which enrolls the speakers of the clips in `train`."""
        sources = _add_white_noise(train.sources, rng)

        def extract_clip_frames(index: int, clip_rng: Generator) -> _ClipFrames:
            return self._extract_clip_frames(self.clips[index].samples, sources, clip_rng)

        def extract_negative_frames(index: int, negative_rng: Generator) -> Floats:
            negative = NegativeSampler([], sources, negative_rng).draw_utterance()
            return self._extract_frames([augment_utterance(negative, sources, CONFIG.augmentation, negative_rng)])

        if not self._clip_frames:
            self._clip_frames = map_with_rng(extract_clip_frames, len(self.clips), rng, "Augmenting", self._progress)
        if train.sources not in self._negative_frames:
            parts = map_with_rng(extract_negative_frames, CONFIG.negative_count, rng, "Augmenting", self._progress)
            self._negative_frames[train.sources] = np.concatenate(parts)

        parts_by_speaker = defaultdict(list)
        for index in train.clip_indices:
            parts_by_speaker[self.clips[index].text].append(self._clip_frames[index].target)
        speaker_frames = {name: np.concatenate(parts) for name, parts in parts_by_speaker.items()}
        impostor_frames = np.concatenate([self._clip_frames[index].impostor for index in train.clip_indices])
        negative_frames = self._negative_frames[train.sources]
        non_target_frames = np.concatenate([negative_frames, rng.choice(impostor_frames, 2 * len(negative_frames))])
        model = enroll_speakers(
            self._ubm, self._front_end, speaker_frames, non_target_frames, CONFIG.enrollment, rng, self._progress
        )
        return [Candidate(model, None)]

    def run_trials(
        self, candidates: Sequence[Candidate[None]], held_out: DataSubset, rng: Generator
    ) -> list[list[CalibrationTrial]]:
        """Return the one candidate's trials: each clip in `held_out`, both as recorded and in noise.

        The clips of speakers who were not enrolled are non-target trials. A model of one speaker has none of those, so
        it gets negatives from the background sources instead.
        """
        model, title = candidates[0].model, "Setting the threshold"
        sources = _add_white_noise(held_out.sources, rng)
        augmentation = replace(CONFIG.augmentation, noise_floor_snr_db=CONFIG.trial_snr_db)

        def run_clip_trial(trial_index: int, trial_rng: Generator) -> CalibrationTrial:
            clip, is_noisy = self.clips[held_out.clip_indices[trial_index // 2]], trial_index % 2
            reference = (model.words.index(clip.text),) if clip.text in model.words else ()
            utterance = Utterance(clip.samples, reference)
            if is_noisy:
                utterance = augment_utterance(utterance, sources, augmentation, trial_rng)
            return run_trial(model, utterance, "non_target" if not reference else "augmented" if is_noisy else "clip")

        def run_negative_trial(trial_index: int, trial_rng: Generator) -> CalibrationTrial:
            negative = NegativeSampler([], held_out.sources, trial_rng).draw_utterance()
            augmented = augment_utterance(negative, held_out.sources, AugmentationConfig(), trial_rng)
            return run_trial(model, augmented, "non_target")

        trials = map_with_rng(run_clip_trial, 2 * len(held_out.clip_indices), rng, title, self._progress)
        if not self._has_impostors:
            count = CONFIG.negative_trial_count // len(self.split_folds())
            trials += map_with_rng(run_negative_trial, count, rng, title, self._progress)
        return [trials]

    def choose_operating_point(self, trials: Sequence[CalibrationTrial]) -> OperatingPoint:
        """Return the lowest threshold that meets both `max_impostor_accept_rate` and `min_reject_rates` on `trials`.

        Raises HarkletError if no trial identified its speaker.
        """
        correct_scores = [trial.score or 0 for trial in trials if trial.is_correct]
        require(
            correct_scores,
            "no held-out clip was identified as its speaker: each directory must have the speech of only one speaker",
        )
        speaker_counts, reject_rates = zip(*CONFIG.min_reject_rates, strict=True)
        reject_rate = np.interp(len(self._indices_by_speaker), speaker_counts, reject_rates)
        threshold = float(np.quantile(correct_scores, reject_rate))
        if self._has_impostors:
            scores = [-np.inf if trial.score is None else trial.score for trial in filter_trials(trials, "non_target")]
            threshold = max(threshold, float(np.quantile(scores, 1 - CONFIG.max_impostor_accept_rate, method="higher")))
        return OperatingPoint(round(threshold), 0)

    def finish(
        self, candidate: Candidate[None], full_set: DataSubset, held_out_indices: list[int], rng: Generator
    ) -> Model:
        """Return a model that enrolls every speaker, trained from the start on `full_set`."""
        return self.fit(full_set, rng)[0].model

    def compute_threshold_offsets(
        self, model: Model, threshold: int, held_out_count: int, rng: Generator
    ) -> ThresholdOffsets:
        """Return `threshold` as the offset of every speaker."""
        return ThresholdOffsets(threshold, {})

    def compute_metrics(self, trials: Sequence[CalibrationTrial]) -> HeldOutMetrics:
        """Return the hit rates and the false accepts of `trials`, with the values that `Model.notes` stores."""
        false_accepts = count_trial_false_accepts(trials, "strangers" if self._has_impostors else "scenes")
        return HeldOutMetrics({"by": "take", **compute_hit_rates(trials)}, false_accepts)

    def _extract_clip_frames(self, samples: Samples, sources: BackgroundSources, rng: Generator) -> _ClipFrames:
        """Return the frames of `samples`, clean and in noise, and those of two impostors made by resampling it.

        The impostors get no noise: clean speech scores higher for any speaker, so it is the harder non-target.
        """
        original = Utterance(samples)
        shifted = original.crop(self._front_end.hop_length // 2, len(samples))  # Half a hop gives distinct frames.
        speeds = np.exp(rng.choice((-1, 1), 2) * rng.uniform(*CONFIG.impostor_log_speed_range, 2))
        impostors = [
            build_negative_utterance(soxr.resample(samples.astype(np.float32), self.rate * speed, self.rate, "LQ"))
            for speed in speeds
        ]
        augmented = [
            augment_utterance(utterance, sources, CONFIG.augmentation, rng)
            for utterance in [original, shifted] * CONFIG.augmented_pair_count
        ]
        return _ClipFrames(self._extract_frames([original, shifted, *augmented]), self._extract_frames(impostors))

    def _extract_frames(self, utterances: Iterable[Utterance]) -> Floats:
        """Return the frames of all `utterances` that the VAD finds active."""
        parts = [self._extractor.extract_active_frames(utterance.samples) for utterance in utterances]
        return np.concatenate(parts, dtype=np.float32)

    def _measure_speech_seconds(self, clip: Clip) -> float:
        return int(self._extractor.trace_vad(clip.samples).vad.is_active.sum()) * self._front_end.hop_ms / 1000


def _check_speech_durations(seconds_by_speaker: dict[str, list[float]]) -> list[Diagnostic]:
    """Return a warning if a speaker has less speech than is recommended, given the seconds of speech in each chunk.

    Raises HarkletError if one has too little to train on and hold out.
    """
    recommended, scarce_names = CONFIG.recommended_speech_seconds, []
    for name, chunk_seconds in seconds_by_speaker.items():
        total = sum(chunk_seconds)
        require(
            total >= CONFIG.min_speech_seconds and len(chunk_seconds) > 1,
            f"too little speech of '{name}' ({total:.1f} s): record {recommended} s or more",
        )
        if total < recommended:
            scarce_names.append(f"'{name}'")
    if not scarce_names:
        return []
    names = format_truncated_list(scarce_names)
    return [create_warning(f"less than {recommended} s of speech of {names}. Expect misses, and record more.")]


def _add_white_noise(sources: BackgroundSources, rng: Generator) -> BackgroundSources:
    """Return `sources` with white noise as half of the stationary noise. It best masks a voice's upper bands."""
    white_noise = to_samples(rng.normal(0, 0.1, 2 * sources.rate))
    return replace(sources, stationary_noise=sources.stationary_noise + [white_noise] * len(sources.stationary_noise))


def _cut_into_chunks(dataset: Dataset) -> list[Clip]:
    """Return the recordings of `dataset` as chunks of about `chunk_seconds`, in order of speaker."""
    chunks_by_speaker: dict[str, list[Clip]] = {name: [] for name in dataset.words}
    for clip in dataset.clips:
        chunk_count = max(1, round(len(clip.samples) / dataset.rate / CONFIG.chunk_seconds))
        chunks_by_speaker[clip.text] += [
            replace(clip, samples=part) for part in np.array_split(clip.samples, chunk_count)
        ]
    return [
        chunk
        for chunks in chunks_by_speaker.values()
        for chunk in chunks[:: -(-len(chunks) // CONFIG.max_chunks_per_speaker)]
    ]
