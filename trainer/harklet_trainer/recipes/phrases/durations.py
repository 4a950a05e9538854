"""Duration models for phrases: the transition weights of their states, words and pauses.

They are data in the graph, so a stored model keeps the durations that it was made with.

A step is one 40 ms output of the encoder. A text-only model is built from pronunciations, with no training.
"""

from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass, replace

import numpy as np
from scipy.sparse import csgraph, csr_array

from harklet_core.decision import PHRASE_SMOOTHING_STEPS
from harklet_core.graph import LOG_ZERO, State
from harklet_core.head import SCORE_UNIT
from harklet_trainer.graph.units import ContextDependentState, StateLexicon, StatePronunciation
from harklet_trainer.graph.word_graph import (
    END_NODE,
    START_NODE,
    WordArc,
    WordEpsilonArc,
    WordGraph,
    compute_max_phrase_length,
)
from harklet_trainer.text.phones import FIRST_VOWEL_ID, STATE_LABEL_DTYPE, WORD_START, PhoneModifier, unpack_detail

MERGED_STATE = 2
"""The `ContextDependentState.state` of a phone that has one state instead of its two halves, 0 and 1."""
MAX_BONUS_STATES = 10
"""A word gets its bonus on entry, so a larger one would let it lead the search before any of it was spoken."""
MAX_SHORT_PHRASE_WORDS = 4
STEPS_PER_WORD = 10
"""The typical duration of a word in encoder steps."""


@dataclass(frozen=True)
class PhoneState:
    """The properties of a state of a pretrained phone on which its duration depends."""

    is_vowel: bool
    is_stressed: bool
    is_diphthong_part: bool
    is_word_onset: bool

    @classmethod
    def from_state(cls, state: ContextDependentState) -> PhoneState:
        """Return the properties in the first label of `state`, which must be pretrained. See STATE_LABEL_DTYPE."""
        label = np.array(state.context[0], np.int64).view(STATE_LABEL_DTYPE)
        detail = int(label["detail"])
        modifier, stress, _ = unpack_detail(detail)
        return cls(
            is_vowel=bool(label["phones"][2] >= FIRST_VOWEL_ID),
            is_stressed=bool(stress),
            is_diphthong_part=modifier in (PhoneModifier.FIRST_PART, PhoneModifier.LATER_PART),
            is_word_onset=bool(detail & WORD_START and not label["half"]),
        )


@dataclass(frozen=True)
class DurationModel:
    """Log weights in nats, so a negative one is a cost.

    skip: for skipping an optional state.
    word, word_per_state: for entering a word, and for each of its states up to MAX_BONUS_STATES.
    pause: for entering a pause after a word.
    self_loop: for each further step in a state. The next three are added to it, but the sum is at most 0.
    vowel_loop: in a vowel.
    stressed_loop: in a stressed vowel that is not part of a diphthong, which counts as two phones.
    onset_loop: in the first state of a word.
    """

    skip: float
    word: float
    word_per_state: float = 0
    pause: float = 0
    self_loop: float = 0
    vowel_loop: float = 0
    stressed_loop: float = 0
    onset_loop: float = 0

    def scale_weights(self, factor: float) -> DurationModel:
        """Return this model with every weight times `factor`, for an encoder or language with lower scores."""
        return DurationModel(*(factor * weight for weight in astuple(self)))

    def build_state(self, state: ContextDependentState, mixture: int) -> State:
        """Return the graph's state for `state`, which is scored by `mixture`."""
        self_loop = self.self_loop
        if self_loop and state.is_pretrained:
            phone = PhoneState.from_state(state)
            self_loop += self.vowel_loop * phone.is_vowel + self.onset_loop * phone.is_word_onset
            self_loop += self.stressed_loop * (phone.is_vowel and phone.is_stressed and not phone.is_diphthong_part)
        skip = round(SCORE_UNIT * self.skip) if state.is_optional else LOG_ZERO
        return State(mixture, round(SCORE_UNIT * min(0, self_loop)), 0, skip)

    def compute_word_weight(self, state_count: int) -> float:
        """Return the weight, in nats, for entering a word of `state_count` states."""
        return self.word + self.word_per_state * min(state_count, MAX_BONUS_STATES)


RECORDED_DURATIONS = DurationModel(skip=-1, word=3)
"""For discriminatively trained Gaussians. Without the word bonus, one word often spans two short ones.
Chosen by hand."""
TEXT_ONLY_DURATIONS = DurationModel(
    skip=2, word=-2, word_per_state=0.35, pause=-6, self_loop=-3, vowel_loop=1.5, stressed_loop=1, onset_loop=1.5
)
"""Fitted with the `large` encoder for the fewest word errors, and rounded. The data were 934 utterances of Common Voice
(six languages), LibriSpeech and AN4's training set without its digit strings, each also time-compressed by 1.15 to
1.6, under grammars made from their transcripts with optional words and competitors. No script refits it.

A skip earns a bonus because the features of fast speech are blurred, and fit every state less well.
"""
SHORT_TEXT_ONLY_DURATIONS = DurationModel(
    skip=0, word=0, self_loop=-1.5, vowel_loop=0.5, stressed_loop=0.5, onset_loop=0.5
)
"""For a grammar of short phrases. Those are often spoken slowly, and the states' weights count in their confidence, so
strong ones would cost hits. Chosen for the most hits at equal false accepts, on the training clips of `commands`,
`wake` and AN4. No script refits it.
"""

COMMAND_DURATIONS = replace(TEXT_ONLY_DURATIONS, skip=0, word=0, word_per_state=0, pause=0)
"""For text-only commands that need pauses. With free self-loops, a long noise can outscore a quickly spoken word.
Of three candidates, it had the most hits at equal false accepts on `commands/train` and `talk/train`.
No script refits it.
"""


def has_only_short_phrases(word_graph: WordGraph) -> bool:
    """Return whether no phrase of `word_graph` has more than MAX_SHORT_PHRASE_WORDS words."""
    return 0 < (compute_max_phrase_length(word_graph) or 0) <= MAX_SHORT_PHRASE_WORDS


def compute_pause_compensation(word_graph: WordGraph, durations: DurationModel) -> dict[str, float]:
    """Return what to add to the thresholds of the words of short phrases, in nats per step.

    The final pause's weight counts in a phrase's score, a mean over its steps plus PHRASE_SMOOTHING_STEPS, and so costs
    a short phrase much more than a long one. A phrase's threshold is the highest among its words. The result is empty
    if `word_graph` has a loop, whose long phrases consist of the same words.
    """
    if not durations.pause or compute_max_phrase_length(word_graph) is None:
        return {}
    edges: list[WordArc | WordEpsilonArc] = [*word_graph.arcs, *word_graph.epsilon_arcs]
    word_counts = {(edge.source, edge.target): float(isinstance(edge, WordArc)) for edge in edges}
    sources, targets = np.array(list(word_counts), np.int32).T
    node_count = 1 + max(sources.max(), targets.max())
    graph = csr_array((list(word_counts.values()), (sources, targets)), (node_count, node_count))
    before, after = csgraph.dijkstra(graph, indices=START_NODE), csgraph.dijkstra(graph.T, indices=END_NODE)
    lengths = sorted(((before[arc.source] + 1 + after[arc.target], arc.word) for arc in word_graph.arcs), reverse=True)
    return {
        word: durations.pause / (PHRASE_SMOOTHING_STEPS + STEPS_PER_WORD * float(length))
        for length, word in lengths
        if length <= MAX_SHORT_PHRASE_WORDS
    }


def shorten_unstressed_words(
    lexicon: StateLexicon, excluded_words: Collection[str]
) -> dict[str, Sequence[StatePronunciation]]:
    """Return `lexicon` with one state for the last phone of each pronunciation that has no stress.

    A word's last state can't be skipped, so this reduces its minimum duration to one step per phone. `lexicon` must
    be in the pretrained phones. The pronunciations of `excluded_words` are unchanged.
    """

    def shorten_pronunciation(pronunciation: StatePronunciation) -> StatePronunciation:
        if any(PhoneState.from_state(state).is_stressed for state in pronunciation):
            return pronunciation
        *others, first_half, second_half = pronunciation
        return (*others, first_half._replace(state=MERGED_STATE, context=_merge_contexts(first_half, second_half)))

    return {
        word: alternatives if word in excluded_words else list(map(shorten_pronunciation, alternatives))
        for word, alternatives in lexicon.items()
    }


def _merge_contexts(first: ContextDependentState, second: ContextDependentState) -> tuple[int, ...]:
    """Return labels whose mean weighs both states equally, though one may have a single label and the other many."""
    count = max(len(first.context), len(second.context))
    return tuple(int(label) for state in (first, second) for label in state.context * (count // len(state.context)))
