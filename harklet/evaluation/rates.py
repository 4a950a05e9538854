"""Error rates with 95% confidence intervals, and the detection error trade-off (DET) curve.

A target trial should be accepted, and a non-target trial rejected. The field names of `Estimate` and its subclasses
are keys of `harklet eval --json`.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from math import sqrt

import numpy as np
from numpy.typing import NDArray
lazy from scipy.special import gammaincinv

from harklet_core.event_rate import EventRate

Confidences = NDArray[np.float64]
"""The confidence of each trial, or NO_CONFIDENCE."""

NO_CONFIDENCE = -np.inf
"""Stands for a trial that no threshold accepts."""
Z_95 = 1.959964
"""The 97.5th percentile of the standard normal distribution."""
BOOTSTRAP_ROUNDS = 200


@dataclass(frozen=True)
class Estimate:
    """A measured `value`, and its 95% confidence interval from `low` to `high`. It prints as a percentage."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.1%}"

    def format_interval(self) -> str:
        """Return the confidence interval as text."""
        return f"{self.low:.1%} to {self.high:.1%}"


@dataclass(frozen=True)
class Proportion(Estimate):
    """`count` out of `total`, with the Wilson score interval."""

    count: int
    total: int

    @classmethod
    def from_outcomes(cls, outcomes: Iterable[bool]) -> Proportion:
        """Return the proportion of `outcomes` that are true. There must be at least one outcome."""
        values = list(outcomes)
        count, total = sum(values), len(values)
        # The formula is written out because importing scipy.stats takes longer than most evaluations.
        radius = Z_95 * sqrt(count * (total - count) / total + Z_95**2 / 4)
        low, high = ((count + Z_95**2 / 2 + offset) / (total + Z_95**2) for offset in (-radius, radius))
        return cls(count / total, max(low, 0.0), min(high, 1.0), count, total)


@dataclass(frozen=True)
class HourlyRate(Estimate):
    """Events per hour, from `count` events in `hours` of audio, with the exact Poisson interval."""

    count: int
    hours: float

    @classmethod
    def from_event_rate(cls, rate: EventRate) -> HourlyRate:
        """Return `rate`, whose duration must be positive, with its confidence interval."""
        min_count = gammaincinv(rate.count, 0.025) if rate.count else 0
        max_count = gammaincinv(rate.count + 1, 0.975)
        return cls(rate.per_hour, float(min_count / rate.hours), float(max_count / rate.hours), rate.count, rate.hours)

    def __str__(self) -> str:
        return f"{self.value:.1f}"

    def format_interval(self) -> str:
        return f"{self.low:.1f} to {self.high:.1f}"


@dataclass(frozen=True)
class DetCurve:
    """The miss rate of target trials and the false accept rate of non-target trials, at ascending `thresholds`."""

    thresholds: NDArray[np.float64]
    miss_rates: NDArray[np.float64]
    false_accept_rates: NDArray[np.float64]

    @classmethod
    def from_confidences(cls, targets: Confidences, non_targets: Confidences) -> DetCurve:
        """Return the full curve, with a point at each distinct confidence of `targets` and `non_targets`."""
        return cls._from_thresholds(np.r_[targets, non_targets], targets, np.sort(non_targets))

    @classmethod
    def from_target_thresholds(cls, targets: Confidences, sorted_non_targets: Confidences) -> DetCurve:
        """Return only the points at which the miss rate changes.

        The equal error rate is that of the full curve, and the time is logarithmic in `len(sorted_non_targets)`.
        """
        just_above = np.nextafter(targets[targets > NO_CONFIDENCE], np.inf)
        return cls._from_thresholds(np.r_[targets, just_above], targets, sorted_non_targets)

    @classmethod
    def _from_thresholds(cls, values: Confidences, targets: Confidences, sorted_non_targets: Confidences) -> DetCurve:
        thresholds: Confidences = np.r_[np.unique(values[values > NO_CONFIDENCE]), np.inf]
        miss_rates = np.searchsorted(np.sort(targets), thresholds) / len(targets)
        false_accept_rates = 1 - np.searchsorted(sorted_non_targets, thresholds) / len(sorted_non_targets)
        return cls(thresholds, miss_rates, false_accept_rates)

    @property
    def equal_error_rate(self) -> float:
        """The miss rate where it equals the false accept rate, or its minimum if it is higher at every threshold."""
        return float(np.interp(0, self.miss_rates - self.false_accept_rates, self.miss_rates))


def estimate_equal_error_rate(targets: Confidences, non_targets: Confidences) -> Estimate:
    """Return the equal error rate, with an interval from a seeded bootstrap of `targets` and `non_targets`."""
    rng = np.random.default_rng(0)
    curves = (
        DetCurve.from_confidences(rng.choice(targets, len(targets)), rng.choice(non_targets, len(non_targets)))
        for _ in range(BOOTSTRAP_ROUNDS)
    )
    low, high = np.percentile([curve.equal_error_rate for curve in curves], [2.5, 97.5])
    min_high = compute_zero_error_bound(min(len(targets), len(non_targets)))
    value = DetCurve.from_confidences(targets, non_targets).equal_error_rate
    return Estimate(value, float(low), max(float(high), min_high))


def compute_zero_error_bound(trial_count: int) -> float:
    """Return the upper limit of the 95% interval of an error rate, after `trial_count` trials without an error.

    It is the minimum upper limit for a bootstrap, whose interval has zero width if there is no error to resample.
    """
    return Proportion.from_outcomes([False] * trial_count).high
