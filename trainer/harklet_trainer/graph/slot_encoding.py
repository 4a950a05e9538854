"""The encoding of a grammar's slot values as the device's integers.

A slot is a named value of a phrase: in `<0..20> {level=}`, the spoken number sets the slot "level".
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal

from harklet_core.semantics import FIRST_TEXT, MAX_NUMBER, MAX_TEXTS, SCALES
from harklet_trainer.graph.jsgf import Symbol
from harklet_trainer.graph.slot_graph import SlotPhrase
from harklet_trainer.graph.slot_values import SlotEvaluator


class SlotValueEncoder:
    """Encodes a number as itself times its slot's scale, and a text as FIRST_TEXT plus its index.

    `uses` has the slot name, the tag and the phrases of every occurrence of a slot in a grammar.

    scales: by slot, the power of ten that makes all its numbers integers, where that is not 1.
    text_ids: the encoding of each text, in order of first occurrence.

    Raises HarkletError if a slot mixes numbers and texts unintentionally, or if a value exceeds a limit.
    """

    def __init__(self, uses: Iterable[tuple[str, Symbol, Sequence[SlotPhrase]]], evaluator: SlotEvaluator) -> None:
        self.scales: dict[str, int] = {}
        self.text_ids: dict[str, int] = {}
        phrases_by_slot: dict[str, list[tuple[Symbol, SlotPhrase]]] = defaultdict(list)
        for slot, tag, phrases in uses:
            for phrase in (phrase for phrase in phrases if phrase.value != ""):
                phrases_by_slot[slot].append((tag, phrase))
                if isinstance(phrase.value, str):
                    self.text_ids.setdefault(phrase.value, FIRST_TEXT + len(self.text_ids))
            text_count = len(self.text_ids)
            tag.require(text_count <= MAX_TEXTS, f"slots have at most {MAX_TEXTS:,} text values, got {text_count:,}")
        for slot, tagged_phrases in phrases_by_slot.items():
            _reject_mixed_values(slot, tagged_phrases, evaluator)
            tags_by_number = {phrase.value: tag for tag, phrase in tagged_phrases if isinstance(phrase.value, Decimal)}
            if (scale := _choose_scale(slot, tags_by_number)) != 1:
                self.scales[slot] = scale

    def encode_value(self, slot: str, value: Decimal | str) -> int:
        """Return the device's integer for `value` in `slot`."""
        return self.text_ids[value] if isinstance(value, str) else int(value * self.scales.get(slot, 1))


def _choose_scale(slot: str, tags_by_number: dict[Decimal, Symbol]) -> int:
    """Return the smallest of SCALES that makes each number an integer. Raises HarkletError if one doesn't fit."""
    numbers_in_range = [value for value in tags_by_number if abs(value) <= MAX_NUMBER]
    scale = next((scale for scale in SCALES if not any(value * scale % 1 for value in numbers_in_range)), SCALES[-1])
    for value, tag in tags_by_number.items():
        if abs(value * scale) > MAX_NUMBER or value * scale % 1:
            tag.fail(
                f"the slot '{slot}' can't hold {value}: a slot's numbers have at most nine digits, "
                "including up to three decimals"
            )
    return scale


def _reject_mixed_values(
    slot: str, tagged_phrases: Sequence[tuple[Symbol, SlotPhrase]], evaluator: SlotEvaluator
) -> None:
    """Raise HarkletError if an untagged phrase became a text, where the user probably meant a number.

    Such a text is allowed beside numbers only if those all come from tags or ranges, and it has no number word.
    """
    numeric_phrases = [phrase for _, phrase in tagged_phrases if isinstance(phrase.value, Decimal)]
    inferred_numeric_phrase = next((phrase for phrase in numeric_phrases if phrase.is_inferred), None)
    for tag, phrase in tagged_phrases if numeric_phrases else ():
        is_inferred_text = phrase.is_inferred and isinstance(phrase.value, str)
        if is_inferred_text and (inferred_numeric_phrase or evaluator.find_number_words(phrase.words)):
            text, example = phrase.value, inferred_numeric_phrase or numeric_phrases[0]
            tag.fail(
                f"the slot '{slot}' mixes the number {example.value} ('{' '.join(example.words)}') with the text "
                f"'{text}'. Give that a tag: a number such as {{0}}, or {{\"{text}\"}} to keep it as text"
            )
