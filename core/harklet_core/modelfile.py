"""Loading, saving and hashing models. The file is JSON with a version and a checksum: see docs/model-file.md."""

import codecs
import dataclasses
import hashlib
import os
import re
from importlib import resources
from pathlib import Path
from typing import cast

import msgspec

from harklet_core.encoder import Encoder
from harklet_core.errors import HarkletError, require
from harklet_core.files import check_replaceable, write_atomically
from harklet_core.model import Model
from harklet_core.schema import StoredModel, decode_json, encode_json
lazy from harklet_core.migration import StoredModelV1

FORMAT = "harklet-model"
VERSION = 2
MAX_BYTES = 32 << 20
READY_MODEL_NAME = "ready"
_SIGNATURE = f'"format":"{FORMAT}"'.encode()
_SERIALIZED_FILE = re.compile(rb'\{%b,"version":\d+,"sha256":"(\w+)","model":(.*)\}\s*' % _SIGNATURE)


class _Envelope(msgspec.Struct):
    """The top-level object of the file. `sha256` is the checksum of the bytes of `model`."""

    format: str
    version: int
    sha256: str = ""
    model: msgspec.Raw = msgspec.Raw()


def compute_hash(part: Model | Encoder) -> str:
    """Return 16 hex digits that identify what `part` computes.

    A model's hash excludes its `notes`, and an encoder's hash excludes its microphone array.
    """
    content = encode_json(dataclasses.replace(part, notes={}) if isinstance(part, Model) else part.with_array(None))
    return hashlib.sha256(content).hexdigest()[:16]


def serialize_model(model: Model) -> bytes:
    """Return the content of the file of `model`. Raises HarkletError if it has a microphone array."""
    require(not model.front_end.array, "a model file stores no microphones: save `model.with_array(None)`")
    body = encode_json(model)
    return msgspec.json.encode(_Envelope(FORMAT, VERSION, hashlib.sha256(body).hexdigest(), msgspec.Raw(body))) + b"\n"


def parse_model(content: bytes) -> Model:
    """Return the model in a file's `content`. Raises HarkletError if it is damaged, too new or not a model."""
    content = content.removeprefix(codecs.BOM_UTF8)
    require(_SIGNATURE in content[:64], "it is not a Harklet model")
    try:
        envelope = msgspec.json.decode(content, type=_Envelope)
        require(
            envelope.version <= VERSION,
            f"its format, version {envelope.version}, needs a newer Harklet: this one reads versions 1 to {VERSION}",
        )
        is_intact = envelope.version >= 1 and hashlib.sha256(envelope.model).hexdigest() == envelope.sha256
        require(is_intact, "it is damaged (the checksum is wrong)")
        if envelope.version == 1:
            return cast(StoredModelV1, decode_json(envelope.model, StoredModelV1)).to_model()
        return cast(Model, decode_json(envelope.model, StoredModel))
    except (TypeError, ValueError, RecursionError) as error:
        raise HarkletError(f"it is damaged ({error})") from error


def load_model(path: str | os.PathLike[str]) -> Model:
    """Return the model in the file `path`. The path "ready" gives the bundled model, unless a file has that name.

    Raises HarkletError if the file is unreadable, damaged, of a newer version or not a model.
    """
    if os.fspath(path) == READY_MODEL_NAME and not Path(path).is_file():
        return load_ready_model()
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        require(len(content) <= MAX_BYTES, f"a model is at most {MAX_BYTES >> 20} MB, and this file is larger")
        return parse_model(content)
    except (OSError, HarkletError) as error:
        raise HarkletError(f"can't load {path}: {getattr(error, 'strerror', error)}") from error


def load_ready_model() -> Model:
    """Return the bundled model of eight English words: down, go, left, no, right, stop, up and yes."""
    return parse_model((resources.files("harklet_core") / "assets" / "commands.harklet").read_bytes())


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    """Write `model` to the file `path`, atomically.

    Raises HarkletError if `path` is not writable, or holds anything but an unedited model or an empty file. It also
    does if the file would exceed MAX_BYTES, since `load_model` would reject it.
    """
    check_destination(path)
    content = serialize_model(model)
    require(
        len(content) <= MAX_BYTES,
        f"can't save {path}: a model is at most {MAX_BYTES:,} bytes, and this one has {len(content):,}",
    )
    write_atomically(Path(path), content)


def check_destination(path: str | os.PathLike[str]) -> None:
    """Raise the HarkletError that `save_model` would raise for `path`. Call it before a long computation."""
    check_replaceable([Path(path)], lambda _, content: not content or _is_unedited_model(content))


def _is_unedited_model(content: bytes) -> bool:
    match = _SERIALIZED_FILE.fullmatch(content.removeprefix(codecs.BOM_UTF8))
    return match is not None and hashlib.sha256(match[2]).hexdigest().encode() == match[1]
