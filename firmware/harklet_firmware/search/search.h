/* From features to events. These functions dispatch to the vocabulary's decision: spotting, utterances or phrases. */
#ifndef KWS_SEARCH_H
#define KWS_SEARCH_H

#include <stdbool.h>
#include <stdint.h>

#include "arch/compiler.h"
#include "state.h"

/**
 * Starts a speech segment, whose first frame ends at the reporter's current position.
 * @param[in,out] search  the search's state
 */
KWS_INTERNAL void search_begin_segment(kws_search_t *search);

/**
 * Decodes one step (one output of the encoder). It may call the event handler.
 * @param[in,out] search     the search's state
 * @param[in]     features   the encoder's KWS_FEATURES outputs
 * @param[in]     is_active  whether the endpointer found any frame of this step active
 */
KWS_INTERNAL void search_run_step(kws_search_t *search, const int16_t *features, bool is_active);

/**
 * Ends the speech segment. It may call the event handler.
 * @param[in,out] search       the search's state
 * @param[in]     is_complete  false if audio was lost; then only a spotted word that had already finished is reported
 */
KWS_INTERNAL void search_end_segment(kws_search_t *search, bool is_complete);

#endif
