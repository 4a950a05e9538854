"""The base class of the microcontroller models: a core under Unicorn, interrupts, time, a UART and an analog input.

Addresses and fields come from the vendor's SVD file, never from the firmware. A subclass models peripherals from the
reference manual, with methods named `read_<REGISTER>` and `write_<REGISTER>`. It fails an assertion where the real
chip would misbehave.
"""

import heapq
import itertools
import math
import struct
from functools import cache

import numpy as np
import unicorn
from unicorn import arm_const as arm

from harklet_boards.link import SerialLink
from harklet_simulator.machine import ARM_CPU_MODELS

from .usb import UsbHost

CYCLES_PER_INSTRUCTION = 2  # More than any of these cores averages.
MAX_SLICE_SECONDS = 500e-6
RAM_START, RAM_FILL_BYTE = 0x20000000, b"\xa5"
SCS_BASE, NVIC_ISER, VTOR, AIRCR = 0xE000E000, 0x100, 0xD08, 0xD0C
WFI, CPSIE = b"\x30\xbf", b"\x62\xb6"

# Unicorn has no interrupt controller, so this trampoline calls a handler with the stack usage of a real exception.
# The return address is already on the stack, and the handler's address follows the code.
TRAMPOLINE_BASE = 0x1F000000
TRAMPOLINE_CODE = bytes.fromhex(
    "72b6 0fb5 eff30080 6146 03b4"  # cpsid i; push {r0-r3, lr}; mrs r0, apsr; mov r1, r12; push {r0, r1}
    "0648 8047"  # ldr r0, handler; blx r0
    "03bc 8c46 80f30088"  # pop {r0, r1}; mov r12, r1; msr apsr, r0
    "0498 8646 0fbc 01b0"  # ldr r0, [sp, #16]; mov lr, r0; pop {r0-r3}; add sp, #4
    "62b6 00bd 0000 0000"  # cpsie i; pop {pc}
)


@cache
def _index_registers(svd, prefixes):
    """Return the registers that start with `prefixes`: names by address, reset values, and masks of defined bits."""
    names = {register.address: name for name, register in svd.registers.items() if name.startswith(prefixes)}
    reset_values = {name: svd.registers[name].reset for name in names.values()}
    defined_bits = {
        name: sum({field.mask for field in svd.registers[name].fields.values()}) or 0xFFFFFFFF for name in reset_values
    }
    return names, reset_values, defined_bits


class Chip:
    """An emulated chip that boots `image`. It is also a Transport at `baud`, so a SerialLink can connect to it.

    `now` is the emulated time in seconds, `values` holds the registers by name, and `output` collects serial output.
    `led_changes` lists the times at which the LED toggled, and `slowdown` multiplies the time of each instruction.
    """

    name = "an emulated chip"
    CORE = FLASH_START = FLASH_SIZE = RAM_SIZE = None
    PERIPHERALS = ()
    usb = None

    def __init__(self, svd, image, baud):
        self.svd, self.host_baud = svd, baud
        self.names, reset_values, self._defined_bits = _index_registers(svd, self.PERIPHERALS)
        self.values = dict(reset_values)
        self.now = self.sleep_seconds = self._uart_idle_time = 0.0
        self.slowdown = 1
        self.output = bytearray()
        self.led_changes = []
        self.conversion_count = 0
        self.play(np.zeros(0, np.int16), 1)
        self._event_queue, self._event_counter = [], itertools.count()
        self._enabled_irq_mask, self._trampolines = 0, {}
        self._halfwords = {}
        self._last_read, self._poll_count, self._is_sleeping = None, 0, False

        self.cpu = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
        self.cpu.ctl_set_cpu_model(ARM_CPU_MODELS[self.CORE])
        self.cpu.mem_map(self.FLASH_START, self.FLASH_SIZE, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        self.cpu.mem_map(RAM_START, self.RAM_SIZE)
        self.cpu.mem_write(RAM_START, RAM_FILL_BYTE * self.RAM_SIZE)
        self.cpu.mem_map(TRAMPOLINE_BASE, 4096)
        self.cpu.mmio_map(SCS_BASE, 4096, None, None, self._write_system, None)
        for page in {address & ~4095 for address in self.names}:
            self.cpu.mmio_map(page, 4096, self._read, page, self._write, page)
        self.boot(image)

    def boot(self, image):
        self.cpu.mem_write(self.FLASH_START, image)
        self.reset_core()

    def reset_core(self):
        self.vectors = self.FLASH_START
        stack, entry = struct.unpack("<II", self.cpu.mem_read(self.FLASH_START, 8))
        assert entry & 1, "the reset vector is not Thumb code"
        self.cpu.reg_write(arm.UC_ARM_REG_SP, stack)
        self.pc = entry & ~1

    # The interface for tests.

    def open_link(self):
        """Return a link to the firmware. After power-on, wait for its handshake line, since earlier input is lost."""
        if self.now == 0:
            while not self.output.endswith(b"\n"):
                assert self.now < 0.5, "the firmware prints no handshake line"
                self.run(0.001)
        return SerialLink(self, clock=lambda: self.now)

    def connect_usb(self):
        """Enumerate the chip's native USB and use it as the serial port from now on. Return the chip."""
        self.usb = UsbHost(self)
        self.usb.enumerate()
        self.usb.open()
        self.output.clear()
        return self

    def play(self, samples, rate):
        """Start `samples` at `rate` Hz on the microphone input. The int16 range maps to the ADC's input range."""
        self._microphone_input = samples.tolist(), rate, self.now

    def write(self, data):
        if self.usb:
            self.usb.tx_buffer += data
            return
        for byte in data:
            self._uart_idle_time = max(self._uart_idle_time, self.now) + 10 / self.host_baud
            self.schedule(self._uart_idle_time - self.now, lambda byte=byte: self.receive_uart_byte(byte))

    def read(self):
        """Run for 1 ms, and return the serial output."""
        self.run(0.001)
        data, self.output = bytes(self.output), bytearray()
        return data

    @property
    def unused_ram_bytes(self):
        """The size of the gap between the static data and the stack's high-water mark."""
        memory = np.frombuffer(self.cpu.mem_read(RAM_START, self.RAM_SIZE), np.uint8)
        return int(np.diff(np.flatnonzero(memory != RAM_FILL_BYTE[0])).max()) - 1

    # The interface for peripheral models.

    def get_field(self, register, name):
        field = self.svd.registers[register].fields[name]
        return (self.values[register] & field.mask) >> field.shift

    def get_enum_name(self, register, name):
        """Return the SVD's name for the current value of the field `name` of `register`."""
        return self.svd.registers[register].fields[name].enum_names[self.get_field(register, name)]

    def check_fields(self, register, **expected):
        """Assert that each field of `register` has the `expected` value, given as an integer or as its SVD name."""
        for name, value in expected.items():
            actual = self.get_enum_name(register, name) if isinstance(value, str) else self.get_field(register, name)
            assert actual == value, f"{register}.{name} is {actual}, expected {value}"

    def set_field(self, register, name, value):
        field = self.svd.registers[register].fields[name]
        self.values[register] = self.values[register] & ~field.mask | value << field.shift

    def schedule(self, seconds, callback):
        """Call `callback` after `seconds` of emulated time."""
        heapq.heappush(self._event_queue, (self.now + seconds, next(self._event_counter), callback))

    def schedule_periodic(self, seconds, callback):
        def run_and_reschedule():
            self.schedule(seconds, run_and_reschedule)
            callback()

        self.schedule(seconds, run_and_reschedule)

    def get_input_index(self, delay_seconds):
        """Return the index of the sample that was on the microphone input `delay_seconds` ago."""
        _, rate, start = self._microphone_input
        return math.floor((self.now - delay_seconds - start) * rate + 0.01)

    def get_voltage(self, delay_seconds=0.0):
        """Return the microphone input `delay_seconds` ago, from 0 to 65535 over the ADC's range."""
        samples, index = self._microphone_input[0], self.get_input_index(delay_seconds)
        return (samples[index] if 0 <= index < len(samples) else 0) + 32768

    def convert_voltage(self, bits):
        """Count one ADC conversion, and return the current microphone input as an unsigned value of `bits` bits."""
        self.conversion_count += 1
        return self.get_voltage() >> 16 - bits

    def get_byte_seconds(self, baud):
        """Return the duration of one UART byte, and assert that `baud` is within 1% of the host's."""
        assert abs(baud / self.host_baud - 1) < 0.01, f"the UART runs at {baud:.0f} baud"
        return 10 / baud

    def record_led(self, is_on):
        if bool(is_on) != len(self.led_changes) % 2:
            self.led_changes.append(self.now)

    def check_access(self, name):
        """Assert that the register `name` is accessible: for example clocked, and out of reset."""

    # The core.

    def run(self, seconds):
        """Advance the emulated time by `seconds`."""
        end = self.now + seconds
        while self.now < end:
            slice_end = min(end, self._event_queue[0][0] if self._event_queue else end, self.now + MAX_SLICE_SECONDS)
            pending_irqs = [irq for irq in self.list_pending_interrupts() if self._enabled_irq_mask >> irq & 1]
            if self._is_sleeping and not pending_irqs:
                self.sleep_seconds += slice_end - self.now
            else:
                slice_end = self._execute_slice(slice_end, pending_irqs)
            while self._event_queue and self._event_queue[0][0] <= slice_end:
                self.now, _, callback = heapq.heappop(self._event_queue)
                callback()
            self.now = slice_end

    def _execute_slice(self, slice_end, pending_irqs):
        """Run the core until `slice_end`, or less if an interrupt is pending, and return the time reached."""
        instruction_seconds = CYCLES_PER_INSTRUCTION * self.slowdown / self.hz
        is_masked = False
        if pending_irqs and self._is_sleeping and self._read_code(self.pc) == CPSIE:
            self.pc += 2  # The trampoline ends with the same instruction, which saves a slow call into Unicorn.
        elif pending_irqs:
            if self._is_sleeping:
                self._run_instructions(1)  # The instruction after WFI may unmask the interrupt.
            is_masked = self.cpu.reg_read(arm.UC_ARM_REG_PRIMASK)
        if is_masked:
            slice_end = min(slice_end, self.now + 16 * instruction_seconds)
        elif pending_irqs:
            self._enter_interrupt(min(pending_irqs))
            if len(pending_irqs) > 1:
                slice_end = min(slice_end, self.now + 64 * instruction_seconds)
        self._run_instructions(max(1, round((slice_end - self.now) / instruction_seconds)))
        if self._poll_count > 2 and self._event_queue:  # A busy-wait can't end before the next event.
            return min(slice_end, self._event_queue[0][0])
        return slice_end

    def _run_instructions(self, count):
        self._poll_count = 0
        self.cpu.emu_start(self.pc | 1, 0xFFFFFFFE, count=count)
        self.pc = self.cpu.reg_read(arm.UC_ARM_REG_PC)
        self._is_sleeping = self._read_code(self.pc - 2) == WFI

    def _read_code(self, address):
        """Return the halfword of code at `address`. It is cached, since no firmware modifies its code."""
        if address not in self._halfwords:
            self._halfwords[address] = bytes(self.cpu.mem_read(address, 2))
        return self._halfwords[address]

    def _enter_interrupt(self, irq):
        if irq not in self._trampolines:
            handler = self.cpu.mem_read(self.vectors + 4 * (16 + irq), 4)
            assert handler[0] & 1, f"interrupt {irq} has no handler"
            self._trampolines[irq] = TRAMPOLINE_BASE + 64 * (irq + 1)
            self.cpu.mem_write(self._trampolines[irq], TRAMPOLINE_CODE + handler)
        stack = self.cpu.reg_read(arm.UC_ARM_REG_SP) - 4
        self.cpu.mem_write(stack, struct.pack("<I", self.pc | 1))
        self.cpu.reg_write(arm.UC_ARM_REG_SP, stack)
        self.pc = self._trampolines[irq]

    def _resolve_register(self, address, size):
        assert size == 4 and address in self.names, f"no register at {address:#x} of {size} bytes"
        self.check_access(self.names[address])
        return self.names[address]

    def _read(self, cpu, offset, size, page):
        name = self._resolve_register(page + offset, size)
        value = getattr(self, f"read_{name}")() if hasattr(self, f"read_{name}") else self.values[name]
        self._poll_count = self._poll_count + 1 if self._last_read == (name, value) else 0
        self._last_read = name, value
        if self._poll_count > 2:
            cpu.emu_stop()
        return value

    def _write(self, cpu, offset, size, value, page):
        name = self._resolve_register(page + offset, size)
        self._last_read = None
        assert not value & ~self._defined_bits[name], f"{value:#x} sets reserved bits of {name}"
        old_value, self.values[name] = self.values[name], value
        self.handle_write(name, old_value)

    def handle_write(self, name, old_value):
        if hasattr(self, f"write_{name}"):
            getattr(self, f"write_{name}")(old_value)

    def _write_system(self, cpu, offset, size, value, user):
        if offset == VTOR:
            assert value % 256 == 0
            self.vectors = value
        elif offset == AIRCR:
            assert value == 0x05FA0004
            self.schedule(1e-6, self.reset_core)
        else:
            assert offset in (NVIC_ISER, NVIC_ISER + 4), f"no system register at {offset:#x}"
            self._enabled_irq_mask |= value << 8 * (offset - NVIC_ISER)
