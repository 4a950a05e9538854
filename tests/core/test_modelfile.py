"""The model file preserves a model exactly, and any other content is rejected with a one-line error."""

import hashlib
import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harklet import HarkletError, load_model, save_model
from harklet_codegen.library import render_library
from harklet_core import modelfile
from harklet_core.modelfile import compute_hash, parse_model, serialize_model

from ..simulator.models import build_random_model

VERSION_1_DIRECTORY = Path(__file__).with_name("version-1")
"""Files that Harklet 0.1.0 wrote: see README.txt there. Never regenerate them, since every release must load them."""
SMALL_MODEL_PATH = VERSION_1_DIRECTORY / "small.harklet"


def build_file(body, version):
    """Return a model file of `version` with the JSON `body` and a valid checksum, as another program might write it."""
    text = json.dumps(body)
    checksum = hashlib.sha256(text.encode()).hexdigest()
    return f'{{"format":"harklet-model","version":{version},"sha256":"{checksum}","model":{text}}}'.encode()


@cache
def get_file_content(name):
    """Return the content of the stored version 1 file `name`, or of a random version 2 model.

    The two random models, "filters" and "random phrases", together cover every key.
    """
    if name not in ("filters", "random phrases"):
        return (VERSION_1_DIRECTORY / f"{name}.harklet").read_bytes()
    return serialize_model(build_random_model({"filters": 1, "random phrases": 2}[name]))


def iterate_key_paths(value, path=()):
    """Yield the key path of every node of the JSON `value`, except in notes. Of a list, only both ends are visited."""
    yield path
    if isinstance(value, dict):
        for key in value.keys() - {"notes"}:
            yield from iterate_key_paths(value[key], (*path, key))
    elif isinstance(value, list) and value:
        for index in {0, len(value) - 1}:
            yield from iterate_key_paths(value[index], (*path, index))


@cache
def list_key_paths(name):
    """Return the key paths within the model of the file `name`, in a fixed order."""
    return sorted(filter(None, iterate_key_paths(json.loads(get_file_content(name))["model"])), key=repr)


def build_modified_file(path, value, name="small"):
    """Return the file `name` with `value` at the key `path`, and a valid checksum."""
    envelope = json.loads(get_file_content(name))
    parent = envelope["model"]
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = value
    return build_file(envelope["model"], envelope["version"])


@pytest.mark.parametrize("seed", range(6))
def test_save_and_load_round_trip(seed, tmp_path):
    model = build_random_model(seed)
    save_model(model, tmp_path / "new directory/é.harklet")
    loaded = load_model(tmp_path / "new directory/é.harklet")
    assert serialize_model(loaded) == serialize_model(model)
    assert render_library(loaded) == render_library(model)


def test_hash_depends_on_the_parameters_and_not_on_the_metadata():
    original = compute_hash(load_model(SMALL_MODEL_PATH))
    assert compute_hash(parse_model(build_modified_file(("notes",), {"by": "another"}))) == original
    assert compute_hash(parse_model(build_modified_file(("threshold",), 12345))) != original


def test_save_replaces_only_a_model_file(model, tmp_path):
    (tmp_path / "clip.wav").write_bytes(b"RIFF")
    with pytest.raises(HarkletError, match="Harklet didn't make"):
        save_model(model, tmp_path / "clip.wav")
    assert (tmp_path / "clip.wav").read_bytes() == b"RIFF"
    save_model(load_model(SMALL_MODEL_PATH), tmp_path / "m")
    save_model(model, tmp_path / "m")
    assert load_model(tmp_path / "m").words == model.words


@pytest.mark.parametrize(
    "transform", [lambda b: b.replace(b"\n", b"\r\n"), lambda b: b"\xef\xbb\xbf" + b, bytes.rstrip]
)
def test_line_endings_and_byte_order_mark_are_ignored(transform):
    assert compute_hash(parse_model(transform(SMALL_MODEL_PATH.read_bytes()))) == compute_hash(
        load_model(SMALL_MODEL_PATH)
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a Harklet model"),
        (b"\x80\x04\x95pickle", "not a Harklet model"),
        (b'{"format":"harklet-model","version":3,"anything":"else"}', "needs a newer Harklet"),
        (b'{"format":"harklet-model","version":1,"model":' + b"[" * 100_000, "damaged"),
        (b'{"format":"harklet-model"' + b" " * modelfile.MAX_BYTES, "at most 32 MB"),
    ],
    ids=["empty", "pickle", "newer", "nested", "huge"],
)
def test_other_files_are_rejected_in_one_line(cli, tmp_path, content, cause):
    (tmp_path / "m").write_bytes(content)
    result = cli("info", tmp_path / "m")
    assert result.exit_code == 1 and cause in result.stderr and result.stderr.count("\n") == 1


def test_a_model_is_saved_only_if_it_is_small_enough_to_load(tmp_path, monkeypatch):
    model = load_model(SMALL_MODEL_PATH)
    size = len(serialize_model(model))
    monkeypatch.setattr(modelfile, "MAX_BYTES", size)
    save_model(model, tmp_path / "largest")
    assert compute_hash(load_model(tmp_path / "largest")) == compute_hash(model)
    monkeypatch.setattr(modelfile, "MAX_BYTES", size - 1)
    with pytest.raises(HarkletError, match=f"at most {size - 1:,} bytes, and this one has {size:,}"):
        save_model(model, tmp_path / "too-large")
    assert not (tmp_path / "too-large").exists()


@given(st.data())
def test_any_truncation_or_bit_flip_is_detected(data):
    content = bytearray(SMALL_MODEL_PATH.read_bytes().rstrip())
    index = data.draw(st.integers(0, len(content) - 1))
    if data.draw(st.booleans()):
        del content[index:]
    else:
        content[index] ^= 1 << data.draw(st.integers(0, 7))
    with pytest.raises(HarkletError):
        parse_model(bytes(content))


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("graph", "chains", 0, "states", 0, "mixture"), 10_000),
        (("graph", "chains", 0, "states", 0, "mixture"), -1),
        (("graph", "chains", 0, "word"), 4),
        (("graph", "chains", 0, "target"), 60_000),
        (("mixtures", "sizes", 0), 9),
        (("layers", 0, "taps"), 7),
        (("layers", 1, "affine", "shifts", 0), 40),
        (("layers", 1, "affine", "weights", 0, 0), 128),
        (("front_end", "mels"), 300),
    ],
)
def test_out_of_range_value_in_version_1_is_rejected(path, value):
    with pytest.raises(HarkletError):
        parse_model(build_modified_file(path, value))


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("decision", "thresholds"), []),
        (("decision", "scale_q8"), 65536),
        (("encoder", "lag"), 129),
        (("encoder", "layers", 0, "residual"), True),
        (("encoder", "layers", 1, "taps"), 4),
        (("encoder", "layers", 1, "filters", "shifts", 0), 32),
        (("encoder", "layers", 1, "filters", "biases", 0), 32768),
        (("encoder", "front_end", "split_band"), True),
        (("graph", "chains", 0, "tail_pause"), 17),
        (("head", "linear", "biases", 0), 1 << 26),
        (("task",), "phrases"),
    ],
)
def test_out_of_range_value_in_version_2_is_rejected(path, value):
    with pytest.raises(HarkletError):
        parse_model(build_modified_file(path, value, "filters"))


@pytest.mark.parametrize("name", ["small", "speakers", "phrases", "filters", "random phrases"])
@settings(max_examples=150)
@given(data=st.data())
def test_any_value_at_any_key_is_rejected_or_gives_a_library(name, data):
    path = data.draw(st.sampled_from(list_key_paths(name)))
    value = data.draw(
        st.sampled_from([None, True, -1, 0, 1, 3, 2**15, 2**40, 2**63, 2**70, 0.5, "", "x", [], [[]], {}])
    )
    try:
        model = parse_model(build_modified_file(path, value, name))
    except HarkletError as error:
        assert "\n" not in str(error)
    else:
        assert all(np.abs(layer.affine.weights).max() <= 127 for layer in model.encoder.layers)
        assert "kws_feed" in render_library(model)["src/kws.c"]


@pytest.mark.parametrize("held_out", [3, "x", {"by": 1}, {"by": "take", "clips": 1, "accuracy": "a", "accepted": []}])
def test_info_accepts_malformed_metadata(cli, tmp_path, held_out):
    (tmp_path / "m").write_bytes(build_modified_file(("notes",), {"held_out": held_out}))
    result = cli("info", tmp_path / "m")
    assert result.exit_code == 0 and "lights" in result.stdout
