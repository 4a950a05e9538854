"""Reading audio files of any rate, sample format and channel count as 16-bit samples, and writing WAV."""

import io
import math
import wave
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

import numpy as np
import soxr
from numpy.typing import ArrayLike, NDArray

from harklet_core.decoding import SUFFIXES_BY_DEMUXER, UNSUPPORTED_SUFFIXES, AudioDecoder, open_decoder
from harklet_core.errors import HarkletError, require
from harklet_core.formatting import format_count

Samples = NDArray[np.int16]
"""Audio as a vector if it is mono, and else as a matrix with one column for each of two channels."""

FULL_SCALE = 32768
MIN_RATE, MAX_RATE = 1_000, 768_000
MAX_LOADED_SECONDS = 2 * 3600
MAX_FLOAT_AMPLITUDE = 8
"""18 dB above full scale. Float samples up to this are clipped, as an ADC would clip them."""
MAX_OUTLIER_COUNT = 100
"""The number of samples in a block that may exceed MAX_FLOAT_AMPLITUDE."""
INVERTED_CORRELATION = -0.5
"""A channel whose correlation with the reference channel is lower has inverted polarity."""
MIN_POLARITY_SAMPLES = 100

HEADERLESS_SUFFIXES = frozenset({".pcm", ".raw"})
AUDIO_SUFFIXES = frozenset(" ".join(SUFFIXES_BY_DEMUXER.values()).split()) | UNSUPPORTED_SUFFIXES | HEADERLESS_SUFFIXES
"""The suffixes that identify a file as a recording. An unsupported one is included so that it gets an error."""


class AudioError(HarkletError):
    """The file `path` is unusable as a recording. `reason` is the message without the path."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"{path}: {reason}")
        self.reason = reason


def create_empty_samples(channels: int) -> Samples:
    """Return audio of length 0 with `channels` channels."""
    return np.empty(0 if channels == 1 else (0, channels), np.int16)


def simulate_delayed_stereo(samples: Samples) -> Samples:
    """Return two channels of the mono `samples`, with the second circularly delayed by one sample."""
    return np.column_stack([samples, np.roll(samples, 1)])


def to_samples(audio: ArrayLike) -> Samples:
    """Return `audio`, whose full scale is 1.0, rounded and saturated to 16 bits."""
    scaled = np.rint(np.multiply(audio, FULL_SCALE))
    samples: Samples = scaled.clip(-FULL_SCALE, FULL_SCALE - 1).astype(np.int16)
    return samples


def resample_blocks(
    blocks: Iterable[NDArray[np.float32]], source_rate: float, rate: int, channels: int = 1
) -> Iterator[Samples]:
    """Yield `blocks` of `channels` channels at `source_rate` Hz, whose full scale is 1.0, as samples at `rate` Hz."""
    if source_rate == rate:
        yield from map(to_samples, blocks)
        return
    resampler = soxr.ResampleStream(source_rate, rate, channels)
    for block in blocks:
        yield to_samples(resampler.resample_chunk(block))
    yield to_samples(resampler.resample_chunk(create_empty_samples(channels).astype(np.float32), last=True))


def stream_audio(path: str | Path, rate: int, channels: int = 1) -> Iterator[Samples]:
    """Yield the audio file `path` as blocks of 16-bit samples at `rate` Hz, in constant memory.

    With `channels` of 1, the file's channels are downmixed. With 2, the file must have exactly two, and each block has
    a column for each. Raises HarkletError if the file is unusable. A truncated file raises it after its last block.
    """
    map_channels = _downmix_to_mono if channels == 1 else _interleave_stereo
    with _open_audio(Path(path)) as decoder:
        sample_count = 0
        for source_rate, rate_block_pairs in groupby(decoder.read_blocks(), lambda pair: pair[0]):
            require(
                MIN_RATE <= source_rate <= MAX_RATE,
                f"its sample rate of {source_rate} Hz is outside {MIN_RATE} to {MAX_RATE} Hz",
            )
            source_blocks = map_channels(_clip_to_full_scale(block) for _, block in rate_block_pairs)
            for block in resample_blocks(source_blocks, source_rate, rate, channels):
                sample_count += len(block)
                yield block
        require(sample_count, "the file holds no audio")


def read_audio(path: str | Path, rate: int, channels: int = 1) -> Samples:
    """Return the audio file `path` as 16-bit samples at `rate` Hz. `channels` is 1 or 2, as for `stream_audio`.

    Raises HarkletError if the file is unreadable, empty, truncated or longer than two hours.
    """
    blocks, sample_count = [], 0
    for block in stream_audio(path, rate, channels):
        blocks.append(block)
        sample_count += len(block)
        if sample_count > MAX_LOADED_SECONDS * rate:
            reason = f"longer than the limit of {MAX_LOADED_SECONDS // 3600} hours: split it into shorter files"
            raise AudioError(Path(path), reason)
    return np.concatenate(blocks)


def read_audio_format(path: str | Path) -> tuple[int, float]:
    """Return the sample rate in Hz and the duration in seconds from the header of `path`, or raise AudioError.

    The duration may be an estimate, and is 0 if it is unknown.
    """
    with _open_audio(Path(path)) as decoder:
        return decoder.sample_rate, decoder.duration_seconds


def encode_wav(samples: Samples, rate: int) -> bytes:
    """Return the content of a 16-bit WAV file of `samples` at `rate` Hz."""
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((math.prod(samples.shape[1:]), 2, rate, len(samples), "NONE", ""))
        file.writeframes(samples.astype(np.int16, casting="safe").tobytes())
    return buffer.getvalue()


def compute_level_dbfs(samples: Samples) -> float:
    """Return the RMS level of `samples` without their DC offset, in dB relative to full scale. The minimum is -100."""
    rms = float(samples.std()) if len(samples) else 0.0
    return float(20 * np.log10(max(rms / FULL_SCALE, 1e-5)))


@contextmanager
def _open_audio(path: Path) -> Iterator[AudioDecoder]:
    """Yield a decoder of `path`, and convert any error to an AudioError that names `path`."""
    try:
        if path.exists() and not path.is_file():
            raise HarkletError(f"a {'directory' if path.is_dir() else 'pipe or a device'}, not a recording")
        require(path.stat().st_size, "the file is empty")
        require(path.suffix.lower() not in HEADERLESS_SUFFIXES, "raw audio has no sample rate: save it as WAV")
        with open_decoder(path) as decoder:
            yield decoder
    except OSError as error:
        raise AudioError(path, str(error.strerror).lower()) from error
    except HarkletError as error:
        raise AudioError(path, str(error)) from error


def _clip_to_full_scale(block: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return `block` within -1..1 and without NaNs. Raises HarkletError if it has the scale of integer samples."""
    if block.min() >= -1 and block.max() <= 1:
        return block
    require(
        np.count_nonzero(np.abs(block) > MAX_FLOAT_AMPLITUDE) <= MAX_OUTLIER_COUNT,
        "its float samples are far beyond full scale, which is 1.0: divide them (by 32768, if they were 16-bit)",
    )
    return np.nan_to_num(block).clip(-1, 1)


def _interleave_stereo(blocks: Iterable[NDArray[np.float32]]) -> Iterator[NDArray[np.float32]]:
    """Yield each of `blocks` transposed, to one column per channel. Raises HarkletError unless there are two."""
    for block in blocks:
        require(len(block) == 2, f"it has {format_count(len(block), 'channel')}, and two microphones need 2")
        yield np.ascontiguousarray(block.T)


def _downmix_to_mono(blocks: Iterable[NDArray[np.float32]]) -> Iterator[NDArray[np.float32]]:
    """Yield the mean over the channels of each of `blocks`. A channel of inverted polarity is negated first."""
    scatter_matrix = np.zeros((0, 0))
    for block in blocks:
        channel_count, sample_count = block.shape
        if channel_count == 1:
            yield block[0]
            continue
        if len(scatter_matrix) != channel_count:
            scatter_matrix = np.zeros((channel_count, channel_count))
        if sample_count >= MIN_POLARITY_SAMPLES:
            block = np.ascontiguousarray(block)
            centered = block - block.mean(axis=1, keepdims=True)
            scatter_matrix += centered @ centered.T
        power = scatter_matrix.diagonal()
        reference = np.argmax(power >= power.max() / 4)  # The first channel within 6 dB of the strongest.
        is_inverted = scatter_matrix[reference] < INVERTED_CORRELATION * np.sqrt(power[reference] * power)
        yield (np.where(is_inverted, -1, 1) / channel_count).astype(np.float32) @ block
