/* Debounces the buttons of board_buttons(). Time is measured in audio samples. */
#ifndef BUTTONS_H
#define BUTTONS_H

#include "board.h"

/* Polls the buttons, `elapsed_samples` after the previous call. Returns the BOARD_BUTTON_* mask of a click that has
 * just ended, or 0. A click counts on release, so that its noise is not recorded in an enrollment utterance. */
unsigned buttons_poll_clicks(uint32_t elapsed_samples);

#endif
