/* Cepstral mean and variance normalization (CMVN) over a whole speech segment, which is buffered until it ends. */
#ifndef KWS_CMVN_H
#define KWS_CMVN_H

#include <stdint.h>

#include "arch/compiler.h"
#include "config.h"

/* The steps (outputs of the encoder) from `first` up to, but not including, `end`. */
typedef struct {
    int32_t first;
    int32_t end;
} kws_span_t;

/**
 * Trims both ends of a segment where c0 is more than KWS_TRIM_RANGE_Q5 below its peak, and normalizes the rest.
 * @param[in,out] features    a vector for each step, which starts with c0. With KWS_NORMALIZE_VARIANCE the results are
 *                            Q8, and otherwise they keep their scale
 * @param[in]     step_count  at least 1
 * @return the steps that were kept
 */
KWS_INTERNAL kws_span_t cmvn_normalize_segment(int16_t (*features)[KWS_FEATURES], int32_t step_count);

#endif
