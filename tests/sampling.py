"""Bounds that follow from a documented rate and from sampling error, so that none is fitted to a measured result."""

import numpy as np
from scipy import stats

SIGNIFICANCE = 0.01
"""The probability that a product with exactly the documented rate fails one bound."""


def compute_min_count(trial_count, rate):
    """Return the fewest successes in `trial_count` trials that are consistent with a probability of `rate`."""
    return int(stats.binom.ppf(SIGNIFICANCE, trial_count, rate))


def compute_max_count(trial_count, rate):
    """Return the most successes in `trial_count` trials that are consistent with a probability of `rate`."""
    return int(stats.binom.isf(SIGNIFICANCE, trial_count, rate))


def compute_max_event_count(expected_count):
    """Return the most events that are consistent with a Poisson mean of `expected_count`."""
    return int(stats.poisson.isf(SIGNIFICANCE, expected_count))


def is_significantly_greater(count, other_count):
    """Return whether `count` exceeds `other_count` by more than chance, if each event were equally likely in either."""
    return stats.binom.sf(count - 1, count + other_count, 0.5) < SIGNIFICANCE


def is_significant_gain(before, after):
    """Return whether more trials turn true from `before` to `after` than turn false, by the sign test."""
    before, after = np.asarray(before, bool), np.asarray(after, bool)
    return is_significantly_greater(np.sum(after & ~before), np.sum(before & ~after))


def compute_lower_bound(values):
    """Return the lower confidence bound of the mean of independent `values`, by Student's t distribution."""
    return np.mean(values) - stats.t.isf(SIGNIFICANCE, len(values) - 1) * stats.sem(values)
