"""The ESP32 boards, with a mock of idf.py that records its calls."""

import os
import re
from pathlib import Path

import pytest

import harklet
from harklet import HarkletError
from harklet_codegen.esp32 import DMA_BLOCK_COUNT, DMA_BLOCK_FRAMES, I2S_PINS
from harklet_core.modelfile import compute_hash

MOCK_SCRIPT = """#!/bin/sh
echo "$@" >> "$0.log"
case "$*" in *"$FAILING_ACTION") exit 2;; esac
mkdir -p "$2/build"
echo elf > "$2/build/$(sed -n 's/^project(\\(.*\\))/\\1/p' "$2/CMakeLists.txt").elf"
echo image > "$2/build/merged-binary.bin"
"""


@pytest.fixture
def read_idf_calls(tmp_path, monkeypatch):
    """Installs the mock. `read_idf_calls()` returns the arguments of each call."""
    (tmp_path / "idf.py").write_text(MOCK_SCRIPT)
    (tmp_path / "idf.py").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("FAILING_ACTION", "none")
    monkeypatch.setattr("harklet_boards.esp_idf.get_cache_directory", lambda: tmp_path / "cache")
    return lambda: [line.split() for line in (tmp_path / "idf.py.log").read_text().splitlines()]


@pytest.mark.parametrize("target", I2S_PINS)
def test_target_name_is_a_board_and_a_budget_core(target):
    board, budget = harklet.find_board(target.upper()), harklet.board_budget(target)
    assert board.esp_idf.target == target and harklet.Budget(core=board.chip).core == board.chip
    assert tuple(map(int, re.findall(r"GPIO(\d+)", board.wiring))) == I2S_PINS[target]
    assert budget.core == "rv32imc" and budget.buffer_samples <= (DMA_BLOCK_COUNT - 1) * DMA_BLOCK_FRAMES


def test_flash_command_builds_flashes_and_monitors_with_idf(cli, read_idf_calls, model):
    result = cli("flash", "ready", "--board", "xiao-esp32s3-sense", "--port", "COM7", "--monitor")
    build_call, *later_calls = read_idf_calls()
    project = Path(build_call[1])
    assert result.exit_code == 0 and "Wrote it to COM7" in result.stdout
    assert "IDF_TARGET=esp32s3" in build_call and build_call[-1] == "merge-bin"
    assert later_calls == [["-C", str(project), "--port=COM7", action] for action in ("flash", "monitor")]
    assert "\nCONFIG_HARKLET_MICROPHONE_PDM=y" in (project / "sdkconfig.defaults").read_text()
    assert compute_hash(model) in (project / "../../src/kws.h").read_text()


def test_changed_defaults_of_a_custom_board_replace_the_stored_configuration(
    read_idf_calls, copy_board, model, tmp_path
):
    board = copy_board("esp32-c3", {'"esp32c3" }': '"esp32c3", defaults = "pins" }'})
    for pin in (7, 7, 10):
        (board / "pins").write_text(f"CONFIG_HARKLET_I2S_SD_GPIO={pin}\n")
        harklet.build(model, board, tmp_path / "firmware")
    first, repeated, changed = read_idf_calls()
    assert first == repeated != changed
    assert Path(changed[1], "sdkconfig.defaults").read_text().endswith("\nCONFIG_HARKLET_I2S_SD_GPIO=10\n")
    assert (tmp_path / "firmware/my-b-ard.bin").read_text() == "image\n"


@pytest.mark.parametrize("action", ["merge-bin", "flash"])
def test_idf_failure_is_an_error_and_the_last_call(action, read_idf_calls, model, monkeypatch):
    monkeypatch.setenv("FAILING_ACTION", action)
    with pytest.raises(HarkletError, match=f"idf.py {action} failed with exit status 2"):
        harklet.flash(model, "esp32")
    assert read_idf_calls()[-1][-1] == action


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        (["flash", "ready"], "idf.py is not on the PATH"),
        (["flash", "ready", "--probe", "1"], "through a serial port"),
        (["flash", "ready", "--cc", "gcc"], "ESP-IDF's compiler, got cc 'gcc'"),
        (["flash", "ready", "--pack"], "serial protocol"),
        (["monitor"], "idf.py monitor"),
    ],
)
def test_unsupported_request_names_the_cause(arguments, expected_error, cli, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    result = cli(*arguments, "--board", "esp32-s3")
    assert result.exit_code == 1 and expected_error in result.stderr
