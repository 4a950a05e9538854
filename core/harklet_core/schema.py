"""The schema of version 2 of the model file: its keys, their order and their defaults. docs/model-file.md specifies it.

Each struct stores one class of the model. Its attributes have the names of the fields of that class, and
`field(name=...)` gives the stored key where the two differ. The model hash and the encoder hash cover the keys and
their order, and deployed firmware rejects a pack (a loadable vocabulary) with another encoder hash. So never rename
or reorder a stored key.

A key whose default is UNSET is omitted while its value is empty, so that adding such a key changes no existing hash.

The head is the set of GMMs, a chain is a left-to-right HMM, and the gate is the wake-word detector of a phrase model.
"""

from typing import Any

import msgspec
import numpy as np
from msgspec import UNSET, Struct, UnsetType, field

from harklet_core.affine import Affine
from harklet_core.arrays import Ints
from harklet_core.decision import Beam, Decision, DecisionKind
from harklet_core.encoder import Encoder, Layer, TemporalFilters
from harklet_core.frontend import FrontEnd, Normalization
from harklet_core.gate import Gate
from harklet_core.graph import Chain, EpsilonArc, Graph, State
from harklet_core.head import Head
from harklet_core.microphones import MicrophoneArray
from harklet_core.model import Model, Task
from harklet_core.semantics import SemanticAction, Semantics


class StoredAffine(Struct):
    weights: Ints
    biases: Ints
    shifts: Ints


class StoredFilters(Struct):
    weights: Ints
    biases: Ints
    shifts: Ints


class StoredLayer(Struct):
    affine: StoredAffine
    taps: int
    rectify: bool
    filters: StoredFilters | None = None
    residual: bool = False


class StoredMicrophoneArray(Struct):
    spacing_mm: float
    beamformer: str = "mvdr"


class StoredFrontEnd(Struct):
    sample_rate: int = 16000
    frame_ms: int = 30
    hop_ms: int = 20
    mels: int = 28
    cepstra: int = 15
    low_hz: int = 80
    preemphasis_q5: int = 31
    suppress_noise: bool = True
    normalization: Normalization = "level"
    lead_in: bool = False
    split_band: bool = False
    peak_decay_db: int = 10
    array: StoredMicrophoneArray | UnsetType | None = UNSET


class StoredEncoder(Struct):
    front_end: StoredFrontEnd
    layers: tuple[StoredLayer, ...]
    stride: int = 1
    lag: int = 0
    unit_length: bool = False


class StoredHead(Struct):
    sizes: Ints
    linear: StoredAffine
    quadratic: StoredAffine | None = None
    cohort: bool = False
    ceiling: int = 16383


class StoredState(Struct):
    mixture: int
    self_loop: int = field(name="stay")
    forward: int = field(name="leave")
    skip: int = -32768


class StoredChain(Struct):
    source: int
    target: int
    word: int
    weight: int
    states: tuple[StoredState, ...]
    leading_silence: int = field(name="lead_pause", default=0)
    trailing_silence: int = field(name="tail_pause", default=0)


class StoredEpsilonArc(Struct):
    source: int
    target: int
    weight: int
    tag: int = -1


class StoredGraph(Struct):
    chains: tuple[StoredChain, ...]
    epsilon_arcs: tuple[StoredEpsilonArc, ...] = field(name="links", default=())
    tags: tuple[str, ...] = ()


class StoredBeam(Struct):
    width: int
    max_active_states: int = field(name="live_states")
    max_records: int = field(name="records")


class StoredDecision(Struct):
    kind: DecisionKind
    thresholds: tuple[int, ...]
    max_steps: int
    pause_ms: int = 300
    scale_q8: int = 256
    beam: StoredBeam | None = None
    short_words: bool = False
    join_ms: int = 0
    active_steps_only: bool = field(name="loud_only", default=False)
    competitor_weight_q8: int = field(name="rival_q8", default=0)
    worst_word_weight: int = field(name="weakest", default=0)
    pruning_threshold: int = field(name="depth", default=0)
    skips_frames: bool = False


class StoredSemanticAction(Struct):
    intent: int = -1
    slot: int = -1
    value: int = 0
    is_additive: bool = field(name="adds", default=False)


class StoredSemantics(Struct):
    intents: tuple[str, ...]
    slots: tuple[str, ...]
    texts: tuple[str, ...]
    chain_actions: tuple[StoredSemanticAction, ...] = field(name="of_chains")
    tag_actions: tuple[StoredSemanticAction, ...] = field(name="of_tags")
    scales: tuple[int, ...] | UnsetType = UNSET


class StoredGate(Struct):
    chains: tuple[StoredChain, ...]
    first_mixture: int
    ceiling: int
    scale_q8: int


class StoredModel(Struct):
    task: Task
    words: tuple[str, ...]
    encoder: StoredEncoder
    head: StoredHead
    graph: StoredGraph
    decision: StoredDecision
    notes: dict[str, Any] = field(default_factory=dict)
    meanings: StoredSemantics | None = None
    gate: StoredGate | None = None


STRUCT_BY_CLASS: dict[type, type[Struct]] = {
    Affine: StoredAffine,
    TemporalFilters: StoredFilters,
    Layer: StoredLayer,
    MicrophoneArray: StoredMicrophoneArray,
    FrontEnd: StoredFrontEnd,
    Encoder: StoredEncoder,
    Head: StoredHead,
    State: StoredState,
    Chain: StoredChain,
    EpsilonArc: StoredEpsilonArc,
    Graph: StoredGraph,
    Beam: StoredBeam,
    Decision: StoredDecision,
    SemanticAction: StoredSemanticAction,
    Semantics: StoredSemantics,
    Gate: StoredGate,
    Model: StoredModel,
}
_CLASS_BY_STRUCT = {struct: cls for cls, struct in STRUCT_BY_CLASS.items()}
_OPTIONAL_FIELDS = {
    (struct, info.name)
    for struct in _CLASS_BY_STRUCT
    for info in msgspec.structs.fields(struct)
    if info.default is UNSET
}


def to_stored(value: Any) -> Any:
    """Return `value` with each part of a model in it replaced by its struct. Other values are returned unchanged."""
    if isinstance(value, tuple | list):
        return tuple(map(to_stored, value))
    if not (struct := STRUCT_BY_CLASS.get(type(value))):
        return value
    items = ((name, to_stored(getattr(value, name))) for name in struct.__struct_fields__)
    return struct(**{name: item for name, item in items if (struct, name) not in _OPTIONAL_FIELDS or item})


def from_stored(value: Any) -> Any:
    """Return `value` with each struct in it replaced by its part of a model. Raises HarkletError if one is invalid."""
    if isinstance(value, tuple):
        return tuple(map(from_stored, value))
    if not (cls := _CLASS_BY_STRUCT.get(type(value))):
        return value
    items = msgspec.structs.asdict(value).items()
    return cls(**{name: from_stored(item) for name, item in items if item is not UNSET})


def encode_json(value: Any) -> bytes:
    """Return the JSON of `value`, which is a model, a part of one, or a tuple that holds such parts."""
    return msgspec.json.encode(to_stored(value), enc_hook=_encode_custom_value)


def decode_json(content: bytes | msgspec.Raw, stored_type: Any) -> Any:
    """Return the model or the parts in the JSON `content`, whose layout is `stored_type`, such as StoredModel.

    Raises ValueError if `content` doesn't match `stored_type`, and HarkletError if a value is out of range.
    """
    return from_stored(msgspec.json.decode(content, type=stored_type, dec_hook=_decode_array))


def _encode_custom_value(value: Any) -> Any:
    """Return a subclass of str, or a NumPy array or scalar, as a built-in type."""
    return str(value) if isinstance(value, str) else value.tolist()


def _decode_array(_: type, value: Any) -> Ints:
    return np.array(value).astype(np.int64, casting="safe")
