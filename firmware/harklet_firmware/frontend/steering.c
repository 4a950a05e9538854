/*
 * Direction of arrival by generalized cross-correlation with phase transform (GCC-PHAT).
 * A direction is the sine of the angle from straight ahead, as an integer of magnitude up to KWS_DIRECTIONS_PER_SIDE.
 */
#include "frontend/steering.h"

#include "frontend/bins.h"
#include "frontend/spectrum.h"

#define KWS_BINS_PER_GROUP 4  /* adjacent bins that use one delay factor */
#define KWS_LEVEL_BIAS_Q1 160 /* keeps a bin's level within a byte */
#define KWS_PHAT_SHIFT 20     /* brings a normalized power to about 1 in Q8 */

/* No script refits these empirical constants. */
#define KWS_BIN_ONSET_Q1 4 /* a rise of about 5 dB */
#define KWS_RECENT_SHIFT 5 /* a mean over about 32 frames */
#define KWS_MAX_FRAME_WEIGHT 8
#define KWS_NOISE_DISTANCE 5   /* directions that are fewer steps from the noise's are penalized */
#define KWS_HYSTERESIS_SHIFT 4 /* the current direction gets a bonus of 1/16 of the noise's peak */

KWS_INTERNAL void steering_reset_statistics(kws_steering_t *steering)
{
    steering->has_noise_estimate = false;
    for (int32_t i = 0; i < KWS_DIRECTION_COUNT; i++) {
        steering->recent_q14[i] = 0;
        steering->noise_q14[i] = 0;
    }
}

/*
 * correlations[direction] += the sum of Re(cross / power * conj delay) over every second bin. Only bins whose level has
 * just risen are included, since the direct path dominates the reverberation there. Q8 * Q14 = Q22.
 */
static KWS_NOINLINE void correlate_channels(kws_steering_t *steering, const kws_channels_t *channels,
                                            int32_t *correlations_q8)
{
    for (int32_t group = 0; group < KWS_FFT_BINS; group += KWS_BINS_PER_GROUP) {
        kws_complex_t cross_q8 = {0, 0};
        for (int32_t bin = group; bin < (group + KWS_BINS_PER_GROUP); bin += 2) {
            const kws_covariance_t covariance =
                compute_covariance(complex_unpack(channels->first[bin]),
                                   complex_unpack(channels->second[KWS_LANE(bin)]), channels->exponent);
            const int32_t level_q1 =
                (2 * covariance.exponent) + (covariance.power >> (KWS_COVARIANCE_BIT - 1)) + KWS_LEVEL_BIAS_Q1;
            KWS_ASSERT((level_q1 >= 0) && (level_q1 <= UINT8_MAX));
            if (level_q1 >= (steering->levels_q1[bin >> 1] + KWS_BIN_ONSET_Q1)) {
                cross_q8.re += covariance.cross.re >> KWS_PHAT_SHIFT;
                cross_q8.im += covariance.cross.im >> KWS_PHAT_SHIFT;
            }
            steering->levels_q1[bin >> 1] = (uint8_t)level_q1;
        }
        const int32_t last = ((cross_q8.re == 0) && (cross_q8.im == 0)) ? -1 : KWS_DIRECTIONS_PER_SIDE;
        for (int32_t direction = 0; direction <= last; direction++) {
            const kws_complex_t delay_q14 = compute_delay_q14(direction, (2 * group) + KWS_BINS_PER_GROUP - 2);
            const int32_t even_q22 = cross_q8.re * delay_q14.re;
            const int32_t odd_q22 = cross_q8.im * delay_q14.im;
            correlations_q8[KWS_DIRECTIONS_PER_SIDE + direction] += (even_q22 + odd_q22) >> 14;
            if (direction > 0) {
                correlations_q8[KWS_DIRECTIONS_PER_SIDE - direction] += (even_q22 - odd_q22) >> 14;
            }
        }
    }
}

/*
 * Chooses the direction in which the recent correlation exceeds the noise's by the most. Directions near the noise's
 * peak are penalized, since a beam there would pass all the noise. The current direction gets a bonus, since a change
 * disturbs the sidelobe canceller. A frame's weight grows by 1 for each 3 dB above the noise level.
 */
KWS_INTERNAL KWS_NOINLINE void steering_update_direction(kws_steering_t *steering, const kws_channels_t *channels,
                                                         int32_t noise_shift)
{
    int32_t correlations_q8[KWS_DIRECTION_COUNT] = {0};
    correlate_channels(steering, channels, correlations_q8);
    if (noise_shift != KWS_NO_NOISE_UPDATE) {
        steering->has_noise_estimate = true;
        steering->noise_level_q16 += ((channels->level_q8 * KWS_ONE_Q8) - steering->noise_level_q16) >> noise_shift;
    }
    const int32_t snr_q1 = (channels->level_q8 - (steering->noise_level_q16 >> 8)) >> 7;
    const int32_t weight_q6 = 64 * (steering->has_noise_estimate ? clamp32(1 + snr_q1, 1, KWS_MAX_FRAME_WEIGHT) : 1);
    int32_t noise_index = 0;
    for (int32_t i = 0; i < KWS_DIRECTION_COUNT; i++) {
        const int32_t correlation_q14 = correlations_q8[i] * weight_q6;
        steering->recent_q14[i] += (correlation_q14 - steering->recent_q14[i]) >> KWS_RECENT_SHIFT;
        if (noise_shift != KWS_NO_NOISE_UPDATE) {
            steering->noise_q14[i] += (correlation_q14 - steering->noise_q14[i]) >> noise_shift;
        }
        if (steering->noise_q14[i] > steering->noise_q14[noise_index]) {
            noise_index = i;
        }
    }
    const int32_t noise_peak_q14 = max32(steering->noise_q14[noise_index], 0);
    const int32_t current_index = KWS_DIRECTIONS_PER_SIDE + steering->direction;
    int32_t best_q14 = -INT32_MAX;
    for (int32_t i = 0; i < KWS_DIRECTION_COUNT; i++) {
        const int32_t penalty_q14 = (abs32(i - noise_index) < KWS_NOISE_DISTANCE) ? noise_peak_q14 : 0;
        const int32_t bonus_q14 = (i == current_index) ? (1 + (noise_peak_q14 >> KWS_HYSTERESIS_SHIFT)) : 0;
        const int32_t score_q14 = steering->recent_q14[i] - steering->noise_q14[i] - penalty_q14 + bonus_q14;
        if (score_q14 > best_q14) {
            best_q14 = score_q14;
            steering->direction = (int8_t)(i - KWS_DIRECTIONS_PER_SIDE);
        }
    }
}
