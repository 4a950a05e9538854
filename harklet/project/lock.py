"""harklet.lock, which pins a project's encoder and the ID of each of its names."""

from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from harklet.project.document import TomlDocument, format_key_name, format_string
from harklet_core.model import Model
from harklet_core.word_ids import MAX_COUNTS, apply_numbers, get_names
from harklet_trainer.options import Size

LOCK_FILE_NAME = "harklet.lock"
HEADER = """\
# Written by `harklet make`. Commit this file: it keeps the firmware's constants and the packs compatible.
# A name that the project no longer uses remains here, so that no other name gets its ID."""
KINDS = ("language", "intent", "slot", "value", "tag", "word")
"""The kinds of name that have IDs. The file has a table for each, named in the plural."""

IdTable = dict[str, Annotated[int, Meta(ge=0, le=max(MAX_COUNTS.values()))]]


class LockedEncoder(Struct, forbid_unknown_fields=True, frozen=True):
    """The encoder of every model. `hash` is None if training fine-tunes it."""

    size: Size
    sample_rate: Literal[8000, 16000]
    hash: str | None = None

    def __str__(self) -> str:
        return f"{self.size} at {self.sample_rate} Hz ({self.hash or 'fine-tuned'})"


class Lock(Struct, forbid_unknown_fields=True, frozen=True):
    """The content of harklet.lock. All languages use the same IDs."""

    version: Literal[1]
    encoder: LockedEncoder | None = None
    languages: IdTable = {}
    intents: IdTable = {}
    slots: IdTable = {}
    values: IdTable = {}
    tags: IdTable = {}
    words: IdTable = {}

    def get_ids(self, kind: str) -> dict[str, int]:
        """Return the ID of each name of `kind`, which is one of KINDS."""
        ids: dict[str, int] = getattr(self, f"{kind}s")
        return ids

    def with_names(self, kind: str, names: Iterable[str]) -> Lock:
        """Return a copy in which each new one of `names` has the lowest unused ID of `kind`."""
        ids = self.get_ids(kind)
        used_ids = set(ids.values())
        new_names = (name for name in dict.fromkeys(names) if name and name not in ids)
        unused_ids = (name_id for name_id in count() if name_id not in used_ids)
        return msgspec.structs.replace(self, **{f"{kind}s": ids | dict(zip(new_names, unused_ids, strict=False))})

    def apply_ids(self, model: Model) -> Model:
        """Return a copy of `model` with these IDs, which must include all its names."""
        names = get_names(model)
        return apply_numbers(model, {kind: {n: self.get_ids(kind)[n] for n in names[kind] if n} for kind in names})

    def render_file(self) -> bytes:
        """Return the content of the file."""
        lines = [HEADER, f"version = {self.version}"]
        if encoder := self.encoder:
            lines += ["", "[encoder]", f"size = {format_string(encoder.size)}", f"sample_rate = {encoder.sample_rate}"]
            lines += [f"hash = {format_string(encoder.hash)}"] if encoder.hash else []
        for kind in filter(self.get_ids, KINDS):
            entries = sorted(self.get_ids(kind).items(), key=lambda entry: entry[1])
            lines += ["", f"[{kind}s]", *(f"{format_key_name(name)} = {name_id}" for name, name_id in entries)]
        return "\n".join([*lines, ""]).encode()


def read_lock(path: Path) -> Lock:
    """Return the lock in the file `path`, or an empty one if it doesn't exist. Raises HarkletError if it is invalid."""
    if not path.exists():
        return Lock(version=1)
    document = TomlDocument(path)
    lock = document.convert_to(Lock)
    for kind in KINDS:
        names_by_id: dict[int, str] = {}
        for name, name_id in lock.get_ids(kind).items():
            other = names_by_id.setdefault(name_id, name)
            hint = "Delete the line of the one that no released firmware has, and run `harklet make`"
            document.require(other == name, (f"{kind}s", name), f"'{other}' has the ID {name_id} too. {hint}")
    return lock
