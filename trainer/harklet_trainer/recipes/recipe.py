"""The interfaces through which `pipeline.train_model` drives a recipe, and the values that they exchange.

A recipe trains one kind of model. A trial is the result of decoding one utterance with rejection off.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

from numpy.random import Generator

from harklet_core.data.dataset import Clip
from harklet_core.diagnostics import Diagnostic
from harklet_core.model import Model
from harklet_trainer.augment.background_sources import BackgroundSources
from harklet_trainer.calibration.trials import CalibrationTrial


@dataclass(frozen=True, eq=False)
class DataSubset:
    """One side of a split: indices into `Recipe.clips`, and the background audio to augment those clips with."""

    clip_indices: list[int]
    sources: BackgroundSources


@dataclass(frozen=True, eq=False)
class Candidate[State]:
    """A quantized `model` from `Recipe.fit`, and the recipe's `state` from which its training can resume."""

    model: Model
    state: State


class OperatingPoint(NamedTuple):
    """A `threshold`, as a confidence of the tested model, and the `cost` of the errors at it. Lower is better."""

    threshold: int
    cost: float


class ThresholdOffsets(NamedTuple):
    """The scores to add to a model's thresholds.

    default: the offset of each word that is not in `by_word`.
    by_word: offsets by word ID.
    false_accepts_per_hour: the rate in background speech for which the offsets were set, if any.
    """

    default: int
    by_word: Mapping[int, int]
    false_accepts_per_hour: float | None = None

    def get_offset(self, word_id: int) -> int:
        """Return the offset of the word `word_id`."""
        return self.by_word.get(word_id, self.default)


class HeldOutMetrics(NamedTuple):
    """The values of the keys "held_out" and "false_accepts" of `Model.notes`."""

    held_out: Mapping[str, object]
    false_accepts: Mapping[str, object]


class Recipe[State](Protocol):
    """The steps that train one kind of model on recordings, in the order in which the pipeline calls them.

    A recipe's models have a confidence scale of 1, so a confidence is a score minus the word's threshold.
    """

    clips: list[Clip]
    """The usable clips of the data set."""
    diagnostics: list[Diagnostic]
    """Messages for the user, such as which clips were skipped."""
    rate: int
    """The model's sample rate in Hz."""

    def split_folds(self) -> list[list[int]]:
        """Return the indices of the clips that each fold holds out. The list is empty if there are too few clips."""

    def fit(self, train: DataSubset, rng: Generator) -> list[Candidate[State]]:
        """Return one or more candidates trained on `train`, the simplest first."""

    def run_trials(
        self, candidates: Sequence[Candidate[State]], held_out: DataSubset, rng: Generator
    ) -> list[list[CalibrationTrial]]:
        """Return the trials of each of `candidates`, all on the same audio made from `held_out`."""

    def choose_operating_point(self, trials: Sequence[CalibrationTrial]) -> OperatingPoint:
        """Return the threshold and the cost for one candidate's `trials`."""

    def finish(
        self, candidate: Candidate[State], full_set: DataSubset, held_out_indices: list[int], rng: Generator
    ) -> Model:
        """Return the model of `candidate` after it has also been trained on the clips `held_out_indices`.

        `full_set` has all clips and all background audio. The candidate's operating point must remain valid.
        """

    def compute_threshold_offsets(
        self, model: Model, threshold: int, held_out_count: int, rng: Generator
    ) -> ThresholdOffsets:
        """Return the offsets for the finished `model`, given a `threshold` chosen on `held_out_count` clips."""

    def compute_metrics(self, trials: Sequence[CalibrationTrial]) -> HeldOutMetrics:
        """Return the metrics of `trials`, whose scores are relative to the final thresholds."""


@runtime_checkable
class TextOnlyRecipe(Protocol):
    """Builds a model from pronunciations, with no gradient descent and no held-out data."""

    diagnostics: list[Diagnostic]
    """Messages for the user. `build_model` may add more."""

    def build_model(self, rng: Generator) -> Model:
        """Return the quantized model with its final thresholds."""
