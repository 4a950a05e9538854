/* QEMU's mps2-an386: a Cortex-M4 with a CMSDK UART, and no microphone. */
#include "cortex_m.h"

#define UART_DATA REGISTER(0x40004000)
#define UART_STATE REGISTER(0x40004004)
#define UART_CTRL REGISTER(0x40004008)
#define UART_INTCLEAR REGISTER(0x4000400C)
#define UART_BAUDDIV REGISTER(0x40004010)
#define FPGAIO_LED REGISTER(0x40028000)

enum { TX = BIT(0), RX = BIT(1), RX_INTERRUPT = BIT(3), UART_RX_IRQ = 0 };

static void handle_uart_interrupt(void)
{
    UART_INTCLEAR = RX;
    if (UART_STATE & RX) {
        app_receive((uint8_t)UART_DATA);
    }
}

INTERRUPTS = {[UART_RX_IRQ] = handle_uart_interrupt};

void board_start(void)
{
    UART_BAUDDIV = BOARD_HZ / BOARD_BAUD;
    UART_CTRL = TX | RX | RX_INTERRUPT;
    (void)UART_DATA; /* QEMU polls for input only after a read. */
    enable_interrupt(UART_RX_IRQ);
}

void board_send(uint8_t byte)
{
    while (UART_STATE & TX) {
    }
    UART_DATA = byte;
}

void board_led(bool on)
{
    FPGAIO_LED = on;
}
