/*
 * The endpointer: an energy-based voice activity detector with a hangover. A frame is active if a band is far enough
 * from its noise floor, and it is speech while the hangover is above 0. This is the only stage that runs in silence,
 * so it uses little but additions and comparisons. docs/decisions.md specifies it.
 */
#ifndef KWS_ENDPOINTER_H
#define KWS_ENDPOINTER_H

#include <stdbool.h>
#include <stdint.h>

#include "state.h"
#include "vocabulary.h"

/**
 * Processes one frame, and updates the noise floors, `hangover` and `hop_sum`.
 * @param[in,out] endpointer  the endpointer's state
 * @param[in]     frame       KWS_FRAME samples of each microphone; word-aligned
 * @param[in]     vocabulary  has the hangover's increments and limits
 * @return whether the frame is active
 */
KWS_INTERNAL bool endpointer_process_frame(kws_endpointer_t *endpointer, const int16_t *frame,
                                           const kws_vocabulary_t *vocabulary);

/**
 * Records the current noise floor, as the reference of endpointer_has_floor_changed.
 * @param[in,out] endpointer  the endpointer's state
 */
KWS_INTERNAL void endpointer_record_floor(kws_endpointer_t *endpointer);

/**
 * Detects a change of the background noise.
 * @param[in] endpointer  the endpointer's state
 * @return whether the summed noise floors differ from the recorded sum by more than KWS_FLOOR_CHANGE_Q8
 */
KWS_INTERNAL bool endpointer_has_floor_changed(const kws_endpointer_t *endpointer);

/**
 * Ends the speech segment at once. Its last frame may not be noise, so the next silent frame counts as a floor change.
 * @param[in,out] endpointer  the endpointer's state
 */
KWS_INTERNAL void endpointer_end_segment(kws_endpointer_t *endpointer);

/**
 * An out-of-line log2_q8, which saves flash where it is called only a few times per frame.
 * @param[in] sum  a sum of magnitudes, at least 0
 * @return log2(sum) in Q8, or 0 if `sum` is 0
 */
KWS_INTERNAL int32_t endpointer_compute_level_q8(int32_t sum);

/* Returns whether the last frame that `endpointer` processed may be interpolated instead of analyzed. */
KWS_INLINE bool endpointer_can_skip_frame(const kws_endpointer_t *endpointer)
{
#if KWS_SKIPS_FRAMES
    return endpointer->can_skip;
#else
    (void)endpointer;
    return false;
#endif
}

#endif
