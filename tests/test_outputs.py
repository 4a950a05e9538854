"""Every command that writes files replaces only its own unchanged output, and checks that before its slow step."""

import errno
import os
import shutil
from pathlib import Path

import pytest

import harklet

RELEASED_MODEL = Path(__file__).parent / "core/version-1/small.harklet"

# For each command: its arguments before the output path, the function that runs its slow step, and one of its
# output files, relative to the output path.
COMMANDS = {
    "train": ("train DATA -o", "harklet.train", ""),
    "adapt": ("adapt MODEL DATA -o", "harklet.adapt", ""),
    "report": ("eval MODEL DATA --report", "harklet.evaluate", ""),
    "try": ("try MODEL -o", "harklet.browser.page._compile_wasm", ""),
    "ctm": ("align MODEL DATA -o", "harklet.align", ""),
    "labels": ("align MODEL DATA --format audacity -o", "harklet.align", "stop-m7_1.txt"),
    "export": ("export MODEL -o", "harklet.exporting.render_export_files", "src/kws.c"),
    "build": ("build MODEL --board pico -o", "harklet_boards.building.link_program", "pico.uf2"),
    "demo model": ("demo -o", "harklet.demonstration.train", "lamp.harklet"),
    "demo library": ("demo -o", "harklet.demonstration.train", "kws/src/kws.c"),
    "record": ("record OUTPUT stop", "harklet.open_microphone", ""),
}


@pytest.fixture
def run_command(cli, example):
    """A function that runs one of COMMANDS with the given output path and model."""

    def run_command(command, output, model=RELEASED_MODEL):
        arguments = COMMANDS[command][0].split()
        values = {"DATA": example / "test", "MODEL": model, "OUTPUT": output}
        return cli(
            *(values.get(argument, argument) for argument in arguments), *([] if "OUTPUT" in arguments else [output])
        )

    return run_command


@pytest.fixture
def get_early_error(run_command, monkeypatch):
    """A function that returns a command's error message, and fails the test if the command's slow step starts."""

    def get_early_error(command, output):
        monkeypatch.setattr(COMMANDS[command][1], lambda *_, **__: pytest.fail("the slow step started"))
        result = run_command(command, output)
        assert result.exit_code == 1
        return result.stderr.splitlines()[-1]

    return get_early_error


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize("command", COMMANDS)
def test_file_as_parent_directory_fails_early(get_early_error, tmp_path, command):
    (tmp_path / "notes").write_text("mine")
    assert "notes is a file, not a directory" in get_early_error(command, tmp_path / "notes/out")


@pytest.mark.parametrize("command", COMMANDS)
def test_unwritable_directory_fails_early(get_early_error, tmp_path, monkeypatch, command):
    real_open = os.open

    def open_read_only(path, flags, *arguments, **options):  # Root ignores a directory's permissions.
        if flags & os.O_CREAT and tmp_path in Path(path).parents:
            raise OSError(errno.EROFS, "Read-only file system")
        return real_open(path, flags, *arguments, **options)

    monkeypatch.setattr(os, "open", open_read_only)
    assert "Read-only file system" in get_early_error(command, tmp_path / "new/out")


@pytest.mark.parametrize("command", [name for name in COMMANDS if name not in ("export", "record")])
def test_user_file_at_the_output_path_fails_early_and_is_unchanged(get_early_error, tmp_path, command):
    user_file = tmp_path / "out" / COMMANDS[command][2]
    user_file.parent.mkdir(parents=True, exist_ok=True)
    user_file.write_text("take 1 0.100 0.400 stop\n" if command == "ctm" else "0.100000\t0.500000\tstop\n")
    before = read_files(tmp_path)
    assert f"{user_file}, which Harklet didn't make" in get_early_error(command, tmp_path / "out")
    assert read_files(tmp_path) == before


@pytest.mark.parametrize("command", ["report", "ctm", "labels", "export"])
def test_output_is_replaced_unless_the_user_edited_it(run_command, example_model_file, tmp_path, monkeypatch, command):
    # The report benchmarks only the Cortex-M4 here, for speed. report/test_page.py covers all four cores.
    monkeypatch.setattr("harklet.report.page.bench", lambda model, **_: harklet.bench(model, ["m4"]))
    output = tmp_path / "out"
    file = output / COMMANDS[command][2]
    assert run_command(command, output).exit_code == 0
    first_contents = [content for path, content in read_files(tmp_path).items() if path.suffix != ".sha256"]
    assert run_command(command, output, example_model_file).exit_code == 0
    assert [content for path, content in read_files(tmp_path).items() if path.suffix != ".sha256"] != first_contents
    file.write_bytes(file.read_bytes().replace(b"0", b"1", 1))
    before = read_files(tmp_path)
    result = run_command(command, output)
    assert result.exit_code == 1 and "changed since" in result.stderr
    assert read_files(tmp_path) == before


def test_model_of_the_first_release_is_replaced(run_command, tmp_path):
    output = shutil.copy(RELEASED_MODEL, tmp_path / "m")
    assert run_command("adapt", output).exit_code == 0
    assert "adapted" in harklet.load_model(output).notes


@pytest.mark.parametrize("edit", [(b'"threshold":249', b'"threshold":200'), (b"}}}}", b'}}},"remark":{}}')])
def test_edited_model_is_not_replaced(get_early_error, tmp_path, edit):
    (tmp_path / "m").write_bytes(RELEASED_MODEL.read_bytes().replace(*edit))
    assert "changed since" in get_early_error("train", tmp_path / "m")


def test_read_only_model_is_not_replaced(get_early_error, tmp_path, monkeypatch):
    output = shutil.copy(RELEASED_MODEL, tmp_path / "m")
    output.chmod(0o444)
    # Root ignores permissions, so make os.access test the owner's bits.
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path).stat().st_mode >> 6 & mode)
    assert "read-only" in get_early_error("train", output)
