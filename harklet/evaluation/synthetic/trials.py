"""Running synthetic utterances of a model's phrases, reject phrases and hard negatives through its C."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from itertools import batched
from typing import NamedTuple

import numpy as np

from harklet.evaluation.conditions import apply_condition_untrimmed
from harklet.evaluation.intents import IntentTrial
from harklet.evaluation.phrase_graph import IntentResult, PhraseGraph, join_phrase_words, select_actions
from harklet.evaluation.synthetic.hard_negatives import NO_WAKE_WORD, generate_hard_negatives
from harklet.evaluation.synthetic.voices import Synthesizer
from harklet_core.audio import Samples
from harklet_core.model import Model
from harklet_core.parallel import map_in_threads
from harklet_core.progress import Progress, ignore_progress
from harklet_simulator.host import Recognizer
from harklet_trainer.augment.background_sources import BackgroundSources

CONDITIONS = {"quiet": "quiet", "noise": "steady noise", "far": "far"}
"""The name of each condition in a test's results, and its name in `evaluation.conditions`."""
PHRASE, REJECT = "phrase", "reject"
LOW_THRESHOLD = -500
"""A missed utterance is recognized again at this threshold, to find whether only its confidence was too low."""
MIN_REJECT_UTTERANCES, MAX_KEPT_ERRORS, BATCH_SIZE = 2, 300, 16


class Prompt(NamedTuple):
    """A `text` to synthesize, without the wake word. `expected` and `category` are as in IntentTrial."""

    text: str
    expected: IntentResult | None
    category: str = PHRASE


def build_prompts(graph: PhraseGraph, reject_texts: Sequence[str], count: int, seed: int = 0) -> list[Prompt]:
    """Return `count` phrases of each intent of `graph`, and about `count` of `reject_texts` and of each hard negative.

    Every one of `reject_texts` is included at least MIN_REJECT_UTTERANCES times.
    """
    rng = np.random.default_rng(seed)
    phrases = {intent: graph.sample_phrases(intent, count, rng) for intent in graph.intents}
    prompts = [Prompt(join_phrase_words(p.words), p.result) for group in phrases.values() for p in group]
    repeat_count = max(MIN_REJECT_UTTERANCES, count // max(1, len(reject_texts)))
    prompts += [Prompt(text, None, REJECT) for text in reject_texts for _ in range(repeat_count)]
    return prompts + [Prompt(text, None, kind) for kind, text in generate_hard_negatives(graph, phrases, count, rng)]


class ConditionRunner(threading.local):
    """Recognizes utterances with `model` in each of CONDITIONS, with separate recognizers in each thread."""

    def __init__(self, model: Model, sources: BackgroundSources) -> None:
        self._model, self._sources = model, sources
        self._recognizer, self._lenient_recognizer = Recognizer(model), Recognizer(model, LOW_THRESHOLD)

    def run_trials(self, prompt: Prompt, source: str, samples: Samples, seed: int) -> list[IntentTrial]:
        """Return a trial for each condition of `samples`, an utterance of `prompt`. Only errors keep their audio."""
        trials, has_gate = [], self._model.task == "phrases" and bool(self._model.wake)
        for condition, name in CONDITIONS.items():
            audio = apply_condition_untrimmed(name, samples, self._sources, seed)
            events = self._recognizer.recognize(audio)
            trial = IntentTrial(
                prompt.text,
                prompt.expected,
                select_actions(self._model, events),
                source,
                category=prompt.category,
                condition=condition,
                is_wake_word_missed=has_gate and not events,
            )
            if trial.outcome == "missed" and not trial.is_wake_word_missed:
                actions = select_actions(self._model, self._lenient_recognizer.recognize(audio))
                if replace(trial, actions=actions).outcome == "right" and actions[0][1] < 0:
                    trial = replace(trial, rejected_confidence=actions[0][1])
            trials.append(trial if trial.outcome == "right" else replace(trial, samples=audio))
        return trials


def run_synthetic_trials(
    model: Model,
    prompts: Sequence[Prompt],
    wake_words: Sequence[str],
    synthesizer: Synthesizer,
    progress: Progress = ignore_progress,
) -> list[IntentTrial]:
    """Return the trials of one utterance of each of `prompts` in each of CONDITIONS.

    Each of `wake_words` in turn precedes a prompt, with a pause in two of three utterances.
    """
    rate, rng = model.front_end.sample_rate, np.random.default_rng(0)
    runner = ConditionRunner(model, BackgroundSources.from_stationary_noise(rate, rng))
    texts = [
        f"{wake_words[index % len(wake_words)]}{', ' if rng.integers(3) else ' '}{prompt.text}"
        if wake_words and prompt.category != NO_WAKE_WORD
        else prompt.text
        for index, prompt in enumerate(prompts)
    ]

    def run_utterance(item: tuple[int, tuple[str, Samples]]) -> list[IntentTrial]:
        index, (voice, samples) = item
        return runner.run_trials(prompts[index], voice, samples, index) if len(samples) else []

    trials: list[IntentTrial] = []
    error_counts = {"missed": 0, "wrong": 0, "right": 0}
    progress(f"Testing with {synthesizer.name}", 0, len(texts))
    for batch in batched(enumerate(synthesizer.synthesize_texts(texts, rate, rng)), BATCH_SIZE, strict=False):
        for trial in (t for group in map_in_threads(run_utterance, batch, "", ignore_progress) for t in group):
            error_counts[trial.outcome] += 1
            trials.append(trial if error_counts[trial.outcome] <= MAX_KEPT_ERRORS else replace(trial, samples=None))
        progress(f"Testing with {synthesizer.name}", batch[-1][0] + 1, len(texts))
    return trials
