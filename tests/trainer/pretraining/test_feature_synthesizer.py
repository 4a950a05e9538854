"""The synthesizer's loss in JAX, against SciPy's densities of the mixtures that the NumPy synthesizer predicts."""

import jax
import numpy as np
import pytest
from scipy import special, stats

from harklet_trainer.augment.feature_synthesizer import load_feature_synthesizer, split_output
from harklet_trainer.pretraining.feature_synthesizer import PHONE_FEATURES, SynthesizerParameters, _compute_loss
from harklet_trainer.text.espeak import convert_to_phones
from harklet_trainer.text.phones import build_isolated_state_labels


def test_the_loss_is_the_negative_log_likelihood():
    synthesizer, rng = load_feature_synthesizer(), np.random.default_rng(0)
    labels = build_isolated_state_labels(convert_to_phones("stop", "en"), 6)
    history = rng.normal(0, 0.3, (len(labels), len(synthesizer.layers[0]) - 1 - PHONE_FEATURES))
    targets = rng.normal(size=(len(labels), len(synthesizer.coloring_matrix)))
    inputs = np.hstack([synthesizer.scale_state_means(synthesizer.phone_model.predict_means(labels)), history])
    log_weights, centers, log_deviations = split_output(synthesizer.forward(inputs))
    log_densities = stats.norm.logpdf(targets[:, None], centers, np.exp(log_deviations)).sum(axis=2)
    expected = -special.logsumexp(special.log_softmax(log_weights, axis=1) + log_densities, axis=1).mean()

    parameters = SynthesizerParameters(
        synthesizer.phone_model.embeddings, synthesizer.phone_model.output, synthesizer.layers
    )
    actual = jax.jit(_compute_loss)(parameters, labels[:, None].view(np.uint8), history, targets)
    assert float(actual) + targets.shape[1] * np.log(2 * np.pi) / 2 == pytest.approx(expected, rel=1e-3)
