/* The RP2040's second-stage bootloader. The boot ROM copies the first 256 bytes of flash to RAM, checks their CRC
 * (which images.py adds) and runs them there, so this code must call no function. It sets up execute-in-place with the
 * read command 0x03, which every flash chip supports. */
#include "rp2_registers.h"

enum { READ_DATA = 0x03, ADDRESS_BITS = 24, FRAME_BITS = 32, CLOCK_DIVIDER = 4 };

extern const volatile uint32_t vector_table[];

__attribute__((section(".boot"), used)) static void run_second_stage(void)
{
    SSI_SSIENR = 0;
    SSI_BAUDR = CLOCK_DIVIDER;
    SSI_CTRLR0 = SSI_CTRLR0_DFS_32(FRAME_BITS - 1) | SSI_CTRLR0_TMOD(SSI_CTRLR0_TMOD_EEPROM_READ);
    SSI_SPI_CTRLR0 = SSI_SPI_CTRLR0_XIP_CMD(READ_DATA) | SSI_SPI_CTRLR0_INST_L(SSI_SPI_CTRLR0_INST_L_8B) |
                     SSI_SPI_CTRLR0_ADDR_L(ADDRESS_BITS / 4);
    SSI_CTRLR1 = 0; /* One data frame per read. */
    SSI_SSIENR = 1;

    PPB_VTOR = (uint32_t)vector_table;
    __asm__ volatile("msr msp, %0\n\tbx %1" : : "r"(vector_table[0]), "r"(vector_table[1]));
}
