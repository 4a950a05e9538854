"""Embedding a wake word in continuous speech, by splicing other speech directly before or after it."""

from dataclasses import replace

import numpy as np

from harklet_core.arrays import Floats
from harklet_trainer.augment.background_sources import choose_item, compute_peak_rms, fade_edges
from harklet_trainer.augment.negatives import NegativeSampler, build_negative_utterance
from harklet_trainer.utterance import Utterance

MAX_GAP_SECONDS = 0.25
"""The longest silence between the word and the added speech. Most gaps are much shorter."""
FADE_MS = 5


def add_speech_context(utterance: Utterance, sampler: NegativeSampler) -> Utterance:
    """Return `utterance` with speech from `sampler` before it, after it, or both, at about the same level.

    That is background speech, or else spliced fragments of the commands, which have the same speakers.
    """
    rng, rate = sampler.rng, sampler.rate
    has_context = choose_item([(True, False), (False, True), (True, True)], rng)
    gaps = np.where(has_context, MAX_GAP_SECONDS * rate * rng.random(2) ** 3, rate // 4).astype(np.int64)
    word = utterance.crop(utterance.boundaries[0] - gaps[0], utterance.boundaries[-1] + gaps[1] + 1)
    audio = fade_edges(word.samples, rate, FADE_MS)

    def draw_context() -> Floats:
        speech = sampler.draw_spliced_speech() if rng.random() < 0.3 else sampler.draw_speech()[:rate]
        return fade_edges(speech, rate, FADE_MS)

    before, after = (draw_context() if is_added else audio[:0] for is_added in has_context)
    for context in before, after:
        matching_gain = compute_peak_rms(audio, rate) / compute_peak_rms(context, rate)
        context *= np.float32(matching_gain * 2 ** rng.normal(0, 0.5))
    samples = build_negative_utterance(np.concatenate([before, audio, after])).samples
    return replace(utterance, samples=samples, boundaries=len(before) + word.boundaries)
