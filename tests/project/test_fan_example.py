"""examples/fan: it is made with its committed lock, passes `harklet test`, and its C acts in every language."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import harklet
from harklet.evaluation.synthetic.voices import EspeakSynthesizer


@pytest.fixture(scope="module")
def fan(cli, tmp_path_factory):
    source = Path(__file__).parents[2] / "examples/fan"
    directory = shutil.copytree(source, tmp_path_factory.mktemp("fan") / "fan", ignore=shutil.ignore_patterns("*build"))
    result = cli("make", "--project", directory, "--locked")
    assert result.exit_code == 0, result.stderr
    return directory


def run_cmake(tool, directory, *arguments):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    result = subprocess.run([tool("cmake"), *arguments], cwd=directory, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.fixture(scope="module")
def program(fan, tool):
    flags = "-DCMAKE_C_FLAGS=-std=c99 -Wall -Wextra -Wconversion -Wpedantic -Werror"
    run_cmake(tool, fan, "-B", "cmake-build", flags)
    run_cmake(tool, fan, "--build", "cmake-build")
    return fan / "cmake-build/ceiling_fan"


def test_example_is_within_its_limits(cli, fan):
    result = cli("test", "--project", fan, "--utterances", 4, "--json")
    assert result.exit_code == 0, result.stderr
    suites = json.loads(result.stdout)["suites"]
    assert {suite["language"]: len(suite["by_intent"]) for suite in suites} == {"en": 10, "de": 10, "zh": 10}


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("en", "hello breezy, set the speed to five"),
        ("de", "hallo Brise, Stufe fünf"),
        ("zh", "你好小风, 风速调到五档"),
    ],
)
def test_one_handler_acts_in_every_language(fan, program, language, text):
    utterances = EspeakSynthesizer(language).synthesize_texts([text] * 5, 16000, np.random.default_rng(0))
    audio = np.concatenate([np.pad(samples, 24000) for _, samples in utterances])
    lines = subprocess.check_output([program, language], input=audio.tobytes()).decode().splitlines()
    assert "fan on, speed 5, blowing down, light off, timer 0" in lines
    events = harklet.Recognizer(harklet.load_model(fan / f"build/{language}.harklet")).recognize(audio)
    phrases = [event for event in events if event.ends_phrase and event.intent]
    for event, line in zip(phrases, lines, strict=True):
        assert event.intent != "set_speed" or f"speed {event.slots['speed']}," in line


def test_cmake_runs_make_when_the_project_changes(fan, program, tool, edit_file):
    edit_file('"cancel the timer"', '"cancel the timer", "forget the countdown"', fan / "harklet.toml")
    run_cmake(tool, fan, "--build", "cmake-build")
    assert b"countdown" in program.read_bytes()
