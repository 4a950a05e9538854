"""Hard negatives, as front-end frames: a model's best detections in background speech, and partial commands."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from harklet_core.arrays import Ints
from harklet_core.audio import Samples
from harklet_core.events import ACCEPT_ALL
from harklet_core.graph import NO_WORD
from harklet_core.head import BACKGROUND
from harklet_core.model import Model
from harklet_core.parallel import map_in_threads
from harklet_core.progress import Progress
from harklet_simulator.feature_extractor import FeatureExtractor
from harklet_simulator.host import Recognizer
from harklet_trainer.batches import Example, ExampleSet


@dataclass(frozen=True)
class HardNegativeConfig:
    """The settings of hard negatives. They were set by hand, and no script refits them."""

    frames_before: int = 18
    """The left context of a false detection, in frames."""
    frames_after: int = 16
    """The right context of a false detection, in frames."""
    word_fraction_range: tuple[float, float] = (0.4, 0.65)
    """The range of the fraction of a command that a partial word retains."""
    filler_frames: int = 24
    """The maximum length of the background speech that replaces the rest of that command."""


CONFIG = HardNegativeConfig()


def extract_background_examples(
    recordings: Sequence[Samples], extractor: FeatureExtractor, max_frames: int, progress: Progress
) -> list[Example]:
    """Return each speech segment of `recordings` as a negative example.

    If the recordings have more than `max_frames` frames in all, the same fraction of each is used, from its start.
    """
    fraction = min(1, max_frames * extractor.encoder.front_end.hop_length / max(1, sum(map(len, recordings))))
    excerpts = [samples[: round(fraction * len(samples))] for samples in recordings]
    results = map_in_threads(extractor.extract_frames, excerpts, "Extracting features", progress)
    return [_build_negative_example(segment.vectors) for segments in results for segment in segments]


def mine_hard_negatives(model: Model, background_speech: ExampleSet, count: int) -> list[Example]:
    """Return the `count` most confident detections of `model` in `background_speech`, each with its context."""
    frames, bounds, hop_length = background_speech.frames, background_speech.bounds, model.front_end.hop_length
    events = Recognizer(model, ACCEPT_ALL).recognize_frames(frames, bounds)
    negatives = []
    for event in sorted(events, key=lambda event: -event.confidence)[:count]:
        start, end = event.start // hop_length, event.end // hop_length
        segment = np.searchsorted(bounds, start, "right") - 1
        start, end = np.clip([start - CONFIG.frames_before, end + CONFIG.frames_after], *bounds[segment : segment + 2])
        negatives.append(_build_negative_example(frames[start:end]))
    return negatives


def build_partial_word_negatives(
    examples: ExampleSet, speech_labels: Ints, background_speech: ExampleSet, count: int, rng: Generator
) -> list[Example]:
    """Return up to `count` negatives: about half of a command in `examples`, joined to some `background_speech`.

    `speech_labels` are the frame labels that belong to a word, and not to silence.
    """
    negatives, is_speech = [], np.isin(examples.labels, speech_labels)
    for index in rng.choice(np.flatnonzero(examples.groups != NO_WORD), count).tolist():
        start, end = examples.bounds[index : index + 2]
        word_rows, fraction = start + np.flatnonzero(is_speech[start:end]), rng.uniform(*CONFIG.word_fraction_range)
        segment = rng.integers(len(background_speech))
        filler = background_speech.frames[background_speech.bounds[segment] : background_speech.bounds[segment + 1]]
        filler_split = int(len(filler) * rng.uniform(0.3, 0.6))
        if not len(word_rows):
            continue
        if rng.random() < 0.5:
            split = word_rows[int(fraction * len(word_rows))]
            pieces = examples.frames[start:split], filler[filler_split:][: CONFIG.filler_frames]
        else:
            split = word_rows[int((1 - fraction) * len(word_rows))]
            pieces = filler[:filler_split][-CONFIG.filler_frames :], examples.frames[split:end]
        negatives.append(_build_negative_example(np.concatenate(pieces)))
    return negatives


def _build_negative_example(frames: NDArray[np.int16]) -> Example:
    return Example(frames, np.full(len(frames), BACKGROUND), NO_WORD)
