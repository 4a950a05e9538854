"""`harklet check`, which reports bad clips, confusable words and too little data in a data set."""

import json
import shutil

import numpy as np
import pytest
import soundfile
import soxr

from harklet import check, read_audio


@pytest.fixture
def data(example, tmp_path):
    return shutil.copytree(example / "train", tmp_path / "data")


def get_items_by_kind(checkup):
    return {finding.kind: finding.items for finding in checkup.findings}


def test_valid_data_set_passes_with_strict(cli, example):
    result = cli("check", example / "train", "--strict")
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (0, "Found no problems.")
    assert "on held-out speakers" in result.stderr


def test_each_kind_of_bad_clip_is_reported_exactly_once(cli, data, example):
    speech_samples = read_audio(example / "test/stop/m7_1.ogg", 16000) / 32768
    bad_clips = {
        "clipped": np.clip(speech_samples * 12, -1, 1),
        "silent": np.random.default_rng(0).normal(scale=0.01, size=16000),
        "short": speech_samples[6000:7000],
        "narrowband": soxr.resample(soxr.resample(speech_samples, 16000, 8000), 8000, 16000),
        "long": np.tile(speech_samples[5000:9000], 40),
    }
    for kind, samples in bad_clips.items():
        soundfile.write(data / f"stop/m7_{kind}.wav", samples, 16000)
    (data / "stop/m7_unusable.wav").write_bytes(b"RIFF")
    shutil.copy(data / "stop/m1_1.ogg", data / "stop/m1_duplicate.ogg")
    shutil.copy(data / "lights/m2_1.ogg", data / "stop/m2_conflicting.ogg")

    result = cli("check", data, "--json", "--strict")
    items_by_kind = {finding["kind"]: finding["items"] for finding in json.loads(result.stdout)["findings"]}
    assert result.exit_code == 1
    for kind in *bad_clips, "unusable", "duplicate", "conflicting":
        (item,) = items_by_kind[kind]
        assert f"_{kind}." in item


def test_one_word_under_two_labels_is_reported_as_confusable(data):
    (data / "halt").mkdir()
    for path in list(data.glob("stop/*_2.ogg")):
        path.rename(data / "halt" / path.name)
    (pair,) = get_items_by_kind(check(data))["alike"]
    assert pair.startswith("'halt' and 'stop'")


def test_too_few_clips_and_speakers_are_reported(cli, example):
    result = cli("check", example / "test")
    assert "'stop' has 4 clips" in result.stdout and "  2 speakers" in result.stdout
    assert "not on unseen speakers" in result.stderr


def test_mislabelled_real_recordings_are_found(speech, tmp_path):
    paths = sorted(speech.glob("arabic/train/*/*"))
    words = sorted({path.parent.name for path in paths})
    expected = set()
    for index, path in enumerate(paths):
        shift = 1 + index % (len(words) - 1) if index % 36 == 7 else 0
        link = tmp_path / words[words.index(path.parent.name) - shift] / f"{path.stem}-{index}{path.suffix}"
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(path)
        expected |= {f"{link} sounds like '{path.parent.name}'"} if shift else set()
    actual = set(get_items_by_kind(check(tmp_path))["mislabelled"])
    assert len(expected) == 30
    assert len(actual & expected) >= 24 and len(actual - expected) <= 3


def test_transcripts_are_not_checked_as_isolated_words(speech):
    checkup = check(speech / "an4/dev.tsv")
    assert (checkup.findings, checkup.speakers, checkup.words["enter"]) == ([], 10, 15)
