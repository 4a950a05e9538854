"""A synthetic language in which each word is a pure tone, so that its models need no training.

A text has one character for each 200 ms: a, b, c and d are the words, a space is silence, and ? is an unknown tone.
A chain is the left-to-right HMM of one pronunciation, and a head is a model's set of GMMs. A gate is the wake-word
detector that precedes the phrase search.
"""

from dataclasses import replace
from functools import cache

import numpy as np

from harklet_core.affine import Affine
from harklet_core.audio import to_samples
from harklet_core.decision import Decision
from harklet_core.encoder import Encoder, Layer
from harklet_core.frontend import FrontEnd
from harklet_core.gate import Gate
from harklet_core.graph import LOG_ZERO, NO_WORD, Chain, State
from harklet_core.head import SCORE_UNIT, Head
from harklet_core.model import Model
from harklet_core.semantics import SemanticAction
from harklet_simulator.feature_extractor import FeatureExtractor
from harklet_trainer.graph.grammar import compile_grammar
from harklet_trainer.graph.state_graph import build_phrase_decision, build_semantics, compile_state_graph

SAMPLE_RATE, TONE_SAMPLES = 8000, 1600
TONE_HZ = {"?": 3300, " ": 0, "a": 400, "b": 900, "c": 1500, "d": 2300}
MIXTURES = {character: index for index, character in enumerate(TONE_HZ)}
"""The GMM index of each character. The background GMM is first, and silence second."""

FRONT_END = FrontEnd(SAMPLE_RATE, suppress_noise=False)
_CEPSTRA_1_TO_8 = Affine(np.eye(8, FRONT_END.feature_count, 1, int), np.zeros(8, int), np.zeros(8, int))
ENCODER = Encoder(FRONT_END, (Layer(_CEPSTRA_1_TO_8, 1, False),))


def synthesize_tones(text):
    """Return the samples of `text`, with white noise at -60 dBFS."""
    time = np.arange(TONE_SAMPLES)
    tones = np.concatenate([0.2 * np.sin(2 * np.pi * TONE_HZ[character] / SAMPLE_RATE * time) for character in text])
    return to_samples(tones + np.random.default_rng(0).normal(0, 1e-3, len(tones)))


@cache
def _compute_gaussians():
    """Return the weights and biases of one Gaussian per tone, centered on that tone's cepstra."""
    extractor = FeatureExtractor(ENCODER, Decision("utterance", (), 100, pause_ms=1000))
    segments = [extractor.extract_longest_segment(synthesize_tones(f"a{character * 2}")) for character in TONE_HZ]
    means = np.array([features[13:27].mean(axis=0) for features in segments])
    precision = 32 * 12 / np.mean(means**2) / 8
    return precision * means, -precision * (means**2).sum(axis=1) / 2


@cache
def build_tone_head():
    """Return a head with the mixtures MIXTURES."""
    return Head(np.ones(len(MIXTURES), int), Affine.from_floats(*_compute_gaussians()))


def build_grammar_model(word_graph, get_chains):
    """Return a phrase model of `word_graph`. `get_chains(word)` returns a list with the states of that word."""
    # The default weight is a bonus per word, with which the search would split one tone into several words.
    words, graph = compile_state_graph(word_graph, get_chains, silence_mixture=1, compute_word_weight=lambda _: -4)
    decision = build_phrase_decision(graph, len(words), FRONT_END.hop_ms, max_active_states=100, pause_ms=1000)
    semantics = build_semantics(word_graph, lambda word: 1, graph)
    return Model("phrases", words, ENCODER, build_tone_head(), graph, decision, {}, semantics)


def build_phrase_model(rule, wake_word="", **beam_settings):
    """Return a phrase model of the JSGF `rule`, or of several public rules. Each word has five states, two skippable.

    `wake_word` is a sequence of tones, and `beam_settings` are fields of `Beam`.
    """

    def get_chains(word):
        return [tuple(State(MIXTURES[word], 0, 0, skip) for skip in (LOG_ZERO, -20, LOG_ZERO, -20, LOG_ZERO))]

    grammar = rule if "public" in rule else f"public <p> = {rule};"
    model = build_grammar_model(compile_grammar(grammar, "g", wake_words=[wake_word] * bool(wake_word)), get_chains)
    beam = replace(model.decision.beam, **{"width": 64 * SCORE_UNIT} | beam_settings)
    model = replace(model, decision=replace(model.decision, beam=beam, worst_word_weight=3))
    return (_add_wake_word(model, wake_word) if wake_word else model).with_threshold(-40)


def _add_wake_word(model, wake_word):
    """Return `model` with a gate for `wake_word`, in which each 20 ms step scores at most one nat."""
    # The background mixture also holds every other tone, three nats lower. So a state of the wake word scores above
    # the background only on its tone. The gate's mixtures follow those of the grammar.
    weights, biases = _compute_gaussians()
    rows = [*range(6), *range(1, 6), *(MIXTURES[character] for character in wake_word)]
    penalties = 3 * SCORE_UNIT * np.isin(np.arange(len(rows)), range(1, 6))
    head = Head(np.array([6] + [1] * (len(rows) - 6)), Affine.from_floats(weights[rows], biases[rows] - penalties))
    states = tuple(State(6 + index, -SCORE_UNIT, 0) for index in range(len(wake_word)) for _ in range(8))
    gate_chain = Chain(0, 1, len(model.words), -SCORE_UNIT * 6 * len(wake_word), states)
    # The phrase search restarts during the wake word's last tone, and this chain absorbs the rest of that tone.
    filler = Chain(0, 0, NO_WORD, 0, (State(rows[-1], 0, 0),))
    return replace(
        model,
        words=(*model.words, wake_word),
        head=head,
        graph=replace(model.graph, chains=(filler, *model.graph.chains)),
        decision=replace(model.decision, thresholds=(*model.decision.thresholds, 0)),
        meanings=replace(model.meanings, chain_actions=(SemanticAction(), *model.meanings.chain_actions)),
        gate=Gate((gate_chain,), 6, SCORE_UNIT, 256),
    )
