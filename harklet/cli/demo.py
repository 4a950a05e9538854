"""`harklet demo`."""

from pathlib import Path
from typing import Annotated

import typer

import harklet
from harklet.cli.output import print_line, print_messages, print_table, show_progress
from harklet_core.errors import require
from harklet_core.formatting import format_truncated_list


def run_demo(
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="DIR", description="The directory for the model and its C library."),
    ] = Path("harklet-demo"),
) -> None:
    """Run the whole workflow on a synthetic data set.

    Trains, verifies, exports, and recognizes a recording on an emulated Cortex-M0+. It needs no compiler, no
    microphone and no network.
    """
    print_messages(
        "Training on synthetic voices, then verifying and running the C. The first run needs about a minute."
    )
    with show_progress() as progress:
        demo = harklet.demo(output, progress=progress)
    model, evaluation, verification, cost = demo.model, demo.evaluation, demo.verification, demo.cost
    words = format_truncated_list(model.words)
    print_line(f"Trained   {demo.model_path} on {model.notes['clips']} synthetic clips: {words}")
    print_line(f"Tested    {evaluation.accuracy:.0%} correct on {len(evaluation.run.trials)} clips of other voices")
    require(verification.ok, f"verification failed: {format_truncated_list(verification.problems, 1)}")
    print_line(f"Verified  {' '.join(verification.summary())}")
    print_line(f"Exported  {demo.library}: {cost.flash / 1024:.1f} KB of flash and {cost.ram / 1024:.1f} KB of RAM")
    print_line()
    print_line("An emulated Cortex-M0+ processed a recording of four commands and one unrelated sentence:")
    rows = [[event.word, f"{event.start / model.front_end.sample_rate:.2f}", event.confidence] for event in demo.events]
    print_table(["Word", "Seconds", "Confidence"], rows)
    print_line()
    print_line("That model was trained only on synthetic voices. For your own voice, try:")
    print_line("  harklet listen ready")
    print_line("  harklet record recordings lights faster slower stop")
    print_line("  harklet train recordings -o lamp.harklet")
