"""The training loop. The teacher and all encoders train on the same batches, so each batch is augmented only once.

An update is one step of the optimizer: Muon for the matrices, and AdamW for the other parameters. Its batch is split
into micro-batches, which threads process in parallel, and whose gradients are averaged.
"""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from numpy.random import Generator

from harklet_trainer.pretraining.augmentation import BackgroundBanks, PretrainingBatch, augment_examples
from harklet_trainer.pretraining.config import GROUP_SIZE, PretrainingConfig
from harklet_trainer.pretraining.examples import ExampleSampler
from harklet_trainer.pretraining.front_end import FrontEndMatrices
from harklet_trainer.pretraining.loss import compute_loss
from harklet_trainer.pretraining.model import JaxModel, Parameters


class TrainingState(NamedTuple):
    """One model in training, with a running mean of its mutual information in nats."""

    model: JaxModel
    optimizer_state: Any
    information: Array


class Gradient(NamedTuple):
    """The gradient of one model's loss on a micro-batch, and its mutual information there."""

    parameters: Parameters
    information: Array


@dataclass(frozen=True, eq=False)
class BatchSource:
    """Everything that batches are made from."""

    sampler: ExampleSampler
    banks: BackgroundBanks
    matrices: FrontEndMatrices
    config: PretrainingConfig

    def draw_batch(self, example_count: int, rng: Generator) -> PretrainingBatch:
        """Return `example_count` augmented examples, a multiple of GROUP_SIZE."""
        key, examples = jax.random.key(rng.integers(2**31)), self.sampler.draw_examples(example_count, rng)
        batch: PretrainingBatch = augment_examples(key, *examples, self.banks, self.matrices, self.config)
        return batch


def _build_optimizer(learning_rate: float, config: PretrainingConfig) -> Any:
    # Muon orthogonalizes the last two axes. A parameter without axes goes to AdamW.
    axes = {"matrix": optax.contrib.MuonDimensionNumbers(0, 1), "matrices": optax.contrib.MuonDimensionNumbers(1, 2)}
    return optax.contrib.muon(
        learning_rate,
        beta=0.93,
        weight_decay=config.weight_decay,
        adam_learning_rate=learning_rate / 3,
        adam_b2=0.98,
        adam_weight_decay=config.weight_decay,
        muon_weight_dimension_numbers=Parameters._make(axes.get(name.split("_")[-1]) for name in Parameters._fields),
    )


def initialize_state(model: JaxModel, config: PretrainingConfig) -> TrainingState:
    """Return the state of `model` before its first update."""
    return TrainingState(model, _build_optimizer(0, config).init(model.parameters), jnp.zeros(()))


@partial(jax.jit, static_argnames=("lag", "config"))
def _compute_gradient(
    model: JaxModel, lag: int, batch: PretrainingBatch, soft_targets: Array | None, config: PretrainingConfig
) -> tuple[Gradient, Array | None]:
    """Return the gradient. The teacher, which has no `soft_targets`, also returns those of its students."""
    gradient, details = jax.grad(
        lambda parameters: compute_loss(model._replace(parameters=parameters), lag, batch, soft_targets, config),
        has_aux=True,
    )(model.parameters)
    return Gradient(gradient, details.information), details.posteriors if soft_targets is None else None


@partial(jax.jit, static_argnames="config")
def _apply_gradients(
    state: TrainingState, gradients: list[Gradient], learning_rate: float, config: PretrainingConfig
) -> TrainingState:
    """Return `state` after one update with the mean of `gradients`."""
    mean = jax.tree.map(lambda *parts: sum(map(jnp.nan_to_num, parts)) / len(parts), *gradients)
    updates, optimizer_state = _build_optimizer(learning_rate, config).update(
        mean.parameters, state.optimizer_state, state.model.parameters
    )
    model = state.model._replace(parameters=optax.apply_updates(state.model.parameters, updates))
    return TrainingState(model, optimizer_state, state.information + 0.05 * (mean.information - state.information))


def train_models(states: Sequence[TrainingState], source: BatchSource, updates: range) -> list[TrainingState]:
    """Return the `states` of `source.config.models` after these `updates`. A batch depends only on the index."""
    config, states = source.config, list(states)
    # On a CPU, the activations of one group fit in the cache. A GPU needs large matrices.
    micro_batch_size = GROUP_SIZE if jax.default_backend() == "cpu" else config.batch_size

    def compute_gradients(update: int, first_example: int) -> dict[int, Gradient]:
        """Return the gradients on one micro-batch, by the index of the model. The teacher's index is 0."""
        batch = source.draw_batch(micro_batch_size, np.random.default_rng([config.seed, update, first_example]))
        gradient, soft_targets = _compute_gradient(states[0].model, config.teacher.lag, batch, None, config)
        return {0: gradient} | {
            index: _compute_gradient(states[index].model, encoder.lag, batch, soft_targets, config)[0]
            for index, encoder in enumerate(config.encoders, 1)
            if first_example < encoder.batch_fraction * config.batch_size
        }

    with ThreadPoolExecutor(os.process_cpu_count()) as executor:
        for update in updates:
            first_examples = range(0, config.batch_size, micro_batch_size)
            results = list(executor.map(partial(compute_gradients, update), first_examples))
            gradients = [[result[index] for result in results if index in result] for index in range(len(states))]
            rate = config.learning_rate * config.get_rate_factor(update, config.update_count)
            states = list(executor.map(partial(_apply_gradients, learning_rate=rate, config=config), states, gradients))
    return states
