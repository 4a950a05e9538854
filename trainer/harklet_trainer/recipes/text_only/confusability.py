"""Warns of text-only words that are likely to be confused with each other, or with background speech.

A text-only word is modeled by its pronunciation alone. A step is one 40 ms output of the encoder.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import combinations

import numpy as np

from harklet_core.diagnostics import Diagnostic, create_warning
from harklet_core.formatting import format_truncated_list
from harklet_core.graph import Graph
from harklet_trainer.encoder.phone_model import PRECISION
from harklet_trainer.graph.units import StateLexicon
from harklet_trainer.hmm.mmi import compute_peak_scores
from harklet_trainer.hmm.state_estimation import normalize_rows
from harklet_trainer.recipes.phrases.acoustic_model import FIRST_SPEECH_MIXTURE, TiedStateModel
from harklet_trainer.recipes.spotter import TransitionCosts, build_spotter_chain
from harklet_trainer.recipes.text_only.config import TextOnlyConfig
from harklet_trainer.text.g2p import IpaPronunciation

MATCHING_STEP_NATS = 6
"""The score of a step in the matching state. It is positive, so that a word doesn't tie with a part of itself."""
COMPARISON_COSTS = TransitionCosts(skip=2, self_loop=0, last_self_loop=0)


def check_confusable_words(
    acoustic_model: TiedStateModel,
    lexicon: StateLexicon,
    competitor_groups: Iterable[Collection[str]],
    config: TextOnlyConfig,
    only_homophones: bool = False,
) -> list[Diagnostic]:
    """Return up to two warnings: of the homophones and, unless `only_homophones`, of the confusable pairs of words.

    Words are compared within each of `competitor_groups`, by their first pronunciations in `lexicon`. An ideal
    utterance of a word has one step at the mean of each state. The distance of two words is the larger of the margins
    by which each outscores the other on its ideal utterance.
    """
    directions = normalize_rows(acoustic_model.rows[:, :-1])
    distances: dict[tuple[str, str], float] = {}
    for words in {tuple(sorted(group)) for group in competitor_groups if len(group) > 1}:
        word_rows = [
            [acoustic_model.mixtures[state] - FIRST_SPEECH_MIXTURE for state in lexicon[word][0]] for word in words
        ]
        graph = Graph(
            tuple(build_spotter_chain(index, rows, (), COMPARISON_COSTS) for index, rows in enumerate(word_rows))
        )
        step_scores = [PRECISION * (directions[rows] @ directions.T - 1) + MATCHING_STEP_NATS for rows in word_rows]
        totals = np.vstack([compute_peak_scores(graph, scores, np.array([0, len(scores)])) for scores in step_scores])
        margins = totals.diagonal()[:, None] - totals
        margins = np.maximum(margins, margins.T)
        distances |= {(words[i], words[j]): margins[i, j] for i, j in combinations(range(len(words)), 2)}

    def format_pairs(min_nats: float, max_nats: float) -> str:
        pairs = sorted(
            (pair for pair, nats in distances.items() if min_nats <= nats < max_nats), key=distances.__getitem__
        )
        return format_truncated_list([f"'{first}' and '{second}'" for first, second in pairs])

    warnings = []
    if homophones := format_pairs(-np.inf, config.homophone_nats):
        warnings.append(create_warning(f"these are homophones, so only one of each pair is recognized: {homophones}."))
    if not only_homophones and (confusable := format_pairs(config.homophone_nats, config.confusable_nats)):
        warnings.append(create_warning(f"these are acoustically similar, and may be confused: {confusable}."))
    return warnings


def check_short_words(
    pronunciations: Mapping[str, Sequence[IpaPronunciation]], config: TextOnlyConfig
) -> list[Diagnostic]:
    """Return a warning of the words whose first of `pronunciations` has too few phones, or an empty list."""
    min_count = config.min_recommended_phones
    names = [f"'{word}'" for word, ipa in pronunciations.items() if ipa and len(ipa[0].phones) < min_count]
    if not names:
        return []
    hint = "Expect misses and false accepts: add a word, or some recordings."
    return [create_warning(f"these have fewer than {min_count} phones: {format_truncated_list(names, 10)}. {hint}")]
