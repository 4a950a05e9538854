"""The wake-word gate: a model that has one reports a phrase only after a wake word. docs/decisions.md specifies it."""

from dataclasses import dataclass

from harklet_core.errors import require, require_range
from harklet_core.graph import Chain, Graph
from harklet_core.head import MAX_SCORE

WINDOW_MS, MAX_WINDOW_MS = 5000, 65535
"""The default and the maximum timeout from the end of a wake word to the start of its phrase."""
MAX_GATE_STATES = 1000
BELOW_THRESHOLD_WAIT_STEPS = 5
"""The delay, in encoder steps, before a wake word that is below its threshold is reported."""


@dataclass(frozen=True)
class Gate:
    """A keyword spotter for wake words, which runs beside the phrase search.

    Each of `chains` is the left-to-right HMM of one pronunciation of a wake word, and its weight is minus that word's
    threshold. The gate uses the model's GMMs from index `first_mixture` on, and clamps their scores to `ceiling`.
    A wake word's confidence is its score * `scale_q8` / 256.
    """

    chains: tuple[Chain, ...]
    first_mixture: int
    ceiling: int
    scale_q8: int

    def __post_init__(self) -> None:
        require_range("the state count of the wake words", len(self.graph.states), 0, MAX_GATE_STATES)
        require_range("gate.ceiling", self.ceiling, 1, MAX_SCORE)
        require_range("gate.scale_q8", self.scale_q8, 1, 65535)
        for chain in self.chains:
            actual = chain.source, chain.target, chain.leading_silence, chain.trailing_silence
            require(
                actual == (0, 1, 0, 0),
                f"a gate chain's (source, target, leading_silence, trailing_silence) must be (0, 1, 0, 0), "
                f"got {actual}",
            )

    @property
    def graph(self) -> Graph:
        """The chains as a graph."""
        return Graph(self.chains)
