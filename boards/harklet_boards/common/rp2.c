/* Clocks, GPIO and the UART. Output goes to both the UART and USB, and requests are accepted from either. */
#include "rp2.h"

#include "usb.h"

enum { TX_PIN = 0, RX_PIN = 1, LED_PIN = 25 }; /* the Pico SDK's boards/pico.h and pico2.h */

/* One PLL supplies every clock: 96 MHz for the core, and 48 MHz for USB and the ADC. */
enum { CRYSTAL_HZ = 12000000, POST_DIVIDER_1 = 5, POST_DIVIDER_2 = 3, CRYSTAL_START_MS = 64 };

void rp2_reset_peripherals(uint32_t mask)
{
    RESETS_RESET |= mask;
    RESETS_RESET &= ~mask;
    while ((RESETS_RESET_DONE & mask) != mask) {
    }
}

void rp2_set_pad(unsigned pin, uint32_t pad_control)
{
    (&PADS_BANK0_GPIO0)[pin] = pad_control;
}

/* The pad is written last, since that also removes its isolation on an RP2350 (the SDK's gpio_set_function). */
void rp2_set_pin_function(unsigned pin, uint32_t function, uint32_t pad_control)
{
    (&IO_BANK0_GPIO0_CTRL)[2 * pin] = function;
    rp2_set_pad(pin, pad_control);
}

static void configure_output(unsigned pin)
{
    SIO_GPIO_OE_SET = BIT(pin);
    rp2_set_pin_function(pin, IO_BANK0_GPIO0_CTRL_FUNCSEL_sio_0, RP2_OUTPUT);
}

void rp2_set_pin_high(unsigned pin)
{
    SIO_GPIO_OUT_SET = BIT(pin);
    configure_output(pin);
}

static void select_system_clock(uint32_t source)
{
    CLOCKS_CLK_SYS_CTRL = (CLOCKS_CLK_SYS_CTRL & ~CLOCKS_CLK_SYS_CTRL_SRC) | source;
    while (CLOCKS_CLK_SYS_SELECTED != BIT(source)) {
    }
}

static void start_clocks(void)
{
    XOSC_STARTUP = XOSC_STARTUP_DELAY(CRYSTAL_HZ / 1000 * CRYSTAL_START_MS / 256);
    XOSC_CTRL = XOSC_CTRL_ENABLE(XOSC_CTRL_ENABLE_ENABLE) | XOSC_CTRL_FREQ_RANGE_1_15MHZ;
    while (!(XOSC_STATUS & XOSC_STATUS_STABLE)) {
    }

    /* clk_sys must be switched off its auxiliary source before that is changed (the SDK's runtime_init_clocks.c).
     * An RP2350 boots on that source, and a debugger's reset leaves an RP2040 on it. */
    select_system_clock(CLOCKS_CLK_SYS_CTRL_SRC_clk_ref);
    rp2_reset_peripherals(RESETS_RESET_PLL_SYS);
    PLL_SYS_FBDIV_INT = BOARD_HZ / CRYSTAL_HZ * POST_DIVIDER_1 * POST_DIVIDER_2;
    PLL_SYS_PWR &= ~(PLL_SYS_PWR_PD | PLL_SYS_PWR_VCOPD);
    while (!(PLL_SYS_CS & PLL_SYS_CS_LOCK)) {
    }
    PLL_SYS_PRIM = PLL_SYS_PRIM_POSTDIV1(POST_DIVIDER_1) | PLL_SYS_PRIM_POSTDIV2(POST_DIVIDER_2);
    PLL_SYS_PWR &= ~PLL_SYS_PWR_POSTDIVPD;
    CLOCKS_CLK_SYS_CTRL = CLOCKS_CLK_SYS_CTRL_AUXSRC(CLOCKS_CLK_SYS_CTRL_AUXSRC_clksrc_pll_sys);
    CLOCKS_CLK_SYS_DIV = CLOCKS_CLK_SYS_DIV_INT(1);
    select_system_clock(CLOCKS_CLK_SYS_CTRL_SRC_clksrc_clk_sys_aux);
}

static void start_uart(void)
{
    const uint32_t divider_q6 = (4 * BOARD_HZ + BOARD_BAUD / 2) / BOARD_BAUD;
    CLOCKS_CLK_PERI_CTRL = CLOCKS_CLK_PERI_CTRL_ENABLE;
    rp2_reset_peripherals(RESETS_RESET_UART0);
    UART0_UARTIBRD = divider_q6 >> 6;
    UART0_UARTFBRD = divider_q6 & 63;
    UART0_UARTLCR_H = UART0_UARTLCR_H_WLEN(8 - 5) | UART0_UARTLCR_H_FEN; /* This write latches the divider. */
    UART0_UARTIMSC = UART0_UARTIMSC_RXIM | UART0_UARTIMSC_RTIM;
    rp2_set_pin_function(TX_PIN, IO_BANK0_GPIO0_CTRL_FUNCSEL_uart0_tx, RP2_OUTPUT);
    rp2_set_pin_function(RX_PIN, IO_BANK0_GPIO1_CTRL_FUNCSEL_uart0_rx, RP2_INPUT | PADS_BANK0_GPIO0_PUE);
    UART0_UARTCR = UART0_UARTCR_UARTEN | UART0_UARTCR_TXE | UART0_UARTCR_RXE;
    enable_interrupt(UART0_IRQ);
}

void rp2_start(void)
{
    use_own_vectors();
    start_clocks();
    rp2_reset_peripherals(RESETS_RESET_IO_BANK0 | RESETS_RESET_PADS_BANK0);
    configure_output(LED_PIN);
    start_uart();
    rp2_start_usb();
}

void rp2_on_uart(void)
{
    while (!(UART0_UARTFR & UART0_UARTFR_RXFE)) {
        app_receive((uint8_t)UART0_UARTDR);
    }
}

void board_send(uint8_t byte)
{
    usb_send(byte);
    while (UART0_UARTFR & UART0_UARTFR_TXFF) {
    }
    UART0_UARTDR = byte;
}

void board_led(bool on)
{
    *(on ? &SIO_GPIO_OUT_SET : &SIO_GPIO_OUT_CLR) = BIT(LED_PIN);
}
