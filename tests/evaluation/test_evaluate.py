"""`harklet eval` on isolated clips."""

import json
import shutil
import tracemalloc

import numpy as np
import pytest
import soundfile

from harklet import Recognizer, evaluate, read_audio
from harklet.evaluation.run import mix_noise


def test_events_equal_those_of_the_recognizer_at_the_same_threshold(example_model, example):
    confidences = [trial.hypotheses[0].confidence for trial in evaluate(example_model, example / "test").run.trials]
    threshold = sorted(confidences)[len(confidences) // 2]
    run = evaluate(example_model, example / "test", ignore=[example / "recording.ogg"], threshold=threshold).run
    recognize = Recognizer(example_model, threshold).recognize
    assert [trial.events for trial in run.trials] == [recognize(trial.clip.samples) for trial in run.trials]
    assert 0 < sum(bool(trial.events) for trial in run.trials) < len(run.trials)
    assert run.non_targets[0].events == recognize(read_audio(example / "recording.ogg", 16000))


def test_eval_command_prints_tables_or_json(cli, example_model_file, example):
    arguments = "eval", example_model_file, example / "test", "--ignore", example / "recording.ogg"
    metrics = json.loads(cli(*arguments, "--json").stdout)
    assert (metrics["accuracy"], metrics["clips"], metrics["false_accepts_per_hour"]["count"]) == (1, 16, 4)
    assert 0 < metrics["eer"] < 0.5
    assert list(metrics["by_speaker"]) == ["f4", "m7"]
    result = cli(*arguments)
    assert "16 of 16" in result.stdout and "By speaker" in result.stdout and "\x1b" not in result.stdout
    assert "the training set has none of these speakers" in result.stderr


def test_clips_and_speakers_from_the_training_set_are_reported(example_model, example, tmp_path):
    data = shutil.copytree(example / "test", tmp_path / "data")
    shutil.copy(example / "train/stop/m1_1.ogg", data / "stop/m1_renamed.ogg")
    notes = "\n".join(evaluate(example_model, data).notes)
    assert f"was trained on 1 clip of these: {data / 'stop/m1_renamed.ogg'}" in notes
    assert "The training set has 1 of these speakers (m1)" in notes


def test_unknown_directory_is_non_target_and_its_bad_files_are_reported(example_model, example, tmp_path):
    data = shutil.copytree(example / "test", tmp_path / "data")
    (data / "stop").rename(data / "_unknown_")
    (data / "_unknown_/empty.wav").touch()
    metrics = evaluate(example_model, data).as_json()
    assert (metrics["others_accepted"]["count"], metrics["others_accepted"]["total"]) == (4, 4)
    assert "empty.wav: the file is empty" in metrics["notes"][-1]


def test_low_snr_reduces_hits(example_model, example):
    by_noise = evaluate(example_model, example / "test", noise_levels=[30, -20]).as_json()["by_noise"]
    assert by_noise["30"]["hits"]["value"] > 0.8 > 0.2 > by_noise["-20"]["hits"]["value"]


def test_noise_is_mixed_at_the_requested_snr():
    tone = np.pad(1000 * np.sqrt(2) * np.sin(np.arange(8000)), 8000).astype(np.int16)
    noise = np.random.default_rng(0).normal(500, 3000, 50_000).astype(np.int16)
    assert (mix_noise(tone, 16000, [noise], snr=20, seed=0) - tone).std() == pytest.approx(100, rel=0.03)


def test_long_non_target_recording_is_streamed(example_model, example, tmp_path):
    soundfile.write(tmp_path / "night.wav", np.zeros(1800 * 16000, np.int16), 16000)
    evaluate(example_model, example / "test", ignore=[example / "recording.ogg"])
    tracemalloc.start()
    rate = evaluate(example_model, example / "test", ignore=[tmp_path]).scores.false_accepts_per_hour
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (rate.count, rate.hours) == (0, 0.5)
    assert peak_bytes < 8 << 20
