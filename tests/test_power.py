"""`harklet bench --board`: the duty cycle and the estimated current."""

import json

import numpy as np
import pytest

import harklet
from harklet_core.audio import encode_wav


@pytest.fixture(autouse=True)
def shorten_noise(monkeypatch):
    monkeypatch.setattr("harklet.power.NOISE_SECONDS", 2)


def test_json_has_duty_cycles_that_match_the_instruction_counts(cli, tmp_path):
    (tmp_path / "silence.wav").write_bytes(encode_wav(np.zeros(32000, np.int16), 16000))
    (cost,) = json.loads(cli("bench", "ready", tmp_path / "silence.wav", "--board", "bluepill", "--json").stdout)
    estimates = {estimate["condition"]: estimate for estimate in cost["power"]}
    quiet, noise, speech, recording = (estimate["duty_cycle"] for estimate in estimates.values())
    assert (cost["core"], cost["mhz"]) == ("m3", pytest.approx(72 * 0.55))
    assert quiet <= noise < speech and recording == pytest.approx(quiet, rel=0.3)
    for condition in ("quiet", "speech"):
        duty_cycle = estimates[condition]["duty_cycle"]
        assert 1 < duty_cycle * 72e6 * 0.55 / cost[f"{condition}_per_second"] < 2, "cycles per instruction"
        assert estimates[condition]["current_ma"] == pytest.approx(27.8 * duty_cycle + 6.3 * (1 - duty_cycle))


@pytest.mark.parametrize(
    ("board", "expected_texts"),
    [("esp32s3", ["mA, estimated", "ESP32-S3 data sheet", "Xtensa"]), ("esp32-c6", ["Duty cycle", "no `power` table"])],
)
def test_table_names_the_basis_of_the_estimate(board, expected_texts, cli):
    output = " ".join(cli("bench", "ready", "--board", board).stdout.split())
    assert [text for text in expected_texts if text in output] == expected_texts


@pytest.mark.parametrize("option", [["--core", "m4"], ["--mhz", "16"]])
def test_board_conflicts_with_core_and_clock(option, cli):
    result = cli("bench", "ready", "--board", "pico", *option)
    assert result.exit_code == 1 and "--board sets the core and the clock" in result.stderr


def test_recording_shorter_than_the_warm_up_is_rejected(model):
    with pytest.raises(harklet.HarkletError, match=r"at least 2 s, got 0\.50 s"):
        harklet.estimate_power(model, "pico", recording=np.zeros(8000, np.int16))
