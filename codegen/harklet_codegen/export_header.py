"""Parses the C header of a loadable export, of this release or an earlier one, to find which packs it accepts.

An export is a generated C library. A loadable one accepts packs, which are vocabularies in binary, at run time.
"""

import ast
import re
from dataclasses import dataclass
from pathlib import Path

from harklet_codegen.config import get_limits
from harklet_codegen.names import format_scaled_slot_name
from harklet_core.errors import HarkletError, require
from harklet_core.word_ids import MAX_COUNTS

_ENCODER_HASH = re.compile(r'^#define (\w+)_ENCODER_HASH "([0-9a-f]{16})"', re.MULTILINE)
_ENUMERATOR = r'^ +{prefix}_{kind}_(\w+) = \d+,? /\* ("(?:[ !#-\[\]-~]|\\[0-3][0-7]{{2}})*") \*/'
_RENAMED_MACROS = {"HAS_WEAKEST": "HAS_WORST_WORD_WEIGHT", "HAS_MEANINGS": "HAS_SEMANTICS"}
"""The current name of each macro that has another name in the exports of commit a6195bc."""


@dataclass(frozen=True)
class ExportHeader:
    """The constants of a loadable export.

    encoder_hash: 16 hexadecimal digits, which a pack must match.
    macros: the integer macros, by name without the prefix.
    limits: those macros that bound a pack, by the names of `config.LIMIT_MAXIMA`.
    names: for each kind, such as "word" or "intent", the name of each ID.
    validates_ids: whether the export's `kws_load` checks a pack's names section.
    """

    encoder_hash: str
    macros: dict[str, int]
    limits: dict[str, int]
    names: dict[str, tuple[str, ...]]
    validates_ids: bool


def read_export_header(export_directory: str | Path) -> ExportHeader:
    """Return the header of the export in `export_directory`. Raises HarkletError unless it is a loadable export."""
    try:
        texts = [path.read_text("utf-8", "replace") for path in sorted(Path(export_directory).glob("src/*.h"))]
    except OSError as error:
        raise HarkletError(f"can't read {error.filename}: {error.strerror}") from error
    matches = [match for text in texts if (match := _ENCODER_HASH.search(text))]
    require(len(matches) == 1, f"{export_directory} is not the output directory of one `harklet export`")
    text, (prefix, encoder_hash) = matches[0].string, matches[0].groups()
    definitions = re.findall(rf"^#define {prefix}_(\w+) (\d+)\b", text, re.MULTILINE)
    macros = {_RENAMED_MACROS.get(name, name): int(value) for name, value in definitions}
    require(macros.get("LOADABLE"), f"the export in {export_directory} takes no packs: export it with --loadable")
    scales = dict(re.findall(rf"^ +{prefix}_SCALE_(\w+) = (\d+)", text, re.MULTILINE))

    def parse_names(kind: str) -> tuple[str, ...]:
        enumerators = re.findall(_ENUMERATOR.format(prefix=prefix, kind=kind.upper()), text, re.MULTILINE)
        return tuple(
            format_scaled_slot_name(
                ast.literal_eval(f"b{literal}").decode(errors="replace"),
                int(scales.get(identifier, 1)) if kind == "slot" else 1,
            )
            for identifier, literal in enumerators
        )

    names = {kind: parse_names(kind) for kind in MAX_COUNTS}
    return ExportHeader(
        encoder_hash, macros, get_limits(macros), names, validates_ids=f"{prefix}_PACK_OTHER_NUMBERS" in text
    )
