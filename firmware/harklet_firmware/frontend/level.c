/* Normalization of the cepstral coefficient c0 by its peak. */
#include "frontend/level.h"

#include "arithmetic.h"

KWS_INTERNAL void level_normalize_frame(kws_front_end_t *front_end, bool is_first)
{
    const int32_t c0_q5 = front_end->frame_q5[0];
    if (is_first) {
        front_end->peak_q5 = to_int16(c0_q5);
        front_end->last_c0_q5 = to_int16(c0_q5);
    }
    const int32_t delta_q5 = c0_q5 - front_end->last_c0_q5;
    front_end->peak_q5 = to_int16(max32(c0_q5, front_end->peak_q5 - KWS_PEAK_DECAY_Q5));
    front_end->frame_q5[0] = to_int16(max32(c0_q5 - front_end->peak_q5, -KWS_LEVEL_RANGE_Q5));
    front_end->frame_q5[KWS_FRAME_WIDTH - 1] = to_int16(clamp32(delta_q5, -KWS_LEVEL_RANGE_Q5, KWS_LEVEL_RANGE_Q5));
    front_end->last_c0_q5 = to_int16(c0_q5);
}
