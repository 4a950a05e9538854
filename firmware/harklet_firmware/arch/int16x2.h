/*
 * Vectors of two 16-bit values, `first` and `second`. There is one implementation for Arm's SIMD instructions, and one
 * for other cores. Every pointer must be word-aligned.
 *
 *   int16x2_make(first, second)      the vector of these two values
 *   int16x2_load(x)                  the vector of x[0] and x[1]
 *   int16x2_store(x, first, second)  sets x[0] and x[1] to values that fit in 16 bits
 *   int16x2_dot(sum, a, b)           sum + a.first b.first + a.second b.second
 *   int16x2_dot_crossed(sum, a, b)   sum + a.first b.second + a.second b.first
 *   int16x2_blend(a, b)              the vector of a.first and b.second
 *   int16x2_add_first(sum, a)        sum + a.first, and int16x2_add_second likewise
 */
#ifndef KWS_INT16X2_H
#define KWS_INT16X2_H

#include <stdint.h>

#include "arch/compiler.h"
#include "hooks.h"

#if KWS_GNU_C
/* A word that may overlay values of any type. */
typedef uint32_t __attribute__((may_alias)) kws_alias_t;

/* Returns the 32 bits at the word-aligned `address`, whatever type is stored there. */
KWS_INLINE uint32_t load_word(const void *address)
{
    return *(const kws_alias_t *)address;
}
#endif

#if KWS_ARM_DSP

typedef uint32_t kws_int16x2_t;

/* Each defines the function `name` as one instruction. In `text`, %0 is the result, %1 is a, %2 is b and %3 is sum. */
#define KWS_DEFINE_INTRINSIC(name, text)                \
    KWS_INLINE uint32_t name(uint32_t a, uint32_t b)    \
    {                                                   \
        uint32_t result;                                \
        __asm__(text : "=r"(result) : "r"(a), "r"(b));  \
        return result;                                  \
    }

#define KWS_DEFINE_MAC_INTRINSIC(name, text)                        \
    KWS_INLINE int32_t name(int32_t sum, uint32_t a, uint32_t b)    \
    {                                                               \
        int32_t result;                                             \
        __asm__(text : "=r"(result) : "r"(a), "r"(b), "r"(sum));    \
        return result;                                              \
    }

KWS_DEFINE_MAC_INTRINSIC(int16x2_dot, "smlad %0, %1, %2, %3")
KWS_DEFINE_MAC_INTRINSIC(int16x2_dot_crossed, "smladx %0, %1, %2, %3")
KWS_DEFINE_INTRINSIC(int16x2_blend, "pkhbt %0, %1, %2")
KWS_DEFINE_INTRINSIC(pack_high_halves, "pkhtb %0, %2, %1, asr #16")
KWS_DEFINE_INTRINSIC(pack_low_halves, "pkhbt %0, %1, %2, lsl #16")

KWS_INLINE kws_int16x2_t int16x2_make(int32_t first, int32_t second)
{
    return ((uint32_t)first & 0xFFFFu) | ((uint32_t)second << 16);
}

KWS_INLINE kws_int16x2_t int16x2_load(const int16_t *x)
{
    return load_word(x);
}

KWS_INLINE void int16x2_store(int16_t *x, int32_t first, int32_t second)
{
    *(kws_alias_t *)(void *)x = pack_low_halves((uint32_t)first, (uint32_t)second);
}

/* Stores a.first and b.first at `firsts`, and a.second and b.second at `seconds`. It exists only with SIMD. */
KWS_INLINE void int16x2_deinterleave(int16_t *firsts, int16_t *seconds, kws_int16x2_t a, kws_int16x2_t b)
{
    *(kws_alias_t *)(void *)firsts = pack_low_halves(a, b);
    *(kws_alias_t *)(void *)seconds = pack_high_halves(a, b);
}

KWS_INLINE int32_t int16x2_add_first(int32_t sum, kws_int16x2_t a)
{
    return sum + (int16_t)a;
}

KWS_INLINE int32_t int16x2_add_second(int32_t sum, kws_int16x2_t a)
{
    return sum + ((int32_t)a >> 16);
}

#else

typedef struct {
    int32_t first;
    int32_t second;
} kws_int16x2_t;

KWS_INLINE kws_int16x2_t int16x2_make(int32_t first, int32_t second)
{
    return (kws_int16x2_t){first, second};
}

KWS_INLINE kws_int16x2_t int16x2_blend(kws_int16x2_t a, kws_int16x2_t b)
{
    return int16x2_make(a.first, b.second);
}

KWS_INLINE int32_t int16x2_dot(int32_t sum, kws_int16x2_t a, kws_int16x2_t b)
{
    return sum + (a.first * b.first) + (a.second * b.second);
}

KWS_INLINE_IF_OPTIMIZED int32_t int16x2_dot_crossed(int32_t sum, kws_int16x2_t a, kws_int16x2_t b)
{
    return int16x2_dot(sum, a, int16x2_make(b.second, b.first));
}

KWS_INLINE kws_int16x2_t int16x2_load(const int16_t *x)
{
    KWS_ASSERT(((uintptr_t)x % 4u) == 0u);
#if KWS_THUMB_1 /* Thumb-1 has no signed load with an immediate offset */
    const uint32_t word = load_word(x);
    return int16x2_make((int16_t)word, (int32_t)word >> 16);
#else
    return int16x2_make(x[0], x[1]);
#endif
}

KWS_INLINE void int16x2_store(int16_t *x, int32_t first, int32_t second)
{
    x[0] = (int16_t)first;
    KWS_BARRIER(x); /* prevents packing the two into one word, which is slower */
    x[1] = (int16_t)second;
}

KWS_INLINE int32_t int16x2_add_first(int32_t sum, kws_int16x2_t a)
{
    return sum + a.first;
}

KWS_INLINE int32_t int16x2_add_second(int32_t sum, kws_int16x2_t a)
{
    return sum + a.second;
}

#endif

/* Returns sum + x[0] + ... + x[count - 1]. `count` must be a small, even constant. */
KWS_INLINE int32_t int16x2_accumulate(int32_t sum, const int16_t *x, int32_t count)
{
    int32_t total = sum;
    KWS_UNROLL for (int32_t i = 0; i < count; i += 2) {
        total = int16x2_dot(total, int16x2_load(&x[i]), int16x2_make(1, 1));
    }
    return total;
}

/*
 * Returns the sum of the `count` values at `*x`, and advances `*x` past them. `count` must be a small, constant
 * multiple of 4. `*first_difference` is set to the first value minus the second.
 */
KWS_INLINE int32_t int16x2_sum_block(const int16_t **x, int32_t count, int32_t *first_difference)
{
#if KWS_THUMB && !KWS_ARM_DSP
    int32_t total = 0;
    KWS_UNROLL for (int32_t i = 0; i < count; i += 4) {
        register int32_t first __asm__("r2");
        register int32_t second __asm__("r3");
        __asm__("ldmia %2!, {r2, r3}" : "=&l"(first), "=&l"(second), "+l"(*x) : : "memory");
        if (i == 0) {
            *first_difference = (int16_t)first - (first >> 16);
        }
        total += (int16_t)first + (first >> 16) + (int16_t)second + (second >> 16);
        KWS_BARRIER(total);
    }
#else
    const int32_t total = int16x2_accumulate(0, *x, count);
    *first_difference = int16x2_dot(0, int16x2_load(*x), int16x2_make(1, -1));
    *x += count;
#endif
    return total;
}

#endif
