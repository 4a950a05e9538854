/*
 * Estimates the speaker's direction of arrival. A direction is the sine of the angle from straight ahead, in integer
 * steps from -KWS_DIRECTIONS_PER_SIDE to KWS_DIRECTIONS_PER_SIDE.
 */
#ifndef KWS_STEERING_H
#define KWS_STEERING_H

#include <stdint.h>

#include "arch/complex16.h"
#include "state.h"

#define KWS_NO_NOISE_UPDATE (-1)

/* The FFT bins of both microphones for one frame, with matched gains. Each has a magnitude up to 2^14. */
typedef struct {
    kws_complex16_t *first;
    kws_complex16_t *second; /* every second word of the FFT's workspace: index it with KWS_LANE */
    int32_t exponent;        /* the bins are in units of 2^exponent */
    int32_t level_q8;        /* log2 of the sum of their magnitudes */
} kws_channels_t;

/**
 * Clears the mean cross-correlations and the noise estimate. The direction is kept.
 * @param[in,out] steering  the estimator's state
 */
KWS_INTERNAL void steering_reset_statistics(kws_steering_t *steering);

/**
 * Processes one frame, and updates `steering->direction`.
 * @param[in,out] steering     the estimator's state
 * @param[in]     channels     the frame's bins
 * @param[in]     noise_shift  a noise frame has a weight of 2^-noise_shift in the noise statistics. Pass
 *                             KWS_NO_NOISE_UPDATE for any other frame
 */
KWS_INTERNAL void steering_update_direction(kws_steering_t *steering, const kws_channels_t *channels,
                                            int32_t noise_shift);

#endif
