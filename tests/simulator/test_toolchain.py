"""The build cache, compiler command lines, and cross-compilation for Windows."""

import os
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from harklet import HarkletError
from harklet_boards.images import read_symbols
from harklet_simulator import build_cache, host, toolchain
from harklet_simulator.toolchain import CORES, build_cached, compile_c, split_command


def build_object():
    return build_cached({"a.c": "int get_answer(void) { return 42; }"}, ["-c", "a.c"], ".o", CORES["m4"])


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HARKLET_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def compiler_calls(monkeypatch):
    calls = []
    monkeypatch.setattr(toolchain, "compile_c", lambda *arguments: calls.append(compile_c(*arguments)))
    return calls


@pytest.mark.parametrize(
    "corrupt",
    [lambda content: b"", lambda content: content[:-1], lambda content: content[:100] + bytes(len(content) - 100)],
)
def test_artifact_is_built_once_and_rebuilt_if_corrupt(corrupt, cache_directory, compiler_calls):
    artifact = build_object()
    content = artifact.read_bytes()
    assert build_object() == artifact and artifact.is_relative_to(cache_directory) and len(compiler_calls) == 1
    artifact.write_bytes(corrupt(content))
    assert len(build_object().read_bytes()) == len(content) and build_object().read_bytes() != corrupt(content)
    assert len(compiler_calls) == 2


def link_division(directory):
    """Link a program that needs zig's runtime, since a Cortex-M0+ divides by a call. Return the program's symbols."""
    (directory / "a.c").write_text("int _start(int a, int b) { return a / b; }")
    compile_c([directory / "a.c", "-O2", "-g", "-o", directory / "a.elf"], CORES["m0plus"])
    return read_symbols((directory / "a.elf").read_bytes())


@pytest.fixture(scope="module")
def cache_with_runtime(tmp_path_factory):
    """A cache in which zig has built its runtime library for `link_division`, and nothing else."""
    directory = tmp_path_factory.mktemp("runtime")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("HARKLET_CACHE", str(directory / "cache"))
        link_division(directory)
    return directory / "cache"


@pytest.mark.parametrize("size", [0, 1000])
def test_truncated_zig_runtime_is_rebuilt(size, cache_with_runtime, cache_directory, tmp_path):
    shutil.copytree(cache_with_runtime, cache_directory)
    (runtime,) = cache_directory.rglob("*.a")
    os.truncate(runtime, size)
    assert "__aeabi_idiv" in link_division(tmp_path) and not runtime.exists()


def test_source_error_is_reported_without_retry_in_empty_cache(monkeypatch):
    commands, run = [], subprocess.run
    monkeypatch.setattr(
        subprocess, "run", lambda command, **options: commands.append(command) or run(command, **options)
    )
    with pytest.raises(HarkletError, match=r"a\.c:1:\d+: error: .*undeclared identifier 'missing'"):
        build_cached({"a.c": "int get_value(void) { return missing; }"}, ["-c", "a.c"], ".o", CORES["m4"])
    assert len(commands) == 1


def test_cache_hit_needs_no_write_permission(cache_directory, monkeypatch):
    artifact = build_object()
    monkeypatch.delattr(build_cache, "ensure_writable")
    assert build_object() == artifact


@pytest.fixture
def unwritable_home_environment(tmp_path):
    """Environment variables under which no cache directory can be created."""
    if sys.platform == "win32":
        pytest.skip("Windows does not find its cache through HOME")
    (tmp_path / "home").touch()  # HOME is a regular file, because permissions would not stop root.
    (tmp_path / "tmp").mkdir()
    variables = {
        name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "NUMBA_", "HARKLET_"))
    }
    return variables | {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path / "tmp")}


def test_jit_compiles_without_writable_cache(unwritable_home_environment, tmp_path):
    (tmp_path / "__pycache__").touch()
    script = tmp_path / "a.py"
    script.write_text("from harklet_trainer.jit import jit_compile\nprint(jit_compile(lambda x: x + 1)(2))")
    assert subprocess.check_output([sys.executable, script], text=True, env=unwritable_home_environment) == "3\n"


def test_listen_works_without_writable_home_and_warns_once(example, unwritable_home_environment, tmp_path):
    command = [sys.executable, "-m", "harklet", "listen", "ready", example / "recording.ogg"]
    result = subprocess.run(command, capture_output=True, text=True, env=unwritable_home_environment)
    assert result.returncode == 0 and result.stderr.count("set HARKLET_CACHE") == 1
    assert result.stdout == subprocess.check_output(command, text=True) != ""
    assert not list((tmp_path / "tmp").iterdir())


@pytest.mark.parametrize(
    ("platform", "command", "expected"),
    [
        ("win32", r"C:\gcc\bin\gcc.exe", [r"C:\gcc\bin\gcc.exe"]),
        ("win32", r'"C:\Program Files\gcc.exe" -I..\a#b', [r"C:\Program Files\gcc.exe", r"-I..\a#b"]),
        ("win32", r"\\host\O'Neil\gcc -O1", [r"\\host\O'Neil\gcc", "-O1"]),
        ("linux", r"/opt/my\ tools/gcc '-DA=a b'", ["/opt/my tools/gcc", "-DA=a b"]),
    ],
)
def test_compiler_command_is_split_by_platform_rules(platform, command, expected, monkeypatch):
    monkeypatch.setattr(toolchain, "sys", SimpleNamespace(platform=platform))
    assert split_command(command) == expected


def test_compiler_path_with_spaces_needs_no_quotes(tool, tmp_path):
    (tmp_path / "my gcc").symlink_to(tool("gcc"))
    assert toolchain.get_compiler_name(str(tmp_path / "my gcc")).startswith("my gcc")


def test_windows_libraries_build_without_c_runtime_and_export_what_python_calls(model, cache_directory):
    def build_dll(sources, inputs):
        arguments = ["-target", "x86_64-windows-gnu", *inputs, *host.get_shared_library_flags(None, "win32")]
        return build_cached(sources, arguments, ".dll").read_bytes()

    # The code of a larger model may call memcpy, or probe the stack. This function does both.
    large = "struct s { char a[9999]; }; void large(struct s *p, void f(struct s *)) { struct s copy = *p; f(&copy); }"
    sources = host.render_shared_sources(model, has_enrollment=True) | {"large.c": large}
    engine = build_dll(sources, ["large.c", *host.get_harness_arguments(True)])
    hook = build_dll({"block_log.c": host.read_support_file("block_log.c")}, ["block_log.c"])
    assert {file.name for file in cache_directory.rglob("*.lib")} == {"compiler_rt.lib", "kernel32.lib"}
    # The libraries have no symbol table, so any name in them is an export.
    exports = {name.decode() for name in re.findall(rb"(?:harness|kws)_\w+", engine)}
    assert exports >= set(re.findall(r"(\w+)\(", host.DECLARATIONS))
    assert b"log_block" in hook


def test_eviction_removes_least_recently_used_entries_and_keeps_user_files(cache_directory, monkeypatch):
    monkeypatch.setattr(build_cache, "MAX_ENTRIES", 4)
    monkeypatch.setattr(toolchain, "compile_c", lambda arguments, *_: arguments[-1].write_bytes(b"built"))

    def build_entry(index):
        return build_cached({"a.c": str(index)}, ["a.c"], ".o")

    artifacts = [build_entry(index) for index in range(6)]
    assert all(artifact.exists() for artifact in artifacts), "a recent entry may still be in use"
    user_file = cache_directory / ("f" * 32) / "readme.txt"
    user_file.parent.mkdir()
    user_file.write_text("not an artifact")
    for timestamp, path in enumerate([user_file, *artifacts]):
        os.utime(path.parent, (timestamp, timestamp))
    build_entry(0)
    build_entry(6)
    assert [artifact.exists() for artifact in artifacts] == [True, False, False, False, False, True]
    assert user_file.exists()
