"""An export as a native module of MicroPython. pytest runs this file only when it is given by name.

Set MPY_DIR to MicroPython's sources, install the Python package `ar`, and have the Unix port on the path.
"""

import os
import shutil
import sys

import pytest

import harklet

from .building import CONSUMERS_DIRECTORY, run_command
from .test_bindings import prepare_api_calls


def build_module(export, architecture):
    """Return the path of the .mpy file that the Makefile in the directory `export` builds for `architecture`."""
    options = f"MPY_DIR={os.environ['MPY_DIR']}", f"ARCH={architecture}", f"PYTHON={sys.executable}"
    run_command("make", "-C", export / "micropython", *options)
    return export / "micropython" / f"{export.name}.mpy"


def test_the_module_gives_the_hosts_events(model, keyword_audio, tool, tmp_path):
    expected = prepare_api_calls(tmp_path, model, keyword_audio)
    for file in (
        build_module(tmp_path / "kws", "x64"),
        build_module(tmp_path / "orders", "x64"),
        CONSUMERS_DIRECTORY / "api_calls.py",
    ):
        shutil.copy(file, tmp_path)
    for directory in "kws", "orders":  # They would be imported instead of the modules.
        shutil.rmtree(tmp_path / directory)
    assert run_command(tool("micropython"), "api_calls.py", cwd=tmp_path).splitlines() == expected


@pytest.mark.parametrize("architecture", ["armv6m", "armv7m", "armv7emsp", "armv7emdp"])
def test_the_module_links_for_arm(architecture, model, tmp_path):
    harklet.export(model, tmp_path / "kws")
    assert build_module(tmp_path / "kws", architecture).stat().st_size < 36_000


def test_a_slot_with_decimals_has_a_float_value(speech, tool, tmp_path):
    inputs = speech.parent / "inputs/commands"
    model = harklet.train(options=harklet.TrainingOptions(grammar=inputs / "half-degrees.jsgf"))
    harklet.export(model, tmp_path / "export/heat", name="heat")
    shutil.copy(build_module(tmp_path / "export/heat", "x64"), tmp_path)
    (tmp_path / "audio.raw").write_bytes(harklet.read_audio(inputs / "heat-to-twenty-point-five.flac", 16000).tobytes())
    script = "import heat; r = heat.Recognizer(); print((r.feed(open('audio.raw', 'rb').read()) + r.flush())[-1][-1])"
    assert run_command(tool("micropython"), "-c", script, cwd=tmp_path).strip() == "{'degrees': 20.5}"
