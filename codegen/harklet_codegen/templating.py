"""Rendering of the Jinja templates in templates/, with the filters that format Python values as C."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any

import jinja2
import numpy as np
from numpy.typing import NDArray

from harklet_codegen.config import round_up
from harklet_codegen.identifiers import format_c_string
from harklet_codegen.names import encode_names
from harklet_codegen.weights import build_filter_records, group_rows
from harklet_core.encoder import INPUT_BLOCK_SIZE
from harklet_core.semantics import FIRST_TEXT

MAX_LINE_LENGTH = 120


def render_template(path: str, **context: object) -> str:
    """Return the text of the template templates/`path`.j2 for the variables in `context`.

    Raises jinja2.UndefinedError if the template uses a variable that `context` lacks.
    """
    return _get_environment().get_template(f"{path}.j2").render(context)


@cache
def _get_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("harklet_codegen"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals["first_text"] = FIRST_TEXT
    environment.filters |= {
        "c_string": format_c_string,
        "initializer": _format_initializer,
        "names_section": lambda model: np.frombuffer(encode_names(model), "<u4"),
        "padded_inputs": lambda input_count: round_up(input_count, INPUT_BLOCK_SIZE),
        "row_groups": group_rows,
        "filter_records": build_filter_records,
        "numbers": lambda array: _format_list(np.ravel(array).tolist()),
        "hex_words": lambda array: _format_list(f"{word:#010x}u" for word in array.tolist()),
        "records": lambda array: _format_list(map(_format_initializer, array.tolist()), indent=8),
        "tiles": _format_tiles,
    }
    return environment


def _format_list(items: Iterable[Any], indent: int = 4) -> str:
    """Return `items`, each followed by a comma, in lines that are indented by `indent` spaces."""
    text = " ".join(f"{item}," for item in items)
    # textwrap gives the same lines, but takes most of the time of rendering a library.
    lines = re.findall(rf"\S.{{0,{MAX_LINE_LENGTH - indent - 1}}}(?= |$)|\S+", text)
    return "\n".join(" " * indent + line for line in lines)


def _format_initializer(value: Any) -> str:
    """Return the C initializer of `value`, which is a number or a nested sequence of numbers."""
    if isinstance(value, tuple | list | np.ndarray):
        return "{" + ", ".join(map(_format_initializer, value)) + "}"
    return str(value)


def _format_tiles(weights: NDArray[Any]) -> str:
    """Return one call of the KWS_TILE macro for each eight `weights`."""
    tiles = np.frombuffer((weights + 128).astype(np.uint8).tobytes(), "<u4").reshape(-1, 2).tolist()
    return _format_list((f"KWS_TILE({first:#010x}u,{second:#010x}u)" for first, second in tiles), indent=8)
