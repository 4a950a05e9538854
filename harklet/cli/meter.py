"""An audio level meter on the terminal's last line."""

import sys
from collections.abc import Generator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.text import Text

from harklet_core.audio import Samples, compute_level_dbfs
from harklet_core.formatting import escape_unprintable

BAR_WIDTH = 30
RANGE_DB = 75
CLIPPING_AMPLITUDE = 32000


class LevelMeter:
    """A bar for the level of the latest block of audio, followed by `caption`. The bar is red if the block clips."""

    def __init__(self) -> None:
        self.caption = ""
        self.level_dbfs = -100.0
        self.is_clipping = False

    def update_level(self, block: Samples) -> None:
        """Measure `block`. An empty block changes nothing."""
        if len(block):
            self.level_dbfs = compute_level_dbfs(block)
            self.is_clipping = max(int(block.max()), -int(block.min())) > CLIPPING_AMPLITUDE

    def __rich__(self) -> Text:
        filled_width = min(BAR_WIDTH, max(0, round(BAR_WIDTH * (1 + self.level_dbfs / RANGE_DB))))
        return Text.assemble(
            ("#" * filled_width, "red" if self.is_clipping else "green"),
            ("." * (BAR_WIDTH - filled_width), "dim"),
            f" {self.level_dbfs:4.0f} dBFS  ",
            (escape_unprintable(self.caption), "bold"),
        )


@contextmanager
def show_level_meter() -> Generator[LevelMeter]:
    """Return a context that gives a meter. If stderr is a terminal, it is shown there, below all other output."""
    meter = LevelMeter()
    if not sys.stderr.isatty():
        yield meter
        return
    console = Console(stderr=True)
    with Live(meter, console=console, transient=True, refresh_per_second=15, redirect_stdout=sys.stdout.isatty()):
        yield meter
