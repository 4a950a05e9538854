/*
 * The window in three variants: a split band at 16 kHz, a split band at 8 kHz, and the full band.
 * With a split band, the FFT covers only 0 to 4 kHz, and any signal above that is measured as one level.
 */
#include "frontend/window.h"

#include "arch/int16x2.h"
#include "arch/vectors.h"
#include "arithmetic.h"

/* `bound` is an upper bound on the sum of the windowed samples' magnitudes, shifted right by KWS_BOUND_SHIFT. */
#define KWS_BOUND_SHIFT 6
#define KWS_INITIAL_BOUND 512u /* covers the bits that the shift truncates */

/* Stores `value` at `destination`. Returns `bound` plus the value's shifted magnitude. */
KWS_INLINE_IF_OPTIMIZED uint32_t store_windowed_sample(int32_t *destination, int32_t value, uint32_t bound)
{
    *destination = value;
    bound += (uint32_t)(value ^ (value >> 31)) >> KWS_BOUND_SHIFT;
    KWS_BARRIER(bound);
    return bound;
}

/* Zeros the `padding` after the window. Returns the shift for `bound` plus 1/128, which covers the FFT's rounding. */
KWS_INLINE_IF_OPTIMIZED int32_t finish_window(int32_t *padding, uint32_t bound)
{
    for (int32_t n = 0; n < (KWS_FFT_SIZE - KWS_WINDOW); n += 2) {
        padding[n] = 0;
        padding[n + 1] = 0;
        KWS_BARRIER(padding); /* prevents a call of memset where the stack is deepest */
    }
    return floor_log2(bound + (bound >> 7)) + KWS_BOUND_SHIFT - 14;
}

#if KWS_UPPER_BAND
/*
 * work[n] = window[n] y[2n + 1], where y = x * (1, 2, 1, -1, -2, -1) / 4. This one filter removes DC, pre-emphasizes,
 * and attenuates what would alias from above 4 kHz. Q8 * Q2 = Q10.
 */
KWS_INTERNAL KWS_NOINLINE int32_t window_prepare_frame(const int16_t *frame, int32_t hop_sum, int32_t *work)
{
    const int16_t *x = &frame[KWS_FRAME - (2 * KWS_WINDOW)];
    const uint8_t *window = window_q8;
    kws_int16x2_t oldest = int16x2_load(x - 4);
    kws_int16x2_t older = int16x2_load(x - 2);
    uint32_t bound = KWS_INITIAL_BOUND;
    (void)hop_sum;
    do {
        KWS_UNROLL for (int32_t n = 0; n < 4; n++) {
            const kws_int16x2_t current = int16x2_load(&x[2 * n]);
            int32_t y_q2 = int16x2_dot(0, oldest, int16x2_make(-1, -2));
            y_q2 = int16x2_dot(y_q2, older, int16x2_make(-1, 1));
            y_q2 = int16x2_dot(y_q2, current, int16x2_make(2, 1));
            bound = store_windowed_sample(&work[n], y_q2 * window[n], bound);
            oldest = older;
            older = current;
        }
        x += 8;
        work += 4;
        window += 4;
    } while (window != &window_q8[KWS_WINDOW]);
    return finish_window(work, bound);
}

/* The sum of |y[8n + 7]|, where y = x * (1, -2, 1, 1, -2, 1): the filter above, mirrored around 4 kHz. */
KWS_INTERNAL KWS_NOINLINE int32_t window_measure_upper_band(const int16_t *frame)
{
    const int16_t *x = &frame[KWS_FRAME - (2 * KWS_WINDOW)];
    int32_t sum = 0;
    do {
        int32_t y = int16x2_dot(0, int16x2_load(&x[2]), int16x2_make(1, -2));
        y = int16x2_dot(y, int16x2_load(&x[4]), int16x2_make(1, 1));
        sum += abs32(int16x2_dot(y, int16x2_load(&x[6]), int16x2_make(-2, 1)));
        x += 8;
        KWS_BARRIER(x);
    } while (x != &frame[KWS_FRAME]);
    return sum;
}
#else
#if KWS_SPLIT_BAND
/*
 * work[n] = window[n] y[n], where y = x * (4, -2, -2) / 4. At 8 kHz this approximates the filter of a 16 kHz engine, so
 * one encoder works at both rates. Q8 * Q2 = Q10.
 */
KWS_INTERNAL KWS_NOINLINE int32_t window_prepare_frame(const int16_t *frame, int32_t hop_sum, int32_t *work)
{
    const int16_t *x = &frame[KWS_FRAME - KWS_WINDOW];
    const uint8_t *window = window_q8;
    kws_int16x2_t previous = int16x2_load(x - 2);
    uint32_t bound = KWS_INITIAL_BOUND;
    (void)hop_sum;
    do {
        KWS_UNROLL for (int32_t n = 0; n < 4; n += 2) {
            const kws_int16x2_t current = int16x2_load(&x[n]);
            const int32_t even_q2 =
                int16x2_dot(int16x2_dot(0, previous, int16x2_make(-2, -2)), current, int16x2_make(4, 0));
            const int32_t odd_q2 =
                int16x2_dot(int16x2_dot(0, previous, int16x2_make(0, -2)), current, int16x2_make(-2, 4));
            bound = store_windowed_sample(&work[n], even_q2 * window[n], bound);
            bound = store_windowed_sample(&work[n + 1], odd_q2 * window[n + 1], bound);
            previous = current;
        }
        x += 4;
        work += 4;
        window += 4;
    } while (window != &window_q8[KWS_WINDOW]);
    return finish_window(work, bound);
}
#else
/*
 * work[n] = window[n] (x[n] - a x[n - 1] - (1 - a) mean(x)), with x[-1] = x[0] and the pre-emphasis coefficient a.
 * Subtracting each frame's mean removes a DC offset with no settling time. Q8 * Q5 = Q13.
 */
KWS_INTERNAL KWS_NOINLINE int32_t window_prepare_frame(const int16_t *frame, int32_t hop_sum, int32_t *work)
{
    const int32_t one_q5 = 32;
    const int32_t sum = vector_sum_values(frame, KWS_FRAME - KWS_HOP) + hop_sum;
    int32_t offset_q5 = -divide_by_frame_length(sum * (one_q5 - KWS_PREEMPHASIS_Q5));
    int32_t minus_a_q5 = -KWS_PREEMPHASIS_Q5;
    KWS_BARRIER(offset_q5);
    KWS_BARRIER(minus_a_q5);
    const kws_int16x2_t emphasis_q5 = int16x2_make(one_q5, minus_a_q5);
    const int16_t *x = frame;
    const uint8_t *window = window_q8;
    kws_int16x2_t previous = int16x2_make(0, x[0]);
    uint32_t bound = KWS_INITIAL_BOUND;
    do {
        KWS_UNROLL for (int32_t n = 0; n < 8; n += 2) {
            const kws_int16x2_t current = int16x2_load(&x[n]);
            const int32_t even_q5 = int16x2_dot(offset_q5, int16x2_blend(current, previous), emphasis_q5);
            bound = store_windowed_sample(&work[n], even_q5 * window[n], bound);
            const int32_t odd_q5 = int16x2_dot_crossed(offset_q5, current, emphasis_q5);
            bound = store_windowed_sample(&work[n + 1], odd_q5 * window[n + 1], bound);
            previous = current;
        }
        x += 8;
        work += 8;
        window += 8;
    } while (window != &window_q8[KWS_WINDOW]);
    return finish_window(work, bound);
}
#endif
#endif
