/*
 * Delays the cepstra by one frame. A speech segment then starts with the last analyzed frame, which is background
 * noise, so the encoder sees the word's onset although no FFT ran just before it. The delay also allows a skipped frame
 * to be interpolated from its neighbors.
 */
#ifndef KWS_LEAD_IN_H
#define KWS_LEAD_IN_H

#include <stdbool.h>

#include "arch/compiler.h"
#include "arch/vectors.h"
#include "state.h"

#if KWS_LEAD_IN
/**
 * Stores `frame_q5`, and replaces it with the previous frame. If there is none, as when the audio starts with a word,
 * a synthetic one is used: a flat spectrum, KWS_ONSET_Q5 below this frame's c0.
 * @param[in,out] front_end  the front end's state
 * @param[in]     is_first   whether the previous frame was not speech
 */
KWS_INTERNAL void lead_in_delay_frame(kws_front_end_t *front_end, bool is_first);
#else
/* This engine has no delay. */
KWS_INLINE void lead_in_delay_frame(const kws_front_end_t *front_end, bool is_first)
{
    (void)front_end;
    (void)is_first;
}
#endif

/*
 * Replaces both the analysis of a frame and lead_in_delay_frame. It copies the stored frame to `frame_q5`. The next
 * call of lead_in_delay_frame then outputs the skipped frame as the mean of its two neighbors.
 */
KWS_INLINE void lead_in_skip_frame(kws_front_end_t *front_end)
{
#if KWS_SKIPS_FRAMES
    vector_copy_values(front_end->frame_q5, front_end->delayed_q5, KWS_FRAME_WIDTH - 1);
    front_end->was_skipped = true;
#else
    (void)front_end;
#endif
}

#endif
