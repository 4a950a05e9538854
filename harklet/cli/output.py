"""Terminal output. Results go to stdout and everything else to stderr. No text is interpreted as markup."""

import json
import sys
from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager
from dataclasses import asdict, is_dataclass
from pathlib import PurePath

import typer
lazy from rich import progress as rich_progress
lazy from rich.cells import cell_len
lazy from rich.console import Console

from harklet_core.diagnostics import Diagnostic
from harklet_core.events import Event
from harklet_core.formatting import escape_unprintable
from harklet_core.progress import Progress, ignore_progress


def print_line(text: str = "", *, bold: bool = False) -> None:
    """Print `text` to stdout as one line, with control characters escaped. `bold` applies only on a terminal."""
    line = escape_unprintable(text)
    print(typer.style(line, bold=True) if bold and sys.stdout.isatty() else line, flush=True)


def print_messages(*messages: str) -> None:
    """Print each of `messages` to stderr as one line. On a terminal, a Diagnostic that is a warning is yellow."""
    for message in messages:
        line = escape_unprintable(message)
        is_colored = isinstance(message, Diagnostic) and message.severity == "warning" and sys.stderr.isatty()
        print(typer.style(line, fg="yellow") if is_colored else line, file=sys.stderr, flush=True)


def print_json(value: object, *, one_line: bool = False) -> None:
    """Print `value` as JSON, indented unless `one_line`. It may contain dataclasses, paths and NumPy values."""
    print(json.dumps(value, default=_to_json_value, allow_nan=False, indent=None if one_line else 2), flush=True)


def _to_json_value(value: object) -> object:
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    if isinstance(value, PurePath):
        return str(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"can't encode a value of type {type(value).__name__} as JSON")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, text_column_count: int = 1) -> None:
    """Print `header` and `rows` in full. The first `text_column_count` columns are aligned left, the rest right."""
    lines = [[escape_unprintable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line_index, line in enumerate(lines):
        padding = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = [cell + padding[i] if i < text_column_count else padding[i] + cell for i, cell in enumerate(line)]
        print_line("  ".join(cells).rstrip(), bold=line_index == 0)


@contextmanager
def show_progress() -> Generator[Progress]:
    """Return a context that gives a progress callback. On a terminal, it shows a bar on stderr until it ends."""
    if not sys.stderr.isatty():
        yield ignore_progress
        return

    columns = (
        rich_progress.TextColumn("{task.description}", markup=False),
        rich_progress.BarColumn(),
        rich_progress.TaskProgressColumn(),
        rich_progress.TimeElapsedColumn(),
    )
    console = Console(stderr=True)
    with rich_progress.Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task("Starting", total=None)

        def update_bar(stage: str, done_count: int, total_count: int) -> None:
            bar.update(task, description=escape_unprintable(stage), completed=done_count, total=total_count)

        yield update_bar


def get_event_details(event: Event) -> dict[str, object]:
    """Return the optional JSON fields of `event`: its direction with two microphones, or else any intent and slots."""
    if event.direction is not None:
        return {"direction": event.direction}
    return {"intent": event.intent, "slots": event.slots} if event.intent else {}


def format_event_details(event: Event) -> str:
    """Return the text after the word of `event`: its direction, or at the end of a phrase its intent and slots."""
    if event.direction is not None:
        return f"  from {event.direction} degrees"
    slots = ", ".join(f"{slot}={value}" for slot, value in event.slots.items())
    return f"  -> {event.intent}({slots})" if event.intent and event.ends_phrase else ""
