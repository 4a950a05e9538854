/*
 * The decision for whole utterances: at most one event for each speech segment, scored by the best path's mean
 * log-likelihood ratio per step. A longer segment is split into utterances of `max_steps`.
 * A step is one output of the encoder.
 */
#ifndef KWS_UTTERANCE_H
#define KWS_UTTERANCE_H

#include <stdbool.h>
#include <stdint.h>

#include "arch/compiler.h"
#include "state.h"

#if KWS_HAS_UTTERANCES
/**
 * Starts a new utterance at the current step.
 * @param[in,out] search  the search's state
 */
KWS_INTERNAL void utterance_begin_search(kws_search_t *search);

/**
 * Decodes one step or, with KWS_STORES_SPEECH, buffers it. At `max_steps` the utterance is finalized.
 * @param[in,out] search     the search's state
 * @param[in]     features   the encoder's KWS_FEATURES outputs
 * @param[in]     is_active  whether the endpointer found any frame of this step active
 */
KWS_INTERNAL void utterance_run_step(kws_search_t *search, const int16_t *features, bool is_active);

/**
 * Reports the best path's word, if the utterance is long enough and the caller's settings accept it.
 * @param[in,out] search  the search's state
 */
KWS_INTERNAL void utterance_finalize_result(kws_search_t *search);
#else
/* This engine has no decision for whole utterances. */
KWS_INLINE void utterance_begin_search(const kws_search_t *search)
{
    (void)search;
}

KWS_INLINE void utterance_run_step(const kws_search_t *search, const int16_t *features, bool is_active)
{
    (void)search;
    (void)features;
    (void)is_active;
}

KWS_INLINE void utterance_finalize_result(const kws_search_t *search)
{
    (void)search;
}
#endif

#endif
