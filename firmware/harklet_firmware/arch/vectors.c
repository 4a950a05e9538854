/* Sums and copies of arrays of 16-bit values. */
#include "arch/vectors.h"

#include <stdbool.h>

#include "arch/int16x2.h"

KWS_INTERNAL KWS_NOINLINE int32_t vector_sum_values(const int16_t *x, int32_t count)
{
    const int16_t *const end = &x[count];
    int32_t sum = 0;
    do {
        sum = int16x2_accumulate(sum, x, 8);
        x += 8;
        KWS_BARRIER(x);
    } while (x != end);
    return sum;
}

#if KWS_GNU_C
/* Copies eight values, and advances both pointers past them. Both must be word-aligned. */
KWS_INLINE void copy_eight_values(int16_t **destination, const int16_t **source)
{
#if KWS_THUMB
    __asm__ volatile("ldmia %1!, {r3-r6}; stmia %0!, {r3-r6}"
                     : "+l"(*destination), "+l"(*source)
                     :
                     : "r3", "r4", "r5", "r6", "memory");
#else
    KWS_UNROLL for (int32_t i = 0; i < 8; i += 2) {
        *(kws_alias_t *)(void *)&(*destination)[i] = load_word(&(*source)[i]);
    }
    *destination += 8;
    *source += 8;
#endif
}

#endif
KWS_INTERNAL KWS_NOINLINE void vector_copy_values(int16_t *destination, const int16_t *source, size_t count)
{
    const int16_t *const end = &source[count];
#if KWS_GNU_C
    if ((((uintptr_t)destination | (uintptr_t)source) % 4u) == 0u) {
#if KWS_THUMB
        for (size_t blocks = count / 32u; blocks > 0u; blocks--) {
            KWS_UNROLL for (int32_t i = 0; i < 4; i++) {
                copy_eight_values(&destination, &source);
            }
        }
#endif
        while ((end - source) >= 8) {
            copy_eight_values(&destination, &source);
        }
    }
#endif
    while (source != end) {
        *destination = *source;
        destination++;
        source++;
        KWS_BARRIER(source);
    }
}

#if KWS_STEREO
#define KWS_DEINTERLEAVE_BLOCK 16u /* pairs per loop iteration */

KWS_INTERNAL KWS_NOINLINE void vector_deinterleave_pairs(int16_t *first, int16_t *second, const int16_t *source,
                                                         size_t count)
{
#if KWS_ARM_DSP
    const bool is_aligned = (((uintptr_t)first | (uintptr_t)second | (uintptr_t)source) % 4u) == 0u;
#endif
    for (size_t blocks = count / KWS_DEINTERLEAVE_BLOCK; blocks > 0u; blocks--) {
#if KWS_ARM_DSP
        if (is_aligned) {
            KWS_UNROLL for (size_t n = 0; n < KWS_DEINTERLEAVE_BLOCK; n += 2u) {
                const int16_t *const pairs = &source[2u * n];
                int16x2_deinterleave(&first[n], &second[n], int16x2_load(pairs), int16x2_load(&pairs[2]));
            }
        } else
#endif
        {
            KWS_UNROLL for (size_t n = 0; n < KWS_DEINTERLEAVE_BLOCK; n++) {
                first[n] = source[2u * n];
                second[n] = source[(2u * n) + 1u];
            }
        }
        first += KWS_DEINTERLEAVE_BLOCK;
        second += KWS_DEINTERLEAVE_BLOCK;
        source += 2u * KWS_DEINTERLEAVE_BLOCK;
        KWS_BARRIER(first);
        KWS_BARRIER(second);
        KWS_BARRIER(source);
    }
    for (size_t n = 0; n < (count % KWS_DEINTERLEAVE_BLOCK); n++) {
        first[n] = source[2u * n];
        second[n] = source[(2u * n) + 1u];
    }
}
#endif
