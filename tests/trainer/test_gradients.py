"""Every analytic gradient of fine-tuning against jax.grad of its loss, and the optimizer against Optax.

A chain is the left-to-right HMM of one word, a step is one feature vector of the encoder, and a head is the set of GMMs
that scores it. Transition weights are in units of 1/32 nat.
"""

import itertools
from dataclasses import replace
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.nn import log_softmax, logsumexp, softmax

from harklet_core.graph import LOG_ZERO, NO_WORD, Chain, Graph, State
from harklet_core.head import BACKGROUND
from harklet_trainer.batches import IGNORED_LABEL, Batch
from harklet_trainer.encoder.network import FloatEncoder
from harklet_trainer.encoder.optimizer import BETA1, BETA2, Optimizer, Parameter
from harklet_trainer.encoder.training_loop import Trainer
from harklet_trainer.hmm import word_loop
from harklet_trainer.hmm.gmm import DiagonalGmmSet
from harklet_trainer.hmm.linear import LinearHead
from harklet_trainer.hmm.mmi import SpottingLoss, compute_cross_entropy_gradient
from harklet_trainer.recipes.adaptation.config import GradientAdaptationConfig
from harklet_trainer.recipes.adaptation.linear import AdaptationObjective
from harklet_trainer.recipes.command_config import CommandConfig
from harklet_trainer.recipes.speakers.config import SpeakerEnrollmentConfig
from harklet_trainer.recipes.speakers.enrollment import SpeakerObjective
from harklet_trainer.recipes.spotter_objective import SpotterObjective

from .encoder.networks import FRONT_END, STEP_OFFSETS, build_dense_encoder, build_depthwise_encoder

SIZES = np.array([3, 1, 2, 1, 1, 1])
"""The number of Gaussians in each mixture."""
FEATURE_COUNT = 4
SILENCE = State(1, LOG_ZERO, 0)
CHAINS = (
    Chain(0, 1, 0, 0, (SILENCE, State(2, -8, -16)), leading_silence=1),
    Chain(0, 1, 1, 0, (SILENCE, State(3, 0, -4), State(4, -12, 0, skip=-10), State(2, 0, -6)), leading_silence=1),
)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def draw_normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def draw_head(rng):
    return LinearHead(SIZES, draw_normal(rng, SIZES.sum(), FEATURE_COUNT + 1))


def compile_quickly(function):
    return jax.jit(function, compiler_options={"xla_backend_optimization_level": 0})


def assert_are_gradients(actual_gradients, compute_loss, *arguments):
    """Assert that `actual_gradients` are those of `compute_loss(*arguments)`, with one array for each leaf.

    Returns the loss.
    """
    loss, expected_gradients = compile_quickly(jax.value_and_grad(lambda values: compute_loss(*values)))(arguments)
    for actual, expected in zip(actual_gradients, jax.tree.leaves(expected_gradients), strict=True):
        scale = np.abs(expected).max()
        assert scale > 1e-3
        np.testing.assert_allclose(actual, expected, atol=1e-4 * scale, rtol=0)
    return float(loss)


def combine_mixtures(log_densities):
    """Return the log-likelihood ratio of each mixture against the background."""
    is_member = np.repeat(np.eye(len(SIZES), dtype=bool), SIZES, axis=1)
    log_likelihoods = logsumexp(jnp.where(is_member, log_densities[:, None], -jnp.inf), axis=2)
    return log_likelihoods - log_likelihoods[:, BACKGROUND, None]


def score_mixtures(features, rows):
    return combine_mixtures(features @ rows[:, :-1].T + rows[:, -1])


def compute_cross_entropy(scores, labels, weights=1):
    log_posteriors = log_softmax(scores)[np.arange(len(labels)), labels]
    return -jnp.where(labels == IGNORED_LABEL, 0, weights * log_posteriors).sum()


def encode_frames(network, frames, arrays):
    """Return the features of the examples of STEP_OFFSETS, if the parameters of `network` were `arrays`."""
    encoder, arrays = network.original, iter(arrays)
    values, stride = (frames - network.frame_mean) / network.frame_deviation, encoder.stride
    steps = np.arange(len(STEP_OFFSETS))[:, None]
    for layer in encoder.layers:
        first_rows = stride * (steps - STEP_OFFSETS[:, None])
        history = values[np.maximum(stride * steps + np.arange(1 - layer.taps, 1), first_rows)]
        matrix, biases, inputs = next(arrays), next(arrays), history.reshape(len(steps), -1)
        if layer.filters:
            filters = next(arrays)
            inputs = jax.nn.relu((history * filters[:-1]).sum(axis=1) + filters[-1])
        outputs = inputs @ matrix + biases + (values if layer.residual else 0)
        values, stride = jax.nn.relu(outputs) if layer.rectify else outputs, 1
    return values / jnp.linalg.norm(values, axis=1, keepdims=True) if encoder.unit_length else values


@pytest.mark.parametrize("build_encoder", [build_depthwise_encoder, build_dense_encoder])
def test_encoder_gradients_with_distillation(build_encoder, rng):
    frames = 20 + 50 * draw_normal(rng, 2 * len(STEP_OFFSETS), FRONT_END.feature_count)
    network = FloatEncoder(build_encoder(frames, rng), frames)
    original = network.forward(frames, STEP_OFFSETS).features
    arrays, direction = [parameter.value for parameter in network.parameters], draw_normal(rng, *original.shape)
    for array in arrays:
        array += 0.1 * draw_normal(rng, *array.shape)
    objective = SimpleNamespace(
        draw_batch=lambda _: Batch(frames, None, STEP_OFFSETS, None, None, None),
        compute_gradients=lambda *_: (direction.copy(), [], None),
    )

    def compute_loss(arrays):
        features = encode_frames(network, frames, arrays)
        return (features * direction).sum() + 0.3 * jnp.square(features - original).sum() / 2

    trainer = Trainer(network, Optimizer(network.parameters, 0, 0, 0), objective, distillation_weight=0.3)
    assert_are_gradients(trainer._process_batch(network.weights, rng).encoder_gradients, compute_loss, arrays)


def test_linear_head_gradients(rng):
    head, features, direction = draw_head(rng), draw_normal(rng, 4, FEATURE_COUNT), draw_normal(rng, 4, len(SIZES))
    gradients = head.backward(features, head.forward(features)[1], direction.copy())
    assert_are_gradients(gradients, lambda *values: (score_mixtures(*values) * direction).sum(), features, head.rows)


def test_cross_entropy_gradient(rng):
    scores, labels, weights = draw_normal(rng, 5, 3), np.array([0, 2, 1, 1, IGNORED_LABEL]), np.array([1, 0, 2, 0.5, 3])
    gradient = compute_cross_entropy_gradient(scores, labels, weights)
    assert_are_gradients([gradient], lambda scores: compute_cross_entropy(scores, labels, weights), scores)


def compute_best_score(chain, scores, first, end):
    """Return the best score of `chain` within the steps from `first` to `end`, by trying all durations of its states.

    A state may have no steps if it can be skipped, or if it is leading silence that ended before step 0.
    """
    paths = list(itertools.combinations_with_replacement(range(first, end + 1), len(chain.states) + 1))
    emissions, weights = np.zeros((len(paths), *scores.shape), np.float32), np.zeros(len(paths), np.float32)
    for path, bounds in enumerate(paths):
        for index, (state, start, stop) in enumerate(zip(chain.states, bounds, bounds[1:], strict=False)):
            if stop > start:
                emissions[path, start:stop, state.mixture] = 1
                weights[path] += state.self_loop * (stop - start - 1) + state.forward
            elif index >= chain.leading_silence or start:
                weights[path] += state.skip
    return (jnp.tensordot(emissions, scores) + weights / 32).max()


def compute_spotting_loss(scores, threshold, reference, span, scale, margins):
    """Return the boosted MMI loss of one example, whose `reference` word must lie within the steps of `span`."""
    spans = [span if chain.word == reference else (0, len(scores)) for chain in CHAINS]
    path_scores = [compute_best_score(chain, scores, *span) for chain, span in zip(CHAINS, spans, strict=True)]
    word_margin, threshold_margin = margins
    if reference == NO_WORD:
        logits = jnp.stack([*path_scores, threshold - threshold_margin])
    else:
        logits = jnp.stack([*path_scores, threshold + threshold_margin - word_margin]).at[reference].add(-word_margin)
    return -log_softmax(scale * logits)[reference]


@pytest.mark.parametrize(("reference", "span"), [(0, (0, 7)), (1, (0, 5)), (1, (2, 6)), (NO_WORD, (0, 7))])
def test_spotting_gradients_match_an_exhaustive_search(reference, span, rng):
    """The example is second in its batch. The first is too short for its word, and so has no gradient."""
    scores, threshold, settings = 2 * draw_normal(rng, 8, 5), 2.0, (0.25, (3.0, 1.0))

    def compute_loss(scores, threshold):
        return compute_spotting_loss(scores[1:], threshold, reference, span, *settings)

    spans, gradient = np.array([[0, 1, 0, 1], np.add([0, 7, *span], 1)]), np.zeros_like(scores)
    loss = SpottingLoss(Graph(CHAINS), *settings)
    threshold_gradient, errors = loss.add_gradient(scores, spans, np.array([1, reference]), threshold, gradient)
    expected_loss = assert_are_gradients([gradient, threshold_gradient], compute_loss, scores, threshold)
    assert errors == pytest.approx([0, 1 - np.exp(-expected_loss)], abs=1e-5)


def test_spotter_objective_gradients(rng):
    head, features, ceiling = draw_head(rng), draw_normal(rng, 12, FEATURE_COUNT), 0.5
    config, labels = replace(CommandConfig(), label_tolerance_steps=(1, 1)), np.array([0, 0, 1, 3, 4, 2] + [0] * 6)
    layout = SimpleNamespace(ceiling_nats=ceiling, build_graph=lambda: Graph(CHAINS))
    objective = SpotterObjective(SimpleNamespace(examples=range(2)), head, layout, config, 1)
    # The ceiling must limit some scores, but not so many that two paths tie.
    head.rows[SIZES[0] :, -1] -= 1
    assert 0 < (head.forward(features)[0] > ceiling).mean() < 0.2

    def compute_loss(features, rows, threshold):
        scores = score_mixtures(features, rows)
        limited, settings = jnp.minimum(scores, ceiling), (config.acoustic_scale, config.margin_nats)
        return (
            compute_cross_entropy(scores, labels, np.where(labels == BACKGROUND, *config.frame_loss_weights))
            + compute_spotting_loss(limited[:8], threshold[0], 1, (1, 7), *settings)
            + compute_spotting_loss(limited[8:], threshold[0], NO_WORD, None, *settings)
        )

    batch = Batch(None, labels, None, np.array([0, 8, 12]), None, np.array([1, NO_WORD]))
    feature_gradient, gradients, _ = objective.compute_gradients(batch, features, rng)
    assert_are_gradients([feature_gradient, *gradients], compute_loss, features, head.rows, objective.threshold)


def test_word_loop_gradients_are_those_of_all_paths_against_the_reference_path(rng):
    config, head, features = word_loop.CONFIG, draw_head(rng), draw_normal(rng, 32, FEATURE_COUNT) / 2
    chains = [[State(1, 0, 0), State(2, 0, 0, 0), State(3, 0, 0)], [State(4, 0, 0), State(5, 0, 0)]]
    transitions = np.diag([0.0, 1, 1, 1, 1, 1])
    transitions[[1, 2, 1, 4], [2, 3, 3, 5]] = 1
    transitions[np.ix_([0, 3, 5], [0, 1, 4])] += [1, config.word_entry_probability, config.word_entry_probability]
    labels = np.repeat([0, 1, 2, 3, 4, 5, 0, 0], 4)
    is_reference = np.eye(6)[labels]

    def compute_log_total(scores):
        def advance(forward, row):
            return logsumexp(forward[:, None], axis=0, b=transitions) + row, None

        return logsumexp(jax.lax.scan(advance, scores[0], scores[1:])[0])

    def compute_loss(features, rows):
        scores = config.acoustic_scale * score_mixtures(features, rows)
        boosted = scores - config.boost_nats * is_reference
        denominator = compute_log_total(boosted[:20]) + compute_log_total(boosted[20:])
        cross_entropy = config.cross_entropy_weight * compute_cross_entropy(scores, labels)
        return (denominator - (scores * is_reference).sum() + cross_entropy) / config.acoustic_scale

    objective = word_loop.WordLoopObjective(None, head, chains, [0], 0, 0)
    batch = Batch(None, labels, None, np.array([0, 20, 32]), None, None)
    feature_gradient, gradients, _ = objective.compute_gradients(batch, features, rng)
    assert_are_gradients([feature_gradient, *gradients], compute_loss, features, head.rows)


def test_adaptation_gradients(rng):
    frames = 20 + 50 * draw_normal(rng, 2 * len(STEP_OFFSETS), FRONT_END.feature_count)
    network, head = FloatEncoder(build_depthwise_encoder(frames, rng), frames), draw_head(rng)
    labels, config = np.array([1, 1, 2, 2, 4, 0] + [IGNORED_LABEL] * 5), GradientAdaptationConfig()
    batch_builder = SimpleNamespace(examples=SimpleNamespace(groups=np.array([1, 0]), labels=labels))
    objective = AdaptationObjective(batch_builder, network, head, 1, config)
    offsets, transform = (parameter.value for parameter in objective.optimizer.parameters)
    for array in offsets, transform:
        array += 0.2 * draw_normal(rng, *array.shape)
    features = draw_normal(rng, len(labels), FEATURE_COUNT)
    original_scores, _ = head.forward(network.forward(frames, STEP_OFFSETS).features)
    weights, is_word_row = head.rows[:, :-1], np.arange(len(head.rows)) >= SIZES[BACKGROUND]

    def compute_loss(features, offsets, transform):
        rows = head.rows + offsets + np.column_stack([weights / weights.std(), is_word_row]) @ transform
        scores = score_mixtures(features, rows)
        seen_scores = jnp.where(np.isin(range(len(SIZES)), labels), scores, -1e9)
        distillation = -(softmax(original_scores) * log_softmax(scores))[labels == IGNORED_LABEL].sum()
        return compute_cross_entropy(seen_scores, labels) + config.distillation_weight * distillation

    batch = Batch(frames, labels, STEP_OFFSETS, None, None, None)
    feature_gradient, gradients, _ = objective.compute_gradients(batch, features, rng)
    assert_are_gradients([feature_gradient, *gradients], compute_loss, features, offsets, transform)


def test_speaker_gradients(rng):
    means, log_weights = draw_normal(rng, SIZES.sum(), FEATURE_COUNT), draw_normal(rng, SIZES.sum())
    gmms = DiagonalGmmSet(SIZES, log_weights, means, np.ones_like(means))
    objective = SpeakerObjective(gmms, [None] * len(SIZES), SpeakerEnrollmentConfig(feature_noise=0))
    features, labels = draw_normal(rng, len(SIZES), FEATURE_COUNT), np.arange(len(SIZES))

    def compute_loss(features, means):
        log_densities = log_weights - jnp.square(features[:, None] - means).sum(axis=2) / 2
        return compute_cross_entropy(combine_mixtures(log_densities), labels)

    feature_gradient, gradients, _ = objective.compute_gradients(Batch(None, labels, *[None] * 4), features, rng)
    assert_are_gradients([feature_gradient, *gradients], compute_loss, features, means)


@pytest.mark.parametrize(
    ("shape", "is_matrix", "has_decay", "decays_to_initial"),
    [((3, 7), True, True, False), ((7, 3), True, True, True), ((5,), False, True, True), ((2, 3), False, False, False)],
)
def test_optimizer_matches_optax(shape, is_matrix, has_decay, decays_to_initial, rng):
    initial, gradients, rate_scales = draw_normal(rng, *shape), draw_normal(rng, 4, *shape), np.array([0.5, 1, 1, 0.25])
    parameter = Parameter(initial.copy(), is_matrix, rate_scale=2, has_decay=has_decay)
    optimizer = Optimizer([parameter], matrix_rate=0.03, rate=0.02, decay=0.4, decays_to_initial=decays_to_initial)
    for gradient, rate_scale in zip(gradients, rate_scales.tolist(), strict=True):
        optimizer.step([gradient], rate_scale)

    # Optax's own momentum for Muon has a bias correction, which the original algorithm lacks.
    muon = optax.chain(
        optax.trace(BETA1, nesterov=True),
        optax.contrib.scale_by_muon(ns_steps=4, beta=0, nesterov=False),
        optax.scale(max(1, shape[-1] / shape[0]) ** 0.5),
    )
    transform = optax.chain(
        muon if is_matrix else optax.scale_by_adam(BETA1, BETA2),
        optax.add_decayed_weights(0.4 * has_decay),
        optax.scale_by_learning_rate(lambda step: 2 * (0.03 if is_matrix else 0.02) * jnp.asarray(rate_scales)[step]),
    )
    expected, state, compute_update = initial, transform.init(initial), compile_quickly(transform.update)
    for gradient in gradients:
        update, state = compute_update(gradient, state, expected - initial * decays_to_initial)
        expected = expected + np.asarray(update)
    np.testing.assert_allclose(parameter.value, expected, atol=1e-5, rtol=0)
