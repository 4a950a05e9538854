/*
 * The decision for phrases. A phrase ends after a silence, which is short if the grammar can end there and long if it
 * can't. All its words are reported together, with one confidence: the path's mean score per step of speech, relative
 * to each step's best mixture. Noise flattens all scores equally, so it has little effect on that confidence.
 * phrase.c also defines the public kws_has_tag.
 * A step is one output of the encoder. The gate is the optional wake-word detector that must fire before a phrase.
 */
#ifndef KWS_PHRASE_H
#define KWS_PHRASE_H

#include <stdint.h>

#include "arch/compiler.h"
#include "kws.h"

#if KWS_HAS_PHRASES
/**
 * Starts a new phrase at the current step.
 * @param[in,out] search  the search's state
 */
KWS_INTERNAL void phrase_begin_search(kws_search_t *search);

/**
 * Decodes one step. If the phrase ends, it is finalized and the next one starts.
 * @param[in,out] search    the search's state
 * @param[in]     features  the encoder's KWS_FEATURES outputs
 */
KWS_INTERNAL void phrase_run_step(kws_search_t *search, const int16_t *features);

/**
 * Reports the phrase, if it is complete and passes the caller's settings and the gate. Restart the search afterwards.
 * @param[in,out] search  the search's state
 */
KWS_INTERNAL void phrase_finalize_result(kws_search_t *search);
#else
/* This engine has no phrases. */
KWS_INLINE void phrase_begin_search(const kws_search_t *search)
{
    (void)search;
}

KWS_INLINE void phrase_run_step(const kws_search_t *search, const int16_t *features)
{
    (void)search;
    (void)features;
}

KWS_INLINE void phrase_finalize_result(const kws_search_t *search)
{
    (void)search;
}
#endif

#endif
