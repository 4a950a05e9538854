"""The Pico's UF2 files in rp2040js, an independent emulator, over native USB."""

import json
import subprocess
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

import harklet
from harklet_boards.i2s import capture_slots
from harklet_boards.link import SerialLink
from harklet_boards.microphone import BoardMicrophone, check_microphone_on_link
from harklet_boards.monitoring import Monitor
from harklet_boards.recognizer import BoardRecognizer

TEST_DIRECTORY = Path(__file__).parent
SAMPLE_RATE = 16000
INMP441 = {"right": False, "delay": 1, "gain": 3, "sign": 1}
NOISE = np.random.default_rng(0).integers(-32768, 32768, SAMPLE_RATE // 10).astype(np.int16)
for_each_microphone = pytest.mark.parametrize(("name", "unused_bits"), [("pico", 4), ("pico-i2s", 0)])


class Rp2040jsPico:
    """A client of the rp2040js.mjs `process`. It is also a Transport, so a SerialLink can connect to it."""

    name = "rp2040js"

    def __init__(self, process):
        self.process, self.output = process, bytearray()

    def send_command(self, **command):
        print(json.dumps(command), file=self.process.stdin, flush=True)
        self.state = json.loads(self.process.stdout.readline())
        self.output += bytes(self.state["output"])
        return self.state

    def open_link(self):
        return SerialLink(self, clock=lambda: self.state["now"])

    def write(self, data):
        self.send_command(write=list(data))

    def read(self):
        self.send_command(run=0.001)
        data, self.output = bytes(self.output), bytearray()
        return data


@pytest.fixture
def boot_pico(get_firmware, tool, tmp_path):
    """`boot_pico("pico")` returns that emulated board, with its USB port open."""
    if not (TEST_DIRECTORY / "node_modules" / "rp2040js").is_dir():
        pytest.skip("needs rp2040js: run `npm install --no-package-lock` in tests/boards")

    def start_emulator(name, microphones=(INMP441,)):
        (tmp_path / "a.uf2").write_bytes(get_firmware(name).image)
        arguments = [tool("node"), TEST_DIRECTORY / "rp2040js.mjs", tmp_path / "a.uf2"]
        process = stack.enter_context(
            subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        )
        stack.callback(process.kill)
        pico = Rp2040jsPico(process)
        state = pico.send_command(microphones=microphones, run=0.03)
        assert state["isOpen"] and state["hz"] == 96e6
        return pico

    with ExitStack() as stack:
        yield start_emulator


@for_each_microphone
def test_microphone_input_gives_host_events_over_usb(name, unused_bits, boot_pico, model, get_utterance):
    utterance = np.concatenate([np.pad(get_utterance(word), (0, SAMPLE_RATE // 2)) for word in ("yes", "stop")])
    pico = boot_pico(name)
    link = pico.open_link()
    samples_at_request = pico.state["sampleCount"]
    monitor = Monitor(link, timeout_seconds=0.01)
    start_state = pico.send_command(play=utterance.tolist())
    end_state = pico.send_command(run=len(utterance) / SAMPLE_RATE)

    # The recognizer was reset at some sample between the request and its reply.
    events, host_recognizer, quantized = (
        list(monitor),
        harklet.Recognizer(model),
        utterance >> unused_bits << unused_bits,
    )
    assert [event.word for event in events] == ["yes", "stop"]
    assert events in (
        host_recognizer.recognize(np.pad(quantized, (padding, 0)))
        for padding in range(start_state["sampleCount"] - samples_at_request + 2)
    )
    assert end_state["sampleCount"] - start_state["sampleCount"] == pytest.approx(len(utterance), abs=1)
    assert end_state["ledChanges"] and not end_state["invalidSlots"]


@for_each_microphone
def test_usb_recording_is_bit_exact(name, unused_bits, boot_pico):
    pico = boot_pico(name)
    microphone = BoardMicrophone(pico.open_link())
    pico.send_command(play=NOISE.tolist())
    assert np.array_equal(np.trim_zeros(microphone.read(0.12)), NOISE >> unused_bits << unused_bits)


def test_audio_sent_over_usb_gives_host_events(boot_pico, model, get_utterance):
    utterance = get_utterance("up")
    events = BoardRecognizer(model, boot_pico("pico").open_link()).recognize(utterance, harklet.ACCEPT_ALL)
    assert events and events == harklet.Recognizer(model, harklet.ACCEPT_ALL).recognize(utterance)


def test_both_i2s_slots_are_captured_from_the_same_frame(boot_pico):
    pico = boot_pico("pico-i2s", [INMP441, INMP441 | {"right": True, "sign": -1}])
    link = pico.open_link()
    pico.send_command(play=list(range(1, SAMPLE_RATE)))
    samples = capture_slots(link).view(np.int32) >> 16 - INMP441["gain"]
    assert np.all(np.diff(samples[..., 0]) == 1) and np.array_equal(samples[..., 1], -samples[..., 0])


@pytest.mark.parametrize(
    ("microphones", "expected_problem"),
    [
        ([INMP441], None),
        ([], "no signal: SD"),
        ([INMP441 | {"right": True}], "wrong channel"),
        ([INMP441 | {"delay": 0}], "misaligned: its samples are early"),
        ([INMP441 | {"delay": 2}], "misaligned: its samples are 1 of 32 bits late"),
    ],
)
def test_level_check_diagnoses_i2s_wiring(microphones, expected_problem, boot_pico, get_utterance):
    pico = boot_pico("pico-i2s", microphones)
    link = pico.open_link()
    pico.send_command(play=np.pad(get_utterance("no")[2400:] // 8, (SAMPLE_RATE // 10, 0)).tolist())
    actual_problem = check_microphone_on_link(link, 0.2).problem
    assert expected_problem in actual_problem if expected_problem else actual_problem is None
