/*
 * Viterbi decoding by token passing, over chains of HMM states. No path is longer than `max_steps`, so the magnitude of
 * a score stays below 2^28.
 * A step is one output of the encoder, and a chain is the left-to-right HMM of one pronunciation.
 */
#ifndef KWS_TOKENS_H
#define KWS_TOKENS_H

#include <stdbool.h>
#include <stdint.h>

#include "arithmetic.h"
#include "state.h"
#include "vocabulary.h"

#define KWS_PRUNED (-(1 << 30)) /* the score of a state or node that has no path */
#define KWS_NO_BACKPOINTER (-1)

/* Returns whether `score_q5` belongs to a path. It is false for KWS_PRUNED, even after weights were added to that. */
KWS_INLINE bool is_score_active(int32_t score_q5)
{
    return score_q5 > (KWS_PRUNED / 2);
}

/* Returns the steps since `token` entered its word's chain. */
KWS_INLINE uint32_t tokens_get_age(const kws_decoder_t *decoder, kws_token_t token)
{
    return (uint16_t)(decoder->step - token.start);
}

/**
 * The Viterbi recursion for one state: self-loop, forward transition or skip. Ties go to the shorter transition.
 * @param[in,out] incoming  the best token that enters this state; replaced by the best that enters the next state
 * @param[in]     current   this state's token at the previous step
 * @param[in]     state     has the transitions' weights
 * @return this state's new token, without the acoustic score of this step
 */
KWS_INLINE kws_token_t tokens_advance_state(kws_token_t *incoming, kws_token_t current, const kws_state_t *state)
{
    kws_token_t best = current;
    best.score_q5 += state->self_loop_q5;
    if (incoming->score_q5 > best.score_q5) {
        best = *incoming;
    }
    const int32_t outgoing_q5 = current.score_q5 + state->forward_q5;
    if ((state->skip_q5 != KWS_NO_TRANSITION) && ((incoming->score_q5 + state->skip_q5) > outgoing_q5)) {
        incoming->score_q5 += state->skip_q5;
    } else {
        *incoming = current;
        incoming->score_q5 = outgoing_q5;
    }
    return best;
}

#if KWS_HAS_NODES
/* Starts a path with a score of 0 at the first node of `decoder`. */
KWS_INLINE void tokens_start_path(kws_decoder_t *decoder)
{
    decoder->nodes[0] = (kws_token_t){0, 0, KWS_NO_BACKPOINTER};
}

/* Returns the token at the last node of `decoder`, where complete paths end. It may be pruned. */
KWS_INLINE kws_token_t tokens_get_finished_path(const kws_decoder_t *decoder)
{
    return decoder->nodes[decoder->vocabulary->node_count - 1];
}

/**
 * Marks an array of tokens as pruned.
 * @param[out] tokens  the array
 * @param[in]  count   its length
 */
KWS_INTERNAL void tokens_prune_all(kws_token_t *tokens, int32_t count);

/**
 * Advances the tokens of a chain by one step.
 * @param[in]     incoming   the token that enters the first state
 * @param[in,out] token      the token of each state
 * @param[in]     state      the states
 * @param[in]     length     the number of states to process, at least 1
 * @param[in]     scores_q5  the score of every mixture at this step
 */
KWS_INLINE void tokens_advance_chain(kws_token_t incoming, kws_token_t *token, const kws_state_t *state, int32_t length,
                                     const int16_t *scores_q5)
{
    const kws_state_t *const end = &state[length];
    do {
        const kws_token_t best = tokens_advance_state(&incoming, *token, state);
        *token = best;
        token->score_q5 = is_score_active(best.score_q5) ? (best.score_q5 + scores_q5[state->mixture]) : KWS_PRUNED;
        state++;
        token++;
    } while (state != end);
}

#endif
#endif
