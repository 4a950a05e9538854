"""The two-microphone beamformer in its textbook form, in floating point with full scale at 1."""

import numpy as np
from numpy.typing import NDArray

from harklet_codegen.tables import compute_max_phase_slope
from harklet_core.arrays import Floats, Ints
from harklet_core.frontend import FrontEnd
from harklet_core.microphones import (
    CANCELLER_TAPS,
    DIRECTIONS_PER_SIDE,
    LOADING_SHIFT,
    MIN_CANCELLER_ENERGY,
    STEP_SHIFT,
)
from harklet_simulator.trace import ChannelMode, SteeringState, StereoBins

ComplexArray = NDArray[np.complex128]


def compute_steering_vectors(front_end: FrontEnd, direction: int) -> ComplexArray:
    """Return, for each bin, both microphones' response to a plane wave from `direction`, relative to the first.

    `direction` is the sine of the angle times DIRECTIONS_PER_SIDE.
    """
    phases = compute_max_phase_slope(front_end) * direction / DIRECTIONS_PER_SIDE * np.arange(front_end.bin_count)
    return np.exp(2j * np.pi * np.outer(phases, [0, 1]))


def compute_beam_weights(steering_vectors: ComplexArray, noise: ComplexArray | None = None) -> ComplexArray:
    """Return each bin's MVDR weights for the covariances `noise`, or its delay-and-sum weights if `noise` is None.

    The beam is the dot product of the conjugated weights and the bins. It has unit gain for `steering_vectors`.
    """
    whitened = steering_vectors if noise is None else np.linalg.solve(noise, steering_vectors[..., None])[..., 0]
    weights: ComplexArray = whitened / (steering_vectors.conj() * whitened).sum(axis=1, keepdims=True)
    return weights


def compute_beam_spectra(front_end: FrontEnd, bins: StereoBins, steering: Ints) -> Floats:
    """Return the power spectrum of the beam for each frame of `bins`, in the layout of `compute_power_spectra`.

    `steering` has a row of `SteeringState` for each frame.
    """
    mvdr = _FloatMvdr() if front_end.array and front_end.array.is_mvdr else None
    spectra = np.zeros((len(steering), front_end.bin_count + 1))
    states = map(SteeringState._make, steering.tolist())
    for spectrum, frame_bins, state in zip(spectra, bins.values, states, strict=True):
        fraction = state.level_fraction_q16 / 2**16
        is_balanced = state.channel_mode in (ChannelMode.BOTH, ChannelMode.IDENTICAL)
        channels = frame_bins.T * ([2 - 2 * fraction, 2 * fraction] if is_balanced else 1)
        beam = channels[:, int(state.channel_mode == ChannelMode.SECOND)]
        if state.has_beam:
            vectors = compute_steering_vectors(front_end, state.direction)
            if mvdr:
                beam = mvdr.process_frame(state, channels, vectors)
            else:
                beam = np.vecdot(compute_beam_weights(vectors), channels)
        spectrum[:-1] = abs(beam) ** 2
    return spectra


class _FloatMvdr:
    """An MVDR beamformer that assumes equal noise power at both microphones, followed by an NLMS sidelobe canceller."""

    def process_frame(self, state: SteeringState, channels: ComplexArray, vectors: ComplexArray) -> ComplexArray:
        """Return one frame's beam. `channels` and the steering `vectors` have one row per bin."""
        if state.is_first_noise:
            self._noise = np.zeros((len(channels), 2, 2), complex)
            self._taps, self._blocked = np.zeros((2, CANCELLER_TAPS, len(channels)), complex)
        if state.covariance_rate is not None:
            weight = 2.0**-state.covariance_rate
            covariances = channels[:, :, None] * channels[:, None].conj()
            covariances[:, [0, 1], [0, 1]] = (abs(channels) ** 2).mean(axis=1, keepdims=True) + 4.0**state.exponent
            self._noise = (1 - weight) * self._noise + weight * covariances
        beam = np.vecdot(compute_beam_weights(vectors, self._noise * (1 + np.eye(2) / 2**LOADING_SHIFT)), channels)
        # The blocking matrix removes the target direction, so that the canceller's input holds only noise.
        self._blocked = np.vstack([np.vecdot(vectors * [0.5, -0.5], channels), self._blocked[:-1]])
        output: ComplexArray = beam - (self._taps * self._blocked).sum(axis=0)
        if state.is_noise:
            step_size, min_energy = 2.0**-STEP_SHIFT, MIN_CANCELLER_ENERGY * 4.0 ** (state.exponent - 1)
            energies = min_energy + (abs(self._blocked) ** 2).sum(axis=0) + step_size * abs(output) ** 2
            self._taps += step_size * output * self._blocked.conj() / energies
            self._taps[:, len(channels) // 2 :] = 0
        return output
