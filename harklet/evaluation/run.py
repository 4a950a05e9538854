"""Running the recordings of an evaluation through the host build of a model's C.

A trial is the recognizer's output for one recording. A non-target recording should give no event.
"""

import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from harklet.evaluation.streams import create_hypothesis_recognizer, recognize_labelled_recording
from harklet.evaluation.trials import ClipTrial, EvaluationRun, NonTargetTrial, select_accepted
from harklet_core.audio import FULL_SCALE, AudioError, Samples, stream_audio, to_samples
from harklet_core.data.dataset import Clip, Dataset, describe_skipped_files
from harklet_core.model import Model
from harklet_core.parallel import map_in_threads
from harklet_core.progress import Progress
lazy from harklet.evaluation.conditions import CONDITIONS, apply_condition
lazy from harklet_trainer.augment.background_sources import (
    MAX_NON_KEYWORD_SECONDS,
    BackgroundSources,
    choose_item,
    compute_peak_rms,
    draw_excerpt,
)

MAX_CLIPS_PER_CONDITION = 300
MAX_SPEECH_FILES = 50


class TrialRunner(threading.local):
    """Runs the trials of `model` at `threshold`, with a separate recognizer in each thread."""

    def __init__(self, model: Model, threshold: int) -> None:
        self.recognizer = create_hypothesis_recognizer(model, threshold)
        self.threshold = threshold

    def recognize_clip(self, clip: Clip, samples: Samples) -> ClipTrial:
        """Return the trial of `clip`, whose original or augmented audio is `samples`."""
        hypotheses = self.recognizer.recognize(samples)
        return ClipTrial(clip, select_accepted(hypotheses, self.threshold), hypotheses)

    def recognize_non_target(self, path: Path) -> NonTargetTrial | AudioError:
        """Stream the file `path`, and return its trial, or the error if it can't be read."""
        front_end = self.recognizer.model.front_end
        self.recognizer.reset()
        hypotheses, sample_count = [], 0
        try:
            for block in stream_audio(path, front_end.sample_rate, front_end.microphone_count):
                hypotheses += self.recognizer.feed(block)
                sample_count += len(block)
        except AudioError as error:
            return error
        hypotheses += self.recognizer.flush()
        seconds = sample_count / front_end.sample_rate
        return NonTargetTrial(path, seconds, select_accepted(hypotheses, self.threshold), hypotheses)


def run_trials(
    model: Model,
    dataset: Dataset,
    non_target_paths: list[Path],
    threshold: int,
    snrs_db: Sequence[int],
    progress: Progress,
) -> EvaluationRun:
    """Return the results on the clips of `dataset`, clean and at each of `snrs_db`, and on `non_target_paths`.

    The noise is that of `dataset`, or else white noise. Files that can't be read are recorded in `dataset.left_out`
    and `dataset.notes`.
    """
    runner, clips = TrialRunner(model, threshold), dataset.clips
    noises = [noise for noise in dataset.noise if noise.std()] or [_generate_white_noise(dataset.rate)]

    def recognize_in_noise(snr: int, index: int) -> ClipTrial:
        return runner.recognize_clip(clips[index], mix_noise(clips[index].samples, dataset.rate, noises, snr, index))

    def recognize_recording(path: Path) -> tuple[list[ClipTrial], NonTargetTrial]:
        recording_clips = [clip for clip in clips if clip.path == path]
        return recognize_labelled_recording(model, dataset.labelled[path], recording_clips, threshold)

    isolated = [clip for clip in clips if not clip.span]
    trials = list(
        map_in_threads(lambda clip: runner.recognize_clip(clip, clip.samples), isolated, "Recognizing", progress)
    )
    non_targets = []
    for clip_trials, unmatched in map_in_threads(recognize_recording, list(dataset.labelled), "Recognizing", progress):
        trials += clip_trials
        non_targets.append(unmatched)
    trials_by_snr = {
        snr: list(map_in_threads(partial(recognize_in_noise, snr), range(len(clips)), f"At {snr} dB SNR", progress))
        for snr in snrs_db
    }

    skipped_files = {}
    results = map_in_threads(runner.recognize_non_target, non_target_paths, "Counting false accepts", progress)
    for path, result in zip(non_target_paths, results, strict=True):
        if isinstance(result, AudioError):
            skipped_files[path] = result.reason
        else:
            non_targets.append(result)
    dataset.left_out |= skipped_files
    dataset.notes += describe_skipped_files(skipped_files)
    return EvaluationRun(model, threshold, dataset, trials, non_targets, trials_by_snr)


def run_conditions(run: EvaluationRun, progress: Progress) -> dict[str, list[ClipTrial]]:
    """Return, for each of CONDITIONS, the trials of up to MAX_CLIPS_PER_CONDITION evenly spaced clips of `run`.

    Background speech comes from the long non-target recordings of `run`, or is synthetic if there are none.
    """
    runner, rate, clips = TrialRunner(run.model, run.threshold), run.dataset.rate, run.dataset.clips
    clips = clips[:: -(-len(clips) // MAX_CLIPS_PER_CONDITION)]
    paths = [
        trial.path for trial in run.non_targets if trial.seconds > MAX_NON_KEYWORD_SECONDS and not trial.is_labelled
    ]
    speech = [next(stream_audio(path, rate)) for path in paths[:: 1 + len(paths) // MAX_SPEECH_FILES]]
    sources = BackgroundSources.from_recordings(rate, speech, run.dataset.noise, np.random.default_rng(0))

    def recognize_in_condition(name: str, index: int) -> ClipTrial:
        return runner.recognize_clip(clips[index], apply_condition(name, clips[index].samples, sources, index))

    stage = "Simulating conditions"
    return {
        name: list(map_in_threads(partial(recognize_in_condition, name), range(len(clips)), stage, progress))
        for name in CONDITIONS
    }


def _generate_white_noise(rate: int) -> Samples:
    return to_samples(np.random.default_rng(0).normal(scale=0.1, size=10 * rate))


def mix_noise(samples: Samples, rate: int, noises: list[Samples], snr: int, seed: int) -> Samples:
    """Return `samples`, at `rate` Hz, plus an excerpt from one of `noises` that `seed` selects.

    `snr` is the ratio in dB of the RMS of the loudest 300 ms of `samples` to the RMS of the whole noise recording.
    A sum that would clip is scaled down.
    """
    rng = np.random.default_rng(seed)
    noise = choose_item(noises, rng)
    noise_rms = max(noise[:: 1 + len(noise) // 20_000].std(), 1)
    gain = compute_peak_rms(samples - samples.mean(), rate) / noise_rms / 10 ** (snr / 20)
    mixed = samples + draw_excerpt(noise, len(samples), rng) * gain
    return to_samples(mixed / max(FULL_SCALE, np.abs(mixed).max()))
