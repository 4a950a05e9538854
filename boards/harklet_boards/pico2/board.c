/* Raspberry Pi Pico 2, with an analog microphone. */
#include "rp2.h"

enum { MICROPHONE_PIN = 26 };

INTERRUPTS = {[USBCTRL_IRQ] = rp2_on_usb, [UART0_IRQ] = rp2_on_uart, [ADC_IRQ_FIFO] = rp2_on_adc};

void board_start(void)
{
    rp2_start();
    rp2_start_adc(MICROPHONE_PIN);
}
