/*
 * Token passing over all states. A token's backpointer is the chain of its last word.
 * A step is one output of the encoder, and a chain is the left-to-right HMM of one pronunciation.
 */
#include "search/viterbi.h"

#include "search/scorer.h"
#include "search/tokens.h"

/* Gives each node the best token that exits a chain into it. Ties go to the earlier chain. */
static void update_nodes(kws_decoder_t *decoder)
{
    const kws_vocabulary_t *const vocabulary = decoder->vocabulary;
    const kws_chain_t *const chains = KWS_GET_ARRAY(kws_chain_t, vocabulary, chains);
    int32_t last = -1;
    tokens_prune_all(decoder->nodes, vocabulary->node_count);
    for (const kws_chain_t *chain = chains; chain != &chains[vocabulary->chain_count]; chain++) {
        last += chain->length;
        kws_token_t outgoing = decoder->tokens[last];
        outgoing.score_q5 += KWS_GET_ARRAY(kws_state_t, vocabulary, states)[last].forward_q5;
        if (is_score_active(outgoing.score_q5) && (outgoing.score_q5 > decoder->nodes[chain->target].score_q5)) {
            decoder->nodes[chain->target] = outgoing;
        }
    }
}

KWS_INTERNAL KWS_NOINLINE void viterbi_run_step(kws_search_t *search, const int16_t *features)
{
    kws_decoder_t *const decoder = &search->decoder;
    const kws_vocabulary_t *const vocabulary = decoder->vocabulary;
    const kws_chain_t *const chains = KWS_GET_ARRAY(kws_chain_t, vocabulary, chains);
    const kws_state_t *state = KWS_GET_ARRAY(kws_state_t, vocabulary, states);
    kws_token_t *token = decoder->tokens;
    kws_scorer_t scorer;
    scorer_begin_step(&scorer, vocabulary, features);
    scorer_compute_all(&scorer, vocabulary->mixture_count);
    for (int32_t index = 0; index < vocabulary->chain_count; index++) {
        const kws_chain_t *const chain = &chains[index];
        kws_token_t incoming = decoder->nodes[chain->source];
        incoming.score_q5 += chain->weight_q5;
        if (chain->word != KWS_NO_WORD) {
            incoming.backpointer = to_int16(index);
            incoming.start = (uint16_t)decoder->step;
        }
        tokens_advance_chain(incoming, token, state, chain->length, scorer.scores_q5);
        token += chain->length;
        state += chain->length;
    }
    update_nodes(decoder);
    KWS_TRACE(steps, decoder->step);
    KWS_TRACE(steps, search->reporter.segment_start);
    KWS_TRACE_MEMBERS(tokens, decoder->tokens, vocabulary->state_count, score_q5);
    decoder->step++;
}
