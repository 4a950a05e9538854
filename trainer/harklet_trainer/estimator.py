"""Harklet as a scikit-learn classifier."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from harklet_core.audio import Samples, read_audio, to_samples
from harklet_core.data.dataset import WIDE_RATE, Clip, Dataset
from harklet_core.errors import require
from harklet_core.events import ACCEPT_ALL, get_best_event
from harklet_simulator.host import Recognizer
from harklet_trainer.options import Preset, Size, TrainingOptions
from harklet_trainer.pipeline import train_model

Recording = str | Path | ArrayLike


class WordClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier of recordings, for `cross_val_score`, `GridSearchCV` and the like. It predicts with the C engine.

    A recording is a path, or a one-dimensional array at `rate` Hz: int16, or floats whose full scale is 1. The other
    parameters are those of TrainingOptions. After `fit`, `model_` is ready to save or export.
    """

    def __init__(
        self,
        *,
        rate: int = WIDE_RATE,
        preset: Preset = "default",
        size: Size | None = None,
        states: int | None = None,
        gaussians: int | None = None,
        effort: float = 1,
        seed: int = 0,
    ) -> None:
        self.rate = rate
        self.preset = preset
        self.size = size
        self.states = states
        self.gaussians = gaussians
        self.effort = effort
        self.seed = seed

    def fit(self, X: Iterable[Recording], y: ArrayLike, speakers: Iterable[object] | None = None) -> Self:
        """Train on the recordings `X` with the labels `y`, and return this classifier.

        With the recordings' `speakers`, the threshold is set on held-out speakers. Raises ValueError if the lengths
        differ, and HarkletError for an invalid recording or parameter.
        """
        check_consistent_length(X, y, speakers)
        options = TrainingOptions(**{name: value for name, value in self.get_params().items() if name != "rate"})
        labels = np.asarray(y)
        speaker_names = [None] * len(labels) if speakers is None else list(map(str, speakers))
        clips = []
        for index, (recording, label, speaker) in enumerate(zip(X, labels, speaker_names, strict=True)):
            path = Path(recording if isinstance(recording, str | Path) else f"X[{index}]")
            clips.append(Clip(path, str(label), speaker, self._load_samples(recording)))
        self.model_ = train_model(Dataset(self.rate, clips), options)
        self.classes_ = np.unique(labels)
        return self

    def predict(self, X: Iterable[Recording]) -> NDArray[Any]:
        """Return the label of the most confident word in each recording of `X`, with rejection off.

        A recording with no event gets the first class. Raises NotFittedError before `fit`, and HarkletError for an
        invalid recording.
        """
        check_is_fitted(self)
        recognizer = Recognizer(self.model_, ACCEPT_ALL)
        class_indices = {str(label): index for index, label in enumerate(self.classes_)}
        events = (get_best_event(recognizer.recognize(self._load_samples(recording))) for recording in X)
        return self.classes_.take([class_indices[event.word] if event else 0 for event in events])

    def _load_samples(self, recording: Recording) -> Samples:
        if isinstance(recording, str | Path):
            return read_audio(recording, self.rate)
        audio = np.asarray(recording)
        require(
            audio.ndim == 1 and audio.size,
            f"a recording must be a path or a non-empty one-dimensional array, got the shape {audio.shape}",
        )
        if audio.dtype == np.int16:
            return audio
        rule = "samples must be int16, or floats from -1 to 1"
        require(audio.dtype.kind == "f", f"{rule}, got {audio.dtype}")
        peak = np.abs(audio).max()
        require(peak <= 2, f"{rule}, got a peak of {peak:g}")
        return to_samples(audio)
