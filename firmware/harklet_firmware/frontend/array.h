/* Two microphones: from a frame of each to the power spectrum of a beam that is steered at the speaker. */
#ifndef KWS_ARRAY_H
#define KWS_ARRAY_H

#include <stdint.h>

#include "arch/compiler.h"
#include "frontend/spectrum.h"
#include "state.h"

#if KWS_STEREO
/**
 * Decides whether the current frame is noise, which updates the noise statistics. Call it for every frame.
 * @param[in,out] front_end   the front end's state
 * @param[in]     endpointer  after it has processed the frame
 */
KWS_INTERNAL void array_classify_frame(kws_front_end_t *front_end, const kws_endpointer_t *endpointer);

/**
 * Transforms both channels, updates the direction and the noise statistics, and combines the channels.
 * @param[in,out] front_end  the front end's state
 * @param[in]     frame      KWS_FRAME samples of the first microphone, and then those of the second
 * @param[in]     hop_sum    the sum of the first microphone's newest KWS_HOP samples
 * @param[out]    work       scratch memory, which holds the result
 * @return the beam's power spectrum
 */
KWS_INTERNAL kws_spectrum_t array_compute_powers(kws_front_end_t *front_end, const int16_t *frame, int32_t hop_sum,
                                                 uint32_t work[KWS_WORKSPACE]);

/**
 * Stores the current direction, for the events of words that end at the current position.
 * @param[in]     front_end  the front end's state
 * @param[in,out] reporter   has the position and the log of directions
 */
KWS_INTERNAL void array_log_direction(const kws_front_end_t *front_end, kws_reporter_t *reporter);
#else
/* This engine has one microphone. */
KWS_INLINE void array_classify_frame(const kws_front_end_t *front_end, const kws_endpointer_t *endpointer)
{
    (void)front_end;
    (void)endpointer;
}

KWS_INLINE kws_spectrum_t array_compute_powers(const kws_front_end_t *front_end, const int16_t *frame, int32_t hop_sum,
                                               uint32_t work[KWS_WORKSPACE])
{
    (void)front_end;
    return spectrum_transform_frame(frame, hop_sum, work);
}

KWS_INLINE void array_log_direction(const kws_front_end_t *front_end, const kws_reporter_t *reporter)
{
    (void)front_end;
    (void)reporter;
}
#endif

#endif
