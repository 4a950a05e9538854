"""The float reference against librosa, SciPy, scikit-learn and hmmlearn.

The float reference is the floating-point Python implementation of the C engine. `Head` is the set of GMMs, and `Chain`
is the left-to-right HMM of one word. Scores and graph weights are in units of 1/32 nat.
"""

from dataclasses import replace

import numpy as np
import pytest
import scipy.fft
import scipy.signal
import scipy.stats

from harklet import read_audio
from harklet_core.affine import Affine
from harklet_core.encoder import FILTER_TAPS, Encoder, Layer
from harklet_core.frontend import FrontEnd
from harklet_core.graph import Chain, Graph, State
from harklet_core.head import Head
from harklet_simulator.reference import floating
from harklet_simulator.reference.decoder import BACKPOINTER, SCORE, ViterbiDecoder
from harklet_simulator.reference.features import run_layers, score_mixtures
from harklet_simulator.reference.framing import split_into_frames
from harklet_simulator.reference.reference_run import ReferenceRun

from .models import CLASSIC_SETTINGS, SPLIT_BAND_SETTINGS, build_minimal_model, draw_affine, draw_filters


def compute_bands(front_end, frames):
    return floating.compute_log_mel_bands(front_end, floating.compute_power_spectra(front_end, frames))


@pytest.mark.parametrize("front_end", [FrontEnd(), FrontEnd(**CLASSIC_SETTINGS), FrontEnd(8000, **CLASSIC_SETTINGS)])
def test_cepstra_match_librosa_mel_bank(front_end, example):
    """SciPy computes the expected spectra, because librosa's STFT takes half a minute to compile."""
    import librosa

    rate, size = front_end.sample_rate, front_end.fft_size
    samples = read_audio(example / "recording.ogg", rate)

    def apply_preemphasis(frames):
        centered = scipy.signal.detrend(frames, type="constant")
        return scipy.signal.lfilter([1, -31 / 32], 1, np.column_stack([centered[:, 0], centered]))[:, 1:]

    window, overlap = np.hamming(front_end.frame_length), front_end.frame_length - front_end.hop_length
    *_, spectra = scipy.signal.spectrogram(
        samples / 32768, rate, window, noverlap=overlap, nfft=size, detrend=apply_preemphasis, scaling="spectrum"
    )
    mel_bank = librosa.filters.mel(
        sr=rate, n_fft=size, n_mels=front_end.mels, fmin=front_end.low_hz, fmax=front_end.high_hz, htk=True, norm=None
    )
    powers = mel_bank @ spectra * window.sum() ** 2 / 2
    log_powers = np.log(np.maximum(powers, np.maximum(powers.max(axis=0) / 2**17, 2.0**-30)))
    expected = scipy.fft.dct(log_powers.T, norm="ortho")[:, : front_end.cepstra]

    bands = compute_bands(front_end, split_into_frames(front_end, samples))
    assert np.ptp(expected[:, 0]) > 20
    assert floating.compute_cepstra(front_end, bands) / 32 == pytest.approx(expected, abs=1e-4)


def test_delta_layer_matches_savitzky_golay_derivative():
    model = build_minimal_model(FrontEnd(cepstra=3))
    deltas = Affine(np.kron([np.arange(-2, 3)], np.eye(4, dtype=int)), np.zeros(4, int), np.ones(4, int))
    run = ReferenceRun(replace(model, encoder=Encoder(model.front_end, (Layer(deltas, 5, False),))), floating)
    vectors = np.random.default_rng(0).normal(0, 100, (30, 4))
    expected = 5 * scipy.signal.savgol_filter(vectors, 5, 1, deriv=1, axis=0, mode="nearest")
    assert run_layers(run, vectors, np.arange(30))[2:] == pytest.approx(expected[:-2])


def test_residual_depthwise_layer_matches_scipy_correlation():
    rng, model = np.random.default_rng(0), build_minimal_model(FrontEnd(cepstra=7))
    identity = Layer(Affine(np.eye(8, dtype=int), np.zeros(8, int), np.zeros(8, int)), 1, False)
    block = Layer(draw_affine(rng, 8, 8, 8), FILTER_TAPS, False, draw_filters(rng, 8), residual=True)
    head = Head(np.full(3, 2), draw_affine(rng, 6, 8, 9))
    model = replace(model, encoder=Encoder(model.front_end, (identity, block), unit_length=True), head=head)
    vectors = rng.integers(-500, 500, (30, 8)).astype(float)
    padded = np.pad(vectors, ((FILTER_TAPS - 1, 0), (0, 0)), "edge")
    channels = [
        scipy.signal.correlate(channel, taps, "valid")
        for channel, taps in zip(padded.T, block.filters.weights, strict=True)
    ]
    filtered = np.maximum(np.transpose(channels) // 2**7 + block.filters.biases, 0)
    expected = vectors + (filtered @ block.affine.weights.T + block.affine.biases) / 2**8
    expected *= 1024 / np.linalg.norm(expected, axis=1, keepdims=True)
    assert run_layers(ReferenceRun(model, floating), vectors, np.arange(30)) == pytest.approx(expected, rel=1e-4)


def analyze_tone(sample_rate, hz):
    """Return the frames and the log mel bands of a tone, with a split-band front end."""
    front_end, time = FrontEnd(sample_rate, **SPLIT_BAND_SETTINGS), np.arange(sample_rate // 10)
    frames = split_into_frames(front_end, np.round(10000 * np.sin(2 * np.pi * hz / sample_rate * time)))
    return frames, compute_bands(front_end, frames)


@pytest.mark.parametrize("hz", [200, 500, 1000, 2000, 3000])
def test_split_band_gives_same_peak_band_at_8_and_16_khz(hz):
    import librosa

    wideband, narrowband = (analyze_tone(sample_rate, hz)[1].mean(axis=0) for sample_rate in (16000, 8000))
    centers = librosa.mel_frequencies(SPLIT_BAND_SETTINGS["mels"] + 2, fmin=80, fmax=3900, htk=True)[1:-1]
    assert wideband.argmax() == narrowband.argmax() == abs(centers - hz).argmin()
    assert abs(wideband.max() - narrowband.max()) / 256 * 10 * np.log10(2) < 2


def test_upper_band_level_separates_tone_above_4_khz_from_its_alias():
    below, above = (
        floating.compute_upper_band_levels(frames, bands.max(axis=1, keepdims=True)).mean()
        for frames, bands in (analyze_tone(16000, hz) for hz in (1730, 8000 - 1730))
    )
    assert (above - below) / 64 * 10 * np.log10(2) > 30


def test_cmvn_matches_scipy_z_score():
    features = np.random.default_rng(0).normal(300, 90, (50, 5))
    assert floating.apply_cmvn(features, True) == pytest.approx(256 * scipy.stats.zscore(features))


def test_scores_match_scikit_learn_log_likelihood_ratios():
    from sklearn.mixture import GaussianMixture

    rng, sizes = np.random.default_rng(0), np.array([3, 1, 2])
    linear = draw_affine(rng, 6, 4, 9)
    quadratic = Affine(rng.integers(-127, -40, (6, 4)), np.zeros(6, int), np.full(6, 9))
    model = replace(build_minimal_model(FrontEnd()), head=Head(sizes, linear, quadratic))
    features = rng.normal(0, 256, (200, 4))

    variances = -0.5 / (quadratic.weights / 2**9 / 2**9 / 32)
    means = linear.weights / 2**9 / 32 * variances
    weights = np.exp(linear.biases / 2**9 / 32 + (means**2 / variances + np.log(2 * np.pi * variances)).sum(axis=1) / 2)
    likelihoods = []
    for rows in np.split(np.arange(6), np.cumsum(sizes)[:-1]):
        mixture = GaussianMixture(len(rows), covariance_type="diag")
        mixture.weights_, mixture.means_ = weights[rows], means[rows]
        mixture.precisions_cholesky_ = variances[rows] ** -0.5
        likelihoods.append(mixture.score_samples(features))

    scores = score_mixtures(ReferenceRun(model, floating), features, np.arange(200))
    assert scores / 32 == pytest.approx(np.transpose(likelihoods - likelihoods[0]))


@pytest.mark.parametrize("seed", range(5))
def test_decoder_matches_hmmlearn_best_path(seed):
    """The graph is a loop over two words of three states each."""
    from hmmlearn.base import BaseHMM

    rng = np.random.default_rng(seed)
    (self_loops, forwards), entry_weights = -rng.integers(1, 90, (2, 6)), -rng.integers(1, 90, 2)
    states = [State(*row) for row in zip(range(6), self_loops, forwards, strict=True)]
    chains = tuple(Chain(0, 0, word, entry_weights[word], tuple(states[3 * word : 3 * word + 3])) for word in range(2))
    scores = rng.normal(0, 64, (40, 6))
    decoder = ViterbiDecoder(Graph(chains), scores.dtype)
    decoder.start_path()
    for row in scores:
        decoder.decode_step(row)

    class PrecomputedEmissionHmm(BaseHMM):
        def _compute_log_likelihood(self, scores):
            return scores

        def _check(self):
            """Skip validation, because the transition weights do not sum to one."""

    oracle = PrecomputedEmissionHmm(6)
    oracle.startprob_ = np.exp(entry_weights / 32).repeat(3) * [1, 0, 0, 1, 0, 0]
    exits = np.exp(forwards / 32) * [0, 0, 1, 0, 0, 1]
    within_word = np.diag((np.exp(forwards / 32) - exits)[:-1], 1)
    oracle.transmat_ = np.diag(np.exp(self_loops / 32)) + within_word + np.outer(exits, oracle.startprob_)
    scores[-1] += np.where(exits, forwards, -1e9)
    likelihood, path = oracle.decode(scores / 32)
    assert decoder.nodes[0, SCORE] / 32 == pytest.approx(likelihood)
    assert decoder.nodes[0, BACKPOINTER] == path[-1] // 3
