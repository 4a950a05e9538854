/*
 * Trimming, and mean and variance normalization, of a buffered speech segment.
 * Each step (one output of the encoder) has one feature vector.
 */
#include "search/cmvn.h"

#include "arithmetic.h"
#include "encoder/encoder.h"

#if KWS_NORMALIZE_VARIANCE
#define KWS_MIN_VARIANCE 16
#define KWS_MAX_VARIANCE (1 << 27)

/* Returns the square root of `x`, rounded down. */
static uint32_t compute_square_root(uint32_t x)
{
    uint32_t root = 0;
    for (uint32_t bit = 0x8000u; bit != 0u; bit >>= 1) {
        if (((root | bit) * (root | bit)) <= x) {
            root |= bit;
        }
    }
    return root;
}

/* Returns 256 / the standard deviation of the feature `index`. The squares are summed in two parts to fit 32 bits. */
static int32_t compute_gain_q10(int16_t (*features)[KWS_FEATURES], int32_t count, int32_t index, int32_t mean)
{
    int32_t high = 0;
    int32_t low = 0;
    for (int32_t step = 0; step < count; step++) {
        const int32_t square = (features[step][index] - mean) * (features[step][index] - mean);
        high += square >> 8;
        low += square & 255;
    }
    const int32_t variance = ((high / count) * 256) + ((((high % count) * 256) + low) / count);
    const uint32_t deviation_q2 =
        compute_square_root((uint32_t)clamp32(variance, KWS_MIN_VARIANCE, KWS_MAX_VARIANCE) << 4);
    return (1 << 20) / (int32_t)deviation_q2; /* 256 in Q12 / Q2 = Q10 */
}

#endif
/*
 * Replaces the feature `index` of `count` steps with (x - mean) / deviation in Q8, or with x - mean. The sum is offset
 * to be positive, so that the division rounds the same way for either sign.
 */
static void normalize_feature(int16_t (*features)[KWS_FEATURES], int32_t count, int32_t index)
{
    int32_t sum = (count * (KWS_MAX_ACTIVATION + 1)) + (count / 2);
    for (int32_t step = 0; step < count; step++) {
        sum += features[step][index];
    }
    const int32_t mean = (sum / count) - (KWS_MAX_ACTIVATION + 1);
#if KWS_NORMALIZE_VARIANCE
    const int32_t gain_q10 = compute_gain_q10(features, count, index, mean);
#else
    const int32_t gain_q10 = 1 << 10;
#endif
    for (int32_t step = 0; step < count; step++) {
        const int32_t scaled = (((features[step][index] - mean) * gain_q10) + (1 << 9)) >> 10;
        features[step][index] = to_int16(clamp32(scaled, -KWS_MAX_FEATURE, KWS_MAX_FEATURE));
    }
}

KWS_INTERNAL kws_span_t cmvn_normalize_segment(int16_t (*features)[KWS_FEATURES], int32_t step_count)
{
    kws_span_t span = {0, step_count};
    int32_t peak_q5 = INT16_MIN;
    for (int32_t step = 0; step < step_count; step++) {
        peak_q5 = max32(peak_q5, features[step][0]);
    }
    while (features[span.first][0] < (peak_q5 - KWS_TRIM_RANGE_Q5)) {
        span.first++;
    }
    while (features[span.end - 1][0] < (peak_q5 - KWS_TRIM_RANGE_Q5)) {
        span.end--;
    }
    KWS_TRACE(trim, span.first);
    KWS_TRACE(trim, span.end);
    for (int32_t index = 0; index < KWS_FEATURES; index++) {
        normalize_feature(&features[span.first], span.end - span.first, index);
    }
    return span;
}
