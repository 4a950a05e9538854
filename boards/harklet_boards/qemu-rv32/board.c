/* QEMU's RISC-V virt machine: a 16550 UART, and no microphone or LED. Interrupts only wake the core. None traps. */
#include "board.h"

#define UART ((volatile uint8_t *)0x10000000)
#define PLIC_PRIORITY(source) REGISTER(0x0C000000 + 4 * (source))
#define PLIC_ENABLE REGISTER(0x0C002000)
#define PLIC_CLAIM REGISTER(0x0C200004)

enum { DATA = 0, INTERRUPT_ENABLE = 1, FIFO_CONTROL = 2, LINE_CONTROL = 3, LINE_STATUS = 5 };
enum { DATA_READY = BIT(0), TRANSMITTER_EMPTY = BIT(5), EIGHT_BITS = 3, FIFO_TRIGGER_14_BYTES = 0xC1 };
enum { UART_IRQ = 10, MACHINE_EXTERNAL_INTERRUPT = BIT(11) };

__asm__(".pushsection .boot, \"ax\"\n"
        "    la sp, stack_top\n"
        "    tail app_reset\n"
        ".popsection");

void board_start(void)
{
    UART[LINE_CONTROL] = EIGHT_BITS;
    UART[FIFO_CONTROL] = FIFO_TRIGGER_14_BYTES;
    (void)UART[DATA]; /* QEMU polls for input only after a read. */
    UART[INTERRUPT_ENABLE] = DATA_READY;
    PLIC_PRIORITY(UART_IRQ) = 1;
    PLIC_ENABLE = BIT(UART_IRQ);
    /* csrs mie, written so that it assembles without the Zicsr extension in -march. */
    __asm__ volatile(".insn i SYSTEM, 2, x0, %0, 0x304" : : "r"(MACHINE_EXTERNAL_INTERRUPT));
}

void core_sleep(void)
{
    if (!(UART[LINE_STATUS] & DATA_READY)) {
        __asm__ volatile("wfi");
    }
    const uint32_t source = PLIC_CLAIM;
    while (!app_has_work() && UART[LINE_STATUS] & DATA_READY) {
        app_receive(UART[DATA]);
    }
    PLIC_CLAIM = source;
}

void board_send(uint8_t byte)
{
    while (!(UART[LINE_STATUS] & TRANSMITTER_EMPTY)) {
    }
    UART[DATA] = byte;
}

void board_led(bool on)
{
    (void)on;
}
