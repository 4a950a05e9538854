"""Maximum-likelihood training of GMM-HMMs: flat start, Viterbi or Baum-Welch passes, and mixture splitting."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from harklet_core.arrays import Floats, Ints
from harklet_trainer.hmm.aligner import compute_posteriors
from harklet_trainer.hmm.gmm import DiagonalGmmSet, GmmAccumulator, split_gaussians
from harklet_trainer.hmm.topology import Topology

SILENCE_MIXTURE = 0


@dataclass(frozen=True)
class EmConfig:
    """The settings of maximum-likelihood training. They were set by hand, and no script refits them."""

    min_frames_per_gaussian: int = 12
    """Splitting stops when a mixture would have fewer frames than this for each Gaussian."""
    variance_prior_frames: float = 15
    """The weight, in frames, with which each variance is smoothed toward the pooled variance."""
    initial_self_loop_probability: float = 0.7
    """The self-loop probability of every state after the flat start."""


CONFIG = EmConfig()


@dataclass(frozen=True, eq=False)
class UtteranceGroup:
    """Utterances with the same topology. Utterance i has the rows of `features` from `bounds[i]` to `bounds[i + 1]`."""

    topology: Topology
    features: Floats
    bounds: Ints

    @classmethod
    def from_features(cls, topology: Topology, utterances: Sequence[np.ndarray]) -> UtteranceGroup:
        """Return the group of `utterances`, each of which is a matrix with a feature vector in each row."""
        return cls(topology, np.concatenate(utterances, dtype=np.float32), np.cumsum([0, *map(len, utterances)]))


@dataclass(frozen=True, eq=False)
class GmmHmm:
    """The parameters of a set of HMMs, and the statistics of the training pass that estimated them."""

    gmms: DiagonalGmmSet
    self_loop_probabilities: Floats
    """For each mixture, the self-loop probability of the states that use it."""
    occupancy: Floats
    """The expected number of training frames of each mixture."""
    log_likelihood: float = 0
    """The total log-likelihood of the training data before that pass."""


def build_word_topologies(state_counts: Sequence[int], has_silence: bool = True) -> list[Topology]:
    """Return a left-to-right HMM for each word, with optional silence at both ends if `has_silence`.

    Word i has `state_counts[i]` states. Each state has its own mixture, numbered consecutively after SILENCE_MIXTURE.
    """
    bounds = np.cumsum([SILENCE_MIXTURE + 1, *state_counts]).tolist()
    silence = SILENCE_MIXTURE if has_silence else None
    return [Topology.from_mixtures(range(first, end), silence) for first, end in pairwise(bounds)]


def initialize_flat_start(groups: Sequence[UtteranceGroup], mixture_count: int) -> GmmHmm:
    """Return `mixture_count` single Gaussians, estimated from a uniform alignment of each utterance in `groups`."""
    all_features = np.concatenate([group.features for group in groups])
    accumulator = GmmAccumulator(DiagonalGmmSet.from_global_statistics(mixture_count, all_features))
    for group in groups:
        mixtures = group.topology.mixtures
        path = np.concatenate([np.arange(length) * len(mixtures) // length for length in np.diff(group.bounds)])
        distinct_mixtures = np.unique(mixtures)
        posteriors = (mixtures[path][:, None] == distinct_mixtures).astype(np.float64)
        accumulator.accumulate(distinct_mixtures, posteriors, group.features)
    return GmmHmm(
        accumulator.estimate_gmms(CONFIG.variance_prior_frames),
        np.full(mixture_count, CONFIG.initial_self_loop_probability),
        accumulator.compute_occupancy(),
    )


def reestimate_model(model: GmmHmm, groups: Sequence[UtteranceGroup], viterbi: bool) -> GmmHmm:
    """Return `model` after one EM pass over `groups`: Viterbi training if `viterbi`, or else Baum-Welch."""
    accumulator, loop_counts, log_likelihood = GmmAccumulator(model.gmms), np.zeros(len(model.gmms.sizes)), 0.0
    for group in groups:
        # Only the mixtures that this group's topology uses are scored.
        mixtures = group.topology.mixtures
        distinct_mixtures, columns = np.unique(mixtures, return_inverse=True)
        gmms = model.gmms.select_mixtures(distinct_mixtures)
        scores, gaussian_posteriors = gmms.score_features(group.features)
        topology = replace(group.topology.with_self_loops(model.self_loop_probabilities), mixtures=columns)
        results = [compute_posteriors(topology, part, viterbi) for part in np.split(scores, group.bounds[1:-1])]
        state_posteriors, state_loop_counts, log_likelihoods = zip(*results, strict=True)
        mixture_posteriors = np.concatenate(state_posteriors) @ (mixtures[:, None] == distinct_mixtures)
        accumulator.accumulate(
            model.gmms.get_gaussian_indices(distinct_mixtures),
            np.repeat(mixture_posteriors, gmms.sizes, 1) * gaussian_posteriors,
            group.features,
        )
        np.add.at(loop_counts, mixtures, sum(state_loop_counts))
        log_likelihood += sum(log_likelihoods)
    occupancy = accumulator.compute_occupancy()
    self_loop_probabilities = (loop_counts + 1) / (occupancy + 2)
    gmms = accumulator.estimate_gmms(CONFIG.variance_prior_frames)
    return GmmHmm(gmms, self_loop_probabilities, occupancy, log_likelihood)


def train_with_splitting(
    model: GmmHmm, groups: Sequence[UtteranceGroup], max_gaussians: int, viterbi: bool, pass_count: int = 4
) -> Iterator[GmmHmm]:
    """Yield models with 1, 2, 4 ... up to `max_gaussians` Gaussians in each mixture, starting from `model`.

    Each is trained for `pass_count` passes of `reestimate_model`. A mixture with little data gets fewer Gaussians.
    """
    gaussian_count = 1
    while True:
        for _ in range(pass_count):
            model = reestimate_model(model, groups, viterbi)
        yield model
        if gaussian_count >= max_gaussians:
            return
        gaussian_count = min(2 * gaussian_count, max_gaussians)
        sizes = np.clip(model.occupancy // CONFIG.min_frames_per_gaussian, 1, gaussian_count).astype(np.int64)
        model = GmmHmm(split_gaussians(model.gmms, sizes), model.self_loop_probabilities, model.occupancy)
