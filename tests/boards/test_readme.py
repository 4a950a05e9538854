"""The README's first example, from its text to a command that the image recognizes on an emulated chip."""

import re
import subprocess

import numpy as np

import harklet
from harklet_boards.monitoring import Monitor

from ..test_docs import ROOT, parse_harklet_commands
from .conftest import CHIP_MODELS
from .formats import read_hex

SAMPLE_RATE = 16000


def test_text_only_example_builds_image_that_recognizes_a_command(cli, get_svd, tool, tmp_path, monkeypatch):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    init_arguments = next(arguments for arguments in parse_harklet_commands(readme) if arguments[0] == "init")
    board = harklet.find_board(init_arguments[init_arguments.index("--board") + 1])
    wake_word, command_text = re.search(r'# say "(.+), (.+)"', readme).groups()

    monkeypatch.chdir(tmp_path)
    assert cli(*init_arguments).exit_code == 0
    monkeypatch.chdir(init_arguments[1])
    for arguments in (["make"], ["build", "-o", tmp_path / "firmware"]):  # `flash` writes this image.
        result = cli(*arguments)
        assert result.exit_code == 0, result.stderr
    chip_class = CHIP_MODELS[board.name][0]
    address, image = read_hex((tmp_path / "firmware" / f"{board.name}.hex").read_bytes())
    assert address == chip_class.FLASH_START
    chip = chip_class(get_svd(board.name), image, board.baud)

    text = f"{wake_word}, {command_text}"
    subprocess.run([tool("espeak-ng"), "-v", "en-us", "-s", "140", "-w", tmp_path / "command.wav", text], check=True)
    samples = np.pad(harklet.read_audio(tmp_path / "command.wav", SAMPLE_RATE) // 4, (SAMPLE_RATE // 4, 0))
    monitor = Monitor(chip.open_link(), timeout_seconds=0.01)
    chip.play(samples, SAMPLE_RATE)
    chip.run(len(samples) / SAMPLE_RATE + 0.7)
    reports = list(monitor)
    assert all(isinstance(report, harklet.Event) for report in reports), "the board dropped samples"
    assert [report.word for report in reports] == [wake_word, *command_text.split()]
    assert chip.led_changes
