"""A Diagnostic has a severity, and otherwise behaves as a string."""

import copy
import json
import pickle
from dataclasses import replace

import harklet
from harklet_core.diagnostics import Diagnostic, create_warning


def test_severity_is_independent_of_the_text():
    assert Diagnostic("Warning lights is a word.").severity == "remark"
    assert create_warning("left out 2 clips.").severity == "warning"


def test_diagnostic_compares_and_serializes_as_text():
    assert create_warning("left out 2 clips.") == "Warning: left out 2 clips."
    assert json.dumps([Diagnostic("remark"), create_warning("unusual")]) == '["remark", "Warning: unusual"]'


def test_copy_and_pickle_preserve_the_severity():
    for duplicate in (copy.deepcopy(create_warning("unusual")), pickle.loads(pickle.dumps(create_warning("unusual")))):
        assert (duplicate, duplicate.severity) == ("Warning: unusual", "warning")


def test_model_with_diagnostics_is_saved(tmp_path):
    model = replace(harklet.load_model("ready"), notes={"warnings": [Diagnostic("remark"), create_warning("unusual")]})
    harklet.save_model(model, tmp_path / "noted.harklet")
    assert harklet.load_model(tmp_path / "noted.harklet").notes == {"warnings": ["remark", "Warning: unusual"]}


def test_evaluation_with_diagnostics_converts_to_json(model, example):
    evaluation = harklet.evaluate(model, example / "test")
    evaluation.notes.append(create_warning("unusual"))
    assert evaluation.as_json()["notes"][-1] == "Warning: unusual"
