"""EM, Viterbi and forward-backward, against scikit-learn and hmmlearn."""

import numpy as np
import pytest
from hmmlearn.base import BaseHMM
from sklearn.mixture import GaussianMixture

from harklet_core.mixtures import combine_densities
from harklet_trainer.hmm import em
from harklet_trainer.hmm.aligner import compute_posteriors
from harklet_trainer.hmm.gmm import (
    VARIANCE_FLOOR,
    DiagonalGmmSet,
    GmmAccumulator,
    compute_bic,
    find_knee,
    split_gaussians,
)
from harklet_trainer.hmm.quantize import dequantize_gmms, quantize_gmms
from harklet_trainer.hmm.topology import Topology


def draw_clusters(centers, count=400, seed=0):
    rng = np.random.default_rng(seed)
    return np.concatenate([rng.normal(center, 100, (count, 3)) for center in centers])


@pytest.mark.filterwarnings("ignore:.*did not converge")
def test_an_em_step_matches_scikit_learn():
    features = draw_clusters([-150, 0, 200])
    gmms = split_gaussians(DiagonalGmmSet.from_global_statistics(1, features), np.array([2]))
    initial = {
        "weights_init": np.exp(gmms.log_weights),
        "means_init": gmms.means,
        "precisions_init": 1 / gmms.variances,
    }
    oracle = GaussianMixture(2, covariance_type="diag", max_iter=1, tol=1e9, reg_covar=0, **initial).fit(features)
    accumulator = GmmAccumulator(gmms)
    accumulator.accumulate(np.arange(2), gmms.score_features(features)[1], features)
    updated = accumulator.estimate_gmms()
    assert np.allclose(updated.means, oracle.means_, atol=1e-3)
    assert np.allclose(updated.variances, oracle.covariances_, rtol=1e-4)
    assert np.allclose(np.exp(updated.log_weights), oracle.weights_, atol=1e-4)
    log_likelihoods = updated.score_features(features)[0][:, 0]
    assert np.allclose(log_likelihoods, oracle.score_samples(features), atol=1e-3)
    assert compute_bic(updated, log_likelihoods.sum(), len(features)) == pytest.approx(oracle.bic(features), abs=0.1)


class PrecomputedEmissionHmm(BaseHMM):
    """An HMM whose observations are its emission log-likelihoods."""

    def _compute_log_likelihood(self, scores):
        return scores


@pytest.mark.parametrize("viterbi", [False, True])
def test_state_posteriors_match_hmmlearn(viterbi):
    """hmmlearn's paths may end in any state, so its HMM has an extra final state, the only one for an extra frame."""
    scores, self_loops = np.random.default_rng(1).normal(0, 2, (30, 5)), np.array([0.5, 0.6, 0.7, 0.8, 0.9])
    topology = Topology.from_mixtures(range(5)).with_self_loops(self_loops)
    posteriors, loop_counts, total = compute_posteriors(topology, scores, viterbi)
    oracle = PrecomputedEmissionHmm(6)
    oracle.startprob_, oracle.transmat_ = np.eye(6)[0], np.diag([*self_loops, 1]) + np.diag(1 - self_loops, 1)
    padded = np.pad(scores, (0, 1), constant_values=-1e9)
    padded[-1, -1] = -np.log(1 - self_loops[-1])
    expected_total, expected = oracle.decode(padded) if viterbi else oracle.score_samples(padded)
    assert total == pytest.approx(expected_total)
    assert np.allclose(posteriors, (np.eye(6)[expected] if viterbi else expected)[:-1, :-1])
    assert np.allclose(loop_counts, posteriors.sum(axis=0) - 1)


@pytest.mark.parametrize("viterbi", [False, True])
def test_training_from_a_flat_start_recovers_the_means_and_durations(viterbi):
    rng, means = np.random.default_rng(2), np.array([-400, 300, -100])
    utterances = [rng.normal(np.repeat(means, [4, 20, 10])[:, None], 60, (34, 2)) for _ in range(40)]
    groups = [em.UtteranceGroup.from_features(Topology.from_mixtures(range(3)), utterances)]
    model, totals = em.initialize_flat_start(groups, 3), []
    for _ in range(6):
        model = em.reestimate_model(model, groups, viterbi)
        totals.append(model.log_likelihood)
    assert np.all(np.diff(totals) > -1)
    assert np.allclose(model.gmms.means, means[:, None], atol=15)
    assert np.allclose(1 / (1 - model.self_loop_probabilities), [4, 20, 10], rtol=0.05)


def test_variances_of_identical_frames_are_floored():
    features = np.repeat([[0.0, 5], [1000, 5]], 500, axis=0)
    groups = [em.UtteranceGroup.from_features(Topology.from_mixtures([0]), [features])]
    for model in em.train_with_splitting(em.initialize_flat_start(groups, 1), groups, 8, viterbi=False):
        assert np.all(model.gmms.variances >= [0.999 * VARIANCE_FLOOR * 500**2, 1])
        assert np.isfinite(model.log_likelihood)


def test_bic_finds_the_number_of_clusters():
    features = draw_clusters([(-900, 0, 0), (-300, 0, 0), (300, 0, 0), (900, 0, 0)])
    groups = [em.UtteranceGroup.from_features(Topology.from_mixtures([0]), [features])]
    models = list(
        em.train_with_splitting(em.initialize_flat_start(groups, 1), groups, 16, viterbi=True, pass_count=150)
    )
    sizes = [len(model.gmms.means) for model in models]
    assert (
        sizes[find_knee(sizes, [compute_bic(model.gmms, model.log_likelihood, len(features)) for model in models])] == 4
    )
    assert find_knee([1, 2, 4, 8, 16], [100, 60, 20, 15, 12]) == 2


def test_quantized_gaussians_score_like_the_originals():
    rng = np.random.default_rng(3)
    gmms = DiagonalGmmSet(
        np.array([4, 4]),
        np.log(np.full(8, 0.25)),
        rng.normal(0, 200, (8, 39)),
        rng.uniform(120, 300, (8, 39)) ** 2,
    )
    features = gmms.means.repeat(20, axis=0) + rng.normal(0, 200, (160, 39))
    head, expected = quantize_gmms(gmms), gmms.score_features(features)[0]
    (linear, constants), (quadratic, _) = head.linear.dequantize(), head.quadratic.dequantize()
    scores, _ = combine_densities((features @ linear.T + constants + features**2 / 512 @ quadratic.T) / 32, gmms.sizes)
    assert np.std(scores - expected) < 0.25  # A common offset of all scores cancels against the background.
    assert np.allclose(dequantize_gmms(head).score_features(features)[0], scores)
