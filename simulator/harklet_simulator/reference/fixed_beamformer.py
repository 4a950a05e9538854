"""The two-microphone beamformer in integer NumPy, bit-exact with the C.

A complex array has the real and imaginary parts on its last axis. `floating_beamformer` has the textbook form.
"""

import numpy as np

from harklet_codegen.tables import RECIPROCALS_Q15, UNIT_CIRCLE_Q14, build_front_end_tables
from harklet_core.arrays import Ints
from harklet_core.frontend import FrontEnd
from harklet_core.microphones import CANCELLER_TAPS, LOADING_SHIFT, MIN_CANCELLER_ENERGY, STEP_SHIFT
from harklet_simulator.reference.integers import CONJUGATE, floor_log2, multiply_complex
from harklet_simulator.trace import ChannelMode, SteeringState, StereoBins


def balance_channels(parts: Ints, exponents: Ints, level_fraction_q16: int) -> Ints:
    """Return the bins `parts` of both channels at equal gain, in units of 2**max(exponents).

    `level_fraction_q16` is the first channel's fraction of the total level.
    """
    gain_q9 = (level_fraction_q16 + 32) >> 6
    gains_q9, shifts = np.array([1024 - gain_q9, gain_q9]), 9 + exponents.max() - exponents
    return _shift_with_rounding(parts * gains_q9[:, None, None], shifts[:, None, None])


def compute_phasors_q14(front_end: FrontEnd, direction: int, bins_q1: Ints) -> Ints:
    """Return the phasors that align the second channel with the first for `direction`, at the bin indices `bins_q1`."""
    angles = _shift_with_rounding(direction * bins_q1 * build_front_end_tables(front_end).phase_slope_q20, 13)
    phasors_q14: Ints = UNIT_CIRCLE_Q14[np.column_stack([angles, angles + 64]) % 256]
    return phasors_q14


def compute_covariances(channels: Ints, exponent: int) -> tuple[Ints, Ints]:
    """Return the spatial covariance of each bin of `channels`, whose unit is 2**exponent, and each row's exponent.

    A row holds the mean power of both channels, normalized so that its highest set bit is 28, and the complex cross
    power.
    """
    powers = ((channels**2).sum(axis=(0, 2)) >> 1) + 1
    cross_powers, shifts = multiply_complex(channels[0], channels[1] * CONJUGATE), 28 - floor_log2(powers)
    return np.column_stack([powers, cross_powers]) << shifts[:, None], 2 * exponent - shifts


def compute_beam_spectra(front_end: FrontEnd, bins: StereoBins, steering: Ints) -> Ints:
    """Return the power spectrum of the beam for each frame of `bins`, in the layout of `compute_power_spectra`.

    `steering` has a row of `SteeringState` for each frame.
    """
    mvdr = _FixedMvdr() if front_end.array and front_end.array.is_mvdr else None
    spectra = np.zeros((len(steering), front_end.bin_count + 1), np.int64)
    states = map(SteeringState._make, steering.tolist())
    for spectrum, parts, exponents, state in zip(spectra, *bins, states, strict=True):
        is_balanced = state.channel_mode in (ChannelMode.BOTH, ChannelMode.IDENTICAL)
        channels = balance_channels(parts, exponents, state.level_fraction_q16) if is_balanced else parts
        beam_q1 = 2 * channels[int(state.channel_mode == ChannelMode.SECOND)]
        if state.has_beam:
            phasors_q14 = compute_phasors_q14(front_end, state.direction, 2 * np.arange(front_end.bin_count))
            aligned = _shift_with_rounding(multiply_complex(channels[1], phasors_q14), 14)
            beam_q1 = channels[0] + aligned
            if mvdr:
                beam_q1 = mvdr.process_frame(state, channels, phasors_q14, beam_q1, channels[0] - aligned)
        spectrum[:] = *np.minimum((beam_q1**2).sum(axis=1) >> 2, 1 << 26), 2 * state.exponent
    return spectra


def _shift_with_rounding(values: Ints, shifts: Ints | int) -> Ints:
    return (values + (1 << (shifts - 1))) >> shifts


def _look_up_reciprocals(values: Ints) -> tuple[Ints, Ints]:
    """Return the reciprocal of each value's mantissa in Q15, and each value's exponent."""
    exponents = floor_log2(values)
    return RECIPROCALS_Q15[(values << 6 >> exponents) & 63], exponents


class _FixedMvdr:
    """An MVDR beamformer, followed in the lower half of the bins by an NLMS sidelobe canceller."""

    def __init__(self) -> None:
        self._exponent = 0

    def process_frame(
        self, state: SteeringState, channels: Ints, phasors_q14: Ints, sums: Ints, differences: Ints
    ) -> Ints:
        """Return one frame's beam in Q1. `sums` and `differences` are those of the two aligned channels."""
        if state.is_first_noise:
            bin_count = len(sums)
            self._noise = np.zeros((bin_count, 3), np.int64)
            self._noise_exponents = np.full(bin_count, -1000)
            self._taps_q11, self._inputs = np.zeros((2, CANCELLER_TAPS, bin_count // 2, 2), np.int64)
        if state.covariance_rate is not None:
            self._update_noise(*compute_covariances(channels, state.exponent), state.covariance_rate)
        cross_q27, powers_q17 = multiply_complex(self._noise[:, 1:], phasors_q14 * CONJUGATE), 16 * self._noise[:, 0]
        denominators_q17 = np.maximum(powers_q17 - (cross_q27[:, 0] >> 10), 0) + (powers_q17 >> LOADING_SHIFT)
        reciprocals_q15, exponents = _look_up_reciprocals(denominators_q17)
        gains_q10 = ((cross_q27[:, 1] >> 13) * reciprocals_q15 >> (exponents + 2)).clip(-16384, 16384)
        beam = sums - _shift_with_rounding(gains_q10[:, None] * differences[:, ::-1], 10) * CONJUGATE
        half = len(beam) // 2
        lower_half = self._cancel_sidelobes(state, beam[:half], differences[:half])
        return np.vstack([lower_half, beam[half:].clip(-16384, 16383)])

    def _update_noise(self, covariances: Ints, frame_exponents: Ints, weight_shift: int) -> None:
        """Average one frame's `covariances` into the noise covariance, with the weight 2**-weight_shift."""
        old_exponents, new_exponents = self._noise_exponents - 15, frame_exponents - weight_shift
        exponents = np.maximum(old_exponents, new_exponents)
        old_shifts = np.minimum(exponents - old_exponents, 31)[:, None]
        new_shifts = np.minimum(exponents - new_exponents, 31)[:, None]
        sums = (self._noise * (32768 - (32768 >> weight_shift)) >> old_shifts) + (covariances >> new_shifts)
        shifts = floor_log2(sums[:, 0]) - 13
        self._noise, self._noise_exponents = _shift_with_rounding(sums, shifts[:, None]), exponents + shifts

    def _cancel_sidelobes(self, state: SteeringState, beam: Ints, differences: Ints) -> Ints:
        """Subtract the part of `beam` that the recent `differences` predict. The filter adapts only on noise."""
        exponent_drop, self._exponent = min(max(self._exponent - state.exponent, -15), 15), state.exponent
        history = self._inputs[:-1] << max(exponent_drop, 0) >> max(-exponent_drop, 0)
        self._inputs = inputs = np.concatenate([differences[None], history]).clip(-8192, 8191)
        predictions = _shift_with_rounding(multiply_complex(inputs, self._taps_q11).sum(axis=0), 11)
        outputs: Ints = (beam - predictions).clip(-16384, 16383)
        if state.is_noise:
            energies = MIN_CANCELLER_ENERGY + (inputs**2).sum(axis=(0, 2)) + ((outputs**2).sum(axis=1) >> STEP_SHIFT)
            reciprocals_q15, exponents = _look_up_reciprocals(energies[:, None])
            gradients = multiply_complex(_shift_with_rounding(outputs * reciprocals_q15, 15), inputs * CONJUGATE)
            updates_q11 = _shift_with_rounding(gradients, exponents + STEP_SHIFT - 11)
            self._taps_q11 = (self._taps_q11 + updates_q11).clip(-32768, 32767)
        return outputs
