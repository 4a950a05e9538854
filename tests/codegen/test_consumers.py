"""An export builds with each supported build system, and gives the same events as the host.

An export is the C library that is generated for a model. The host is the same C, run through `harklet.Recognizer`.
"""

import configparser
import dataclasses
import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
import yaml
from scipy import signal

import harklet
from harklet_boards.description import BUILT_IN_DIRECTORY
from harklet_codegen.library import render_library
from harklet_core.audio import encode_wav

from ..simulator.models import raise_thresholds, replace_front_end
from .building import CONSUMERS_DIRECTORY, STORED_MODELS_DIRECTORY, STRICT_FLAGS, run_command

SPECIAL_LABELS = [
    "for",
    "1",
    "a-b",
    "a_b",
    "zoom in",
    "开灯",
    "*/",
    '"',
    "\\",
    "<b>",
    "??/",
    "%s\n",
    "count",
    "A-B",
    "é",
    "e",
]


@pytest.fixture(scope="module")
def models(model):
    return {"lamp": model, "fan": replace_front_end(model, low_hz=model.front_end.low_hz + 10)}


@pytest.fixture(scope="module")
def exports(models, tmp_path_factory):
    directory = tmp_path_factory.mktemp("my libraries")
    for name, model in models.items():
        harklet.export(model, directory / name, name=name, self_test=name == "lamp")
    return directory


@pytest.mark.parametrize("system", ["cmake", "esp-idf", "zephyr"])
def test_two_models_work_interleaved_in_c_and_cpp(system, exports, models, keyword_audio, tool, tmp_path):
    entry = yaml.safe_load((exports / "lamp/zephyr/module.yml").read_text())["build"]["cmake"]
    options = [f"-DEXPORTS={exports}", f"-DBUILD_SYSTEM={system}", f"-DENTRY={entry if system == 'zephyr' else '.'}"]
    options += ["-DCONFIG_MAIN_STACK_SIZE=4096"] * (system == "zephyr")
    run_command(
        tool("cmake"), "-S", CONSUMERS_DIRECTORY, "-B", tmp_path, f"-DCMAKE_CXX_COMPILER={tool('g++')}", *options
    )
    run_command("cmake", "--build", tmp_path)
    lines = run_command(tmp_path / "consumer", input=keyword_audio.tobytes()).splitlines()
    expected_lines = {}
    for name, model in models.items():
        expected_lines[name] = [
            f"{model.words.index(e.word)} {e.confidence}" for e in harklet.Recognizer(model).recognize(keyword_audio)
        ]
        assert [line.removeprefix(f"{name} ") for line in lines if line.startswith(name)] == expected_lines[name] != []
    assert expected_lines["lamp"] != expected_lines["fan"]


def test_a_cortex_m0_build_by_cmake_needs_no_heap_libm_float_or_64_bits(exports, tool, tmp_path):
    """The Pico SDK selects its compiler like this. An M0 faults on unaligned access, which the cast warning finds."""
    flags = " ".join(["-mcpu=cortex-m0 -mthumb -O2 -Wcast-align=strict", *STRICT_FLAGS])
    cross_options = [f"-DCMAKE_C_COMPILER={tool('arm-none-eabi-gcc')}", f"-DCMAKE_C_FLAGS={flags}"]
    bare_metal_options = ["-DCMAKE_SYSTEM_NAME=Generic", "-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY"]
    run_command(tool("cmake"), "-S", exports / "lamp", "-B", tmp_path, *cross_options, *bare_metal_options)
    run_command("cmake", "--build", tmp_path)
    symbols = re.findall(r" (\w) (\S+)", run_command("arm-none-eabi-nm", tmp_path / "libharklet_lamp.a"))
    undefined_symbols = {name for kind, name in symbols if kind == "U" and not name.startswith("lamp_")}
    assert all(re.fullmatch(r"mem(cpy|set|move)|__aeabi_u?idiv(mod)?|__clzsi2", name) for name in undefined_symbols), (
        undefined_symbols
    )
    assert all(name.startswith("lamp_") for kind, name in symbols if kind in "TR")
    assert not [name for kind, name in symbols if kind in "bBdDC"], "there must be no global state"


def test_no_access_is_unaligned_or_undefined(exports, keyword_audio, tool, tmp_path):
    sources = [
        *exports.glob("*/src/*.c"),
        CONSUMERS_DIRECTORY / "start.c",
        CONSUMERS_DIRECTORY / "print.c",
        CONSUMERS_DIRECTORY / "main.cpp",
    ]
    sanitizer_flags = ["-fsanitize=undefined,alignment", "-fno-sanitize-recover", "-O1"]
    includes = [f"-I{directory}" for directory in exports.glob("*/src")]
    run_command(tool("gcc"), *sanitizer_flags, *includes, *sources, "-lstdc++", "-o", tmp_path / "checked")
    assert "lamp" in run_command(tmp_path / "checked", input=keyword_audio.tobytes())


def run_sketch(model, samples, tool, tmp_path):
    """Return the lines that the export's sketch prints for `samples`, after it has set the XIAO firmware's gain."""
    library = tmp_path / "libraries" / "kws"
    harklet.export(model, library)
    shutil.copytree(CONSUMERS_DIRECTORY / "arduino", tmp_path / "hardware" / "test" / "mbed_nano")
    (tmp_path / "build").mkdir()
    search_options = [
        "-hardware",
        tmp_path / "hardware",
        "-hardware",
        "/usr/share/arduino-builder",
        "-tools",
        "/usr/bin",
    ]
    build_options = ["-libraries", library.parent, "-build-path", tmp_path / "build", "-fqbn", "test:mbed_nano:host"]
    assert "WARNING" not in run_command(
        tool("arduino-builder"), *search_options, *build_options, *library.glob("examples/Nano*/*.ino")
    )
    gain, *lines = run_command(tmp_path / "build" / "sketch.elf", input=samples.tobytes()).splitlines()
    xiao_gain_db = int(re.search(r"GAIN_DB = (\d+)", (BUILT_IN_DIRECTORY / "xiao-sense/board.c").read_text())[1])
    assert gain == f"gain={0x28 + 2 * xiao_gain_db}"  # nrfx: 0x28 is 0 dB, and 0x50 is 20 dB.
    return lines


@pytest.mark.parametrize("rate", [16000, 8000])
def test_arduino_builder_finds_the_library_and_the_sketch_prints_the_hosts_events(
    rate, model, keyword_audio, tool, tmp_path
):
    model = raise_thresholds(replace_front_end(model, sample_rate=rate), -2000 if rate == 8000 else 0)
    samples = (
        keyword_audio if rate == 16000 else (signal.lfilter([1, 3, 3, 1], 8.0, keyword_audio)[1::2]).astype(np.int16)
    )
    expected = [event.word for event in harklet.Recognizer(model).feed(samples)]
    assert run_sketch(model, keyword_audio, tool, tmp_path) == expected != []


@pytest.fixture(scope="module")
def phrase_case(example):
    """A stored grammar whose slot `speed` has tenths, test audio, and the last event of each phrase in that audio."""
    model = harklet.load_model(STORED_MODELS_DIRECTORY / "typed-phrases.harklet")
    model = dataclasses.replace(model, meanings=dataclasses.replace(model.meanings, scales=(1, 10)))
    samples = np.pad(harklet.read_audio(example / "recording.ogg", 16000), (0, 32000))
    events = [event for event in harklet.Recognizer(model).feed(samples) if event.ends_phrase]
    assert any(event.slots for event in events)
    return model, samples, events


def test_sketch_prints_intents_and_slots(phrase_case, tool, tmp_path):
    model, samples, events = phrase_case
    expected = []
    for event in events:
        expected += [event.intent, *(f"  {slot}={value:.3f}" for slot, value in event.slots.items())]
    assert run_sketch(model, samples, tool, tmp_path) == expected


def configure_zephyr_module(directory, tool, **kconfig):
    """Return the result of the module's CMake file, as a script, with these Kconfig values."""
    functions = ("zephyr_library_named", "zephyr_library_sources", "zephyr_include_directories")
    stubs = "".join(f"function({name})\nendfunction()\n" for name in functions)
    script = directory / "configure.cmake"
    script.write_text(f"cmake_minimum_required(VERSION 3.20)\n{stubs}include(zephyr/CMakeLists.txt)\n")
    definitions = [f"-DCONFIG_{name}={value}" for name, value in kconfig.items()]
    return subprocess.run([tool("cmake"), *definitions, "-P", script], cwd=directory, capture_output=True, text=True)


@pytest.mark.parametrize("is_optimized", [True, False])
@pytest.mark.parametrize("option", ["MAIN_STACK_SIZE", "HARKLET_LAMP_THREAD_STACK_SIZE"])
def test_zephyr_module_rejects_small_stack_and_names_sufficient_size(option, is_optimized, model, tool, tmp_path):
    harklet.export(model, tmp_path, name="lamp")
    assert "config HARKLET_LAMP_THREAD_STACK_SIZE\n" in (tmp_path / "zephyr/Kconfig").read_text()
    macros = run_command(tool("gcc"), "-Os" if is_optimized else "-O0", "-dM", "-E", tmp_path / "src/lamp.h")
    required_bytes = int(re.search(r"LAMP_STACK_BYTES (\d+)", macros)[1]) + 512
    defaults = {"MAIN_STACK_SIZE": 1024, "HARKLET_LAMP_THREAD_STACK_SIZE": 0}
    defaults |= {} if is_optimized else {"NO_OPTIMIZATIONS": "y"}
    for size in (1024, required_bytes - 1):
        result = configure_zephyr_module(tmp_path, tool, **defaults | {option: size})
        assert result.returncode and f"CONFIG_{option}={required_bytes}" in result.stderr
    assert configure_zephyr_module(tmp_path, tool, **defaults | {option: required_bytes}).returncode == 0
    assert configure_zephyr_module(tmp_path, tool, **defaults, ARCH_POSIX="y").returncode == 0


def test_the_manifests_have_all_required_fields(exports):
    directory, properties = exports / "lamp", configparser.ConfigParser()
    properties.read_string("[arduino]\n" + (directory / "library.properties").read_text())
    arduino, platformio = properties["arduino"], json.loads((directory / "library.json").read_text())
    component = yaml.safe_load((directory / "idf_component.yml").read_text())
    assert {"name", "version", "author", "maintainer", "sentence", "paragraph", "url"} <= set(arduino)
    assert {"name", "version", "description", "keywords"} <= set(platformio) and len(platformio["description"]) < 256
    assert all(re.fullmatch(r"\d+\.\d+\.\d+", manifest["version"]) for manifest in (arduino, platformio, component))
    assert all((directory / "src" / header).is_file() for header in [arduino["includes"], *platformio["headers"]])


def test_the_manifests_list_the_sketchs_board_and_no_16_bit_platform(exports):
    (architectures,) = re.findall(
        r"^architectures=(.*)", (exports / "lamp/library.properties").read_text(), re.MULTILINE
    )
    platforms = {*architectures.split(","), *json.loads((exports / "lamp/library.json").read_text())["platforms"]}
    assert {"mbed_nano", "nordicnrf52"} <= platforms
    assert not [name for name in platforms if re.search(r"\*|avr|msp430|stm8|mcs51", name)]


@pytest.mark.parametrize("target", ["avr-freestanding", "msp430-freestanding"])
@pytest.mark.parametrize("file", ["lamp.c", "lamp_audio.h"])
def test_the_first_error_on_a_16_bit_target_names_the_32_bit_requirement(exports, target, file, tmp_path):
    compiler = [sys.executable, "-m", "ziglang", "cc", "-target", target, "-c", "-xc"]
    result = subprocess.run([*compiler, exports / "lamp/src" / file], capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode and "needs a 32-bit processor" in re.search("error: .*", result.stderr)[0]


@pytest.mark.parametrize("uses_recording", [False, True])
def test_the_self_test_passes_and_detects_a_confidence_that_is_off_by_one(
    uses_recording, model, keyword_audio, tool, tmp_path
):
    (tmp_path / "a.wav").write_bytes(encode_wav(keyword_audio[:16000], 16000))
    harklet.export(model, tmp_path, self_test=tmp_path / "a.wav" if uses_recording else True)
    main = '#include "kws_selftest.h"\nint main(void) { kws_t r; return !kws_selftest(&r); }\n'
    (tmp_path / "src/main.c").write_text(main)

    def run_self_test():
        run_command(tool("gcc"), *STRICT_FLAGS, *tmp_path.glob("src/*.c"), "-o", tmp_path / "selftest")
        return subprocess.run([tmp_path / "selftest"]).returncode == 0

    assert run_self_test()
    off_by_one = render_library(raise_thresholds(model))
    (tmp_path / "src/kws.c").write_text(off_by_one["src/kws.c"])
    assert not run_self_test()


def read_readme_example(directory):
    """Return the C code block of the README.md of the export in `directory`."""
    (example,) = re.findall(r"```c\n(.*?)```", (directory / "README.md").read_text(encoding="ascii"), re.DOTALL)
    return example


@pytest.mark.parametrize(
    ("kind", "expected_names"),
    [
        ("ready", {"LAMP_WORD_DOWN"}),
        ("stereo", {"LAMP_WORD_DOWN"}),
        ("vacant", {"LAMP_WORD_GO"}),
        ("speakers", {"LAMP_WORD_F1", "speaker"}),
        ("no-intents", {"LAMP_WORD_FASTER", "ends_phrase"}),
        ("recorded-phrases", {"LAMP_INTENT_ORDER", "ends_phrase"}),
        ("typed-wake-commands", {"LAMP_INTENT_FASTER", "LAMP_NO_INTENT"}),
        ("typed-wake-phrases", {"LAMP_INTENT_PAINT", "LAMP_SLOT_COLOUR", "LAMP_VALUE_RED", "LAMP_SLOT_SPEED"}),
    ],
)
@pytest.mark.parametrize("loadable", [False, True])
def test_readme_example_compiles_and_uses_the_models_names(kind, expected_names, loadable, model, tool, tmp_path):
    if kind == "stereo":
        model = model.with_array(harklet.MicrophoneArray(50))
    elif kind == "vacant":
        model = harklet.learn(model, harklet.Dataset(16000, []), forget=["down"])
    elif kind == "no-intents":
        model = dataclasses.replace(
            harklet.load_model(STORED_MODELS_DIRECTORY / "recorded-phrases.harklet"), meanings=None
        )
    else:
        model = harklet.load_model(STORED_MODELS_DIRECTORY / f"{kind}.harklet")
    harklet.export(model, tmp_path, name="lamp", loadable=loadable)
    example = read_readme_example(tmp_path)
    assert expected_names <= set(re.findall(r"\w+", example))
    assert ("event->word" in example) == (model.meanings is None)
    run_command(tool("gcc"), *STRICT_FLAGS, "-I", tmp_path / "src", "-fsyntax-only", "-xc", "-", input=example.encode())


def test_readme_example_acts_once_on_each_phrase(phrase_case, tool, tmp_path):
    model, samples, events = phrase_case
    harklet.export(model, tmp_path)
    example = read_readme_example(tmp_path).replace("/* Act on this intent. */", "puts(kws_intents[event->intent]);")
    assert "KWS_SCALE_SPEED, which is 10" in example
    main = "int main(void) { int16_t x; start_recognizer(); while (fread(&x, 2, 1, stdin)) process_audio(&x, 1); }\n"
    (tmp_path / "src/main.c").write_text(f"#include <stdio.h>\n{example}{main}")
    run_command(tool("gcc"), *STRICT_FLAGS, *tmp_path.glob("src/*.c"), "-o", tmp_path / "example")
    assert run_command(tmp_path / "example", input=samples.tobytes()).split() == [event.intent for event in events]


@pytest.mark.parametrize("labels", [SPECIAL_LABELS[:8], SPECIAL_LABELS[8:], SPECIAL_LABELS[2:4] + SPECIAL_LABELS[-6:]])
@pytest.mark.parametrize("compiler", [["gcc", *STRICT_FLAGS], ["g++", "-Wall", "-Wextra", "-Werror"]], ids=["c", "c++"])
def test_any_label_gets_a_distinct_identifier_and_an_escaped_string(labels, compiler, model, tool, tmp_path):
    harklet.export(dataclasses.replace(model, words=tuple(labels)), tmp_path)
    names = re.findall(r"^ +(KWS_WORD_\w+) =", (tmp_path / "src/kws.h").read_text(), re.MULTILINE)
    statements = "kws_t r; kws_init(&r, NULL, NULL);"
    statements += "".join(f'printf("%s|%s|", kws_words[{name}], kws_word(&r, {name}));' for name in names)
    statements += "return kws_word(&r, -1) || kws_word(&r, KWS_WORD_COUNT);"
    (tmp_path / "src/main.c").write_text(f'#include <stdio.h>\n#include "kws.h"\nint main(void) {{ {statements} }}\n')
    run_command(tool(compiler[0]), *compiler[1:], *tmp_path.glob("src/*.c"), "-o", tmp_path / "labels")
    assert run_command(tmp_path / "labels").split("|") == [*np.repeat(labels, 2), ""]
    for path in ("library.json", "library.properties", "CMakeLists.txt", "README.md"):
        assert (tmp_path / path).read_bytes().isascii()
