"""`pipe_source` reads raw 16-bit samples from a pipe, and `Source.at(rate)` yields them in blocks at that rate."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harklet import HarkletError, pipe_source


class ShortReadPipe(io.BytesIO):
    """A pipe whose `read1` returns at most `read_size` bytes."""

    def __init__(self, content, read_size):
        super().__init__(content)
        self.read_size = read_size

    def read1(self, size):
        return self.read(self.read_size)


@given(st.integers(0, 41), st.integers(1, 9))
def test_pipe_reads_may_split_at_any_byte(length, read_size):
    content = bytes(range(100, 100 + length))
    blocks = pipe_source(ShortReadPipe(content, read_size), 8000).at(8000)
    assert b"".join(block.astype("<i2").tobytes() for block in blocks) == content[: length // 2 * 2]


def test_pipe_is_resampled():
    tone = 8000 * np.sin(2 * np.pi * 440 * np.arange(48000) / 48000)
    source = pipe_source(ShortReadPipe(tone.astype("<i2").tobytes(), 999), 48000)
    np.testing.assert_allclose(np.concatenate(list(source.at(16000)))[200:-200], tone[::3][200:-200], atol=3)


@pytest.mark.parametrize(("content", "rate", "message"), [(b"RIFF....WAVE", 8000, "not raw"), (b"", 0, "got 0 Hz")])
def test_invalid_pipe_or_rate_raises_harklet_error(content, rate, message):
    with pytest.raises(HarkletError, match=message):
        list(pipe_source(io.BytesIO(content), rate).at(16000))
