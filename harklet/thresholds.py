"""Thresholds by intent, expressed as the thresholds by word that a model stores."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from harklet_core.errors import require
from harklet_core.formatting import format_truncated_list
from harklet_core.graph import NO_WORD
from harklet_core.model import Model
from harklet_core.word_ids import get_names


def list_intents(model: Model) -> list[str]:
    """Return the names of the intents of `model`, in order of ID. Only a grammar has any."""
    return [name for name in get_names(model)["intent"] if name]


def apply_intent_thresholds(model: Model, confidences: Mapping[str, int]) -> Model:
    """Return a copy of `model` in which each intent of `confidences` has its threshold at the given confidence.

    A phrase of that intent that had that confidence then has a confidence of 0, and other intents are unchanged. For
    that, each of its words that another intent has too gets a second ID, whose label has a trailing space.
    Raises HarkletError for an unknown intent.
    """
    for intent, confidence in confidences.items():
        names = format_truncated_list(list_intents(model), 20) or "it has none"
        require(intent in list_intents(model), f"'{intent}' is not one of the model's intents: {names}")
        if confidence:
            model, words = _separate_words(model, intent)
            model = model.with_word_thresholds(dict.fromkeys(words, confidence))
    return model


def apply_thresholds(model: Model, confidences: Mapping[str, int]) -> Model:
    """Return a copy of `model` with the thresholds of `confidences`, whose keys are words or intents.

    A name that is both is the word, unless it is written as <name>. Raises HarkletError for an unknown name.
    """
    intents = list_intents(model)
    by_word = {name: value for name, value in confidences.items() if name in model.labels or not intents}
    by_intent = {name.strip("<>"): value for name, value in confidences.items() if name not in by_word}
    for name in by_intent:
        require(
            name in intents,
            f"'{name}' is not one of the model's words: {format_truncated_list(model.labels, 20)}, "
            f"nor of its intents: {format_truncated_list(intents, 20)}",
        )
    return apply_intent_thresholds(model.with_word_thresholds(by_word), by_intent)


def describe_ambiguous_names(model: Model, names: Iterable[str]) -> list[str]:
    """Return a remark on each of `names` that `apply_thresholds` takes as a word, although it is an intent too."""
    return [
        f"'{name}' is both a word and an intent, and was taken as the word. For the intent, write '<{name}>'."
        for name in names
        if name in model.labels and name in list_intents(model)
    ]


def _separate_words(model: Model, intent: str) -> tuple[Model, list[str]]:
    """Return a copy of `model` in which `intent` has no word ID in common with another, and that intent's words."""
    assert model.meanings
    intent_id, chains = model.meanings.intents.index(intent), model.graph.chains
    is_in_intent = [action.intent == intent_id for action in model.meanings.chain_actions]
    other_ids = {chain.word for chain, is_in in zip(chains, is_in_intent, strict=True) if not is_in} | set(model.wake)
    words, thresholds, new_ids = list(model.words), list(model.decision.thresholds), {NO_WORD: NO_WORD}
    for word_id in (chain.word for chain, is_in in zip(chains, is_in_intent, strict=True) if is_in):
        if word_id in other_ids and word_id not in new_ids:
            label = words[word_id]
            while label in words:
                label += " "
            new_ids[word_id] = len(words)
            words.append(label)
            thresholds.append(thresholds[word_id])
        new_ids.setdefault(word_id, word_id)
    chains = tuple(
        replace(chain, word=new_ids[chain.word]) if is_in else chain
        for chain, is_in in zip(chains, is_in_intent, strict=True)
    )
    graph, decision = replace(model.graph, chains=chains), replace(model.decision, thresholds=tuple(thresholds))
    intent_words = [words[word_id] for word_id in new_ids.values() if word_id != NO_WORD]
    return replace(model, words=tuple(words), graph=graph, decision=decision), intent_words
