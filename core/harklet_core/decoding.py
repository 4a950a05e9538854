"""Decoding audio files with FFmpeg, through PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from harklet_core.errors import HarkletError, require
from harklet_core.headers import MIN_PLACEHOLDER_BYTES, LengthStatus, check_audio_length

VALUES_PER_BLOCK = 1 << 17
DURATION_TOLERANCE_SECONDS = 0.1
"""The duration in a lossy codec's header may include its padding."""

SUFFIXES_BY_DEMUXER = {
    "aac": ".aac",
    "aiff": ".aif .aifc .aiff",
    "amr": ".amr",
    "asf": ".wma",
    "au": ".au .snd",
    "caf": ".caf",
    "flac": ".flac",
    "matroska": ".mka .webm",
    "mov": ".3gp .m4a .mov .mp4",
    "mp3": ".mp3",
    "nistsphere": ".nist .sph",
    "ogg": ".oga .ogg .opus",
    "w64": ".w64",
    "wav": ".bwf .rf64 .wav .wave .wavex",
}
"""The only demuxers of FFmpeg that may run. Others include playlists, which open the files that they name."""
UNSUPPORTED_SUFFIXES = frozenset(
    f".{name}"
    for name in ("avr", "htk", "ircam", "mat4", "mat5", "mpc2k", "paf", "pvf", "sd2", "sds", "svx", "voc", "wve", "xi")
)
CONVERSION_HINT = "can't be read: convert with `sndfile-convert -pcm16 OLD NEW.wav`"
TRUNCATED_MESSAGE = "the file is truncated"

_DEMUXER_BY_SIGNATURE = {b"OggS": "ogg", b"RIFF": "wav"}  # Avoids probing for the most frequent formats.
_PARTLY_SUPPORTED_SIGNATURES = (b"FORM", b"dns.")  # FFmpeg lacks some AIFF codecs, and little-endian AU.
_CONTAINER_OPTIONS = {
    "format_whitelist": ",".join(SUFFIXES_BY_DEMUXER),
    "protocol_whitelist": "file",
    # Each frame carries its format, and probing for it costs several times as much as decoding a clip.
    "probesize": "32",
    "max_probe_packets": "1",
}


@dataclass(frozen=True)
class AudioDecoder:
    """An open audio file. Its errors are HarkletErrors that don't include the path."""

    container: InputContainer
    stream: av.AudioStream
    length_status: LengthStatus

    @property
    def sample_rate(self) -> int:
        """The rate of the recording in Hz. Opus always decodes at 48 kHz, but its header has this rate (RFC 7845)."""
        header = self.stream.codec_context.extradata or b""
        original_rate = int.from_bytes(header[12:16], "little") if header.startswith(b"OpusHead") else 0
        return original_rate or self.stream.codec_context.sample_rate

    @property
    def duration_seconds(self) -> float:
        """The duration from the header or from FFmpeg's estimate, or 0 if it is unknown."""
        return (self.container.duration or 0) / av.time_base

    def read_blocks(self) -> Iterator[tuple[int, NDArray[np.float32]]]:
        """Yield (sample rate, block) pairs. A block has one row per channel, and a full scale of 1.0.

        The rate may change between blocks. Raises HarkletError at the end if the file is truncated.
        """
        seconds = 0.0
        for frame in _merge_frames(self._decode_frames()):
            seconds += frame.samples / frame.sample_rate
            yield frame.sample_rate, _convert_to_floats(frame)
        require(self.length_status != "shorter" and seconds >= self._compute_min_seconds(), TRUNCATED_MESSAGE)

    def _decode_frames(self) -> Iterator[av.AudioFrame]:
        for packet in self.container.demux(self.stream):
            try:
                yield from self.stream.decode(packet)
            except av.InvalidDataError:
                # An MP3 may have tags between its frames, and a WAV may end within a sample.
                if self.container.format.name not in ("mp3", "wav"):
                    raise

    def _compute_min_seconds(self) -> float:
        """Return the minimum duration of the complete file, or 0 if its format only allows an estimate."""
        demuxer, seconds = self.container.format.name.partition(",")[0], self.duration_seconds
        if demuxer in ("au", "flac", "nistsphere", "wav"):
            is_unknown = seconds * (self.stream.codec_context.bit_rate or 0) / 8 >= MIN_PLACEHOLDER_BYTES
            return 0 if is_unknown else max(seconds - DURATION_TOLERANCE_SECONDS, 0.98 * seconds)
        if demuxer == "mov" and self.stream.duration and self.stream.time_base:
            return float(self.stream.duration * self.stream.time_base) - DURATION_TOLERANCE_SECONDS
        return seconds - DURATION_TOLERANCE_SECONDS if demuxer == "matroska" and len(self.container.streams) == 1 else 0


@contextmanager
def open_decoder(path: Path) -> Iterator[AudioDecoder]:
    """Yield a decoder of the first audio stream of `path`. Raises HarkletError if it is damaged or unsupported."""
    require(path.suffix.lower() not in UNSUPPORTED_SUFFIXES, f"{path.suffix.lower()} files {CONVERSION_HINT}")
    with path.open("rb") as file:
        signature = file.read(4)
        status = check_audio_length(file, signature)
    require(signature != b"RIFX", f"big-endian WAV files {CONVERSION_HINT}")  # FFmpeg decodes some as little-endian.
    require(status != "concatenated", "it is several files concatenated byte for byte: join them in an audio editor")
    require(
        status != "longer" or signature in (b"RIFF", b"RF64"),
        "its header declares less audio than it holds, as when a recorder loses power",
    )
    options = _CONTAINER_OPTIONS | ({"ignore_length": "1"} if status == "longer" else {})
    try:
        with av.open(path, format=_DEMUXER_BY_SIGNATURE.get(signature), container_options=options) as container:
            require(container.streams.audio, "the file holds no audio")
            stream = container.streams.audio[0]
            codec = stream.codec_context.name if stream.codec_context else None
            # FFmpeg decodes G.721 and G.723 as G.726, and a WAV's NMS ADPCM as AMR, which produces noise.
            is_misidentified = not codec or "g726" in codec or ("amr" in codec and container.format.name == "wav")
            require(not is_misidentified, f"its codec {CONVERSION_HINT}")
            yield AudioDecoder(container, stream, status)
    except av.error.PatchWelcomeError as error:
        raise HarkletError("an unsupported variant of its format, such as chained Ogg streams of two rates") from error
    except av.FFmpegError as error:
        if status == "shorter":
            raise HarkletError(TRUNCATED_MESSAGE) from error
        alternative = (
            f"in a format that {CONVERSION_HINT}" if signature in _PARTLY_SUPPORTED_SIGNATURES else "not audio"
        )
        raise HarkletError(f"damaged, or {alternative}") from error


def _merge_frames(frames: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    """Yield `frames` merged into blocks of up to VALUES_PER_BLOCK, which amortizes the overhead of NumPy calls."""
    fifo, block_length = av.AudioFifo(), 0
    for frame in frames:
        frame.pts = None  # The FIFO rejects gaps in the timestamps.
        try:
            fifo.write(frame)
        except ValueError:  # The rate or the channel layout changed, as between two concatenated files.
            yield from filter(None, [fifo.read()])
            fifo, block_length = av.AudioFifo(), 0
            fifo.write(frame)
        block_length = block_length or VALUES_PER_BLOCK // frame.layout.nb_channels
        while fifo.samples >= block_length and (block := fifo.read(block_length)):
            yield block
    yield from filter(None, [fifo.read()])


def _convert_to_floats(frame: av.AudioFrame) -> NDArray[np.float32]:
    """Return the samples of `frame` with one row per channel, and a full scale of 1.0."""
    values = frame.to_ndarray()
    if frame.format.is_packed:
        values = values.reshape(frame.samples, -1).T
    if values.dtype.kind == "f":
        with np.errstate(over="ignore"):
            return values.astype(np.float32, copy=False)
    scaled: NDArray[np.float32] = np.multiply(values, 2.0 ** (1 - frame.format.bits), dtype=np.float32)
    return scaled - np.float32(1) if values.dtype.kind == "u" else scaled
