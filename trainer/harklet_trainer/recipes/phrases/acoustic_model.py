"""The acoustic model of a vocabulary on a pretrained encoder: its states' initial Gaussians, alignment and tying.

A head is a model's set of GMMs, each of which is called a mixture. A LinearHead has one row for each Gaussian, an
affine function of the features.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harklet_core.arrays import Floats, Ints
from harklet_core.energy import find_active_spans
from harklet_core.graph import State
from harklet_core.parallel import map_in_threads
from harklet_core.progress import Progress
from harklet_simulator.feature_extractor import FeatureExtractor
from harklet_trainer.encoder.phone_model import PRECISION
from harklet_trainer.encoder.pretrained import PretrainedEncoder
from harklet_trainer.graph.units import ContextDependentState, StateLexicon, StatePronunciation
from harklet_trainer.hmm.forced_alignment import (
    SILENCE_MIXTURE,
    EncodedUtterance,
    accumulate_path_statistics,
    train_viterbi,
)
from harklet_trainer.hmm.label_statistics import accumulate_by_label
from harklet_trainer.hmm.linear import LinearHead
from harklet_trainer.hmm.state_estimation import build_linear_head, compute_prior_weights, fit_states, normalize_rows
from harklet_trainer.hmm.topology import Topology
from harklet_trainer.recipes.phrases.config import PHRASE_MODEL_CONFIG
from harklet_trainer.recipes.phrases.durations import RECORDED_DURATIONS, DurationModel
from harklet_trainer.recipes.phrases.tying import cluster_states, index_monophone_states
from harklet_trainer.text.phones import ANY_LANGUAGE, UNKNOWN_WORD, build_silence_label
from harklet_trainer.utterance import Utterance

FIRST_SPEECH_MIXTURE = SILENCE_MIXTURE + 1
"""The background and the silence precede the mixtures of speech states."""


class TiedStateModel:
    """Maps context-dependent states to mixtures of one Gaussian. Each state has a separate one until they are tied.

    states: the distinct states of the vocabulary.
    mixtures: the mixture index of each state.
    rows: the prior Gaussian of each mixture from FIRST_SPEECH_MIXTURE on, as the weights and the bias of a LinearHead.
        Unless the model `has_pretrained_phones`, they are placeholders until `align_and_tie`.
    durations: the source of the states' transition weights.
    """

    def __init__(
        self,
        pretrained: PretrainedEncoder,
        states: Sequence[ContextDependentState],
        durations: DurationModel = RECORDED_DURATIONS,
    ) -> None:
        self.pretrained, self.states, self.durations = pretrained, states, durations
        self.has_pretrained_phones = all(state.is_pretrained for state in states)
        self.mixtures = {state: mixture for mixture, state in enumerate(states, FIRST_SPEECH_MIXTURE)}
        means = np.resize(pretrained.frequent_state_means, (len(states), pretrained.encoder.feature_count))
        if self.has_pretrained_phones:
            state_indices = np.repeat(np.arange(len(states)), [len(state.context) for state in states])
            labels = np.array([label for state in states for label in state.context])
            _, sums = accumulate_by_label(pretrained.phone_model.predict_means(labels), state_indices, len(states))
            means = normalize_rows(sums)
        self.rows = _convert_means_to_rows(means)

    @classmethod
    def from_lexicon(
        cls, pretrained: PretrainedEncoder, lexicon: StateLexicon, durations: DurationModel = RECORDED_DURATIONS
    ) -> TiedStateModel:
        """Return the untied model of all states in `lexicon`."""
        pronunciations = (pronunciation for alternatives in lexicon.values() for pronunciation in alternatives)
        states = dict.fromkeys(state for pronunciation in pronunciations for state in pronunciation)
        return cls(pretrained, list(states), durations)

    def get_rows(self, pronunciation: StatePronunciation) -> Floats:
        """Return the element of `rows` for each state of `pronunciation`."""
        return self.rows[[self.mixtures[state] - FIRST_SPEECH_MIXTURE for state in pronunciation]]

    def build_graph_states(self, pronunciation: StatePronunciation) -> tuple[State, ...]:
        """Return the search graph's states for `pronunciation`, with their mixtures and transition weights."""
        return tuple(self.durations.build_state(state, self.mixtures[state]) for state in pronunciation)

    def build_head(self, counts: Floats | None = None, sums: Floats | None = None) -> LinearHead:
        """Return a head of the priors or, given each mixture's feature `counts` and `sums`, of their MAP estimates.

        The silence mixture has three Gaussians, since the features directly after and before speech are distinct.
        """
        rows = self.rows
        if counts is not None and sums is not None:
            rows = fit_states(self.pretrained, counts[FIRST_SPEECH_MIXTURE:], sums[FIRST_SPEECH_MIXTURE:], rows[:, :-1])
        silence_labels = [
            build_silence_label(ANY_LANGUAGE),
            build_silence_label(ANY_LANGUAGE, left_context=UNKNOWN_WORD),
            build_silence_label(ANY_LANGUAGE, right_context=UNKNOWN_WORD),
        ]
        silence_rows = _convert_means_to_rows(self.pretrained.phone_model.predict_means(np.array(silence_labels)))
        head = build_linear_head(self.pretrained, np.vstack([silence_rows, rows]))
        return replace(head, sizes=np.r_[head.sizes[0], len(silence_rows), head.sizes[1 + len(silence_rows) :]])

    def align_and_tie(
        self,
        utterances: Sequence[Utterance],
        pronunciations: Sequence[Sequence[StatePronunciation]],
        extractor: FeatureExtractor,
        progress: Progress,
    ) -> list[Utterance | None]:
        """Tie the states by their statistics in `utterances`, and return those aligned to the tied mixtures.

        `pronunciations` is indexed by word ID. The result has None for an utterance that is too short for its words.
        """
        word_states = [list(map(self.build_graph_states, alternatives)) for alternatives in pronunciations]
        rate, step_samples = extractor.encoder.front_end.sample_rate, extractor.encoder.step_samples

        def encode_utterance(utterance: Utterance) -> EncodedUtterance:
            topology = Topology.from_words([word_states[word_id] for word_id in utterance.words], SILENCE_MIXTURE)
            active_spans = find_active_spans(utterance.samples, rate)
            return EncodedUtterance.from_utterance(extractor, utterance, topology, active_spans)

        encodings = list(map_in_threads(encode_utterance, utterances, "Extracting features", progress))
        head = self.build_head() if self.has_pretrained_phones else self._train_flat_start(encodings, word_states)
        paths = list(map_in_threads(lambda encoding: encoding.find_best_path(head), encodings, "Aligning", progress))
        if not any(map(len, paths)):
            return [None] * len(utterances)
        counts, sums = accumulate_path_statistics(encodings, paths, len(head.sizes))
        if not self.has_pretrained_phones:
            self._estimate_priors(counts[FIRST_SPEECH_MIXTURE:], sums[FIRST_SPEECH_MIXTURE:])
        head = self.build_head(counts, sums)
        alignments = list(
            map_in_threads(
                lambda encoding: encoding.align_utterance(head, step_samples), encodings, "Aligning", progress
            )
        )
        tied_mixtures = self.tie_states(head.rows[-len(self.states) :, :-1])
        return [utterance and replace(utterance, labels=tied_mixtures[utterance.labels]) for utterance in alignments]

    def tie_states(self, weights: Floats) -> Ints:
        """Tie the states whose rows of `weights` have similar directions, and return each old mixture's new index."""
        max_count = dict(PHRASE_MODEL_CONFIG.max_tied_states)[self.pretrained.encoder.feature_count]
        clusters = cluster_states(self.states, normalize_rows(weights), max_count)
        counts, sums = accumulate_by_label(self.rows, clusters, int(clusters.max()) + 1)
        self.rows = sums / counts[:, None]
        self.mixtures = dict(zip(self.states, (FIRST_SPEECH_MIXTURE + clusters).tolist(), strict=True))
        return np.concatenate([np.arange(FIRST_SPEECH_MIXTURE), FIRST_SPEECH_MIXTURE + clusters])

    def _estimate_priors(self, counts: Floats, sums: Floats) -> None:
        """Set the weights in `rows` from each state's feature `counts` and `sums`, smoothed toward its monophone."""
        monophones, prior_steps = index_monophone_states(self.states), PHRASE_MODEL_CONFIG.monophone_prior_steps
        _, monophone_counts = accumulate_by_label(counts[:, None], monophones, int(monophones.max()) + 1)
        _, monophone_sums = accumulate_by_label(sums, monophones, int(monophones.max()) + 1)
        monophone_means = monophone_sums / (monophone_counts + 1)
        means = (sums + prior_steps * monophone_means[monophones]) / (counts[:, None] + prior_steps)
        self.rows[:, :-1] = compute_prior_weights(self.pretrained, means)

    def _train_flat_start(
        self, encodings: Sequence[EncodedUtterance], word_states: Sequence[Sequence[Sequence[State]]]
    ) -> LinearHead:
        """Return a head in which each state has the Gaussian of its monophone, from Viterbi training.

        That uses each word's first pronunciation in `word_states`, and the shortest clips, which align most reliably.
        """
        config = PHRASE_MODEL_CONFIG
        monophones = np.r_[np.arange(FIRST_SPEECH_MIXTURE), FIRST_SPEECH_MIXTURE + index_monophone_states(self.states)]
        clip_counts, subset = np.zeros(monophones.max() + 1), []
        for encoding in sorted(encodings, key=lambda encoding: len(encoding.utterance.words)):
            first_pronunciations = [word_states[word_id][:1] for word_id in encoding.utterance.words]
            topology = Topology.from_words(first_pronunciations, SILENCE_MIXTURE)
            mixtures = monophones[topology.mixtures]
            if clip_counts[mixtures].min() < config.flat_start_clips:
                clip_counts[mixtures] += 1
                subset.append(replace(encoding, topology=replace(topology, mixtures=mixtures)))
        head = train_viterbi(self.pretrained, subset, len(clip_counts), pass_count=config.flat_start_passes)
        monophone_rows = head.rows[head.sizes[0] :]
        return build_linear_head(self.pretrained, monophone_rows[monophones[SILENCE_MIXTURE:] - SILENCE_MIXTURE])


def _convert_means_to_rows(means: Floats) -> Floats:
    """Return the LinearHead rows of Gaussians with these `means`, the phone model's precision, and a bias of 0."""
    return np.pad(PRECISION * means, ((0, 0), (0, 1)))
