"""Forced alignment of utterances on a frozen encoder's features, and Viterbi training of states from a flat start.

A step is one output of the encoder in time. A head is a model's set of GMMs, each of which is called a mixture. Scores
are log-likelihood ratios against its background GMM.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from harklet_core.arrays import Floats, Ints
from harklet_core.encoder import FEATURE_NORM
from harklet_core.head import BACKGROUND
from harklet_simulator.feature_extractor import FeatureExtractor
from harklet_trainer.encoder.pretrained import PretrainedEncoder
from harklet_trainer.hmm.aligner import find_best_path
from harklet_trainer.hmm.label_statistics import accumulate_by_label
from harklet_trainer.hmm.linear import LinearHead
from harklet_trainer.hmm.state_estimation import build_linear_head, fit_states
from harklet_trainer.hmm.topology import IN_SILENCE, Topology
from harklet_trainer.utterance import Utterance

SILENCE_MIXTURE = BACKGROUND + 1
"""The index of the mixture of silence. The mixtures of the words follow it."""


class AlignmentPenalty(NamedTuple):
    """A cost that keeps the words of an alignment on the active frames: those whose energy indicates speech.

    Without it, a word that fits badly would shrink to its minimum length. One that fits well would extend into the
    silence around it, since the encoder's features there still depend on the word.
    """

    cost_nats: float
    """The cost of an active step that is aligned to silence, and of a distant step that is aligned to a word."""
    margin_steps: float
    """A step is distant if it is more than this many steps from the nearest active span."""


WEAK_PENALTY, STRONG_PENALTY = AlignmentPenalty(2, 4), AlignmentPenalty(8, 0.5)
"""They were set by hand, and no script refits them."""


@dataclass(frozen=True, eq=False)
class EncodedUtterance:
    """An utterance with all that is needed to align it."""

    utterance: Utterance
    topology: Topology
    """The HMM of its transcript."""
    features: Floats
    """The encoder's output, with a row for each step."""
    times: Ints
    """The index of the sample that each step describes."""
    activity_scores: Floats
    """For each step, the AlignmentPenalty in nats: positive if it favors speech, and negative if silence."""

    @classmethod
    def from_utterance(
        cls,
        extractor: FeatureExtractor,
        utterance: Utterance,
        topology: Topology,
        active_spans: Ints,
        feature_scale: int = FEATURE_NORM,
        penalty: AlignmentPenalty = WEAK_PENALTY,
    ) -> EncodedUtterance:
        """Return `utterance` with its features from `extractor`, divided by `feature_scale`.

        `active_spans` has a row (start, end) for each span of samples that is known to be speech.
        """
        segments, encoder = extractor.extract_features(utterance.samples), extractor.encoder
        features = np.concatenate(
            [np.zeros((0, encoder.feature_count)), *(segment.vectors for segment in segments)], dtype=np.float32
        )
        times = np.concatenate([np.zeros(0, np.int64), *(segment.times for segment in segments)])
        distances = np.maximum(active_spans[:, 0] - times[:, None], times[:, None] - active_spans[:, 1]).min(axis=1)
        is_active, is_distant = distances < 0, distances > penalty.margin_steps * encoder.step_samples
        activity_scores = penalty.cost_nats * (1.0 * is_active - is_distant)
        return cls(utterance, topology, features / np.float32(feature_scale), times, activity_scores)

    def compute_uniform_path(self) -> Ints:
        """Return a flat-start path, which divides the active steps equally among the words' states. Others are -1."""
        speech_states, is_active = np.flatnonzero(self.topology.word_indices != IN_SILENCE), self.activity_scores > 0
        positions = (np.arange(is_active.sum()) + 0.5) * len(speech_states) / max(1, is_active.sum())
        path = np.full(len(self.times), -1)
        path[is_active] = speech_states[positions.astype(np.int64)]
        return path

    def find_best_path(self, head: LinearHead, silence_mixture: int = SILENCE_MIXTURE) -> Ints:
        """Return the state at each step of the Viterbi path under `head`, or an empty array if there are too few steps.

        The score of `silence_mixture` has a soft floor of 1 nat below the background, so silence can absorb any noise.
        """
        if not len(self.times):
            return np.zeros(0, np.int64)
        scores, _ = head.forward(self.features)
        scores[:, silence_mixture] = np.logaddexp(scores[:, silence_mixture], -1) - self.activity_scores
        return find_best_path(self.topology, scores)[0]

    def get_path_mixtures(self, path: Ints) -> Ints:
        """Return the mixture of each state in `path`. A state of -1 gives SILENCE_MIXTURE."""
        return np.where(path < 0, SILENCE_MIXTURE, self.topology.mixtures[path])

    def align_utterance(
        self, head: LinearHead, step_samples: int, silence_mixture: int = SILENCE_MIXTURE
    ) -> Utterance | None:
        """Return the utterance labeled with the mixtures on its best path, or None if there are too few steps.

        `step_samples` is the encoder's step in samples. The other parameters are those of `find_best_path`.
        """
        path = self.find_best_path(head, silence_mixture)
        if not len(path):
            return None
        return self.utterance.with_alignment(self.get_path_mixtures(path), self.times, step_samples, silence_mixture)


def accumulate_path_statistics(
    utterances: Sequence[EncodedUtterance], paths: Sequence[Ints], mixture_count: int
) -> tuple[Floats, Floats]:
    """Return the count and the sum of the feature vectors that `paths` assign to each of `mixture_count` mixtures.

    `paths` has a path for each of the `utterances`. Those with an empty path are skipped.
    """
    aligned = [(utterance, path) for utterance, path in zip(utterances, paths, strict=True) if len(path)]
    features = np.concatenate([utterances[0].features[:0], *(utterance.features for utterance, _ in aligned)])
    mixtures = [utterance.get_path_mixtures(path) for utterance, path in aligned]
    return accumulate_by_label(features, np.concatenate([np.zeros(0, np.int64), *mixtures]), mixture_count)


def train_viterbi(
    pretrained: PretrainedEncoder, utterances: Sequence[EncodedUtterance], mixture_count: int, pass_count: int = 4
) -> LinearHead:
    """Return a head of `mixture_count` mixtures, after `pass_count` passes of Viterbi training on `utterances`."""
    paths = [utterance.compute_uniform_path() for utterance in utterances]
    for pass_index in range(pass_count):
        counts, sums = accumulate_path_statistics(utterances, paths, mixture_count)
        head = build_linear_head(pretrained, fit_states(pretrained, counts[SILENCE_MIXTURE:], sums[SILENCE_MIXTURE:]))
        if pass_index < pass_count - 1:
            paths = [utterance.find_best_path(head) for utterance in utterances]
    return head
