"""A model of the XIAO nRF52840 Sense after its bootloader: the PDM interface, and USB with its errata."""

import struct
from collections import defaultdict

from .chip import RAM_START
from .nordic import Nordic
from .usb import IN, StallError

SETUP_REGISTERS = ("BMREQUESTTYPE", "BREQUEST", "WVALUEL", "WVALUEH", "WINDEXL", "WINDEXH", "WLENGTHL", "WLENGTHH")
USB_EVENTS = ("USBRESET", "EP0DATADONE", "EP0SETUP", "EPDATA", "SOF")


class XiaoSense(Nordic):
    CORE, FLASH_START, FLASH_SIZE, RAM_SIZE, hz = "m4", 0x27000, 0xC6000, 256 << 10, 64e6
    PERIPHERALS = ("CLOCK_", "POWER_USBREG", "PDM_", "USBD_", "NVMC_", "PPI_", "P0_", "P1_", "ERRATA_")
    INTERRUPT_SOURCES = (("PDM", "PDM", "STARTED"),)
    PORT, LED = ("P0_OUT", "P0_DIR"), ((6, 0),)

    def boot(self, image):
        super().boot(image)
        self.vectors = 0  # VTOR still points to the SoftDevice's master boot record.
        self.dma_byte_count = 0
        self.reset_endpoints()
        self.set_vbus(True)

    def list_pending_interrupts(self):
        usb = any(self.values[f"USBD_EVENTS_{event}"] and self.get_field("USBD_INTEN", event) for event in USB_EVENTS)
        return super().list_pending_interrupts() + [self.svd.irq_numbers["USBD"]] * usb

    def check_dma_buffer(self, address, size):
        assert RAM_START <= address <= RAM_START + self.RAM_SIZE - size and address % 4 == 0, (
            "the DMA buffer must be aligned, in RAM"
        )
        return address

    # The microphone. The decimation filter is not modeled: the input samples are its output.

    def task_PDM_TASKS_START(self):
        assert self.is_crystal_running and self.values["PDM_ENABLE"]
        assert self.get_field("P1_PIN_CNF10", "DIR") and self.get_field("P1_OUTSET", "PIN10"), (
            "the microphone has no power"
        )
        assert (self.values["PDM_PSEL_CLK"], self.values["PDM_PSEL_DIN"]) == (32 + 0, 16)
        assert self.get_field("P1_DIRSET", "PIN0") and self.get_enum_name("P0_PIN_CNF16", "INPUT") == "Connect"
        self.check_fields("PDM_MODE", OPERATION="Mono", EDGE="LeftFalling")
        assert self.values["PDM_GAINL"] <= self.svd.registers["PDM_GAINL"].fields["GAINL"].values["MaxGain"]
        clock = 1000 * int(self.get_enum_name("PDM_PDMCLKCTRL", "FREQ").removesuffix("K"))
        self.start_dma_block()
        self.schedule_periodic(
            int(self.get_enum_name("PDM_RATIO", "RATIO").removeprefix("Ratio")) / clock, self.store_sample
        )

    def start_dma_block(self):
        self.dma_remaining = self.values["PDM_SAMPLE_MAXCNT"]
        self.dma_address = self.check_dma_buffer(self.values["PDM_SAMPLE_PTR"], 2 * self.dma_remaining)
        self.raise_event("PDM_EVENTS_STARTED")

    def store_sample(self):
        self.cpu.mem_write(self.dma_address, struct.pack("<h", self.convert_voltage(16) - 32768))
        self.dma_address += 2
        self.dma_remaining -= 1
        if not self.dma_remaining:
            self.start_dma_block()

    # USB: the register interface.

    def set_vbus(self, is_present):
        self.set_field("POWER_USBREGSTATUS", "VBUSDETECT", is_present)
        self.set_field("POWER_USBREGSTATUS", "OUTPUTRDY", 0)
        self.schedule(3e-3, lambda: self.set_field("POWER_USBREGSTATUS", "OUTPUTRDY", is_present))

    def write_ERRATA_LOCK(self, old_value):
        assert self.values["ERRATA_LOCK"] == 0x9375
        self.values["ERRATA_LOCK"] = int(not old_value)

    def handle_write(self, name, old_value):
        if name in ("ERRATA_171", "ERRATA_187"):
            assert self.values["ERRATA_LOCK"], "the errata registers are locked"
        if name in ("USBD_EVENTCAUSE", "USBD_EPDATASTATUS"):
            self.values[name] = old_value & ~self.values[name]
        elif name.startswith("USBD_TASKS_STARTEP"):
            self.run_endpoint_dma(name.removeprefix("USBD_TASKS_START"))
        elif name.startswith("USBD_SIZE_EPOUT"):
            self.ready_out_endpoints.add(int(name[-1]))
        else:
            super().handle_write(name, old_value)

    def write_USBD_ENABLE(self, old_value):
        if self.values["USBD_ENABLE"]:
            assert (self.values["ERRATA_171"], self.values["ERRATA_187"]) == (0xC0, 3) and self.dma_byte_count % 2 == 0
            self.schedule(300e-6, lambda: self.set_field("USBD_EVENTCAUSE", "READY", 1))

    def write_USBD_USBPULLUP(self, old_value):
        if self.values["USBD_USBPULLUP"]:
            assert self.get_field("USBD_EVENTCAUSE", "READY") and self.get_field("POWER_USBREGSTATUS", "OUTPUTRDY")
            assert self.is_crystal_running and (self.values["ERRATA_171"], self.values["ERRATA_187"]) == (0, 3)

    def write_USBD_DTOGGLE(self, old_value):
        if self.get_enum_name("USBD_DTOGGLE", "VALUE") == "Data0":
            self.toggles[self.values["USBD_DTOGGLE"] & 0xFF] = 0

    def run_endpoint_dma(self, endpoint):
        assert self.values["USBD_ENABLE"] and self.values["ERRATA_199"] == 0x82
        endpoint_number, size = int(endpoint[-1]), self.values[f"USBD_{endpoint}_MAXCNT"]
        address = self.check_dma_buffer(self.values[f"USBD_{endpoint}_PTR"], size)
        if endpoint.startswith("EPIN"):
            assert endpoint_number not in self.in_packets, "the previous IN packet has not been sent"
            self.in_packets[endpoint_number] = bytes(self.cpu.mem_read(address, size))
        else:
            self.cpu.mem_write(address, self.out_packets.pop(endpoint_number)[:size])
            self.ready_out_endpoints |= {endpoint_number} - {0}
        self.dma_byte_count += size
        self.raise_event(f"USBD_EVENTS_END{endpoint}")

    def task_USBD_TASKS_EP0RCVOUT(self):
        self.ready_out_endpoints.add(0)

    def task_USBD_TASKS_EP0STATUS(self):
        self.status = "acknowledged"

    def task_USBD_TASKS_EP0STALL(self):
        self.status = "stalled"

    # USB: the bus interface.

    @property
    def is_usb_attached(self):
        return self.values["USBD_USBPULLUP"] and self.get_field("POWER_USBREGSTATUS", "VBUSDETECT")

    def reset_endpoints(self):
        self.in_packets, self.out_packets, self.ready_out_endpoints, self.toggles = {}, {}, set(), defaultdict(int)
        self.usb_address = self.next_address = 0
        self.values["USBD_EPINEN"] = self.values["USBD_EPOUTEN"] = 1

    def handle_usb_reset(self):
        self.reset_endpoints()
        self.raise_event("USBD_EVENTS_USBRESET")

    def handle_usb_sof(self):
        self.raise_event("USBD_EVENTS_SOF")

    def handle_usb_setup(self, packet):
        self.values |= {f"USBD_{name}": byte for name, byte in zip(SETUP_REGISTERS, packet, strict=True)}
        self.status = None
        self.toggles |= {0: 1, IN: 1}
        if packet[:2] == b"\x00\x05":
            self.status, self.next_address = "acknowledged", packet[2]
        self.raise_event("USBD_EVENTS_EP0SETUP")

    def is_status_stage(self, endpoint_number, direction):
        if endpoint_number == 0 and self.status == "stalled":
            raise StallError
        has_data_in = self.values["USBD_BMREQUESTTYPE"] & IN and self.values["USBD_WLENGTHL"]
        return endpoint_number == 0 and direction != (IN if has_data_in else 0)

    def handle_usb_in(self, endpoint_number):
        assert self.get_field("USBD_EPINEN", f"IN{endpoint_number}")
        if self.is_status_stage(endpoint_number, IN):
            self.usb_address = self.next_address
            return self.status and (1, b"")
        if endpoint_number not in self.in_packets:
            return None
        return self.complete_transaction(endpoint_number, IN), self.in_packets.pop(endpoint_number)

    def handle_usb_out(self, endpoint_number, toggle, data):
        assert self.get_field("USBD_EPOUTEN", f"OUT{endpoint_number}")
        if self.is_status_stage(endpoint_number, 0):
            return self.status
        if endpoint_number not in self.ready_out_endpoints:
            return None
        self.ready_out_endpoints.remove(endpoint_number)
        self.out_packets[endpoint_number], self.values[f"USBD_SIZE_EPOUT{endpoint_number}"] = data, len(data)
        assert toggle == self.complete_transaction(endpoint_number, 0), (
            "data toggle mismatch: the device discards this packet"
        )
        return True

    def complete_transaction(self, endpoint_number, direction):
        """Raise the firmware's event for a completed packet, and return the packet's data toggle."""
        if endpoint_number:
            self.set_field("USBD_EPDATASTATUS", f"EP{'IN' if direction else 'OUT'}{endpoint_number}", 1)
        self.raise_event("USBD_EVENTS_EPDATA" if endpoint_number else "USBD_EVENTS_EP0DATADONE")
        self.toggles[endpoint_number | direction] ^= 1
        return self.toggles[endpoint_number | direction] ^ 1
