"""The exit status and error output of commands, in a real process with real signals and pipes."""

import signal
import subprocess
import sys
from importlib.metadata import version

import pytest
import typer

from harklet.cli.app import app
from harklet.cli.output import print_table

COMMANDS = typer.main.get_command(app).commands


def start_command(body, **streams):
    """Start a process that runs the line of Python `body` as a harklet command."""
    script = f"""
import sys, time
from harklet import HarkletError
from harklet.cli import main
from harklet.cli.app import app
from harklet.cli.output import print_line
@app.command()
def run():
    {body}
main()
"""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.Popen([sys.executable, "-c", script, "run"], text=True, **streams)


def wait_for_exit(process):
    """Return the stderr and the exit status of `process`."""
    with process:
        return process.stderr.read(), process.wait()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (r"raise HarkletError('[bold]a\nb\x1b[2J')", r"[bold]a\nb\x1b[2J"),
        ("open('/absent/file')", "/absent/file: No such file or directory"),
        ("bytearray(1 << 60)", "out of memory"),
    ],
)
def test_failure_prints_one_line(body, message):
    assert wait_for_exit(start_command(body)) == (f"harklet: {message}\n", 1)


def test_ctrl_c_prints_one_line():
    sleep_loop = "[time.sleep(0.01) for _ in range(6000)]"  # Python misses a signal that arrives as a sleep starts.
    process = start_command(
        f"import signal; signal.signal(2, signal.default_int_handler); print_line('ready'); {sleep_loop}"
    )
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    assert wait_for_exit(process) == ("harklet: interrupted\n", 130)


def interrupt_import(module, raise_function):
    """Return the stderr and exit status of `harklet boards` if `raise_function` raises SIGINT while `module` loads."""
    script = f"""
import runpy, signal, sys, time
signal.signal(signal.SIGINT, signal.default_int_handler)
def raise_directly():
    signal.raise_signal(signal.SIGINT)
def raise_in_extension():
    try:
        raise_directly()
    except KeyboardInterrupt:
        sys.excepthook(*sys.exc_info())
    raise ImportError("failed to import")
def raise_in_finalizer():
    type("Finalized", (), dict(__del__=lambda self: raise_directly()))()
    for _ in range(3000):
        time.sleep(0.01)
class Finder:
    def find_spec(name, path, target=None):
        if name == {module!r}:
            sys.meta_path.remove(Finder)
            {raise_function}()
sys.meta_path.insert(0, Finder)
runpy.run_module("harklet", run_name="__main__")
"""
    result = subprocess.run([sys.executable, "-c", script, "boards"], capture_output=True, text=True)
    return result.stderr, result.returncode


@pytest.mark.parametrize("module", ["typer", "harklet.cli.boards", "msgspec"])
@pytest.mark.parametrize("raise_function", ["raise_directly", "raise_in_extension", "raise_in_finalizer"])
def test_ctrl_c_during_startup_prints_one_line(module, raise_function):
    assert interrupt_import(module, raise_function) == ("harklet: interrupted\n", 130)


def test_nothing_else_is_imported_before_the_sigint_handler_is_installed():
    script = "import sys; before = set(sys.modules); import harklet.cli; print(*sorted(set(sys.modules) - before))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "harklet harklet.cli\n"


def test_package_lists_its_names_without_importing_them():
    script = "import harklet, sys; print(set(dir(harklet)) > {'flash', *harklet.__all__}, 'numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True False\n"


@pytest.mark.parametrize(
    ("platform", "error", "stdout", "expected"),
    [
        ("win32", "22, 'Invalid'", subprocess.PIPE, ("", 141)),
        ("win32", "22, 'Invalid', 'a?b'", subprocess.PIPE, ("harklet: a?b: Invalid\n", 1)),
        ("win32", "22, 'Invalid'", subprocess.DEVNULL, ("harklet: Invalid\n", 1)),
        ("linux", "22, 'Invalid'", subprocess.PIPE, ("harklet: Invalid\n", 1)),
    ],
)
def test_einval_is_a_broken_pipe_only_on_windows_and_for_a_pipe(platform, error, stdout, expected):
    assert (
        wait_for_exit(start_command(f"sys.platform = {platform!r}; raise OSError({error})", stdout=stdout)) == expected
    )


def test_broken_pipe_exits_silently():
    process = start_command("while True: print('a line')")
    process.stdout.close()
    assert wait_for_exit(process) == ("", 141)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_full_disk_prints_one_line():
    with open("/dev/full", "w") as full:  # noqa: PTH123
        assert wait_for_exit(start_command("print('a line')", stdout=full)) == ("harklet: No space left on device\n", 1)


def test_label_that_the_terminal_cannot_encode_is_escaped(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert start_command(r"print_line('\u5f00')").communicate() == ("\\u5f00\n", "")


def test_python_dash_m_runs_the_command_line():
    output = subprocess.check_output([sys.executable, "-m", "harklet", "--version"], text=True)
    assert output == f"harklet {version('harklet')}\n"


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_parameter_has_help(cli, name):
    assert COMMANDS[name].help
    assert [parameter.name for parameter in COMMANDS[name].params if not parameter.help] == []
    assert cli(name, "--help").exit_code == 0


def test_tables_align_wide_characters_and_print_markup_verbatim(capsys):
    print_table(["Word", "N"], [["开灯", 1], ["[red]x", 20]])
    assert capsys.readouterr().out.splitlines() == ["Word     N", "开灯     1", "[red]x  20"]
