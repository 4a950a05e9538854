/*
 * GMM scoring. The log-density of a diagonal Gaussian is a dot product with the features plus one with their squares.
 * A mixture's score is its log-likelihood ratio against the background mixture, in Q5 nats.
 * With a cohort, it is relative to the sum of all mixtures instead. A step is one output of the encoder.
 */
#ifndef KWS_SCORER_H
#define KWS_SCORER_H

#include <stdint.h>

#include "arch/rows.h"
#include "arithmetic.h"
#include "vocabulary.h"

#define KWS_MAX_SCORE_Q5 16383 /* in magnitude */
#define KWS_UNSCORED INT16_MIN
#define KWS_CLEAR_UNROLL 4 /* scores that are set to KWS_UNSCORED per loop iteration */

/* One step's features, the Gaussians, and a cache of the mixtures' scores. */
typedef struct {
    const uint16_t *mixture_starts;
    const kws_row_t *linear;
    int32_t background_q5; /* the background's log-density */
    int32_t ceiling_q5;
#if KWS_HAS_VARIANCES
    const kws_row_t *quadratic; /* NULL if the Gaussians share their variances */
    kws_row_input_t squares;
#endif
    kws_row_input_t features;
    int16_t scores_q5[KWS_MAX_MIXTURES + KWS_CLEAR_UNROLL];
} kws_scorer_t;

/**
 * Prepares the scoring of one step. It evaluates only the background or, with a cohort, all mixtures.
 * @param[out] scorer      the scorer
 * @param[in]  vocabulary  has the Gaussians
 * @param[in]  features    the encoder's KWS_FEATURES outputs
 */
KWS_INTERNAL void scorer_begin_step(kws_scorer_t *scorer, const kws_vocabulary_t *vocabulary, const int16_t *features);

/**
 * Evaluates one Gaussian.
 * @param[in] scorer    prepared by scorer_begin_step
 * @param[in] gaussian  the index of its row
 * @return its weighted log-density in Q5, up to a term that all Gaussians share
 */
KWS_INTERNAL int32_t scorer_evaluate_gaussian_q5(const kws_scorer_t *scorer, int32_t gaussian);

/**
 * Evaluates one mixture.
 * @param[in] scorer  prepared by scorer_begin_step
 * @param[in] first   the index of its first Gaussian
 * @param[in] end     the index after its last Gaussian
 * @return the log of the sum of their weighted densities, in Q5
 */
KWS_INTERNAL int32_t scorer_evaluate_mixture_q5(const kws_scorer_t *scorer, int32_t first, int32_t end);

/* Returns the score of the mixture with the index `mixture`. It is computed on first use, and cached in `scorer`. */
KWS_INLINE int32_t scorer_get_score_q5(kws_scorer_t *scorer, int32_t mixture)
{
    int32_t score_q5 = scorer->scores_q5[mixture];
    if (score_q5 == KWS_UNSCORED) {
        const int32_t first = scorer->mixture_starts[mixture];
        const int32_t end = scorer->mixture_starts[mixture + 1];
        score_q5 = ((first + 1) == end) ? scorer_evaluate_gaussian_q5(scorer, first)
                                        : scorer_evaluate_mixture_q5(scorer, first, end);
        score_q5 = clamp32(score_q5 - scorer->background_q5, -KWS_MAX_SCORE_Q5, scorer->ceiling_q5);
        scorer->scores_q5[mixture] = to_int16(score_q5);
    }
    return score_q5;
}

/* Fills `scorer->scores_q5` for the first `count` mixtures. */
KWS_INLINE void scorer_compute_all(kws_scorer_t *scorer, int32_t count)
{
    for (int32_t mixture = 0; mixture < count; mixture++) {
        (void)scorer_get_score_q5(scorer, mixture);
    }
}

#endif
