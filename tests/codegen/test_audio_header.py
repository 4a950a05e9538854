"""NAME_audio.h: the sample converters, and the queue, including its behavior on overflow."""

import cffi
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harklet import Recognizer, read_audio
from harklet_codegen.export import render_export
from harklet_simulator.toolchain import compile_c

# A mock recognizer that logs the samples that it is fed, with -1 for each skipped sample.
WRAPPER_SOURCE = """
#include "kws_audio.h"
int16_t fed_samples[100000], storage[1000];
size_t fed_count;
static kws_queue_t queue;
void kws_feed(kws_t *r, const int16_t *pcm, size_t count) { while (count--) fed_samples[fed_count++] = *pcm++; }
void kws_skip(kws_t *r, uint32_t count) { while (count--) fed_samples[fed_count++] = -1; }
void reset_queue(size_t size, uint32_t dropped_count) {
    kws_queue_init(&queue, storage, size);
    queue.dropped = queue.skipped = dropped_count;
    fed_count = 0;
}
void put_sample(int16_t sample) { kws_queue_put(&queue, sample); }
uint32_t feed_queue(void) { return kws_queue_feed(&queue, NULL); }
int16_t from_adc(uint32_t reading, unsigned bits) { return kws_from_adc(reading, bits); }
int16_t from_i2s(uint32_t slot, unsigned bits) { return kws_from_i2s(slot, bits); }
int16_t from_i2s_gain(uint32_t slot, unsigned bits, unsigned gain) { return kws_from_i2s_gain(slot, bits, gain); }
void keep_channel(int16_t *pcm, size_t frames, size_t channels, size_t channel) {
    kws_keep_channel(pcm, frames, channels, channel);
}
"""
ffi = cffi.FFI()
ffi.cdef("""
    extern int16_t fed_samples[100000];
    extern size_t fed_count;
    void reset_queue(size_t, uint32_t), put_sample(int16_t);
    void keep_channel(int16_t *, size_t, size_t, size_t);
    uint32_t feed_queue(void);
    int16_t from_adc(uint32_t, unsigned), from_i2s(uint32_t, unsigned), from_i2s_gain(uint32_t, unsigned, unsigned);
""")


@pytest.fixture(scope="module")
def library(model, tmp_path_factory):
    """WRAPPER_SOURCE, compiled as a shared library."""
    directory, files = tmp_path_factory.mktemp("audio"), render_export(model)
    for name in ("kws.h", "kws_audio.h"):
        (directory / name).write_bytes(files[f"src/{name}"])
    (directory / "wrapper.c").write_text(WRAPPER_SOURCE)
    compile_c(
        ["-O2", "-g0", "-mcpu=baseline", "-shared", "-fPIC", directory / "wrapper.c", "-o", directory / "wrapper.so"]
    )
    return ffi.dlopen(str(directory / "wrapper.so"))


@pytest.mark.parametrize("bits", [1, 8, 9, 10, 12, 16])
def test_from_adc_maps_unsigned_codes_to_the_signed_range(library, bits):
    readings = np.arange(1 << bits)
    expected = (readings / 2 ** (bits - 1) - 1) * 32768
    assert np.array_equal([library.from_adc(reading, bits) for reading in readings.tolist()], expected)


@given(st.integers(-(1 << 23), (1 << 23) - 1), st.integers(0, 255))
def test_from_i2s_converts_left_and_right_justified_24_bit_data(library, sample, padding_bits):
    data = sample % (1 << 24)
    assert (
        library.from_i2s(data << 8 | padding_bits, 32)
        == library.from_i2s(padding_bits << 24 | data, 24)
        == sample // 256
    )


@pytest.mark.parametrize("bits", [16, 18, 24, 32])
def test_from_i2s_gain_retains_low_bits_and_saturates(library, bits):
    magnitudes = [(1 << bit) + offset for bit in range(bits - 1) for offset in (-1, 0)]
    for sample in [*magnitudes, *(-magnitude for magnitude in magnitudes), 2 ** (bits - 1) - 1, -(2 ** (bits - 1))]:
        slot = (0x5A5A << bits | sample % 2**bits) % 2**32
        expected = [np.clip(sample * 2 ** (16 + gain) // 2**bits, -32768, 32767) for gain in range(17)]
        assert [library.from_i2s_gain(slot, bits, gain) for gain in range(17)] == expected
        assert library.from_i2s(slot, bits) == expected[0]


def test_with_a_gain_24_bit_speech_that_peaks_at_minus_70_dbfs_is_recognized(library, model, speech):
    recognizer, hits = Recognizer(model), np.zeros(3)
    for path in sorted((speech / "commands/dev").glob("*/*"))[::14]:
        clip = read_audio(path, 16000)
        slots = (np.round(clip / np.abs(clip / 1.0).max() * 2**23 / 10**3.5).astype(np.int64) << 8) % 2**32
        converted = [np.int16([library.from_i2s_gain(slot, 32, gain) for slot in slots.tolist()]) for gain in (6, 0)]
        hits += [[event.word for event in recognizer.recognize(x)] == [path.parent.name] for x in (clip, *converted)]
    original_hits, hits_with_gain, hits_without_gain = hits
    assert hits_with_gain >= original_hits - 3 > hits_without_gain


@pytest.mark.parametrize(("channels", "channel"), [(2, 0), (2, 1), (4, 3), (1, 0)])
def test_keep_channel_extracts_the_selected_channel(library, channels, channel):
    pcm = np.zeros((50, channels), np.int16)
    pcm[:, channel] = np.arange(-25, 25)
    library.keep_channel(ffi.from_buffer("int16_t[]", pcm), 50, channels, channel)
    assert pcm.ravel()[:50].tolist() == list(range(-25, 25))


@given(st.integers(2, 200), st.lists(st.integers(0, 300), max_size=30), st.sampled_from([0, 2**32 - 5]))
def test_queue_overflow_reports_the_length_and_position_of_the_gap(library, size, bursts, initial_dropped_count):
    library.reset_queue(size, initial_dropped_count)
    expected = []
    for burst in bursts:
        samples = range(len(expected), len(expected) + burst)
        for sample in samples:
            library.put_sample(sample)
        dropped_count = max(0, burst - (size - 1))
        expected += [*samples[: size - 1], *[-1] * dropped_count]
        assert library.feed_queue() == dropped_count
    assert list(library.fed_samples[0 : library.fed_count]) == expected
