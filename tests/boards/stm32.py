"""A model of the Blue Pill: the clock tree, the ADC with its timer 3 trigger and its DMA, and USART1."""

import struct

from .chip import Chip

CLOCK_GATES = {
    "DMA1": ("RCC_AHBENR", "DMA1EN"),
    "TIM3": ("RCC_APB1ENR", "TIM3EN"),
    "GPIOA": ("RCC_APB2ENR", "IOPAEN"),
    "GPIOC": ("RCC_APB2ENR", "IOPCEN"),
    "ADC1": ("RCC_APB2ENR", "ADC1EN"),
    "USART1": ("RCC_APB2ENR", "USART1EN"),
}
SAMPLING_CYCLES = (1.5, 7.5, 13.5, 28.5, 41.5, 55.5, 71.5, 239.5)


class BluePill(Chip):
    CORE, FLASH_START, FLASH_SIZE, RAM_SIZE, hz = "m3", 0x08000000, 64 << 10, 20 << 10, 8e6
    PERIPHERALS = ("RCC_", "FLASH_", *(f"{name}_" for name in CLOCK_GATES))
    is_calibrated = is_shifting = is_led_pin_high = False

    def check_access(self, name):
        gate = CLOCK_GATES.get(name.partition("_")[0])
        assert not gate or self.get_field(*gate), f"{name} has no clock"

    def list_pending_interrupts(self):
        irqs = []
        if self.get_field("USART1_SR", "RXNE") and self.get_field("USART1_CR1", "RXNEIE"):
            irqs.append(self.svd.irq_numbers["USART1"])
        if any(
            self.get_field("DMA1_ISR", f"{flag}IF1") and self.get_field("DMA1_CCR1", f"{flag}IE")
            for flag in ("HT", "TC")
        ):
            irqs.append(self.svd.irq_numbers["DMA1_Channel1"])
        return irqs

    def write_RCC_CR(self, old_value):
        for clock, seconds in (("HSE", 2e-3), ("PLL", 200e-6)):
            if self.get_field("RCC_CR", f"{clock}ON"):
                self.schedule(seconds, lambda clock=clock: self.set_field("RCC_CR", f"{clock}RDY", 1))

    def write_RCC_CFGR(self, old_value):
        if self.get_field("RCC_CR", "PLLON"):
            assert not (old_value ^ self.values["RCC_CFGR"]) >> 16, "the PLL can't be set while it is on"
        if self.get_field("RCC_CFGR", "SW") == 2:
            assert self.get_field("RCC_CR", "PLLRDY") and self.get_field("RCC_CR", "HSERDY")
            source = 8e6 / (1 + self.get_field("RCC_CFGR", "PLLXTPRE")) if self.get_field("RCC_CFGR", "PLLSRC") else 4e6
            self.hz = source * (self.get_field("RCC_CFGR", "PLLMUL") + 2)
            assert not self.get_field("RCC_CFGR", "HPRE") and self.hz <= 72e6 and self.get_apb_hz(1) <= 36e6
            assert self.hz <= 24e6 * (self.get_field("FLASH_ACR", "LATENCY") + 1), "flash needs more wait states"
            self.set_field("RCC_CFGR", "SWS", 2)

    def get_apb_hz(self, bus):
        return self.hz / 2 ** max(0, self.get_field("RCC_CFGR", f"PPRE{bus}") - 3)

    def get_pin_config(self, register, pin_index):
        """Return whether the pin is an output, and its CNF field."""
        return self.get_field(register, f"MODE{pin_index}") != 0, self.get_field(register, f"CNF{pin_index}")

    def write_GPIOC_BSRR(self, old_value):
        self.is_led_pin_high = self.get_field("GPIOC_BSRR", "BS13") or (
            self.is_led_pin_high > self.get_field("GPIOC_BSRR", "BR13")
        )
        self.write_GPIOC_CRH(old_value)

    def write_GPIOC_CRH(self, old_value):
        self.record_led(self.get_pin_config("GPIOC_CRH", 13) == (True, 0) and not self.is_led_pin_high)

    def write_ADC1_CR2(self, old_value):
        assert old_value != self.values["ADC1_CR2"], "writing ADON alone starts a conversion"
        if self.get_field("ADC1_CR2", "CAL"):
            assert old_value & 1, "calibration needs an ADC that is already on"
            self.is_calibrated = True
            self.schedule(7e-6, lambda: self.set_field("ADC1_CR2", "CAL", 0))

    def write_TIM3_CR1(self, old_value):
        assert self.get_field("TIM3_CR1", "CEN") and self.get_field("TIM3_CR2", "MMS") == 0b010, (
            "an update must be TRGO"
        )
        timer_hz = min(self.hz, 2 * self.get_apb_hz(1))
        period = (self.values["TIM3_PSC"] + 1) * (self.values["TIM3_ARR"] + 1) / timer_hz
        adc_hz = self.get_apb_hz(2) / (2 * self.get_field("RCC_CFGR", "ADCPRE") + 2)
        assert adc_hz <= 14e6 and (SAMPLING_CYCLES[self.get_field("ADC1_SMPR2", "SMP0")] + 12.5) / adc_hz < period
        assert self.is_calibrated and self.get_pin_config("GPIOA_CRL", 0) == (False, 0)
        assert self.get_field("ADC1_SQR1", "L") == self.get_field("ADC1_SQR3", "SQ1") == 0
        settings = [self.get_field("ADC1_CR2", key) for key in ("ADON", "DMA", "EXTTRIG", "EXTSEL", "ALIGN", "CONT")]
        assert settings == [1, 1, 1, 0b100, 0, 0]
        settings = [self.get_field("DMA1_CCR1", key) for key in ("EN", "CIRC", "MINC", "PINC", "DIR", "PSIZE", "MSIZE")]
        assert settings == [1, 1, 1, 0, 0, 1, 1] and self.names[self.values["DMA1_CPAR1"]] == "ADC1_DR"
        self.schedule_periodic(period, self.transfer_sample)

    def transfer_sample(self):
        size = self.values["DMA1_CNDTR1"]
        index = self.conversion_count % size
        self.cpu.mem_write(self.values["DMA1_CMAR1"] + 2 * index, struct.pack("<H", self.convert_voltage(12)))
        if index + 1 in (size // 2, size):
            self.set_field("DMA1_ISR", "TCIF1" if index + 1 == size else "HTIF1", 1)

    def write_DMA1_IFCR(self, old_value):
        self.values["DMA1_ISR"] &= ~self.values["DMA1_IFCR"]

    def write_USART1_DR(self, old_value):
        assert (
            self.get_field("USART1_SR", "TXE")
            and self.get_field("USART1_CR1", "UE")
            and self.get_field("USART1_CR1", "TE")
        )
        assert self.get_pin_config("GPIOA_CRH", 9) == (True, 0b10), "PA9 must be an alternate output"
        self.set_field("USART1_SR", "TXE", 0)
        if not self.is_shifting:
            self.load_shift_register()

    def load_shift_register(self):
        def finish_transmission(byte=self.values["USART1_DR"]):
            self.output.append(byte)
            self.load_shift_register()

        self.is_shifting = not self.get_field("USART1_SR", "TXE")
        if self.is_shifting:
            self.set_field("USART1_SR", "TXE", 1)
            self.schedule(self.get_byte_seconds(self.get_apb_hz(2) / self.values["USART1_BRR"]), finish_transmission)

    def receive_uart_byte(self, byte):
        if self.get_field("USART1_CR1", "UE") and self.get_field("USART1_CR1", "RE"):
            assert self.get_pin_config("GPIOA_CRH", 10) in ((False, 0b01), (False, 0b10)), (
                "PA10 must be a digital input"
            )
            assert not self.get_field("USART1_SR", "RXNE"), "UART overrun"
            self.received_byte = byte
            self.set_field("USART1_SR", "RXNE", 1)

    def read_USART1_DR(self):
        self.set_field("USART1_SR", "RXNE", 0)
        return self.received_byte
