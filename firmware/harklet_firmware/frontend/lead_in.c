/*
 * The one-frame delay of the cepstra, and the interpolation of skipped frames.
 * The delay starts each speech segment with a lead-in: one frame of background noise, or a synthetic one.
 */
#include "frontend/lead_in.h"

#include "arithmetic.h"

#define KWS_DELAYED_VALUES (KWS_FRAME_WIDTH - 1) /* all but the delta of c0, which is computed afterwards */

KWS_INTERNAL void lead_in_delay_frame(kws_front_end_t *front_end, bool is_first)
{
    if (!front_end->has_delayed_frame) {
        front_end->delayed_q5[0] = to_int16(front_end->frame_q5[0] - KWS_ONSET_Q5);
        for (int32_t i = 1; i < KWS_DELAYED_VALUES; i++) {
            front_end->delayed_q5[i] = 0;
        }
    }
    int32_t weight_q1 = 0; /* of the new frame in the output */
    (void)is_first;
#if KWS_SKIPS_FRAMES
    weight_q1 = (front_end->was_skipped && !is_first) ? 1 : 0;
    front_end->was_skipped = false;
#endif
    for (int32_t i = 0; i < KWS_DELAYED_VALUES; i++) {
        const int32_t delayed_q5 = front_end->delayed_q5[i];
        front_end->delayed_q5[i] = front_end->frame_q5[i];
        front_end->frame_q5[i] = to_int16(delayed_q5 + ((weight_q1 * (front_end->frame_q5[i] - delayed_q5)) >> 1));
    }
    front_end->has_delayed_frame = true;
}
