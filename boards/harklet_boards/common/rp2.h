/* Drivers that the RP2040 and the RP2350 share, for a board with a Pico's pinout. They include board_send and
 * board_led. A board lists the rp2_on_* interrupt handlers that it needs in its INTERRUPTS. */
#ifndef RP2_H
#define RP2_H

#include "cortex_m.h"
#include "rp2_registers.h"

#define RP2_USB_ADC_HZ 48000000u /* the clock that USB and the ADC require */

/* Values for a pad control register. */
#define RP2_OUTPUT PADS_BANK0_GPIO0_DRIVE(PADS_BANK0_GPIO0_DRIVE_4mA)
#define RP2_INPUT (PADS_BANK0_GPIO0_IE | PADS_BANK0_GPIO0_SCHMITT)

/* ---- rp2.c ---- */

/* Starts the clocks, the LED, the UART and USB. */
void rp2_start(void);

/* The interrupt handler of UART0. */
void rp2_on_uart(void);

/* Resets the peripherals in the RESETS_RESET_* `mask`, and blocks until they are out of reset. */
void rp2_reset_peripherals(uint32_t mask);

/* Writes `pad_control` to the pad control register of the GPIO `pin`. */
void rp2_set_pad(unsigned pin, uint32_t pad_control);

/* Selects the FUNCSEL value `function` for the GPIO `pin`, and then sets its `pad_control`. */
void rp2_set_pin_function(unsigned pin, uint32_t function, uint32_t pad_control);

/* Makes the GPIO `pin` an output, and drives it high. */
void rp2_set_pin_high(unsigned pin);

/* ---- rp2_usb.c ---- */

/* Starts the USB controller as a device. rp2_start calls it. */
void rp2_start_usb(void);

/* The interrupt handler of the USB controller. */
void rp2_on_usb(void);

/* ---- rp2_adc.c ---- */

/* Starts sampling the GPIO `pin`, which is 26 to 28, at KWS_SAMPLE_RATE. */
void rp2_start_adc(unsigned pin);

/* The interrupt handler of the ADC's FIFO. */
void rp2_on_adc(void);

/* ---- rp2_i2s.c ---- */

/* Starts an I2S bus at KWS_SAMPLE_RATE, with SCK on the GPIO `sck_pin`, WS on `sck_pin` + 1 and SD on `sck_pin` + 2.
 * Samples are shifted left by `gain_bits`, at 6 dB per bit. */
void rp2_start_i2s(unsigned sck_pin, unsigned gain_bits);

/* The interrupt handler of PIO0. */
void rp2_on_i2s(void);

#endif
