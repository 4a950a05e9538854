"""A TOML file whose errors name the line, the key and the valid values."""

import json
import re
import tomllib
from bisect import bisect_left
from collections.abc import Collection, Generator
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, NoReturn, Union, get_args, get_origin

import msgspec

from harklet_core.errors import HarkletError
from harklet_core.files import read_text
from harklet_core.formatting import format_truncated_list

type Key = tuple[str | int, ...]
"""The path to a value: the names of tables and keys, and the indices in arrays."""

MAX_BYTES = 256 << 10
MAX_LISTED_NAMES = 20
MAX_STRING_LINES = 100
_CLOSING_BRACKETS = ("", "]", "}", "]}", "}]", "}}", "]}}")
_SYNTAX_HINTS = {
    r"[“”„‘’]": 'Use straight quotes: "',  # noqa: RUF001
    r"[\xa0\u200b\u3000]": "Replace the special space by an ordinary one",
    r"^```": "Delete this line, which is Markdown",
    r"^(<{7}|={7}|>{7})": "Resolve the merge conflict",
    r'"[^"]*\\': "Write paths with /",
    r"[^\x00-\x7f].*=": "Put a key that is not ASCII in double quotes",
    r"""^[^#="']*:""": "Write key = value",
    r"""=\s*[^\s"'\[{\d]""": "Put a text in double quotes",
    r"=\s*\d+(,\d|\s*%)": "Write a number as in 0.9",
    r"""^\s*["']""": "Is a comma missing before it?",
}
"""A pattern of the line that has a syntax error, and the likely correction."""
_TYPE_NAMES = {"string": "a text in quotes", "integer": "an integer", "number": "a number", "boolean": "true or false"}


class TomlDocument:
    """The TOML file at `path`. Raises HarkletError if it is not valid TOML, or is larger than MAX_BYTES."""

    def __init__(self, path: Path) -> None:
        self.path = path
        text = read_text(path, MAX_BYTES)
        self._lines = text.split("\n")
        try:
            self._data = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise HarkletError(self._describe_syntax_error(error)) from None
        except RecursionError, ValueError:
            raise HarkletError(f"{path} has values that are nested too deeply, or a number that is too long") from None

    def convert_to[Value](self, value_type: type[Value]) -> Value:
        """Return the content as the msgspec Struct `value_type`. Raises HarkletError for an invalid key or value."""
        self._validate_value(self._data, value_type, ())
        return msgspec.convert(self._data, value_type)

    def format_location(self, key: Key) -> str:
        """Return the file, the line and the name of `key`, as in "harklet.toml, line 7, slots.speed"."""
        while key and not _has_key(self._data, key):
            key = key[:-1]
        if not key:
            return str(self.path)
        line_index = bisect_left(range(len(self._lines)), True, key=lambda index: self._is_defined_by(key, index))
        return f"{self.path}, line {line_index + 1}, {format_key(key)}"

    def fail(self, key: Key, message: str) -> NoReturn:
        """Raise HarkletError with the location of `key` and `message`."""
        raise HarkletError(f"{self.format_location(key)}: {message}")

    def require(self, condition: object, key: Key, message: str) -> None:
        """Raise HarkletError with the location of `key` and `message`, unless `condition` is true."""
        if not condition:
            self.fail(key, message)

    def require_name(self, name: str, valid_names: Collection[str], key: Key, noun: str) -> None:
        """Raise HarkletError at `key` unless `name` is one of `valid_names`. `noun` is the kind of name."""
        if name not in valid_names:
            self.fail(key, describe_unknown_name(name, valid_names, noun))

    @contextmanager
    def locate_errors(self, key: Key) -> Generator[None]:
        """Return a context that adds the location of `key` to any HarkletError that has no location in this file."""
        try:
            yield
        except HarkletError as error:
            if str(error).startswith(str(self.path)):
                raise
            raise HarkletError(f"{self.format_location(key)}: {error}") from None

    def _is_defined_by(self, key: Key, line_index: int) -> bool:
        """Return whether the lines up to `line_index` define `key`.

        tomllib keeps no positions, so this parses that prefix, with any open brackets closed.
        """
        for end in range(line_index + 1, line_index + MAX_STRING_LINES):  # A prefix may end within a string.
            for brackets in _CLOSING_BRACKETS:
                with suppress(tomllib.TOMLDecodeError):
                    return _has_key(tomllib.loads("\n".join([*self._lines[:end], brackets])), key)
        return True

    def _describe_syntax_error(self, error: tomllib.TOMLDecodeError) -> str:
        line = self._lines[error.lineno - 1]
        if error.msg.startswith("Cannot "):
            hint = "A key or a table may be defined only once"
        else:
            hint = next((hint for pattern, hint in _SYNTAX_HINTS.items() if re.search(pattern, line[:200])), "")
        return f"{self.path}, line {error.lineno}: not valid TOML: {error.msg} in `{line.strip()[:60]}`. {hint}".strip()

    def _validate_value(self, value: object, annotation: Any, key: Key) -> None:
        """Raise HarkletError at the innermost key of `value` that doesn't match `annotation`."""
        for member in _list_union_members(annotation):
            if isinstance(value, dict) and isinstance(member, type) and issubclass(member, msgspec.Struct):
                self._validate_table(value, member, key)
            elif isinstance(value, dict | list) and get_origin(member) is type(value):
                for name, item in value.items() if isinstance(value, dict) else enumerate(value):
                    self._validate_value(item, get_args(member)[-1], (*key, name))
        try:
            msgspec.convert(value, annotation)
        except msgspec.ValidationError:
            actual = "a table" if isinstance(value, dict) else json.dumps(value, ensure_ascii=False, default=str)[:60]
            self.fail(key, f"must be {_describe_schema(msgspec.json.schema(annotation))}, got {actual}")

    def _validate_table(self, table: dict[str, object], struct: type[msgspec.Struct], key: Key) -> None:
        fields = {field.encode_name: field for field in msgspec.structs.fields(struct)}
        for name, value in table.items():
            self.require_name(name, fields, (*key, name), "key")
            self._validate_value(value, fields[name].type, (*key, name))
        for name, field in fields.items():
            self.require(name in table or not field.required, key, f"the key '{name}' is missing")


def format_key(key: Key) -> str:
    """Return `key` as TOML writes it, with array indices in brackets: languages.en.reject[0]."""
    parts = (f"[{part}]" if isinstance(part, int) else f".{format_key_name(part)}" for part in key)
    return "".join(parts).removeprefix(".")


def format_key_name(name: str) -> str:
    """Return `name` as a TOML key, which is quoted unless it is a bare key."""
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else format_string(name)


def format_string(text: str) -> str:
    """Return `text` as a TOML string."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")


def describe_unknown_name(name: str, valid_names: Collection[str], noun: str) -> str:
    """Return a message that `name` is no `noun`, with the most similar of `valid_names` and a list of them."""
    matches = get_close_matches(name[:100].lower(), valid_names, 1)
    suggestion = f" Did you mean '{matches[0]}'?" if matches else ""
    listed = f"Valid: {format_truncated_list(valid_names, MAX_LISTED_NAMES)}" if valid_names else "None is defined"
    return f"there is no {noun} '{name[:60]}'.{suggestion} {listed}"


def _has_key(data: Any, key: Key) -> bool:
    try:
        for part in key:
            if not isinstance(data, dict | list):
                return False
            data = data[part]  # type: ignore[index]
    except LookupError, TypeError:
        return False
    return True


def _list_union_members(annotation: Any) -> list[Any]:
    """Return the types that `annotation` allows, other than None, without their constraints."""
    if get_origin(annotation) is Annotated:
        return _list_union_members(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [member for argument in get_args(annotation) for member in _list_union_members(argument)]
    return [] if annotation is NoneType else [annotation]


def _describe_schema(schema: dict[str, Any]) -> str:
    """Return the values that the JSON Schema `schema` allows, in words."""
    if "anyOf" in schema:
        return ", or ".join(_describe_schema(option) for option in schema["anyOf"] if option.get("type") != "null")
    if "enum" in schema:
        return f"one of {', '.join(json.dumps(value) for value in schema['enum'] if value is not None)}"
    if schema.get("type") == "array":
        minimum = "a non-empty list" if schema.get("minItems") else "a list"
        return f"{minimum} in which each item is {_describe_schema(schema['items'])}"
    description = _TYPE_NAMES.get(schema.get("type", ""), "a table")
    if "maximum" in schema:
        return f"{description} from {schema['minimum']:,} to {schema['maximum']:,}"
    return f"{description}, of 1 to {schema['maxLength']:,} characters" if "maxLength" in schema else description
