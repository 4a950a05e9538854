"""The names section of a pack, which lets firmware check that the pack preserves the IDs that it was compiled with.

A pack is a vocabulary in binary, which the firmware loads at run time. The section is a uint32 count for each of
SECTION_KINDS, a uint32 byte offset for each name, and the zero-terminated names. The conflict rules here mirror those
of the firmware's pack/names.c. VACANT is the name of an unused ID.
"""

import struct
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice

from harklet_core.model import VACANT, Model
from harklet_core.word_ids import Names, get_names

SECTION_KINDS = ("tag", "intent", "slot", "value")
"""The kinds of name in the section, in order. Words have their labels in the vocabulary."""


def format_scaled_slot_name(slot: str, scale: int) -> str:
    """Return the name by which `slot` is compared. It includes `scale`, unless that is 1.

    So a pack that changes the unit of a slot's values conflicts with the firmware.
    """
    return slot if scale == 1 else f"{slot} (scale {scale})"


def encode_names(model: Model) -> bytes:
    """Return the content of the names section of `model`, a multiple of 4 bytes. It is empty except for phrases."""
    if model.task != "phrases":
        return b""
    names = get_names(model)
    if semantics := model.meanings:
        names["slot"] = tuple(
            format_scaled_slot_name(slot, semantics.get_scale(index)) for index, slot in enumerate(semantics.slots)
        )
    counts = [len(names[kind]) for kind in SECTION_KINDS]
    strings = [name.encode() + b"\0" for kind in SECTION_KINDS for name in names[kind]]
    *offsets, size = accumulate(map(len, strings), initial=4 * (len(counts) + len(strings)))
    return struct.pack(f"<{len(counts) + len(offsets)}I", *counts, *offsets) + b"".join(strings) + bytes(-size % 4)


def decode_names(content: bytes) -> dict[str, tuple[str, ...]]:
    """Return the names in the `content` of a names section. Raises ValueError or struct.error if it is malformed."""
    if not content:
        return {}
    counts = struct.unpack_from(f"<{len(SECTION_KINDS)}I", content)
    offsets = struct.unpack_from(f"<{sum(counts)}I", content, 4 * len(counts))
    names = (decode_string(content, offset) for offset in offsets)
    return {kind: tuple(islice(names, count)) for kind, count in zip(SECTION_KINDS, counts, strict=True)}


def decode_string(content: bytes, offset: int) -> str:
    """Return the zero-terminated UTF-8 string at `offset` of `content`. Raises ValueError if there is none."""
    return content[offset : content.index(0, offset)].decode(errors="replace")


def find_id_conflicts(built_in: Names, pack_names: Names) -> list[str]:
    """Return a description of each name in `pack_names` that changes an ID of the firmware's `built_in` names.

    If no word of the pack is a built-in one, the pack is another menu or language, and its words have no conflicts.
    """
    return [
        conflict
        for kind in ("intent", "slot", "value", "tag", "word")
        if kind != "word" or not is_separate_vocabulary(built_in[kind], pack_names[kind])
        for conflict in _find_conflicts(kind, built_in[kind], pack_names.get(kind, ()))
    ]


def is_separate_vocabulary(built_in_words: Sequence[str], pack_words: Sequence[str]) -> bool:
    """Return whether `pack_words` include none of the `built_in_words`."""
    return set(built_in_words) & set(pack_words) <= {VACANT}


def _find_conflicts(kind: str, built_in: Sequence[str], pack_names: Sequence[str]) -> Iterator[str]:
    built_in_ids = {name: name_id for name_id, name in enumerate(built_in)}
    for name_id, name in enumerate(pack_names):
        expected = built_in[name_id] if name_id < len(built_in) else VACANT
        if name in (VACANT, expected):
            continue
        if name in built_in_ids:
            yield f"{kind} {name!r} has ID {name_id} in the pack and {built_in_ids[name]} in the firmware"
        elif expected:
            yield f"{kind} ID {name_id} is {name!r} in the pack and {expected!r} in the firmware"
