"""Selects the wake words, which are detected in continuous speech. The other commands need surrounding pauses."""

from collections.abc import Sequence

import numpy as np

from harklet_core.arrays import Floats
from harklet_core.data.labels import LabelMatcher, normalize_label
from harklet_core.errors import HarkletError
from harklet_core.formatting import format_truncated_list
from harklet_core.text import tokenize_text
from harklet_trainer.encoder.pretrained import PretrainedEncoder
from harklet_trainer.hmm.state_estimation import normalize_rows
from harklet_trainer.recipes.spotter import SPOTTER_CONFIG
from harklet_trainer.text.phones import ANY_LANGUAGE, build_state_labels
from harklet_trainer.text.word_frequencies import load_word_frequencies

REFERENCE_WORD_COUNT = 100
"""The approximate number of frequent words over which the mean path length of a phone is measured."""


def select_wake_words(words: Sequence[str], phone_counts: Sequence[float], requested: Sequence[str]) -> frozenset[int]:
    """Return the IDs of the wake words among `words`.

    They are the `requested` ones, and those that are long enough by `phone_counts` and are not part of another command.
    Raises HarkletError if a requested word is not in `words`.
    """
    config, matcher, word_ids = SPOTTER_CONFIG, LabelMatcher(words), []
    for text in requested:
        if (label := matcher.find_label(text)) is None:
            raise HarkletError(f"--wake must be one of the commands ({format_truncated_list(words)}), got '{text}'")
        word_ids.append(words.index(label))
    min_count = config.min_wake_phones + config.wake_phones_per_log_word_count * np.log(len(words))
    embedded_ids = find_embedded_commands(words)
    long_ids = (word_id for word_id, count in enumerate(phone_counts) if count >= min_count)
    return frozenset([*(word_id for word_id in long_ids if word_id not in embedded_ids), *word_ids])


def find_embedded_commands(words: Sequence[str]) -> set[int]:
    """Return the IDs of the `words` that occur within another, such as "lights" in "lights on".

    Only a pause shows that such a command has ended.
    """
    texts = [f" {' '.join(tokenize_text(normalize_label(word), split_compounds=True))} " for word in words]
    return {word_id for word_id, text in enumerate(texts) if any(text in other and text != other for other in texts)}


def estimate_phone_counts(pretrained: PretrainedEncoder, state_weights: Sequence[Floats]) -> list[float]:
    """Return each word's length in phones, from `state_weights`, its matrix with the weight vector of each state.

    The length is that of the word's path through the feature space of `pretrained`, divided by the mean length of a
    phone's path. Unlike the duration, it doesn't increase when a short word is spoken slowly.

    A weight vector is the linear term of a state's Gaussian, and points in the direction of its mean.
    """
    frequent_words = load_word_frequencies()
    word_count = len(frequent_words.counts)
    sample = [frequent_words[index] for index in range(0, word_count, word_count // REFERENCE_WORD_COUNT)]
    sample_means = pretrained.phone_model.predict_means(build_state_labels(sample, ANY_LANGUAGE))
    phone_length = _compute_path_length(sample_means) / sum(map(len, sample))
    encoder_scale = min(1, pretrained.encoder.feature_count / SPOTTER_CONFIG.full_feature_count) ** 0.5
    return [_compute_path_length(weights) / phone_length * encoder_scale for weights in state_weights]


def _compute_path_length(vectors: Floats) -> float:
    """Return the sum of the angles, in radians, between consecutive rows of `vectors`."""
    directions = normalize_rows(vectors)
    return float(np.arccos(np.einsum("ij,ij->i", directions[1:], directions[:-1]).clip(-1, 1)).sum())
