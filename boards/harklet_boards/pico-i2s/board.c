/* Raspberry Pi Pico, with an I2S microphone. */
#include "rp2.h"

/* An INMP441 reaches full scale at 120 dB SPL (its data sheet). With 18 dB of gain, it clips at 102 dB SPL. */
enum { SCK_PIN = 18, GAIN_BITS = 3 };

INTERRUPTS = {[USBCTRL_IRQ] = rp2_on_usb, [UART0_IRQ] = rp2_on_uart, [PIO0_IRQ_0] = rp2_on_i2s};

void board_start(void)
{
    rp2_start();
    rp2_start_i2s(SCK_PIN, GAIN_BITS);
}
