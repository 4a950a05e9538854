"""Harklet's built-in rules for ranges of numbers, such as <0..100>, <-20..40,5> and <16..30,0.5>."""

import math
import re
from decimal import Decimal

from harklet_trainer.graph.jsgf import Symbol
from harklet_trainer.graph.slot_graph import SlotPhrase
from harklet_trainer.text.numbers import spell_digit, spell_number

MAX_RANGE_SIZE = 10_000
_NUMBER = r"[0-9]{1,9}(?:\.[0-9]{1,3})?"
RANGE_PATTERN = re.compile(rf"(-?{_NUMBER})\.\.(-?{_NUMBER})(?:,({_NUMBER}))?")
"""Matches the name of a range rule. Its groups are the first number, the last, and an optional step."""
RANGE_EXAMPLES = "<0..100>, <-20..40,5> or <16..30,0.5>, with up to nine digits and three decimals"


def is_range_like(name: str) -> bool:
    """Return whether an undefined rule's `name` was probably meant as a range, as in <0-100> or <1,000..2,000>."""
    return bool(re.fullmatch(r"[-+]?[0-9.,]*[0-9](\.{2,}|[-~:])[-+]?[0-9][-0-9.,:]*", name))


def list_range_numbers(reference: Symbol) -> list[Decimal]:
    """Return the numbers of the range rule `reference`, in ascending order.

    Raises HarkletError if the range is empty, too large or probably mistyped.
    """
    [(first_text, last_text, step_text)] = RANGE_PATTERN.findall(reference)
    first, last, step = Decimal(first_text), Decimal(last_text), Decimal(step_text or 1)
    reference.require(first <= last, f"{reference} has no numbers: write the smallest first, as in <0..100,5>")
    reference.require(
        step_text or not (first % 1 or last % 1), f"{reference} has decimals, so it needs a step, as in <0.5..2.5,0.5>"
    )
    # A thousands separator or a decimal comma in the last number would be parsed as a step.
    reference.require(
        0 < step <= max(Decimal(1), last - first) and not re.match("0[0-9]", step_text),
        f"{reference} means {first} to {last} in steps of {step_text}, but the step must be above 0, without leading "
        "zeros, and within the range. Write numbers without commas, as in <0..1500> or <0..2.5,0.5>",
    )
    number_count = int((last - first) // step) + 1
    reference.require(
        number_count <= MAX_RANGE_SIZE,
        f"a range has at most {MAX_RANGE_SIZE:,} numbers, and {reference} has {number_count:,}",
    )
    return [first + index * step for index in range(number_count)]


def spell_range(numbers: list[Decimal], language: str, *, is_in_digit_string: bool = False) -> list[SlotPhrase]:
    """Return each common spoken form of each of the equally likely `numbers` in `language`.

    Among numbers with decimals, 20 is also "twenty point zero". `is_in_digit_string` adds words such as "oh" for 0.
    """
    weight, has_decimals = -math.log(len(numbers)), any(value % 1 for value in numbers)
    phrases = []
    for value in numbers:
        if is_in_digit_string and value in range(10):
            forms = spell_digit(int(value), language)
        else:
            forms = spell_number(value.normalize(), language)
        if has_decimals and not value % 1:
            forms = [*forms, *spell_number(value.quantize(Decimal("0.0")), language)]
        phrases += [SlotPhrase(words, weight, value) for words in forms]
    return phrases
