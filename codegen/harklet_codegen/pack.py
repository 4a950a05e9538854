"""The pack: a model's vocabulary in binary, which a loadable engine uses without a copy. See docs/packs.md.

A loadable engine is a build of the recognizer's C that has `kws_load`. A vocabulary holds the GMMs (`model.head`), the
chains (one left-to-right HMM per pronunciation), the labels, the thresholds, and any gate (the wake-word detector
before a phrase).
"""

import struct
import zlib
from dataclasses import dataclass, replace
from itertools import islice, starmap
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from harklet_codegen.names import decode_names, decode_string, encode_names
from harklet_codegen.vocabulary import build_vocabulary, get_row_layout, parse_struct_layout
from harklet_core.affine import Affine
from harklet_core.encoder import Encoder
from harklet_core.errors import HarkletError, require
from harklet_core.graph import Chain, Graph, State
from harklet_core.model import Model
from harklet_core.modelfile import compute_hash

MAGIC, VERSION = b"HKLP", 1
VOCABULARY_SECTION, NAMES_SECTION, FIRST_OPTIONAL_SECTION = 1, 2, 256
"""The kinds of section. The vocabulary comes first."""
PACK_HEADER = struct.Struct("<4s4I")
"""The magic, the format version, the pack's size in bytes, and the high and low words of the encoder's hash."""
SECTION_HEADER = struct.Struct("<2I")
"""The section's kind, and the size of its content in bytes."""
CHECKSUM = struct.Struct("<I")
"""The CRC-32 of all bytes before it, at the end of the pack."""
_DECISION_FEATURES = ("HAS_SPOTTING", "HAS_UTTERANCES", "HAS_PHRASES")
"""The macro that each value of the vocabulary's `decision` field requires."""
_FIELD_FEATURES = {
    "quadratic_rows": "HAS_VARIANCES",
    "cohort": "HAS_COHORT",
    "worst_word_weight": "HAS_WORST_WORD_WEIGHT",
    "actions": "HAS_SEMANTICS",
    "gate": "HAS_GATE",
}
"""The macro that each field of kws_vocabulary_t requires if it is not 0."""


@dataclass(frozen=True)
class PackSummary:
    """What a pack requires of an engine.

    encoder_hash: 16 hexadecimal digits, which the engine's encoder must match.
    features: the macros that must be 1, without their prefix.
    limits: the minimum value of each limit in `config.LIMIT_MAXIMA`.
    names: for each kind, the name of each ID. Unless the pack `has_names_section`, the only kind is "word".
    """

    encoder_hash: str
    features: tuple[str, ...]
    limits: dict[str, int]
    names: dict[str, tuple[str, ...]]
    has_names_section: bool


def pack(model: Model, *, check_numbers: bool = True) -> bytes:
    """Return the vocabulary of `model` as bytes, for `kws_load` in a loadable export that has the same encoder.

    With `check_numbers`, the firmware rejects the pack if it changes the ID of a built-in word, tag, intent, slot or
    value. Turn that off only for a pack whose events the firmware never compares with its constants.
    """
    names = [(NAMES_SECTION, encode_names(model))] if check_numbers else []
    return assemble_pack(model.encoder, [(VOCABULARY_SECTION, build_vocabulary(model).to_bytes()), *names])


def parse_pack(content: bytes) -> PackSummary:
    """Return the summary of the pack that `content` starts with. Raises HarkletError if it is not an intact pack."""
    require(
        len(content) >= PACK_HEADER.size and content.startswith(MAGIC),
        f"the file is not a pack: it must start with {MAGIC!r} and a complete header",
    )
    _, version, size, hash_high, hash_low = PACK_HEADER.unpack_from(content)
    require(version <= VERSION, f"the pack has format version {version}, and this Harklet reads up to {VERSION}")
    require(size <= len(content), f"the pack is truncated: it has {len(content):,} of its {size:,} bytes")
    end = max(size - CHECKSUM.size, 0)
    require(content[end:size] == CHECKSUM.pack(zlib.crc32(content[:end])), "the pack is damaged: its checksum is wrong")
    try:
        return _summarize_sections(f"{hash_high:08x}{hash_low:08x}", _split_sections(content[PACK_HEADER.size : end]))
    except (ValueError, LookupError, struct.error) as error:
        raise HarkletError(f"the pack is damaged: a count or an offset is out of range ({error})") from error


def _split_sections(body: bytes) -> dict[int, bytes]:
    """Return the content of each section in `body` by kind. Raises HarkletError for an unknown mandatory kind."""
    sections, offset = {}, 0
    while offset < len(body):
        kind, size = SECTION_HEADER.unpack_from(body, offset)
        is_readable = kind in (VOCABULARY_SECTION, NAMES_SECTION) or kind >= FIRST_OPTIONAL_SECTION
        require(is_readable, f"the pack has a section of kind {kind}, which needs a newer Harklet")
        offset += SECTION_HEADER.size + size
        sections[kind] = body[offset - size : offset]
    return sections


def _summarize_sections(encoder_hash: str, sections: dict[int, bytes]) -> PackSummary:
    block = sections[VOCABULARY_SECTION]

    def read_array(c_type: str, count: int, offset: int) -> NDArray[Any]:
        return np.frombuffer(block, parse_struct_layout(c_type), count, offset)

    (record,) = read_array("kws_vocabulary_t", 1, 0)
    header = dict(zip(record.dtype.names, record.tolist(), strict=True))
    tag_count = int(read_array("kws_arc_t", header["arc_count"], header["arcs"])["tag"].max(initial=-1)) + 1
    action_count = header["chain_count"] + tag_count if header["actions"] else 0
    gates = read_array("kws_gate_t", bool(header["gate"]), header["gate"])
    gate_chains = [read_array("kws_chain_t", gate["chain_count"], gate["chains"]) for gate in gates]
    limits = {
        "words": header["word_count"],
        "states": header["state_count"],
        "mixtures": header["mixture_count"],
        "chains": header["chain_count"],
        "nodes": header["node_count"],
        "records": header["record_count"],
        "tags": tag_count,
        "slots": int(read_array("kws_action_t", action_count, header["actions"])["slot"].max(initial=-1)) + 1,
        "gate_states": sum(int(chains["length"].sum()) for chains in gate_chains),
        "stored_steps": header["max_steps"],
    }
    optional_features = (feature for field, feature in _FIELD_FEATURES.items() if header[field])
    features = _DECISION_FEATURES[header["decision"]], *optional_features
    entries = read_array("kws_entry_t", header["word_count"], header["entries"])
    names = {"word": tuple(decode_string(block, offset) for offset in entries["label"].tolist())}
    return PackSummary(
        encoder_hash,
        features,
        limits,
        names | decode_names(sections.get(NAMES_SECTION, b"")),
        NAMES_SECTION in sections,
    )


def assemble_pack(encoder: Encoder, sections: list[tuple[int, bytes]]) -> bytes:
    """Return a pack for `encoder` of the (kind, content) `sections`. Each is zero-padded to a multiple of 4 bytes."""
    padded = [(kind, content + bytes(-len(content) % 4)) for kind, content in sections]
    body = b"".join(SECTION_HEADER.pack(kind, len(content)) + content for kind, content in padded)
    size = PACK_HEADER.size + len(body) + CHECKSUM.size
    header = PACK_HEADER.pack(MAGIC, VERSION, size, *split_encoder_hash(encoder))
    return header + body + CHECKSUM.pack(zlib.crc32(header + body))


def split_encoder_hash(encoder: Encoder) -> tuple[int, int]:
    """Return the high and the low 32 bits of the hash of `encoder`."""
    return divmod(int(compute_hash(encoder), 16), 1 << 32)


def apply_enrollment_pack(model: Model, content: bytes) -> Model:
    """Return `model` with the words, GMMs, graph and thresholds of the pack `content`.

    `model` is a keyword spotter, and `content` is a pack that the engine's enrollment wrote from it, so the model's
    other settings still apply.
    """
    block = content[PACK_HEADER.size + SECTION_HEADER.size :]
    (header,) = np.frombuffer(block, parse_struct_layout("kws_vocabulary_t"), 1)

    def read_array(field: str, layout: DTypeLike, count: int) -> NDArray[Any]:
        return np.frombuffer(block, layout, count, header[field])

    entries = read_array("entries", parse_struct_layout("kws_entry_t"), header["word_count"])
    mixture_starts = read_array("mixture_starts", "<u2", header["mixture_count"] + 1).astype(np.int64)
    feature_count = model.encoder.feature_count
    rows = read_array("linear_rows", get_row_layout(feature_count), mixture_starts[-1])
    # A row's constant is 32 * (bias + rounding term) + shift, and its weights are stored with an offset of 128.
    biases, shifts = np.divmod(rows["constant"].astype(np.int64), 32)
    linear = Affine(rows["weights"][:, :feature_count].astype(np.int64) - 128, biases - (1 << shifts >> 1), shifts)
    states = starmap(State, read_array("states", parse_struct_layout("kws_state_t"), header["state_count"]).tolist())
    chain_records = read_array("chains", parse_struct_layout("kws_chain_t"), header["chain_count"]).tolist()
    chains = tuple(
        Chain(source, target, word, weight, tuple(islice(states, length)), *silence_counts)
        for source, target, length, word, weight, *silence_counts in chain_records
    )
    thresholds = tuple(entries["threshold_q5"].tolist())
    return replace(
        model,
        words=tuple(decode_string(block, offset) for offset in entries["label"]),
        head=replace(model.head, sizes=np.diff(mixture_starts), linear=linear),
        graph=Graph(chains),
        decision=replace(model.decision, thresholds=thresholds, pruning_threshold=int(header["beam_q5"])),
    )
