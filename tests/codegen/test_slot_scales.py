"""A slot's decimal scale is stored in the model file, the C header and the Rust crate.

A slot is a named parameter of an intent. The device reports its value times its scale, as an integer.
"""

from dataclasses import replace

import pytest

import harklet
from harklet_core.modelfile import parse_model, serialize_model

from ..simulator.models import build_random_model
from .building import STRICT_FLAGS, run_command

PROGRAM = """#include <stdio.h>
#include "lamp.h"
int main(void)
{
    printf("%d %d %d", LAMP_SCALE_DEGREES, LAMP_SCALE_FAN, lamp_slot_scales[LAMP_SLOT_DEGREES]);
    return 0;
}
"""


def build_model_with_scales(scales):
    model = build_random_model(26)
    slots = ("fan", "degrees", *model.meanings.slots[2:])
    return replace(model, meanings=replace(model.meanings, slots=slots, scales=scales + (1,) * (len(slots) - 2)))


def test_a_model_file_has_scales_only_if_a_slot_has_decimals():
    assert parse_model(serialize_model(build_model_with_scales((1, 100)))).meanings.get_scale(1) == 100
    assert b'"scales"' not in serialize_model(build_model_with_scales((1, 1)))
    with pytest.raises(harklet.HarkletError, match="scales must have one of"):
        build_model_with_scales((1, 7))


def test_an_event_converts_to_device_values_and_back():
    semantics = build_model_with_scales((1, 100)).meanings
    for hundredths in range(-300, 300):
        intent, values = semantics.encode_values(None, {"fan": 3, "degrees": hundredths / 100})
        assert values[:2] == [3, hundredths]
        assert semantics.decode_values(intent, values) == (None, {"fan": 3, "degrees": hundredths / 100})


def test_an_export_has_a_constant_for_each_scale(tool, tmp_path):
    harklet.export(build_model_with_scales((1, 100)), tmp_path / "lamp", name="lamp")
    (tmp_path / "main.c").write_text(PROGRAM)
    run_command(tool("gcc"), *STRICT_FLAGS, "-Ilamp/src", "main.c", "lamp/src/lamp.c", "-o", "main", cwd=tmp_path)
    assert run_command(tmp_path / "main") == "100 1 100"
    [crate] = (tmp_path / "lamp").rglob("lib.rs")
    assert "pub const SCALE_DEGREES: i32 = 100;" in crate.read_text(encoding="utf-8")
