"""`harklet try`."""

from pathlib import Path
from typing import Annotated

import typer

import harklet
from harklet.cli.options import ModelArgument, ThresholdOption
from harklet.cli.output import print_line


def run_try(
    model_path: ModelArgument,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="PAGE.html", description="The page to write.")],
    threshold: ThresholdOption = 0,
) -> None:
    """Write a web page on which anyone can speak to the model.

    It is one file, needs no network, and runs the device's C as WebAssembly on the browser's microphone.
    """
    harklet.write_try_page(harklet.load_model(model_path), output, threshold=threshold)
    print_line(f"Wrote {output}. Open it in a browser, or send it to someone.")
