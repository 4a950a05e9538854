/*
 * A real-input FFT: a radix-4 Stockham FFT of half the size, and a step that splits its bins.
 * The workspace's even and odd words are two interleaved buffers, or lanes, between which the stages alternate.
 * KWS_LANE converts an index within a lane to an offset in words.
 */
#include "frontend/spectrum.h"

#include "arch/complex16.h"
#include "frontend/window.h"

#define KWS_POINTS (KWS_FFT_SIZE / 2) /* of the complex FFT, whose real parts are the even samples */
#define KWS_SAMPLE_BITS 15
#define KWS_SPLIT_SHIFT 2 /* the split divides the bins by 4 */

/*
 * The first stage needs no twiddle factors. It adds 32-bit values, and then rounds off `shift` bits. Its radix is 2 or
 * 4, so that the size of the remaining transforms, KWS_FFT_GROUP, is a power of 4.
 */
static KWS_NOINLINE void run_first_fft_stage(uint32_t *work, int32_t shift)
{
    const int32_t rounding = 1 << (shift - 1);
    const uint32_t *const end = &work[KWS_LANE(KWS_FFT_GROUP)];
    do {
        const int32_t *const a = (const int32_t *)work;
        const int32_t *const b = &a[KWS_LANE(KWS_FFT_GROUP)];
        const int32_t a_re = a[0] + rounding;
        const int32_t a_im = a[1] + rounding;
#if KWS_POINTS == (4 * KWS_FFT_GROUP)
        const int32_t *const c = &b[KWS_LANE(KWS_FFT_GROUP)];
        const int32_t *const d = &c[KWS_LANE(KWS_FFT_GROUP)];
        const int32_t a_plus_c_re = a_re + c[0];
        const int32_t a_plus_c_im = a_im + c[1];
        const int32_t b_plus_d_re = b[0] + d[0];
        const int32_t b_plus_d_im = b[1] + d[1];
        const int32_t a_minus_c_re = a_re - c[0];
        const int32_t a_minus_c_im = a_im - c[1];
        const int32_t b_minus_d_re = b[0] - d[0];
        const int32_t b_minus_d_im = b[1] - d[1];
        work[0] = complex16_make((a_plus_c_re + b_plus_d_re) >> shift, (a_plus_c_im + b_plus_d_im) >> shift);
        work[KWS_LANE(2 * KWS_FFT_GROUP)] =
            complex16_make((a_plus_c_re - b_plus_d_re) >> shift, (a_plus_c_im - b_plus_d_im) >> shift);
        work[KWS_LANE(KWS_FFT_GROUP)] =
            complex16_make((a_minus_c_re + b_minus_d_im) >> shift, (a_minus_c_im - b_minus_d_re) >> shift);
        work[KWS_LANE(3 * KWS_FFT_GROUP)] =
            complex16_make((a_minus_c_re - b_minus_d_im) >> shift, (a_minus_c_im + b_minus_d_re) >> shift);
#else
        work[0] = complex16_make((a_re + b[0]) >> shift, (a_im + b[1]) >> shift);
        work[KWS_LANE(KWS_FFT_GROUP)] = complex16_make((a_re - b[0]) >> shift, (a_im - b[1]) >> shift);
#endif
        work += KWS_LANE(1);
        KWS_BARRIER(work);
    } while (work != end);
}

/*
 * Splits each group of 4 `span` points in the lane `input` into four groups in the lane `output`. Stockham's order
 * needs no bit reversal.
 */
static KWS_NOINLINE void run_radix4_stage(const kws_complex16_t *input, kws_complex16_t *output, int32_t span)
{
    const kws_complex16_t *const end = &output[KWS_LANE(KWS_POINTS / 4)];
    const int16_t *w_q15 = twiddles_q15;
    do {
        const kws_complex16_t *const group_end = &output[KWS_LANE(span)];
        do {
            KWS_BARRIER(w_q15);
            const kws_complex16_t b = complex16_rotate(input[KWS_LANE(span)], int16x2_load(w_q15));
            const kws_complex16_t d = complex16_rotate(input[KWS_LANE(3 * span)], int16x2_load(&w_q15[4]));
            const kws_complex16_t b_plus_d = complex16_add(b, d);
            const kws_complex16_t b_minus_d = complex16_sub(b, d);
            const kws_complex16_t c = complex16_rotate(input[KWS_LANE(2 * span)], int16x2_load(&w_q15[2]));
            const kws_complex16_t a = input[0];
            const kws_complex16_t a_plus_c = complex16_add(a, c);
            const kws_complex16_t a_minus_c = complex16_sub(a, c);
            output[0] = complex16_add(a_plus_c, b_plus_d);
            output[KWS_LANE(KWS_POINTS / 2)] = complex16_sub(a_plus_c, b_plus_d);
            output[KWS_LANE(KWS_POINTS / 4)] = complex16_sub_j(a_minus_c, b_minus_d);
            output[KWS_LANE(3 * KWS_POINTS / 4)] = complex16_add_j(a_minus_c, b_minus_d);
            input += KWS_LANE(1);
            output += KWS_LANE(1);
            KWS_BARRIER(input);
            KWS_BARRIER(output);
        } while (output != group_end);
        input += KWS_LANE(3 * span);
        w_q15 = &w_q15[6 * span];
    } while (output != end);
}

/* Replaces Z[k] and Z[KWS_POINTS - k] in `lane` with those two bins of the real frame's spectrum, divided by 4. */
static KWS_NOINLINE void split_real_bins(uint32_t *lane)
{
    const int16_t *w_q14 = split_twiddles_q14;
    uint32_t *low = lane;
    uint32_t *high = &lane[KWS_LANE(KWS_POINTS - 1)];
    lane[0] = 0;
    do {
        low += KWS_LANE(1);
#if KWS_STEREO
        const kws_bin_pair_t bins = complex16_split_bins(*low, *high, int16x2_load(w_q14));
        const kws_complex16_t conjugate = complex16_from_int16x2(bins.high);
        *high = complex16_make(complex16_re(conjugate), -complex16_im(conjugate));
        *low = complex16_from_int16x2(bins.low);
#else
        const kws_bin_powers_t powers = complex16_split_powers(*low, *high, int16x2_load(w_q14));
        *high = powers.high;
        *low = powers.low;
#endif
        high -= KWS_LANE(1);
        w_q14 += 2;
    } while (low <= high);
}

KWS_INTERNAL kws_spectrum_t spectrum_transform_frame(const int16_t *frame, int32_t hop_sum,
                                                     uint32_t work[KWS_WORKSPACE])
{
    const int32_t shift = window_prepare_frame(frame, hop_sum, (int32_t *)work);
    int32_t lane = 0;
    run_first_fft_stage(work, shift);
    KWS_UNROLL for (int32_t span = KWS_FFT_GROUP / 4; span > 0; span >>= 2) {
        run_radix4_stage(&work[lane], &work[lane ^ 1], span);
        lane ^= 1;
    }
    split_real_bins(&work[lane]);
    return (kws_spectrum_t){&work[lane], 2 * (shift + KWS_SPLIT_SHIFT - KWS_WINDOWED_BITS - KWS_SAMPLE_BITS)};
}
