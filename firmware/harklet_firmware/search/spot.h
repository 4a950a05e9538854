/*
 * The decision for keyword spotting. A word may start at any step, so it needs no endpoints. The best finished path is
 * the candidate, which is reported unless a better one replaces it within a timeout.
 * A step is one output of the encoder.
 */
#ifndef KWS_SPOT_H
#define KWS_SPOT_H

#include <stdint.h>

#include "arch/compiler.h"
#include "state.h"

#if KWS_HAS_SPOTTING
/**
 * Discards all paths, and starts those of a new speech segment.
 * @param[in,out] search  the search's state
 */
KWS_INTERNAL void spot_begin_search(kws_search_t *search);

/**
 * Decodes one step, and reports the words that are due.
 * @param[in,out] search    the search's state
 * @param[in]     features  the encoder's KWS_FEATURES outputs
 */
KWS_INTERNAL void spot_run_step(kws_search_t *search, const int16_t *features);

/**
 * Reports the candidate, if there is one and the caller's settings accept it, and prunes the paths that overlap it.
 * @param[in,out] search  the search's state
 */
KWS_INTERNAL void spot_finalize_candidate(kws_search_t *search);
#else
/* This engine has no spotter. */
KWS_INLINE void spot_begin_search(const kws_search_t *search)
{
    (void)search;
}

KWS_INLINE void spot_run_step(const kws_search_t *search, const int16_t *features)
{
    (void)search;
    (void)features;
}

KWS_INLINE void spot_finalize_candidate(const kws_search_t *search)
{
    (void)search;
}
#endif

#endif
