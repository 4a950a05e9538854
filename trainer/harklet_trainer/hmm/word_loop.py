"""The training objective for phrases: lattice-free boosted MMI, with a word loop as the denominator graph.

A frame-level loss spends the model's capacity on the exact boundaries of states. This sequence-level loss spends it on
telling words apart.

A head is a model's set of GMMs, a chain is the left-to-right HMM of one pronunciation, and a step is one output of the
encoder in time.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from harklet_core.arrays import Floats, Ints
from harklet_core.graph import State
from harklet_trainer.batches import IGNORED_LABEL, Batch, BatchBuilder
from harklet_trainer.encoder.optimizer import Optimizer, Parameter
from harklet_trainer.hmm.linear import LinearHead
from harklet_trainer.hmm.topology import Topology
from harklet_trainer.jit import jit_compile

LEAK_PROBABILITY = 1e-7
"""The probability of a transition to any state, as in Kaldi's leaky HMM. It keeps every sum above zero."""


@dataclass(frozen=True)
class WordLoopConfig:
    """The settings of the word-loop objective. They were set by hand, and no script refits them."""

    boost_nats: float = 1.0
    """The bonus for each step at which a path differs from the reference, which must therefore win by a margin."""
    word_entry_probability: float = 0.02
    """The weight of entering a word, relative to that of entering silence."""
    acoustic_scale: float = 0.7
    """The factor on the head's scores."""
    cross_entropy_weight: float = 0.2
    """The weight of the frame-level cross-entropy, which regularizes the sequence loss."""
    batch_size: int = 10
    """The number of examples in a batch, which is half of a training step."""


CONFIG = WordLoopConfig()


class WordLoopObjective:
    """A TrainingObjective that trains `head` on the aligned examples of `batch_builder`.

    In the denominator graph, any of the `chains` or `silence_mixtures` may follow any other. The graph has one state
    for each mixture, so chains merge where they have a mixture in common, which keeps it small. Mixtures outside the
    graph are excluded from the loss, which could only lower their scores. `rate` and `decay` are the optimizer's.
    """

    def __init__(
        self,
        batch_builder: BatchBuilder,
        head: LinearHead,
        chains: Iterable[Sequence[State]],
        silence_mixtures: Sequence[int],
        rate: float,
        decay: float,
    ) -> None:
        self.batch_builder, self.head = batch_builder, head
        self.optimizer = Optimizer([Parameter(head.rows)], 0, rate, decay, decays_to_initial=True)
        self._entry_weights, self._exit_weights = np.zeros((2, len(head.sizes)), np.float32)
        self._entry_weights[silence_mixtures] = self._exit_weights[silence_mixtures] = 1
        arcs: set[tuple[int, int]] = set()
        for chain in chains:
            topology = Topology.from_words([[chain]])
            arcs |= set(zip(*topology.mixtures[[topology.sources, topology.targets]].tolist(), strict=True))
            self._entry_weights[chain[0].mixture] = CONFIG.word_entry_probability
            self._exit_weights[chain[-1].mixture] = 1
        self._sources, self._targets = np.array(sorted(arcs)).T.astype(np.uint32)
        self.is_in_graph = np.isin(np.arange(len(head.sizes)), [*silence_mixtures, *self._sources])

    def draw_batch(self, rng: Generator) -> Batch:
        """Return a batch of uniformly drawn examples."""
        return self.batch_builder(rng.integers(len(self.batch_builder.examples), size=CONFIG.batch_size), rng)

    def compute_gradients(self, batch: Batch, features: Floats, rng: Generator) -> tuple[Floats, list[Floats], Floats]:
        """Return the gradients for `features` and for the head's rows, and no errors."""
        scores, gaussian_posteriors = self.head.forward(features)
        scores *= CONFIG.acoustic_scale
        likelihoods = np.exp(scores, out=scores)
        likelihoods *= self.is_in_graph
        likelihoods /= likelihoods @ np.ones((likelihoods.shape[1], 1), np.float32)
        steps, is_labeled = np.arange(len(likelihoods)), batch.labels != IGNORED_LABEL

        # The cross-entropy's gradient, and that of the numerator, which is the one reference path.
        gradient = likelihoods * np.float32(CONFIG.cross_entropy_weight)
        gradient[steps, batch.labels] -= 1 + CONFIG.cross_entropy_weight
        # The denominator's gradient. Lowering the reference is equivalent to boosting all other states.
        likelihoods[steps, batch.labels] *= np.float32(np.exp(-CONFIG.boost_nats))
        likelihoods[~is_labeled] = 1
        graph_arrays = self._sources, self._targets, self._entry_weights, self._exit_weights
        _add_posteriors(likelihoods, batch.bounds, *graph_arrays, gradient)
        gradient *= is_labeled[:, None]
        feature_gradient, row_gradient = self.head.backward(features, gaussian_posteriors, gradient)
        return feature_gradient, [row_gradient], np.zeros(0)

    def record_errors(self, batch: Batch, errors: Floats) -> None:
        """Do nothing, since examples are drawn uniformly."""


@jit_compile
def _add_posteriors(
    likelihoods: Floats,
    bounds: Ints,
    sources: Ints,
    targets: Ints,
    entry_weights: Floats,
    exit_weights: Floats,
    gradient: Floats,
) -> None:
    """Add each state's posterior at each step to `gradient`, by a scaled forward-backward pass over each example."""
    forward = np.empty_like(likelihoods)
    message, scratch = np.empty_like(likelihoods[0]), np.empty_like(likelihoods[0])
    for example in range(len(bounds) - 1):
        message[:] = 1
        for step in range(bounds[example], bounds[example + 1]):
            _propagate_step(message, likelihoods[step], sources, targets, exit_weights, entry_weights, forward[step])
        message[:] = 1
        for step in range(bounds[example + 1] - 1, bounds[example] - 1, -1):
            normalizer = np.float32(0)
            for state in range(len(message)):
                normalizer += forward[step, state] * message[state]
            for state in range(len(message)):
                gradient[step, state] += np.float32(1) / normalizer * forward[step, state] * message[state]
            _propagate_step(message, likelihoods[step], targets, sources, entry_weights, exit_weights, scratch)


@jit_compile
def _propagate_step(
    message: Floats,
    likelihoods: Floats,
    sources: Ints,
    targets: Ints,
    exit_weights: Floats,
    entry_weights: Floats,
    emitted: Floats,
) -> None:
    """Set `emitted` to `message` times `likelihoods`, normalized. Then set `message` to that after one transition.

    A transition follows an arc, or passes through the loop node from any exit to any entry.
    """
    total = loop_probability = np.float32(0)
    for state in range(len(likelihoods)):
        emitted[state] = message[state] * likelihoods[state]
        total += emitted[state]
    for state in range(len(likelihoods)):
        emitted[state] *= np.float32(1) / total
        loop_probability += emitted[state] * exit_weights[state]
    for state in range(len(likelihoods)):
        message[state] = loop_probability * entry_weights[state] + np.float32(LEAK_PROBABILITY)
    for arc in range(len(sources)):
        message[targets[arc]] += emitted[sources[arc]]
