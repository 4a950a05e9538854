"""Each kind of model of format version 1 loads with all its values, and still recognizes speech.

A model has an encoder network, a head (the GMMs that score the encoder's output), a graph of chains (one left-to-right
HMM per pronunciation), and a decision (the thresholds and search settings).
"""

import json
from dataclasses import asdict

import numpy as np
import pytest

from harklet import ACCEPT_ALL, Recognizer, load_model, read_audio, save_model
from harklet_core.decision import Beam
from harklet_core.events import get_best_event
from harklet_core.modelfile import compute_hash, parse_model
from harklet_core.schema import encode_json

from .test_modelfile import VERSION_1_DIRECTORY, build_modified_file

TASKS = dict.fromkeys(["default", "small", "classic", "hmm"], "commands") | {n: n for n in ("phrases", "speakers")}
for_each_model = pytest.mark.parametrize("name", TASKS)


def load_stored_model(name):
    """Return the migrated model of the file `name`, and that file's JSON."""
    path = VERSION_1_DIRECTORY / f"{name}.harklet"
    envelope = json.loads(path.read_bytes())
    assert envelope["version"] == 1
    return load_model(path), envelope["model"]


def has_stored_values(part, stored):
    """Return whether `part`, as JSON, has every key and value of `stored`, which may omit keys that have a default."""
    return stored.items() <= json.loads(encode_json(part)).items()


@for_each_model
def test_words_and_encoder_are_preserved(name):
    model, stored = load_stored_model(name)
    assert (model.task, list(model.words), model.notes) == (TASKS[name], stored["words"], stored["notes"])
    settings = asdict(model.front_end) | {"pause_ms": model.decision.pause_ms, "spotting": model.front_end.lead_in}
    assert has_stored_values(settings, stored["front_end"]) and model.decision.short_words == model.front_end.lead_in
    assert model.encoder.stride == stored["stride"]
    assert all(has_stored_values(*pair) for pair in zip(model.encoder.layers, stored["layers"], strict=True))


@for_each_model
def test_head_is_preserved_up_to_a_common_offset(name):
    model, stored = load_stored_model(name)
    linear = stored["mixtures"].pop("linear")
    assert has_stored_values(model.head, stored["mixtures"])
    assert has_stored_values(model.head.linear, {key: linear[key] for key in ("weights", "shifts")})
    assert np.ptp((model.head.linear.biases - linear["biases"]) / 2.0**model.head.linear.shifts) == 0


@for_each_model
def test_graph_and_decision_are_preserved(name):
    model, stored = load_stored_model(name)
    graph, decision = stored["graph"], model.decision
    assert (decision.kind, decision.max_steps) == (graph["decision"], graph["max_steps"])
    assert decision.thresholds == (stored["threshold"],) * len(model.words) and decision.scale_q8 == 256
    for chain, stored_part in zip(model.graph.chains, graph["chains"], strict=True):
        assert all(has_stored_values(*pair) for pair in zip(chain.states, stored_part.pop("states"), strict=True))
        assert (
            has_stored_values(chain, stored_part)
            and [chain.leading_silence, chain.trailing_silence] == graph["pause_states"]
        )
    if search := graph.get("search"):
        assert all(has_stored_values(*pair) for pair in zip(model.graph.epsilon_arcs, search["links"], strict=True))
        assert list(model.graph.tags) == search["tags"]
        assert decision.beam == Beam(search["beam"], search["live_states"], search["records"])


@for_each_model
def test_migrated_model_is_saved_as_version_2(name, tmp_path):
    model, _ = load_stored_model(name)
    save_model(model, tmp_path / "saved.harklet")
    assert json.loads((tmp_path / "saved.harklet").read_bytes())["version"] == 2
    assert compute_hash(load_model(tmp_path / "saved.harklet")) == compute_hash(model)


def recognize_best_words(name, paths):
    """Return the most confident word of the model `name` for each of `paths`, with rejection disabled."""
    recognizer = Recognizer(load_stored_model(name)[0], ACCEPT_ALL)
    return [getattr(get_best_event(recognizer.recognize(read_audio(path, 16000))), "word", None) for path in paths]


@pytest.mark.parametrize("name", ["small", "classic", "hmm"])
def test_command_models_recognize_their_words(name, example):
    clips = sorted((example / "test").glob("*/*"))
    assert recognize_best_words(name, clips) == [clip.parent.name for clip in clips]


def test_version_1_ready_model_recognizes_real_speech(speech):
    clips = sorted((speech / "commands" / "dev").glob("*/*"))[::8]
    assert np.mean(np.equal(recognize_best_words("default", clips), [clip.parent.name for clip in clips])) > 0.9


def test_speaker_model_identifies_its_speakers(example):
    clips = sorted((example / "train").glob("*/*"))
    assert recognize_best_words("speakers", clips) == [clip.name.partition("_")[0] for clip in clips]


@pytest.mark.parametrize(("word", "tag"), [("stop", "halt"), ("faster", "up"), ("slower", "down")])
def test_phrase_model_reports_words_and_tags(word, tag, example):
    samples = np.concatenate([read_audio(example / "train" / part / "m1_1.ogg", 16000) for part in ("lights", word)])
    events = Recognizer(load_stored_model("phrases")[0]).recognize(samples)
    assert [(event.word, event.tags, event.ends_phrase) for event in events] == [
        ("lights", (), False),
        (word, (tag,), True),
    ]


def test_row_with_an_out_of_range_bias_is_requantized():
    _, stored = load_stored_model("small")
    stored_part = stored["layers"][0]["affine"]
    stored_part["biases"][0], stored_part["shifts"][0] = 1 << 28, 16
    migrated = parse_model(build_modified_file(("layers", 0, "affine"), stored_part)).encoder.layers[0].affine
    weights, biases = migrated.dequantize()
    assert biases[0] == 1 << 12 and weights[0] == pytest.approx(
        np.divide(stored_part["weights"][0], 1 << 16), abs=2**-14
    )
    assert (
        migrated.weights[1:].tolist() == stored_part["weights"][1:]
        and migrated.biases[1:].tolist() == stored_part["biases"][1:]
    )
