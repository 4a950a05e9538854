"""A long recording of a repeated command is split between its utterances, and never inside one."""

import numpy as np
import pytest
import soundfile

from harklet import check, load_dataset, read_audio
from harklet_core.data.segmentation import segment_utterances

RATE = 8000


@pytest.fixture
def read_utterances(speech):
    """A function that returns eight utterances of a digit by one speaker."""
    return lambda word: [read_audio(path, RATE) for path in sorted(speech.glob(f"digits/train/{word}/jackson_*"))[:8]]


@pytest.fixture
def sevens(read_utterances):
    return read_utterances("seven")


def join_with_pauses(parts, pause):
    """Return `parts` concatenated, with `pause` seconds of silence between them."""
    return np.concatenate([np.pad(part, (0, int(pause * RATE))) for part in parts[:-1]] + [parts[-1]])


def build_recording(signals, noise_rms=20, dc_offset=0):
    """Return a recording of `signals` with random pauses, white noise and a DC offset, and the span of each in it."""
    rng = np.random.default_rng(0)
    parts = [np.pad(signal, (int(rng.uniform(0.5, 1.5) * RATE), 0)) for signal in signals]
    ends = np.cumsum([len(part) for part in parts])
    audio = np.pad(np.concatenate(parts), (0, RATE)) + dc_offset
    audio = audio + rng.normal(scale=noise_rms, size=len(audio))
    return audio.astype(np.int16), [(end - len(signal), end) for signal, end in zip(signals, ends, strict=True)]


@pytest.mark.parametrize(("noise_rms", "dc_offset"), [(0, 0), (20, 0), (250, 0), (20, 8000)])
def test_each_span_holds_one_whole_word(sevens, noise_rms, dc_offset):
    audio, expected_spans = build_recording(sevens, noise_rms, dc_offset)
    actual_spans = segment_utterances(audio, RATE, "seven").spans
    assert len(actual_spans) == len(expected_spans)
    for actual, (start, end) in zip(actual_spans, expected_spans, strict=True):
        assert start - RATE // 2 < actual.start <= start and end <= actual.stop < end + RATE // 2


def test_clicks_and_long_speech_are_not_utterances(sevens):
    click, long_speech = np.tile([9000, -9000], 60), np.concatenate(sevens)
    audio, expected_spans = build_recording([click, long_speech, *sevens[:4], click])
    actual_spans = segment_utterances(audio, RATE, "seven").spans
    assert len(actual_spans) == 4
    assert all(
        actual.start <= start < actual.stop
        for actual, (start, _) in zip(actual_spans, expected_spans[2:6], strict=True)
    )


def test_single_word_continuous_speech_and_stationary_noise_are_not_split(sevens):
    for signals in [np.pad(sevens[0], 2 * RATE)], [np.concatenate(sevens * 2)] * 2, [np.zeros(5 * RATE)]:
        assert segment_utterances(build_recording(signals)[0], RATE, "seven").spans == []


@pytest.mark.parametrize("pause", [0.3, 0.6, 1.0])
@pytest.mark.parametrize(
    ("words", "label"),
    [
        ("four seven", "four seven"),
        ("four seven", "四七"),
        ("four seven one", "code"),
        ("seven seven seven", "seven_seven_seven"),
        ("four seven one six two", "four seven one six two"),
    ],
)
def test_single_utterance_with_inner_pauses_is_not_split(read_utterances, words, label, pause):
    utterance = join_with_pauses([read_utterances(word)[index] for index, word in enumerate(words.split())], pause)
    segmentation = segment_utterances(build_recording([np.pad(utterance, RATE // 2)])[0], RATE, label)
    assert segmentation.spans == [] and (segmentation.is_ambiguous or pause < 0.5)


@pytest.mark.parametrize(
    ("words", "pauses"),
    [
        ("four seven", [0.3]),
        ("four seven", [0.1, 0.1, 0.35]),
        ("four seven", [0.7]),
        ("four seven one", [0.3]),
        ("seven seven", [0.3]),
    ],
)
def test_repeated_command_with_inner_pauses_is_split_into_whole_utterances(read_utterances, words, pauses):
    utterances = [
        join_with_pauses(parts, pauses[index % len(pauses)])
        for index, parts in enumerate(zip(*map(read_utterances, words.split()), strict=True))
    ]
    audio, expected_spans = build_recording(utterances)
    actual_spans = segment_utterances(audio, RATE, words).spans
    assert len(actual_spans) == 8
    assert all(
        actual.start <= start and end <= actual.stop
        for actual, (start, end) in zip(actual_spans, expected_spans, strict=True)
    )


def test_ambiguous_recordings_are_reported_by_load_dataset_and_check(read_utterances, sevens, tmp_path):
    recordings = {
        "four seven/once.wav": [np.pad(join_with_pauses([read_utterances("four")[0], sevens[0]], 0.3), RATE // 2)],
        "seven/often.wav": sevens,
        "seven/twice.wav": sevens[:2],
        "seven/counting.wav": [read_utterances(word)[0] for word in ("one", "two", "three", "four", "five", "six")],
    }
    for name, signals in recordings.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        soundfile.write(tmp_path / name, build_recording(signals)[0], RATE)
    dataset = load_dataset(tmp_path)
    assert [clip.path.stem for clip in dataset.clips] == ["once", *["counting"] * 6, *["often"] * 8, "twice"]
    [warning] = [message for message in dataset.notes if message.severity == "warning"]
    assert "in 2 recordings" in warning and "twice.wav (not split)" in warning and "counting.wav (split" in warning
    assert [len(finding.items) for finding in check(tmp_path).findings if finding.kind == "unsure_takes"] == [2]
