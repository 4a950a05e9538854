"""Models of the micro:bit v1 and v2: tasks, events, the PPI, the UART, each chip's ADC, and the v2's flash.

The store is the region at the end of the v2's flash in which the firmware saves a loadable vocabulary.
"""

import re
import struct
from collections import deque
from random import Random

import unicorn

from .chip import RAM_START, Chip

RX_FIFO_SIZE = 6
DATA_BARRIER = re.compile(rb"\xbf\xf3[\x4f\x5f]\x8f")  # dsb sy and dmb sy


class Nordic(Chip):
    FLASH_START = 0
    PORT = TX = RX = LED = None
    INTERRUPT_SOURCES = ()
    ticks_per_sample = 1

    def boot(self, image):
        super().boot(image)
        self.gpio_output_mask = self.gpio_direction_mask = 0
        self.is_crystal_running = self.is_sending = self.can_send = self.can_receive = False
        self.fifo = deque()

    def handle_write(self, name, old_value):
        if "_TASKS_" in name:
            getattr(self, f"task_{name}")()
        elif name.endswith("ENSET"):
            self.values[name] |= old_value
        elif name.startswith(self.PORT):
            value = self.values[name]
            self.gpio_output_mask |= value if name.endswith("OUTSET") else 0
            self.gpio_output_mask &= ~value if name.endswith("OUTCLR") else -1
            self.gpio_direction_mask |= value if name.endswith("DIRSET") else 0
            self.record_led(all(self.is_pin_driven(pin, level) for pin, level in self.LED))
        else:
            super().handle_write(name, old_value)

    def is_pin_driven(self, pin, level):
        return self.gpio_direction_mask >> pin & 1 and self.gpio_output_mask >> pin & 1 == level

    def raise_event(self, name):
        self.values[name] = 1
        for channel in range(self.values["PPI_CHENSET"].bit_length()):
            enabled = self.values["PPI_CHENSET"] >> channel & 1
            if enabled and self.values[f"PPI_CH{channel}_EEP"] == self.svd.registers[name].address:
                getattr(self, f"task_{self.names[self.values[f'PPI_CH{channel}_TEP']]}")()

    def list_pending_interrupts(self):
        return [
            self.svd.irq_numbers[irq_name]
            for irq_name, peripheral, event in self.INTERRUPT_SOURCES
            if self.values[f"{peripheral}_EVENTS_{event}"] and self.get_field(f"{peripheral}_INTENSET", event)
        ]

    def task_CLOCK_TASKS_HFCLKSTART(self):
        def finish_startup():
            self.is_crystal_running = True
            self.raise_event("CLOCK_EVENTS_HFCLKSTARTED")

        self.schedule(800e-6, finish_startup)

    def task_TIMER1_TASKS_START(self):
        assert self.is_crystal_running and self.get_field("TIMER1_SHORTS", "COMPARE0_CLEAR")
        self.check_fields("TIMER1_MODE", MODE="Timer")
        self.check_fields("TIMER1_BITMODE", BITMODE="16Bit")
        self.period = (self.values["TIMER1_CC0"] % 65536 << self.values["TIMER1_PRESCALER"]) / 16e6
        self.schedule_periodic(self.period * self.ticks_per_sample, lambda: self.raise_event("TIMER1_EVENTS_COMPARE0"))

    def task_UART0_TASKS_STARTTX(self):
        assert self.is_crystal_running and self.get_enum_name("UART0_ENABLE", "ENABLE") == "Enabled"
        assert self.values[self.TX[0]] == self.TX[1] and self.is_pin_driven(self.TX[1], 1)
        self.can_send = True

    def task_UART0_TASKS_STARTRX(self):
        assert self.get_enum_name("UART0_ENABLE", "ENABLE") == "Enabled" and self.values[self.RX[0]] == self.RX[1]
        self.can_receive = True

    def write_UART0_TXD(self, old_value):
        def finish_transmission(byte=self.values["UART0_TXD"]):
            self.is_sending = False
            self.output.append(byte)
            self.raise_event("UART0_EVENTS_TXDRDY")

        assert self.can_send and not self.is_sending
        self.is_sending = True
        self.schedule(self.get_byte_seconds(self.values["UART0_BAUDRATE"] * 16e6 / 2**32), finish_transmission)

    def receive_uart_byte(self, byte):
        if self.can_receive:
            assert len(self.fifo) < RX_FIFO_SIZE, "UART overrun"
            self.fifo.append(byte)
            if len(self.fifo) == 1:
                self.raise_event("UART0_EVENTS_RXDRDY")

    def read_UART0_RXD(self):
        if len(self.fifo) > 1:
            self.raise_event("UART0_EVENTS_RXDRDY")
        return self.fifo.popleft()


class MicrobitV1(Nordic):
    CORE, FLASH_SIZE, RAM_SIZE, hz = "m0plus", 256 << 10, 16 << 10, 16e6
    PERIPHERALS = ("CLOCK_", "UART0_", "ADC_", "TIMER1_", "PPI_", "GPIO_")
    INTERRUPT_SOURCES = (("UART0", "UART0", "RXDRDY"), ("ADC", "ADC", "END"))
    PORT, LED = "GPIO_", ((13, 1), (4, 0))
    TX, RX = ("UART0_PSELTXD", 24), ("UART0_PSELRXD", 25)
    BITS_AND_SECONDS = (8, 20e-6), (9, 36e-6), (10, 68e-6)
    is_converting = False

    def write_ADC_ENABLE(self, old_value):
        assert self.get_enum_name("ADC_CONFIG", "PSEL") == "AnalogInput4", "pad 0 is P0.03"
        assert self.get_enum_name("ADC_CONFIG", "INPSEL") == "AnalogInputOneThirdPrescaling"
        assert self.get_enum_name("ADC_CONFIG", "REFSEL") == "SupplyOneThirdPrescaling"

    def task_ADC_TASKS_START(self):
        if self.is_converting or not self.values["ADC_ENABLE"]:
            return
        bits, seconds = self.BITS_AND_SECONDS[self.get_field("ADC_CONFIG", "RES")]
        result = self.convert_voltage(bits)

        def finish_conversion():
            self.is_converting = False
            self.values["ADC_RESULT"] = result
            self.raise_event("ADC_EVENTS_END")

        self.is_converting = True
        self.schedule(seconds, finish_conversion)


class MicrobitV2(Nordic):
    CORE, FLASH_SIZE, RAM_SIZE, hz = "m4", 512 << 10, 128 << 10, 64e6
    PERIPHERALS = ("CLOCK_", "UART0_", "SAADC_", "TIMER1_", "NVMC_", "PPI_", "P0_", "P1_", "FICR_", "UICR_", "APPROT")
    INTERRUPT_SOURCES = (("UARTE0_UART0", "UART0", "RXDRDY"), ("SAADC", "SAADC", "STARTED"), ("SAADC", "SAADC", "END"))
    PORT, LED = ("P0_OUT", "P0_DIR"), ((15, 1), (31, 0))
    TX, RX = ("UART0_PSEL_TXD", 6), ("UART0_PSEL_RXD", 32 + 8)
    BUTTON_A, BUTTON_B, STORE_START, PAGE_SIZE = 14, 23, 448 << 10, 4096
    dma_remaining = last_sample_time = pressed_pin_mask = 0
    adc_format = None  # The result of check_adc_config, until a register that it depends on is written.
    adc_noise_lsb = 0.0  # The standard deviation of each conversion, in 12-bit LSB.

    def boot(self, image):
        super().boot(image)
        self.values["FICR_INFO_VARIANT"] = int.from_bytes(b"AAA0")
        self.rng = Random(0)
        self.busy_until = 0.0
        self.flash_writes = []  # The offset and the new content of each erase or write in the store.
        self.store_bytes = b"\xff" * (self.FLASH_SIZE - self.STORE_START)
        self.cpu.mem_protect(
            self.STORE_START, self.FLASH_SIZE - self.STORE_START, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE
        )
        self.cpu.hook_add(
            unicorn.UC_HOOK_MEM_WRITE, self._handle_flash_write, begin=self.STORE_START, end=self.FLASH_SIZE
        )
        self.is_config_pending = self.is_store_pending = self.was_ready_read_early = False
        for match in DATA_BARRIER.finditer(image):
            self.cpu.hook_add(unicorn.UC_HOOK_CODE, self._complete_store, begin=match.start(), end=match.start())

    @property
    def store_bytes(self):
        return bytes(self.cpu.mem_read(self.STORE_START, self.FLASH_SIZE - self.STORE_START))

    @store_bytes.setter
    def store_bytes(self, content):
        self.cpu.mem_write(self.STORE_START, content)

    def check_nvmc_mode(self, expected_mode):
        """As in nrfx, a mode is in effect only once the firmware has read READY after it wrote CONFIG."""
        assert self.get_enum_name("NVMC_CONFIG", "WEN") == expected_mode
        assert not self.is_config_pending, "READY was not read after the write to CONFIG"

    def _complete_store(self, cpu, address, size, user):
        self.is_store_pending = False

    def _handle_flash_write(self, cpu, access, address, size, value, user):
        self.check_nvmc_mode("Wen")
        assert size == 4 and address % 4 == 0
        self.is_store_pending = True
        assert cpu.mem_read(address, 4) == b"\xff" * 4, f"{address:#x} was not erased"
        self.flash_writes.append((address - self.STORE_START, struct.pack("<I", value % 2**32)))
        self.set_nvmc_busy(43e-6)

    def write_NVMC_ERASEPCR1(self, old_value):
        """Erase a page. ERASEPCR1 is the SVD file's last alias of ERASEPAGE."""
        address = self.values["NVMC_ERASEPCR1"]
        self.check_nvmc_mode("Een")
        assert address >= self.STORE_START and address % self.PAGE_SIZE == 0
        self.cpu.mem_write(address, b"\xff" * self.PAGE_SIZE)
        self.flash_writes.append((address - self.STORE_START, b"\xff" * self.PAGE_SIZE))
        self.set_nvmc_busy(90e-3)

    def set_nvmc_busy(self, seconds):
        assert self.is_nvmc_ready
        self.busy_until = self.now + seconds
        self.schedule(seconds, lambda: None)

    def _execute_slice(self, slice_end, pending_irqs):
        """The core executes from flash, so it stalls while the NVMC is busy."""
        return super()._execute_slice(slice_end, pending_irqs) if self.is_nvmc_ready else slice_end

    def read_P0_IN(self):
        for pin in (self.BUTTON_A, self.BUTTON_B):
            self.check_fields(f"P0_PIN_CNF{pin}", INPUT="Connect")
        self._last_read = None  # Repeated reads of the buttons are not a busy-wait.
        return ~self.pressed_pin_mask % 2**32

    def reset_core(self):
        super().reset_core()
        self.uicr_has_changed, self.values["APPROTECT_DISABLE"] = False, 0

    @property
    def is_hardened(self):
        """Whether this chip revision has hardened APPROTECT, which locks the debug port by default."""
        return self.values["FICR_INFO_VARIANT"] >= int.from_bytes(b"AAB0")

    @property
    def is_debug_port_open(self):
        self.check_nvmc_mode("Ren")
        assert not self.uicr_has_changed, "a change to UICR takes effect only at reset"
        setting = self.get_enum_name("UICR_APPROTECT", "PALL")
        if not self.is_hardened:
            return setting == "Disabled"
        return setting == "HwDisabled" and self.values["APPROTECT_DISABLE"] & 0xFF == 0x5A

    def write_APPROTECT_DISABLE(self, old_value):
        assert self.is_hardened, "earlier builds have no such register"

    def write_UICR_APPROTECT(self, old_value):
        self.check_nvmc_mode("Wen")
        self.uicr_has_changed = self.is_store_pending = True
        self.values["UICR_APPROTECT"] &= old_value
        self.set_nvmc_busy(43e-6)

    @property
    def is_nvmc_ready(self):
        return self.now >= self.busy_until

    def read_NVMC_READY(self):
        self.was_ready_read_early |= self.is_store_pending
        self.is_config_pending &= not self.is_nvmc_ready
        return int(self.is_nvmc_ready)

    def write_NVMC_CONFIG(self, old_value):
        assert self.is_nvmc_ready and not self.is_config_pending, "CONFIG was written before READY was read"
        assert not (self.is_store_pending or self.was_ready_read_early), "no barrier followed the store to flash"
        self.is_config_pending = True

    @property
    def ticks_per_sample(self):
        """The oversampling factor. For speed, all conversions of one sample are computed at the time of the last."""
        return 1 << self.get_field("SAADC_OVERSAMPLE", "OVERSAMPLE")

    def play(self, samples, rate):
        """Align the input with the ADC's samples, so that no sample averages two input values."""
        super().play(samples, rate)
        if self.last_sample_time:
            self._microphone_input = samples.tolist(), rate, self.last_sample_time + self.period

    def task_SAADC_TASKS_START(self):
        assert self.values["SAADC_ENABLE"]
        self.dma_address, self.dma_remaining = self.values["SAADC_RESULT_PTR"], self.values["SAADC_RESULT_MAXCNT"]
        assert RAM_START <= self.dma_address <= RAM_START + self.RAM_SIZE - 2 * self.dma_remaining, (
            "the DMA buffer must be in RAM"
        )
        self.schedule(1e-6, lambda: self.raise_event("SAADC_EVENTS_STARTED"))

    def handle_write(self, name, old_value):
        if name.startswith(("SAADC_CH", "SAADC_RESOLUTION", "SAADC_OVERSAMPLE", "SAADC_SAMPLERATE", "P0_", "TIMER1_")):
            self.adc_format = None
        super().handle_write(name, old_value)

    def check_adc_config(self):
        """Assert that the ADC is set up for the microphone. Return its oversampling factor and its bits per sample."""
        assert self.is_crystal_running
        assert self.get_field("P0_PIN_CNF20", "DIR") and self.gpio_output_mask >> 20 & 1, "the microphone has no power"
        self.check_fields("SAADC_SAMPLERATE", MODE="Task")
        self.check_fields("SAADC_CH0_PSELP", PSELP="AnalogInput3")  # The microphone is on P0.05.
        self.check_fields("SAADC_CH0_CONFIG", BURST="Disabled", GAIN="Gain4", REFSEL="VDD1_4", MODE="SE")
        assert self.period > (int(self.get_enum_name("SAADC_CH0_CONFIG", "TACQ").removesuffix("us")) + 2) * 1e-6
        bits = int(self.get_enum_name("SAADC_RESOLUTION", "VAL").removesuffix("bit"))
        assert bits <= 12 or self.ticks_per_sample > 1, "14 bits require oversampling"
        return self.ticks_per_sample, bits

    def task_SAADC_TASKS_SAMPLE(self):
        count, bits = self.adc_format = self.adc_format or self.check_adc_config()
        if not self.adc_noise_lsb and self.get_input_index(0) == self.get_input_index((count - 1) * self.period):
            count = 1  # Every conversion has the same result.
        voltages = [self.get_voltage(tick * self.period) for tick in range(count)]
        if self.adc_noise_lsb:
            voltages = [voltage + self.rng.gauss(0, 16 * self.adc_noise_lsb) for voltage in voltages]
        self.last_sample_time = self.now
        self.conversion_count += 1
        self.store_sample(sum(int(voltage) >> 16 - bits for voltage in voltages) // count)

    def store_sample(self, result):
        if self.dma_remaining:
            self.cpu.mem_write(self.dma_address, struct.pack("<h", result))
            self.dma_address += 2
            self.dma_remaining -= 1
            if not self.dma_remaining:
                self.raise_event("SAADC_EVENTS_END")
