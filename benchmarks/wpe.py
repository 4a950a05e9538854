"""Online dereverberation by weighted prediction error (WPE), in floating point, for any number of microphones."""

from dataclasses import dataclass

import numpy as np
import scipy.signal

FORGETTING_FACTOR = 0.9999
MAX_FREQUENCY_HZ = 4000
"""Only the band that the encoder analyzes is processed."""


@dataclass(frozen=True)
class Wpe:
    """WPE on an STFT with frames of `window_length` samples every `hop_length`.

    The late reverberation of a frame is predicted from `taps` earlier frames, the newest `delay` frames old.
    """

    window_length: int
    hop_length: int
    taps: int
    delay: int

    def dereverberate(self, samples: np.ndarray, rate: int) -> np.ndarray:
        """Return `samples` at `rate` Hz, which have one column per microphone, without the late reverberation."""
        window = scipy.signal.get_window("hann", self.window_length) ** 0.5
        transform = scipy.signal.ShortTimeFFT(window, self.hop_length, rate)
        spectra = transform.stft(samples.astype(float), axis=0).transpose(2, 0, 1)
        is_processed = transform.f <= MAX_FREQUENCY_HZ
        spectra[:, is_processed] = self.filter_spectra(spectra[:, is_processed])
        return transform.istft(spectra.transpose(2, 1, 0), k1=len(samples)).T

    def filter_spectra(self, spectra: np.ndarray) -> np.ndarray:
        """Return the prediction error of `spectra`, whose axes are frame, bin and microphone.

        Each bin's filter is updated by recursive least squares, with each frame weighted by the inverse of its power.
        """
        _, bin_count, microphone_count = spectra.shape
        span, filter_length = self.taps + self.delay, self.taps * microphone_count
        padded, outputs = np.pad(spectra, ((span - 1, 0), (0, 0), (0, 0))), np.empty_like(spectra)
        inverse_covariances = np.tile(np.eye(filter_length, dtype=complex), (bin_count, 1, 1))
        filters = np.zeros((bin_count, filter_length, microphone_count), complex)
        for index, spectrum in enumerate(spectra):
            history = padded[index : index + self.taps].transpose(1, 0, 2).reshape(bin_count, filter_length, 1)
            outputs[index] = spectrum - (filters.conj() * history).sum(axis=1)
            powers = (abs(padded[index + span - 2 : index + span]) ** 2).mean(axis=(0, 2)) + 1e-9
            numerators = inverse_covariances @ history
            denominators = FORGETTING_FACTOR * powers + (history.conj() * numerators).sum(axis=(1, 2)).real
            gains = numerators / denominators[:, None, None]
            inverse_covariances = (inverse_covariances - gains * numerators.conj().mT) / FORGETTING_FACTOR
            filters += gains * outputs[index].conj()[:, None]
        return outputs
