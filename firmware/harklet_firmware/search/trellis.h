/*
 * The Viterbi search of a spotter, whose words may start at any step. A path whose score falls below a pruning
 * threshold is dropped, so most states are empty and their Gaussians are not evaluated.
 * A step is one output of the encoder, and a chain is the left-to-right HMM of one pronunciation.
 */
#ifndef KWS_TRELLIS_H
#define KWS_TRELLIS_H

#include <stdint.h>

#include "search/tokens.h"
#include "state.h"

/*
 * The stored score of a state that has no path, and an upper bound on that score plus transition weights. With narrow
 * tokens, whose scores have 16 bits, no weight is positive.
 */
#if KWS_HAS_NARROW_TOKENS
#define KWS_EMPTY INT16_MIN
#define KWS_EMPTY_BOUND INT16_MIN
#else
#define KWS_EMPTY KWS_PRUNED
#define KWS_EMPTY_BOUND (KWS_PRUNED / 2)
#endif

/* Returns `later` - `earlier` as a signed count of steps. */
KWS_INLINE int32_t count_steps_between(uint32_t earlier, uint32_t later)
{
    const uint32_t difference = later - earlier;
    return (int32_t)difference;
}

/* Returns the score of the path in the state with the index `state`, or KWS_PRUNED if it has none. */
KWS_INLINE int32_t trellis_get_score_q5(const kws_trellis_t *trellis, int32_t state)
{
    const int32_t score_q5 = trellis->scores_q5[state];
    return (score_q5 == KWS_EMPTY) ? KWS_PRUNED : score_q5;
}

/* Returns the path in the state with the index `state` as a token, whose backpointer is that state's `chain`. */
KWS_INLINE kws_token_t trellis_get_path(const kws_search_t *search, int32_t state, int32_t chain)
{
    const kws_trellis_t *const trellis = &search->spotter.trellis;
    const uint32_t step = search->decoder.step;
    const uint32_t start = step - (kws_start_t)(step - trellis->starts[state]);
    return (kws_token_t){trellis_get_score_q5(trellis, state), (uint16_t)start, to_int16(chain)};
}

/* Returns `trellis->scores_q5` for writing. See KWS_ALIAS_BARRIER for the compiler bug that this avoids. */
KWS_INLINE kws_score_t *trellis_get_score_array(kws_trellis_t *trellis)
{
    kws_score_t *scores_q5 = trellis->scores_q5;
    KWS_ALIAS_BARRIER(scores_q5);
    return scores_q5;
}

/* Stores a path in the state with the index `state`. It has the score `score_q5`, and began at the step `start`. */
KWS_INLINE void trellis_set_path(kws_trellis_t *trellis, int32_t state, int32_t score_q5, uint32_t start)
{
    KWS_ASSERT(score_q5 == (kws_score_t)score_q5);
    trellis_get_score_array(trellis)[state] = (kws_score_t)score_q5;
    trellis->starts[state] = (kws_start_t)start;
}

/**
 * Initializes the states for a new speech segment.
 * @param[in,out] search  the search's state
 */
KWS_INTERNAL void trellis_begin_search(kws_search_t *search);

/**
 * Advances all paths by one step, and starts a new one in each chain.
 * @param[in,out] search    the search's state; its step is incremented
 * @param[in]     features  the encoder's KWS_FEATURES outputs
 * @return the best path that exits a chain, or a pruned token. Ties go to the earlier chain
 */
KWS_INTERNAL kws_token_t trellis_run_step(kws_search_t *search, const int16_t *features);

/**
 * Prunes the paths that began shortly before a step. If words may be joined, a path counts as beginning after its
 * leading silence.
 * @param[in,out] search      the search's state
 * @param[in]     end         the step
 * @param[in]     step_count  paths that began from 1 to `step_count` steps before `end` are pruned
 */
KWS_INTERNAL void trellis_prune_paths(kws_search_t *search, uint32_t end, int32_t step_count);

#endif
