/*
 * The time window that a wake word opens, within which one phrase may start, and the statuses that tell the caller why
 * no phrase came. wake_window.c also defines the public kws_set_window and kws_set_status_handler.
 * A step is one output of the encoder, and a position is a count of samples since kws_init.
 */
#ifndef KWS_WAKE_WINDOW_H
#define KWS_WAKE_WINDOW_H

#include <stdbool.h>
#include <stdint.h>

#include "arch/compiler.h"
#include "kws.h"

#if KWS_HAS_GATE
/* Sets the window of `search` to its default length. */
KWS_INLINE void wake_window_init_state(kws_search_t *search)
{
    search->window.length_ms = KWS_USUAL_WINDOW_MS;
}

/**
 * Opens the window.
 * @param[in,out] search  the search's state
 * @param[in]     start   the position at which the wake word ended
 */
KWS_INTERNAL void wake_window_open_at(kws_search_t *search, uint32_t start);

/**
 * Checks a phrase against the window, and closes the window.
 * @param[in,out] search  the search's state
 * @param[in]     start   the position at which the phrase began
 * @return whether the phrase may be reported
 */
KWS_INTERNAL bool wake_window_admit_phrase(kws_search_t *search, uint32_t start);

/**
 * Counts one step of a speech segment, and reports a status if one is due.
 * @param[in,out] search       the search's state
 * @param[in]     is_speech    whether the step fits speech better than silence
 * @param[in]     is_decoding  whether a phrase is in progress, which may still give an event
 */
KWS_INTERNAL void wake_window_count_step(kws_search_t *search, bool is_speech, bool is_decoding);

/**
 * Reports KWS_STATUS_NOT_UNDERSTOOD if there has been speech in the window, and KWS_STATUS_TIMEOUT if it has run out.
 * Call it when no phrase is in progress, and for every frame outside a speech segment.
 * @param[in,out] search  the search's state
 */
KWS_INTERNAL void wake_window_report_status(kws_search_t *search);
#else
/* This engine has no wake word before its phrases. */
KWS_INLINE void wake_window_init_state(const kws_search_t *search)
{
    (void)search;
}

KWS_INLINE void wake_window_count_step(const kws_search_t *search, bool is_speech, bool is_decoding)
{
    (void)search;
    (void)is_speech;
    (void)is_decoding;
}

KWS_INLINE void wake_window_report_status(const kws_search_t *search)
{
    (void)search;
}
#endif

#endif
