/* An analog microphone. The ADC runs freely at the sample rate, and an interrupt drains its FIFO. */
#include "rp2.h"

enum { ADC_BITS = 12, FIRST_ADC_PIN = 26, REGULATOR_PWM_MODE_PIN = 23 };

void rp2_start_adc(unsigned pin)
{
    rp2_set_pin_high(REGULATOR_PWM_MODE_PIN); /* Its power-save mode puts ripple on the ADC's reference. */
    rp2_set_pad(pin, PADS_BANK0_GPIO0_OD); /* No digital input, and no pull resistor. */

    CLOCKS_CLK_ADC_CTRL = CLOCKS_CLK_ADC_CTRL_AUXSRC(CLOCKS_CLK_ADC_CTRL_AUXSRC_clksrc_pll_sys);
    CLOCKS_CLK_ADC_DIV = CLOCKS_CLK_ADC_DIV_INT(BOARD_HZ / RP2_USB_ADC_HZ);
    CLOCKS_CLK_ADC_CTRL |= CLOCKS_CLK_ADC_CTRL_ENABLE; /* Last: the source must not change while the clock runs. */
    rp2_reset_peripherals(RESETS_RESET_ADC);

    ADC_CS = ADC_CS_EN;
    while (!(ADC_CS & ADC_CS_READY)) {
    }
    ADC_DIV = ADC_DIV_INT(RP2_USB_ADC_HZ / KWS_SAMPLE_RATE - 1);
    ADC_FCS = ADC_FCS_EN | ADC_FCS_THRESH(2);
    ADC_INTE = ADC_INTE_FIFO;
    enable_interrupt(ADC_IRQ_FIFO);
    ADC_CS = ADC_CS_EN | ADC_CS_AINSEL(pin - FIRST_ADC_PIN) | ADC_CS_START_MANY;
}

void rp2_on_adc(void)
{
    while (!(ADC_FCS & ADC_FCS_EMPTY)) {
        app_sample(kws_from_adc(ADC_FIFO, ADC_BITS));
    }
}
