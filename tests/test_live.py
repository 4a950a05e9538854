"""`record` and `listen` through PortAudio, ALSA and a private PulseAudio server, whose null sink is the microphone."""

import json
import os
import pty
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest

from harklet import Recognizer, read_audio

RATE = 16000
TIMEOUT_SECONDS = 90


@pytest.fixture(scope="module")
def audio_environment(tmp_path_factory, tool):
    """The environment variables under which the default microphone captures whatever is played."""
    tool("pacat")
    directory = tmp_path_factory.mktemp("pulseaudio")
    socket = directory / "socket"
    (directory / "alsa.conf").write_text(
        'pcm.!default { type pulse device "loopback.monitor" }\nctl.!default { type pulse }\n'
    )
    environment = os.environ | {
        "ALSA_CONFIG_PATH": str(directory / "alsa.conf"),
        "DBUS_SESSION_BUS_ADDRESS": "disabled:",
        "PULSE_COOKIE": str(directory / "cookie"),
        "PULSE_RUNTIME_PATH": str(directory),
        "PULSE_SERVER": f"unix:{socket}",
        "PULSE_STATE_PATH": str(directory),
    }
    options = ["-n", "--exit-idle-time=-1", "--use-pid-file=no", "--realtime=no", "--high-priority=no", "--disable-shm"]
    modules = ["-L", "module-null-sink sink_name=loopback norewinds=1"]
    modules += ["-L", f"module-native-protocol-unix socket={socket} auth-anonymous=1"]
    with run_process([tool("pulseaudio"), *options, *modules], environment) as server:
        while not socket.exists():
            assert server.poll() is None, server.stderr.read()
            time.sleep(0.05)
        yield environment


@contextmanager
def run_process(command, environment, stdin=subprocess.DEVNULL):
    """Start `command`, and kill it at the end of the context or after TIMEOUT_SECONDS."""
    process = subprocess.Popen(
        list(map(str, command)),
        env=environment,
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    watchdog = threading.Timer(TIMEOUT_SECONDS, process.kill)
    watchdog.start()
    with process:
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


def build_command(*arguments):
    return [sys.executable, "-m", "harklet", *arguments]


def play_samples(audio_environment, samples):
    command = ["pacat", "--raw", f"--rate={RATE}", "--channels=1", "--format=s16le", "--latency-msec=300"]
    subprocess.run(
        command, input=np.pad(samples, RATE // 4).tobytes(), env=audio_environment, check=True, timeout=TIMEOUT_SECONDS
    )


def wait_for_line(text, stream):
    assert any(text in line for line in stream)


@pytest.fixture
def read_clip(example):
    return lambda word: read_audio(example / "train" / word / "m1_1.ogg", RATE)


def test_listen_recognizes_the_microphone_until_ctrl_c(audio_environment, read_clip, example_model_file):
    with run_process(build_command("listen", example_model_file, "--json"), audio_environment) as process:
        wait_for_line("Listening", process.stderr)
        for word in "faster", "stop":
            play_samples(audio_environment, read_clip(word))
            assert json.loads(process.stdout.readline())["word"] == word
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0


def test_record_saves_utterances_and_enter_redoes_one(audio_environment, read_clip, example_model, tmp_path, request):
    keyboard, terminal = pty.openpty()
    request.addfinalizer(lambda: (os.close(keyboard), os.close(terminal)))
    with run_process(
        build_command("record", tmp_path, "stop", "faster", "--takes", 1), audio_environment, terminal
    ) as process:
        wait_for_line("Say: stop", process.stderr)
        play_samples(audio_environment, read_clip("lights"))
        wait_for_line("Say: faster", process.stderr)
        os.write(keyboard, b"\n")
        for word in "stop", "faster":
            wait_for_line(f"Say: {word}", process.stderr)
            play_samples(audio_environment, read_clip(word))
        assert process.wait() == 0
    recognize = Recognizer(example_model).recognize
    events_by_directory = {
        str(path.parent.relative_to(tmp_path)): recognize(read_audio(path, RATE)) for path in tmp_path.rglob("*.wav")
    }
    assert {name: [event.word for event in events] for name, events in events_by_directory.items()} == {
        "stop": ["stop"],
        "faster": ["faster"],
        ".discarded/stop": ["lights"],
    }


def test_unknown_microphone_error_lists_the_available_ones(audio_environment, tmp_path):
    with run_process(build_command("record", tmp_path, "stop", "--device", "gramophone"), audio_environment) as process:
        (message,) = process.stderr.readlines()
        assert process.wait() == 1
    assert "gramophone" in message and "(default)" in message


def test_word_on_a_pipe_is_printed_before_the_pipe_closes(read_clip, example_model_file):
    with run_process(build_command("listen", example_model_file, "-"), os.environ, subprocess.PIPE) as process:
        process.stdin.buffer.write(np.pad(read_clip("stop"), RATE).astype("<i2").tobytes())
        process.stdin.buffer.flush()
        assert process.stdout.readline().split()[-1] == "stop"
        assert process.communicate() == ("", "")
        assert process.returncode == 0
