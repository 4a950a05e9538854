/*
 * Level normalization, which makes a frame independent of the input gain. It keeps no state between speech segments,
 * so the first word after power-on is processed like any other.
 */
#ifndef KWS_LEVEL_H
#define KWS_LEVEL_H

#include <stdbool.h>

#include "arch/compiler.h"
#include "state.h"

#if KWS_STORES_SPEECH
/* This engine normalizes each whole segment instead, in search/cmvn.c. */
KWS_INLINE void level_normalize_frame(const kws_front_end_t *front_end, bool is_first)
{
    (void)front_end;
    (void)is_first;
}
#else
/**
 * Makes c0 in `frame_q5` relative to its decaying peak in this speech segment, and appends the delta of c0.
 * @param[in,out] front_end  the front end's state
 * @param[in]     is_first   whether this is the first frame of a speech segment
 */
KWS_INTERNAL void level_normalize_frame(kws_front_end_t *front_end, bool is_first);
#endif

#endif
