"""Adds a gate to a phrase model: a keyword spotter whose wake word enables the search for one phrase.

A chain is the left-to-right HMM of one pronunciation. A head is a model's set of GMMs, with one row for each Gaussian.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from harklet_core.encoder import FEATURE_NORM
from harklet_core.gate import Gate
from harklet_core.graph import NO_WORD, Chain, State
from harklet_core.head import SCORE_UNIT
from harklet_core.model import Model
from harklet_core.semantics import SemanticAction
from harklet_trainer.augment.synthetic_speech import SpeechGenerator
from harklet_trainer.calibration.config import CALIBRATION_CONFIG
from harklet_trainer.calibration.false_accept_calibration import (
    estimate_threshold_for_rate,
    synthesize_calibration_speech,
)
from harklet_trainer.calibration.thresholds import SPOTTER_SCALE_Q8, compute_default_thresholds, compute_min_threshold
from harklet_trainer.hmm.linear import LinearHead
from harklet_trainer.options import TrainingOptions
from harklet_trainer.recipes.spotter import SPOTTER_CONFIG, build_spotter_chain, build_spotter_model


def add_gate(
    model: Model, head: LinearHead, wake_states: Mapping[str, Sequence[Sequence[State]]], background_offset_nats: float
) -> Model:
    """Return `model` with a gate whose thresholds are 0, or unchanged if there is no wake word.

    `wake_states` has the states of each pronunciation of each wake word, whose mixtures are those of the model's float
    `head`. The gate gets copies of them, raised by the `background_offset_nats` of the head's background.
    """
    if not wake_states:
        return model
    words = (*model.words, *(word for word in wake_states if word not in model.words))
    pronunciations = [(word, states) for word, alternatives in wake_states.items() for states in alternatives]
    mixtures = list(dict.fromkeys(state.mixture for _, states in pronunciations for state in states))
    first_copy = len(head.sizes)
    copied_rows = head.rows[(np.cumsum(head.sizes) - 1)[mixtures]]
    copied_rows[:, -1] += background_offset_nats
    sizes = np.pad(head.sizes, (0, len(copied_rows)), constant_values=1)
    gate_chains = tuple(
        build_spotter_chain(
            words.index(word),
            [first_copy + mixtures.index(state.mixture) for state in states],
            (),
            SPOTTER_CONFIG.phone_costs,
        )
        for word, states in pronunciations
    )
    # A wake word is reported when its last state begins. These loops on the start node absorb the rest of that state.
    final_mixtures = dict.fromkeys(states[-1].mixture for _, states in pronunciations)
    filler_chains = tuple(Chain(0, 0, NO_WORD, 0, (State(mixture, 0, 0),)) for mixture in final_mixtures)
    semantics = model.meanings and replace(
        model.meanings, chain_actions=model.meanings.chain_actions + (SemanticAction(),) * len(filler_chains)
    )
    return replace(
        model,
        words=words,
        head=LinearHead(sizes, np.vstack([head.rows, copied_rows])).quantize(FEATURE_NORM),
        graph=replace(model.graph, chains=model.graph.chains + filler_chains),
        decision=replace(model.decision, thresholds=model.decision.thresholds[:1] * len(words)),
        meanings=semantics,
        gate=Gate(gate_chains, first_copy, round(SCORE_UNIT * SPOTTER_CONFIG.wake_ceiling_nats), SPOTTER_SCALE_Q8),
    )


def calibrate_gate(
    model: Model, generator: SpeechGenerator, score_scale: float | None, options: TrainingOptions, rng: Generator
) -> tuple[Model, float]:
    """Return `model` with its gate's thresholds set, and the expected false accepts per hour of its wake words.

    `score_scale` is that of `compute_score_scale` for a text-only model, and None for a trained one. A text-only model
    gets the default thresholds, unless `options` requests a rate. The others are calibrated on speech from `generator`.
    """
    assert model.gate
    gate, requested_rate = model.gate, options.false_accepts_per_hour
    thresholds, rates = compute_default_thresholds(gate.chains, score_scale or 1)
    rate = sum(rates.values())
    if requested_rate or not score_scale:
        rate, head = requested_rate or CALIBRATION_CONFIG.wake_rate, LinearHead.from_head(model.head, FEATURE_NORM)
        spotter = build_spotter_model(
            model.words, model.encoder, head, gate.graph, model.decision.pause_ms, allows_joins=False
        )
        speech = synthesize_calibration_speech(generator, rate, options.effort, rng)
        threshold = estimate_threshold_for_rate(spotter, speech, model.wake, rate, generator.progress)
        if threshold is not None:
            thresholds = {
                chain.word: threshold if requested_rate else max(threshold, compute_min_threshold(chain))
                for chain in gate.chains
            }
    # A gate stores each threshold as the negated entry weight of its chain.
    chains = tuple(replace(chain, weight=-thresholds[chain.word]) for chain in gate.chains)
    return replace(model, gate=replace(gate, chains=chains)), rate
