/* The core's vector table, reset and sleep on any Cortex-M. cortex_m.h and board.h document the functions. */
#include "cortex_m.h"

#define NVIC_ISER ((volatile uint32_t *)0xE000E100)
#define SCB_VTOR REGISTER(0xE000ED08)
#define SCB_AIRCR REGISTER(0xE000ED0C)
#define SCB_AIRCR_VECTKEY 0x05FA0000u
#define SCB_AIRCR_SYSRESETREQ BIT(2)
#define EXCEPTION(number) ((number) - 1)

static void handle_fault(void)
{
    board_led(true);
    for (;;) {
    }
}

/* Exceptions 1 to 15. The linker script puts the initial stack pointer before them. Reserved entries are zero. */
__attribute__((section(".vectors.core"), used)) static void (*const exceptions[15])(void) = {
    [EXCEPTION(1)] = app_reset,
    [EXCEPTION(2)] = handle_fault, /* NMI */
    [EXCEPTION(3)] = handle_fault, /* HardFault */
#if __ARM_ARCH >= 7
    /* If the next three vectors are zero, a micro:bit v2 rejects the image as one for the v1's Cortex-M0
     * (board_detect_incompatible_image, in DAPLink's microbitv2.c). */
    [EXCEPTION(4)] = handle_fault,  /* MemManage */
    [EXCEPTION(5)] = handle_fault,  /* BusFault */
    [EXCEPTION(6)] = handle_fault,  /* UsageFault */
    [EXCEPTION(12)] = handle_fault, /* DebugMonitor */
#endif
    [EXCEPTION(11)] = handle_fault, /* SVCall */
    [EXCEPTION(14)] = handle_fault, /* PendSV */
    [EXCEPTION(15)] = handle_fault, /* SysTick */
};

void reset_chip(void)
{
    __asm__ volatile("dsb" ::: "memory");
    SCB_AIRCR = SCB_AIRCR_VECTKEY | SCB_AIRCR_SYSRESETREQ;
    for (;;) {
    }
}

/* Sets VTOR to this image's vector table, instead of that of a bootloader or a boot ROM. */
void use_own_vectors(void)
{
    extern const uint32_t vector_table[];
    SCB_VTOR = (uint32_t)vector_table;
    __asm__ volatile("dsb" ::: "memory");
}

void enable_interrupt(unsigned irq_number)
{
    NVIC_ISER[irq_number / 32] = BIT(irq_number % 32);
}

void core_sleep(void)
{
    /* A masked interrupt still wakes the core from WFI, so none is missed between the check and the sleep. */
    __asm__ volatile("cpsid i" ::: "memory");
    if (!app_has_work()) {
        __asm__ volatile("wfi");
    }
    __asm__ volatile("cpsie i\n\tisb" ::: "memory");
}
