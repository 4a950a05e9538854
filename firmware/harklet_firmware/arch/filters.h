/**
 * The kernel of the encoder's depthwise temporal filters: filter_process_channel runs one channel's FIR filter.
 * @param[in,out] filter   the channel's coefficients; advanced to the next channel
 * @param[in,out] history  its KWS_FILTER_HISTORY previous inputs; updated with `newest`, and then advanced likewise
 * @param[in]     newest   its current input
 * @return ((weights . inputs) >> shift) + bias, not saturated
 */
#ifndef KWS_FILTERS_H
#define KWS_FILTERS_H

#include <stdint.h>

#include "arch/compiler.h"
#include "encoder/weights.h"

#if KWS_ARM_DSP
#define KWS_FILTER_UNROLL 8 /* channels per loop iteration */

/* The history is in the order 0, 2, 1, 3, in which sxtb16 unpacks the weights. 0 is the oldest. */
KWS_INLINE int32_t filter_process_channel(const kws_filter_t **filter, int16_t **history, int32_t newest)
{
    uint32_t weights;
    uint32_t packed;
    uint32_t even;
    uint32_t odd;
    int32_t sum;
    __asm__ volatile("ldrd %[weights], %[packed], [%[filter]], #8; ldrd %[even], %[odd], [%[history]]\n\t"
                     "sxtb16 %[sum], %[weights]; smuad %[sum], %[sum], %[even]\n\t"
                     "sxtb16 %[weights], %[weights], ror #8; smlad %[sum], %[weights], %[odd], %[sum]\n\t"
                     "sxtb %[weights], %[packed], ror #8; mla %[sum], %[weights], %[newest], %[sum]\n\t"
                     "lsr %[even], %[even], #16; pkhbt %[even], %[even], %[newest], lsl #16\n\t"
                     "strd %[odd], %[even], [%[history]], #8\n\t"
                     "asr %[sum], %[sum], %[packed]; add %[sum], %[sum], %[packed], asr #16"
                     : [sum] "=&r"(sum), [filter] "+&r"(*filter), [history] "+&r"(*history), [weights] "=&r"(weights),
                       [packed] "=&r"(packed), [even] "=&r"(even), [odd] "=&r"(odd)
                     : [newest] "r"(newest)
                     : "cc", "memory");
    return sum;
}

#else
#define KWS_FILTER_UNROLL (1 + KWS_THUMB) /* channels per loop iteration: fewer, as this kernel is longer */

/* The history starts with the oldest input. */
KWS_INLINE int32_t filter_process_channel(const kws_filter_t **filter, int16_t **history, int32_t newest)
{
    const kws_filter_t *const coefficients = *filter;
    int32_t newer = newest;
    int32_t sum = coefficients->newest_weight * newer;
    KWS_UNROLL for (int32_t tap = KWS_FILTER_HISTORY - 1; tap >= 0; tap--) {
        const int32_t older = (*history)[tap];
        (*history)[tap] = (int16_t)newer;
        sum += coefficients->weights[tap] * older;
        newer = older;
        KWS_BARRIER(sum);
    }
    *filter = &coefficients[1];
    *history += KWS_FILTER_HISTORY;
    return (sum >> coefficients->shift) + coefficients->bias;
}

#endif

#endif
