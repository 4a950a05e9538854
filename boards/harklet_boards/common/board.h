/* The interface between a board's drivers and the shared application. docs/porting.md explains how to use it. */
#ifndef BOARD_H
#define BOARD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "config.h" /* The BOARD_ macros, such as BOARD_NAME and BOARD_HZ, which are generated from board.toml */
#include "kws_audio.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define FIELD(value, shift, width) (((uint32_t)(value) & ((1u << (width)) - 1)) << (shift))
#define BIT(position) (1u << (position))

/* ---- Implemented by every board ---- */

/* Starts the clocks, the LED, the serial port, and sampling at KWS_SAMPLE_RATE. */
void board_start(void);

/* Sends `byte` on the serial port. It may block until the transmitter is ready. */
void board_send(uint8_t byte);

/* Turns the LED on if `on` is true, and otherwise off. */
void board_led(bool on);

/* ---- Optional, for a board with an I2S microphone ---- */

/* Captures the next frames on the bus, so that the host can check the wiring. Sets `*slots` to the raw data: a left
 * and a right 32-bit slot for each frame. Returns the size of the data in bytes, at most 512. */
size_t board_capture_slots(const uint32_t **slots);

/* ---- Implemented by a board whose board.toml has a `store`: flash for a loadable vocabulary ---- */

/* Erases the flash page that starts at `address`. It blocks until that is done. */
void board_erase_page(uint32_t address);

/* Programs the 32-bit `word` at the erased flash `address`. It blocks until that is done. */
void board_write_flash(uint32_t address, uint32_t word);

/* Only with `buttons = true`. Returns the bit mask of the buttons that are pressed now. */
enum { BOARD_BUTTON_A = 1, BOARD_BUTTON_B = 2 };
unsigned board_buttons(void);

/* ---- Implemented for each core architecture, as in cortex_m.c ---- */

/* Sleeps until an interrupt, or returns at once if app_has_work() is true. */
void core_sleep(void);

/* ---- Implemented by the application ---- */

/* The reset handler. It initializes .data and .bss and calls app_run. It needs only a valid stack pointer. */
void app_reset(void);

/* Calls board_start and runs the main loop. It never returns. */
void app_run(void);

/* Queues one signed 16-bit `sample`. Call it from the microphone's interrupt. */
void app_sample(int16_t sample);

#if KWS_STEREO
/* Replaces app_sample in a build for two microphones: queues a sample of the `first` and of the `second`. */
void app_samples(int16_t first, int16_t second);
#endif

/* Passes one received `byte` to the frame parser. Call it from the serial port's interrupt. */
void app_receive(uint8_t byte);

/* Returns whether a request or a batch of audio is waiting for the main loop. */
bool app_has_work(void);

/* Sends the NUL-terminated `text` on the serial port. */
void app_print(const char *text);

/* Sends `prefix` and then `number` in decimal. */
void app_print_number(const char *prefix, uint32_t number);

/* Returns `number` as at most APP_DIGITS decimal digits, in a static buffer that the next call overwrites. */
#define APP_DIGITS 10
const char *app_digits(uint32_t number);

#endif
