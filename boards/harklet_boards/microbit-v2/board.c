/* BBC micro:bit v2. A timer starts each conversion, the ADC oversamples, and its DMA fills a double buffer. */
#include "nordic.h"
#include "registers.h"

enum { TX_PIN = 6, RX_PIN_ON_PORT_1 = 8, LED_ROW = 15, MICROPHONE_POWER_PIN = 20, LED_COLUMN = 31 };
enum { BUTTON_A_PIN = 14, BUTTON_B_PIN = 23 };
enum { BLOCK_SAMPLES = 32 };

/* This microphone's signal spans only a few LSB of a single conversion. So each 14-bit sample is the mean of all the
 * conversions of 5 us that fit in a sample period. The board's runtime does the same (CODAL's NRF52ADC.cpp). */
enum {
    ADC_BITS = 14,
    OVERSAMPLE = KWS_SAMPLE_RATE > 8000 ? SAADC_OVERSAMPLE_OVERSAMPLE_Over8x : SAADC_OVERSAMPLE_OVERSAMPLE_Over16x
};

static volatile int16_t dma_blocks[2][BLOCK_SAMPLES];

/* The DMA has started on one block. So the other is full: it is read now, and set as the next DMA target. */
static void handle_adc_interrupt(void)
{
    static unsigned full_index;
    SAADC_EVENTS_STARTED = 0;
    SAADC_RESULT_PTR = (uint32_t)dma_blocks[full_index];
    for (unsigned i = 0; i < BLOCK_SAMPLES; i++) {
        const int16_t adc_result = dma_blocks[full_index][i]; /* Offset error can make it negative. */
        app_sample(kws_from_adc(adc_result < 0 ? 0 : (uint32_t)adc_result, ADC_BITS));
    }
    full_index ^= 1;
}

INTERRUPTS = {[UARTE0_UART0_IRQ] = nordic_on_uart, [SAADC_IRQ] = handle_adc_interrupt};

static void start_microphone(void)
{
    P0_OUTSET = BIT(MICROPHONE_POWER_PIN);
    P0_PIN_CNF20 = P0_PIN_CNF20_DIR | P0_PIN_CNF20_DRIVE(P0_PIN_CNF20_DRIVE_H0H1);

    /* The microphone has no amplifier, so use the smallest input range: 1/16 of the supply. */
    SAADC_CH0_CONFIG = SAADC_CH0_CONFIG_GAIN(SAADC_CH0_CONFIG_GAIN_Gain4) |
                       SAADC_CH0_CONFIG_REFSEL(SAADC_CH0_CONFIG_REFSEL_VDD1_4) |
                       SAADC_CH0_CONFIG_TACQ(SAADC_CH0_CONFIG_TACQ_3us);
    SAADC_CH0_PSELP = SAADC_CH0_PSELP_PSELP_AnalogInput3;
    SAADC_RESOLUTION = SAADC_RESOLUTION_VAL_14bit;
    SAADC_OVERSAMPLE = OVERSAMPLE;
    SAADC_ENABLE = SAADC_ENABLE_ENABLE_Enabled;

    SAADC_RESULT_MAXCNT = BLOCK_SAMPLES;
    SAADC_RESULT_PTR = (uint32_t)dma_blocks[0];
    SAADC_TASKS_START = 1;
    while (!SAADC_EVENTS_STARTED) {
    }
    SAADC_EVENTS_STARTED = 0;
    SAADC_RESULT_PTR = (uint32_t)dma_blocks[1];
    nordic_connect(&SAADC_EVENTS_END, &SAADC_TASKS_START);
    SAADC_INTENSET = SAADC_INTENSET_STARTED;
    enable_interrupt(SAADC_IRQ);
    nordic_repeat(&SAADC_TASKS_SAMPLE, NORDIC_TIMER_HZ / (KWS_SAMPLE_RATE << OVERSAMPLE));
}

/* Flash is normal memory and the NVMC is a device, so only a barrier orders a store to flash before the read of READY.
 * nrfx has one after each store too (nvmc_word_write in nrfx_nvmc.c). */
static void wait_for_nvmc(void)
{
    __asm__ volatile("dsb" ::: "memory");
    while (!NVMC_READY) {
    }
}

/* Waits for the last operation, and then until `mode` is in effect (nvmc_config in nrfx's system_nrf52.c). */
static void set_flash_mode(uint32_t mode)
{
    wait_for_nvmc();
    NVMC_CONFIG = mode;
    wait_for_nvmc();
}

/* The core executes from this flash, so it stalls during the operation, and so do its interrupts. */
void board_erase_page(uint32_t address)
{
    set_flash_mode(NVMC_CONFIG_WEN_Een);
    NVMC_ERASEPAGE = address;
    set_flash_mode(NVMC_CONFIG_WEN_Ren);
}

void board_write_flash(uint32_t address, uint32_t word)
{
    set_flash_mode(NVMC_CONFIG_WEN_Wen);
    *(volatile uint32_t *)address = word;
    set_flash_mode(NVMC_CONFIG_WEN_Ren);
}

/* The buttons are active low. */
unsigned board_buttons(void)
{
    const uint32_t low_pins = ~P0_IN;
    return (low_pins & BIT(BUTTON_A_PIN) ? BOARD_BUTTON_A : 0u) | (low_pins & BIT(BUTTON_B_PIN) ? BOARD_BUTTON_B : 0u);
}

/* The board is flashed through its debug port. From build code B, the chip locks the port at reset unless UICR disables
 * APPROTECT and the firmware copies that value (nrfx's system_nrf52_approtect.h). DAPLink erases UICR with the rest of
 * the chip, so it is programmed again here, as in pyOCD's target_nRF52.py. A deliberate lock is preserved. */
static void keep_debug_port_open(void)
{
    const uint8_t build_code = (uint8_t)(FICR_INFO_VARIANT >> 8); /* The third letter of "AAB0". */
    if (build_code < 'B') {
        return; /* On earlier builds, the port is open only while UICR is erased. */
    }
    if (UICR_APPROTECT == UINT32_MAX) {
        set_flash_mode(NVMC_CONFIG_WEN_Wen);
        UICR_APPROTECT = UICR_APPROTECT_PALL_HwDisabled;
        set_flash_mode(NVMC_CONFIG_WEN_Ren);
        reset_chip(); /* A change to UICR takes effect at reset. */
    }
    APPROTECT_DISABLE = UICR_APPROTECT;
}

void board_start(void)
{
    keep_debug_port_open();
    nordic_start_crystal();
    NVMC_ICACHECNF = NVMC_ICACHECNF_CACHEEN;
    P0_OUTSET = BIT(TX_PIN);
    P0_DIRSET = BIT(TX_PIN) | BIT(LED_ROW) | BIT(LED_COLUMN);
    P0_PIN_CNF14 = P0_PIN_CNF14_PULL(P0_PIN_CNF14_PULL_Pullup);
    P0_PIN_CNF23 = P0_PIN_CNF23_PULL(P0_PIN_CNF23_PULL_Pullup);
    P1_PIN_CNF8 = P1_PIN_CNF8_PULL(P1_PIN_CNF8_PULL_Pullup);
    UART0_PSEL_TXD = TX_PIN;
    UART0_PSEL_RXD = UART0_PSEL_RXD_PORT | RX_PIN_ON_PORT_1;
    nordic_start_uart();
    enable_interrupt(UARTE0_UART0_IRQ);
    start_microphone();
}

void board_led(bool on)
{
    *(on ? &P0_OUTSET : &P0_OUTCLR) = BIT(LED_ROW);
}
