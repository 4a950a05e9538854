/* Spectral subtraction in the log domain. The noise estimate of a band is its lower envelope. */
#include "frontend/denoise.h"

#include "arithmetic.h"

/* band -= attenuation[band - noise], where the table's index is Q4 and its values are Q6. */
KWS_INTERNAL KWS_NOINLINE void denoise_attenuate_bands(kws_front_end_t *front_end, int16_t *bands_q8)
{
    const int32_t max_snr_q4 = (int32_t)sizeof noise_attenuations_q6 - 1;
    for (int32_t band = 0; band < KWS_MELS; band++) {
        const int32_t level_q8 = bands_q8[band];
        const int32_t noise_q8 =
            front_end->has_noise_estimate ? front_end->noise_q8[band] : (level_q8 - KWS_NOISE_START_Q8);
        const int32_t snr_q4 = clamp32((level_q8 - noise_q8) >> 4, 0, max_snr_q4);
        bands_q8[band] = to_int16(level_q8 - (noise_attenuations_q6[snr_q4] * 4));
        front_end->noise_q8[band] = track_noise_floor(noise_q8, level_q8, KWS_NOISE_RISE_Q8);
    }
    front_end->has_noise_estimate = true;
    KWS_TRACE_ARRAY(denoised, bands_q8, KWS_MELS, 1);
}
