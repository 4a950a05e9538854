"""The error of the fixed-point reference against the float reference at each stage, and the bounds on that error.

The spectrum and the mel bands are compared end to end, starting from the samples. With two microphones, only the FFT
bins are. Each later stage of the float run is *forced*, as in teacher forcing: it takes the fixed-point run's input,
because the growth of an earlier error depends on the audio and on the weights.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from harklet_core.arrays import Floats
from harklet_core.encoder import FEATURE_NORM
from harklet_core.frontend import BAND_FLOOR_LOG2
from harklet_core.head import SCORE_UNIT
from harklet_core.model import Model
from harklet_simulator.trace import NumericArray, StereoBins, Trace

DISCRETE_STAGES = ("trim",)
"""The stages whose output is an index. A tiny error can change it by 1, so they are forced in every float run."""
FORCED_STAGES = (*DISCRETE_STAGES, "mel", "denoised", "cepstra", "upper", "layers", "features", "scores")
FORCED_STEREO_STAGES = ("bins", "spectrum")
"""With two microphones, these are forced too."""
NATS_PER_Q8 = math.log(2) / 256
MIN_BOUNDED_BAND_LOG2 = 14
"""A mel band is compared only from 2**14 units of the FFT's power up. In speech that is about 25 dB below the peak."""


@dataclass
class Deviation:
    """The error of one `stage` against the float reference, in `unit`, over `count` values.

    `measure` is "RMS" or "largest". An error whose `bound` is None is only reported.
    """

    stage: str
    measure: str
    unit: str
    bound: float | None
    count: int = 0
    _sum_of_squares: float = 0
    _max_magnitude: float = 0

    def add_errors(self, errors: Floats) -> None:
        """Include the values `errors` in the measure."""
        self.count += errors.size
        self._sum_of_squares += float(np.square(errors).sum())
        self._max_magnitude = max(self._max_magnitude, float(abs(errors).max(initial=0)))

    @property
    def error(self) -> float:
        return math.sqrt(self._sum_of_squares / max(self.count, 1)) if self.measure == "RMS" else self._max_magnitude

    @property
    def within_bound(self) -> bool:
        return self.bound is None or self.error <= self.bound


def create_deviations(model: Model) -> dict[str, Deviation]:
    """Return an empty `Deviation` for each stage whose arithmetic differs between the references, by stage.

    The bound on scores is derived from the mixtures of `model`, and that on layers is their rounding error. The others
    are fixed tolerances, which no script refits. benchmarks/precision.py measures the actual errors.
    """
    deviations = (
        Deviation("spectrum", "RMS", "of the frame's amplitude", 0.02),
        Deviation("bins", "RMS", "of the frame's amplitude", 0.03),
        Deviation("beam", "RMS", "of the frame's amplitude", 0.1),
        Deviation("mel", "RMS", "nats", 0.1),
        Deviation("denoised", "largest", "nats", 0.15),
        Deviation("cepstra", "largest", "nats", 0.08),
        Deviation("upper", "largest", "nats", 0.05),
        Deviation("layers", "largest", "of the last place", 0.5),
        Deviation("features", "RMS", "standard deviations", 0.16),
        Deviation("scores", "largest", "nats", _compute_score_bound(model) / SCORE_UNIT),
        Deviation("MFCC", "RMS", "nats, from the samples on", None),
    )
    return {deviation.stage: deviation for deviation in deviations}


def compute_stage_errors(model: Model, fixed: Trace, forced: Trace, end_to_end: Trace) -> Iterator[tuple[str, Floats]]:
    """Yield each stage's name and errors for one recording, in the units of `create_deviations`.

    `fixed` is the fixed-point trace of `model`. The float run `forced` passed on its outputs of FORCED_STAGES, and the
    float run `end_to_end` only those of DISCRETE_STAGES.
    """
    # Bin 0 is in no mel band, so the C doesn't compute it.
    fixed_magnitudes, float_magnitudes = (
        np.sqrt(trace.spectra.powers[:, 1:] * 2.0**trace.spectra.exponent) for trace in (fixed, forced)
    )
    amplitudes = _compute_frame_amplitudes(float_magnitudes)
    if model.front_end.array:
        fixed_bins, float_bins = (StereoBins.from_rows(trace["bins"]).values[..., 1:] for trace in (fixed, forced))
        channel_amplitudes = _compute_frame_amplitudes(float_bins)
        yield "bins", abs(fixed_bins - float_bins) / channel_amplitudes
        yield "beam", (fixed_magnitudes - float_magnitudes) / np.maximum(amplitudes, channel_amplitudes.max(axis=1))
    else:
        yield "spectrum", (fixed_magnitudes - float_magnitudes) / amplitudes
    is_bounded = np.maximum(fixed["mel"], forced["mel"]) >= 256 * (fixed.spectra.exponent + MIN_BOUNDED_BAND_LOG2)
    yield "mel", NATS_PER_Q8 * (fixed["mel"] - forced["mel"])[is_bounded]
    scales = {
        "denoised": NATS_PER_Q8,
        "cepstra": 1 / 32,
        "upper": 4 * NATS_PER_Q8,
        "layers": 1,
        "scores": 1 / SCORE_UNIT,
    }
    if model.front_end.normalization != "level":
        scales["features"] = 1 / 256
    elif model.encoder.unit_length:
        scales["features"] = model.encoder.feature_count**0.5 / FEATURE_NORM
    for stage, scale in scales.items():
        yield stage, scale * (fixed[stage] - forced[stage])
    yield "MFCC", (fixed["cepstra"] - end_to_end["cepstra"]) / 32


def _compute_frame_amplitudes(bins: NumericArray) -> Floats:
    """Return the RMS magnitude of `bins` along the last axis. The mel bands' floor keeps it above 0."""
    amplitudes: Floats = np.sqrt((abs(bins) ** 2 + 2.0**BAND_FLOOR_LOG2).mean(axis=-1, keepdims=True))
    return amplitudes


def _compute_score_bound(model: Model) -> float:
    """Return the worst-case rounding error of a score, in Q5 nats.

    Each affine map and each log-add rounds by up to 1/2, and each square by up to 1. A score is the difference of two
    mixtures' log-likelihoods.
    """
    head = model.head  # The set of GMMs.
    square_error = abs(head.quadratic.dequantize()[0]).sum(axis=1).max() if head.quadratic else 0
    bound = 2 * float(1 + square_error + (head.sizes.max() - 1) / 2)
    return 2 * bound + len(head) / 2 if head.cohort else bound
