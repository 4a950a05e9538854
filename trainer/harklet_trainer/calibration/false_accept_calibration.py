"""Converts a requested rate of false accepts per hour into a threshold, by decoding synthetic background speech.

An event is a detection by the recognizer. `effort` is the training option, whose default is 1.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from harklet_core.arrays import Floats
from harklet_core.event_rate import SECONDS_PER_HOUR
from harklet_core.events import ACCEPT_ALL
from harklet_core.model import Model
from harklet_core.parallel import map_in_threads
from harklet_core.progress import Progress
from harklet_simulator.host import Recognizer
from harklet_trainer.augment.synthetic_speech import SEGMENTS_PER_HOUR, SENTENCE_STYLE, SpeechGenerator
from harklet_trainer.batches import ExampleSet
from harklet_trainer.calibration.config import CALIBRATION_CONFIG


@dataclass(frozen=True)
class TrainingDataSize:
    """The data on which a command model was trained to reject speech. Both are 0 for a text-only model.

    clips_per_word: the mean number of clips of a word, which were contrasted with synthetic speech.
    recorded_hours: the duration of the recorded background speech.
    """

    clips_per_word: float = 0
    recorded_hours: float = 0

    def estimate_real_to_synthetic_ratio(self, model: Model, word_ids: Collection[int]) -> float:
        """Return the false accept rate of the words `word_ids` in real speech, divided by that in synthetic speech.

        The more a model was trained to reject one kind of speech, the less often that kind triggers it.
        """
        config = CALIBRATION_CONFIG
        if model.task == "phrases":
            return config.phrase_ratio
        are_wake_words = set(word_ids) <= set(model.wake)
        if not self.clips_per_word:
            return 1 if are_wake_words else config.text_only_pause_delimited_ratio
        clip_ratio = np.clip((self.clips_per_word / config.unit_ratio_clips_per_word) ** 0.5, *config.clip_ratio_range)
        ratio = float(clip_ratio * config.recorded_speech_ratio ** min(1, self.recorded_hours))
        return ratio * (1 if are_wake_words else config.pause_delimited_ratio)


NO_TRAINING_DATA = TrainingDataSize()


def synthesize_calibration_speech(
    generator: SpeechGenerator, rate_per_hour: float, effort: float, rng: Generator
) -> ExampleSet:
    """Return the frames of enough synthetic speech to calibrate for `rate_per_hour`. `effort` scales the duration."""
    config = CALIBRATION_CONFIG
    hours = np.clip(effort, 0.2, 4) * np.clip(config.min_expected_events / rate_per_hour, 1, config.max_synthetic_hours)
    return generator.generate_examples(round(SEGMENTS_PER_HOUR * hours), SENTENCE_STYLE, rng)


def calibrate_false_accept_rate(
    model: Model, generator: SpeechGenerator, rate_per_hour: float, effort: float, rng: Generator
) -> Model:
    """Return `model` with one offset added to all thresholds, so that real speech triggers it at `rate_per_hour`.

    `effort` scales the duration of the speech from `generator`. If that gives too few events, the offset is 0.
    """
    speech = synthesize_calibration_speech(generator, rate_per_hour, effort, rng)
    offset = estimate_threshold_for_rate(model, speech, range(len(model.words)), rate_per_hour, generator.progress)
    return model.stricter_by([offset or 0] * len(model.words))


def estimate_threshold_for_rate(
    model: Model,
    speech: ExampleSet,
    word_ids: Collection[int],
    rate_per_hour: float,
    progress: Progress,
    training_size: TrainingDataSize = NO_TRAINING_DATA,
) -> int | None:
    """Return the confidence that the words `word_ids` together reach `rate_per_hour` times in an hour of real speech.

    The estimate comes from decoding the synthetic `speech`, corrected for the model's `training_size`. It is None if
    `speech` gives too few events of those words.
    """
    labels = {model.words[word_id] for word_id in word_ids}

    def score_half(half_index: int) -> list[int]:
        bounds = speech.bounds[half_index * len(speech) // 2 : (half_index + 1) * len(speech) // 2 + 1]
        events = Recognizer(model, ACCEPT_ALL).recognize_frames(speech.frames, bounds)
        return [event.confidence for event in events if event.ends_phrase and event.word in labels]

    scores = np.concatenate(list(map_in_threads(score_half, range(2), "Setting the threshold", progress)))
    hours = len(speech.frames) * model.front_end.hop_ms / (1000 * SECONDS_PER_HOUR)
    rank = rate_per_hour * hours / training_size.estimate_real_to_synthetic_ratio(model, word_ids)
    return estimate_score_at_rank(scores, rank, round(CALIBRATION_CONFIG.tail_events_per_hour * max(1, hours)))


def estimate_score_at_rank(
    scores: Floats, rank: float, tail_count: int = CALIBRATION_CONFIG.tail_events_per_hour
) -> int | None:
    """Return the threshold that `rank` of `scores` reach, or None if there are too few. `rank` may be below 1.

    Up to half of `tail_count`, the threshold comes from an exponential fit to the `tail_count` highest scores.
    """
    scores = np.sort(scores)[::-1]
    if len(scores) < max(rank + 1, 3):
        return None
    if rank > tail_count / 2:
        return int(scores[int(rank)])
    tail = scores[:tail_count]
    return round(float(tail[-1] + (tail[:-1] - tail[-1]).mean() * np.log(len(tail) / rank)))
