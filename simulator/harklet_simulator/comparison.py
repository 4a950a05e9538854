"""The result of comparing one build of the C with the fixed-point reference."""

from dataclasses import dataclass


@dataclass
class Comparison:
    """The build `name` has processed `seconds` of audio, and `values` of its outputs were compared.

    `difference` describes the first mismatch, and is None if there was none.
    """

    name: str
    seconds: float = 0
    values: int = 0
    difference: str | None = None
