"""`harklet align`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import harklet
from harklet.cli.options import DataArgument, JsonOption, ModelArgument
from harklet.cli.output import print_json, print_line, print_messages, show_progress
from harklet_core.errors import require
from harklet_core.files import GeneratedFile
lazy from harklet.aligning import check_labels_directory


def run_align(
    model_path: ModelArgument,
    data: DataArgument,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="PATH", description="The CTM file, or a directory for the labels."),
    ] = None,
    format: Annotated[
        Literal["ctm", "audacity"], typer.Option(description="audacity writes a label track for each recording.")
    ] = "ctm",
    json: JsonOption = False,
) -> None:
    """Find the start and end time of each word of the transcripts.

    With no --output, it prints them in the CTM format.
    """
    require(output or format == "ctm", "--format audacity writes a file per recording: give a directory as --output")
    if output and format == "ctm":
        GeneratedFile.from_path(output).check_replaceable()
    elif output:
        check_labels_directory(output, data)
    with show_progress() as progress:
        alignments = harklet.align(harklet.load_model(model_path), data, progress=progress)
    if output:
        (alignments.write_ctm if format == "ctm" else alignments.write_labels)(output)
    if json:
        print_json({str(path): words for path, words in alignments.words.items()})
    elif not output:
        for line in alignments.ctm().splitlines():
            print_line(line)
    print_messages(*alignments.notes)
    if output:
        print_messages(f"Wrote {output}.")
