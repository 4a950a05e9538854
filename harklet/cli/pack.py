"""`harklet pack`.

A pack is a model's vocabulary in binary, which firmware can load at run time. An export is the C library that `harklet
export` wrote. "Numbers" are the IDs of words, tags, intents, slots and values.
"""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

import harklet
from harklet.cli.output import print_line, print_messages, print_table
from harklet_core.errors import require
from harklet_core.files import GeneratedFile
from harklet_core.formatting import format_count
lazy from harklet_codegen.config import get_model_limits
lazy from harklet_codegen.export_header import ExportHeader, read_export_header
lazy from harklet_codegen.names import is_separate_vocabulary
lazy from harklet_codegen.pack import MAGIC, PackSummary, parse_pack
lazy from harklet_codegen.pack_check import find_mismatches, pack_for_header, require_no_mismatches
lazy from harklet_core.modelfile import MAX_BYTES


def run_pack(
    input_path: Annotated[
        Path,
        typer.Argument(metavar="MODEL", description="A model file or `ready`. With --export, also a pack to check."),
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", description="The pack to write.")
    ] = None,
    export_directory: Annotated[
        Path | None,
        typer.Option("--export", metavar="DIR", description="Fail unless the export in DIR accepts the pack."),
    ] = None,
    numbers: Annotated[
        Path | None,
        typer.Option(metavar="OLD", description="Use the numbers of this model, as `train --numbers` does."),
    ] = None,
    check_numbers: Annotated[
        bool,
        typer.Option(description="Whether a firmware rejects the pack if it changes one of the firmware's constants."),
    ] = True,
) -> None:
    """Write a model's vocabulary as a pack, or check that a pack fits an export.

    A firmware that was exported with --loadable can load the pack at run time.
    """
    require(output or export_directory, "pass -o FILE to write the pack, --export DIR to check it, or both")
    if export_directory and (content := _read_pack_file(input_path)):
        is_check_only = not output and not numbers and check_numbers
        require(is_check_only, f"{input_path} is a pack, which can only be checked: pass no option but --export")
        summary, header = parse_pack(content), read_export_header(export_directory)
        require_no_mismatches(find_mismatches(summary, header), export_directory)
        _print_comparison(summary, header, export_directory, summary.has_names_section)
        return

    model = harklet.load_model(input_path)
    if numbers:
        model = harklet.numbered_like(model, harklet.load_model(numbers))
    if export_directory:
        header = read_export_header(export_directory)
        content = pack_for_header(model, header, export_directory, check_numbers=check_numbers)
        _print_comparison(_save_pack(content, output), header, export_directory, check_numbers)
    else:
        summary = _save_pack(harklet.pack(model, check_numbers=check_numbers), output)
        print_table(("Limit", "Pack"), [(name, summary.limits[name]) for name in get_model_limits(model)])


def _read_pack_file(path: Path) -> bytes | None:
    """Return the content of `path` if it is a pack. `load_model` reports why any other path is unusable."""
    with suppress(OSError), path.open("rb") as file:
        if file.read(len(MAGIC)) == MAGIC:
            return MAGIC + file.read(MAX_BYTES)
    return None


def _save_pack(content: bytes, output: Path | None) -> PackSummary:
    """Write the pack `content` to `output`, unless that is None, and return its summary."""
    summary = parse_pack(content)
    if output:
        GeneratedFile.from_path(output).write(content)
        size = f"{format_count(summary.limits['words'], 'word')} and {format_count(summary.limits['states'], 'state')}"
        print_line(f"Wrote {output}: {len(content):,} bytes, with {size}, for encoder {summary.encoder_hash}.")
    return summary


def _print_comparison(
    summary: PackSummary, header: ExportHeader, export_directory: Path, are_ids_checked: bool
) -> None:
    print_line(f"The export in {export_directory} accepts the pack.")
    rows = [(name, summary.limits[name], limit) for name, limit in header.limits.items()]
    print_table(("Limit", "Pack", "Export"), rows)
    if not are_ids_checked:
        print_messages("The pack has no names section, so its IDs are not checked.")
    elif any(header.names["word"]) and is_separate_vocabulary(header.names["word"], summary.names["word"]):
        print_messages("The pack has none of the export's words, so the export's word constants don't apply to it.")
