"""Models of the Pico and the Pico 2: boot ROM checks, resets, clocks, pads, UART0, USB, the ADC and an I2S bus."""

import struct
from collections import deque
from random import Random

from unicorn import arm_const as arm

from .chip import Chip
from .rp2_usb import UsbController

BOOT2 = 0x20041F00
RESETTABLE = ("ADC", "IO_BANK0", "PADS_BANK0", "PLL_SYS", "UART0", "PIO0", "USBCTRL")
REQUIRED_CLOCKS = {"ADC": "CLOCKS_CLK_ADC_CTRL", "UART0": "CLOCKS_CLK_PERI_CTRL", "USBCTRL": "CLOCKS_CLK_USB_CTRL"}
UART_FIFO_SIZE, UART_TRIGGER_LEVEL, ADC_FIFO_SIZE, JOINED_PIO_FIFO_SIZE = 32, 16, 4, 8
SCK, WS, SD, GAIN_BITS = 18, 19, 20, 3


def compute_crc32_mpeg2(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte << 24
        for _ in range(8):
            crc = (crc << 1 ^ (0x04C11DB7 if crc >> 31 else 0)) & 0xFFFFFFFF
    return crc


class Pico(UsbController, Chip):
    CORE, FLASH_START, FLASH_SIZE, RAM_SIZE, hz = "m0plus", 0x10000000, 2 << 20, 264 << 10, 6.5e6
    PERIPHERALS = ("SSI_", "CLOCKS_", "RESETS_", "XOSC_", "SIO_", *RESETTABLE, *UsbController.REGISTERS)

    def run_boot_rom(self, image):
        assert compute_crc32_mpeg2(image[:252]) == int.from_bytes(image[252:256], "little"), "wrong boot CRC"
        self.image, self.pc = image, BOOT2
        self.cpu.mem_write(BOOT2, image[:256])
        self.cpu.reg_write(arm.UC_ARM_REG_SP, BOOT2)
        self.values["SSI_SSIENR"] = 1

    def boot(self, image):
        self.run_boot_rom(image)
        self.initialize_usb()
        self.vectors, self.pio_rx_fifo, self.rng = 0, deque(), Random(0)
        self.reset_domains = {
            name: peripheral
            for peripheral in RESETTABLE
            for name in self.values
            if name.startswith(peripheral.removesuffix("CTRL"))
        }
        self.gpio_output_mask = self.gpio_direction_mask = self.baud = 0
        self.adc_fifo, self.uart_tx_fifo, self.uart_rx_fifo = deque(), deque(), deque()
        self.is_rx_timed_out, self.last_arrival = False, 0

    def check_access(self, name):
        if block := self.reset_domains.get(name):
            assert self.get_field("RESETS_RESET_DONE", block), f"{name} is in reset"
        if name.startswith("SSI_") and name != "SSI_SSIENR":
            assert not self.values["SSI_SSIENR"], f"{name} is locked while the SSI is enabled"

    def list_pending_interrupts(self):
        irqs = []
        is_above_trigger = len(self.uart_rx_fifo) >= UART_TRIGGER_LEVEL and self.get_field("UART0_UARTIMSC", "RXIM")
        if is_above_trigger or (
            self.uart_rx_fifo and self.is_rx_timed_out and self.get_field("UART0_UARTIMSC", "RTIM")
        ):
            irqs.append(self.svd.irq_numbers["UART0_IRQ"])
        if self.values["ADC_INTE"] and len(self.adc_fifo) >= self.get_field("ADC_FCS", "THRESH"):
            irqs.append(self.svd.irq_numbers["ADC_IRQ_FIFO"])
        if self.pio_rx_fifo and self.get_field("PIO0_IRQ0_INTE", "SM0_RXNEMPTY"):
            irqs.append(self.svd.irq_numbers["PIO0_IRQ_0"])
        if self.read_USB_INTS():
            irqs.append(self.svd.irq_numbers["USBCTRL_IRQ"])
        return irqs

    def write_SSI_SSIENR(self, old_value):
        if self.values["SSI_SSIENR"]:
            self.check_fields("SSI_CTRLR0", SPI_FRF="STD", TMOD="EEPROM_READ")
            self.check_fields("SSI_SPI_CTRLR0", INST_L="8B", TRANS_TYPE="1C1A")
            self.check_fields("SSI_SPI_CTRLR0", XIP_CMD=3, ADDR_L=6, WAIT_CYCLES=0)
            assert self.get_field("SSI_CTRLR0", "DFS_32") == 31 and self.values["SSI_CTRLR1"] == 0
            assert self.values["SSI_BAUDR"] in range(2, 65536, 2)
            self.cpu.mem_write(self.FLASH_START, self.image)

    def write_RESETS_RESET(self, old_value):
        """A block leaves reset only while its clock runs."""
        self.values["RESETS_RESET_DONE"] = ~self.values["RESETS_RESET"] & self.svd.registers["RESETS_RESET"].reset
        for block, clock in REQUIRED_CLOCKS.items():
            if not self.get_field(clock, "ENABLE"):
                self.set_field("RESETS_RESET_DONE", block, 0)

    def write_XOSC_CTRL(self, old_value):
        self.check_fields("XOSC_CTRL", ENABLE="ENABLE", FREQ_RANGE="1_15MHZ")
        seconds = self.get_field("XOSC_STARTUP", "DELAY") * 256 / 12e6
        assert seconds >= 1e-3
        self.schedule(seconds, lambda: self.set_field("XOSC_STATUS", "STABLE", 1))

    def write_PLL_SYS_PWR(self, old_value):
        if not self.get_field("PLL_SYS_PWR", "PD") and not self.get_field("PLL_SYS_PWR", "VCOPD"):
            assert self.get_field("XOSC_STATUS", "STABLE")
            self.schedule(50e-6, lambda: self.set_field("PLL_SYS_CS", "LOCK", 1))

    def get_source_hz(self, register):
        source = self.get_enum_name(register, "AUXSRC")
        if source == "clk_sys":
            return self.hz
        assert source == "clksrc_pll_sys"
        assert self.get_field("PLL_SYS_CS", "LOCK") and not self.get_field("PLL_SYS_PWR", "POSTDIVPD")
        vco_hz = 12e6 / self.get_field("PLL_SYS_CS", "REFDIV") * self.values["PLL_SYS_FBDIV_INT"]
        assert 750e6 <= vco_hz <= 1600e6
        return vco_hz / self.get_field("PLL_SYS_PRIM", "POSTDIV1") / self.get_field("PLL_SYS_PRIM", "POSTDIV2")

    def write_CLOCKS_CLK_SYS_CTRL(self, old_value):
        fields = self.svd.registers["CLOCKS_CLK_SYS_CTRL"].fields
        new_value = self.values["CLOCKS_CLK_SYS_CTRL"]
        assert not ((old_value | new_value) & fields["SRC"].mask and (old_value ^ new_value) & fields["AUXSRC"].mask), (
            "the clock glitches"
        )
        self.values["CLOCKS_CLK_SYS_SELECTED"] = 1 << self.get_field("CLOCKS_CLK_SYS_CTRL", "SRC")
        if self.get_enum_name("CLOCKS_CLK_SYS_CTRL", "SRC") != "clk_ref":
            self.hz = self.get_source_hz("CLOCKS_CLK_SYS_CTRL") / self.get_field("CLOCKS_CLK_SYS_DIV", "INT")
            flash_divider = self.values.get("SSI_BAUDR", 3)  # The RP2350's boot ROM tries 3 first.
            assert self.hz <= 133e6 and self.hz / flash_divider <= 50e6, "too fast for the core or the flash"

    def handle_write(self, name, old_value):
        if name.startswith("SIO_"):
            value = self.values[name]
            self.gpio_output_mask |= value if name == "SIO_GPIO_OUT_SET" else 0
            self.gpio_output_mask &= ~value if name == "SIO_GPIO_OUT_CLR" else -1
            self.gpio_direction_mask |= value if name == "SIO_GPIO_OE_SET" else 0
            self.record_led(
                self.get_pin_function(25) == "sio_25" and (self.gpio_output_mask & self.gpio_direction_mask) >> 25 & 1
            )
        super().handle_write(name, old_value)

    def get_pin_function(self, pin):
        return self.get_enum_name(f"IO_BANK0_GPIO{pin}_CTRL", "FUNCSEL")

    def write_ADC_CS(self, old_value):
        if not self.get_field("ADC_CS", "START_MANY"):
            self.schedule(2e-6, lambda: self.set_field("ADC_CS", "READY", self.get_field("ADC_CS", "EN")))
            return
        assert self.get_source_hz("CLOCKS_CLK_ADC_CTRL") / self.get_field("CLOCKS_CLK_ADC_DIV", "INT") == 48e6
        assert self.get_field("ADC_CS", "EN") and self.get_field("ADC_CS", "AINSEL") == 0, "GPIO26 is input 0"
        self.check_fields("PADS_BANK0_GPIO26", OD=1, IE=0, PUE=0, PDE=0)
        self.check_fields("ADC_FCS", EN=1, SHIFT=0, ERR=0)
        self.schedule_periodic((1 + self.values["ADC_DIV"] / 256) / 48e6, self.sample_adc)

    def sample_adc(self):
        assert len(self.adc_fifo) < ADC_FIFO_SIZE, "ADC overrun"
        self.adc_fifo.append(self.convert_voltage(12))

    def read_ADC_FCS(self):
        self.set_field("ADC_FCS", "EMPTY", not self.adc_fifo)
        return self.values["ADC_FCS"]

    def read_ADC_FIFO(self):
        return self.adc_fifo.popleft()

    def write_UART0_UARTLCR_H(self, old_value):
        self.check_fields("UART0_UARTLCR_H", WLEN=3, FEN=1, PEN=0, STP2=0)
        divider = self.values["UART0_UARTIBRD"] + self.values["UART0_UARTFBRD"] / 64
        self.baud = self.get_source_hz("CLOCKS_CLK_PERI_CTRL") / 16 / divider

    def read_UART0_UARTFR(self):
        self.set_field("UART0_UARTFR", "TXFF", len(self.uart_tx_fifo) >= UART_FIFO_SIZE)
        self.set_field("UART0_UARTFR", "RXFE", not self.uart_rx_fifo)
        return self.values["UART0_UARTFR"]

    def write_UART0_UARTDR(self, old_value):
        assert self.get_field("UART0_UARTCR", "UARTEN") and self.get_field("UART0_UARTCR", "TXE")
        assert self.get_pin_function(0) == "uart0_tx" and len(self.uart_tx_fifo) < UART_FIFO_SIZE
        self.uart_tx_fifo.append(self.values["UART0_UARTDR"])
        if len(self.uart_tx_fifo) == 1:
            self.schedule(self.get_byte_seconds(self.baud), self.finish_transmission)

    def finish_transmission(self):
        byte = self.uart_tx_fifo.popleft()
        if not self.usb:
            self.output.append(byte)
        if self.uart_tx_fifo:
            self.schedule(self.get_byte_seconds(self.baud), self.finish_transmission)

    def receive_uart_byte(self, byte):
        def check_rx_timeout(arrival=self.now):
            self.is_rx_timed_out = self.last_arrival == arrival

        if self.get_field("UART0_UARTCR", "UARTEN") and self.get_field("UART0_UARTCR", "RXE"):
            assert self.get_pin_function(1) == "uart0_rx" and self.get_field("PADS_BANK0_GPIO1", "IE")
            assert len(self.uart_rx_fifo) < UART_FIFO_SIZE, "UART overrun"
            self.uart_rx_fifo.append(byte)
            self.is_rx_timed_out, self.last_arrival = False, self.now
            self.schedule(32 / self.baud, check_rx_timeout)

    def read_UART0_UARTDR(self):
        return self.uart_rx_fifo.popleft()

    def write_PIO0_CTRL(self, old_value):
        """Start the I2S bus. Only rp2040js executes the PIO program. This model assumes 128 cycles per frame."""
        assert [self.get_pin_function(pin) for pin in (SCK, WS, SD)] == [f"pio0_{pin}" for pin in (SCK, WS, SD)]
        self.check_fields("PIO0_SM0_PINCTRL", SIDESET_BASE=SCK, IN_BASE=SD)
        self.check_fields(f"PADS_BANK0_GPIO{SD}", IE=1, PUE=0, PDE=1)
        assert self.get_field("PIO0_CTRL", "SM_ENABLE") == 1 and self.get_field("PIO0_SM0_SHIFTCTRL", "FJOIN_RX")
        self.schedule_periodic(128 * self.values["PIO0_SM0_CLKDIV"] / 65536 / self.hz, self.receive_i2s_frame)

    def receive_i2s_frame(self):
        """Push one frame. The low bits, which the driver's gain discards, hold the microphone's self-noise."""
        assert len(self.pio_rx_fifo) <= JOINED_PIO_FIFO_SIZE - 2, "the PIO's FIFO is full, so the bus stalls"
        sample = (self.convert_voltage(16) - 32768) << 8 - GAIN_BITS | self.rng.getrandbits(8 - GAIN_BITS)
        self.pio_rx_fifo += [(sample << 8) % 2**32, self.get_right_slot((sample << 8) % 2**32)]

    def get_right_slot(self, left):
        """Return 0 as the right channel's 32 bits. A test overrides this to derive a second microphone from `left`."""
        return 0

    def read_PIO0_FSTAT(self):
        self.set_field("PIO0_FSTAT", "RXEMPTY", 0b1110 if self.pio_rx_fifo else 0b1111)
        return self.values["PIO0_FSTAT"]

    def read_PIO0_RXF0(self):
        return self.pio_rx_fifo.popleft()


class Pico2(Pico):
    CORE, FLASH_SIZE, RAM_SIZE, hz = "m33", 4 << 20, 520 << 10, 11e6

    def run_boot_rom(self, image):
        """Require the minimal block that defines a secure Arm image (the Pico SDK's embedded_start_block.inc.S)."""
        block = struct.pack("<I BBH BHB I I", 0xFFFFDED3, 0x42, 1, 0x1021, 0xFF, 1, 0, 0, 0xAB123579)
        assert image[:4096].find(block) % 4 == 0, "the boot ROM finds no image"
        Chip.boot(self, image)
        self.values["CLOCKS_CLK_SYS_SELECTED"] = 1 << self.get_field("CLOCKS_CLK_SYS_CTRL", "SRC")

    def get_pin_function(self, pin):
        return "isolated" if self.get_field(f"PADS_BANK0_GPIO{pin}", "ISO") else super().get_pin_function(pin)
