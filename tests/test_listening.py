"""`harklet listen` on files and pipes."""

import json
import tracemalloc

import numpy as np
import pytest
import soundfile
import soxr

from harklet import Recognizer, listen, read_audio

EXPECTED_WORDS = ["lights", "faster", "slower", "stop"]


@pytest.fixture(scope="module")
def recording(example):
    return read_audio(example / "recording.ogg", 16000)


def test_streamed_file_gives_the_same_events_as_the_whole_array(example_model, example, recording):
    events = list(listen(example_model, example / "recording.ogg"))
    assert events == Recognizer(example_model).recognize(recording)
    assert [event.word for event in events] == EXPECTED_WORDS


@pytest.mark.parametrize(
    ("name", "rate", "channels", "subtype"),
    [
        ("a.WAV", 44100, 2, "PCM_24"),
        ("a.wav", 48000, 1, "FLOAT"),
        ("a.wav", 16000, 1, "ULAW"),
        ("déjà vu.flac", 44100, 2, "PCM_16"),
        ("a.ogg", 22050, 1, "VORBIS"),
        ("a.mp3", 44100, 2, "MPEG_LAYER_III"),
    ],
)
def test_every_format_gives_the_same_words(example_model, recording, tmp_path, name, rate, channels, subtype):
    audio = soxr.resample(recording / 32768, 16000, rate)
    soundfile.write(tmp_path / name, np.tile(audio[:, None], channels), rate, subtype)
    assert [event.word for event in listen(example_model, tmp_path / name)] == EXPECTED_WORDS


def test_memory_use_is_independent_of_file_length(example_model, recording, tmp_path):
    soundfile.write(tmp_path / "long.wav", np.tile(recording, 60), 16000)
    Recognizer(example_model)
    tracemalloc.start()
    count = sum(event.word in EXPECTED_WORDS for event in listen(example_model, tmp_path / "long.wav"))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count >= 4 * 60
    assert peak_bytes < 4 << 20 < 60 * recording.nbytes / 4


def test_listen_command_prints_a_line_for_each_word(cli, example_model_file, example):
    path = example / "recording.ogg"
    lines = [json.loads(line) for line in cli("listen", example_model_file, path, "--json").stdout.splitlines()]
    assert [(line["word"], line["file"]) for line in lines] == [(word, str(path)) for word in EXPECTED_WORDS]
    assert 0.3 < lines[0]["start"] < lines[0]["end"] < 1.3

    result = cli("listen", example_model_file, path, path, "--threshold", max(line["confidence"] for line in lines))
    assert [line.startswith(str(path)) for line in result.stdout.splitlines()] == [True, True]
    assert result.stderr == ""


def test_pipe_is_resampled_from_the_given_rate(cli, example_model_file, example):
    samples = read_audio(example / "recording.ogg", 48000).astype("<i2").tobytes()
    result = cli("listen", example_model_file, "-", "--rate", 48000, input=samples)
    assert [line.split()[-1] for line in result.stdout.splitlines()] == EXPECTED_WORDS


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.wav"], "no such file"),
        (["."], "a directory"),
        (["a.wav", "--device", "1"], "not both"),
        (["--rate", "8000"], "pipe"),
    ],
)
def test_invalid_source_gives_an_error_message(cli, example_model_file, arguments, message):
    result = cli("listen", example_model_file, *arguments)
    assert result.exit_code == 1 and message in result.stderr
