/* The public functions that measure the input: its level, and voice activity. */
#include "kws.h"

#include "arch/vectors.h"
#include "arithmetic.h"
#include "frontend/endpointer.h"

#define KWS_SINE_MAGNITUDE 20861     /* the mean magnitude of a full-scale sine: 32768 * 2 / pi */
#define KWS_DECIBELS_PER_BIT_Q8 1541 /* 20 log10(2) */
#define KWS_METER_RANGE_DB 99

bool kws_in_speech(const kws_t *r)
{
    return r->endpointer.hangover > 0;
}

/* Returns the sum of the absolute deviations of the KWS_FRAME samples of `frame` from their mean. */
KWS_INLINE int32_t sum_absolute_deviations(const int16_t *frame)
{
    const int32_t mean = divide_by_frame_length(vector_sum_values(frame, KWS_FRAME));
    int32_t sum = 0;
    for (int32_t n = 0; n < KWS_FRAME; n++) {
        sum += abs32(frame[n] - mean);
    }
    return sum;
}

/* level = 20 log10(mean absolute deviation / that of a full-scale sine), of the louder microphone. Q8 * Q8 = Q16. */
int16_t kws_level(const kws_t *r)
{
    int32_t sum = sum_absolute_deviations(r->samples);
    if (KWS_STEREO != 0) {
        sum = max32(sum, sum_absolute_deviations(&r->samples[KWS_FRAME]));
    }
    const int32_t headroom_bits_q8 = log2_q8(KWS_FRAME * KWS_SINE_MAGNITUDE) - endpointer_compute_level_q8(sum);
    const int32_t headroom_db = ((headroom_bits_q8 * KWS_DECIBELS_PER_BIT_Q8) + (1 << 15)) >> 16;
    return to_int16(-clamp32(headroom_db, 0, KWS_METER_RANGE_DB));
}
