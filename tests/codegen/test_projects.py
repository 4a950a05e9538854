"""The export's projects for ESP-IDF, Arduino on an ESP32, and Zephyr give the host's events on stubs of those SDKs."""

import dataclasses
import re

import numpy as np
import pytest
from scipy import signal

import harklet
from harklet_core.audio import simulate_delayed_stereo

from ..simulator.models import raise_thresholds, replace_front_end
from .building import CONSUMERS_DIRECTORY, STORED_MODELS_DIRECTORY, run_command

STUBBED_HEADERS = {
    "esp_idf.h": "driver/i2s_std.h driver/i2s_pdm.h esp_attr.h sdkconfig.h freertos/FreeRTOS.h freertos/task.h",
    "zephyr.h": "zephyr/audio/dmic.h zephyr/kernel.h",
}
KCONFIG = {"I2S_SCK_GPIO": 1, "I2S_WS_GPIO": 2, "I2S_SD_GPIO": 3, "PDM_CLOCK_GPIO": 4, "PDM_DATA_GPIO": 5, "GAIN": 3}
ESP_IDF_FLAGS = [
    *(f"-DCONFIG_HARKLET_{name}={value}" for name, value in KCONFIG.items()),
    "-DCONFIG_IDF_TARGET_ESP32S3",
    "-Wl,--defsym=main=app_main",
]


@pytest.fixture(scope="module")
def get_case(model, keyword_audio, tool, tmp_path_factory):
    """`get_case(kind)` returns a model, audio for it, and its export, which has the stubs and the library's object."""
    cases = {}

    def create_case(kind):
        case_model, samples = model, keyword_audio
        if kind == "stereo":
            case_model, samples = model.with_array(harklet.MicrophoneArray(50)), simulate_delayed_stereo(samples)
        elif kind == "8 kHz":
            case_model = raise_thresholds(replace_front_end(model, sample_rate=8000), -2000)
        elif kind == "phrases":
            case_model = harklet.load_model(STORED_MODELS_DIRECTORY / "typed-wake-phrases.harklet")
            semantics = dataclasses.replace(case_model.meanings, scales=(1, 100))
            case_model = dataclasses.replace(case_model, meanings=semantics)
            samples = np.pad(harklet.read_audio(STORED_MODELS_DIRECTORY / "phrases.ogg", 16000), (20000, 32000))
        directory = tmp_path_factory.mktemp("export")
        harklet.export(case_model, directory, name="lamp")
        for stub, headers in STUBBED_HEADERS.items():
            for header in headers.split():
                (directory / "src" / header).parent.mkdir(parents=True, exist_ok=True)
                (directory / "src" / header).write_text(f'#include "{CONSUMERS_DIRECTORY / stub}"\n')
        options = f"@{directory}/examples/Esp32/build_opt.h"
        run_command(tool("gcc"), options, "-c", directory / "src/lamp.c", "-o", directory / "lamp.o")
        return case_model, samples >> 3 << 3, directory

    return lambda kind: cases.get(kind) or cases.setdefault(kind, create_case(kind))


def run_program(directory, samples, compiler, *arguments):
    flags = ["-Wall", "-Wextra", "-Werror", "-I", directory / "src", directory / "lamp.o", "-o", directory / "program"]
    run_command(compiler, *flags, *arguments)
    return run_command(directory / "program", input=samples.tobytes()).splitlines()


def recognize_with_gap(model, samples, gap_start, gap_length):
    """Return the last event of each phrase before the gap, and of each after it."""
    recognizer = harklet.Recognizer(model)
    before = recognizer.feed(samples[:gap_start]) + recognizer.skip(gap_length)
    after = recognizer.feed(samples[gap_start + gap_length :])
    assert after
    return [[event for event in events if event.ends_phrase] for events in (before, after)]


def format_event(event):
    slots = (f" {name}={value:{'' if isinstance(value, str) else '.2f'}}" for name, value in event.slots.items())
    return f"intent {event.intent}{''.join(slots)}" if event.intent else f"word {event.word}"


@pytest.mark.parametrize(
    ("kind", "is_pdm", "expected_pins"),
    [("words", False, "I2S 1 2 3"), ("stereo", False, "I2S 1 2 3"), ("8 kHz", True, "PDM 4 5")],
)
def test_esp_idf_project_prints_host_events_and_dropped_samples(kind, is_pdm, expected_pins, get_case):
    model, samples, directory = get_case(kind)
    source = directory / "examples/esp-idf/main/main.c"
    microphone_flag = f"-DCONFIG_HARKLET_MICROPHONE_PDM={is_pdm:d}"
    pins, _, *lines = run_program(directory, samples, "gcc", *ESP_IDF_FLAGS, microphone_flag, source)
    before, after = recognize_with_gap(model, samples, 39 * 256, 256)
    dropped_line = f"dropped {256 * model.front_end.microphone_count} samples"
    assert pins == f"{expected_pins} at {model.front_end.sample_rate}"
    assert lines == [*map(format_event, before), dropped_line, *map(format_event, after)]


def test_kconfig_defines_the_options_of_the_project(get_case):
    project = get_case("words")[2] / "examples/esp-idf"
    sources = "".join(path.read_text() for path in project.rglob("*") if path.is_file())
    defined = set(re.findall(r"config (HARKLET_\w+)", sources))
    assert set(re.findall(r"CONFIG_(HARKLET_\w+)", sources)) == defined - {"HARKLET_MICROPHONE_I2S"}


def test_arduino_options_put_the_tables_in_ram(get_case):
    sections = run_command("size", "-A", get_case("words")[2] / "lamp.o")
    assert int(re.search(r"\.dram1\.\w+ +(\d+)", sections)[1]) > 20000


@pytest.mark.parametrize(
    ("macro", "board_name"),
    [("CONFIG_IDF_TARGET_ESP32C6", "esp32-c6"), ("ARDUINO_XIAO_ESP32S3", None)],
)
def test_arduino_sketch_uses_the_boards_pins_and_prints_host_events(macro, board_name, get_case, tool):
    model, samples, directory = get_case("words")
    core = CONSUMERS_DIRECTORY / "arduino/cores/host"
    (directory / "sketch.cpp").write_text(
        f'#include "{core}/main.cpp"\n#define SET_LOOP_TASK_STACK_SIZE(size) static_assert(size > 8192)\n'
        '#include "examples/Esp32/Esp32.ino"\nbool raise_interrupt() { return true; }\n'
    )
    macros = [f"-D{macro}", f"-DCONFIG_IDF_TARGET_ESP32S3={board_name is None:d}"]
    pins, *lines = run_program(directory, samples, tool("g++"), *macros, directory / "sketch.cpp")
    wiring = board_name and " ".join(re.findall(r"GPIO(\d+)", harklet.find_board(board_name).wiring))
    assert pins == (f"I2S {wiring} at 16000" if wiring else "PDM 42 41 at 16000")
    before, after = recognize_with_gap(model, samples, 39 * 256, 256)
    assert lines == [*(event.word for event in before), "Dropped samples: 256", *(event.word for event in after)]


@pytest.mark.parametrize("kind", ["phrases", "8 kHz"])
def test_zephyr_sample_prints_host_events_and_restarts_a_stopped_driver(kind, get_case):
    model, samples, directory = get_case(kind)
    _, *lines = run_program(directory, samples, "gcc", directory / "examples/zephyr/src/main.c")
    samples_per_ms = model.front_end.sample_rate // 1000
    if kind == "8 kHz":
        delivered = np.delete(samples, np.s_[39 * 320 : 51 * 320])
        decimated = signal.lfilter([1, 3, 3, 1], 8.0, delivered)[1::2].astype(np.int16)
        samples = np.insert(decimated, 39 * 160, samples[: 12 * 160])  # The gap, whose content is not used.
    before, after = recognize_with_gap(model, samples, 780 * samples_per_ms, 240 * samples_per_ms)
    assert lines == [*map(format_event, before), f"dropped {240 * samples_per_ms} samples", *map(format_event, after)]
    assert kind != "phrases" or {"intent paint colour=blue", "intent speed speed=0.21"} <= set(lines)
