"""The schema stores every field of a model, under keys that don't depend on the fields' names."""

import json
from dataclasses import fields

import pytest

from harklet import MicrophoneArray, load_model
from harklet_core.schema import STRUCT_BY_CLASS, encode_json


@pytest.mark.parametrize(("cls", "struct"), STRUCT_BY_CLASS.items())
def test_schema_stores_every_field(cls, struct):
    assert {field.name for field in fields(cls)} == set(struct.__struct_fields__)


def test_optional_key_is_written_only_when_set():
    model = load_model("ready")
    assert "array" not in json.loads(encode_json(model.front_end))
    stereo = model.with_array(MicrophoneArray(50))
    assert encode_json(stereo.front_end).endswith(b',"array":{"spacing_mm":50.0,"beamformer":"mvdr"}}')
