"""The host's check of whether an export accepts a pack, which reports the cause of each rejection.

An export is a generated C library, and a pack is a vocabulary in binary that it loads at run time. In `check_numbers`
and `--numbers`, numbers are the IDs of words, tags, intents, slots and values.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from harklet_codegen.export_header import ExportHeader, read_export_header
from harklet_codegen.names import find_id_conflicts
from harklet_codegen.pack import PackSummary, pack, parse_pack
from harklet_core.errors import require
from harklet_core.formatting import format_truncated_list
from harklet_core.model import Model

MAX_REPORTED_CONFLICTS = 3


def check_pack(content: bytes, export_directory: str | Path) -> list[str]:
    """Return the reasons why the export in `export_directory` rejects the pack `content`: none if it accepts it.

    Each names the encoder, the kind of model, the limit or the IDs that differ. Raises HarkletError if `content`
    is not an intact pack, or `export_directory` has no loadable export.
    """
    return find_mismatches(parse_pack(content), read_export_header(export_directory))


def pack_for_export(model: Model, export_directory: str | Path, *, check_numbers: bool = True) -> bytes:
    """Return a pack of `model` that the export in `export_directory` accepts, or raise HarkletError with the causes.

    If that export is too old to check IDs, they are checked here, and the pack has no names section.
    `check_numbers` is as for `pack`.
    """
    return pack_for_header(model, read_export_header(export_directory), export_directory, check_numbers=check_numbers)


def pack_for_header(model: Model, header: ExportHeader, export_directory: str | Path, *, check_numbers: bool) -> bytes:
    """Return the result of `pack_for_export`, given the `header` that was read from `export_directory`."""
    content = pack(model, check_numbers=check_numbers)
    require_no_mismatches(find_mismatches(parse_pack(content), replace(header, validates_ids=True)), export_directory)
    return pack(model, check_numbers=False) if check_numbers and not header.validates_ids else content


def require_no_mismatches(mismatches: list[str], export_directory: str | Path) -> None:
    """Raise a HarkletError that lists the `mismatches` with the export in `export_directory`, if there are any."""
    require(not mismatches, f"the pack doesn't fit the export in {export_directory}: {'; '.join(mismatches)}")


def find_exceeded_limits(required: Mapping[str, int], available: Mapping[str, int]) -> dict[str, str]:
    """Return, by name, a description of each limit in `available` that is below its count in `required`."""
    return {
        name: f"it needs {required[name]:,} {name} where the limit is {limit:,}"
        for name, limit in available.items()
        if required[name] > limit
    }


def find_mismatches(summary: PackSummary, header: ExportHeader) -> list[str]:
    """Return a message for each reason why the export with `header` rejects the pack that `summary` describes."""
    if summary.encoder_hash != header.encoder_hash:
        return [
            f"its encoder is {summary.encoder_hash}, and the export's is {header.encoder_hash} "
            "(train both with --frozen and the same --size)"
        ]
    if missing := [feature for feature in summary.features if not header.macros.get(feature)]:
        return [f"it is another kind of model, and needs an export with {' and '.join(missing)}"]
    mismatches = []
    if exceeded := find_exceeded_limits(summary.limits, header.limits):
        options = " ".join(f"--limit {name}={summary.limits[name]}" for name in exceeded)
        mismatches.append(f"{', '.join(exceeded.values())} (export with {options})")
    if summary.has_names_section and not header.validates_ids:
        mismatches.append("the export is too old to check IDs (make the pack with `harklet pack --export`)")
    if summary.has_names_section and (conflicts := find_id_conflicts(header.names, summary.names)):
        mismatches.append(
            f"{format_truncated_list(conflicts, MAX_REPORTED_CONFLICTS)} (pass the export's model to --numbers)"
        )
    return mismatches
