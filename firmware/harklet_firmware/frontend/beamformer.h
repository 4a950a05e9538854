/* A beamformer for two microphones: delay and sum, or minimum variance distortionless response (MVDR). */
#ifndef KWS_BEAMFORMER_H
#define KWS_BEAMFORMER_H

#include <stdint.h>

#include "frontend/bins.h"
#include "frontend/steering.h"
#include "state.h"

#define KWS_COVARIANCE_STRIDE 4 /* noise frames per update of the covariance */

#if KWS_MVDR
/**
 * Clears the noise covariances and the sidelobe cancellers.
 * @param[in,out] array  the array's state
 */
KWS_INTERNAL void beamformer_reset_statistics(kws_array_t *array);

/**
 * Updates the noise covariances when that is due, and recomputes the gains if they or the direction have changed.
 * @param[in,out] array     the array's state
 * @param[in]     channels  the frame's gain-matched bins
 */
KWS_INTERNAL void beamformer_update_gains(kws_array_t *array, const kws_channels_t *channels);
#else
/* Delay and sum has no statistics. */
KWS_INLINE void beamformer_reset_statistics(const kws_array_t *array)
{
    (void)array;
}

KWS_INLINE void beamformer_update_gains(const kws_array_t *array, const kws_channels_t *channels)
{
    (void)array;
    (void)channels;
}
#endif

/**
 * Forms a beam in the direction that the steering chose. On a noise frame, MVDR also adapts its cancellers.
 * @param[in,out] array     the array's state
 * @param[in,out] channels  the gain-matched bins. The beam's powers, in units of 2^(2 exponent), replace `second`
 */
KWS_INTERNAL void beamformer_combine_channels(kws_array_t *array, const kws_channels_t *channels);

#endif
