"""The universal background model (UBM): a GMM of the speech of many speakers, with one tied full covariance.

examples/make_voices.py trains the bundled ones, for each sample rate and size.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from harklet_core.arrays import Floats
from harklet_core.frontend import FrontEnd
from harklet_trainer.archive import decode_archive, encode_archive, read_asset
from harklet_trainer.hmm.gmm import DiagonalGmmSet, split_gaussians
from harklet_trainer.options import SPEAKER_GAUSSIANS


def build_speaker_front_end(rate: int) -> FrontEnd:
    """Return the front end of speaker models at `rate` Hz.

    It has more bands and cepstra than that of words, since pitch and spectral detail distinguish speakers.
    """
    return FrontEnd(rate, frame_ms=32, mels=64 if rate > 8000 else 48, cepstra=31, low_hz=60, suppress_noise=False)


@dataclass(frozen=True, eq=False)
class TiedCovarianceGmm:
    """A GMM of front-end frames, all of whose Gaussians have the same full `covariance`.

    It has no scoring of its own: on whitened frames it is a DiagonalGmmSet with unit variances.
    """

    log_weights: Floats
    means: Floats
    covariance: Floats

    @property
    def whitening(self) -> Floats:
        """The matrix for which `frames @ whitening` has the unit covariance within each Gaussian."""
        return np.linalg.inv(np.linalg.cholesky(self.covariance)).T

    def to_diagonal(self, whitening: Floats) -> DiagonalGmmSet:
        """Return one mixture with unit variances, which models `frames @ whitening`."""
        sizes = np.array([len(self.means)])
        return DiagonalGmmSet(sizes, self.log_weights, self.means @ whitening, np.ones_like(self.means))

    def adapt_map(self, frames: Floats, relevance: float = 1e-3) -> TiedCovarianceGmm:
        """Return the GMM after one step of MAP adaptation to `frames`, which has a frame in each row.

        Each current Gaussian has the weight of `relevance` frames. The default makes this a step of EM.
        """
        whitening, size = self.whitening, len(self.means)
        _, posteriors = self.to_diagonal(whitening).score_features(frames @ whitening)
        counts, sums = posteriors.sum(axis=0), posteriors.T @ frames
        means = (sums + relevance * self.means) / (counts[:, None] + relevance)
        weights = (counts + relevance * size * np.exp(self.log_weights)) / (len(frames) + relevance * size)
        scatter = frames.T @ frames - sums.T @ means - means.T @ sums + (means.T * counts) @ means
        covariance = (scatter + relevance * self.covariance) / (len(frames) + relevance)
        return TiedCovarianceGmm(np.log(weights), means, covariance)


def train_ubms(frames: Floats, pass_count: int = 12) -> Iterator[TiedCovarianceGmm]:
    """Yield a UBM of `frames` for each size in SPEAKER_GAUSSIANS, by splitting, with `pass_count` EM steps each."""
    ubm = TiedCovarianceGmm(np.zeros(1), frames.mean(axis=0, keepdims=True), np.cov(frames.T))
    while (size := len(ubm.means)) < max(SPEAKER_GAUSSIANS):
        variances = np.tile(np.diag(ubm.covariance), (size, 1))
        diagonal_gmm = DiagonalGmmSet(np.array([size]), ubm.log_weights, ubm.means, variances)
        split_gmm = split_gaussians(diagonal_gmm, np.array([2 * size]))
        ubm = TiedCovarianceGmm(split_gmm.log_weights, split_gmm.means, ubm.covariance)
        for _ in range(pass_count):
            ubm = ubm.adapt_map(frames)
        if len(ubm.means) in SPEAKER_GAUSSIANS:
            yield ubm


def serialize_ubms(ubms: Sequence[TiedCovarianceGmm]) -> bytes:
    """Return the contents of an asset voices-RATE.npz, which holds the `ubms` of all sizes for one sample rate."""
    arrays = {
        f"{key}{len(ubm.means)}": array.astype(np.float32)
        for ubm in ubms
        for key, array in (("log_weights", ubm.log_weights), ("means", ubm.means), ("covariance", ubm.covariance))
    }
    return encode_archive(arrays, {})


@cache
def load_ubm(rate: int, size: int) -> TiedCovarianceGmm:
    """Return the bundled UBM for audio at `rate` Hz. `size` is its number of Gaussians, one of SPEAKER_GAUSSIANS."""
    arrays = decode_archive(read_asset(f"voices-{rate}.npz"))
    log_weights, means, covariance = (
        arrays[f"{key}{size}"].astype(np.float64) for key in ("log_weights", "means", "covariance")
    )
    return TiedCovarianceGmm(log_weights, means, covariance)
