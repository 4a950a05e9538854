"""The Typer application: the table of commands, and the conversion of exceptions to messages and exit statuses."""

import errno
import os
import stat
import sys
from collections.abc import Callable, Generator
from contextlib import contextmanager
from typing import Annotated, Any, NoReturn
lazy from importlib.metadata import version

import typer
from typer.core import TyperGroup

from harklet.cli import EXIT_INTERRUPTED
from harklet.cli.adapt import run_adapt
from harklet.cli.align import run_align
from harklet.cli.bench import run_bench
from harklet.cli.boards import run_boards, run_build, run_flash, run_monitor
from harklet.cli.browser import run_try
from harklet.cli.check import run_check
from harklet.cli.demo import run_demo
from harklet.cli.evaluate import run_eval
from harklet.cli.export import run_export
from harklet.cli.info import run_info
from harklet.cli.learn import run_learn
from harklet.cli.listen import run_listen
from harklet.cli.pack import run_pack
from harklet.cli.project import run_init, run_make, run_test
from harklet.cli.record import run_record
from harklet.cli.threshold import run_threshold
from harklet.cli.train import run_train
from harklet.cli.verify import run_verify
from harklet_core.errors import HarkletError
from harklet_core.formatting import escape_unprintable

COMMANDS: dict[str, Callable[..., None]] = {
    "demo": run_demo,
    "init": run_init,
    "make": run_make,
    "test": run_test,
    "record": run_record,
    "check": run_check,
    "train": run_train,
    "info": run_info,
    "adapt": run_adapt,
    "eval": run_eval,
    "listen": run_listen,
    "try": run_try,
    "align": run_align,
    "verify": run_verify,
    "bench": run_bench,
    "learn": run_learn,
    "threshold": run_threshold,
    "pack": run_pack,
    "export": run_export,
    "boards": run_boards,
    "build": run_build,
    "flash": run_flash,
    "monitor": run_monitor,
}
"""In the order of --help. Typer derives a command's options from its parameters, and its help from its docstring."""

EXIT_BROKEN_PIPE = 141


class ErrorReportingGroup(TyperGroup):
    """A command group that reports any expected failure as one line on stderr and a non-zero exit status."""

    def make_context(self, *arguments: Any, **options: Any) -> Any:
        with _report_errors():  # --help and --version print during parsing.
            return super().make_context(*arguments, **options)

    def invoke(self, ctx: Any) -> None:
        with _report_errors():
            super().invoke(ctx)
            sys.stdout.flush()


@contextmanager
def _report_errors() -> Generator[None]:
    try:
        yield
    except HarkletError as error:
        _exit_with_message(str(error))
    except OSError as error:
        if _is_broken_pipe(error):
            _discard_stdout()
            raise typer.Exit(EXIT_BROKEN_PIPE) from None
        _exit_with_message(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error))
    except MemoryError:
        _exit_with_message("out of memory")
    except KeyboardInterrupt:
        _exit_with_message("interrupted", EXIT_INTERRUPTED)


def _is_broken_pipe(error: OSError) -> bool:
    """Return whether `error` is from writing to a closed pipe, which Windows may report as EINVAL."""
    if sys.platform == "win32" and error.errno == errno.EINVAL and not error.filename:
        return stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)
    return isinstance(error, BrokenPipeError)


def _exit_with_message(message: str, status: int = 1) -> NoReturn:
    try:
        sys.stdout.flush()
    except OSError:
        _discard_stdout()
    print(f"harklet: {escape_unprintable(message)}", file=sys.stderr)
    raise typer.Exit(status)


def _discard_stdout() -> None:
    """Redirect stdout to the null device, so that Python's final flush doesn't fail and print an error."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"harklet {version('harklet')}")
        raise typer.Exit


app = typer.Typer(
    cls=ErrorReportingGroup,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


@app.callback()
def declare_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, description="Show the version.")
    ] = False,
) -> None:
    """Make a speech recognizer for a microcontroller from text or recordings. Start with `harklet demo`."""


for name, command in COMMANDS.items():
    app.command(name)(command)
