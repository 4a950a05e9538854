"""`harklet export`.

A pack is a model's vocabulary in binary, which firmware can load at run time.
"""

import re
from pathlib import Path
from typing import Annotated

import typer

import harklet
from harklet.cli.microphone_array import add_array_options, load_model_with_array
from harklet.cli.options import ModelArgument, OutputDirectoryOption
from harklet.cli.output import print_line, print_table
from harklet_core.errors import HarkletError, require
from harklet_core.formatting import format_count, format_truncated_list
from harklet_core.microphones import MicrophoneArray
lazy from harklet_codegen.export_header import read_export_header


@add_array_options
def run_export(
    model_path: ModelArgument,
    output: OutputDirectoryOption,
    name: Annotated[
        str, typer.Option("--name", metavar="NAME", description="The prefix of every C identifier.")
    ] = "kws",
    self_test: Annotated[
        bool, typer.Option("--self-test", description="Add NAME_selftest(), on synthetic vowels.")
    ] = False,
    self_test_audio: Annotated[
        Path | None, typer.Option(metavar="FILE", description="Add NAME_selftest(), on this recording.")
    ] = None,
    loadable: Annotated[bool, typer.Option("--loadable", description="Add NAME_load(), which loads packs.")] = False,
    teach: Annotated[
        bool, typer.Option("--teach", description="Add NAME_load(), and enrollment on the device.")
    ] = False,
    max_words: Annotated[
        int | None, typer.Option(metavar="N", description="The maximum number of words in a pack.")
    ] = None,
    max_states: Annotated[
        int | None, typer.Option(metavar="N", description="The maximum number of states in a pack.")
    ] = None,
    limits: Annotated[
        list[str] | None,
        typer.Option(
            "--limit", metavar="NAME=N", description="Set a limit that `harklet pack` prints. May be repeated."
        ),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", description="Write nothing, and fail if DIR is out of date.")
    ] = False,
    array: MicrophoneArray | None = None,
) -> None:
    """Write a model as a C library.

    The directory is a CMake target, an Arduino and PlatformIO library, an ESP-IDF component, a Zephyr module, a Rust
    crate and a MicroPython module. Its `examples` has complete projects for ESP-IDF, Arduino and Zephyr.
    """
    model = load_model_with_array(model_path, array)
    has_limits = limits or max_words is not None or max_states is not None
    require(loadable or teach or not has_limits, "--max-words, --max-states and --limit need --loadable")
    pack_limits = (loadable or teach) and harklet.Loadable(max_words, max_states, teach, _parse_limits(limits or []))
    self_test_source = self_test_audio or self_test
    if check:
        stale_files = harklet.check_export(model, output, name=name, self_test=self_test_source, loadable=pack_limits)
        names = format_truncated_list(stale_files)
        require(not stale_files, f"{output} is stale in {names}: run the same command without --check")
        print_line(f"{output} is up to date.")
        return
    files = harklet.export(model, output, name=name, self_test=self_test_source, loadable=pack_limits)
    print_line(f"Wrote {format_count(len(files), 'file')} to {output}. Its README.md says how to add it to a build.")
    if pack_limits:
        print_line(f"It loads packs {pack_limits.describe(model)}. --limit NAME=N sets a limit.")
        print_table(("Limit", "Export"), read_export_header(output).limits.items())


def _parse_limits(settings: list[str]) -> dict[str, int]:
    """Return the limits by name, from `settings` such as "records=400"."""
    limits: dict[str, int] = {}
    for setting in settings:
        if not (match := re.fullmatch(r"(\w+)=(\d{1,9})", setting)):
            raise HarkletError(f"--limit must be NAME=N, such as records=400, got {setting!r}")
        require(match[1] not in limits, f"--limit sets {match[1]} twice")
        limits[match[1]] = int(match[2])
    return limits
