"""Intents in `eval` and `threshold`, and `eval` with only recordings to reject."""

import json

import numpy as np
import pytest

import harklet
from harklet.evaluation.synthetic.voices import EspeakSynthesizer
from harklet_core.audio import encode_wav
from harklet_core.files import write_atomically

GRAMMAR = """
public <start> = start the (motor | heater);
public <stop> = stop the (motor | heater);
public <heat> = heat (kitchen | garage) {zone=} to <20..21,0.5> {degrees=};
"""
TEXTS = "start the motor", "stop the motor", "heat kitchen to twenty point five"


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """A directory with the model of GRAMMAR, and a recording of each of TEXTS in `audio`."""
    directory = tmp_path_factory.mktemp("intents")
    (directory / "g.jsgf").write_text(GRAMMAR)
    harklet.save_model(harklet.train(options=harklet.TrainingOptions(grammar=directory / "g.jsgf")), directory / "m")
    for index, text in enumerate(TEXTS):
        [(_, samples)] = EspeakSynthesizer("en").synthesize_texts([text], 16000, np.random.default_rng(0))
        write_atomically(directory / f"audio/{index}.wav", encode_wav(np.pad(samples, 16000), 16000))
    write_atomically(
        directory / "silence.wav", encode_wav(np.random.default_rng(0).integers(-9, 9, 32000, "i2"), 16000)
    )
    return directory


def get_confidences(model_path, directory):
    recognizer = harklet.Recognizer(harklet.load_model(model_path), harklet.ACCEPT_ALL)
    events = [recognizer.recognize(harklet.read_audio(path, 16000))[-1] for path in sorted(directory.glob("audio/*"))]
    return {event.intent: event.confidence for event in events}


def test_eval_counts_intents_slots_and_wrong_actions(cli, directory, tmp_path):
    rows = [
        ("audio/0.wav", "start the heater"),  # Right, although a word differs.
        ("audio/1.wav", "start the motor"),  # The wrong intent.
        ("audio/2.wav", "Heat kitchen to 20.5"),  # Right.
        ("audio/2.wav", "heat garage to twenty point five"),  # One of two slots is wrong.
        ("silence.wav", "stop the motor"),  # Missed.
        ("audio/0.wav", "start the music"),  # Outside the grammar.
    ]
    for index, (name, _) in enumerate(rows):
        (tmp_path / f"{index}.wav").write_bytes((directory / name).read_bytes())
    (tmp_path / "t.tsv").write_text("path\ttext\n" + "".join(f"{i}.wav\t{text}\n" for i, (_, text) in enumerate(rows)))
    metrics = json.loads(cli("eval", directory / "m", tmp_path / "t.tsv", "--json").stdout)
    counts = [(metrics[key]["count"], metrics[key]["total"]) for key in ("intent_accuracy", "slot_accuracy")]
    assert counts == [(3, 5), (3, 4)] and metrics["wrong_actions"]["value"] == 3 / 6
    assert [metrics["actions"][outcome]["count"] for outcome in ("right", "missed", "wrong")] == [2, 1, 2]
    assert {"text": "start the motor", "expected": "start", "actual": "stop", "count": 1} in metrics[
        "intent_confusions"
    ]
    result = cli("eval", directory / "m", tmp_path / "t.tsv")
    assert "Slot accuracy" in result.stdout and "'start the music'" in result.stderr


@pytest.mark.parametrize("threshold", [400, -400])
def test_threshold_of_an_intent_changes_no_other_intent(cli, directory, tmp_path, threshold):
    before = get_confidences(directory / "m", directory)
    assert cli("threshold", directory / "m", f"<stop>={threshold}", "<heat>=200", "-o", tmp_path / "new").exit_code == 0
    after = get_confidences(tmp_path / "new", directory)
    assert after["start"] == before["start"]
    # A stored threshold has a coarser resolution than a confidence.
    assert [before[name] - after[name] for name in ("stop", "heat")] == pytest.approx([threshold, 200], abs=40)


def test_threshold_of_an_unknown_or_ambiguous_name_is_reported(cli, directory, tmp_path):
    assert "write '<heat>'" in cli("threshold", directory / "m", "heat=5", "-o", tmp_path / "new").stderr
    result = cli("threshold", directory / "m", "cool=5", "-o", tmp_path / "new")
    assert result.exit_code == 1 and "intents: heat, start, stop" in result.stderr


def test_eval_needs_only_recordings_to_reject(cli, directory):
    arguments = "eval", directory / "m", "--ignore", directory / "audio", "--ignore", directory / "silence.wav"
    metrics = json.loads(cli(*arguments, "--json").stdout)
    seconds = sum(len(harklet.read_audio(path, 16000)) for path in directory.rglob("*.wav")) / 16000
    assert metrics["false_accepts_per_hour"]["value"] == pytest.approx(3 * 3600 / seconds)
    assert metrics["false_accepts_by_word"] == {"start": 1, "stop": 1, "heat": 1}
    assert "heat(degrees=20.5, zone=kitchen)" in cli(*arguments).stdout
    assert "heat" not in cli(*arguments, "--word-threshold", "<heat>=30000").stdout
    assert "--ignore" in cli("eval", directory / "m").stderr
