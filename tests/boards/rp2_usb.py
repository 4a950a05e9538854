"""A model of the USB controller of the RP2040 and the RP2350, in device mode."""

from .usb import StallError

DPRAM, EP0_BUFFER_OFFSET, DATA_BUFFERS_OFFSET = 0x50100000, 0x100, 0x180


class UsbController:
    """A mixin for Chip. The dual-port RAM is ordinary memory, whose registers are read when a token arrives."""

    REGISTERS = ("USB_ADDR", "USB_MAIN", "USB_S", "USB_BUFF", "USB_EP", "USB_USB", "USB_INT")

    def initialize_usb(self):
        self.cpu.mem_map(DPRAM, 4096)
        self.cpu.mem_write(DPRAM, b"\xff" * 4096)
        self.has_new_frame = False

    @property
    def is_usb_attached(self):
        return self.get_field("USB_SIE_CTRL", "PULLUP_EN")

    @property
    def usb_address(self):
        return self.get_field("USB_ADDR_ENDP", "ADDRESS")

    def write_USB_SIE_CTRL(self, old_value):
        assert self.get_source_hz("CLOCKS_CLK_USB_CTRL") / self.get_field("CLOCKS_CLK_USB_DIV", "INT") == 48e6
        assert self.values["USB_MAIN_CTRL"] == 1, "enabled, as a device, and not isolated"
        assert all(self.get_field("USB_USB_MUXING", key) for key in ("TO_PHY", "SOFTCON"))
        assert all(self.get_field("USB_USB_PWR", key) for key in ("VBUS_DETECT", "VBUS_DETECT_OVERRIDE_EN"))
        assert not self.get_field("USB_SIE_CTRL", "PULLDOWN_EN")

    def write_USB_SIE_STATUS(self, old_value):
        self.values["USB_SIE_STATUS"] = old_value & ~self.values["USB_SIE_STATUS"]

    def write_USB_BUFF_STATUS(self, old_value):
        self.values["USB_BUFF_STATUS"] = old_value & ~self.values["USB_BUFF_STATUS"]

    def read_USB_SOF_RD(self):
        self.has_new_frame = False
        return 0

    def read_USB_INTS(self):
        if not (self.has_new_frame or self.values["USB_SIE_STATUS"] or self.values["USB_BUFF_STATUS"]):
            return 0
        self.set_field("USB_INTS", "DEV_SOF", self.has_new_frame)
        self.set_field("USB_INTS", "BUFF_STATUS", bool(self.values["USB_BUFF_STATUS"]))
        self.set_field("USB_INTS", "BUS_RESET", self.get_field("USB_SIE_STATUS", "BUS_RESET"))
        self.set_field("USB_INTS", "SETUP_REQ", self.get_field("USB_SIE_STATUS", "SETUP_REC"))
        return self.values["USB_INTS"] & self.values["USB_INTE"]

    def handle_usb_sof(self):
        self.has_new_frame = True

    def handle_usb_reset(self):
        self.set_field("USB_SIE_STATUS", "BUS_RESET", 1)

    def handle_usb_setup(self, packet):
        self.cpu.mem_write(DPRAM, packet)
        self.values["USB_EP_STALL_ARM"] = 0
        self.set_field("USB_SIE_STATUS", "SETUP_REC", 1)

    def handle_usb_in(self, endpoint_number):
        if (armed_buffer := self.get_armed_buffer(f"EP{endpoint_number}_IN")) is None:
            return None
        control, buffer_address = armed_buffer
        assert self.get_field(control, "FULL_0")
        data = bytes(self.cpu.mem_read(buffer_address, self.get_field(control, "LENGTH_0")))
        self.complete_transaction(f"EP{endpoint_number}_IN", full=0)
        return self.get_field(control, "PID_0"), data

    def handle_usb_out(self, endpoint_number, toggle, data):
        if (armed_buffer := self.get_armed_buffer(f"EP{endpoint_number}_OUT")) is None:
            return None
        control, buffer_address = armed_buffer
        assert not self.get_field(control, "FULL_0") and len(data) <= self.get_field(control, "LENGTH_0")
        assert toggle == self.get_field(control, "PID_0"), "data toggle mismatch: the device discards this packet"
        self.cpu.mem_write(buffer_address, data)
        self.set_field(control, "LENGTH_0", len(data))
        self.complete_transaction(f"EP{endpoint_number}_OUT", full=1)
        return True

    def load_dpram_register(self, name):
        self.values[name] = int.from_bytes(self.cpu.mem_read(self.svd.registers[name].address, 4), "little")
        return name

    def get_armed_buffer(self, endpoint):
        """Return the buffer control register's name and the buffer's address, or None if `endpoint` is not armed."""
        control, offset = self.load_dpram_register(f"USB_DPRAM_{endpoint}_BUFFER_CONTROL"), EP0_BUFFER_OFFSET
        if endpoint.startswith("EP0"):
            assert self.get_field("USB_SIE_CTRL", "EP0_INT_1BUF")
            if self.get_field(control, "STALL") and self.get_field("USB_EP_STALL_ARM", endpoint):
                raise StallError
        else:
            endpoint_control = self.load_dpram_register(f"USB_DPRAM_{endpoint}_CONTROL")
            self.check_fields(endpoint_control, ENABLE=1, INTERRUPT_PER_BUFF=1)
            offset = self.get_field(endpoint_control, "BUFFER_ADDRESS")
            assert offset >= DATA_BUFFERS_OFFSET and offset % 64 == 0 and not self.get_field(control, "STALL")
        return (control, DPRAM + offset) if self.get_field(control, "AVAILABLE_0") else None

    def complete_transaction(self, endpoint, full):
        control = f"USB_DPRAM_{endpoint}_BUFFER_CONTROL"
        self.set_field(control, "AVAILABLE_0", 0)
        self.set_field(control, "FULL_0", full)
        self.cpu.mem_write(self.svd.registers[control].address, self.values[control].to_bytes(4, "little"))
        self.set_field("USB_BUFF_STATUS", endpoint, 1)
