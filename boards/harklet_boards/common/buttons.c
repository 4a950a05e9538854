/* Button debouncing, with time measured in audio samples. buttons.h documents the function. */
#include "buttons.h"

#define DEBOUNCE_SAMPLES (KWS_SAMPLE_RATE / 25) /* 40 ms */

unsigned buttons_poll_clicks(uint32_t elapsed_samples)
{
    static unsigned click_mask; /* every button that was pressed since the last click ended */
    static uint32_t remaining_samples;
    const unsigned pressed_mask = board_buttons();
    if (pressed_mask) {
        click_mask |= pressed_mask;
        remaining_samples = DEBOUNCE_SAMPLES;
        return 0;
    }
    if (remaining_samples > elapsed_samples) {
        remaining_samples -= elapsed_samples;
        return 0;
    }
    const unsigned ended_mask = click_mask;
    click_mask = 0;
    remaining_samples = 0;
    return ended_mask;
}
