"""The training schedule of the recipes with a pretrained encoder.

1. Train the head, which is the model's set of GMMs, on the frozen encoder.
2. Optionally, fine-tune copies of both together.
3. After the pipeline has chosen one of the two on held-out clips, refit it briefly with those clips included.
"""

import copy
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from harklet_core.encoder import Encoder
from harklet_core.progress import Progress
from harklet_trainer.batches import BatchBuilder, ExampleSet
from harklet_trainer.encoder.network import FloatEncoder
from harklet_trainer.encoder.optimizer import Optimizer
from harklet_trainer.encoder.training_loop import Trainer, TrainingObjective, build_rate_schedule

NORMALIZATION_FRAMES = 20_000
"""The maximum number of frames from which the mean and the deviation of the encoder's input are estimated."""
FINAL_RATE_SCALE = 0.01
"""The fraction of the full learning rate at which a refit ends."""


class HeadObjective(TrainingObjective, Protocol):
    """A training objective that holds a head's parameters, and whose examples can be extended."""

    batch_builder: BatchBuilder


class RefitStage(NamedTuple):
    """`step_count` steps, whose learning rate decays linearly from `initial_rate_scale` times the full rate."""

    step_count: int
    initial_rate_scale: float


@dataclass(frozen=True)
class FineTuningSchedule:
    """The step counts and the encoder's optimizer settings for the three stages."""

    frozen_steps: int
    """The steps that train the head alone."""
    tunes_encoder: bool
    """Whether the fine-tuning stage runs."""
    prefers_tuned: bool
    """Whether the fine-tuned model, if there is one, is the only candidate."""
    tuning_steps: int
    encoder_rate: float
    """The learning rate of the encoder's matrices. That of its other parameters is a quarter of this."""
    encoder_decay: float
    """The weight decay toward the pretrained weights."""
    distillation_weight: float
    """The weight of the squared distance between the fine-tuned features and the pretrained ones."""
    frozen_refit: RefitStage
    tuned_refit: RefitStage


def build_float_encoder(encoder: Encoder, examples: ExampleSet) -> FloatEncoder:
    """Return a trainable copy of `encoder`, whose input normalization is estimated from `examples`."""
    return FloatEncoder(encoder, examples.frames[:: 1 + len(examples.frames) // NORMALIZATION_FRAMES])


def train_candidates[Objective: HeadObjective](
    network: FloatEncoder, objective: Objective, schedule: FineTuningSchedule, rng: Generator, progress: Progress
) -> list[Trainer[Objective]]:
    """Run the first two stages of `schedule`, and return the candidates' trainers, the frozen one first.

    The frozen stage updates the head of `objective` in place. `network` is unchanged.
    """
    frozen = Trainer(network, None, objective)
    frozen.optimize(build_rate_schedule(schedule.frozen_steps), rng, progress)
    if not schedule.tunes_encoder:
        return [frozen]
    # The memo makes both objectives share the examples, which are large.
    network, objective = copy.deepcopy((network, objective), {id(objective.batch_builder): objective.batch_builder})
    rate = schedule.encoder_rate
    optimizer = Optimizer(network.parameters, rate, rate / 4, schedule.encoder_decay, decays_to_initial=True)
    tuned = Trainer(network, optimizer, objective, schedule.distillation_weight)
    tuned.optimize(build_rate_schedule(schedule.tuning_steps), rng, progress)
    return [tuned] if schedule.prefers_tuned else [frozen, tuned]


def refit_candidate[Objective: HeadObjective](
    trainer: Trainer[Objective],
    new_examples: ExampleSet,
    schedule: FineTuningSchedule,
    rng: Generator,
    progress: Progress,
) -> None:
    """Continue the training of `trainer` in place, on its examples and `new_examples`.

    The refit is short and has a low learning rate, so a threshold that was chosen before it remains valid.
    """
    builder = trainer.objective.batch_builder
    examples = ExampleSet.from_parts([builder.examples, new_examples])
    trainer.objective.batch_builder = BatchBuilder(examples, builder.encoder, builder.config, rng)
    stage = schedule.tuned_refit if trainer.encoder_optimizer else schedule.frozen_refit
    trainer.optimize(np.linspace(stage.initial_rate_scale, FINAL_RATE_SCALE, stage.step_count), rng, progress)
