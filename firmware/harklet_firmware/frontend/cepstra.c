/*
 * The mel filter bank and the DCT of the MFCC front end.
 * The power spectrum occupies every second word of the FFT's workspace, so KWS_LANE doubles a bin's index.
 */
#include "frontend/cepstra.h"

#include "arch/int16x2.h"
#include "arithmetic.h"
#include "frontend/array.h"
#include "frontend/denoise.h"
#include "frontend/endpointer.h"
#include "frontend/spectrum.h"
#include "frontend/window.h"

#define KWS_BAND_RANGE_LOG2 17    /* each band is raised to at least 51 dB below the strongest */
#define KWS_BAND_FLOOR_LOG2 (-30) /* and to at least this power, relative to full scale */

/*
 * band = log2(sum of triangle[bin] power[bin]), with `powers` in units of 2^exponent. Between two band centers, a bin
 * contributes the fraction mel_slopes_q8[bin] to the upper band and the rest to the lower, which takes one
 * multiplication. The FFT's rounding adds about 3 to each bin's power. That is subtracted, since it would raise wide
 * bands that have no signal.
 */
static KWS_NOINLINE void apply_mel_filters(const uint32_t *powers, int32_t exponent, int16_t *bands_q8)
{
    const uint8_t *slope_q8 = &mel_slopes_q8[mel_edges[0]];
    uint32_t rising = 0; /* the current band's sum over its rising slope */
    int32_t strongest_q8 = 0;
    powers += KWS_LANE(mel_edges[0]);
    for (int32_t edge = 0; edge <= KWS_MELS; edge++) {
        const uint8_t *const end = &mel_slopes_q8[mel_edges[edge + 1]];
        uint32_t total = 0;
        uint32_t weighted = 0;
        while (slope_q8 != end) {
            total += *powers;
            weighted += *powers * *slope_q8; /* Q0 * Q8 = Q8 */
            KWS_BARRIER(weighted);
            powers += KWS_LANE(1);
            slope_q8++;
            KWS_BARRIER(powers);
            KWS_BARRIER(slope_q8);
        }
        weighted >>= 8;
        if ((total >> 24) != 0u) { /* the products may have wrapped, as for a pure tone or a click */
            weighted = 0;
            for (int32_t bin = mel_edges[edge] - mel_edges[edge + 1]; bin < 0; bin++) {
                weighted += (powers[KWS_LANE(bin)] >> 8) * end[bin]; /* Q-8 * Q8 = Q0 */
            }
        }
        if (edge > 0) {
            KWS_ASSERT(rising <= (UINT32_MAX - (total - weighted)));
            const uint32_t power = rising + total - weighted;
            const uint32_t rounding = (uint32_t)(mel_edges[edge + 1] - mel_edges[edge - 1]) * 3u / 2u;
            const int32_t band_q8 = (power > rounding) ? log2_q8(power - rounding) : 0;
            bands_q8[edge - 1] = to_int16(band_q8);
            strongest_q8 = max32(strongest_q8, band_q8);
        }
        rising = weighted;
    }
    const int32_t unit_q8 = KWS_ONE_Q8 * exponent;
    const int32_t floor_q8 =
        max32(strongest_q8 + unit_q8 - (KWS_ONE_Q8 * KWS_BAND_RANGE_LOG2), KWS_ONE_Q8 * KWS_BAND_FLOOR_LOG2);
    for (int32_t band = 0; band < KWS_MELS; band++) {
        bands_q8[band] = to_int16(max32(bands_q8[band] + unit_q8, floor_q8));
    }
    KWS_TRACE_ARRAY(mel, bands_q8, KWS_MELS, 1);
}

/*
 * Replaces the log2 bands in `values` with the orthonormal DCT-II of their natural logarithms; the table includes the
 * factor ln 2. Even rows are symmetric and odd rows antisymmetric, so the bands are folded first.
 * Q14 * Q8 = Q22, rounded to Q5.
 */
static KWS_NOINLINE void apply_dct(int16_t *values)
{
    const int16_t *const bands_q8 = values;
    int16_t *const cepstra_q5 = values;
    int16_t folded_q8[2][KWS_FOLDED_MELS] KWS_ALIGNED;
    const int16_t *cosine_q14 = cosines_q14;
    for (int32_t band = 0; band < KWS_FOLDED_MELS; band++) {
        folded_q8[0][band] = to_int16(bands_q8[band] + bands_q8[KWS_MELS - 1 - band]);
        folded_q8[1][band] = to_int16(bands_q8[band] - bands_q8[KWS_MELS - 1 - band]);
    }
    for (int32_t row = 0; row < KWS_CEPSTRA; row++) {
        int32_t sum_q22 = 1 << 16;
        KWS_UNROLL for (int32_t band = 0; band < KWS_FOLDED_MELS; band += 2) {
            sum_q22 = int16x2_dot(sum_q22, int16x2_load(&cosine_q14[band]), int16x2_load(&folded_q8[row & 1][band]));
            KWS_BARRIER(sum_q22);
        }
        cepstra_q5[row] = to_int16(sum_q22 >> 17);
        cosine_q14 += KWS_FOLDED_MELS;
    }
    KWS_TRACE_ARRAY(cepstra, cepstra_q5, KWS_CEPSTRA, 1);
}

#if KWS_UPPER_BAND
#define KWS_UPPER_UNIT_LOG2 35 /* makes the level of white noise about 0 */
#define KWS_UPPER_RANGE_Q6 1024

/* Returns log2(power above 4 kHz / power of the highest mel band), of the microphone with the higher power. */
static int16_t compute_upper_level_q6(const int16_t *frame, int32_t highest_band_q8)
{
    int32_t sum = window_measure_upper_band(frame);
    if (KWS_STEREO != 0) {
        sum = max32(sum, window_measure_upper_band(&frame[KWS_FRAME]));
    }
    const int32_t power_q8 = (2 * endpointer_compute_level_q8(sum)) - (KWS_ONE_Q8 * KWS_UPPER_UNIT_LOG2);
    const int32_t level_q6 = clamp32((power_q8 - highest_band_q8) >> 2, -KWS_UPPER_RANGE_Q6, KWS_UPPER_RANGE_Q6);
    KWS_TRACE(upper, level_q6);
    return to_int16(level_q6);
}
#else
/* At a sample rate of 8 kHz there is no signal above 4 kHz. */
KWS_INLINE int16_t compute_upper_level_q6(const int16_t *frame, int32_t highest_band_q8)
{
    (void)frame;
    (void)highest_band_q8;
    return 0;
}
#endif

/* The FFT's workspace is most of the engine's stack. It is local to this function, so that no other stage pays it. */
static KWS_NOINLINE void compute_log_mel_bands(kws_front_end_t *front_end, const int16_t *frame, int32_t hop_sum)
{
    uint32_t work[KWS_WORKSPACE];
    const kws_spectrum_t spectrum = array_compute_powers(front_end, frame, hop_sum, work);
    KWS_TRACE_ARRAY(spectrum, spectrum.bins, KWS_FFT_BINS, KWS_LANE(1));
    KWS_TRACE(spectrum, spectrum.exponent);
    apply_mel_filters(spectrum.bins, spectrum.exponent, front_end->frame_q5);
}

KWS_INTERNAL void cepstra_analyze_frame(kws_front_end_t *front_end, const int16_t *frame, int32_t hop_sum)
{
    int16_t *const values = front_end->frame_q5;
    compute_log_mel_bands(front_end, frame, hop_sum);
    denoise_attenuate_bands(front_end, values);
    const int32_t highest_band_q8 = values[KWS_MELS - 1];
    apply_dct(values);
    if (KWS_SPLIT_BAND != 0) {
        values[KWS_CEPSTRA] = compute_upper_level_q6(frame, highest_band_q8);
    }
}
