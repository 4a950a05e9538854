/* Drivers that the nRF51 and the nRF52 share. nordic.c also has a weak board_send, for the UART. */
#ifndef NORDIC_H
#define NORDIC_H

#include "cortex_m.h"

#define NORDIC_TIMER_HZ 16000000

/* Starts the high-frequency crystal oscillator, and blocks until it runs. */
void nordic_start_crystal(void);

/* Starts UART0 at BOARD_BAUD. Select its pins first. */
void nordic_start_uart(void);

/* The interrupt handler of UART0. */
void nordic_on_uart(void);

/* Makes the `event` register trigger the `task` register, on the next free PPI channel. */
void nordic_connect(const volatile uint32_t *event, const volatile uint32_t *task);

/* Triggers the `task` register periodically with TIMER1. `period_ticks` is in units of 1 / NORDIC_TIMER_HZ. */
void nordic_repeat(const volatile uint32_t *task, uint32_t period_ticks);

#endif
