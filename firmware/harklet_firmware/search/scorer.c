/*
 * Log-densities of diagonal Gaussian mixtures, from rows of 8-bit weights.
 * A row is the linear or the quadratic term of one Gaussian. A step is one output of the encoder. With a cohort, scores
 * are relative to the sum of all mixtures instead of to the background mixture.
 */
#include "search/scorer.h"

#include <stddef.h>

#include "arithmetic.h"
#include "encoder/encoder.h"

#define KWS_SQUARE_SHIFT 9
#define KWS_MAX_DENSITY_Q5 (1 << 29) /* in magnitude, so that the sum or the difference of two fits in 32 bits */

/* Stores features[block + index] and its square in `scorer`. Padding is 0. */
KWS_INLINE void load_feature(kws_scorer_t *scorer, const int16_t *features, int32_t block, int32_t index)
{
    int32_t feature = 0;
    if ((KWS_FEATURES == KWS_PADDED_FEATURES) || ((block + index) < KWS_FEATURES)) {
        feature = features[block + index];
        if (KWS_UNIT_LENGTH == 0) { /* normalized features are already in range */
            feature = clamp32(feature, -KWS_MAX_FEATURE, KWS_MAX_FEATURE);
        }
        KWS_TRACE(features, feature);
    }
    row_set_input(&scorer->features, block, index, feature);
#if KWS_HAS_VARIANCES
    row_set_input(&scorer->squares, block, index, (feature * feature) >> KWS_SQUARE_SHIFT);
#endif
}

static void load_features(kws_scorer_t *scorer, const int16_t *features)
{
    scorer->features.offset = 0;
#if KWS_HAS_VARIANCES
    scorer->squares.offset = 0;
#endif
    for (int32_t block = 0; block < KWS_PADDED_FEATURES; block += 4) {
        KWS_UNROLL for (int32_t index = 0; index < 4; index++) {
            load_feature(scorer, features, block, index);
        }
    }
}

/* Returns (bias + weights . input) >> shift for `row`. It is inlined only where it has a single caller. */
#if KWS_HAS_VARIANCES
static KWS_NOINLINE int32_t evaluate_row(const kws_row_t *row, const kws_row_input_t *input)
#else
KWS_INLINE int32_t evaluate_row(const kws_row_t *row, const kws_row_input_t *input)
#endif
{
    return requantize_row((uint32_t)row_compute_dot(row->weights, input), row->constant);
}

KWS_INTERNAL KWS_NOINLINE int32_t scorer_evaluate_gaussian_q5(const kws_scorer_t *scorer, int32_t gaussian)
{
    int32_t density_q5 = evaluate_row(&scorer->linear[gaussian], &scorer->features);
#if KWS_HAS_VARIANCES
    if (scorer->quadratic != NULL) {
        density_q5 += evaluate_row(&scorer->quadratic[gaussian], &scorer->squares);
        density_q5 = clamp32(density_q5, -KWS_MAX_DENSITY_Q5, KWS_MAX_DENSITY_Q5);
    }
#endif
    return density_q5;
}

/* log(e^a + e^b) = max(a, b) + log(1 + e^-|a - b|) */
KWS_INLINE int32_t log_add(int32_t a_q5, int32_t b_q5)
{
    const int32_t distance_q5 = abs32(a_q5 - b_q5);
    return max32(a_q5, b_q5) + ((distance_q5 < (int32_t)sizeof log_add_q5) ? log_add_q5[distance_q5] : 0);
}

KWS_INTERNAL KWS_NOINLINE int32_t scorer_evaluate_mixture_q5(const kws_scorer_t *scorer, int32_t first, int32_t end)
{
    int32_t density_q5 = scorer_evaluate_gaussian_q5(scorer, first);
    for (int32_t gaussian = first + 1; gaussian < end; gaussian++) {
        density_q5 = log_add(density_q5, scorer_evaluate_gaussian_q5(scorer, gaussian));
    }
    return density_q5;
}

#if KWS_HAS_COHORT
/* Converts the scores of `count` mixtures to log-posteriors, so that a step which fits many speakers favors none. */
static void normalize_by_cohort(kws_scorer_t *scorer, int32_t count)
{
    int32_t total_q5 = -KWS_MAX_DENSITY_Q5;
    for (int32_t mixture = 0; mixture < count; mixture++) {
        total_q5 = log_add(total_q5, scorer_get_score_q5(scorer, mixture));
    }
    for (int32_t mixture = 0; mixture < count; mixture++) {
        scorer->scores_q5[mixture] = to_int16(max32(scorer->scores_q5[mixture] - total_q5, -KWS_MAX_SCORE_Q5));
    }
}

#endif
KWS_INTERNAL KWS_NOINLINE void scorer_begin_step(kws_scorer_t *scorer, const kws_vocabulary_t *vocabulary,
                                                 const int16_t *features)
{
    const int32_t count = vocabulary->mixture_count;
    scorer->mixture_starts = KWS_GET_ARRAY(uint16_t, vocabulary, mixture_starts);
    scorer->linear = KWS_GET_ARRAY(kws_row_t, vocabulary, linear_rows);
#if KWS_HAS_VARIANCES
    scorer->quadratic =
        (vocabulary->quadratic_rows != 0u) ? KWS_GET_ARRAY(kws_row_t, vocabulary, quadratic_rows) : NULL;
#endif
    scorer->ceiling_q5 = vocabulary->ceiling_q5;
    load_features(scorer, features);
    for (int32_t mixture = 0; mixture < count; mixture += KWS_CLEAR_UNROLL) {
        KWS_UNROLL for (int32_t i = 0; i < KWS_CLEAR_UNROLL; i++) {
            scorer->scores_q5[mixture + i] = KWS_UNSCORED;
        }
    }
    scorer->background_q5 = scorer_evaluate_mixture_q5(scorer, scorer->mixture_starts[KWS_BACKGROUND],
                                                       scorer->mixture_starts[KWS_BACKGROUND + 1]);
    scorer->scores_q5[KWS_BACKGROUND] = 0;
#if KWS_HAS_COHORT
    if (vocabulary->cohort != 0u) {
        normalize_by_cohort(scorer, count);
    }
#endif
    KWS_TRACE_EACH(scores, count, scorer_get_score_q5, scorer);
}
