"""Measures the accuracy and the cost of each encoder size. Rewrites their table, and plots it as docs/budgets.svg.

HARKLET_SPEECH=... python benchmarks/budgets.py [8|16]... [--draw]
"""

import argparse

import matplotlib as mpl
from doc_tables import DOCS, parse_parts, read_table, update_row
from matplotlib.figure import Figure
from metrics import SPEECH, load_commands_with_background, measure_closed_set_accuracy

from harklet import Budget, TrainingOptions, load_dataset, measure_cost, train_model
from harklet_trainer.options import SIZES

EFFORT = 0.2
"""The training time, relative to the default."""
TABLE = "accuracy.md", "Rate and size"
RATES_KHZ = ("16", "8")


def measure_sizes(rate: int) -> None:
    """Train a model of each size at `rate` Hz, and rewrite its row."""
    train, test = load_commands_with_background(), load_dataset(SPEECH / "commands/dev", rate=rate)
    for size in SIZES:
        model = train_model(train, TrainingOptions(effort=EFFORT, size=size, budget=Budget(rates=(rate,))))
        cost, accuracy = measure_cost(model, "m0plus"), measure_closed_set_accuracy(model, test)
        cells = [f"{cost.flash:,}", f"{cost.ram:,}", f"{cost.mhz_needed():.1f}", f"{100 * accuracy:.1f}"]
        update_row(*TABLE, f"{rate // 1000} kHz: `{size}`", cells)


def plot_table() -> None:
    """Plot accuracy against flash and against clock rate. The values are read from the table, so that the two agree."""
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    flash_axes, clock_axes = figure.subplots(1, 2, sharey=True)
    for label in (f"{rate_khz} kHz" for rate_khz in RATES_KHZ):
        rows = [
            [float(cell.replace(",", "")) for cell in cells]
            for name, *cells in read_table(*TABLE)
            if name.startswith(label)
        ]
        flash_bytes, _, clock_mhz, accuracies = zip(*rows, strict=True)
        flash_axes.plot([size / 1000 for size in flash_bytes], accuracies, "o-", label=label)
        clock_axes.plot(clock_mhz, accuracies, "o-")
    flash_axes.set(xlabel="Flash, KB", ylabel="Closed-set accuracy, %")
    clock_axes.set(xlabel="Estimated MHz for continuous speech, Cortex-M0+, zig -O2")
    flash_axes.legend()
    for axes in (flash_axes, clock_axes):
        axes.grid(alpha=0.3)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "harklet"}):
        figure.savefig(DOCS / "budgets.svg", metadata={"Date": None})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draw", action="store_true", help="only plot the existing table")
    arguments = parse_parts(parser, RATES_KHZ)
    for rate_khz in [] if arguments.draw else arguments.parts:
        measure_sizes(1000 * int(rate_khz))
    plot_table()
