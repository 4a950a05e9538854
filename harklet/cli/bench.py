"""`harklet bench`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import harklet
from harklet.cli.microphone_array import add_array_options, load_model_with_array
from harklet.cli.options import CompilerOption, CoresOption, JsonOption, ModelArgument, OptimizeOption
from harklet.cli.output import print_json, print_line, print_table, show_progress
from harklet_core.errors import require
from harklet_core.microphones import MicrophoneArray
lazy from harklet.power import PowerEstimate
lazy from harklet_boards.description import Board
lazy from harklet_simulator.chips import has_xtensa_core
lazy from harklet_simulator.cost import Cost
lazy from harklet_simulator.profiler import CYCLE_RULES

DEFAULT_MHZ = 16


@add_array_options
def run_bench(
    model_path: ModelArgument,
    audio: Annotated[
        Path | None,
        typer.Argument(metavar="[AUDIO]", description="A recording to measure on, instead of synthetic speech."),
    ] = None,
    cores: CoresOption = None,
    board: Annotated[
        str | None,
        typer.Option(metavar="B", description="Use this board's core and clock, and estimate its current."),
    ] = None,
    cc: CompilerOption = None,
    optimize: OptimizeOption = "2",
    mhz: Annotated[
        float | None,
        typer.Option(description=f"The CPU clock for which to size the audio buffer: {DEFAULT_MHZ} by default."),
    ] = None,
    json: JsonOption = False,
    array: MicrophoneArray | None = None,
) -> None:
    """Measure instructions by stage, flash, RAM and stack on emulated cores, and estimate the clock needed."""
    model = load_model_with_array(model_path, array)
    rate, channel_count = model.front_end.sample_rate, model.front_end.microphone_count
    samples = harklet.read_audio(audio, rate, channel_count) if audio else None
    description = harklet.find_board(board) if board else None
    estimates: list[PowerEstimate] = []
    with show_progress() as progress:
        if description:
            require(not cores and mhz is None, "--board sets the core and the clock, so --core and --mhz don't apply")
            estimates = harklet.estimate_power(model, description, recording=samples, cc=cc, optimize=optimize)
            cores, mhz, samples = [description.core], description.budget.mhz, None
        costs = harklet.bench(model, cores, cc=cc, optimize=optimize, speech=samples, progress=progress)
    mhz = DEFAULT_MHZ if mhz is None else mhz
    if json:
        power = {"power": list(map(asdict, estimates))} if description else {}
        print_json([cost.as_json(mhz) | power for cost in costs])
        return
    columns = [_format_cost(cost, mhz) for cost in costs]
    rows = [[title, *(column[title] for column in columns)] for title in columns[0]]
    print_line(f"Emulated, built by {costs[0].compiler} with -O{optimize}")
    print_table(["", *(cost.core for cost in costs)], rows)
    print_line(f"Cycles are estimated: {CYCLE_RULES}.")
    if description:
        _print_power(description, estimates)


def _print_power(board: Board, estimates: list[PowerEstimate]) -> None:
    header = f"{board.name} at {board.mhz:g} MHz", "Duty cycle", *(["mA, estimated"] if board.power else [])
    rows = [
        [row.condition, f"{row.duty_cycle:.2%}", *([] if row.current_ma is None else [f"{row.current_ma:.2f}"])]
        for row in estimates
    ]
    print_table(header, rows)
    print_line(f"The duty cycle is an estimate, for which the recognizer gets {board.cpu_share:.0%} of the clock.")
    if has_xtensa_core(board.chip):
        print_line(f"The Xtensa core can't be emulated, so the counts are those of {board.core}.")
    if power := board.power:
        currents = f"{power.active_ma:g} mA awake and {power.idle_ma:g} mA asleep"
        print_line(f"The current is for the chip alone, from {currents}. The source is {power.source}.")
    else:
        print_line("There is no current, since the board.toml has no `power` table.")


def _format_cost(cost: Cost, mhz: float) -> dict[str, str]:
    """Return one core's column of the table, by row title."""
    buffer_length = cost.buffer_needed(mhz)
    counts = {
        "Instructions in a frame of speech": sum(cost.stages.values()),
        **{f"  {stage}": count for stage, count in cost.stages.items()},
        "  in the worst frame": cost.costliest_frame,
        "  in a second of speech": cost.speech_per_second,
        "  in a second of silence": cost.quiet_per_second,
        "Flash, bytes": cost.flash,
        "RAM, bytes": cost.ram,
        "  of which stack": cost.stack,
        "Cycles in the worst frame": max(cost.worst_cycles),
    }
    return {title: f"{count:,}" for title, count in counts.items()} | {
        "MHz for continuous speech": f"{cost.mhz_needed():.1f}",
        f"Buffer at {mhz:g} MHz, samples": "too slow" if buffer_length is None else f"{buffer_length:,}",
    }
