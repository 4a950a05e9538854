"""The schema of version 1 of the model file, and its conversion to a Model. The field names here are stored keys.

A head is the set of GMMs, a chain is a left-to-right HMM, and an encoder's lag is its delay in output steps.
"""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from harklet_core.affine import MAX_BIAS, MAX_SHIFT, Affine
from harklet_core.arrays import Ints, validate_array
from harklet_core.decision import Beam, Decision, DecisionKind
from harklet_core.encoder import Encoder, Layer
from harklet_core.frontend import Normalization
from harklet_core.graph import Graph
from harklet_core.head import Head
from harklet_core.model import Model, Task
from harklet_core.schema import StoredChain, StoredEpsilonArc, StoredFrontEnd, from_stored


@dataclass(frozen=True)
class _AffineV1:
    weights: Ints
    biases: Ints
    shifts: Ints

    def __post_init__(self) -> None:
        validate_array(self.biases, self.shifts.shape, -(1 << 28), 1 << 28, "affine.biases")
        validate_array(self.shifts, (self.shifts.size,), 0, MAX_SHIFT, "affine.shifts")

    def to_affine(self, offset: int = 0) -> Affine:
        """Return this transform with `offset` subtracted from each output.

        Version 1 allowed two more bits in a bias. A row whose bias exceeds MAX_BIAS is quantized again.
        """
        biases = self.biases - (offset << self.shifts)
        clipped = Affine(self.weights, biases.clip(-MAX_BIAS, MAX_BIAS), self.shifts)
        requantized = Affine.from_floats(clipped.dequantize()[0], biases * 0.5**self.shifts)
        is_in_range = clipped.biases == biases
        return Affine(
            np.where(is_in_range[:, None], clipped.weights, requantized.weights),
            np.where(is_in_range, clipped.biases, requantized.biases),
            np.where(is_in_range, clipped.shifts, requantized.shifts),
        )


@dataclass(frozen=True)
class _FrontEndV1:
    """A file may omit any of these keys."""

    sample_rate: int = 16000
    frame_ms: int = 30
    hop_ms: int = 20
    mels: int = 28
    cepstra: int = 15
    low_hz: int = 80
    preemphasis_q5: int = 31
    suppress_noise: bool = True
    normalization: Normalization = "level"
    pause_ms: int = 300
    spotting: bool = False


@dataclass(frozen=True)
class _LayerV1:
    affine: _AffineV1
    taps: int
    rectify: bool


@dataclass(frozen=True)
class _MixturesV1:
    sizes: Ints
    linear: _AffineV1
    quadratic: _AffineV1 | None = None
    cohort: bool = False

    def to_head(self) -> Head:
        """Return the head. If a bias exceeds MAX_BIAS, one offset is subtracted from all Gaussians.

        That changes no score, since scores are differences of log-likelihoods.
        """
        biases, shifts = self.linear.biases, self.linear.shifts
        offset = int((biases >> shifts)[shifts.argmax()]) if np.any(abs(biases) > MAX_BIAS) else 0
        quadratic = self.quadratic.to_affine() if self.quadratic else None
        return Head(self.sizes, self.linear.to_affine(offset), quadratic, self.cohort)


@dataclass(frozen=True)
class _SearchV1:
    links: tuple[StoredEpsilonArc, ...]
    tags: tuple[str, ...]
    beam: int
    live_states: int
    records: int


@dataclass(frozen=True)
class _GraphV1:
    chains: tuple[StoredChain, ...]
    decision: DecisionKind
    max_steps: int
    pause_states: tuple[int, int] = (0, 0)
    search: _SearchV1 | None = None

    def to_graph(self) -> Graph:
        """Return the graph, in which every chain has the leading and trailing silence of `pause_states`."""
        leading, trailing = self.pause_states
        chains = tuple(
            replace(chain, leading_silence=leading, trailing_silence=trailing) for chain in from_stored(self.chains)
        )
        return Graph(chains, from_stored(self.search.links), self.search.tags) if self.search else Graph(chains)


@dataclass(frozen=True)
class StoredModelV1:
    """A model of version 1. It has one threshold for all words. Its task and its encoder's lag are implicit."""

    words: tuple[str, ...]
    front_end: _FrontEndV1
    stride: int
    layers: tuple[_LayerV1, ...]
    mixtures: _MixturesV1
    graph: _GraphV1
    threshold: int = 0
    notes: dict[str, Any] = field(default_factory=dict)

    def to_model(self) -> Model:
        """Return the equivalent Model. Raises HarkletError if a value is out of range."""
        search = self.graph.search
        task: Task = "phrases" if search else "speakers" if self.mixtures.cohort else "commands"
        decision = Decision(
            self.graph.decision,
            (self.threshold,) * len(self.words),
            self.graph.max_steps,
            self.front_end.pause_ms,
            beam=Beam(search.beam, search.live_states, search.records) if search else None,
            short_words=self.front_end.spotting,
        )
        encoder, head, graph = self._build_encoder(), self.mixtures.to_head(), self.graph.to_graph()
        return Model(task, self.words, encoder, head, graph, decision, self.notes)

    def _build_encoder(self) -> Encoder:
        """Return the encoder, with a lag of half its receptive field."""
        settings = {key: value for key, value in asdict(self.front_end).items() if key not in ("pause_ms", "spotting")}
        front_end = from_stored(StoredFrontEnd(**settings, lead_in=self.front_end.spotting))
        layers = tuple(Layer(layer.affine.to_affine(), layer.taps, layer.rectify) for layer in self.layers)
        encoder = Encoder(front_end, layers, self.stride)  # Validates the stride and the layers.
        context_steps = (layers[0].taps - 1) // self.stride + sum(layer.taps - 1 for layer in layers[1:])
        return replace(encoder, lag=context_steps // 2)
