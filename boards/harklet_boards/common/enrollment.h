/* Keyword enrollment on the board, with two buttons and the LED. Button A enrolls a new word. Button B cancels an
 * enrollment in progress, or else deletes the last word that A enrolled. Each change is saved in flash as a
 * pack, which is a loadable vocabulary (store.h). */
#ifndef ENROLLMENT_H
#define ENROLLMENT_H

#include "board.h"

/* Receives the `result` (KWS_OK or an error code) of one step for the word `word_id`. `step` is the protocol's name:
 * "lesson" (enrollment began), "take" (an utterance ended), "learnt" (word saved) or "forgot" (word deleted). */
typedef void enrollment_callback_t(const char *step, int word_id, int result);

/* Advances the state machine. Call it after each batch of `elapsed_samples` samples has been fed to `recognizer`.
 * `clicks` is the result of buttons_poll_clicks. `callback` is called for each step that completes.
 * Returns whether a new pack was saved and loaded into `recognizer`. */
bool enrollment_update(kws_t *recognizer, unsigned clicks, uint32_t elapsed_samples, enrollment_callback_t *callback);

/* Abandons any enrollment in progress. Call it after kws_init. */
void enrollment_reset(void);

#endif
