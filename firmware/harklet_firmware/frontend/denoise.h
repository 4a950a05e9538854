/* Noise suppression by spectral subtraction, on the log-mel bands. */
#ifndef KWS_DENOISE_H
#define KWS_DENOISE_H

#include <stdbool.h>
#include <stdint.h>

#include "arch/compiler.h"
#include "state.h"

#if KWS_SUPPRESS_NOISE
/**
 * Attenuates each band according to its SNR, and updates the noise estimate.
 * @param[in,out] front_end  the front end's state
 * @param[in,out] bands_q8   log2 of the powers of KWS_MELS bands
 */
KWS_INTERNAL void denoise_attenuate_bands(kws_front_end_t *front_end, int16_t *bands_q8);

/* Discards the noise estimate of `front_end`, so that the next frame initializes it. */
KWS_INLINE void denoise_reset_estimate(kws_front_end_t *front_end)
{
    front_end->has_noise_estimate = false;
}
#else
/* This engine has no noise suppression. */
KWS_INLINE void denoise_attenuate_bands(const kws_front_end_t *front_end, const int16_t *bands_q8)
{
    (void)front_end;
    (void)bands_q8;
}

KWS_INLINE void denoise_reset_estimate(const kws_front_end_t *front_end)
{
    (void)front_end;
}
#endif

#endif
