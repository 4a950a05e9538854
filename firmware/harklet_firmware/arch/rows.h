/*
 * Dot products of one input vector with a row: the 8-bit weights of the linear or the quadratic term of a Gaussian's
 * log-density. The weights have the same order on every core.
 *
 *   row_set_input(input, block, index, value)  Sets element block + index of `input` to `value`. `block` is a multiple
 *                                              of 4, and `index` is below 4. Set `offset` to 0 before the first call.
 *   row_compute_dot(weights, input)            Returns the sum of (weights[i] - 128) * element i of `input`, over
 *                                              KWS_PADDED_FEATURES elements.
 */
#ifndef KWS_ROWS_H
#define KWS_ROWS_H

#include <stdint.h>

#include "arch/int16x2.h"
#include "config.h"

typedef struct {
#if KWS_ARM_DSP
    int16_t values[KWS_PADDED_FEATURES] KWS_ALIGNED; /* in the order 0, 2, 1, 3, 4, 6..., as uxtb16 unpacks bytes */
#else
    int32_t values[KWS_PADDED_FEATURES];
#endif
    int32_t offset; /* -128 times the sum of the values, which cancels the weights' zero point */
} kws_row_input_t;

#if KWS_ARM_DSP

KWS_INLINE void row_set_input(kws_row_input_t *input, int32_t block, int32_t index, int32_t value)
{
    input->values[block + (((index & 1) * 2) + (index >> 1))] = (int16_t)value;
    input->offset -= 128 * value;
}

KWS_INLINE int32_t row_compute_dot(const uint8_t *weights, const kws_row_input_t *input)
{
    const int16_t *x = input->values;
    int32_t sum = input->offset;
    KWS_UNROLL for (int32_t i = 0; i < KWS_PADDED_FEATURES; i += 8) {
        uint32_t a;
        uint32_t b;
        uint32_t even;
        uint32_t odd;
        uint32_t unpacked;
        __asm__("ldrd %[a], %[b], [%[weights]], #8\n\t"
                "ldrd %[even], %[odd], [%[x]], #8\n\t"
                "uxtb16 %[unpacked], %[a]; smlad %[sum], %[unpacked], %[even], %[sum]\n\t"
                "uxtb16 %[unpacked], %[a], ror #8; smlad %[sum], %[unpacked], %[odd], %[sum]\n\t"
                "ldrd %[even], %[odd], [%[x]], #8\n\t"
                "uxtb16 %[unpacked], %[b]; smlad %[sum], %[unpacked], %[even], %[sum]\n\t"
                "uxtb16 %[unpacked], %[b], ror #8; smlad %[sum], %[unpacked], %[odd], %[sum]"
                : [sum] "+&r"(sum), [weights] "+&r"(weights), [x] "+&r"(x), [a] "=&r"(a), [b] "=&r"(b),
                  [even] "=&r"(even), [odd] "=&r"(odd), [unpacked] "=&r"(unpacked)
                :
                : "memory");
    }
    return sum;
}

#else

KWS_INLINE void row_set_input(kws_row_input_t *input, int32_t block, int32_t index, int32_t value)
{
    input->values[block + index] = value;
    input->offset -= 128 * value;
}

#if KWS_THUMB_1
#define KWS_ADD_WEIGHT(index, input) "ldrb r6, [%[weights], #" index "]; muls r6, " input "; adds %[sum], r6\n\t"
#else
#define KWS_ADD_WEIGHT(index, input) "ldrb r6, [%[weights], #" index "]; mla %[sum], r6, " input ", %[sum]\n\t"
#endif

KWS_INLINE int32_t row_compute_dot(const uint8_t *weights, const kws_row_input_t *input)
{
    int32_t sum = input->offset;
#if KWS_THUMB
    const int32_t *x = input->values;
    KWS_UNROLL for (int32_t i = 0; i < KWS_PADDED_FEATURES; i += 8) {
        __asm__(KWS_UNIFIED "ldmia %[x]!, {r3-r5}\n\t"
                KWS_ADD_WEIGHT("0", "r3") KWS_ADD_WEIGHT("1", "r4") KWS_ADD_WEIGHT("2", "r5")
                "ldmia %[x]!, {r3-r5}\n\t"
                KWS_ADD_WEIGHT("3", "r3") KWS_ADD_WEIGHT("4", "r4") KWS_ADD_WEIGHT("5", "r5")
                "ldmia %[x]!, {r3-r4}\n\t"
                KWS_ADD_WEIGHT("6", "r3") KWS_ADD_WEIGHT("7", "r4")
                "adds %[weights], #8"
                : [sum] "+l"(sum), [weights] "+l"(weights), [x] "+l"(x)
                :
                : "r3", "r4", "r5", "r6", "cc", "memory");
    }
#else
    for (int32_t i = 0; i < KWS_PADDED_FEATURES; i += 8) {
        KWS_UNROLL for (int32_t j = 0; j < 8; j++) {
            sum += (int32_t)weights[i + j] * input->values[i + j];
        }
    }
#endif
    return sum;
}

#endif

#endif
