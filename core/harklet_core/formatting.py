"""Formatting of counts, lists and untrusted text for messages."""

from collections.abc import Collection
from itertools import islice


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, in the plural unless it is 1: "1 clip" or "1,200 clips"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_truncated_list(items: Collection[object], max_count: int = 5) -> str:
    """Return the first `max_count` of `items` and the count of the rest, as in "a, b and 3 more"."""
    listed = ", ".join(map(str, islice(items, max_count)))
    return listed if len(items) <= max_count else f"{listed} and {len(items) - max_count:,} more"


def escape_unprintable(text: object) -> str:
    """Return `text` on one line, with control characters escaped so that a terminal doesn't interpret them."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in str(text))
