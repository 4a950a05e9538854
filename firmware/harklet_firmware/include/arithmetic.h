/* Scalar fixed-point arithmetic. A name that ends in _qN has N fractional bits. Every right shift rounds down. */
#ifndef KWS_ARITHMETIC_H
#define KWS_ARITHMETIC_H

#include <stdint.h>

#include "arch/compiler.h"
#include "config.h"
#include "hooks.h"
#include "tables.h"

#define KWS_ONE_Q8 256

KWS_INLINE int32_t min32(int32_t a, int32_t b)
{
    return (a < b) ? a : b;
}

KWS_INLINE int32_t max32(int32_t a, int32_t b)
{
    return (a > b) ? a : b;
}

/* Returns `x` limited to the range from `low` to `high`, inclusive. */
KWS_INLINE int32_t clamp32(int32_t x, int32_t low, int32_t high)
{
    return max32(low, min32(x, high));
}

KWS_INLINE int32_t abs32(int32_t x)
{
#if KWS_THUMB && !KWS_THUMB_1 /* two instructions, where compilers emit three */
    int32_t result;
    __asm__("eor %0, %1, %1, asr #31; sub %0, %0, %1, asr #31" : "=&r"(result) : "r"(x));
    return result;
#else
    return (x < 0) ? -x : x;
#endif
}

/* Returns `x`, which must fit in 16 bits. It does not saturate. */
KWS_INLINE int16_t to_int16(int32_t x)
{
    KWS_ASSERT((x >= INT16_MIN) && (x <= INT16_MAX));
    return (int16_t)x;
}

/* Returns the index of the highest set bit of `x`, which must not be 0. */
KWS_INLINE int32_t floor_log2(uint32_t x)
{
    KWS_ASSERT(x != 0u);
#if KWS_HAS_CLZ
    return 31 - __builtin_clz(x);
#else
    uint32_t remainder = x;
    int32_t bit = 0;
    KWS_UNROLL for (int32_t shift = 16; shift > 1; shift >>= 1) {
        if ((remainder >> shift) != 0u) {
            remainder >>= shift;
            bit += shift;
        }
    }
    return bit + (int32_t)(remainder >> 1);
#endif
}

/* Returns log2(x) in Q8, with the fraction looked up from the six bits below the highest. Returns 0 for an `x` of 0. */
KWS_INLINE int32_t log2_q8(uint32_t x)
{
    if (x == 0u) {
        return 0;
    }
    const int32_t bit = floor_log2(x);
    return (bit * KWS_ONE_Q8) + log2_fractions_q8[((x << (31 - bit)) >> 25) & 63u];
}

/*
 * Returns `total` / KWS_FRAME with an error of at most 1, for a quotient of magnitude up to 2^20. It uses only 32-bit
 * multiplications, since a Cortex-M0 has neither a division nor a long multiplication.
 */
KWS_INLINE_IF_OPTIMIZED int32_t divide_by_frame_length(int32_t total)
{
    const int32_t reciprocal_q22 = (1 << 22) / KWS_FRAME;
    const int32_t estimate = ((total >> 14) * reciprocal_q22) >> 8; /* Q-14 * Q22 = Q8 */
    const int32_t remainder = total - (estimate * KWS_FRAME);
    return estimate + (((remainder * reciprocal_q22) + (1 << 21)) >> 22);
}

/*
 * Returns the next value of a lower-envelope tracker: `floor` moves a quarter of the distance to `level`, but rises by
 * at most `max_rise`. All three have the same Q format.
 */
KWS_INLINE int16_t track_noise_floor(int32_t floor, int32_t level, int32_t max_rise)
{
    return to_int16(floor + min32((level - floor) >> 2, max_rise));
}

/*
 * Returns (sum + bias) >> shift for one row of a quantized matrix, whose `constant` is 32 * bias + shift. The bias
 * includes the rounding term.
 */
KWS_INLINE int32_t requantize_row(uint32_t sum, int32_t constant)
{
    return ((int32_t)sum + (constant >> 5)) >> (constant & 31);
}

#endif
