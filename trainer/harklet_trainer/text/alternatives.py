"""Enumerating the pronunciations of a text whose parts each have alternatives."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product


def combine_alternatives[Item](parts: Sequence[Sequence[Item]]) -> Iterator[list[Item]]:
    """Yield every choice of one alternative from each of `parts`, those with the fewest non-first alternatives first.

    Unlike a prefix of `itertools.product`, a prefix of this covers the early parts as well as the late ones.
    """
    variable_indices = [index for index, alternatives in enumerate(parts) if len(alternatives) > 1]
    for change_count in range(len(variable_indices) + 1):
        for indices in combinations(variable_indices, change_count):
            for replacements in product(*(parts[index][1:] for index in indices)):
                changes = dict(zip(indices, replacements, strict=True))
                yield [changes.get(index, alternatives[0]) for index, alternatives in enumerate(parts)]
