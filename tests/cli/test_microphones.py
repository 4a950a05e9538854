"""The option --microphones 2, which beamforms a stereo input, on each command that supports it."""

import json
import subprocess

import numpy as np
import pytest

import harklet
from harklet_core.audio import encode_wav, simulate_delayed_stereo
from harklet_core.files import write_atomically
from harklet_core.modelfile import compute_hash

STEREO_OPTIONS = "--microphones", 2, "--spacing", 60
STEREO_MODEL = harklet.load_model("ready").with_array(harklet.MicrophoneArray(60))


@pytest.fixture(scope="module")
def stereo_directory(speech, tmp_path_factory):
    """Four stereo clips of "stop", whose second channel is delayed by one sample, as from a source at 21 degrees."""
    stereo_directory = tmp_path_factory.mktemp("stereo")
    for path in sorted((speech / "commands/dev/stop").iterdir())[:4]:
        samples = simulate_delayed_stereo(harklet.read_audio(path, 16000))
        write_atomically(stereo_directory / "stop" / f"{path.stem}.wav", encode_wav(samples, 16000))
    return stereo_directory


def test_listen_gives_the_direction_from_a_file_and_from_a_pipe(cli, stereo_directory):
    path = min(stereo_directory.glob("stop/*"))
    pcm = harklet.read_audio(path, 16000, 2).tobytes()
    for arguments, stdin in ([path], None), (["-"], pcm):
        event = json.loads(cli("listen", "ready", *arguments, *STEREO_OPTIONS, "--json", input=stdin).stdout)
        assert (event["word"], event["direction"]) == ("stop", -22)
    assert cli("listen", "ready", path, *STEREO_OPTIONS).stdout.endswith("stop  from -22 degrees\n")


def test_eval_uses_both_channels(cli, stereo_directory):
    assert json.loads(cli("eval", "ready", stereo_directory, *STEREO_OPTIONS, "--json").stdout)["clips"] == 4
    evaluation = harklet.evaluate(STEREO_MODEL, stereo_directory)
    assert {event.direction for trial in evaluation.run.trials for event in trial.events} == {-22}


def test_stereo_export_has_a_distinct_hash_and_loads_mono_packs(cli, model, tmp_path):
    """A pack is a binary vocabulary that a `--loadable` export loads at run time, if the encoder hashes match."""
    assert cli("export", "ready", "-o", tmp_path, "--loadable", *STEREO_OPTIONS).exit_code == 0
    header = (tmp_path / "src/kws.h").read_text()
    assert compute_hash(model) not in header
    assert compute_hash(STEREO_MODEL) in header
    assert compute_hash(model.encoder) in header
    assert harklet.pack(STEREO_MODEL) == harklet.pack(model)
    assert harklet.check_export(STEREO_MODEL, tmp_path, loadable=True) == []
    # Only the ESP32 examples have a stereo input.
    assert sorted(path.name for path in (tmp_path / "examples").iterdir()) == ["Esp32", "esp-idf"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("listen ready MONO --microphones 2", "needs --spacing"),
        ("listen ready MONO --spacing 50", "need --microphones 2"),
        ("listen ready MONO --microphones 2 --spacing 0.05", "20 to 100 mm"),
        ("listen ready MONO --microphones 2 --spacing nan", "20 to 100 mm"),
        ("listen ready MONO --microphones 2 --spacing 60 --beamformer best", "mvdr or delay-and-sum"),
        ("listen ready MONO --microphones 2 --spacing 60", "it has 1 channel"),
        ("listen ready --board pico-i2s --microphones 2 --spacing 60", "only its first microphone"),
        ("verify ready MONO --core m4 --teach --microphones 2 --spacing 60", "enrollment supports one"),
        ("bench ready MONO --microphones 2 --spacing 60", "it has 1 channel"),
        ("eval ready STEREO --noise STEREO --microphones 2 --spacing 60", "has no direction"),
        ("export ready -o OUT --teach --microphones 2 --spacing 60", "enrollment supports one"),
        ("build ready -o OUT --board bluepill --microphones 2 --spacing 60", "bluepill supports one"),
    ],
)
def test_unsupported_options_give_an_error(cli, stereo_directory, example, tmp_path, arguments, message):
    paths = {"MONO": example / "recording.ogg", "STEREO": stereo_directory, "OUT": tmp_path / "out"}
    result = cli(*(paths.get(argument, argument) for argument in arguments.split()))
    assert result.exit_code == 1 and message in result.stderr and not (tmp_path / "out").exists()


def test_mono_only_functions_reject_a_stereo_model(tmp_path):
    for call, message in {
        lambda: harklet.Recognizer(STEREO_MODEL).feed(np.zeros(8, np.int16)): "two columns",
        lambda: harklet.save_model(STEREO_MODEL, tmp_path / "two.harklet"): "stores no microphones",
        lambda: harklet.write_try_page(STEREO_MODEL, tmp_path / "two.html"): "one microphone",
    }.items():
        with pytest.raises(harklet.HarkletError, match=message):
            call()


def test_stereo_self_test_passes(tool, tmp_path):
    harklet.export(STEREO_MODEL, tmp_path, self_test=True)
    (tmp_path / "main.c").write_text(
        '#include "kws_selftest.h"\nkws_t r;\nint main(void) { return !kws_selftest(&r); }'
    )
    program, sources = tmp_path / "main", [tmp_path / "main.c", *tmp_path.glob("src/*.c")]
    subprocess.run([tool("gcc"), "-I", tmp_path / "src", *sources, "-o", program], check=True)
    assert subprocess.run([program]).returncode == 0
