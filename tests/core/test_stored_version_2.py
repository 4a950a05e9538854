"""Models of format version 2, and their packs, give the results of the release that wrote them.

A pack is a model's vocabulary in binary form, which `kws_load` loads into an exported C library at run time.
"""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from harklet import ACCEPT_ALL, Event, Loadable, Recognizer, load_model, read_audio, save_model
from harklet_core.modelfile import compute_hash
from harklet_core.results import Result
from harklet_simulator.host import HostDevice, build_host_library, render_harness_sources

STORED_DIRECTORY = Path(__file__).with_name("version-2")
EXPECTED = json.loads((STORED_DIRECTORY / "expected.json").read_bytes())
MODEL_NAMES = sorted(path.stem for path in STORED_DIRECTORY.glob("*.harklet"))
PACK_NAMES = sorted(path.stem for path in STORED_DIRECTORY.glob("*.pack"))


def load_stored_model(name):
    return load_model(STORED_DIRECTORY / f"{name}.harklet")


def get_expected_events(name):
    events = [Event(**fields | {"tags": tuple(fields["tags"])}) for fields in EXPECTED[name]["events"]]
    assert events
    return events


@cache
def build_audio(example, sample_rate):
    """Return the audio on which expected.json was recorded: single words, background speech and phrases."""
    parts = [read_audio(path, sample_rate) for path in (example / "recording.ogg", STORED_DIRECTORY / "phrases.ogg")]
    for words in ["lights", "faster"], ["lights", "stop"], ["slower"], ["lights", "slower"]:
        parts.append(np.zeros(sample_rate, np.int16))
        parts += [read_audio(example / "train" / word / "m1_1.ogg", sample_rate) for word in words]
    return np.concatenate(parts)


def is_subset(stored, actual):
    """Return whether the JSON value `actual` has all of `stored`. Its objects may have further keys."""
    if isinstance(stored, dict):
        return all(key in actual and is_subset(value, actual[key]) for key, value in stored.items())
    if isinstance(stored, list):
        return stored == actual or (len(stored) == len(actual) and all(map(is_subset, stored, actual, strict=True)))
    return stored == actual


def test_every_stored_file_is_tested():
    assert sorted(EXPECTED) == MODEL_NAMES and len(PACK_NAMES) == 6


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_model_keeps_every_field_and_both_hashes(name, tmp_path):
    model = load_stored_model(name)
    assert (compute_hash(model), compute_hash(model.encoder)) == (
        EXPECTED[name]["hash"],
        EXPECTED[name]["encoder_hash"],
    )
    save_model(model, tmp_path / "saved.harklet")
    stored, saved = (
        json.loads(path.read_bytes()) for path in (STORED_DIRECTORY / f"{name}.harklet", tmp_path / "saved.harklet")
    )
    assert stored["version"] == 2 and is_subset(stored["model"], saved["model"])


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_model_gives_the_released_events(name, example):
    model = load_stored_model(name)
    audio = build_audio(example, model.front_end.sample_rate)
    assert Recognizer(model, ACCEPT_ALL).recognize(audio) == get_expected_events(name)


@pytest.mark.parametrize("name", PACK_NAMES)
def test_pack_loads_in_a_new_export_and_gives_the_released_events(name, example, tool):
    model, content = load_stored_model(name), (STORED_DIRECTORY / f"{name}.pack").read_bytes()
    built_in_model = model.with_threshold(5000)  # Its confidences differ from the pack's.
    library = build_host_library(render_harness_sources(built_in_model, Loadable()), tool("gcc"))
    device = HostDevice(model, ACCEPT_ALL, library=library)
    address = device.store_bytes(content)
    assert device.call_function("kws_load", device.state, address, len(content)) == Result.OK
    audio = build_audio(example, model.front_end.sample_rate)
    assert device.feed(audio) + device.flush() == get_expected_events(name)
