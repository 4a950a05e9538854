/*
 * The gate of a phrase model: a wake-word spotter that runs beside the phrase search. A reported wake word opens a time
 * window, within which one phrase may start.
 * A step is one output of the encoder. The candidate is the best wake word that has not been reported yet.
 */
#ifndef KWS_GATE_H
#define KWS_GATE_H

#include <stdbool.h>
#include <stdint.h>

#include "arch/compiler.h"
#include "kws.h"

#if KWS_HAS_GATE
/**
 * Prunes all paths of the wake words, including the candidate. An open window stays open.
 * @param[in,out] search  the search's state
 */
KWS_INTERNAL void gate_clear_paths(kws_search_t *search);

/**
 * Advances the wake words by one step, and reports the candidate if it is due. Call it before the phrase search's step.
 * @param[in,out] search     the search's state
 * @param[in,out] scores_q5  every mixture's score against the background; the gate's are limited to its ceiling
 * @return whether a wake word has just ended, so that the phrase search must restart after this step
 */
KWS_INTERNAL bool gate_run_step(kws_search_t *search, int16_t *scores_q5);

/**
 * Reports the candidate, if there is one and the caller's settings accept it, and then opens the window.
 * @param[in,out] search  the search's state
 */
KWS_INTERNAL void gate_finalize_candidate(kws_search_t *search);

/**
 * Checks a phrase against the window, and closes the window.
 * @param[in,out] search  the search's state
 * @param[in]     start   the phrase's start, in samples since kws_init
 * @return whether the phrase may be reported; always true if the vocabulary has no wake word
 */
KWS_INTERNAL bool gate_admit_phrase(kws_search_t *search, uint32_t start);
#else
/* This engine has no gate. */
KWS_INLINE void gate_clear_paths(const kws_search_t *search)
{
    (void)search;
}

KWS_INLINE bool gate_run_step(const kws_search_t *search, const int16_t *scores_q5)
{
    (void)search;
    (void)scores_q5;
    return false;
}

KWS_INLINE void gate_finalize_candidate(const kws_search_t *search)
{
    (void)search;
}

KWS_INLINE bool gate_admit_phrase(const kws_search_t *search, uint32_t start)
{
    (void)search;
    (void)start;
    return true;
}
#endif

#endif
