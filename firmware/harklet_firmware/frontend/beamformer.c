/*
 * Delay-and-sum beamforming and, with KWS_MVDR, an MVDR null and an adaptive sidelobe canceller.
 * The second channel's bins occupy every second word of the FFT's workspace, so KWS_LANE doubles their index.
 */
#include "frontend/beamformer.h"

#include "frontend/spectrum.h"

#if KWS_MVDR
#define KWS_NOISE_POWER_BIT 13     /* the highest set bit of a stored noise power */
#define KWS_EMPTY_EXPONENT (-1000) /* of a cleared covariance, so that the first noise frame replaces it */
#define KWS_DIFFERENCE_BITS 13     /* of the canceller's inputs, without the sign */
#define KWS_OUTPUT_BITS 14         /* of the beam, without the sign */

/* No script refits these empirical constants. */
#define KWS_LOADING_SHIFT 9 /* diagonal loading: uncorrelated microphone noise at -27 dB */
#define KWS_MAX_NULL_GAIN_Q10 16384
#define KWS_NLMS_STEP_SHIFT 3   /* the canceller's step size is 1/8 */
#define KWS_NLMS_MIN_ENERGY 512 /* its regularization, well above the FFT's rounding noise */

KWS_INTERNAL void beamformer_reset_statistics(kws_array_t *array)
{
    kws_beamformer_t *const beamformer = &array->beamformer;
    for (int32_t bin = 1; bin < KWS_FFT_BINS; bin++) {
        beamformer->bins[bin] = (kws_noise_bin_t){.exponent = KWS_EMPTY_EXPONENT};
    }
    for (int32_t bin = 1; bin < (KWS_FFT_BINS / 2); bin++) {
        beamformer->cancellers[bin] = (kws_canceller_t){.taps_q11 = {{0}}};
    }
    beamformer->direction = KWS_DIRECTION_COUNT; /* out of range, so that the gains are recomputed */
}

/* Returns 2^(15 + bit) / x, where `bit` is the highest set bit of `x`. It reads only the six bits below that. */
KWS_INLINE int32_t look_up_reciprocal_q15(int32_t x, int32_t bit)
{
    return reciprocals_q15[(((uint32_t)x << (31 - bit)) >> 25) & 63u];
}

/* noise += (frame - noise) / 2^shift, in block floating point with one exponent for the three values. */
KWS_INLINE void update_covariance(kws_noise_bin_t *noise, kws_covariance_t frame, int32_t shift)
{
    const int32_t extra_bits = KWS_COVARIANCE_BIT - KWS_NOISE_POWER_BIT;
    const int32_t decay = (1 << extra_bits) - (1 << (extra_bits - shift));
    const int32_t exponent = max32(noise->exponent - extra_bits, frame.exponent - shift);
    const int32_t old_shift = min32(exponent - noise->exponent + extra_bits, 31);
    const int32_t new_shift = min32(exponent - frame.exponent + shift, 31);
    const int32_t power = ((noise->power * decay) >> old_shift) + (frame.power >> new_shift);
    const int32_t re = ((noise->cross[0] * decay) >> old_shift) + (frame.cross.re >> new_shift);
    const int32_t im = ((noise->cross[1] * decay) >> old_shift) + (frame.cross.im >> new_shift);
    const int32_t excess_bits = floor_log2((uint32_t)power) - KWS_NOISE_POWER_BIT;
    noise->power = to_int16(round_shift(power, excess_bits));
    noise->cross[0] = to_int16(round_shift(re, excess_bits));
    noise->cross[1] = to_int16(round_shift(im, excess_bits));
    noise->exponent = to_int16(exponent + excess_bits);
}

/*
 * For two microphones, MVDR is sum + j g difference. This returns g = Im c / (power - Re c), where c is the noise's
 * cross power after compensating the speaker's delay. Q13 * Q14 = Q27, to Q17, and Q17 / Q17 to Q10.
 */
KWS_INLINE int32_t compute_null_gain_q10(const kws_noise_bin_t *noise, kws_complex_t delay_q14)
{
    const kws_complex_t cross = {noise->cross[0], noise->cross[1]};
    const kws_complex_t cross_q27 = complex_multiply_conjugate(cross, delay_q14);
    const int32_t power_q17 = noise->power * 16;
    const int32_t divisor_q17 = max32(power_q17 - (cross_q27.re >> 10), 0) + (power_q17 >> KWS_LOADING_SHIFT);
    const int32_t bit = floor_log2((uint32_t)divisor_q17);
    const int32_t gain_q10 = ((cross_q27.im >> 13) * look_up_reciprocal_q15(divisor_q17, bit)) >> (bit + 2);
    return clamp32(gain_q10, -KWS_MAX_NULL_GAIN_Q10, KWS_MAX_NULL_GAIN_Q10);
}

/* Returns `x` saturated to `bits` bits plus a sign, which is one instruction on some cores. */
KWS_INLINE int32_t saturate_bits(int32_t x, int32_t bits)
{
    return clamp32(x, -(1 << bits), (1 << bits) - 1);
}

/*
 * The Griffiths-Jim sidelobe canceller of one bin. The noise's reverberation is longer than a frame, so its residue in
 * the `beam` is predicted from the recent channel differences, which contain no speech from the beam's direction.
 * Returns the beam minus that prediction. If `is_noise`, a normalized LMS step updates the filter:
 * taps += step output conj(difference) / energy. The history is converted to this frame's unit as
 * (x * rescale[0]) >> rescale[1].
 */
KWS_INLINE kws_complex_t cancel_sidelobes(kws_canceller_t *bin, kws_complex_t beam, kws_complex_t difference,
                                          const int32_t rescale[2], bool is_noise)
{
    kws_complex_t inputs[KWS_CANCELLER_TAPS];
    kws_complex_t prediction_q11 = {0, 0};
    inputs[0] = difference;
    KWS_UNROLL for (int32_t tap = 1; tap < KWS_CANCELLER_TAPS; tap++) {
        inputs[tap].re = (bin->history[tap - 1][0] * rescale[0]) >> rescale[1];
        inputs[tap].im = (bin->history[tap - 1][1] * rescale[0]) >> rescale[1];
    }
    int32_t energy = KWS_NLMS_MIN_ENERGY;
    KWS_UNROLL for (int32_t tap = 0; tap < KWS_CANCELLER_TAPS; tap++) {
        inputs[tap].re = saturate_bits(inputs[tap].re, KWS_DIFFERENCE_BITS);
        inputs[tap].im = saturate_bits(inputs[tap].im, KWS_DIFFERENCE_BITS);
        const kws_complex_t tap_q11 = {bin->taps_q11[tap][0], bin->taps_q11[tap][1]};
        const kws_complex_t product_q11 = complex_multiply(inputs[tap], tap_q11);
        prediction_q11.re += product_q11.re;
        prediction_q11.im += product_q11.im;
        energy += complex_sum_squares(inputs[tap]);
        if (tap < (KWS_CANCELLER_TAPS - 1)) {
            bin->history[tap][0] = to_int16(inputs[tap].re);
            bin->history[tap][1] = to_int16(inputs[tap].im);
        }
    }
    const kws_complex_t output = {saturate_bits(beam.re - round_shift(prediction_q11.re, 11), KWS_OUTPUT_BITS),
                                  saturate_bits(beam.im - round_shift(prediction_q11.im, 11), KWS_OUTPUT_BITS)};
    if (is_noise) {
        energy += complex_sum_squares(output) >> KWS_NLMS_STEP_SHIFT; /* a large output may be speech: adapt less */
        const int32_t bit = floor_log2((uint32_t)energy);
        const int32_t scale_q15 = look_up_reciprocal_q15(energy, bit);
        const kws_complex_t error = {round_shift(output.re * scale_q15, 15), round_shift(output.im * scale_q15, 15)};
        const int32_t shift = bit + KWS_NLMS_STEP_SHIFT - 11;
        KWS_UNROLL for (int32_t tap = 0; tap < KWS_CANCELLER_TAPS; tap++) {
            const kws_complex_t step = complex_multiply_conjugate(error, inputs[tap]);
            bin->taps_q11[tap][0] = to_int16(saturate_bits(bin->taps_q11[tap][0] + round_shift(step.re, shift), 15));
            bin->taps_q11[tap][1] = to_int16(saturate_bits(bin->taps_q11[tap][1] + round_shift(step.im, shift), 15));
        }
    }
    return output;
}

KWS_INTERNAL KWS_NOINLINE void beamformer_update_gains(kws_array_t *array, const kws_channels_t *channels)
{
    kws_beamformer_t *const beamformer = &array->beamformer;
    const uint32_t noise_index = (uint32_t)array->noise_frame_count - 1u;
    const bool is_update_due = array->is_noise && ((noise_index % (uint32_t)KWS_COVARIANCE_STRIDE) == 0u);
    if (is_update_due) {
        const int32_t shift = floor_log2((noise_index / (uint32_t)KWS_COVARIANCE_STRIDE) + 1u);
        for (int32_t bin = 1; bin < KWS_FFT_BINS; bin++) {
            const kws_complex_t first = complex_unpack(channels->first[bin]);
            const kws_complex_t second = complex_unpack(channels->second[KWS_LANE(bin)]);
            update_covariance(&beamformer->bins[bin], compute_covariance(first, second, channels->exponent), shift);
        }
    }
    if (is_update_due || (beamformer->direction != array->steering.direction)) {
        beamformer->direction = array->steering.direction;
        for (int32_t bin = 1; bin < KWS_FFT_BINS; bin++) {
            kws_noise_bin_t *const noise = &beamformer->bins[bin];
            noise->gain_q10 = to_int16(compute_null_gain_q10(noise, compute_delay_q14(beamformer->direction, 2 * bin)));
        }
    }
}

#endif
/* The second channel is delayed so that the speaker adds in the sum and cancels in the difference. The beam is Q1. */
KWS_INTERNAL KWS_NOINLINE void beamformer_combine_channels(kws_array_t *array, const kws_channels_t *channels)
{
#if KWS_MVDR
    kws_beamformer_t *const beamformer = &array->beamformer;
    const int32_t exponent_drop = clamp32(beamformer->exponent - channels->exponent, -15, 15);
    const int32_t rescale[2] = {1 << max32(exponent_drop, 0), max32(-exponent_drop, 0)};
    beamformer->exponent = to_int16(channels->exponent);
#endif
    for (int32_t bin = 1; bin < KWS_FFT_BINS; bin++) {
        const kws_complex_t first = complex_unpack(channels->first[bin]);
        const kws_complex_t second = complex_unpack(channels->second[KWS_LANE(bin)]);
        const kws_complex_t delayed_q14 =
            complex_multiply(second, compute_delay_q14(array->steering.direction, 2 * bin));
        const kws_complex_t delayed = {round_shift(delayed_q14.re, 14), round_shift(delayed_q14.im, 14)};
        kws_complex_t beam_q1 = {first.re + delayed.re, first.im + delayed.im};
#if KWS_MVDR
        const kws_complex_t difference = {first.re - delayed.re, first.im - delayed.im};
        const int32_t gain_q10 = beamformer->bins[bin].gain_q10;
        beam_q1.re -= round_shift(gain_q10 * difference.im, 10);
        beam_q1.im += round_shift(gain_q10 * difference.re, 10);
        if (bin < (KWS_FFT_BINS / 2)) {
            beam_q1 = cancel_sidelobes(&beamformer->cancellers[bin], beam_q1, difference, rescale, array->is_noise);
        } else {
            beam_q1.re = saturate_bits(beam_q1.re, KWS_OUTPUT_BITS);
            beam_q1.im = saturate_bits(beam_q1.im, KWS_OUTPUT_BITS);
        }
#endif
        channels->second[KWS_LANE(bin)] = compute_bin_power(beam_q1, 2);
    }
}
