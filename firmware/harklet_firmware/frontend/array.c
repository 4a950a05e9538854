/* Two microphones: gain matching, the choice of usable channels, and control of the steering and the beamformer. */
#include "frontend/array.h"

#include "arch/vectors.h"
#include "frontend/beamformer.h"
#include "frontend/bins.h"
#include "frontend/steering.h"

/* The channels that a frame uses. Of identical channels it uses the first, at the gain of both. */
enum { KWS_BOTH_CHANNELS, KWS_IDENTICAL_CHANNELS, KWS_FIRST_CHANNEL, KWS_SECOND_CHANNEL };

/* No script refits these empirical constants. */
#define KWS_MIN_LEVEL_FRACTION_Q10 205 /* a channel 12 dB below the other is faulty */
#define KWS_BALANCE_FRAMES 64          /* the time constant of the gain matching */
#define KWS_IDENTICAL_SHIFT 6          /* channels are identical if their difference is 36 dB below their sum */
#define KWS_NOISE_FRAMES 256           /* the time constant of the noise statistics */

#define KWS_ONE_Q10 1024

/*
 * A frame is noise if the activity has lasted longer than any command, or if only a high noise floor keeps the
 * endpointer open. The noise statistics expire after a period of silence.
 */
KWS_INTERNAL void array_classify_frame(kws_front_end_t *front_end, const kws_endpointer_t *endpointer)
{
    kws_array_t *const array = &front_end->array;
    const bool is_speech = (endpointer->hangover > 0) && !endpointer->is_noise_only;
    const int32_t count = array->activity_count + (is_speech ? 1 : -2);
    array->activity_count = to_int16(clamp32(count, 0, 2 * KWS_NOISE_TIMEOUT_FRAMES));
    array->is_noise = endpointer->is_noise_only || (is_speech && (array->activity_count > KWS_NOISE_TIMEOUT_FRAMES));
    if ((endpointer->hangover == 0) && (array->activity_count == 0)) {
        array->are_statistics_valid = false;
    }
}

/* Returns |re| + |im| of `bin`. */
KWS_INLINE int32_t compute_l1_norm(kws_complex16_t bin)
{
    return abs32(complex16_re(bin)) + abs32(complex16_im(bin));
}

/* Returns bin * gain / 2^shift, rounded. */
KWS_INLINE kws_complex16_t scale_bin(kws_complex16_t bin, int32_t gain, int32_t shift)
{
    return complex16_make(round_shift(complex16_re(bin) * gain, shift), round_shift(complex16_im(bin) * gain, shift));
}

/*
 * Matches the gains of the two channels, since a mismatch would leak the speaker into their difference. Each channel is
 * weighted by the other's mean fraction of the level, and both are brought from their `exponents` to a common one.
 * Returns the channels to use, as one of the constants above.
 */
static KWS_NOINLINE int32_t balance_channels(kws_array_t *array, kws_channels_t *channels, const int32_t exponents[2])
{
    kws_complex16_t *const first = channels->first;
    kws_complex16_t *const second = channels->second;
    const int32_t exponent = max32(exponents[0], exponents[1]);
    int32_t levels[2] = {0, 0};
    for (int32_t bin = 1; bin < KWS_FFT_BINS; bin++) {
        levels[0] += compute_l1_norm(first[bin]);
        levels[1] += compute_l1_norm(second[KWS_LANE(bin)]);
    }
    const int32_t first_level = levels[0] >> (exponent - exponents[0]);
    const int32_t total = first_level + (levels[1] >> (exponent - exponents[1]));
    const int32_t fraction_q10 = round_shift((first_level * 512) / ((total >> 2) + 1), 1); /* Q9 / Q-2 = Q11 */
    if (fraction_q10 < KWS_MIN_LEVEL_FRACTION_Q10) {
        channels->exponent = exponents[1];
        return KWS_SECOND_CHANNEL;
    }
    if (fraction_q10 > (KWS_ONE_Q10 - KWS_MIN_LEVEL_FRACTION_Q10)) {
        channels->exponent = exponents[0];
        return KWS_FIRST_CHANNEL;
    }
    array->balance_frame_count = to_int16(min32(array->balance_frame_count + 1, KWS_BALANCE_FRAMES));
    array->level_fraction_q16 +=
        ((fraction_q10 * 64) - array->level_fraction_q16) >> floor_log2((uint32_t)array->balance_frame_count);
    const int32_t gain_q9 = round_shift(array->level_fraction_q16, 6); /* twice the fraction */
    int32_t difference = 0;
    for (int32_t bin = 1; bin < KWS_FFT_BINS; bin++) {
        first[bin] = scale_bin(first[bin], KWS_ONE_Q10 - gain_q9, 9 + exponent - exponents[0]);
        second[KWS_LANE(bin)] = scale_bin(second[KWS_LANE(bin)], gain_q9, 9 + exponent - exponents[1]);
        difference += compute_l1_norm(complex16_sub(first[bin], second[KWS_LANE(bin)]));
    }
    channels->exponent = exponent;
    channels->level_q8 = log2_q8((uint32_t)total) + (KWS_ONE_Q8 * exponent);
    return (difference > (total >> KWS_IDENTICAL_SHIFT)) ? KWS_BOTH_CHANNELS : KWS_IDENTICAL_CHANNELS;
}

/*
 * Computes one channel's FFT in `work`, and sets `*lane` to its complex bins, which occupy every second word there.
 * Returns the exponent of their unit.
 */
static int32_t transform_channel(const int16_t *frame, int32_t hop_sum, uint32_t work[KWS_WORKSPACE],
                                 kws_complex16_t **lane)
{
    const kws_spectrum_t spectrum = spectrum_transform_frame(frame, hop_sum, work);
    const int32_t exponent = spectrum.exponent >> 1;
    *lane = spectrum.bins;
    for (int32_t bin = 0; bin < KWS_FFT_BINS; bin++) {
        KWS_TRACE(bins, complex16_re((*lane)[KWS_LANE(bin)]));
        KWS_TRACE(bins, complex16_im((*lane)[KWS_LANE(bin)]));
    }
    KWS_TRACE(bins, exponent);
    return exponent;
}

/* The noise statistics are a mean of all noise frames at first, and later of about the last KWS_NOISE_FRAMES. */
static void update_steering(kws_array_t *array, const kws_channels_t *channels)
{
    if (!array->are_statistics_valid) {
        array->are_statistics_valid = true;
        array->noise_frame_count = 0;
        steering_reset_statistics(&array->steering);
        beamformer_reset_statistics(array);
    }
    int32_t noise_shift = KWS_NO_NOISE_UPDATE;
    if (array->is_noise) {
        /* At its limit the count cycles, since the covariance is updated at every KWS_COVARIANCE_STRIDE-th value. */
        const int32_t count = array->noise_frame_count + 1;
        array->noise_frame_count =
            to_int16((count == (KWS_NOISE_FRAMES + KWS_COVARIANCE_STRIDE)) ? KWS_NOISE_FRAMES : count);
        noise_shift = floor_log2((uint32_t)array->noise_frame_count);
    }
    steering_update_direction(&array->steering, channels, noise_shift);
}

KWS_INTERNAL KWS_NOINLINE kws_spectrum_t array_compute_powers(kws_front_end_t *front_end, const int16_t *frame,
                                                              int32_t hop_sum, uint32_t work[KWS_WORKSPACE])
{
    kws_array_t *const array = &front_end->array;
    kws_complex16_t first[KWS_FFT_BINS];
    kws_channels_t channels = {first, work, 0, 0};
    int32_t exponents[2];
    exponents[0] = transform_channel(frame, hop_sum, work, &channels.second);
    for (int32_t bin = 0; bin < KWS_FFT_BINS; bin++) {
        first[bin] = channels.second[KWS_LANE(bin)];
    }
    const int32_t second_hop_sum = vector_sum_values(&frame[(2 * KWS_FRAME) - KWS_HOP], KWS_HOP);
    exponents[1] = transform_channel(&frame[KWS_FRAME], second_hop_sum, work, &channels.second);
    const int32_t mode = balance_channels(array, &channels, exponents);
    if (mode == KWS_BOTH_CHANNELS) {
        update_steering(array, &channels);
    }
    /* Until there is noise to suppress, a beam would only distort the speech's spectrum. */
    if ((mode == KWS_BOTH_CHANNELS) && (array->noise_frame_count > 0)) {
        beamformer_update_gains(array, &channels);
        beamformer_combine_channels(array, &channels);
    } else {
        for (int32_t bin = 1; bin < KWS_FFT_BINS; bin++) {
            uint32_t *const output = &channels.second[KWS_LANE(bin)];
            *output = compute_bin_power(complex_unpack((mode == KWS_SECOND_CHANNEL) ? *output : first[bin]), 0);
        }
    }
    KWS_TRACE(steering, array->is_noise);
    KWS_TRACE(steering, mode);
    KWS_TRACE(steering, array->level_fraction_q16);
    KWS_TRACE(steering, channels.exponent);
    KWS_TRACE(steering, array->steering.direction);
    KWS_TRACE(steering, array->noise_frame_count);
    return (kws_spectrum_t){channels.second, 2 * channels.exponent};
}

/* A word may end slightly after the last analyzed frame, so the next entry is filled too. */
KWS_INTERNAL void array_log_direction(const kws_front_end_t *front_end, kws_reporter_t *reporter)
{
    const uint32_t index = reporter->position / KWS_DIRECTION_LOG_INTERVAL;
    const int8_t degrees = direction_degrees[KWS_DIRECTIONS_PER_SIDE + front_end->array.steering.direction];
    reporter->direction_log[index % KWS_DIRECTION_LOG_LENGTH] = degrees;
    reporter->direction_log[(index + 1u) % KWS_DIRECTION_LOG_LENGTH] = degrees;
}
