/* Complex arithmetic with 32-bit parts, on one FFT bin of two microphones. */
#ifndef KWS_BINS_H
#define KWS_BINS_H

#include <stdint.h>

#include "arch/complex16.h"
#include "arithmetic.h"

#define KWS_PHASE_STEPS 256u /* per cycle, in unit_circle_q14 */
#define KWS_COVARIANCE_BIT 28
#define KWS_MAX_BIN_POWER (1 << 26) /* the mel filter bank's input range */

typedef struct {
    int32_t re;
    int32_t im;
} kws_complex_t;

/* The covariance of two bins a and b, in units of 2^exponent. */
typedef struct {
    int32_t power;       /* (|a|^2 + |b|^2) / 2; its highest set bit is KWS_COVARIANCE_BIT */
    kws_complex_t cross; /* a conj(b) */
    int32_t exponent;
} kws_covariance_t;

/* Returns x / 2^shift, rounded to the nearest integer. `shift` must be at least 1. */
KWS_INLINE int32_t round_shift(int32_t x, int32_t shift)
{
    return (x + (1 << (shift - 1))) >> shift;
}

KWS_INLINE kws_complex_t complex_unpack(kws_complex16_t bin)
{
    return (kws_complex_t){complex16_re(bin), complex16_im(bin)};
}

/* Returns |a|^2. */
KWS_INLINE int32_t complex_sum_squares(kws_complex_t a)
{
    return (a.re * a.re) + (a.im * a.im);
}

KWS_INLINE kws_complex_t complex_multiply(kws_complex_t a, kws_complex_t b)
{
    return (kws_complex_t){(a.re * b.re) - (a.im * b.im), (a.re * b.im) + (a.im * b.re)};
}

/* Returns a conj(b). */
KWS_INLINE kws_complex_t complex_multiply_conjugate(kws_complex_t a, kws_complex_t b)
{
    return (kws_complex_t){(a.re * b.re) + (a.im * b.im), (a.im * b.re) - (a.re * b.im)};
}

/* Returns |bin|^2 >> shift, limited to KWS_MAX_BIN_POWER. */
KWS_INLINE uint32_t compute_bin_power(kws_complex_t bin, int32_t shift)
{
    return (uint32_t)min32(complex_sum_squares(bin) >> shift, KWS_MAX_BIN_POWER);
}

/* Returns the covariance of `a` and `b`, which are in units of 2^exponent and of magnitude up to 2^14. */
KWS_INLINE kws_covariance_t compute_covariance(kws_complex_t a, kws_complex_t b, int32_t exponent)
{
    const int32_t power = ((complex_sum_squares(a) + complex_sum_squares(b)) >> 1) + 1;
    const kws_complex_t cross = complex_multiply_conjugate(a, b);
    const int32_t shift = KWS_COVARIANCE_BIT - floor_log2((uint32_t)power);
    const int32_t scale = 1 << shift;
    kws_covariance_t covariance;
    covariance.power = power * scale;
    covariance.cross.re = cross.re * scale;
    covariance.cross.im = cross.im * scale;
    covariance.exponent = (2 * exponent) - shift;
    return covariance;
}

/*
 * Returns exp(-jwt) in Q14, where a wave from `direction` reaches the second microphone t before the first, and w is
 * the frequency of the FFT bin `bin_q1` / 2.
 */
KWS_INLINE kws_complex_t compute_delay_q14(int32_t direction, int32_t bin_q1)
{
    /* Q1 * Q20 = Q21, to Q8 cycles */
    const uint32_t phase_q8 = (uint32_t)round_shift(direction * bin_q1 * KWS_PHASE_SLOPE_Q20, 13);
    return (kws_complex_t){unit_circle_q14[phase_q8 % KWS_PHASE_STEPS],
                           unit_circle_q14[(phase_q8 + (KWS_PHASE_STEPS / 4u)) % KWS_PHASE_STEPS]};
}

#endif
