/*
 * Records utterances, finds the word in each, aligns it, and accumulates the statistics of its states.
 * A step is one output of the encoder, and a chain is the left-to-right HMM of one pronunciation. kws_lesson_t is the
 * enrollment state, and the KWS_TAKE_ results are the reasons for rejecting an utterance.
 */
#include "enroll/enrollment.h"

#include <stddef.h>

#include "arithmetic.h"
#include "encoder/encoder.h"
#include "search/tokens.h"

/* The constants below are empirical, and no script refits them. The Python reference of enrollment has copies. */

/* Segmentation. Levels are c0, which has about 33 units per decibel. */
#define KWS_RECORDING_TIMEOUT_FRAMES (5 * KWS_SAMPLE_RATE / KWS_HOP)
#define KWS_IDLE_STEPS 12    /* a segment with no active step is evaluated after this length */
#define KWS_TRIMMED_STEPS 16 /* flushed audio up to this length is assumed to be trimmed to the word */
#define KWS_MIN_ACTIVE_STEPS 3
#define KWS_MIN_CONTRAST_Q5 200   /* between the highest and the lowest level */
#define KWS_DYNAMIC_RANGE_Q5 1000 /* a step further below the peak is not speech */
#define KWS_MIN_WORD_STEPS ((KWS_ENROLLED_STATES + 1) / 2)
#define KWS_CLIPPING_LEVEL 32000
#define KWS_CLIPPING_SHIFT 6 /* one sample in 64 may be clipped */

/* Alignment. An utterance's similarity is the mean cosine between its features and their states' directions. */
#define KWS_SINGLE_SPEAKER_SIMILARITY_Q8 154 /* the minimum for one speaker */
#define KWS_MULTI_SPEAKER_SIMILARITY_Q8 90   /* the minimum for several */
#define KWS_SKIP_COST_Q14 2048
#define KWS_MAX_UTTERANCES 100

/* Margins, or scores minus thresholds, of the vocabulary's existing words on an utterance. */
#define KWS_NO_MATCH_MARGIN_Q5 (-320)         /* the lower limit of a margin */
#define KWS_SINGLE_SPEAKER_COMPETITOR_Q5 1280 /* a mean margin of other words from which a word is confusable */
#define KWS_MULTI_SPEAKER_COMPETITOR_Q5 1536
#define KWS_COVERED_MARGIN_Q5 640 /* fitted on digits/train: above it, a further chain gains under 3 points of hits */

/* A step's score is 32 nats times its cosine, plus the bias, minus the background's log-density. */
#define KWS_ROW_SHIFT 7
#define KWS_BIAS_Q5 (-442)

/* The threshold falls by 1 nat per step of the word, and rises by 48 nats per unit of similarity above a reference. */
#define KWS_BASE_THRESHOLD_Q5 992
#define KWS_MAX_LENGTH_DISCOUNT_Q5 640
#define KWS_REFERENCE_SIMILARITY_Q8 180
#define KWS_SIMILARITY_SLOPE 6

/* The recorded steps from `first` up to, but not including, `end`. */
typedef struct {
    int32_t first;
    int32_t end;
} kws_step_range_t;

/*
 * Returns `dividend` / `divisor`, or 0 if that is negative, by repeated subtraction. The quotients here are small, and
 * a Cortex-M0's division routine would add a tenth to the flash of enrollment.
 */
static KWS_NOINLINE int32_t divide_by_subtraction(int32_t dividend, int32_t divisor)
{
    int32_t quotient = 0;
    for (int32_t remainder = dividend; remainder >= divisor; remainder -= divisor) {
        quotient++;
        KWS_BARRIER(quotient);
    }
    return quotient;
}

KWS_INTERNAL KWS_NOINLINE KWS_COLD int32_t enrollment_get_mixture(int32_t state)
{
    return clamp32(state - (KWS_ENROLLED_SILENCE_STATES - 1), 0, KWS_ENROLLED_MIXTURES - 1);
}

static KWS_NOINLINE KWS_COLD void clear_statistics(kws_lesson_t *enrollment)
{
    enrollment->totals = (kws_totals_t){0};
    for (int32_t mixture = 0; mixture < KWS_ENROLLED_MIXTURES; mixture++) {
        for (int32_t i = 0; i < KWS_FEATURES; i++) {
            enrollment->feature_sums[mixture][i] = 0;
        }
    }
}

KWS_INTERNAL KWS_COLD void enrollment_init_state(kws_lesson_t *enrollment, int32_t word, bool is_single_speaker)
{
    enrollment->word = word;
    enrollment->is_single_speaker = is_single_speaker;
    enrollment->result = (int)KWS_TAKE_SILENT;
    clear_statistics(enrollment);
}

KWS_INTERNAL KWS_NOINLINE KWS_COLD void enrollment_clear_recording(kws_lesson_t *enrollment, bool is_first_segment)
{
    enrollment->recording = (kws_recording_t){is_first_segment, 0, 0, 0, 0, KWS_NO_WORD, KWS_NO_MATCH_MARGIN_Q5};
}

/* Converts one element of a unit vector from Q10 to Q7, with rounding and saturation. */
static KWS_NOINLINE KWS_COLD int8_t quantize_feature_q7(int32_t feature_q10)
{
    return (int8_t)clamp32((feature_q10 + 4) >> 3, -127, 127);
}

KWS_INTERNAL KWS_NOINLINE KWS_COLD void enrollment_record_step(kws_lesson_t *enrollment, const kws_search_t *search,
                                                               const int16_t *features, bool is_active)
{
    kws_recording_t *const recording = &enrollment->recording;
    const kws_decoder_t *const decoder = &search->decoder;
    const kws_token_t path = search->spotter.finished;
    if (recording->step_count == KWS_RECORDING_STEPS) {
        return;
    }
    for (int32_t i = 0; i < KWS_FEATURES; i++) {
        enrollment->features[recording->step_count][i] = quantize_feature_q7(features[i]);
    }
    recording->step_count++;
    recording->active_step_count += is_active ? 1 : 0;
    if (is_score_active(path.score_q5)) {
        const kws_chain_t *const chain = &KWS_GET_ARRAY(kws_chain_t, decoder->vocabulary, chains)[path.backpointer];
        const int32_t threshold_q5 = vocabulary_get_threshold_q5(decoder->vocabulary, chain->word);
        int32_t margin_q5 = min32(path.score_q5 - threshold_q5, INT16_MAX);
        if ((margin_q5 > 0) && !enrollment_is_chain_enrolled(chain)) {
            margin_q5 *= 2; /* A trained word's Gaussians have about half the precision of enrolled ones. */
        }
        if (margin_q5 > recording->best_margin_q5) {
            recording->best_margin_q5 = margin_q5;
            recording->best_word = chain->word;
        }
    }
}

/* The sum is scaled to 13 bits, like a layer's output, and then L2-normalized like the features. */
KWS_INTERNAL KWS_NOINLINE KWS_COLD void enrollment_compute_row(const kws_lesson_t *enrollment, int32_t mixture,
                                                               kws_row_t *row)
{
    const int32_t *const sums = enrollment->feature_sums[mixture];
    int16_t direction[KWS_FEATURES];
    int32_t largest = 1024;
    int32_t shift = 0;
    for (int32_t i = 0; i < KWS_FEATURES; i++) {
        largest = max32(largest, 1024 * abs32(sums[i]));
    }
    while ((largest >> shift) > KWS_MAX_ACTIVATION) {
        shift++;
    }
    for (int32_t i = 0; i < KWS_FEATURES; i++) {
        direction[i] = to_int16((1024 * sums[i]) >> shift);
    }
    encoder_normalize_length(direction);
    row->constant = (32 * ((KWS_BIAS_Q5 * (1 << KWS_ROW_SHIFT)) + (1 << (KWS_ROW_SHIFT - 1)))) + KWS_ROW_SHIFT;
    for (int32_t i = 0; i < KWS_PADDED_FEATURES; i++) {
        const int32_t weight = 128 + ((i < KWS_FEATURES) ? quantize_feature_q7(direction[i]) : 0);
        row->weights[i] = (uint8_t)weight;
    }
}

/*
 * Returns the steps whose features describe the word, plus one on each side, or an empty range. The word is the
 * maximum-sum subsequence where a step above the level threshold counts 2 and any other -1. That bridges a stop
 * closure, and excludes a distant click. The first level may be a synthetic lead-in, 20 dB below the second. It counts
 * towards the noise floor only if the audio `is_trimmed` to the word.
 */
static KWS_NOINLINE KWS_COLD kws_step_range_t find_word_range(const kws_lesson_t *enrollment, bool is_trimmed)
{
    const int16_t *const levels_q5 = enrollment->levels_q5;
    kws_step_range_t range = {0, 0};
    int32_t peak_q5 = INT16_MIN;
    int32_t floor_q5 = INT16_MAX;
    for (int32_t step = is_trimmed ? 0 : 1; step < enrollment->recording.audio_step_count; step++) {
        peak_q5 = max32(peak_q5, levels_q5[step]);
        floor_q5 = min32(floor_q5, levels_q5[step]);
    }
    if ((is_trimmed || (enrollment->recording.active_step_count >= KWS_MIN_ACTIVE_STEPS)) &&
        ((peak_q5 - floor_q5) >= KWS_MIN_CONTRAST_Q5)) {
        const int32_t threshold_q5 =
            max32(peak_q5 - KWS_DYNAMIC_RANGE_Q5, floor_q5 + ((3 * (peak_q5 - floor_q5)) >> 3));
        int32_t best_sum = 0;
        int32_t sum = 0;
        int32_t first = 0;
        for (int32_t step = 0; step < enrollment->recording.audio_step_count; step++) {
            sum += (levels_q5[step] > threshold_q5) ? 2 : -1;
            if (sum <= 0) {
                sum = 0;
                first = step + 1;
            }
            if (sum > best_sum) {
                best_sum = sum;
                range = (kws_step_range_t){max32(first + KWS_LAG - 1, 1), step + KWS_LAG + 2};
            }
        }
    }
    return range;
}

/*
 * Aligns the steps of `range` to the word's states by Viterbi, with cosines as scores, and returns their mean along the
 * best path. A transition advances by 0, 1 or 2 states, and ties go to the shorter. `transitions` receives, for each
 * step, two bits per state with the length of the best transition into it.
 */
static KWS_NOINLINE KWS_COLD int32_t align_utterance_q8(const kws_lesson_t *enrollment, kws_step_range_t range,
                                                        uint16_t *transitions)
{
    kws_row_t rows[KWS_ENROLLED_STATES];
    int32_t scores_q14[KWS_ENROLLED_STATES];
    for (int32_t state = 0; state < KWS_ENROLLED_STATES; state++) {
        enrollment_compute_row(enrollment, 1 + state, &rows[state]);
        scores_q14[state] = KWS_PRUNED;
    }
    scores_q14[0] = 0;
    for (int32_t step = range.first; step < range.end; step++) {
        uint32_t bits = 0;
        for (int32_t state = (step == range.first) ? 0 : (KWS_ENROLLED_STATES - 1); state >= 0; state--) {
            int32_t best_q14 = scores_q14[state];
            uint32_t transition = 0;
            if ((state > 0) && (scores_q14[state - 1] > best_q14)) {
                best_q14 = scores_q14[state - 1];
                transition = 1;
            }
            if ((state > 1) && ((scores_q14[state - 2] - KWS_SKIP_COST_Q14) > best_q14)) {
                best_q14 = scores_q14[state - 2] - KWS_SKIP_COST_Q14;
                transition = 2;
            }
            for (int32_t i = 0; i < KWS_FEATURES; i++) {
                best_q14 += (rows[state].weights[i] - 128) * enrollment->features[step][i]; /* Q7 * Q7 = Q14 */
            }
            scores_q14[state] = best_q14;
            bits = (bits << 2) | transition;
        }
        transitions[step] = (uint16_t)bits;
    }
    return divide_by_subtraction(scores_q14[KWS_ENROLLED_STATES - 1] >> 6, range.end - range.first);
}

static KWS_NOINLINE KWS_COLD void accumulate_step(kws_lesson_t *enrollment, int32_t step, int32_t mixture)
{
    for (int32_t i = 0; i < KWS_FEATURES; i++) {
        enrollment->feature_sums[mixture][i] += enrollment->features[step][i];
    }
}

/*
 * Adds the word in `range` and the silence around it to the statistics. The first utterance is divided evenly among the
 * states, and later ones are aligned. Returns KWS_OK, or KWS_TAKE_UNLIKE if the similarity is too low. If only one
 * utterance came before, either may be the outlier, so the new one then replaces it.
 */
static KWS_COLD kws_result_t accumulate_utterance(kws_lesson_t *enrollment, kws_step_range_t range)
{
    kws_totals_t *const totals = &enrollment->totals;
    const kws_recording_t *const recording = &enrollment->recording;
    const int32_t length = range.end - range.first;
    kws_result_t result = KWS_OK;
    if (totals->utterance_count > 0) {
        uint16_t transitions[KWS_RECORDING_STEPS];
        const int32_t similarity_q8 = align_utterance_q8(enrollment, range, transitions);
        if (similarity_q8 >=
            (enrollment->is_single_speaker ? KWS_SINGLE_SPEAKER_SIMILARITY_Q8 : KWS_MULTI_SPEAKER_SIMILARITY_Q8)) {
            uint32_t state = KWS_ENROLLED_STATES - 1;
            for (int32_t step = range.end - 1; step >= range.first; step--) {
                accumulate_step(enrollment, step, 1 + (int32_t)state);
                state -= ((uint32_t)transitions[step] >> (2u * state)) & 3u;
            }
            totals->similarity_sum_q8 += similarity_q8;
        } else if (totals->utterance_count > 1) {
            return KWS_TAKE_UNLIKE;
        } else {
            result = KWS_TAKE_UNLIKE;
            clear_statistics(enrollment);
        }
    }
    if (totals->utterance_count == 0) {
        const int32_t pair_count = max32(length, KWS_ENROLLED_STATES); /* pairs of a step and a state */
        for (int32_t pair = 0; pair < pair_count; pair++) {
            const int32_t state = divide_by_subtraction(pair * KWS_ENROLLED_STATES, pair_count);
            accumulate_step(enrollment, range.first + divide_by_subtraction(pair * length, pair_count), 1 + state);
        }
    }
    accumulate_step(enrollment, range.first - 1, 0);
    for (int32_t step = range.end; step < min32(range.end + KWS_ENROLLED_SILENCE_STATES, recording->step_count);
         step++) {
        accumulate_step(enrollment, step, KWS_ENROLLED_MIXTURES - 1);
    }
    const bool is_recognized = recording->best_word == enrollment->word;
    totals->is_any_recognized = totals->is_any_recognized || is_recognized;
    totals->is_any_uncovered =
        totals->is_any_uncovered || !is_recognized || (recording->best_margin_q5 < KWS_COVERED_MARGIN_Q5);
    totals->competitor_sum_q5 += is_recognized ? KWS_NO_MATCH_MARGIN_Q5 : recording->best_margin_q5;
    totals->step_count += length;
    totals->utterance_count++;
    return result;
}

KWS_INTERNAL KWS_NOINLINE KWS_COLD kws_result_t enrollment_end_segment(kws_lesson_t *enrollment)
{
    const kws_recording_t *const recording = &enrollment->recording;
    kws_step_range_t range = find_word_range(enrollment, false);
    if (recording->is_first_segment && (recording->audio_step_count < recording->step_count) &&
        ((range.first <= KWS_LAG) || (recording->audio_step_count <= KWS_TRIMMED_STEPS))) {
        /* A flush came before any silence, and the word appears to fill the audio. */
        range = find_word_range(enrollment, true);
    }
    const bool is_truncated = (recording->step_count == KWS_RECORDING_STEPS) &&
                              ((range.end + KWS_ENROLLED_SILENCE_STATES) > KWS_RECORDING_STEPS);
    range.end = min32(range.end, recording->step_count - 1);
    const int32_t length = range.end - range.first;
    if (length < KWS_MIN_WORD_STEPS) {
        enrollment_clear_recording(enrollment, false);
        return KWS_LISTENING;
    }
    if (is_truncated) {
        return KWS_TAKE_TOO_LONG;
    }
    if (recording->clipped_sample_count > ((length * KWS_FRAME) >> KWS_CLIPPING_SHIFT)) {
        return KWS_TAKE_CLIPPED;
    }
    return (enrollment->totals.utterance_count < KWS_MAX_UTTERANCES) ? accumulate_utterance(enrollment, range)
                                                                     : KWS_NO_ROOM;
}

KWS_INTERNAL KWS_NOINLINE KWS_COLD kws_result_t enrollment_record_frame(kws_lesson_t *enrollment, const int16_t *frame,
                                                                        int32_t level_q5, bool in_speech)
{
    kws_recording_t *const recording = &enrollment->recording;
    kws_result_t result = KWS_LISTENING;
    if (recording->audio_step_count < recording->step_count) {
        enrollment->levels_q5[recording->audio_step_count] = to_int16(level_q5);
        recording->audio_step_count++;
        for (int32_t n = 0; n < KWS_FRAME; n++) {
            recording->clipped_sample_count += (abs32(frame[n]) >= KWS_CLIPPING_LEVEL) ? 1 : 0;
        }
    }
    if (!in_speech ||
        (recording->step_count == ((recording->active_step_count > 0) ? KWS_RECORDING_STEPS : KWS_IDLE_STEPS))) {
        result = enrollment_end_segment(enrollment);
    }
    enrollment->frame_count++;
    const bool is_timeout = (recording->step_count == 0) && (enrollment->frame_count >= KWS_RECORDING_TIMEOUT_FRAMES);
    return is_timeout ? KWS_TAKE_SILENT : result;
}

/*
 * Background speech rarely matches a long word, so its threshold can be lower. Utterances that are very similar predict
 * high scores for the word, so its threshold can be higher.
 */
KWS_INTERNAL KWS_COLD int32_t enrollment_compute_threshold_q5(const kws_lesson_t *enrollment)
{
    const kws_totals_t *const totals = &enrollment->totals;
    const int32_t discount_q5 =
        min32(divide_by_subtraction(32 * totals->step_count, totals->utterance_count), KWS_MAX_LENGTH_DISCOUNT_Q5);
    const int32_t similarity_q8 =
        divide_by_subtraction(totals->similarity_sum_q8, max32(totals->utterance_count - 1, 1));
    return (KWS_BASE_THRESHOLD_Q5 - discount_q5) +
           (KWS_SIMILARITY_SLOPE * max32(similarity_q8 - KWS_REFERENCE_SIMILARITY_Q8, 0));
}

KWS_INTERNAL KWS_COLD bool enrollment_is_confusable(const kws_lesson_t *enrollment)
{
    const int32_t margin_q5 =
        enrollment->is_single_speaker ? KWS_SINGLE_SPEAKER_COMPETITOR_Q5 : KWS_MULTI_SPEAKER_COMPETITOR_Q5;
    return enrollment->totals.competitor_sum_q5 >= (margin_q5 * enrollment->totals.utterance_count);
}
