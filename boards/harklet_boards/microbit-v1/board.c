/* BBC micro:bit v1. A timer starts each conversion, and an interrupt reads the result, since this ADC has no DMA. */
#include "nordic.h"
#include "registers.h"

enum { LED_COLUMN = 4, LED_ROW = 13, TX_PIN = 24, RX_PIN = 25 };

/* A conversion lasts 68 us at 10 bits and 36 us at 9. The sample period at 16 kHz is 62.5 us. */
#if KWS_SAMPLE_RATE > 1000000 / 68
enum { ADC_BITS = 9, RESOLUTION = ADC_CONFIG_RES_9bit };
#else
enum { ADC_BITS = 10, RESOLUTION = ADC_CONFIG_RES_10bit };
#endif

static void handle_adc_interrupt(void)
{
    ADC_EVENTS_END = 0;
    app_sample(kws_from_adc(ADC_RESULT, ADC_BITS));
}

INTERRUPTS = {[UART0_IRQ] = nordic_on_uart, [ADC_IRQ] = handle_adc_interrupt};

static void start_microphone(void)
{
    /* Input and reference are both divided by 3, so full scale is the supply. Pad 0 is analog input 4. */
    ADC_CONFIG = ADC_CONFIG_RES(RESOLUTION) | ADC_CONFIG_INPSEL(ADC_CONFIG_INPSEL_AnalogInputOneThirdPrescaling) |
                 ADC_CONFIG_REFSEL(ADC_CONFIG_REFSEL_SupplyOneThirdPrescaling) |
                 ADC_CONFIG_PSEL(ADC_CONFIG_PSEL_AnalogInput4);
    ADC_ENABLE = ADC_ENABLE_ENABLE_Enabled;
    ADC_INTENSET = ADC_INTENSET_END;
    enable_interrupt(ADC_IRQ);
    nordic_repeat(&ADC_TASKS_START, NORDIC_TIMER_HZ / KWS_SAMPLE_RATE);
}

void board_start(void)
{
    nordic_start_crystal();
    GPIO_OUTSET = BIT(TX_PIN);
    GPIO_DIRSET = BIT(TX_PIN) | BIT(LED_ROW) | BIT(LED_COLUMN);
    GPIO_PIN_CNF25 = GPIO_PIN_CNF25_PULL(GPIO_PIN_CNF25_PULL_Pullup);
    UART0_PSELTXD = TX_PIN;
    UART0_PSELRXD = RX_PIN;
    nordic_start_uart();
    enable_interrupt(UART0_IRQ);
    start_microphone();
}

void board_led(bool on)
{
    *(on ? &GPIO_OUTSET : &GPIO_OUTCLR) = BIT(LED_ROW);
}
