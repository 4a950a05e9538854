/* The clock, UART, PPI and timer of the nRF51 and the nRF52. nordic.h documents the functions. */
#include "nordic.h"

#include "nordic_registers.h"

void nordic_start_crystal(void)
{
    CLOCK_EVENTS_HFCLKSTARTED = 0;
    CLOCK_TASKS_HFCLKSTART = 1;
    while (!CLOCK_EVENTS_HFCLKSTARTED) {
    }
}

void nordic_start_uart(void)
{
    /* BAUDRATE is baud / 16 MHz in Q32, rounded to its top 20 bits. */
    UART0_BAUDRATE = (uint32_t)((((uint64_t)BOARD_BAUD << 20) + 8000000) / 16000000) << 12;
    UART0_ENABLE = UART0_ENABLE_ENABLE_Enabled;
    UART0_INTENSET = UART0_INTENSET_RXDRDY;
    UART0_TASKS_STARTTX = 1;
    UART0_TASKS_STARTRX = 1;
}

void nordic_on_uart(void)
{
    while (UART0_EVENTS_RXDRDY) {
        UART0_EVENTS_RXDRDY = 0; /* Clear it first, since reading RXD raises the event for the next byte. */
        app_receive((uint8_t)UART0_RXD);
    }
}

void nordic_connect(const volatile uint32_t *event, const volatile uint32_t *task)
{
    static unsigned channel;
    (&PPI_CH0_EEP)[2 * channel] = (uint32_t)event;
    (&PPI_CH0_TEP)[2 * channel] = (uint32_t)task;
    PPI_CHENSET = PPI_CHENSET_CH0 << channel;
    channel++;
}

void nordic_repeat(const volatile uint32_t *task, uint32_t period_ticks)
{
    nordic_connect(&TIMER1_EVENTS_COMPARE0, task);
    TIMER1_PRESCALER = 0;
    TIMER1_CC0 = period_ticks;
    TIMER1_SHORTS = TIMER1_SHORTS_COMPARE0_CLEAR;
    TIMER1_TASKS_START = 1;
}

/* A board with native USB overrides this. */
__attribute__((weak)) void board_send(uint8_t byte)
{
    static bool is_sending;
    while (is_sending && !UART0_EVENTS_TXDRDY) {
    }
    UART0_EVENTS_TXDRDY = 0;
    UART0_TXD = byte;
    is_sending = true;
}
