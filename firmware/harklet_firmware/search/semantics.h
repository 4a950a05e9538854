/* A phrase's intent and slot values, from the semantic actions of the words and tags on its path. */
#ifndef KWS_SEMANTICS_H
#define KWS_SEMANTICS_H

#include <stdint.h>

#include "arch/compiler.h"
#include "state.h"

#if KWS_HAS_SEMANTICS
/**
 * Applies the semantic actions of a path in order. It does nothing if the vocabulary has none.
 * @param[in]     search  has the vocabulary and the path's records
 * @param[in]     oldest  the index of the path's first record, from backtrace_reverse_path
 * @param[in,out] event   starts with no intent and no slot values, and receives them
 */
KWS_INTERNAL void semantics_apply_actions(const kws_search_t *search, int32_t oldest, kws_event_t *event);
#else
/* This engine has no intents or slots. */
KWS_INLINE void semantics_apply_actions(const kws_search_t *search, int32_t oldest, const kws_event_t *event)
{
    (void)search;
    (void)oldest;
    (void)event;
}
#endif

#endif
