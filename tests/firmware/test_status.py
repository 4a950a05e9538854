"""kws_set_status_handler, on real speech after a real wake word."""

import ctypes
from pathlib import Path

import numpy as np
import pytest

from harklet import TrainingOptions, read_audio, train
from harklet_codegen.library import render_library
from harklet_simulator.host import build_shared_library

RATE, WINDOW_SECONDS, EVENT_LOG_OFFSET = 16000, 4, 100
STATUS_NAMES = ["not understood", "timeout"]


@pytest.fixture(scope="module")
def run_recording():
    """`run_recording(*parts)` returns the name and the time in seconds of each event and status."""
    model = train(options=TrainingOptions(say=["smart mirror", "lights off"], wake=["jarvis"]))
    sources = {Path(path).name: text for path, text in render_library(model).items()}
    sources["status.c"] = Path(__file__).with_name("status.c").read_text(encoding="utf-8")
    library = ctypes.CDLL(build_shared_library(sources, ["status.c", "kws.c"]))

    def run(*parts, has_status_handler=True):
        samples, log = np.concatenate(parts), np.zeros((100, 2), np.int32)
        row_count = library.run_recording(samples.ctypes, len(samples), has_status_handler, log.ctypes)
        names = dict(enumerate(STATUS_NAMES)) | dict(enumerate(model.words, EVENT_LOG_OFFSET))
        return [(names[code], position / RATE) for code, position in log[:row_count].tolist()]

    return run


@pytest.fixture(scope="module")
def audio(speech):
    def read_first(directory):
        return read_audio(min((speech / directory).rglob("*.opus")), RATE)

    def create_silence(seconds):
        return np.random.default_rng(0).integers(-8, 9, int(seconds * RATE), np.int16)

    talk = np.tile(read_first("talk/train")[RATE : 3 * RATE], 4)
    return {
        "wake": read_first("wake/jarvis/train")[: -RATE // 2],
        "command": read_first("wake/smart-mirror/train"),
        "other": talk[: RATE * 3 // 4],
        "talk": talk,
        "pause": create_silence(1.3),
        "silence": create_silence(6),
    }


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ("other silence", []),
        ("wake silence", ["jarvis", "timeout"]),
        ("wake command silence", ["jarvis", "smart mirror"]),
        ("wake other silence", ["jarvis", "not understood", "timeout"]),
        ("wake talk silence", ["jarvis", "not understood", "timeout"]),
        ("wake other pause command silence", ["jarvis", "not understood", "smart mirror"]),
        ("wake silence command silence", ["jarvis", "timeout"]),
    ],
)
def test_each_wake_word_ends_in_a_phrase_or_a_timeout(run_recording, audio, parts, expected):
    recording = [audio[name] for name in parts.split()]
    assert [name for name, _ in run_recording(*recording)] == expected
    events = [name for name in expected if name not in STATUS_NAMES]
    assert [name for name, _ in run_recording(*recording, has_status_handler=False)] == events


def test_the_timeout_comes_at_the_end_of_the_window(run_recording, audio):
    (_, wake_time), (_, timeout_time) = run_recording(audio["wake"], audio["silence"])
    assert timeout_time - wake_time == pytest.approx(WINDOW_SECONDS, abs=0.3)
