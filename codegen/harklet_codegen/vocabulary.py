"""Serializes a model's Gaussians, graph, labels and thresholds in the layout of the firmware's include/vocabulary.h.

`model.head` is the set of GMMs, and a chain is the left-to-right HMM of one pronunciation. The gate is the wake-word
detector before a phrase. A record is a backtrace entry of the beam search, and a step is one output of the encoder.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from harklet_codegen.amalgamation import read_firmware_file
from harklet_codegen.config import round_up
from harklet_codegen.weights import compute_row_constants
from harklet_core.affine import Affine
from harklet_core.decision import DecisionKind
from harklet_core.encoder import INPUT_BLOCK_SIZE
from harklet_core.graph import Chain
from harklet_core.model import Model

HISTOGRAM_BITS = 5
"""Histogram pruning divides the beam into at most 2**HISTOGRAM_BITS bins, whose width is a power of two."""


@dataclass(frozen=True, eq=False)
class VocabularyArray:
    """One array of a vocabulary block. `items` has the memory layout of an array of `c_type`."""

    c_type: str
    items: NDArray[Any]


@dataclass(frozen=True, eq=False)
class VocabularyBlock:
    """A vocabulary, in the order in which it is stored.

    `header` has the fields of kws_vocabulary_t, `parts` the arrays that are not empty, and `labels` each word in UTF-8
    without its terminating zero. `offsets` has each part's distance in bytes from the start of the header.
    """

    header: dict[str, int]
    parts: dict[str, VocabularyArray]
    labels: list[bytes]
    offsets: dict[str, int]

    def to_bytes(self) -> bytes:
        """Return the block as the engine reads it, in little-endian byte order."""
        layout = parse_struct_layout("kws_vocabulary_t")
        header = np.array(tuple(self.header[name] for name in layout.names or ()), layout)
        arrays = (header, *(part.items for part in self.parts.values()))
        return b"".join([*(array.tobytes() for array in arrays), *(label + b"\0" for label in self.labels)])


@cache
def parse_struct_layout(c_type: str) -> np.dtype[Any]:
    """Return the little-endian dtype of `c_type`, a structure of integers in vocabulary.h, with the C's field names."""
    match = re.search(rf"\{{([^{{}}]*)\}} {c_type};", read_firmware_file("vocabulary.h"))
    assert match, f"vocabulary.h does not define {c_type}"
    fields = re.findall(r"^ +(u?)int(\d+)_t (\w+);", match[1], re.MULTILINE)
    return np.dtype([(name, f"<{unsigned or 'i'}{int(bits) // 8}") for unsigned, bits, name in fields])


def get_row_layout(feature_count: int) -> np.dtype[Any]:
    """Return the dtype of kws_row_t for Gaussians over `feature_count` features."""
    return np.dtype([("constant", "<i4"), ("weights", "u1", round_up(feature_count, INPUT_BLOCK_SIZE))])


def build_vocabulary(model: Model) -> VocabularyBlock:
    """Return the vocabulary block of `model`."""
    parts = _build_parts(model)
    labels = [word.encode() for word in model.words]
    layout = parse_struct_layout("kws_vocabulary_t")
    sizes = [layout.itemsize, *(part.items.nbytes for part in parts.values()), *(len(label) + 1 for label in labels)]
    offsets = np.cumsum(sizes).tolist()
    parts["entries"].items["label"] = offsets[len(parts) : -1]
    part_offsets = dict(zip(parts, offsets, strict=False))
    if model.gate:
        parts["gate"].items["states"] = part_offsets["gate_states"]
        parts["gate"].items["chains"] = part_offsets["gate_chains"]
    fields = _collect_header_fields(model) | part_offsets
    return VocabularyBlock({name: fields.get(name, 0) for name in layout.names or ()}, parts, labels, part_offsets)


def _build_parts(model: Model) -> dict[str, VocabularyArray]:
    """Return the non-empty arrays of `model`, with all offsets 0. They are ordered by alignment to avoid padding."""
    head, graph, gate = model.head, model.graph, model.gate
    actions = model.meanings.chain_actions + model.meanings.tag_actions if model.meanings else ()
    action_rows = [(action.value, action.intent, action.slot, action.is_additive) for action in actions]
    gate_rows = [(len(gate.chains), gate.first_mixture, gate.ceiling, gate.scale_q8, 0, 0)] if gate else []
    arc_rows = [(arc.source, arc.target, arc.weight, arc.tag) for arc in graph.epsilon_arcs]
    parts = {
        "entries": _build_struct_array("kws_entry_t", [(threshold, 0) for threshold in model.decision.thresholds]),
        "actions": _build_struct_array("kws_action_t", action_rows),
        "gate": _build_struct_array("kws_gate_t", gate_rows),
        "linear_rows": _build_row_array(head.linear),
        **({"quadratic_rows": _build_row_array(head.quadratic)} if head.quadratic else {}),
        "mixture_starts": VocabularyArray("uint16_t", np.cumsum([0, *head.sizes]).astype("<u2")),
        "states": _build_state_array(graph.chains),
        "chains": _build_chain_array(graph.chains),
        "gate_states": _build_state_array(gate.chains if gate else ()),
        "gate_chains": _build_chain_array(gate.chains if gate else ()),
        "arcs": _build_struct_array("kws_arc_t", arc_rows),
    }
    return {name: part for name, part in parts.items() if len(part.items)}


def _collect_header_fields(model: Model) -> dict[str, int]:
    """Return the counts and settings of kws_vocabulary_t that apply to `model`, by field name."""
    graph, decision, beam = model.graph, model.decision, model.decision.beam
    hangovers = decision.get_hangovers(model.front_end.hop_ms)
    short_timeout, long_timeout = decision.get_wait_steps(model.encoder.step_ms)
    fields = {
        "decision": get_args(DecisionKind).index(decision.kind),
        "cohort": int(model.head.cohort),
        "word_count": len(model.words),
        "mixture_count": len(model.head),
        "state_count": len(graph.states),
        "chain_count": len(graph.chains),
        "node_count": graph.node_count,
        "arc_count": len(graph.epsilon_arcs),
        "max_steps": decision.max_steps,
        "short_timeout": short_timeout,
        "long_timeout": long_timeout,
        "join_steps": model.join_steps,
        "active_steps_only": int(decision.active_steps_only),
        "skips_frames": int(decision.skips_frames),
        "competitor_weight_q8": decision.competitor_weight_q8,
        "flush_frames": model.flush_frames,
        "scale_q8": decision.scale_q8,
        "ceiling_q5": model.head.ceiling,
        "beam_q5": decision.pruning_threshold,
        "hangover": hangovers.clean_limit,
        "hangover_in_noise": hangovers.noisy_limit,
        "hangover_onset_increment": hangovers.onset_increment,
        "hangover_run_increment": hangovers.run_increment,
    }
    if beam:
        fields |= {
            "beam_q5": beam.width,
            "bin_shift": (beam.width - 1).bit_length() - HISTOGRAM_BITS,
            "max_active_states": beam.max_active_states,
            "record_count": beam.max_records,
            "worst_word_weight": decision.worst_word_weight,
        }
    return fields


def _build_struct_array(c_type: str, rows: list[Any]) -> VocabularyArray:
    return VocabularyArray(c_type, np.array(rows, parse_struct_layout(c_type)))


def _build_state_array(chains: Sequence[Chain]) -> VocabularyArray:
    rows = [(state.mixture, state.self_loop, state.forward, state.skip) for chain in chains for state in chain.states]
    return _build_struct_array("kws_state_t", rows)


def _build_chain_array(chains: Sequence[Chain]) -> VocabularyArray:
    rows = [
        (c.source, c.target, len(c.states), c.word, c.weight, c.leading_silence, c.trailing_silence) for c in chains
    ]
    return _build_struct_array("kws_chain_t", rows)


def _build_row_array(affine: Affine) -> VocabularyArray:
    weights = np.pad(affine.weights, ((0, 0), (0, -affine.input_count % INPUT_BLOCK_SIZE))) + 128
    rows = np.rec.fromarrays([compute_row_constants(affine), weights], get_row_layout(affine.input_count))
    return VocabularyArray("kws_row_t", rows)
