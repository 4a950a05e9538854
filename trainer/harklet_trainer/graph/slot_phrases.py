"""Enumeration of the phrases of a slot, each with its value. A slot is the part of a rule that a {name=} tag covers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice

from harklet_trainer.graph.jsgf import Symbol
from harklet_trainer.graph.slot_graph import SlotPhrase
from harklet_trainer.graph.slot_values import SlotEvaluator, Span
from harklet_trainer.graph.word_graph import END_NODE, START_NODE, AnyArc, WordArc, WordEpsilonArc, group_by_source
from harklet_trainer.text.numbers import has_number_words

MAX_PATH_STEPS = 400_000
"""The limit on the arcs that are followed while enumerating one slot's phrases."""
MAX_PHRASES, MAX_PHRASE_WORDS = 100_000, 30


@dataclass(frozen=True)
class TagStartArc(WordEpsilonArc):
    """Within a slot, the start of the words that a tag covers. An epsilon arc with that tag is their end."""


@dataclass(frozen=True)
class RangeArc(WordEpsilonArc):
    """Within a slot, an arc that stands for any one of a range's `phrases`."""

    phrases: Sequence[SlotPhrase] = ()


def list_slot_phrases(arcs: Sequence[AnyArc], tag: Symbol, evaluator: SlotEvaluator) -> list[SlotPhrase]:
    """Return the phrase of each path from START_NODE to END_NODE in `arcs`, the content of the slot `tag`.

    `evaluator` computes the values. Raises HarkletError if there are too many phrases, or if one has no value or two.
    """
    paths = list(islice(_iterate_paths(arcs, tag), MAX_PHRASES + 1))
    tag.require(len(paths) <= MAX_PHRASES, f"{tag} covers over {MAX_PHRASES:,} phrases, which is the limit")
    has_literals = any(evaluator.is_literal(span) for spans, _ in paths for span in spans)
    phrases: dict[tuple[str, ...], SlotPhrase] = {}
    for spans, weight in paths:
        words = tuple(word for span in spans for word in span.words)
        value = evaluator.evaluate_phrase(spans, has_literals) if words else ""
        if value is None:
            tag.fail(
                f"'{' '.join(words)}' in {tag} is not one number. Give each number its own slot, as in "
                "<1..12> {hour=} <0..59> {minute=}, and put other words outside it"
            )
        is_inferred = not any(span.has_value for span in spans)
        earlier = phrases.setdefault(words, SlotPhrase(words, weight, value, is_inferred))
        if earlier.value != value:
            tag.fail(f"'{' '.join(words)}' in {tag} has two values, {earlier.value} and {value}. Remove one of them")
    if not has_number_words(evaluator.language):
        _reject_unknown_modifiers([spans for spans, _ in paths], tag, evaluator.language)
    return list(phrases.values())


def _reject_unknown_modifiers(paths: Sequence[Sequence[Span]], tag: Symbol, language: str) -> None:
    """Raise HarkletError if the words beside a range differ among `paths`.

    The number words of `language` are unknown, so such a word could be a sign or a multiplier.
    """
    contexts = {
        tuple(span.words for span in spans if not span.has_value)
        for spans in paths
        if any(span.range_value is not None for span in spans)
    }
    tag.require(
        len(contexts) <= 1,
        f"the number words of the language '{language}' are unknown, so the words beside the range in {tag} can't be "
        "interpreted. Put them outside the slot, or put the sign in the range, as in <-20..20>",
    )


def _iterate_paths(arcs: Sequence[AnyArc], tag: Symbol) -> Iterator[tuple[tuple[Span, ...], float]]:
    """Yield the spans and the weight of each path through `arcs`, depth first."""
    outgoing, step_count = group_by_source(arcs), 0
    # Each entry: the node, the spans so far, the span index at which each open tag starts, and the weight so far.
    stack: list[tuple[int, tuple[Span, ...], tuple[int, ...], float]] = [(START_NODE, (), (), 0)]
    while stack:
        node, spans, tag_starts, path_weight = stack.pop()
        step_count += 1
        if step_count + len(stack) > MAX_PATH_STEPS or sum(len(span.words) or 1 for span in spans) > MAX_PHRASE_WORDS:
            tag.fail(f"{tag} covers too many phrases: a slot is a list, a range or up to nine digits, with no + or *")
        if node == END_NODE:
            yield spans, path_weight
        for arc in reversed(outgoing[node]):
            weight = path_weight + arc.weight
            if isinstance(arc, WordArc):
                stack.append((arc.target, (*spans, Span((arc.word,))), tag_starts, weight))
            elif isinstance(arc, RangeArc):
                for phrase in reversed(arc.phrases):
                    span = Span(phrase.words, range_value=Decimal(phrase.value))
                    stack.append((arc.target, (*spans, span), tag_starts, weight + phrase.weight))
            elif isinstance(arc, TagStartArc):
                stack.append((arc.target, spans, (*tag_starts, len(spans)), weight))
            elif arc.tag:
                stack.append((arc.target, _apply_tag(spans, tag_starts[-1], arc.tag), tag_starts[:-1], weight))
            else:
                stack.append((arc.target, spans, tag_starts, weight))


def _apply_tag(spans: tuple[Span, ...], start: int, tag: str) -> tuple[Span, ...]:
    """Return `spans` with those from index `start` joined under `tag`. If any has a value, the tag is appended."""
    if any(span.has_value for span in spans[start:]):
        return *spans, Span((), tag)
    return *spans[:start], Span(tuple(word for span in spans[start:] for word in span.words), tag)
