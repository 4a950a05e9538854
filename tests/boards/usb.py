"""A packet-level USB host with a CDC ACM driver. It asserts that the device follows USB 2.0 and the CDC class.

The device is a chip model with `handle_usb_*` methods. They return None for a NAK, and raise StallError for a STALL.
"""

import struct
from collections import defaultdict

DEVICE, CONFIGURATION, STRING, INTERFACE, ENDPOINT, CLASS_INTERFACE = 1, 2, 3, 4, 5, 0x24
CLEAR_FEATURE, SET_ADDRESS, GET_DESCRIPTOR, SET_CONFIGURATION = 1, 5, 6, 9
SET_LINE_CODING, SET_CONTROL_LINE_STATE = 0x20, 0x22
IN, MAX_PACKET_SIZE, ADDRESS = 0x80, 64, 23
POLL_INTERVAL_SECONDS = 250e-6


class StallError(Exception):
    """The device answered with a STALL handshake."""


class UsbHost:
    """Sends `tx_buffer` to `chip` and, while `is_reading`, appends the bulk IN data to `chip.output`."""

    def __init__(self, chip):
        self.chip, self.tx_buffer, self.is_reading = chip, bytearray(), True
        self.address, self.data_in, self.data_out = 0, None, None
        chip.schedule_periodic(1e-3, lambda: chip.is_usb_attached and chip.handle_usb_sof())
        chip.schedule_periodic(POLL_INTERVAL_SECONDS, self.poll)

    def reset(self):
        self.wait_until(lambda: self.chip.is_usb_attached or None, timeout_seconds=0.2)
        self.address, self.data_in, self.data_out = 0, None, None
        self.chip.handle_usb_reset()
        self.chip.run(0.01)

    def enumerate(self):
        """Enumerate as Linux does: read the device descriptor, reset again, set the address, and configure."""
        self.reset()
        assert self.get_descriptor(DEVICE, length=MAX_PACKET_SIZE)[7] == MAX_PACKET_SIZE
        self.reset()
        self.run_control_transfer(0x00, SET_ADDRESS, ADDRESS)
        self.address = ADDRESS
        self.chip.run(0.002)
        self.device = self.get_descriptor(DEVICE, length=18)
        (total_length,) = struct.unpack_from("<H", self.get_descriptor(CONFIGURATION, length=9), 2)
        remaining_bytes, self.descriptors = self.get_descriptor(CONFIGURATION, length=255), []
        assert len(remaining_bytes) == total_length
        while remaining_bytes:
            assert 2 <= remaining_bytes[0] <= len(remaining_bytes)
            self.descriptors.append(remaining_bytes[: remaining_bytes[0]])
            remaining_bytes = remaining_bytes[remaining_bytes[0] :]
        self.run_control_transfer(0x00, SET_CONFIGURATION, self.descriptors[0][5])
        self.toggles = defaultdict(int)
        self.data_out, self.data_in = sorted(
            descriptor[2] for descriptor in self.descriptors if descriptor[1] == ENDPOINT and descriptor[3] == 2
        )

    def open(self, baud=460800):
        self.run_control_transfer(0x21, SET_LINE_CODING, data=struct.pack("<IBBB", baud, 0, 0, 8))
        self.run_control_transfer(0x21, SET_CONTROL_LINE_STATE, 0b11)

    def close(self):
        self.run_control_transfer(0x21, SET_CONTROL_LINE_STATE, 0)

    def clear_halt(self, endpoint):
        self.run_control_transfer(0x02, CLEAR_FEATURE, index=endpoint)
        self.toggles[endpoint] = 0

    def get_descriptor(self, descriptor_type, descriptor_index=0, length=255):
        return self.run_control_transfer(0x80, GET_DESCRIPTOR, descriptor_type << 8 | descriptor_index, length=length)

    def run_control_transfer(self, request_type, request, value=0, index=0, length=0, data=b""):
        """Run a control transfer, and return its IN data.

        Both stages begin with DATA1. The status stage is in the opposite direction to the data, or IN if there is none.
        """
        assert self.chip.usb_address == self.address, "the device is at another address"
        self.chip.handle_usb_setup(struct.pack("<BBHHH", request_type, request, value, index, length or len(data)))
        self.chip.run(POLL_INTERVAL_SECONDS)
        if length:
            toggle, reply = self.wait_until(lambda: self.chip.handle_usb_in(0))
            assert toggle == 1 and (len(reply) == length or len(reply) < min(length, MAX_PACKET_SIZE))
            self.wait_until(lambda: self.chip.handle_usb_out(0, 1, b""))
            return reply
        if data:
            self.wait_until(lambda: self.chip.handle_usb_out(0, 1, data))
        assert self.chip.usb_address == self.address, "the address changed before the status stage"
        assert self.wait_until(lambda: self.chip.handle_usb_in(0)) == (1, b"")
        return b""

    def wait_until(self, get_result, timeout_seconds=0.05):
        deadline = self.chip.now + timeout_seconds
        while (result := get_result()) is None:
            assert self.chip.now < deadline, "timeout: the device doesn't respond"
            self.chip.run(POLL_INTERVAL_SECONDS)
        return result

    def poll(self):
        if not self.data_in or not self.chip.is_usb_attached:
            return
        if self.is_reading and (packet := self.chip.handle_usb_in(self.data_in - IN)):
            toggle, data = packet
            assert toggle == self.toggles[self.data_in], "data toggle mismatch: the host discards this packet"
            assert len(data) < MAX_PACKET_SIZE, "a full packet doesn't end the transfer, so the host buffers it"
            self.toggles[self.data_in] ^= 1
            self.chip.output += data
        if self.tx_buffer and self.chip.handle_usb_out(
            self.data_out, self.toggles[self.data_out], bytes(self.tx_buffer[:MAX_PACKET_SIZE])
        ):
            self.toggles[self.data_out] ^= 1
            del self.tx_buffer[:MAX_PACKET_SIZE]
