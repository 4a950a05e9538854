"""`harklet verify`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

import harklet
from harklet.cli.microphone_array import add_array_options, load_model_with_array
from harklet.cli.options import CompilerOption, CoresOption, JsonOption, ModelArgument, OptimizeOption
from harklet.cli.output import print_json, print_line, print_messages, print_table, show_progress
from harklet_core.errors import require
from harklet_core.formatting import format_count, format_truncated_list
from harklet_core.microphones import MicrophoneArray
lazy from harklet_simulator.verification import Verification


@add_array_options
def run_verify(
    model_path: ModelArgument,
    audio: Annotated[list[Path], typer.Argument(metavar="AUDIO...", description="Recordings, or directories of them.")],
    cores: CoresOption = None,
    cc: CompilerOption = None,
    optimize: OptimizeOption = "2",
    sample: Annotated[
        int, typer.Option(metavar="N", description="The number of recordings to run on the cores and the board.")
    ] = 20,
    teach: Annotated[
        bool,
        typer.Option(
            "--teach", description="Also test enrollment. This is always done for a model with enrolled words."
        ),
    ] = False,
    board: Annotated[
        str | None, typer.Option("--board", metavar="BOARD", description="Also compare the events of a flashed board.")
    ] = None,
    port: Annotated[
        str | None, typer.Option("--port", metavar="PORT", description="The board's serial port, or `qemu`.")
    ] = None,
    json: JsonOption = False,
    array: MicrophoneArray | None = None,
) -> None:
    """Compare the C with the reference models, stage by stage, on this computer and on emulated cores.

    Exits with 0 if every build is bit-exact with the fixed-point reference, and that is within its error bounds of the
    float reference. Otherwise it reports the first stage, frame and value that differ.
    """
    require(board or not port, f"--port {port} needs --board")
    model = load_model_with_array(model_path, array)
    with ExitStack() as stack:
        progress = stack.enter_context(show_progress())
        targets = [stack.enter_context(harklet.open_board(model, board, port))] if board else []
        verification = harklet.verify(
            model,
            audio,
            cores=cores,
            cc=cc,
            optimize=optimize,
            targets=targets,
            sample=sample,
            teach=teach,
            progress=progress,
        )
    if json:
        print_json(verification.as_json())
    else:
        _print_verification(verification)
    require(verification.ok, "".join(verification.problems[:1]))


def _print_verification(verification: Verification) -> None:
    build_rows = [
        [build.name, "DIFFERS" if build.difference else "equal", f"{build.seconds:,.1f}", f"{build.values:,}"]
        for build in verification.comparisons
    ]
    print_table(["C against fixed point", "Result", "Seconds", "Values"], build_rows, text_column_count=2)
    print_line()
    stage_rows = [
        [item.stage, f"{item.measure}, {item.unit}", f"{item.error:.3f}", f"{item.bound:.3f}" if item.bound else "none"]
        for item in verification.deviations
    ]
    print_table(["Fixed point against float", "Metric", "Error", "Bound"], stage_rows, text_column_count=2)
    print_line("Nats are units of the natural logarithm: a difference of 1 nat is a factor of e (2.72).")
    print_line()
    recordings, events = format_count(verification.recordings, "recording"), format_count(verification.events, "event")
    print_line(f"{recordings} gave {events}, with rejection off.")
    if names := verification.float_disagreements:
        count = format_count(len(names), "recording")
        print_messages(f"The float reference accepts different words in {count}: {format_truncated_list(names)}.")
