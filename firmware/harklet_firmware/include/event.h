/* The recognizer's output: one event for each recognized word. */
#ifndef KWS_EVENT_H
#define KWS_EVENT_H

#include <stdbool.h>
#include <stdint.h>

#include "config.h"

#if KWS_HAS_SEMANTICS
#define KWS_NO_INTENT (-1)        /* the intent of a phrase that has none */
#define KWS_NO_VALUE INT32_MIN    /* the value of a slot that the phrase did not fill */
#define KWS_FIRST_VALUE (1 << 30) /* slot values below this are numbers, and the others are texts */

#endif
typedef struct {
    int16_t word;       /* the word's index in kws_words */
    int16_t confidence; /* 0 is the trained threshold in every model */
    uint32_t start;     /* the word's start and end, in samples since kws_init, modulo 2^32 */
    uint32_t end;
#if KWS_STEREO
    int16_t direction; /* degrees from straight ahead: -90 on the first microphone's side, 90 on the second's */
#endif
#if KWS_HAS_PHRASES
    /* All words of a phrase are reported at its end, with one confidence. If one is disabled, none is reported. */
    bool ends_phrase;                       /* this is the phrase's last word */
    uint32_t tags[(KWS_MAX_TAGS / 32) + 1]; /* one bit for each tag whose part of the phrase ends with this word */
#endif
#if KWS_HAS_SEMANTICS
    int16_t intent;               /* of the whole phrase, as an index in kws_intents */
    int32_t slots[KWS_MAX_SLOTS]; /* the values of the intent's parameters, in the order of kws_slots */
#endif
} kws_event_t;

/**
 * Your event handler.
 * @param[in] event  the recognized word; valid only during the call
 * @param[in] user   the pointer that you passed to kws_init
 */
typedef void kws_handler_t(const kws_event_t *event, void *user);

#if KWS_HAS_GATE
/* Why no phrase followed a wake word. See kws_set_status_handler. */
typedef enum {
    KWS_STATUS_NOT_UNDERSTOOD, /* speech in the window gave no event; the user may try again while the window lasts */
    KWS_STATUS_TIMEOUT         /* the window has run out with no phrase, so the wake word is needed again */
} kws_status_t;

#endif
#endif
