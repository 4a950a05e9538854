"""Boards with native USB, on models of their controllers and of a host."""

import struct

import numpy as np
import pytest

import harklet
from harklet_boards.microphone import BoardMicrophone
from harklet_boards.recognizer import BoardRecognizer

from .usb import CLASS_INTERFACE, DEVICE, ENDPOINT, INTERFACE, MAX_PACKET_SIZE, STRING, StallError

DEVICE_QUALIFIER = 6
for_each_controller = pytest.mark.parametrize("name", ["pico", "xiao-sense"])
for_each_chip = pytest.mark.parametrize("name", ["pico", "pico2", "xiao-sense"])


@pytest.fixture
def chip(name, power_on):
    powered_chip = power_on(name)
    return powered_chip if powered_chip.usb else powered_chip.connect_usb()


@for_each_chip
def test_descriptors_define_a_cdc_acm_device(name, chip):
    host = chip.usb
    size, descriptor_type, version, *classes, _, vendor, product, _, _, product_string_index, _, configuration_count = (
        struct.unpack("<BBH4B3H4B", host.device)
    )
    assert (size, descriptor_type, version, classes, configuration_count) == (18, DEVICE, 0x200, [2, 2, 0], 1)
    assert f"{vendor:04x}:{product:04x}" == harklet.find_board(name).usb_id
    assert host.get_descriptor(STRING) == b"\x04\x03\x09\x04"
    assert host.get_descriptor(STRING, product_string_index) == b"\x10\x03" + "Harklet".encode("utf-16-le")

    configuration, control, header, acm, union, notification_endpoint, data, *bulk = host.descriptors
    assert [descriptor[1] for descriptor in host.descriptors[1:]] == [
        INTERFACE,
        *[CLASS_INTERFACE] * 3,
        ENDPOINT,
        INTERFACE,
        *[ENDPOINT] * 2,
    ]
    assert configuration[4] == 2 and list(control[2:7]) == [0, 0, 1, 2, 2] and list(data[2:6]) == [1, 0, 2, 10]
    assert (header[2], acm[2:], union[2:]) == (0, b"\x02\x02", b"\x06\x00\x01")
    assert notification_endpoint[3] == 3 and chip.handle_usb_in(notification_endpoint[2] & 15) is None
    assert [struct.unpack_from("<BH", descriptor, 3) for descriptor in bulk] == [(2, 64)] * 2


@for_each_controller
def test_supported_requests_succeed_and_others_stall(chip):
    host = chip.usb
    host.open(9600)
    assert host.run_control_transfer(0xA1, 0x21, length=7) == struct.pack("<IBBB", 9600, 0, 0, 8)
    assert host.run_control_transfer(0x80, 0, length=2) == b"\0\0"  # GET_STATUS
    assert host.run_control_transfer(0x80, 8, length=1) == b"\1"  # GET_CONFIGURATION
    assert host.get_descriptor(DEVICE, length=8) == host.device[:8] and host.get_descriptor(DEVICE, length=0) == b""
    for send_invalid_request in (
        lambda: host.get_descriptor(DEVICE_QUALIFIER),
        lambda: host.get_descriptor(STRING, 0xEE),
        lambda: host.run_control_transfer(0x00, 9, 2),
        lambda: host.run_control_transfer(0xC0, 6, DEVICE << 8, length=18),
        lambda: host.run_control_transfer(0x21, 0x00, data=b"AT"),
        lambda: host.clear_halt(0x8F),
    ):
        with pytest.raises(StallError):
            send_invalid_request()
        assert host.get_descriptor(DEVICE) == host.device


@for_each_chip
def test_audio_sent_over_usb_gives_host_events(chip, model, get_utterance):
    utterance = get_utterance("up")
    events = BoardRecognizer(model, chip.open_link()).recognize(utterance, harklet.ACCEPT_ALL)
    assert events and events == harklet.Recognizer(model, harklet.ACCEPT_ALL).recognize(utterance)


@for_each_controller
def test_link_survives_cleared_halts_and_bus_resets(name, chip):
    host = chip.usb
    for handshake_count in (1, 2, 3):  # To clear the halts with the data toggles in both states.
        assert all(chip.open_link().handshake.board == name for _ in range(handshake_count))
        host.clear_halt(host.data_in)
        host.clear_halt(host.data_out)
    BoardMicrophone(chip.open_link()).read(0.01)
    host.enumerate()
    host.open()
    assert chip.open_link().handshake.board == name


@for_each_controller
def test_stream_survives_host_not_reading_for_100_ms(chip):
    microphone = BoardMicrophone(chip.open_link())
    ramp = np.arange(1, 2400, dtype=np.int16) << 4 & 0x7FF0
    chip.play(ramp, 16000)
    chip.usb.is_reading = False
    chip.run(0.1)
    chip.usb.is_reading = True
    assert np.array_equal(np.trim_zeros(microphone.read(0.2)), ramp)


@for_each_controller
def test_host_that_never_reads_does_not_block_the_board(chip):
    microphone = BoardMicrophone(chip.open_link())
    chip.usb.is_reading = False
    chip.run(0.2)
    sleep_seconds = chip.sleep_seconds
    chip.run(0.02)
    assert chip.sleep_seconds > sleep_seconds
    chip.usb.is_reading = True
    with pytest.raises(harklet.HarkletError, match="were lost"):
        microphone.read(0.3)


@for_each_controller
def test_closed_port_discards_output(chip):
    BoardMicrophone(chip.open_link())
    chip.usb.is_reading = False
    chip.run(0.05)
    chip.output.clear()
    chip.usb.close()
    chip.usb.is_reading = True
    chip.run(0.05)
    assert len(chip.output) < MAX_PACKET_SIZE, "only the packet that was already armed may arrive"
    chip.usb.open()
    assert chip.open_link().handshake.rate == 16000


def test_xiao_disables_usb_without_vbus_and_reconnects(power_on):
    chip = power_on("xiao-sense")
    for length in (1, 2):  # So that the DMA's byte count is odd in one iteration.
        chip.usb.get_descriptor(DEVICE, length=length + (chip.dma_byte_count % 2))
        chip.set_vbus(False)
        chip.run(0.01)
        assert not chip.values["USBD_ENABLE"] and not chip.values["USBD_USBPULLUP"]
        chip.set_vbus(True)
        chip.usb.enumerate()
        chip.usb.open()
        assert chip.open_link().handshake.board == "xiao-sense"
