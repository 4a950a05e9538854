/* Voice activity detection from the levels of three bands, each against its noise floor. */
#include "frontend/endpointer.h"

#include "arch/int16x2.h"
#include "arithmetic.h"

enum { KWS_LOW_BAND, KWS_MIDDLE_BAND, KWS_HIGH_BAND, KWS_BAND_COUNT };

#define KWS_LONG_BLOCK_LENGTH (4 * KWS_BLOCK_LENGTH)

/* No script refits these empirical constants. */
#define KWS_DEVIATIONS_PER_MARGIN 3
#define KWS_DEVIATION_SHIFT 5    /* the noise deviation is a mean over about 32 frames */
#define KWS_START_RANGE_SHIFT 10 /* a first frame 24 dB above KWS_START_LEVEL_Q8 gets all KWS_START_HANGOVER */

KWS_INTERNAL KWS_NOINLINE int32_t endpointer_compute_level_q8(int32_t sum)
{
    return log2_q8((uint32_t)sum);
}

/*
 * Fills `levels_q8` for the newest hop of `frame`. Each level is log2 of a sum of absolute differences, which rejects
 * DC. Differences of adjacent 2 ms sums peak near 200 Hz, those of 0.5 ms sums near 750 Hz, and those of samples at the
 * Nyquist frequency. Returns the sum of the hop's samples, from which the window computes the frame's mean.
 */
static KWS_NOINLINE int32_t measure_band_levels(const int16_t *frame, int32_t levels_q8[KWS_BAND_COUNT])
{
    const int16_t *x = &frame[KWS_FRAME - KWS_HOP - KWS_LONG_BLOCK_LENGTH];
    int32_t last_short = 0;
    int32_t last_long = 0;
    int32_t difference;
    KWS_UNROLL for (int32_t block = 0; block < (KWS_LONG_BLOCK_LENGTH / KWS_BLOCK_LENGTH); block++) {
        last_short = int16x2_sum_block(&x, KWS_BLOCK_LENGTH, &difference);
        last_long += last_short;
    }
    int32_t low = 0;
    int32_t middle = 0;
    int32_t high = 0;
    int32_t total = 0;
    do {
        int32_t long_sum = 0;
        high += abs32(int16x2_dot(0, int16x2_load(&x[KWS_BLOCK_LENGTH / 2]), int16x2_make(1, -1)));
        KWS_UNROLL for (int32_t block = 0; block < (KWS_LONG_BLOCK_LENGTH / KWS_BLOCK_LENGTH); block++) {
            const int32_t short_sum = int16x2_sum_block(&x, KWS_BLOCK_LENGTH, &difference);
            high += abs32(difference);
            middle += abs32(short_sum - last_short);
            last_short = short_sum;
            long_sum += short_sum;
        }
        low += abs32(long_sum - last_long);
        last_long = long_sum;
        total += long_sum;
    } while (x != &frame[KWS_FRAME]);
    levels_q8[KWS_LOW_BAND] = 2 * low;
    levels_q8[KWS_MIDDLE_BAND] = middle;
    levels_q8[KWS_HIGH_BAND] = 2 * high;
    for (int32_t band = 0; band < KWS_BAND_COUNT; band++) {
        levels_q8[band] = max32(endpointer_compute_level_q8(levels_q8[band]), KWS_MIN_LEVEL_Q8);
    }
    return total;
}

/*
 * Updates the noise floor, deviation and peak of `band` with `level_q8`. Returns whether the band is active: above its
 * floor by a margin that grows with the noise deviation. During speech, a level below the floor by that margin is
 * active too, as it shows that the floor was measured on speech. A level far below the speech's peak is reverberation.
 */
KWS_INLINE bool update_band(kws_band_t *band, int32_t level_q8, bool in_speech)
{
    const int32_t snr_q8 = level_q8 - band->noise_floor_q8;
    const int32_t distance_q8 = abs32(snr_q8);
    const int32_t margin_q8 =
        min32(KWS_MIN_MARGIN_Q8 + (KWS_DEVIATIONS_PER_MARGIN * band->noise_deviation_q8), KWS_MARGIN_LIMIT_Q8);
    if (distance_q8 < margin_q8) {
        const int32_t rounding = 1 << (KWS_DEVIATION_SHIFT - 1);
        const int32_t change_q8 = (distance_q8 - band->noise_deviation_q8 + rounding) >> KWS_DEVIATION_SHIFT;
        band->noise_deviation_q8 = to_int16(band->noise_deviation_q8 + change_q8);
    }
    band->noise_floor_q8 = track_noise_floor(band->noise_floor_q8, level_q8, KWS_FLOOR_RISE_Q8);
    band->peak_q8 = to_int16(in_speech ? max32(level_q8, band->peak_q8 - KWS_FLOOR_RISE_Q8) : level_q8);
    if (in_speech) {
        return (distance_q8 > margin_q8) && (level_q8 > (band->peak_q8 - KWS_ECHO_RANGE_Q8));
    }
    return snr_q8 > margin_q8;
}

KWS_INLINE int32_t sum_noise_floors_q8(const kws_endpointer_t *endpointer)
{
    const kws_band_t *const bands = endpointer->bands;
    return bands[KWS_LOW_BAND].noise_floor_q8 + bands[KWS_MIDDLE_BAND].noise_floor_q8 +
           bands[KWS_HIGH_BAND].noise_floor_q8;
}

KWS_INTERNAL void endpointer_record_floor(kws_endpointer_t *endpointer)
{
    endpointer->recorded_floor_q8 = to_int16(sum_noise_floors_q8(endpointer));
}

KWS_INTERNAL bool endpointer_has_floor_changed(const kws_endpointer_t *endpointer)
{
    return abs32(sum_noise_floors_q8(endpointer) - endpointer->recorded_floor_q8) > KWS_FLOOR_CHANGE_Q8;
}

KWS_INTERNAL void endpointer_end_segment(kws_endpointer_t *endpointer)
{
    endpointer->hangover = 0;
    endpointer->recorded_floor_q8 = 0;
}

/*
 * Initializes the noise floors from the first frame. That frame may be noise or the middle of a word, so this returns
 * an initial hangover, in frames, which grows with its level.
 */
static int32_t init_noise_floors(kws_endpointer_t *endpointer, const int32_t levels_q8[KWS_BAND_COUNT])
{
    for (int32_t band = 0; band < KWS_BAND_COUNT; band++) {
        endpointer->bands[band].noise_floor_q8 = to_int16(levels_q8[band]);
        endpointer->bands[band].noise_deviation_q8 = KWS_MIN_MARGIN_Q8;
    }
    endpointer->is_initialized = true;
    endpointer_record_floor(endpointer);
    const int32_t excess_q8 =
        clamp32(levels_q8[KWS_MIDDLE_BAND] - KWS_START_LEVEL_Q8, 0, 1 << KWS_START_RANGE_SHIFT);
    return (excess_q8 * KWS_START_HANGOVER) >> KWS_START_RANGE_SHIFT;
}

#if KWS_SKIPS_FRAMES
/*
 * Updates the age of the segment's onset. Returns whether the frame may be skipped: not if the level rises, and not
 * within KWS_UNSKIPPED_FRAMES of the onset, which covers a short word.
 */
KWS_INLINE bool update_skip_state(kws_endpointer_t *endpointer, const int32_t levels_q8[KWS_BAND_COUNT], bool is_active)
{
    const int32_t level_q8 = levels_q8[KWS_LOW_BAND] + levels_q8[KWS_MIDDLE_BAND] + levels_q8[KWS_HIGH_BAND];
    const bool is_rising = level_q8 > (endpointer->level_q8 + KWS_ONSET_RISE_Q8);
    int32_t age = (endpointer->hangover > 0) ? endpointer->onset_age : 0;
    if (is_active || (age > 0) || (levels_q8[KWS_MIDDLE_BAND] > KWS_NOISY_LEVEL_Q8)) {
        age = min32(age + 1, KWS_UNSKIPPED_FRAMES + 1);
    }
#if KWS_STEREO
    age = endpointer->is_noise_only ? 1 : age; /* a word may start here that is audible only after beamforming */
#endif
    endpointer->level_q8 = to_int16(level_q8);
    endpointer->onset_age = (uint8_t)age;
    return !is_rising && ((age == 0) || (age > KWS_UNSKIPPED_FRAMES));
}

#endif
/*
 * Each active frame adds to the hangover, so a click gets a short one and a word the maximum. The maximum is higher at
 * a low SNR, where noise may mask the end of the word.
 */
KWS_INTERNAL KWS_NOINLINE bool endpointer_process_frame(kws_endpointer_t *endpointer, const int16_t *frame,
                                                        const kws_vocabulary_t *vocabulary)
{
    int32_t levels_q8[KWS_BAND_COUNT];
    endpointer->hop_sum = measure_band_levels(frame, levels_q8);
    if (KWS_STEREO != 0) {
        int32_t second_levels_q8[KWS_BAND_COUNT];
        (void)measure_band_levels(&frame[KWS_FRAME], second_levels_q8);
        for (int32_t band = 0; band < KWS_BAND_COUNT; band++) {
            levels_q8[band] = max32(levels_q8[band], second_levels_q8[band]);
        }
    }
    int32_t hangover =
        endpointer->is_initialized ? max32(endpointer->hangover - 1, 0) : init_noise_floors(endpointer, levels_q8);
    bool is_active = false;
    for (int32_t band = 0; band < KWS_BAND_COUNT; band++) {
        if (update_band(&endpointer->bands[band], levels_q8[band], hangover > 0)) {
            is_active = true;
        }
    }
    if (is_active) {
        const kws_band_t *const middle = &endpointer->bands[KWS_MIDDLE_BAND];
        const int32_t extended = hangover + (endpointer->was_active ? vocabulary->hangover_run_increment
                                                                    : vocabulary->hangover_onset_increment);
        if ((middle->peak_q8 - middle->noise_floor_q8) > KWS_ECHO_RANGE_Q8) {
            hangover = min32(extended, vocabulary->hangover);
        } else {
            hangover = max32(hangover, min32(extended, vocabulary->hangover_in_noise));
        }
    }
#if KWS_STEREO
    /* Beamforming recovers words that these levels miss, so keyword spotting runs while the noise floor is high. */
    endpointer->is_noise_only = (hangover == 0) && (vocabulary->decision == (uint8_t)KWS_DECISION_SPOT) &&
                                (endpointer->bands[KWS_MIDDLE_BAND].noise_floor_q8 > KWS_NOISY_LEVEL_Q8);
    hangover = endpointer->is_noise_only ? 1 : hangover;
#endif
#if KWS_SKIPS_FRAMES
    endpointer->can_skip = update_skip_state(endpointer, levels_q8, is_active) && (vocabulary->skips_frames != 0u);
#endif
    endpointer->hangover = to_int16(hangover);
    endpointer->was_active = is_active;
    KWS_TRACE_ARRAY(endpoint, levels_q8, KWS_BAND_COUNT, 1);
    KWS_TRACE(endpoint, is_active);
    KWS_TRACE(endpoint, hangover);
    return is_active;
}
