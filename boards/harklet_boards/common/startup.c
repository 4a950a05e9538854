/* The reset handler. The linker script (sections.ld) defines the symbols below. */
#include "board.h"

extern const uint32_t data_image[];
extern uint32_t data_start[], data_end[], bss_start[], bss_end[];

void app_reset(void)
{
    const uint32_t *source = data_image;
    for (uint32_t *word = data_start; (uintptr_t)word < (uintptr_t)data_end; word++) {
        *word = *source++;
    }
    for (uint32_t *word = bss_start; (uintptr_t)word < (uintptr_t)bss_end; word++) {
        *word = 0;
    }
    app_run();
}
