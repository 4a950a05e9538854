"""Runs each physical board's real image from reset, on a model of its chip."""

from functools import cache

import numpy as np
import pytest
from msgspec import structs

import harklet
from harklet_boards.description import find_board
from harklet_boards.images import build_image_files
from harklet_boards.linking import link_program
from harklet_boards.microphone import BoardMicrophone
from harklet_boards.monitoring import Dropped, Monitor
from harklet_boards.recognizer import BoardRecognizer
from harklet_core.audio import simulate_delayed_stereo
from harklet_core.modelfile import compute_hash
from harklet_simulator.cost import build_continuous_speech

from .nordic import MicrobitV2

SAMPLE_RATE = 16000
SILENCE = np.zeros(SAMPLE_RATE // 2, np.int16)


def quantize_like_adc(samples, board, rate=SAMPLE_RATE):
    unused_bits = 16 - find_board(board).adc_bits[rate]
    return samples >> unused_bits << unused_bits


def stream_noise(chip, rate, seconds):
    """Play white noise. Return the streamed samples from the noise's start, and the noise itself."""
    microphone = BoardMicrophone(chip.open_link())
    noise = np.random.default_rng(0).integers(-32768, 32768, int(rate * seconds)).astype(np.int16)
    chip.play(noise, rate)
    assert microphone.rate == rate
    return np.trim_zeros(microphone.read(seconds + 0.02), "f")[: len(noise)], noise


def test_microphone_input_gives_host_events_and_lights_led(board, power_on, get_firmware, model, get_utterance):
    chip = power_on(board)
    chip.run(0.1)
    handshake_line = f"harklet link=1 board={board} rate=16000 model={compute_hash(model)}\r\n"
    assert chip.output.decode() == ("" if chip.usb else handshake_line)  # It is printed before a USB port can be open.
    assert chip.hz == find_board(board).mhz * 1e6

    utterance = np.concatenate([get_utterance("stop"), SILENCE])
    chip.output.clear()
    chip.play(utterance, SAMPLE_RATE)
    chip.run(len(utterance) / SAMPLE_RATE)
    line, (led_on_time, *_) = chip.output.decode(), chip.led_changes

    # The recognizer received every conversion before the utterance, except those during the handshake line.
    host_recognizer = harklet.Recognizer(model)
    preceding_count = chip.conversion_count - len(utterance)
    host_events = [
        host_recognizer.recognize(np.pad(quantize_like_adc(utterance, board), (padding, 0)))
        for padding in range(preceding_count - 64, preceding_count + 2)
    ]
    expected_lines = [
        f"heard start={event.start} end={event.end} confidence={event.confidence} word=stop\r\n"
        for (event,) in host_events
    ]
    assert line in expected_lines

    sleep_seconds = chip.sleep_seconds
    chip.run(led_on_time + 0.55 - chip.now)
    assert chip.led_changes == [led_on_time, pytest.approx(led_on_time + 0.5, abs=0.05)]
    assert chip.sleep_seconds > sleep_seconds
    assert chip.RAM_SIZE - chip.unused_ram_bytes <= get_firmware(board).ram


def test_streaming_delivers_every_sample(board, power_on):
    streamed, noise = stream_noise(power_on(board), SAMPLE_RATE, 0.2)
    assert np.array_equal(streamed, quantize_like_adc(noise, board))


@pytest.mark.parametrize("board", ["microbit-v1", "microbit-v2", "bluepill", "pico", "pico-i2s"])
def test_board_samples_at_8_khz_for_an_8_khz_model(board, power_on, model_8khz):
    streamed, noise = stream_noise(power_on(board, harklet.build(model_8khz, board)), 8000, 0.04)
    assert np.array_equal(streamed, quantize_like_adc(noise, board, 8000))


def test_nrf51_at_10_bits_drops_every_second_sample(power_on, copy_board, model):
    forced_10_bit_board = copy_board("microbit-v1", {"KWS_SAMPLE_RATE > 1000000 / 68": "0"})
    chip = power_on("microbit-v1", harklet.build(model, forced_10_bit_board))
    chip.run(0.1)
    assert chip.conversion_count == pytest.approx(0.1 * SAMPLE_RATE / 2, abs=20)


@pytest.mark.parametrize(("rate", "oversampling"), [(16000, 8), (8000, 16)])
def test_v2_oversampling_reduces_adc_noise(rate, oversampling, power_on, model_8khz):
    chip = power_on("microbit-v2", None if rate == SAMPLE_RATE else harklet.build(model_8khz, "microbit-v2"))
    chip.adc_noise_lsb = 2
    samples_lsb = BoardMicrophone(chip.open_link()).read(0.1) / 16
    assert samples_lsb.std() == pytest.approx(chip.adc_noise_lsb / oversampling**0.5, rel=0.1)


@pytest.mark.parametrize(
    ("variant", "setting", "is_open"),
    [
        *((variant, 0xFFFFFFFF, True) for variant in (b"AAAB", b"AAA0", b"AAA1", b"AAB0", b"AAC0")),
        (b"AAB0", 0x5A, True),
        (b"AAB0", 0xFFFFFF00, False),
    ],
)
def test_v2_debug_port_stays_open_unless_deliberately_locked(variant, setting, is_open, power_on):
    chip = power_on("microbit-v2")
    chip.values |= {"FICR_INFO_VARIANT": int.from_bytes(variant), "UICR_APPROTECT": setting}
    chip.run(0.01)
    assert chip.output.startswith(b"harklet") and chip.get_enum_name("NVMC_CONFIG", "WEN") == "Ren"
    assert chip.is_debug_port_open == is_open


@pytest.mark.parametrize(
    ("replacements", "expected_error"),
    [
        ({"NVMC_CONFIG = mode;\n    wait_for_nvmc();": "NVMC_CONFIG = mode;"}, "READY was not read"),
        ({'"dsb"': '""'}, "no barrier"),
    ],
)
def test_v2_chip_model_rejects_incomplete_nvmc_sequence(replacements, expected_error, copy_board, model, get_svd):
    board = find_board(copy_board("microbit-v2", replacements))
    image = build_image_files(link_program(model, board), board)["bin"]
    chip = MicrobitV2(get_svd("microbit-v2"), image, board.baud)
    chip.values["FICR_INFO_VARIANT"] = int.from_bytes(b"AAB0")  # The firmware then programs UICR at reset.
    with pytest.raises(AssertionError, match=expected_error):
        chip.run(0.01)


@pytest.mark.parametrize("name", ["pico", "pico2", "bluepill"])  # QEMU and Renode run the micro:bits.
def test_audio_sent_over_uart_gives_host_events(name, power_on, model, get_utterance):
    utterance = get_utterance("up")
    events = BoardRecognizer(model, power_on(name).open_link()).recognize(utterance, harklet.ACCEPT_ALL)
    assert events and events == harklet.Recognizer(model, harklet.ACCEPT_ALL).recognize(utterance)


@pytest.mark.parametrize("slowdown", [22, 25, 28])
def test_queue_overrun_is_counted_and_recognition_recovers(power_on, model, get_utterance, slowdown):
    chip = power_on("microbit-v2")
    monitor = Monitor(chip.open_link(), timeout_seconds=0.6)
    start, word = chip.now, get_utterance("yes")
    chip.play(np.concatenate([word, word, SILENCE, word]), SAMPLE_RATE)
    chip.slowdown = slowdown
    chip.run(2 * len(word) / SAMPLE_RATE)
    chip.slowdown = 1
    third_word_start = chip.now + len(SILENCE) / SAMPLE_RATE - start
    chip.run(0.5 + len(word) / SAMPLE_RATE)

    *earlier, last = monitor
    overruns = [report for report in earlier if isinstance(report, Dropped)]
    assert overruns and overruns[-1].total == sum(overrun.samples for overrun in overruns)
    assert last.word == "yes" and overruns[-1].total > 2000
    # The detected end depends on the frame alignment, which the dropped samples have shifted.
    host_recognizer = harklet.Recognizer(model)
    host_ends = [
        host_recognizer.recognize(np.pad(word, (padding, 8000)))[0].end - padding for padding in range(8000, 8640, 8)
    ]
    assert min(host_ends) - 64 <= last.end - third_word_start * SAMPLE_RATE <= max(host_ends) + 64, (
        "timestamps must be within two DMA blocks"
    )


@pytest.fixture(scope="module")
def get_cost(model):
    """`get_cost("m4")` returns the bundled `ready` model's memory use and instruction counts, measured once."""
    return cache(lambda core: harklet.measure_cost(model, core))


def test_application_fits_its_reserved_memory(board, get_firmware, get_cost):
    firmware = get_firmware(board)
    cost = get_cost(firmware.board.core)
    budget = structs.replace(firmware.board, tables_in_ram=False).budget
    assert firmware.flash - cost.flash <= firmware.board.flash.size - budget.flash
    table_bytes = cost.flash if firmware.board.tables_in_ram else 0  # An upper bound.
    assert firmware.ram - cost.ram - table_bytes <= firmware.board.ram.size - budget.ram


def test_16_mhz_m0_drops_no_sample_of_continuous_speech(power_on, model):
    chip = power_on("microbit-v1")
    monitor = Monitor(chip.open_link(), timeout_seconds=0.01)
    speech = build_continuous_speech(model)
    chip.play(speech, SAMPLE_RATE)
    chip.run(len(speech) / SAMPLE_RATE + 0.2)
    assert chip.sleep_seconds < 0.6 * chip.now, "the speech should keep the core busy"
    assert not [report for report in monitor if isinstance(report, Dropped)]


def test_pico_recognizes_with_two_microphones_on_one_bus(power_on, model, get_utterance):
    stereo_model = model.with_array(harklet.MicrophoneArray(60))
    chip, delay_line = power_on("pico-i2s", harklet.build(stereo_model, "pico-i2s")), [0]

    def delay_by_one_sample(left_slot):  # As for a source at 21 degrees.
        delay_line.append(left_slot)
        return delay_line.pop(0)

    chip.get_right_slot = delay_by_one_sample
    link, utterance = chip.open_link(), np.concatenate([get_utterance("stop"), SILENCE])
    monitor = Monitor(link, len(utterance) / SAMPLE_RATE)
    chip.play(utterance, SAMPLE_RATE)
    event = next(iter(monitor))
    assert (event.word, event.direction) == ("stop", -22)
    samples = simulate_delayed_stereo(get_utterance("stop"))
    events = BoardRecognizer(stereo_model, link).recognize(samples)
    assert events and events == harklet.Recognizer(stereo_model).recognize(samples)
    streamed, noise = stream_noise(chip, SAMPLE_RATE, 0.04)
    assert np.array_equal(streamed, noise)
