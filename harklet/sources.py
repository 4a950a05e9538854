"""Live audio sources: the computer's microphone, a board's microphone, or a pipe."""

import io
import queue
import warnings
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harklet_core.audio import FULL_SCALE, MAX_RATE, MIN_RATE, Samples, resample_blocks
from harklet_core.errors import HarkletError
lazy from harklet_boards.microphone import open_microphone as open_board_microphone

BLOCKS_PER_SECOND = 20
QUEUE_SECONDS = 30
MICROPHONE_TIMEOUT_SECONDS = 5
PIPE_READ_BYTES = 1 << 16
AUDIO_FILE_SIGNATURES = (b"RIFF", b"RF64", b"OggS", b"fLaC")


@dataclass(frozen=True)
class Source:
    """A stream of `blocks` of 16-bit audio at `rate` Hz. With two `channels`, a block has a column for each."""

    rate: int
    blocks: Iterator[Samples]
    channels: int = 1

    def at(self, rate: int) -> Iterator[Samples]:
        """Return the blocks, resampled to `rate` Hz. Raises HarkletError if the source's rate is not supported."""
        if not MIN_RATE <= self.rate <= MAX_RATE:
            raise HarkletError(f"the sample rate must be {MIN_RATE} to {MAX_RATE} Hz, got {self.rate} Hz")
        float_blocks = (np.divide(block, FULL_SCALE, dtype=np.float32) for block in self.blocks)
        return resample_blocks(float_blocks, self.rate, rate, self.channels)


def pipe_source(pipe: io.BufferedIOBase, rate: int, channels: int = 1) -> Source:
    """Return a Source that yields the samples in `pipe` as soon as they arrive.

    The samples must be raw little-endian 16-bit PCM at `rate` Hz, interleaved if there are two `channels`.
    Reading the Source raises HarkletError if `pipe` starts with the header of an audio file.
    """

    def read_blocks() -> Iterator[Samples]:
        pending = pipe.read(4)
        if pending in AUDIO_FILE_SIGNATURES:
            raise HarkletError("the pipe carries an audio file, not raw samples: name the file, or use `-t raw`")
        while pending := pending + (received := pipe.read1(PIPE_READ_BYTES)):
            value_count = len(pending) // (2 * channels) * channels  # Only complete frames.
            yield _squeeze_mono(np.frombuffer(pending, "<i2", value_count).reshape(-1, channels))
            pending = pending[2 * value_count :]
            if not received:
                return

    return Source(rate, read_blocks(), channels)


def _squeeze_mono(block: Samples) -> Samples:
    """Return `block`, which has a column per channel, as a one-dimensional array if it is mono."""
    return block[:, 0] if block.shape[1] == 1 else block


@contextmanager
def open_microphone(
    device: str | None = None, *, board: str | Path | None = None, port: str | None = None, channels: int = 1
) -> Generator[Source]:
    """Return a context manager that gives a microphone as a Source, at the microphone's native rate.

    Args:
        device: One of the computer's microphones: an index or part of a name, from `python -m sounddevice`.
        board: Instead, the name or directory of a board that runs Harklet's firmware.
        port: That board's serial port.
        channels: 1, or 2 for a stereo microphone on the computer.

    Raises:
        HarkletError: If the arguments conflict, or the microphone can't be opened or stops sending audio.
    """
    if board or port:
        if device:
            raise HarkletError(f"--device {device} can't be combined with --board or --port: choose one microphone")
        if channels > 1:
            raise HarkletError("a board sends only its first microphone. Flash it with both, and use `harklet monitor`")
        with open_board_microphone(board, port) as microphone:
            yield Source(microphone.rate, iter(microphone))
    else:
        with _open_host_microphone(int(device) if device and device.isdecimal() else device, channels) as source:
            yield source


@contextmanager
def _open_host_microphone(device: int | str | None, channel_count: int) -> Generator[Source]:
    try:
        import sounddevice
    except OSError as error:
        raise HarkletError("the microphone needs PortAudio: on Debian or Ubuntu, install libportaudio2") from error

    blocks: queue.Queue[Samples] = queue.Queue(QUEUE_SECONDS * BLOCKS_PER_SECOND)
    dropped_count = 0

    def enqueue_block(block: NDArray[np.int16], frame_count: int, time: Any, status: Any) -> None:
        nonlocal dropped_count
        dropped_count += status.input_overflow or blocks.full()
        if not blocks.full():
            blocks.put(_squeeze_mono(block).copy())

    def read_blocks() -> Iterator[Samples]:
        reported_count = 0
        while True:
            try:
                yield blocks.get(timeout=MICROPHONE_TIMEOUT_SECONDS)
            except queue.Empty:
                raise HarkletError(f"the microphone sent no audio for {MICROPHONE_TIMEOUT_SECONDS} s") from None
            if dropped_count > reported_count:
                reported_count = dropped_count
                warnings.warn(f"microphone overrun: {dropped_count} blocks of audio dropped so far", stacklevel=1)

    try:
        rate = round(sounddevice.query_devices(device, "input")["default_samplerate"])
        block_length = rate // BLOCKS_PER_SECOND
        stream = sounddevice.InputStream(rate, block_length, device, channel_count, "int16", callback=enqueue_block)
        stream.start()
    except (sounddevice.PortAudioError, ValueError) as error:
        names = [f"{d['index']} ({d['name']})" for d in sounddevice.query_devices() if d["max_input_channels"]]
        if not names:
            raise HarkletError("this computer has no microphone that can be opened") from error
        cause = str(error).splitlines()[0].rstrip(":")
        raise HarkletError(f"can't open the microphone: {cause}. --device may be {', '.join(names)}") from error
    try:
        yield Source(rate, read_blocks(), channel_count)
    finally:
        stream.close()
