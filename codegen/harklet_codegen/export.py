"""The files of an export: the C library, its language bindings, manifests for build systems, and example projects."""

import re
from dataclasses import dataclass
from importlib import metadata

from harklet_codegen import esp32
from harklet_codegen.amalgamation import read_firmware_file
from harklet_codegen.config import EngineCapacity, Loadable, build_config
from harklet_codegen.identifiers import build_c_identifiers
from harklet_codegen.library import get_exported_names, render_library
from harklet_codegen.stack import compute_stack_bound
from harklet_codegen.templating import render_template
from harklet_core.audio import Samples
from harklet_core.events import Event
from harklet_core.formatting import format_count
from harklet_core.model import Model
from harklet_core.modelfile import compute_hash
from harklet_core.semantics import EMPTY_SEMANTICS, FIRST_TEXT, Semantics

# Each table maps the path of a file in the export to its template in templates/export/.
PACKAGE_TEMPLATES = {
    "src/{name}_audio.h": "audio.h",
    "src/{name}_bindings.c": "bindings.c",
    "README.md": "README.md",
    "model.json": "model.json",
    "CMakeLists.txt": "CMakeLists.txt",
    "idf_component.yml": "idf_component.yml",
    "library.json": "library.json",
    "library.properties": "library.properties",
    "zephyr/module.yml": "module.yml",
    "zephyr/CMakeLists.txt": "zephyr-CMakeLists.txt",
    "zephyr/Kconfig": "zephyr-Kconfig",
    "Cargo.toml": "rust/Cargo.toml",
    **{file: file for file in ("rust/lib.rs", "rust/build.rs", "rust/size.c")},
    **{file: file for file in ("micropython/Makefile", "micropython/module.c")},
}
ESP_IDF_PROJECT = "examples/esp-idf"
ESP32_TEMPLATES = {
    "src/{name}_esp32.h": "esp32.h",
    "examples/Esp32/Esp32.ino": "arduino/Esp32.ino",
    "examples/Esp32/build_opt.h": "arduino/build_opt.h",
    f"{ESP_IDF_PROJECT}/CMakeLists.txt": "esp-idf/CMakeLists.txt",
    f"{ESP_IDF_PROJECT}/sdkconfig.defaults": "esp-idf/sdkconfig.defaults",
    f"{ESP_IDF_PROJECT}/main/CMakeLists.txt": "esp-idf/main-CMakeLists.txt",
    f"{ESP_IDF_PROJECT}/main/Kconfig.projbuild": "esp-idf/Kconfig.projbuild",
    f"{ESP_IDF_PROJECT}/main/main.c": "esp-idf/main.c",
}
MONO_BOARD_TEMPLATES = {
    "examples/Nano33BleSense/Nano33BleSense.ino": "arduino/Nano33BleSense.ino",
    f"{ESP_IDF_PROJECT}/sdkconfig.xiao-esp32s3-sense": "esp-idf/sdkconfig.xiao",
    "examples/zephyr/CMakeLists.txt": "zephyr-sample/CMakeLists.txt",
    "examples/zephyr/prj.conf": "zephyr-sample/prj.conf",
    "examples/zephyr/src/main.c": "zephyr-sample/main.c",
    "examples/zephyr/boards/xiao_ble_nrf52840_sense.overlay": "zephyr-sample/xiao.overlay",
    "examples/zephyr/boards/arduino_nano_33_ble_nrf52840_sense.overlay": "zephyr-sample/nano.overlay",
}
"""Omitted for a model of two microphones, since these boards have one."""
SELF_TEST_TEMPLATES = {"src/{name}_selftest.h": "selftest.h", "src/{name}_selftest.c": "selftest.c"}


@dataclass(frozen=True)
class AudioPart:
    """`samples` that are fed `repeat_count` times, so that a long periodic signal needs little flash."""

    samples: Samples
    repeat_count: int = 1


@dataclass(frozen=True)
class SelfTest:
    """A test signal, which is the concatenation of `parts`, and its expected `events` with rejection off."""

    parts: list[AudioPart]
    events: list[Event]


def render_export(
    model: Model, name: str = "kws", self_test: SelfTest | None = None, loadable: Loadable | None = None
) -> dict[str, bytes]:
    """Return the content of every file in the export of `model`, by its relative path.

    The same arguments and version of Harklet give the same bytes.

    name: the prefix of the C identifiers and file names.
    self_test: adds NAME_selftest(), which checks the recognizer on the device.
    loadable: makes the library accept vocabulary packs within these limits.

    Raises HarkletError if `name` or the limits of `loadable` are invalid.
    """
    files = render_library(model, name, loadable)
    templates = PACKAGE_TEMPLATES | ESP32_TEMPLATES
    if not model.front_end.array:
        templates |= MONO_BOARD_TEMPLATES
    if self_test:
        templates |= SELF_TEST_TEMPLATES
    templates = {path.format(name=name): template for path, template in templates.items()}
    capacity, model_hash = EngineCapacity.from_export_options(model, loadable), compute_hash(model)
    semantics, word_count_text = model.meanings or EMPTY_SEMANTICS, format_count(len(model.labels), "word")
    context = {
        "name": name,
        "NAME": name.upper(),
        "model": model,
        "model_hash": model_hash,
        "array": model.front_end.array,
        "version": re.findall(r"\d+\.\d+\.\d+", metadata.version("harklet"))[0],  # Manifests allow no suffix.
        "summary": f"A speech recognizer of {word_count_text}, from Harklet model {model_hash}.",
        "capacity": capacity,
        "identifiers": {
            kind: build_c_identifiers(names) for kind, names in get_exported_names(model, capacity).items()
        },
        "stack": compute_stack_bound(build_config(model.encoder, capacity)),
        "semantics": semantics,
        "first_texts": _find_first_texts(semantics),
        "sources": [path for path in (*files, *templates) if re.fullmatch(r"src/.*\.c", path)],
        "self_test": self_test,
        "loadable": loadable,
        "esp32": esp32,
        "table_bytes": esp32.estimate_table_bytes(model),
        "error_codes": dict(re.findall(r"KWS_(\w+) = ([1-9]\d*)", read_firmware_file("results.h"))),
    }
    files |= {path: render_template(f"export/{template}", **context) for path, template in templates.items()}
    return {path: text.encode() for path, text in files.items()}


def _find_first_texts(semantics: Semantics) -> dict[int, int]:
    """Return, by the index of each slot that has text values, the lowest index of those texts."""
    first_texts: dict[int, int] = {}
    for action in semantics.chain_actions + semantics.tag_actions:
        if 0 <= (text_index := action.value - FIRST_TEXT) < len(semantics.texts):
            first_texts[action.slot] = min(text_index, first_texts.get(action.slot, text_index))
    return first_texts
