/* Sums and copies of arrays of 16-bit values. */
#ifndef KWS_VECTORS_H
#define KWS_VECTORS_H

#include <stddef.h>
#include <stdint.h>

#include "arch/compiler.h"
#include "config.h"

/**
 * Sums an array.
 * @param[in] x      the values; word-aligned
 * @param[in] count  a positive multiple of 8
 * @return x[0] + ... + x[count - 1]
 */
KWS_INTERNAL int32_t vector_sum_values(const int16_t *x, int32_t count);

/**
 * Copies an array in ascending order. It is fastest if both pointers are word-aligned.
 * @param[out] destination  may overlap `source` if its address is lower
 * @param[in]  source       the values
 * @param[in]  count        the number of values
 */
KWS_INTERNAL void vector_copy_values(int16_t *destination, const int16_t *source, size_t count);

#if KWS_STEREO
/**
 * Deinterleaves two channels.
 * @param[out] first   source[0], source[2], ...
 * @param[out] second  source[1], source[3], ...
 * @param[in]  source  2 * `count` values
 * @param[in]  count   the number of pairs
 */
KWS_INTERNAL void vector_deinterleave_pairs(int16_t *first, int16_t *second, const int16_t *source, size_t count);
#endif

#endif
