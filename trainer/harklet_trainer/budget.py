"""Checks models against a budget of flash, RAM and clock frequency, as measured on an emulated core."""

from collections.abc import Callable

from harklet_core.errors import HarkletError, require
from harklet_core.model import Model
from harklet_core.progress import Progress
from harklet_simulator.cost import measure_cost, measure_memory
from harklet_trainer.encoder.pretrained import PretrainedEncoder, load_pretrained
from harklet_trainer.options import SIZES, Budget, Size

CLOCK_MARGIN = 1.03
"""The factor on an untrained model's clock frequency, since trained weights execute other branches. Chosen by hand."""


def list_budget_violations(model: Model, budget: Budget, clock_margin: float = 1) -> list[str]:
    """Return a description of each limit of `budget` that `model` exceeds. `clock_margin` multiplies its MHz."""
    if not budget.has_limits:
        return []
    flash, ram = measure_memory(model, budget.core)
    mhz = measure_cost(model, budget.core).mhz_needed(budget.buffer_samples) if budget.mhz else 0
    resources = (
        (flash, budget.flash, "bytes of flash"),
        (ram, budget.ram, "bytes of RAM"),
        (round(clock_margin * mhz, 2), budget.mhz, "MHz"),
    )
    return [
        f"{usage:,} {unit} (the limit is {limit:,g})" for usage, limit, unit in resources if limit and usage > limit
    ]


def require_within_budget(model: Model, budget: Budget) -> None:
    """Raise HarkletError if `model` exceeds a limit of `budget`."""
    violations = list_budget_violations(model, budget)
    require(
        not violations,
        f"on the {budget.core} this model needs {' and '.join(violations)}: raise the limit or train a smaller model",
    )


def choose_encoder(
    build_untrained_model: Callable[[PretrainedEncoder], Model],
    rate: int,
    max_size: Size,
    budget: Budget,
    progress: Progress,
) -> tuple[Size, PretrainedEncoder]:
    """Return the size and the weights of the largest pretrained encoder, up to `max_size`, that fits `budget`.

    `build_untrained_model` returns a model that costs what the trained one will. Each size is tried at the budget's
    sample rates up to the recordings' `rate` in Hz, highest first. Raises HarkletError if none fits.
    """
    rates = sorted((allowed_rate for allowed_rate in budget.rates if allowed_rate <= rate), reverse=True)
    require(rates, f"the recordings are at {rate} Hz, below every rate that the budget allows: {budget.rates}")
    choices = [(size, allowed_rate) for size in SIZES[SIZES.index(max_size) :] for allowed_rate in rates]
    for index, (size, allowed_rate) in enumerate(choices):
        progress("Fitting the budget", index, len(choices))
        pretrained = load_pretrained(size, allowed_rate)
        if not budget.has_limits:
            return size, pretrained
        if not (violations := list_budget_violations(build_untrained_model(pretrained), budget, CLOCK_MARGIN)):
            return size, pretrained
    raise HarkletError(f"on the {budget.core} even the smallest model of these words needs {' and '.join(violations)}")
