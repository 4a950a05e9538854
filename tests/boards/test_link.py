"""The serial protocol with corruption, timeouts and foreign firmware."""

import itertools
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import harklet
from harklet import HarkletError
from harklet_boards.link import MAX_LINE_BYTES, FrameDecoder, FrameType, LinkFrame, SerialLink
from harklet_boards.microphone import BoardMicrophone
from harklet_boards.recognizer import BoardRecognizer

frame_strategy = st.builds(LinkFrame, st.sampled_from(b"rom"), st.integers(0, 255), st.binary(max_size=512))
line_strategy = st.text("a À开\0")


class CorruptingTransport:
    """A transport to `chip` that flips, drops or inserts a byte in the `writes` and `reads` with these indices."""

    name = "a noisy port"

    def __init__(self, chip, writes=(), reads=()):
        self.chip, self.corruption_count, self.rng = chip, 0, random.Random(0)
        self.writes, self.reads = ((index in indices for index in itertools.count()) for indices in (writes, reads))

    def corrupt(self, data, corruption_flags):
        if not data or not next(corruption_flags):
            return data
        offset = self.rng.randrange(len(data))
        self.corruption_count += 1
        replacement = [bytes([data[offset] ^ 16]), b"", b"\xc0\xc0"][self.corruption_count % 3]
        return data[:offset] + replacement + data[offset + 1 :]

    def write(self, data):
        self.chip.write(self.corrupt(data, self.writes))

    def read(self):
        return self.corrupt(self.chip.read(), self.reads)


class ScriptedTransport:
    """A transport that answers each request with the next of `replies`, and otherwise returns `idle_output`."""

    name = "COM9"

    def __init__(self, *replies, idle_output=b""):
        self.replies, self.idle_output, self.pending_reply = list(replies), idle_output, b""

    def write(self, data):
        self.pending_reply = self.replies.pop(0) if self.replies else b""

    def read(self):
        pending_reply, self.pending_reply = self.pending_reply, b""
        return pending_reply or self.idle_output

    def open_link(self):
        return SerialLink(self, clock=itertools.count(0, 0.01).__next__)


HANDSHAKE_LINE = b"harklet link=1 board=pico rate=16000 model=00"
HANDSHAKE_FRAME = LinkFrame(FrameType.REPLY, 1, HANDSHAKE_LINE).encode()


def decode_in_chunks(stream, chunk_size):
    decoder, messages = FrameDecoder(), []
    for start in range(0, len(stream), chunk_size):
        decoder.buffer += stream[start : start + chunk_size]
        messages += iter(decoder.pop_message, None)
    return messages


@given(st.lists(frame_strategy | line_strategy, max_size=4), st.integers(1, 600))
def test_decoder_separates_frames_and_lines_at_any_chunk_size(messages, chunk_size):
    stream = b"".join(message.encode() + (b"\r\n" if isinstance(message, str) else b"") for message in messages)
    assert decode_in_chunks(stream, chunk_size) == messages


@given(st.binary(), frame_strategy)
def test_decoder_finds_frame_after_any_garbage(garbage, frame):
    assert frame in decode_in_chunks(garbage + frame.encode() + bytes(600), 64)


def test_unterminated_line_uses_bounded_memory():
    decoder = FrameDecoder()
    decoder.buffer += b"x" * 10 * MAX_LINE_BYTES
    assert decoder.pop_message() is None and len(decoder.buffer) == MAX_LINE_BYTES


def test_corrupt_requests_and_replies_change_no_event(power_on, model, get_utterance, monkeypatch):
    monkeypatch.setattr("harklet_boards.link.REPLY_TIMEOUT_SECONDS", 0.05)
    chip, utterance = power_on("microbit-v2"), get_utterance("go")
    chip.run(0.01)
    transport = CorruptingTransport(chip, writes=range(3, 99, 7), reads=range(5, 99, 6))
    events = BoardRecognizer(model, SerialLink(transport, clock=lambda: chip.now)).recognize(utterance)
    assert transport.corruption_count > 10
    assert events and events == harklet.Recognizer(model).recognize(utterance)


def test_corrupt_microphone_frame_raises(power_on):
    chip = power_on("microbit-v2")
    microphone = BoardMicrophone(SerialLink(CorruptingTransport(chip, reads=[12]), clock=lambda: chip.now))
    with pytest.raises(HarkletError, match="128 samples from a noisy port were lost"):
        microphone.read(0.2)


def test_samples_dropped_while_streaming_raise(power_on, copy_board, model):
    slow_board = copy_board("microbit-v2", {"baud = 1_000_000": "baud = 115200\nbuffer_samples = 512"})
    with pytest.raises(HarkletError, match="the serial link is too slow"):
        BoardMicrophone(power_on("microbit-v2", harklet.build(model, slow_board)).open_link()).read(0.5)


def test_board_resumes_recognition_after_host_exception(power_on, get_utterance):
    chip = power_on("microbit-v2")
    link = chip.open_link()
    with pytest.raises(KeyboardInterrupt), link.restore_recognition_on_exit():
        BoardMicrophone(link)
        raise KeyboardInterrupt
    chip.run(0.05)
    chip.play(np.pad(get_utterance("yes"), (0, 8000)), 16000)
    chip.run(1.5)
    assert chip.output.endswith(b"word=yes\r\n")


@pytest.mark.parametrize(
    "idle_output", [b"", b"temperature 21\r\n", b"\xc0r\x01\xff", LinkFrame(FrameType.REPLY, 9).encode()]
)
def test_silent_or_foreign_firmware_raises(idle_output):
    with pytest.raises(HarkletError, match="no Harklet firmware responds on COM9"):
        ScriptedTransport(idle_output=idle_output).open_link()


def test_other_protocol_version_raises():
    with pytest.raises(HarkletError, match="another version"):
        ScriptedTransport(LinkFrame(FrameType.REPLY, 1, b"harklet link=2").encode()).open_link()


@pytest.mark.parametrize(
    ("reply", "expected_error"),
    [
        (b"", "stopped responding"),
        (HANDSHAKE_LINE + b"\r\n", "restarted"),
        (LinkFrame(FrameType.OVERFLOW, 2).encode(), "too many events"),
    ],
)
def test_board_failure_during_request_raises(reply, expected_error):
    with pytest.raises(HarkletError, match=expected_error):
        ScriptedTransport(HANDSHAKE_FRAME, reply).open_link().send_request(FrameType.END)
