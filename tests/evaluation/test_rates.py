"""Confidence intervals and equal error rates, against SciPy and scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from sklearn.metrics import roc_curve

from harklet.evaluation.rates import NO_CONFIDENCE, DetCurve, HourlyRate, Proportion, estimate_equal_error_rate
from harklet_core.event_rate import EventRate, compute_event_rate
from harklet_core.events import Event


@pytest.mark.parametrize(("count", "total"), [(0, 1), (0, 30), (7, 30), (30, 30), (850, 863)])
def test_proportion_has_the_wilson_interval(count, total):
    proportion = Proportion.from_outcomes(n < count for n in range(total))
    assert (proportion.value, proportion.count, proportion.total) == (count / total, count, total)
    assert (proportion.low, proportion.high) == pytest.approx(
        stats.binomtest(count, total).proportion_ci(method="wilson"), abs=1e-6
    )


def test_hourly_rate_has_the_poisson_interval():
    rate = HourlyRate.from_event_rate(EventRate(7, 1800))
    assert rate.value == 14
    assert stats.poisson.sf(6, rate.low * 0.5) == pytest.approx(0.025)
    assert stats.poisson.cdf(7, rate.high * 0.5) == pytest.approx(0.025)
    assert HourlyRate.from_event_rate(EventRate(0, 3600)).format_interval() == "0.0 to 3.7"


def test_event_rate_counts_a_phrase_once():
    events = [Event("lights", 5, 0, 1, ends_phrase=False), Event("on", 5, 1, 2), Event("stop", 5, 3, 4)]
    rate = compute_event_rate(events, 900)
    assert (rate.count, rate.hours, rate.per_hour) == (2, 0.25, 8)


@pytest.mark.parametrize("quantization_step", [1, 30])
def test_equal_error_rate_is_where_the_roc_curve_crosses_the_diagonal(quantization_step):
    rng = np.random.default_rng(0)
    targets, non_targets = rng.normal(100, 50, 700) // quantization_step, rng.normal(0, 50, 300) // quantization_step
    false_accept_rates, hit_rates, _ = roc_curve([1] * 700 + [0] * 300, np.r_[targets, non_targets])
    expected = optimize.brentq(lambda rate: 1 - rate - np.interp(rate, false_accept_rates, hit_rates), 0, 1)
    assert estimate_equal_error_rate(targets, non_targets).value == pytest.approx(expected, abs=1e-6)


def test_equal_error_rate_interval_covers_the_true_rate():
    rng = np.random.default_rng(0)
    estimates = [estimate_equal_error_rate(rng.normal(2, 1, 200), rng.normal(0, 1, 200)) for _ in range(50)]
    assert sum(estimate.low < stats.norm.sf(1) < estimate.high for estimate in estimates) >= 44
    assert max(estimate.high - estimate.low for estimate in estimates) < 0.12


def test_trials_that_no_threshold_accepts_bound_the_equal_error_rate():
    assert (
        DetCurve.from_confidences(
            np.array([NO_CONFIDENCE, 5, 6, 7]), np.array([NO_CONFIDENCE, NO_CONFIDENCE])
        ).equal_error_rate
        == 0.25
    )
    assert DetCurve.from_confidences(np.array([NO_CONFIDENCE]), np.array([NO_CONFIDENCE])).equal_error_rate == 1


CONFIDENCES = st.lists(st.sampled_from([NO_CONFIDENCE, *map(float, range(8))]), min_size=1).map(np.array)


@given(CONFIDENCES, CONFIDENCES)
def test_curve_at_target_thresholds_has_the_same_equal_error_rate(targets, non_targets):
    curve = DetCurve.from_target_thresholds(targets, np.sort(non_targets))
    assert curve.equal_error_rate == pytest.approx(DetCurve.from_confidences(targets, non_targets).equal_error_rate)


def test_few_error_free_trials_give_a_wide_interval():
    estimate = estimate_equal_error_rate(np.full(10, 9.0), np.zeros(10))
    assert estimate.value == 0 and estimate.high > 0.25
