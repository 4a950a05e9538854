"""The training loop of all recipes: gradient descent on an encoder and on the parameters of an objective."""

import copy
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from harklet_core.arrays import Floats
from harklet_core.encoder import Encoder
from harklet_core.progress import Progress
from harklet_trainer.batches import Batch
from harklet_trainer.encoder.network import FloatEncoder, LayerWeights
from harklet_trainer.encoder.optimizer import Optimizer


@dataclass(frozen=True)
class TrainingLoopConfig:
    """The settings of the training loop. They were set by hand, and no script refits them.

    A rate scale is a learning rate as a fraction of the optimizer's peak rate.
    """

    warmup_steps: int = 20
    """The length of the linear warm-up. It is at most a quarter of the run."""
    final_rate_scale: float = 0.01
    """The rate scale of the last step."""
    quantization_rate_scale: float = 0.15
    """Once the rate scale has decayed below this, the forward pass uses the weights as rounded to 8 bits."""


CONFIG = TrainingLoopConfig()


class TrainingObjective(Protocol):
    """A loss on an encoder's features, with its source of batches and its own parameters.

    Two threads call `draw_batch` and `compute_gradients` concurrently. One then calls `record_errors` for both batches.
    """

    @property
    def optimizer(self) -> Optimizer:
        """The optimizer of the objective's parameters, such as those of a model's GMMs."""

    def draw_batch(self, rng: Generator, /) -> Batch:
        """Return half of the examples of one training step."""

    def compute_gradients(
        self, batch: Batch, features: Floats, rng: Generator, /
    ) -> tuple[Floats, list[Floats], Floats]:
        """Return the loss's gradients for `features` and for the objective's parameters, and each example's error."""

    def record_errors(self, batch: Batch, errors: Floats, /) -> None:
        """Record the `errors` from `compute_gradients`, so that later batches can favor the hard examples."""


def build_rate_schedule(step_count: int, plateau_fraction: float = 0.4) -> Floats:
    """Return the rate scale of each step: a warm-up, 1 until `plateau_fraction` of the run, then a linear decay."""
    decay = np.linspace(1 / (1 - plateau_fraction), CONFIG.final_rate_scale, step_count)
    warmup = np.arange(1, step_count + 1) / min(CONFIG.warmup_steps, step_count / 4)
    rate_scales: Floats = np.minimum(np.minimum(1, decay), warmup)
    return rate_scales


@dataclass(frozen=True, eq=False)
class Trainer[Objective: TrainingObjective]:
    """Trains the parameters of `objective`, and optionally fine-tunes the encoder `network` below it."""

    network: FloatEncoder
    encoder_optimizer: Optimizer | None
    """The optimizer of the network's parameters, or None to keep the encoder frozen."""
    objective: Objective
    distillation_weight: float = 0
    """The weight of the squared distance between the features and those of the original encoder.

    It keeps the encoder from forgetting the phones that occur in no training clip.
    """

    def quantize_encoder(self) -> Encoder:
        """Return the trained encoder in fixed point, with its activations rescaled into the device's range."""
        if not self.encoder_optimizer:
            return self.network.original
        network, batch = copy.deepcopy(self.network), self.objective.draw_batch(np.random.default_rng(0))
        network.rescale_activations(network.forward(batch.frames, batch.step_offsets))
        return network.quantize()

    def optimize(self, rate_scales: Floats, rng: Generator, progress: Progress) -> None:
        """Update the parameters in place, with one step for each of the `rate_scales` from `build_rate_schedule`.

        Each of two threads processes half of a step's examples. Each has its own generator, spawned from `rng`, so
        that the result doesn't depend on their timing.
        """
        main_rng, worker_rng = rng.spawn(2)
        is_quantized = np.maximum.accumulate(rate_scales[::-1])[::-1] < CONFIG.quantization_rate_scale
        with ThreadPoolExecutor(1) as worker:
            for step, rate_scale in enumerate(rate_scales.tolist()):
                progress("Training", step, len(rate_scales))
                uses_rounded_weights = self.encoder_optimizer and is_quantized[step]
                weights = self.network.compute_rounded_weights() if uses_rounded_weights else self.network.weights
                second_future = worker.submit(self._process_batch, weights, worker_rng)
                first, second = self._process_batch(weights, main_rng), second_future.result()

                objective_gradients = _add_gradients(first.objective_gradients, second.objective_gradients)
                objective_update = worker.submit(self.objective.optimizer.step, objective_gradients, rate_scale)
                if self.encoder_optimizer:
                    encoder_gradients = _add_gradients(first.encoder_gradients, second.encoder_gradients)
                    self.encoder_optimizer.step(encoder_gradients, rate_scale)
                objective_update.result()
                for result in first, second:
                    self.objective.record_errors(result.batch, result.errors)

    def _process_batch(self, weights: list[LayerWeights], rng: Generator) -> _BatchResult:
        """Draw a batch, and return its gradients with the encoder's weights set to `weights`."""
        network, batch = self.network, self.objective.draw_batch(rng)
        activations = network.forward(batch.frames, batch.step_offsets, weights)
        feature_gradient, gradients, errors = self.objective.compute_gradients(batch, activations.features, rng)
        if self.distillation_weight:
            original = network.forward(batch.frames, batch.step_offsets, network.original_weights)
            feature_gradient += np.float32(self.distillation_weight) * (activations.features - original.features)
        encoder_gradients = network.backward(activations, feature_gradient) if self.encoder_optimizer else []
        return _BatchResult(batch, errors, gradients, encoder_gradients)


class _BatchResult(NamedTuple):
    batch: Batch
    errors: Floats
    objective_gradients: list[Floats]
    encoder_gradients: list[Floats]


def _add_gradients(first: list[Floats], second: list[Floats]) -> list[Floats]:
    return [left + right for left, right in zip(first, second, strict=True)]
