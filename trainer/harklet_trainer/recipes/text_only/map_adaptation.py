"""Adapts the recorded words of a text-only vocabulary to their clips, without degrading its other words.

A text-only word is modeled by its pronunciation alone. A head is a model's set of GMMs, with one row for each Gaussian:
its weights, then its bias.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from harklet_core.arrays import Floats
from harklet_core.energy import find_active_spans
from harklet_core.graph import State
from harklet_core.progress import Progress
from harklet_simulator.feature_extractor import FeatureExtractor
from harklet_trainer.augment.augmentation import MILD_AUGMENTATION, AugmentationConfig, augment_utterance, map_with_rng
from harklet_trainer.augment.background_sources import BackgroundSources
from harklet_trainer.encoder.pretrained import PretrainedEncoder
from harklet_trainer.graph.units import ContextDependentState, StateLexicon, StatePronunciation, is_optional_state
from harklet_trainer.hmm.forced_alignment import (
    SILENCE_MIXTURE,
    STRONG_PENALTY,
    EncodedUtterance,
    accumulate_path_statistics,
    train_viterbi,
)
from harklet_trainer.hmm.linear import LinearHead
from harklet_trainer.hmm.state_estimation import fit_states
from harklet_trainer.hmm.topology import Topology
from harklet_trainer.recipes.isolated import compute_median_duration_ms, subsample_evenly
from harklet_trainer.recipes.phrases.acoustic_model import FIRST_SPEECH_MIXTURE, TiedStateModel
from harklet_trainer.recipes.spotter import choose_state_count
from harklet_trainer.recipes.text_only.config import TextOnlyConfig
from harklet_trainer.utterance import Utterance

HARD_AUGMENTATION = AugmentationConfig(preceding_sound_probability=0)
"""The augmentation of half of the adaptation utterances. The others get MILD_AUGMENTATION."""


def untie_recorded_words(
    lexicon: StateLexicon, recorded_words: Collection[str]
) -> dict[str, Sequence[StatePronunciation]]:
    """Return `lexicon` with each of `recorded_words` as a separate unit, which is never tied to another word."""

    def untie_states(word: str, pronunciation: StatePronunciation) -> StatePronunciation:
        return tuple(state._replace(unit=word, state=index) for index, state in enumerate(pronunciation))

    return {
        word: [untie_states(word, states) for states in alternatives] if word in recorded_words else alternatives
        for word, alternatives in lexicon.items()
    }


def infer_pronunciation(
    pretrained: PretrainedEncoder, extractor: FeatureExtractor, utterances: Sequence[Utterance], config: TextOnlyConfig
) -> tuple[StatePronunciation, Floats]:
    """Return whole-word states for the one word of `utterances`, and each state's mean feature vector.

    The means come from Viterbi training. A state's context has the labels of the pretrained states nearest to its mean.
    """
    state_count = choose_state_count(compute_median_duration_ms(utterances, pretrained.encoder.front_end.sample_rate))
    graph_states = [State(FIRST_SPEECH_MIXTURE + index, 0, 0) for index in range(state_count)]
    topology = Topology.from_words([[graph_states]], SILENCE_MIXTURE)
    encodings = [
        EncodedUtterance.from_utterance(
            extractor, utterance, topology, utterance.boundaries[None], penalty=STRONG_PENALTY
        )
        for utterance in subsample_evenly(utterances, config.inference_clip_count)
    ]
    head = train_viterbi(pretrained, encodings, FIRST_SPEECH_MIXTURE + state_count)
    counts, sums = _accumulate_statistics(encodings, head)
    means = sums / (counts[:, None] + 0.5)
    nearest_indices = np.argsort(means @ pretrained.frequent_state_means.T)[:, -config.nearest_state_count :]
    pronunciation = tuple(
        ContextDependentState("", index, is_optional_state(index, state_count), tuple(labels))
        for index, labels in enumerate(pretrained.frequent_states[nearest_indices].tolist())
    )
    return pronunciation, means


def adapt_to_recordings(
    acoustic_model: TiedStateModel,
    pronunciations: Sequence[Sequence[StatePronunciation]],
    utterances: Sequence[Utterance],
    extractor: FeatureExtractor,
    sources: BackgroundSources,
    config: TextOnlyConfig,
    rng: Generator,
    progress: Progress,
) -> list[float]:
    """Adapt the Gaussians of the untied `acoustic_model` in place by MAP, to `utterances` augmented with `sources`.

    `pronunciations` is indexed by word ID, and comes from `untie_recorded_words`. States that `acoustic_model` lacks
    are only aligned. Returns, for each word, the nats per utterance that `config.gain_discount` took off its score.
    """
    pretrained, count_per_word = acoustic_model.pretrained, config.adaptation_utterances_per_word
    lexicon = {str(word_id): alternatives for word_id, alternatives in enumerate(pronunciations)}
    recorded_model = TiedStateModel.from_lexicon(pretrained, lexicon)
    word_states = [list(map(recorded_model.build_graph_states, alternatives)) for alternatives in pronunciations]
    utterances_by_word: list[list[Utterance]] = [[] for _ in pronunciations]
    for utterance in utterances:
        for word_id in set(utterance.words):
            utterances_by_word[word_id].append(utterance)
    selection = [
        group[index * max(1, len(group) // count_per_word) % len(group)]
        for group in filter(None, utterances_by_word)
        for index in range(count_per_word)
    ]

    def encode_augmented(index: int, item_rng: Generator) -> EncodedUtterance:
        # The boundaries carry the active spans through the augmentation, which shifts and scales them.
        utterance = selection[index]
        utterance = replace(utterance, boundaries=find_active_spans(utterance.samples, sources.rate).ravel())
        augmentation = HARD_AUGMENTATION if item_rng.random() < 0.5 else MILD_AUGMENTATION
        augmented = augment_utterance(utterance, sources, augmentation, item_rng)
        topology = Topology.from_words([word_states[word_id] for word_id in augmented.words], SILENCE_MIXTURE)
        return EncodedUtterance.from_utterance(extractor, augmented, topology, augmented.boundaries.reshape(-1, 2))

    encodings = map_with_rng(encode_augmented, len(selection), rng, "Extracting features", progress)
    all_counts, all_sums = _accumulate_statistics(encodings, recorded_model.build_head())
    occurrences, discounts = Counter(word_id for utterance in selection for word_id in utterance.words), []
    for word_id, (alternatives, group) in enumerate(zip(word_states, utterances_by_word, strict=True)):
        rows = np.unique([state.mixture for states in alternatives for state in states]) - FIRST_SPEECH_MIXTURE
        prior, counts, sums = recorded_model.rows[rows, :-1], all_counts[rows], all_sums[rows]
        ridge = max(config.min_ridge, config.ridge / max(1, len(group)) ** 0.5)
        # The change is relative to an estimate without data, which has the prior's weights and their normalizing bias.
        changes = fit_states(pretrained, counts, sums, prior, ridge) - fit_states(pretrained, 0 * counts, sums, prior)
        gain_per_step = np.sum(changes * np.column_stack([sums, counts])) / (counts.sum() + 1)
        changes[:, -1] -= config.gain_discount * gain_per_step * (counts > 0)
        recorded_model.rows[rows] += changes
        discounts.append(float(config.gain_discount * gain_per_step * counts.sum()) / max(1, occurrences[word_id]))
    for state in acoustic_model.mixtures.keys() & recorded_model.mixtures.keys():
        acoustic_model.rows[acoustic_model.mixtures[state] - FIRST_SPEECH_MIXTURE] = recorded_model.get_rows((state,))[
            0
        ]
    return discounts


def _accumulate_statistics(encodings: Sequence[EncodedUtterance], head: LinearHead) -> tuple[Floats, Floats]:
    """Return the count and the sum of the features that the best paths under `head` assign to each speech mixture."""
    paths = [encoding.find_best_path(head) for encoding in encodings]
    counts, sums = accumulate_path_statistics(encodings, paths, len(head.sizes))
    return counts[FIRST_SPEECH_MIXTURE:], sums[FIRST_SPEECH_MIXTURE:]
