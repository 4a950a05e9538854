"""Too few or defective recordings give a working model, or a message that names the word and the cause."""

import shutil

import numpy as np
import pytest
import soundfile

from harklet import HarkletError, TrainingOptions, evaluate, read_audio, train

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def write_audio(directory, name, samples, rate=16000):
    (directory / name).parent.mkdir(exist_ok=True)
    soundfile.write(directory / name, samples, rate)


@pytest.mark.parametrize("preset", ["default", "classic"])
def test_a_data_set_with_every_kind_of_defect_gives_a_model(example, tmp_path, preset):
    for word, pattern in {"faster": "m[12]_*", "lights": "m1_1*"}.items():
        for path in (example / "train" / word).glob(pattern):
            write_audio(tmp_path, f"{word}/{path.stem}.wav", read_audio(path, 16000))
    stop = read_audio(example / "train/stop/m1_1.ogg", 16000)
    for index in range(5):
        write_audio(tmp_path, f"stop/m1_{index}.wav", stop)
    write_audio(tmp_path, "faster/m1_zeros.wav", np.zeros(16000))
    write_audio(tmp_path, "faster/m1_blip.wav", stop[6000:6500])
    write_audio(tmp_path, "faster/m1_fewer-frames-than-states.wav", stop[6000:7500])
    (tmp_path / "faster/m1_empty.wav").touch()

    model = train(tmp_path, TrainingOptions(preset=preset, effort=0.1))
    assert model.words == ("faster", "lights", "stop")
    warnings = "\n".join(model.notes["warnings"])
    for expected in "m1_zeros.wav", "m1_blip.wav", "m1_empty.wav", "identical clips", "'lights'":
        assert expected in warnings
    scores = evaluate(model, tmp_path).scores
    assert scores.by_word["lights"].accuracy.value == scores.by_word["stop"].accuracy.value == 1
    assert scores.by_word["faster"].accuracy.count >= 4


@pytest.mark.parametrize(("samples", "cause"), [(np.zeros(16000), "silence"), (np.sin(np.arange(300)) / 2, "shorter")])
def test_the_error_names_a_word_without_a_usable_clip(example, tmp_path, samples, cause):
    shutil.copytree(example / "test/stop", tmp_path / "stop")
    write_audio(tmp_path, "go/a.wav", samples)
    with pytest.raises(HarkletError, match=f"'go'.*{cause}"):
        train(tmp_path)


def test_one_long_narrowband_recording_per_word_gives_an_8_khz_model_and_reports_its_split(cli, example, tmp_path):
    for word in "faster", "stop":
        utterances = [np.pad(read_audio(path, 8000), 2000) for path in sorted((example / "train" / word).iterdir())]
        write_audio(tmp_path, f"{word}/Recording (4).wav", np.concatenate(utterances), 8000)
    result = cli("train", tmp_path, "-o", tmp_path / "model", "--preset", "hmm", "--effort", 0.1)
    assert "8000 Hz" in result.stdout and "speakers in the training set" in result.stdout
    assert "into 20" in result.stderr and "don't identify the speakers" in result.stderr
