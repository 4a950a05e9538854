"""The ESPHome component, with the real `esphome` program, which has its own Python environment."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import harklet

from ..codegen.building import STORED_MODELS_DIRECTORY, run_command

TEST_DIRECTORY = Path(__file__).parent
EXAMPLE_DIRECTORY = TEST_DIRECTORY.parents[1] / "esphome"
MODEL_PATH = STORED_MODELS_DIRECTORY / "typed-wake-phrases.harklet"
BLOCK_SAMPLES, OVERFLOW_SAMPLES = 80000, 100  # As in host.yaml.


@pytest.fixture
def run_esphome(tool, tmp_path):
    """`run_esphome(*arguments)` returns the result of that command in `tmp_path`, with `harklet` on the PATH."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    return lambda *arguments: subprocess.run(
        [tool("esphome"), *map(str, arguments)],
        cwd=tmp_path,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def compile_host_program(source_directory, tool):
    """Return the path of the program. One translation unit is three times as fast to build as `esphome compile`."""
    sources = sorted(source_directory.glob("esphome/**/*.cpp"))
    unity_source = "".join(f'#define TAG TAG_{i}\n#include "{path}"\n#undef TAG\n' for i, path in enumerate(sources))
    (source_directory / "unity.cpp").write_text(unity_source)
    run_command(tool("gcc"), "-c", "harklet_model/kws.c", cwd=source_directory)
    flags = ["-std=gnu++20", "-DUSE_HOST", "-I.", "-I", TEST_DIRECTORY / "audio_libs", "-o", "program"]
    run_command(tool("g++"), *flags, "unity.cpp", "main.cpp", "kws.o", cwd=source_directory)
    return source_directory / "program"


def test_host_build_runs_automations_for_the_hosts_events(run_esphome, speech, tool, tmp_path):
    model = harklet.load_model(MODEL_PATH)
    harklet.export(model, tmp_path / "export")
    synthetic = harklet.read_audio(STORED_MODELS_DIRECTORY / "phrases.ogg", 16000)
    wake_word, paint_command = synthetic[:16000], synthetic[16000:48000]
    stop, other_word = (
        harklet.read_audio(min((speech / "commands/dev" / word).iterdir()), 16000) for word in ("stop", "yes")
    )
    parts = [
        [wake_word, paint_command],
        [synthetic[48000:]],
        [wake_word, stop],
        [wake_word, other_word],
        [np.zeros(60000, np.int16), wake_word],  # Recognition is restarted after this, which closes the window.
        [paint_command],
        [wake_word],
    ]
    blocks = [np.pad(block, (0, BLOCK_SAMPLES + OVERFLOW_SAMPLES - len(block))) for block in map(np.concatenate, parts)]

    shutil.copy(TEST_DIRECTORY / "host.yaml", tmp_path)
    variables = {
        "block_count": len(blocks),
        "restart_index": 4,
        "test_directory": TEST_DIRECTORY,
        "component_directory": EXAMPLE_DIRECTORY / "components",
    }
    substitutions = [argument for item in variables.items() for argument in ("-s", *item)]
    result = run_esphome(*substitutions, "compile", "--only-generate", "host.yaml")
    assert result.returncode == 0, result.stdout
    program = compile_host_program(tmp_path / ".esphome/build/host/src", tool)
    options = {"env": {"ESPHOME_PREFDIR": tmp_path}, "input": np.concatenate(blocks).tobytes(), "timeout": 120}
    outputs = [text.splitlines() for text in run_command(program, **options).split("end of block\n")[:-1]]

    recognizer, confidences = harklet.Recognizer(model), []
    for block in blocks[:3]:
        confidences.append(recognizer.feed(block[:BLOCK_SAMPLES])[-1].confidence)
        recognizer.skip(OVERFLOW_SAMPLES)
    wake = "wake hey lantern"
    assert outputs == [
        [wake, f"paint|make it navy|{confidences[0]}|blue||0"],
        [wake, f"speed|set speed to twenty one|{confidences[1]}||21|1", "only speed 21 nan"],
        [wake, f"power|stop|{confidences[2]}|||0"],
        [wake, "not understood", "timeout"],
        [wake],
        ["microphone running 0"],
        [wake, "timeout"],
    ]


def test_example_generates_its_esp32_code_from_a_project_file(run_esphome, tmp_path):
    shutil.copytree(EXAMPLE_DIRECTORY, tmp_path, dirs_exist_ok=True)
    (tmp_path / "secrets.yaml").write_text("wifi_ssid: test\nwifi_password: password\n")
    project = (tmp_path / "harklet.toml").read_text().replace('board = "esp32-s3"', 'output_directory = "out"')
    (tmp_path / "harklet.toml").write_text(f'\ufeff{project}\n[training]\nsize = "small"\n')  # It trains faster.
    result = run_esphome("compile", "--only-generate", "lamp.yaml")
    assert result.returncode == 0, result.stdout
    library = (tmp_path / ".esphome/build/lamp/src/harklet_model/kws.c").read_text()
    assert "#define KWS_TABLE DRAM_ATTR" in library and '"set_brightness"' in library


def test_invalid_configurations_name_the_cause(run_esphome, model, tmp_path):
    harklet.export(model, tmp_path / "ready")
    harklet.export(model, tmp_path / "renamed", name="lamp")
    harklet.export(model.with_array(harklet.MicrophoneArray(50)), tmp_path / "stereo")
    expected_errors = {
        "export: ready, on_intent: {intent: dowm, then: []}": "no intent 'dowm': it has down, go,",
        "export: ready, on_intent: {intent: yes, then: []}": "put the intent in quotes",
        "export: ready, on_wake_word: []": "the model has no wake word",
        "export: ready, on_not_understood: []": "requires a model whose commands follow a wake word",
        "export: renamed": "must have `--name kws`, got 'lamp'",
        "export: stereo": "channels must list 2 for this model, got 1",
        "export: .": "has no valid model.json",
        "model: ready, program: missing": "can't find the program 'missing'",
        "model: ready, language: de": "language requires project",
        "model: ready, export: ready": "Cannot specify more than one of",
    }
    common = (TEST_DIRECTORY / "host.yaml").read_text()
    common = "esphome: {name: host}\n" + common[common.index("\nhost:") : common.index("\nharklet:")]
    for index, options in enumerate(expected_errors):
        (tmp_path / f"{index}.yaml").write_text(f"{common}\nharklet: {{{options}}}\n")
    directories = [
        "-s",
        "test_directory",
        TEST_DIRECTORY,
        "-s",
        "component_directory",
        EXAMPLE_DIRECTORY / "components",
    ]
    output = run_esphome(*directories, "config", *sorted(tmp_path.glob("*.yaml"))).stdout
    _, *reports = re.split(r"Reading configuration", output)
    for report, expected_error in zip(reports, expected_errors.values(), strict=True):
        assert expected_error in report
