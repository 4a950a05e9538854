"""The command line. Commands import their dependencies lazily, so that `--help` starts quickly."""

import sys  # Already loaded. Ctrl-C during any other import here would print a traceback.

EXIT_INTERRUPTED = 130
GC_THRESHOLD = 100_000
"""The allocations between garbage collections. With Python's default, they take a tenth of a command's start-up."""


def main() -> None:
    """Run the command in `sys.argv`, and exit with its status."""
    try:
        from harklet.cli.interrupts import normalize_interrupts

        with normalize_interrupts():
            _run_app()
    except KeyboardInterrupt:
        print("harklet: interrupted", file=sys.stderr)
        sys.exit(EXIT_INTERRUPTED)


def _run_app() -> None:
    import gc
    import io
    import warnings

    gc.set_threshold(GC_THRESHOLD)

    from harklet.cli.app import app

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # The terminal may be unable to encode a label.
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    app(prog_name="harklet")
