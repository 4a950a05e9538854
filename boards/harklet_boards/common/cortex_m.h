/* Interrupts and reset on any Cortex-M. */
#ifndef CORTEX_M_H
#define CORTEX_M_H

#include "board.h"

/* Defines the device-specific part of the vector table: INTERRUPTS = {[UART0_IRQ] = on_uart}; */
#define INTERRUPTS __attribute__((section(".vectors.chip"), used)) static void (*const interrupts[])(void)

/* Enables the interrupt `irq_number` in the NVIC. */
void enable_interrupt(unsigned irq_number);

/* Requests a system reset. It never returns. */
void reset_chip(void);

/* Points VTOR to this image's vector table, instead of that of a bootloader or a boot ROM. */
void use_own_vectors(void);

#endif
