/* Seeed XIAO nRF52840 Sense. The PDM peripheral decimates the microphone's bit stream, and its DMA fills a double
 * buffer. The pins are from variant.cpp in Seeed's Arduino core, and the clock, ratio and edge from its PDM.cpp. */
#include "nordic.h"
#include "registers.h"
#include "usb.h"
#include "usbd.h"

enum { BLUE_LED_PIN = 6, DATA_PIN = 16, CLOCK_PIN_ON_PORT_1 = 0, POWER_PIN_ON_PORT_1 = 10 };
enum { BLOCK_SAMPLES = 32, GAIN_DB = 18, GAIN_STEPS_PER_DB = 2 };

static volatile int16_t dma_blocks[2][BLOCK_SAMPLES] __attribute__((aligned(4)));

/* The DMA has started on one block. So the other is full: it is read now, and set as the next DMA target
 * (nrfx's nrfx_pdm.c). */
static void handle_pdm_interrupt(void)
{
    static unsigned full_index;
    PDM_EVENTS_STARTED = 0;
    PDM_SAMPLE_PTR = (uint32_t)dma_blocks[full_index];
    for (unsigned i = 0; i < BLOCK_SAMPLES; i++) {
        app_sample(dma_blocks[full_index][i]);
    }
    full_index ^= 1;
    usbd_poll_vbus();
}

INTERRUPTS = {[PDM_IRQ] = handle_pdm_interrupt, [USBD_IRQ] = usbd_handle_interrupt};

static void start_microphone(void)
{
    P1_OUTSET = BIT(POWER_PIN_ON_PORT_1);
    (&P1_PIN_CNF0)[POWER_PIN_ON_PORT_1] = P1_PIN_CNF0_DIR | P1_PIN_CNF0_DRIVE(P1_PIN_CNF0_DRIVE_H0H1);
    P1_DIRSET = BIT(CLOCK_PIN_ON_PORT_1);
    (&P0_PIN_CNF0)[DATA_PIN] = P0_PIN_CNF0_DIR_Input; /* This also connects the pin's input. */
    PDM_PSEL_CLK = PDM_PSEL_CLK_PORT | CLOCK_PIN_ON_PORT_1;
    PDM_PSEL_DIN = DATA_PIN;

    PDM_PDMCLKCTRL = PDM_PDMCLKCTRL_FREQ_1280K; /* 1,280 kHz / 80 is exactly 16 kHz. */
    PDM_RATIO = PDM_RATIO_RATIO_Ratio80;
    PDM_MODE = PDM_MODE_OPERATION_Mono | PDM_MODE_EDGE(PDM_MODE_EDGE_LeftFalling);
    PDM_GAINL = PDM_GAINL_GAINL_DefaultGain + GAIN_STEPS_PER_DB * GAIN_DB;
    PDM_GAINR = PDM_GAINL;
    PDM_ENABLE = 1;

    PDM_SAMPLE_MAXCNT = BLOCK_SAMPLES;
    PDM_SAMPLE_PTR = (uint32_t)dma_blocks[0];
    PDM_TASKS_START = 1;
    while (!PDM_EVENTS_STARTED) {
    }
    PDM_EVENTS_STARTED = 0;
    PDM_SAMPLE_PTR = (uint32_t)dma_blocks[1];
    PDM_INTENSET = PDM_INTENSET_STARTED;
    enable_interrupt(PDM_IRQ);
}

void board_start(void)
{
    use_own_vectors(); /* The bootloader routes interrupts through the SoftDevice, whose RAM this image reuses. */
    nordic_start_crystal();
    NVMC_ICACHECNF = NVMC_ICACHECNF_CACHEEN;
    board_led(false);
    P0_DIRSET = BIT(BLUE_LED_PIN);
    start_microphone();
}

void board_send(uint8_t byte)
{
    usb_send(byte);
}

void board_led(bool on)
{
    *(on ? &P0_OUTCLR : &P0_OUTSET) = BIT(BLUE_LED_PIN); /* The LED is active low. */
}
