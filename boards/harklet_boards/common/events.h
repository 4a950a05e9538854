/* Serializes recognition events for the host: as text lines (parsed by monitoring.py), or as the binary records of a
 * reply frame (parsed by recognizer.py). */
#ifndef EVENTS_H
#define EVENTS_H

#include "board.h"

/* Prints `event` of `recognizer` as a "heard" line. The first word of a phrase follows "intent" and "slot" lines. */
void events_print(const kws_t *recognizer, const kws_event_t *event);

/* A kws_handler_t that appends `event` to the reply buffer. `user` is not used. */
void events_append(const kws_event_t *event, void *user);

/* Empties the reply buffer. */
void events_clear(void);

/* Sends the reply buffer as a LINK_REPLY frame with the number `sequence`, or sends LINK_OVERFLOW if it overflowed.
 * The buffer is unchanged, so the reply can be retransmitted. */
void events_send_reply(uint8_t sequence);

#endif
