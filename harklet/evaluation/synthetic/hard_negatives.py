"""Generation of hard negatives: texts that are close to a model's phrases, and must give no action."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import chain, zip_longest

from numpy.random import Generator

from harklet.evaluation.phrase_graph import PhraseGraph, SampledPhrase, join_phrase_words
from harklet_core.text import tokenize_text
from harklet_trainer.text.numbers import parse_number, spell_number
from harklet_trainer.text.voices import get_base_language

OTHER_WORD, OTHER_NUMBER, UNFINISHED, NO_WAKE_WORD = "other word", "other number", "unfinished", "no wake word"

UNRELATED_NOUNS = {
    "en": "window garden coffee letter morning",
    "de": "Fenster Garten Kaffee Zeitung Morgen",
    "fr": "fenêtre jardin café journal matin",
    "es": "ventana jardín café carta mañana",
    "it": "finestra giardino caffè lettera mattina",
    "pt": "janela jardim café carta manhã",
    "nl": "venster tuin koffie brief ochtend",
    "sv": "fönster trädgård kaffe tidning morgon",
    "pl": "okno ogród kawa gazeta poranek",
    "ru": "окно дерево кофе письмо утро",
    "tr": "pencere bahçe kahve mektup sabah",
    "id": "jendela kebun kopi surat pagi",
    "vi": "vườn sách cơm thư bàn",
    "hi": "खिड़की बगीचा चाय किताब सुबह",
    "ko": "창문 정원 커피 편지 아침",
    "ja": "まど にわ おちゃ てがみ あさ",
    "zh": "窗户 花园 咖啡 报纸 早上",
    "yue": "窗口 花園 咖啡 報紙 朝早",
}
"""Model-labelled everyday nouns by language. Other languages get no hard negatives of the kind OTHER_WORD."""


def generate_hard_negatives(
    graph: PhraseGraph, phrases_by_intent: Mapping[str, Sequence[SampledPhrase]], count: int, rng: Generator
) -> list[tuple[str, str]]:
    """Return the kind and the text, without a wake word, of up to `count` hard negatives of each kind.

    They are made from each intent's `phrases_by_intent` in turn. Only those of the kind NO_WAKE_WORD are in `graph`.
    """
    phrases = [phrase for phrase in chain(*zip_longest(*phrases_by_intent.values())) if phrase]
    nouns = UNRELATED_NOUNS.get(get_base_language(graph.language), "").split()
    specificities = _compute_specificities(phrases_by_intent)
    candidates = {
        OTHER_WORD: (_replace_key_word(p, specificities[p.result.intent], nouns, rng) for p in phrases if nouns),
        OTHER_NUMBER: (_replace_number(phrase, graph, rng) for phrase in phrases),
        UNFINISHED: (_truncate_phrase(phrase) for phrase in phrases),
    }
    negatives = []
    for kind, word_lists in candidates.items():
        texts = dict.fromkeys(join_phrase_words(words) for words in word_lists if words)
        negatives += [(kind, text) for text in texts if not graph.parse_phrase(text)][:count]
    if graph.wake_words:
        negatives += [(NO_WAKE_WORD, join_phrase_words(phrase.words)) for phrase in phrases[: count // 2]]
    return negatives


def _split_tokens(words: Sequence[str]) -> list[str]:
    """Return the spoken words in `words`. Each Chinese character is one."""
    return tokenize_text(" ".join(words), split_compounds=True)


def _compute_specificities(phrases_by_intent: Mapping[str, Sequence[SampledPhrase]]) -> dict[str, dict[str, float]]:
    """Return, by intent, the number of its phrases that have each token, divided by the intents that have it."""
    counts = {
        intent: Counter(token for phrase in phrases for token in set(_split_tokens(phrase.words)))
        for intent, phrases in phrases_by_intent.items()
    }
    intent_counts = Counter(chain(*counts.values()))
    return {
        intent: {token: count / intent_counts[token] for token, count in token_counts.items()}
        for intent, token_counts in counts.items()
    }


def _replace_key_word(
    phrase: SampledPhrase, specificities: Mapping[str, float], nouns: Sequence[str], rng: Generator
) -> list[str]:
    """Return the tokens of `phrase` with the one that is most specific to its intent replaced by one of `nouns`."""
    tokens = _split_tokens(phrase.words)
    index = max(range(len(tokens)), key=lambda i: (specificities[tokens[i]], len(tokens[i]), i))
    return [*tokens[:index], nouns[int(rng.integers(len(nouns)))], *tokens[index + 1 :]]


def _replace_number(phrase: SampledPhrase, graph: PhraseGraph, rng: Generator) -> list[str]:
    """Return the words of `phrase` with a slot's number replaced by one that `graph` lacks, or [] if it has none."""
    for slot, span in phrase.slot_spans.items():
        value = (phrase.result.slots or {}).get(slot)
        if not isinstance(value, int | float):
            continue
        # The span lacks a number's last words if they don't change the slot, as the last of 一 百 一 十.
        ends = range(len(phrase.words), span.start, -1)
        numbers = ((end, parse_number(" ".join(phrase.words[span.start : end]), graph.language)) for end in ends)
        end = next((end for end, number in numbers if number == Decimal(str(value))), None)
        for number in _list_other_numbers(int(value), rng) if end else ():
            words = [
                *phrase.words[: span.start],
                *spell_number(Decimal(number), graph.language)[0],
                *phrase.words[end:],
            ]
            if not graph.parse_phrase(" ".join(words)):
                return words
    return []


def _list_other_numbers(value: int, rng: Generator) -> Iterator[int]:
    """Yield numbers that a user might say in place of `value`, the most similar first."""
    if 13 <= value <= 19:
        yield 10 * (value - 10)
    yield from (value + offset for offset in (int(rng.integers(3, 10)), 10, 20, 40, 60, 100))
    yield 10 * value


def _truncate_phrase(phrase: SampledPhrase) -> list[str]:
    tokens = _split_tokens(phrase.words)
    return tokens[: len(tokens) // 2]
