"""Audio files of every supported format decode correctly, and unusable ones raise a one-line error."""

import os
import shutil
import struct
import tracemalloc
import warnings
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import wavfile

from harklet import listen, load_dataset, load_model
from harklet_core.audio import AudioError, compute_level_dbfs, encode_wav, read_audio, read_audio_format, stream_audio

WAV_FORMATS = [
    "1234Hz-le-1ch-10S-20bit-extra",
    "44100Hz-2ch-32bit-float-le",
    "44100Hz-le-1ch-4bytes-rf64",
    "44100Hz-le-1ch-4bytes",
    "48000Hz-2ch-64bit-float-le-wavex",
    "8000Hz-le-1ch-1byte-ulaw",
    "8000Hz-le-2ch-1byteu",
    "8000Hz-le-3ch-5S-24bit-rf64",
    "8000Hz-le-3ch-5S-24bit",
    "8000Hz-le-4ch-9S-12bit",
    "8000Hz-le-5ch-9S-5bit",
]


def generate_chord(rate, seconds=1.0):
    """Return three windowed sinusoids at `rate` Hz, which are known exactly at every rate."""
    time = np.arange(round(rate * seconds)) / rate
    return np.sin(np.pi * time / seconds) ** 2 * sum(0.15 * np.sin(2 * np.pi * hz * time) for hz in (220, 910, 2750))


def decode_independently(path):
    """Return the rate of the WAV file `path`, and its mono samples at 16-bit scale, without using FFmpeg."""
    if "ulaw" in path.name:  # G.711, which SciPy doesn't read.
        content = path.read_bytes()
        offset = content.index(b"data") + 4
        codes = ~np.frombuffer(content, np.uint8, struct.unpack_from("<I", content, offset)[0], offset + 4).astype(int)
        return 8000, np.where(codes & 128, -1, 1) * (((((codes & 15) << 3) + 132) << ((codes >> 4) & 7)) - 132)
    with warnings.catch_warnings(action="ignore"):
        rate, data = wavfile.read(path)
    audio = data.reshape(len(data), -1).mean(axis=1, dtype=float)
    if data.dtype.kind == "f":
        return rate, audio * 32768
    return rate, (audio - 128) * 256 if data.dtype.kind == "u" else audio * 32768 / 2 ** (8 * data.itemsize - 1)


@pytest.mark.parametrize("name", WAV_FORMATS)
def test_unusual_wav_formats_match_an_independent_decoder(speech, name):
    path = speech / "wav-formats" / f"test-{name}.wav"
    rate, expected = decode_independently(path)
    np.testing.assert_allclose(read_audio(path, rate), expected, atol=1)
    assert len(read_audio(path, 16000)) == pytest.approx(len(expected) * 16000 / rate, abs=1)


@pytest.mark.parametrize(
    ("name", "rate", "channels", "subtype", "min_snr_db"),
    [
        ("a.wav", 16000, 1, "PCM_16", 70),
        ("a.WAV", 44100, 2, "PCM_24", 70),
        ("a.wav", 48000, 6, "FLOAT", 70),
        ("a.wav", 8000, 1, "ULAW", 30),
        ("a.wav", 22050, 1, "PCM_U8", 25),
        ("é t é.flac", 96000, 2, "PCM_24", 70),
        ("a.aiff", 11025, 1, "PCM_16", 70),
        ("a.ogg", 44100, 2, "VORBIS", 20),
        ("a.ogg", 48000, 1, "OPUS", 15),
        ("a.mp3", 44100, 2, "MPEG_LAYER_III", 20),
    ],
)
def test_each_format_decodes_to_the_same_signal(tmp_path, name, rate, channels, subtype, min_snr_db):
    soundfile.write(tmp_path / name, np.tile(generate_chord(rate, 4)[:, None], channels), rate, subtype)
    expected = generate_chord(16000, 4) * 32768
    error = read_audio(tmp_path / name, 16000) - expected
    assert 20 * np.log10(expected.std() / error.std()) > min_snr_db


def test_16_bit_samples_round_trip(tmp_path):
    samples = np.arange(-32768, 32768).astype(np.int16)
    (tmp_path / "a.wav").write_bytes(encode_wav(samples, 8000))
    np.testing.assert_array_equal(read_audio(tmp_path / "a.wav", 8000), samples)
    assert read_audio_format(tmp_path / "a.wav") == (8000, 8.192)


def test_floats_beyond_full_scale_are_clipped(tmp_path):
    soundfile.write(tmp_path / "a.wav", [2.0, -1e30, np.nan, np.inf, 0.5], 8000, "FLOAT")
    assert read_audio(tmp_path / "a.wav", 8000).tolist() == [32767, -32768, 0, 32767, 16384]


def test_non_utf8_file_name_is_read(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9.wav")
    path.write_bytes(encode_wav(np.ones(5, np.int16), 8000))
    assert len(read_audio(path, 8000)) == 5


def test_streaming_uses_constant_memory(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.tile(generate_chord(48000), 200), 48000)
    tracemalloc.start()
    length = sum(map(len, stream_audio(tmp_path / "a.wav", 16000)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert length == 200 * 16000
    assert peak < 3 << 20


@pytest.mark.parametrize(
    "name", ["a.wav", "a.aiff", "a.au", "a.flac", "a.ogg", "a.opus", "a.mp3", "a.rf64", "a.w64", "a.caf", "a.nist"]
)
@pytest.mark.parametrize("retained_fraction", [0.01, 0.6, 0.9])
def test_truncated_file_raises_audio_error(tmp_path, name, retained_fraction):
    path = tmp_path / name
    noise = np.random.default_rng(0).normal(scale=0.1, size=48000)
    soundfile.write(path, noise, 16000, **({"format": "OGG", "subtype": "OPUS"} if "opus" in name else {}))
    assert len(read_audio(path, 16000)) == 48000
    os.truncate(path, int(path.stat().st_size * retained_fraction))
    with pytest.raises(AudioError, match=r": (the file is truncated|damaged)"):
        read_audio(path, 16000)
    with pytest.raises(AudioError, match=r": (the file is truncated|damaged)"):
        list(stream_audio(path, 16000))


@pytest.mark.parametrize("declared_size", [0x7FFFFFFF, 0x80000000, 0xFFFFFFFF])
def test_placeholder_size_in_a_piped_wav_is_not_truncation(tmp_path, declared_size):
    content = bytearray(encode_wav(np.ones(100, np.int16), 8000))
    struct.pack_into("<I", content, content.index(b"data") + 4, declared_size)
    (tmp_path / "a.wav").write_bytes(content)
    assert len(read_audio(tmp_path / "a.wav", 8000)) == 100


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.wav", None, "no such file"),
        ("a.wav", b"", "empty"),
        ("a.wav", b"hello", "not audio"),
        ("a.wav", encode_wav(np.zeros(0, np.int16), 8000), "no audio"),
        ("a.wav", encode_wav(np.ones(9, np.int16), 1), "rate of 1 Hz"),
        ("a.m4a", b"\0\0\0\x1cftypM4A \0\0\0\0M4A mp42isom", "damaged"),
        ("a.htk", b"\1\2", "convert with `sndfile-convert"),
        ("a.raw", b"\1\2", "save it as WAV"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_error_names_the_file_and_the_cause(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(AudioError, match=f"{name}: .*{cause}"):
        read_audio(tmp_path / name, 16000)


def test_named_pipe_is_rejected_without_blocking(tmp_path):
    os.mkfifo(tmp_path / "a.wav")
    with pytest.raises(AudioError, match="a pipe"):
        read_audio(tmp_path / "a.wav", 16000)


def test_recording_longer_than_the_limit_is_rejected(tmp_path):
    soundfile.write(tmp_path / "a.flac", np.zeros(7201 * 1000, np.int16), 1000)
    with pytest.raises(AudioError, match="limit of 2 hours"):
        read_audio(tmp_path / "a.flac", 16000)


@settings(max_examples=150)
@given(st.dictionaries(st.integers(0, 47), st.integers(0, 255), min_size=1, max_size=4))
def test_corrupt_header_gives_samples_or_a_one_line_error(tmp_path_factory, byte_changes):
    content = bytearray(encode_wav(np.arange(400, dtype=np.int16), 8000))
    for offset, value in byte_changes.items():
        content[offset] = value
    path = tmp_path_factory.getbasetemp() / "damaged.wav"
    path.write_bytes(content)
    try:
        assert 0 < len(read_audio(path, 8000)) <= 8 * len(content)
    except AudioError as error:
        assert "\n" not in str(error)


def test_level_ignores_dc_offset():
    sine = 3277 * np.sin(np.arange(16000) * 0.3)
    assert compute_level_dbfs((sine + 9000).astype(np.int16)) == pytest.approx(-23.0, abs=0.05)
    assert compute_level_dbfs(np.zeros(0, np.int16)) == -100


def write_encoded_file(path, codec, audio, rate=16000, layout="mono", **options):
    """Encode the 16 kHz mono `audio` with `codec` at `rate` Hz into `path`, and return `path`."""
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=rate, layout=layout, bit_rate=64000)
        frame = av.AudioFrame.from_ndarray(audio[None].astype(np.float32), "flt", "mono")
        frame.sample_rate, frame.pts = 16000, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("eight-words-piped.mp3", "yes no go left right stop up down"),
        ("yes-yes-chained.ogg", "yes yes"),
        ("yes-with-zero-length.wav", "yes"),
        ("yes-with-stale-length.wav", "yes"),
        ("yes-piped.flac", "yes"),
        ("yes-from-a-phone.m4a", "yes"),
        ("yes-opposite-channels.flac", "yes"),
    ],
)
def test_files_from_smartphones_and_pipes_are_recognized_completely(speech, name, words):
    """The stored model recognizes all these clips, so a failure can only come from decoding."""
    model = load_model(Path(__file__).parent / "version-1/default.harklet")
    assert [event.word for event in listen(model, speech.parent / "inputs" / name)] == words.split()


@pytest.mark.parametrize(("name", "codec"), [("a.m4a", "aac"), ("a.m4a", "alac"), ("a.webm", "libopus")])
def test_mp4_and_webm_decode_and_their_truncation_is_detected(tmp_path, name, codec):
    path = write_encoded_file(
        tmp_path / name, codec, generate_chord(16000, 2), 48000, **({"movflags": "faststart"} if "m4a" in name else {})
    )
    expected = generate_chord(16000, 2) * 32768
    assert (read_audio(path, 16000)[:32000] - expected).std() < expected.std() / 10
    os.truncate(path, path.stat().st_size * 2 // 3)
    with pytest.raises(AudioError, match=r": (the file is truncated|damaged)"):
        read_audio(path, 16000)


def test_concatenated_mp3_files_of_different_rates_are_read_completely(tmp_path):
    formats = (44100, "stereo"), (44100, "stereo"), (16000, "mono")
    parts = [
        write_encoded_file(tmp_path / "part.mp3", "libmp3lame", generate_chord(16000), *audio_format).read_bytes()
        for audio_format in formats
    ]
    (tmp_path / "a.mp3").write_bytes(b"".join(parts))
    assert len(read_audio(tmp_path / "a.mp3", 16000)) == pytest.approx(3 * 16000, rel=0.1)


@pytest.mark.parametrize("container", ["WAV", "RF64"])
@pytest.mark.parametrize("declared_count", [0, 1, 500, 7500])
def test_wav_is_read_beyond_a_stale_size_field(tmp_path, container, declared_count):
    samples = (generate_chord(8000) * 32768).astype("<i2")
    soundfile.write(tmp_path / "a.wav", samples[:declared_count], 8000, format=container)
    with (tmp_path / "a.wav").open("ab") as file:
        file.write(samples[declared_count:].tobytes())
    np.testing.assert_array_equal(read_audio(tmp_path / "a.wav", 8000), samples)


@pytest.mark.parametrize(
    "trailer", [b"LIST\x10\0\0\0INFOINAM\4\0\0\0caf\xe9", b"cue \4\0\0\0\0\0\0\0", b"TAG" + b"x" * 125]
)
def test_metadata_after_the_audio_is_not_decoded(tmp_path, trailer):
    (tmp_path / "a.wav").write_bytes(encode_wav(np.ones(100, np.int16), 8000) + trailer)
    assert read_audio(tmp_path / "a.wav", 8000).tolist() == [1] * 100


@pytest.mark.parametrize("scale", [2**7, 2**15, 2**31])
def test_floats_with_integer_scale_are_rejected(tmp_path, cli, scale):
    soundfile.write(tmp_path / "a.wav", generate_chord(16000) * scale, 16000, "FLOAT")
    result = cli("listen", "ready", tmp_path / "a.wav")
    assert result.exit_code == 1 and "beyond full scale" in result.stderr


@pytest.mark.parametrize("gains", [(1, -1), (1, -0.7), (1, 1, -1, -1), (0, 1, -1), (1, 0)])
def test_channels_of_inverted_polarity_do_not_cancel(tmp_path, gains):
    signal = generate_chord(16000, 10)
    soundfile.write(tmp_path / "a.wav", np.outer(signal, gains), 16000, "FLOAT")
    np.testing.assert_allclose(read_audio(tmp_path / "a.wav", 16000), signal * np.abs(gains).mean() * 32768, atol=1)


@pytest.mark.parametrize(
    ("name", "subtype", "endian"),
    [
        ("a.wav", "PCM_24", "BIG"),
        ("a.wav", "G721_32", "FILE"),
        ("a.wav", "NMS_ADPCM_16", "FILE"),
        ("a.au", "G723_24", "FILE"),
        ("a.au", "PCM_16", "LITTLE"),
        ("a.aiff", "PCM_24", "LITTLE"),
        ("a.voc", "PCM_16", "FILE"),
    ],
)
def test_unsupported_encoding_is_rejected_with_a_conversion_hint(tmp_path, name, subtype, endian):
    soundfile.write(tmp_path / name, generate_chord(8000), 8000, subtype, endian)
    with pytest.raises(AudioError, match="convert with"):
        read_audio(tmp_path / name, 8000)


@pytest.mark.parametrize("name", ["a.wav", "a.rf64", "a.aiff", "a.w64"])
def test_concatenated_files_are_rejected(tmp_path, name):
    soundfile.write(tmp_path / name, generate_chord(8000), 8000)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes() * 2)
    with pytest.raises(AudioError, match="several files concatenated"):
        read_audio(tmp_path / name, 8000)


def test_load_dataset_reads_files_from_smartphones_and_pipes_and_reports_the_unusable_one(speech, tmp_path):
    (tmp_path / "yes").mkdir()
    for path in (speech.parent / "inputs").glob("yes-*"):
        shutil.copy(path, tmp_path / "yes")
    dataset = load_dataset(tmp_path, split_takes=False)
    ((path, reason),) = dataset.left_out.items()
    assert path.name == "yes-float-at-int16-scale.wav" and "beyond full scale" in reason
    assert dataset.rate == 16000 and len(dataset.clips) == 6
    assert all(len(clip.samples) > 15000 and compute_level_dbfs(clip.samples) > -40 for clip in dataset.clips)


def test_low_frequency_start_does_not_make_a_recording_narrowband(tmp_path):
    (tmp_path / "yes").mkdir()
    signal = np.concatenate([generate_chord(48000, 0.5) / 10, np.random.default_rng(0).normal(scale=0.1, size=24000)])
    soundfile.write(tmp_path / "yes/a.wav", np.outer(signal, (1, 1)), 48000)
    assert load_dataset(tmp_path).rate == 16000


def test_opus_reports_its_original_sample_rate(tmp_path):
    soundfile.write(tmp_path / "a.ogg", generate_chord(8000), 8000, "OPUS")
    assert read_audio_format(tmp_path / "a.ogg")[0] == 8000


def test_ffmpeg_protocols_and_playlists_are_not_interpreted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "b.wav", "concat:b.wav|b.wav":
        (tmp_path / name).write_bytes(encode_wav(np.ones(5, np.int16), 8000))
    assert len(read_audio("concat:b.wav|b.wav", 8000)) == 5
    (tmp_path / "a.wav").write_text("ffconcat version 1.0\nfile b.wav\n")
    with pytest.raises(AudioError, match="not audio"):
        read_audio("a.wav", 8000)
