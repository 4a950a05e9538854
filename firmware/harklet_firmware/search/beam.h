/*
 * Viterbi beam search by token passing, for large graphs and for paths of many words.
 * A step is one output of the encoder.
 */
#ifndef KWS_BEAM_H
#define KWS_BEAM_H

#include <stdint.h>

#include "arch/compiler.h"
#include "state.h"

#define KWS_IN_WORD (-1)

/* The best token of a step. */
typedef struct {
    kws_token_t token;
    int32_t silence_mixture; /* the mixture of its state if that is silence, and otherwise KWS_IN_WORD */
} kws_best_token_t;

/**
 * Prunes all tokens, and starts one path at the graph's first node.
 * @param[out]    beam     the beam's state
 * @param[in,out] decoder  the tokens of the states and the nodes
 */
KWS_INTERNAL void beam_begin_search(kws_beam_t *beam, kws_decoder_t *decoder);

/**
 * Advances all tokens by one step, prunes them, and propagates them through the nodes and the epsilon arcs.
 * @param[in,out] beam       the beam's state
 * @param[in,out] decoder    the tokens of the states and the nodes; its step is incremented
 * @param[in]     scores_q5  the score of every mixture at this step
 * @return the best token in any state; its score is KWS_PRUNED if no token is active
 */
KWS_INTERNAL kws_best_token_t beam_run_step(kws_beam_t *beam, kws_decoder_t *decoder, const int16_t *scores_q5);

#endif
