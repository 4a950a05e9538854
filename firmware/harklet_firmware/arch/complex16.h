/*
 * Complex numbers with two 16-bit parts in one 32-bit word, for the FFT. Nothing saturates: callers must keep each part
 * within 16 bits. There is one implementation for Arm's SIMD instructions, and one for other cores.
 *
 *   complex16_make(re, im)           re + j im
 *   complex16_re(a), complex16_im(a) the real and the imaginary part of a
 *   complex16_add(a, b)              a + b, and complex16_sub likewise
 *   complex16_add_j(a, b)            a + j b, and complex16_sub_j likewise
 *   complex16_rotate(a, w)           a w, for a twiddle factor w in Q15
 *   complex16_split_bins(z, m, w)    two bins of a real-input FFT, from the bin z of the complex FFT and its mirror m:
 *                                    E - T and E + T, with E = (z + conj m + 4 + 4j) / 8, T = (z - conj m) / 2 * w / 2
 *   complex16_split_powers(z, m, w)  the squared magnitudes of those two bins
 */
#ifndef KWS_COMPLEX16_H
#define KWS_COMPLEX16_H

#include <stdint.h>

#include "arch/int16x2.h"
#include "arithmetic.h"

typedef uint32_t kws_complex16_t;

/* The powers of the bins k and N/2 - k, and those bins themselves. N is KWS_FFT_SIZE. */
typedef struct {
    uint32_t low;
    uint32_t high;
} kws_bin_powers_t;

typedef struct {
    kws_int16x2_t low;
    kws_int16x2_t high;
} kws_bin_pair_t;

KWS_INLINE int32_t complex16_re(kws_complex16_t a)
{
    return (int16_t)a;
}

#if KWS_ARM_DSP

KWS_DEFINE_INTRINSIC(complex16_add, "sadd16 %0, %1, %2")
KWS_DEFINE_INTRINSIC(complex16_sub, "ssub16 %0, %1, %2")
KWS_DEFINE_INTRINSIC(complex16_add_j, "sasx %0, %1, %2")
KWS_DEFINE_INTRINSIC(complex16_sub_j, "ssax %0, %1, %2")
KWS_DEFINE_INTRINSIC(add_and_halve, "shadd16 %0, %1, %2")
KWS_DEFINE_INTRINSIC(subtract_and_halve, "shsub16 %0, %1, %2")
KWS_DEFINE_INTRINSIC(multiply_complex_re, "smusd %0, %1, %2")
KWS_DEFINE_INTRINSIC(multiply_complex_im, "smuadx %0, %1, %2")
KWS_DEFINE_INTRINSIC(multiply_add_dual, "smuad %0, %1, %2")
KWS_DEFINE_INTRINSIC(pack_q15, "pkhtb %0, %2, %1, asr #15")
KWS_DEFINE_INTRINSIC(pack_q16, "pkhtb %0, %2, %1, asr #16")

KWS_INLINE kws_complex16_t complex16_make(int32_t re, int32_t im)
{
    return pack_low_halves((uint32_t)re, (uint32_t)im);
}

KWS_INLINE kws_complex16_t complex16_from_int16x2(kws_int16x2_t a)
{
    return a;
}

KWS_INLINE int32_t complex16_im(kws_complex16_t a)
{
    return (int32_t)a >> 16;
}

KWS_INLINE kws_complex16_t complex16_rotate(kws_complex16_t a, kws_int16x2_t w)
{
    return pack_q15(multiply_complex_re(a, w), multiply_complex_im(a, w) << 1);
}

KWS_INLINE kws_bin_pair_t complex16_split_bins(kws_complex16_t z, kws_complex16_t mirror, kws_int16x2_t w)
{
    const kws_complex16_t sum = add_and_halve(z, mirror);
    const kws_complex16_t difference = subtract_and_halve(z, mirror);
    const kws_complex16_t odd = int16x2_blend(difference, sum);
    const kws_complex16_t even = add_and_halve(add_and_halve(int16x2_blend(sum, difference), int16x2_make(2, 2)), 0);
    const kws_complex16_t rotated = pack_q16(multiply_complex_re(odd, w), multiply_complex_im(odd, w));
    const kws_complex16_t low = complex16_sub(even, rotated);
    const kws_complex16_t high = complex16_add(even, rotated);
    return (kws_bin_pair_t){low, high};
}

KWS_INLINE uint32_t int16x2_sum_squares(kws_int16x2_t a)
{
    return multiply_add_dual(a, a);
}

#else

/* The word is re + 65536 im, so that one 32-bit addition adds both parts. */
KWS_INLINE kws_complex16_t complex16_make(int32_t re, int32_t im)
{
    KWS_ASSERT((re == to_int16(re)) && (im == to_int16(im)));
    return (uint32_t)re + ((uint32_t)im << 16);
}

KWS_INLINE kws_complex16_t complex16_from_int16x2(kws_int16x2_t a)
{
    return complex16_make(a.first, a.second);
}

KWS_INLINE int32_t complex16_im(kws_complex16_t a)
{
    return (int32_t)(a - (uint32_t)complex16_re(a)) >> 16;
}

KWS_INLINE kws_complex16_t complex16_multiply_j(kws_complex16_t a)
{
    return (a << 16) - (uint32_t)complex16_im(a);
}

KWS_INLINE kws_complex16_t complex16_add(kws_complex16_t a, kws_complex16_t b)
{
    KWS_ASSERT(complex16_make(complex16_re(a) + complex16_re(b), complex16_im(a) + complex16_im(b)) == (a + b));
    return a + b;
}

KWS_INLINE kws_complex16_t complex16_sub(kws_complex16_t a, kws_complex16_t b)
{
    KWS_ASSERT(complex16_make(complex16_re(a) - complex16_re(b), complex16_im(a) - complex16_im(b)) == (a - b));
    return a - b;
}

KWS_INLINE_IF_OPTIMIZED kws_complex16_t complex16_add_j(kws_complex16_t a, kws_complex16_t b)
{
    return complex16_add(a, complex16_multiply_j(b));
}

KWS_INLINE_IF_OPTIMIZED kws_complex16_t complex16_sub_j(kws_complex16_t a, kws_complex16_t b)
{
    return complex16_sub(a, complex16_multiply_j(b));
}

/* Returns the complex product of `a` and `w`, with 32 bits in each part. */
KWS_INLINE kws_int16x2_t int16x2_multiply_complex(kws_int16x2_t a, kws_int16x2_t w)
{
#if KWS_THUMB_1
    int32_t re;
    __asm__(KWS_UNIFIED "movs %0, %1; muls %0, %3; muls %1, %4; muls %4, %2; muls %2, %3; subs %0, %4; adds %1, %2"
            : "=&l"(re), "+l"(a.first), "+l"(a.second), "+l"(w.first), "+l"(w.second)
            :
            : "cc");
    return int16x2_make(re, a.first);
#else
    return int16x2_make((a.first * w.first) - (a.second * w.second), (a.first * w.second) + (a.second * w.first));
#endif
}

KWS_INLINE_IF_OPTIMIZED kws_complex16_t complex16_rotate(kws_complex16_t a, kws_int16x2_t w)
{
    const kws_int16x2_t product_q15 = int16x2_multiply_complex(int16x2_make(complex16_re(a), complex16_im(a)), w);
    return complex16_make(product_q15.first >> 15, product_q15.second >> 15);
}

KWS_INLINE uint32_t int16x2_sum_squares(kws_int16x2_t a)
{
    const int32_t power = (a.first * a.first) + (a.second * a.second);
    KWS_ASSERT(power <= (1 << 26));
    return (uint32_t)power;
}

KWS_INLINE kws_bin_pair_t complex16_split_bins(kws_complex16_t z, kws_complex16_t mirror, kws_int16x2_t w)
{
    const int32_t even_re = (complex16_re(z) + complex16_re(mirror) + 4) >> 3;
    const int32_t odd_re = (complex16_re(z) - complex16_re(mirror)) >> 1;
    const int32_t even_im = (complex16_im(z) - complex16_im(mirror) + 4) >> 3;
    const int32_t odd_im = (complex16_im(z) + complex16_im(mirror)) >> 1;
    const kws_int16x2_t product = int16x2_multiply_complex(int16x2_make(odd_re, odd_im), w);
    const int32_t re = product.first >> 16;
    const int32_t im = product.second >> 16;
    return (kws_bin_pair_t){int16x2_make(even_re - re, even_im - im), int16x2_make(even_re + re, even_im + im)};
}

#endif

KWS_INLINE kws_bin_powers_t complex16_split_powers(kws_complex16_t z, kws_complex16_t mirror, kws_int16x2_t w)
{
    const kws_bin_pair_t bins = complex16_split_bins(z, mirror, w);
    return (kws_bin_powers_t){int16x2_sum_squares(bins.low), int16x2_sum_squares(bins.high)};
}

#endif
