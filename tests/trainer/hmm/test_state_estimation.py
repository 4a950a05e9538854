"""MAP estimation of new states, and their priors."""

import numpy as np
import pytest

from harklet_trainer.encoder.phone_model import PRECISION
from harklet_trainer.encoder.pretrained import load_pretrained
from harklet_trainer.hmm.state_estimation import (
    compute_labeled_prior_weights,
    compute_prior_weights,
    fit_states,
    normalize_rows,
)
from harklet_trainer.text.espeak import convert_to_phones
from harklet_trainer.text.phones import build_isolated_state_labels

PRETRAINED = load_pretrained("small", 16000)
WORDS = ["kettle", "window", "music"]


def build_labels(text):
    return build_isolated_state_labels(convert_to_phones(text, "en"), PRETRAINED.get_language_id("en"))


def draw_noisy_means(text, seed):
    """Return the state means of `text` with an error like that of an estimate from a few speakers."""
    means = PRETRAINED.phone_model.predict_means(build_labels(text))
    return 0.7 * normalize_rows(means + np.random.default_rng(seed).normal(0, 0.13, means.shape)).astype(np.float32)


def compute_similarity(weights):
    """Return the mean cosine similarity of `weights` to the true means of the states of WORDS."""
    true_means = PRETRAINED.phone_model.predict_means(np.concatenate([build_labels(word) for word in WORDS]))
    return np.mean(np.sum(normalize_rows(weights) * true_means, axis=1))


def test_correct_labels_halve_the_error_of_the_prior():
    means = [draw_noisy_means(word, seed) for seed, word in enumerate(WORDS)]
    unlabeled = compute_prior_weights(PRETRAINED, np.vstack(means))
    labeled = compute_labeled_prior_weights(PRETRAINED, means, [build_labels(word) for word in WORDS])
    assert compute_similarity(labeled) > (1 + compute_similarity(unlabeled)) / 2


@pytest.mark.parametrize("texts", [["one", "two", "three"], ["", "", ""]], ids=["wrong", "unpronounceable"])
def test_mismatched_labels_barely_change_the_prior(texts):
    means = [draw_noisy_means(word, seed) for seed, word in enumerate(WORDS)]
    labels = [build_labels(text) if text else np.zeros(0, np.int64) for text in texts]
    unlabeled = compute_prior_weights(PRETRAINED, np.vstack(means))
    labeled = compute_labeled_prior_weights(PRETRAINED, means, labels)
    assert np.linalg.norm(labeled - unlabeled, axis=1).max() < PRECISION / 20


def test_a_state_without_data_equals_its_prior_and_a_stronger_ridge_shrinks_toward_it():
    prior = PRECISION * PRETRAINED.phone_model.predict_means(build_labels("kettle"))[:2]
    counts = np.array([0, 100], np.float32)
    sums = counts[:, None] * draw_noisy_means("music", 0)[2:4]
    weak, strong = (fit_states(PRETRAINED, counts, sums, prior, ridge)[:, :-1] - prior for ridge in (0.01, 0.3))
    assert np.abs(weak[0]).max() < 1e-3 and np.linalg.norm(strong[1]) < np.linalg.norm(weak[1]) / 2
