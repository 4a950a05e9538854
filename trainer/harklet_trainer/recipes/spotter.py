"""Builds the search graph and the model of a keyword spotter, which detects words at any position in a stream.

Each word is a left-to-right HMM, called a chain. A pause-delimited word's chain begins and ends with silence states. A
wake word's has none, so it is also detected within continuous speech.

A head is a model's set of GMMs, each of which is called a mixture. A step is one 40 ms output of the encoder, and a
score is a log-likelihood ratio against the background mixture.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from harklet_core.decision import Decision
from harklet_core.encoder import FEATURE_NORM, Encoder
from harklet_core.graph import LOG_ZERO, Chain, Graph, State
from harklet_core.head import MAX_SCORE, SCORE_UNIT
from harklet_core.model import Model
from harklet_trainer.graph.units import is_optional_state
from harklet_trainer.hmm.forced_alignment import SILENCE_MIXTURE
from harklet_trainer.hmm.linear import LinearHead


class TransitionCosts(NamedTuple):
    """The costs in nats of skipping a state, of a self-loop, and of a self-loop in the word's last state."""

    skip: int
    self_loop: int
    last_self_loop: int


@dataclass(frozen=True)
class SpotterConfig:
    """Settings that all keyword spotters share, recorded or text-only. Chosen by hand: no script refits them."""

    state_ms: int = 55
    """The mean duration of a whole-word state."""
    state_count_range: tuple[int, int] = (4, 24)
    """The bounds of a whole word's state count."""
    leading_silence_states: int = 3
    """The states before a pause-delimited word. Each lasts one step."""
    trailing_silence_states: int = 3
    """The states after it."""
    silence_nats: float = 1
    """The typical score of a silence step. The graph subtracts it, so an adjacent command scores as well as a pause."""
    pause_delimited_costs: TransitionCosts = TransitionCosts(2, 0, 0)  # noqa: RUF009
    """The transition costs of a pause-delimited word."""
    wake_costs: TransitionCosts = TransitionCosts(2, 2, 4)  # noqa: RUF009
    """The costs of a recorded wake word. With self-loop costs, a long fricative or vowel can't compensate for missing
    parts of the word, and the event doesn't wait for the last phone to end."""
    phone_costs: TransitionCosts = TransitionCosts(0, 3, 4)  # noqa: RUF009
    """The costs of a wake word made of phones. Its state count ignores its duration, so fast speech skips many."""
    wake_ceiling_nats: float = 3.5
    """The limit on a step's score in a model with wake words."""
    pause_delimited_ceiling_nats: float = 13
    """The limit in other models. A low one doesn't help short words, and this one only bounds scores to 16 bits."""
    pruning_nats: int = 48
    """A path that scores this far below the background is pruned. Almost none of those would reach a threshold."""
    max_word_ms: int = 3000
    """The maximum duration of a path."""
    join_ms: int = 320
    """A command within this time of another needs no pause on that side."""
    min_wake_phones: float = 4.6
    """The estimated phone count from which the only word of a model is a wake word by default."""
    wake_phones_per_log_word_count: float = 0.35
    """The increase of that count with the log of the number of words, whose false accepts add up."""
    full_feature_count: int = 32
    """An encoder with fewer features separates words from background speech less well, so phone counts are scaled."""


SPOTTER_CONFIG = SpotterConfig()


@dataclass(frozen=True)
class SpotterLayout:
    """The assignment of mixtures to the states of whole-word HMMs.

    The background and the shared silence mixture come first, and then each word's mixtures. The features just before
    and after a word depend on it, so a pause-delimited word's first and last mixtures are silences of its own.

    state_counts: the speech states of each of `words`.
    gaussians: the number of Gaussians in each mixture of a word.
    pause_ms: the silence that ends a speech segment.
    wake_words: the IDs of the words that need no pauses.
    allows_joins: whether an adjacent command may replace a word's pause.
    """

    words: tuple[str, ...]
    state_counts: tuple[int, ...]
    gaussians: int
    pause_ms: int
    wake_words: frozenset[int] = frozenset()
    allows_joins: bool = True

    @cached_property
    def bounds(self) -> list[int]:
        """The word with ID i has the mixtures from bounds[i] up to, but excluding, bounds[i + 1]."""
        sizes = (count + 2 * (word_id not in self.wake_words) for word_id, count in enumerate(self.state_counts))
        return list(accumulate(sizes, initial=SILENCE_MIXTURE + 1))

    @property
    def mixture_count(self) -> int:
        return self.bounds[-1]

    @property
    def ceiling_nats(self) -> float:
        """The limit on a step's score."""
        return SPOTTER_CONFIG.wake_ceiling_nats if self.wake_words else SPOTTER_CONFIG.pause_delimited_ceiling_nats

    @cached_property
    def silence_mixtures(self) -> list[int]:
        """The shared silence mixture and those of the words."""
        ranges = (pair for word_id, pair in enumerate(pairwise(self.bounds)) if word_id not in self.wake_words)
        return [SILENCE_MIXTURE, *(mixture for start, end in ranges for mixture in (start, end - 1))]

    def get_speech_states(self, word_id: int) -> Sequence[State]:
        """Return the states of the word `word_id`, without its leading and trailing silence."""
        chain = self._build_chain(word_id)
        return chain.states[chain.leading_silence : len(chain.states) - chain.trailing_silence]

    def build_graph(self) -> Graph:
        """Return the search graph, whose chain i is the word with ID i."""
        return Graph(tuple(map(self._build_chain, range(len(self.words)))))

    def split_gaussians(self, head: LinearHead, rng: Generator) -> LinearHead:
        """Return `head` with each word's single Gaussians split into `gaussians` randomly perturbed copies."""
        shared_sizes = head.sizes[: SILENCE_MIXTURE + 1]
        sizes = np.r_[shared_sizes, np.full(self.mixture_count - len(shared_sizes), self.gaussians)]
        shared_row_count = int(shared_sizes.sum())
        rows = np.repeat(head.rows[shared_row_count:], self.gaussians, axis=0)
        rows += np.log(self.gaussians) * np.c_[rng.normal(0, 0.3, rows[:, 1:].shape), -np.ones(len(rows))]
        return LinearHead(sizes, np.vstack([head.rows[:shared_row_count], rows]))

    def build_model(self, encoder: Encoder, head: LinearHead, threshold_nats: float = 0) -> Model:
        """Return the quantized spotter of `encoder` and `head`, with pruning, and `threshold_nats` for all words."""
        model = build_spotter_model(self.words, encoder, head, self.build_graph(), self.pause_ms, self.allows_joins)
        decision = replace(
            model.decision,
            pruning_threshold=SCORE_UNIT * SPOTTER_CONFIG.pruning_nats,
            # Frame skipping would increase a wake word's scores in background speech.
            skips_frames=encoder.can_skip_frames and not self.wake_words,
        )
        limited_head = replace(model.head, ceiling=round(SCORE_UNIT * self.ceiling_nats))
        return replace(model, head=limited_head, decision=decision).with_threshold(round(SCORE_UNIT * threshold_nats))

    def _build_chain(self, word_id: int) -> Chain:
        mixtures = range(self.bounds[word_id], self.bounds[word_id + 1])
        if word_id in self.wake_words:
            return build_spotter_chain(word_id, mixtures, ())
        return build_spotter_chain(word_id, mixtures[1:-1], (mixtures[0], mixtures[-1]))


def choose_state_count(duration_ms: float) -> int:
    """Return the number of whole-word states for a word whose typical duration is `duration_ms`."""
    return int(np.clip(round(duration_ms / SPOTTER_CONFIG.state_ms), *SPOTTER_CONFIG.state_count_range))


def build_spotter_chain(
    word_id: int,
    mixtures: Sequence[int],
    silence_mixtures: Sequence[int],
    wake_costs: TransitionCosts = SPOTTER_CONFIG.wake_costs,
) -> Chain:
    """Return the chain of the word `word_id`, with a speech state for each of `mixtures`.

    `silence_mixtures` are those directly before and after a pause-delimited word. If there are none, the word is a wake
    word with the transition costs `wake_costs`.
    """
    config, state_count = SPOTTER_CONFIG, len(mixtures)
    costs = config.pause_delimited_costs if silence_mixtures else wake_costs
    skip, self_loop, last_self_loop = (-SCORE_UNIT * nats for nats in costs)
    speech_states = [
        State(
            mixture,
            self_loop if index < state_count - 1 else last_self_loop,
            0,
            skip if is_optional_state(index, state_count) else LOG_ZERO,
        )
        for index, mixture in enumerate(mixtures)
    ]
    if not silence_mixtures:
        return Chain(0, 1, word_id, 0, tuple(speech_states))
    return build_pause_delimited_chain(word_id, speech_states, silence_mixtures)


def build_pause_delimited_chain(word_id: int, speech_states: Sequence[State], silence_mixtures: Sequence[int]) -> Chain:
    """Return the chain of the word `word_id`, with leading and trailing silence around `speech_states`.

    `silence_mixtures` are the mixtures directly before and after the word.
    """
    config = SPOTTER_CONFIG
    forward = -round(SCORE_UNIT * config.silence_nats)
    leading_mixtures = [*[SILENCE_MIXTURE] * (config.leading_silence_states - 1), silence_mixtures[0]]
    leading = [State(mixture, LOG_ZERO, forward) for mixture in leading_mixtures]
    trailing = [State(silence_mixtures[1], LOG_ZERO, forward)] * config.trailing_silence_states
    return Chain(0, 1, word_id, 0, (*leading, *speech_states, *trailing), len(leading), len(trailing))


def build_spotter_model(
    words: Sequence[str], encoder: Encoder, head: LinearHead, graph: Graph, pause_ms: int, allows_joins: bool
) -> Model:
    """Return a quantized spotter of `words` with thresholds of 0 and no pruning.

    `pause_ms` and `allows_joins` are as in SpotterLayout.
    """
    config = SPOTTER_CONFIG
    needs_pauses = [chain.trailing_silence > 0 for chain in graph.chains]
    max_steps = config.max_word_ms // encoder.step_ms
    join_ms = config.join_ms if allows_joins and any(needs_pauses) else 0
    decision = Decision("spot", (0,) * len(words), max_steps, pause_ms, short_words=True, join_ms=join_ms)
    ceiling = MAX_SCORE if all(needs_pauses) else round(SCORE_UNIT * config.wake_ceiling_nats)
    quantized_head = replace(head.quantize(FEATURE_NORM), ceiling=ceiling)
    return Model("commands", tuple(words), encoder, quantized_head, graph, decision)
