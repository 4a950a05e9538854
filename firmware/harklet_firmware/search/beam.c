/*
 * Token passing with beam pruning and histogram pruning.
 * A step is one output of the encoder, and a chain is the left-to-right HMM of one pronunciation. Chains and epsilon
 * arcs connect the nodes of the graph. A record is one entry of the backtrace.
 */
#include "search/beam.h"

#include "search/backtrace.h"
#include "search/tokens.h"

#define KWS_HISTOGRAM_BINS 32
#define KWS_MAX_ARC_SCORE_Q5 (1 << 27) /* back-off weights may be positive, so this keeps arcs from overflowing */
#define KWS_STATES_PER_STEP 2          /* a token advances by one state, or by two with a skip */

/* Advances every token by one step, and returns the best. A token enters a chain only if it is within the last beam. */
static kws_best_token_t advance_tokens(kws_beam_t *beam, kws_decoder_t *decoder, const int16_t *scores_q5)
{
    const kws_vocabulary_t *const vocabulary = decoder->vocabulary;
    const kws_chain_t *chain = KWS_GET_ARRAY(kws_chain_t, vocabulary, chains);
    const kws_state_t *states = KWS_GET_ARRAY(kws_state_t, vocabulary, states);
    const int32_t cutoff_q5 = beam->best_q5 - vocabulary->beam_q5;
    const uint8_t *const end = &beam->active_state_limits[vocabulary->chain_count];
    kws_token_t *tokens = decoder->tokens;
    kws_best_token_t best = {{KWS_PRUNED, 0, KWS_NO_BACKPOINTER}, KWS_IN_WORD};
    for (uint8_t *limit = beam->active_state_limits; limit != end; limit++) {
        const int32_t incoming_q5 = decoder->nodes[chain->source].score_q5 + chain->weight_q5;
        if ((incoming_q5 > cutoff_q5) || (*limit != 0u)) {
            const kws_token_t incoming = {(incoming_q5 > cutoff_q5) ? incoming_q5 : KWS_PRUNED, (uint16_t)decoder->step,
                                          decoder->nodes[chain->source].backpointer};
            const int32_t count = min32(*limit + KWS_STATES_PER_STEP, chain->length);
            *limit = (uint8_t)count;
            tokens_advance_chain(incoming, tokens, states, count, scores_q5);
            for (int32_t state = 0; state < count; state++) {
                if (tokens[state].score_q5 > best.token.score_q5) {
                    best.token = tokens[state];
                    best.silence_mixture = (chain->word == KWS_NO_WORD) ? states[state].mixture : KWS_IN_WORD;
                }
            }
        }
        tokens += chain->length;
        states += chain->length;
        chain++;
    }
    return best;
}

/*
 * Builds a histogram of the tokens' distances from the best, and sets `quotas` to the tokens that each bin may keep.
 * The quotas are filled from the best bin on, up to a total of `max_active_states`.
 */
static void compute_bin_quotas(const kws_beam_t *beam, const kws_decoder_t *decoder, int16_t quotas[KWS_HISTOGRAM_BINS])
{
    const kws_vocabulary_t *const vocabulary = decoder->vocabulary;
    const kws_chain_t *const chains = KWS_GET_ARRAY(kws_chain_t, vocabulary, chains);
    const uint32_t beam_q5 = vocabulary->beam_q5;
    const uint32_t bin_shift = vocabulary->bin_shift;
    const kws_token_t *tokens = decoder->tokens;
    int32_t remaining = vocabulary->max_active_states;
    for (int32_t bin = 0; bin < KWS_HISTOGRAM_BINS; bin++) {
        quotas[bin] = 0;
    }
    for (int32_t index = 0; index < vocabulary->chain_count; index++) {
        for (int32_t state = 0; state < beam->active_state_limits[index]; state++) {
            const uint32_t distance_q5 = (uint32_t)beam->best_q5 - (uint32_t)tokens[state].score_q5;
            if (distance_q5 < beam_q5) {
                quotas[distance_q5 >> bin_shift]++;
            }
        }
        tokens += chains[index].length;
    }
    for (int32_t bin = 0; bin < KWS_HISTOGRAM_BINS; bin++) {
        quotas[bin] = to_int16(min32(quotas[bin], remaining));
        remaining -= quotas[bin];
    }
}

/* Prunes the tokens outside the beam or a quota, and marks the records of the others. Lower states have priority. */
static void prune_tokens(kws_beam_t *beam, kws_decoder_t *decoder, kws_pool_t *pool)
{
    const kws_vocabulary_t *const vocabulary = decoder->vocabulary;
    const kws_chain_t *const chains = KWS_GET_ARRAY(kws_chain_t, vocabulary, chains);
    const uint32_t beam_q5 = vocabulary->beam_q5;
    const uint32_t bin_shift = vocabulary->bin_shift;
    const int32_t chain_count = vocabulary->chain_count;
    kws_token_t *tokens = decoder->tokens;
    int16_t quotas[KWS_HISTOGRAM_BINS];
    compute_bin_quotas(beam, decoder, quotas);
    for (int32_t index = 0; index < chain_count; index++) {
        const int32_t count = beam->active_state_limits[index];
        int32_t limit = 0;
        for (int32_t state = 0; state < count; state++) {
            const uint32_t distance_q5 = (uint32_t)beam->best_q5 - (uint32_t)tokens[state].score_q5;
            if ((distance_q5 < beam_q5) && (quotas[distance_q5 >> bin_shift] > 0)) {
                quotas[distance_q5 >> bin_shift]--;
                backtrace_mark_path(pool, tokens[state].backpointer);
                limit = state + 1;
            } else {
                tokens[state].score_q5 = KWS_PRUNED;
            }
        }
        beam->active_state_limits[index] = (uint8_t)limit;
        tokens += chains[index].length;
    }
}

/* Gives each node the best token that exits a chain into it, and records that word. Ties go to the earlier chain. */
static void exit_chains(const kws_beam_t *beam, kws_decoder_t *decoder, kws_pool_t *pool)
{
    const kws_vocabulary_t *const vocabulary = decoder->vocabulary;
    const kws_chain_t *const chains = KWS_GET_ARRAY(kws_chain_t, vocabulary, chains);
    const kws_state_t *const states = KWS_GET_ARRAY(kws_state_t, vocabulary, states);
    int16_t best_chains[KWS_MAX_NODES] = {0};
    int32_t last = -1;
    tokens_prune_all(decoder->nodes, vocabulary->node_count);
    for (int32_t index = 0; index < vocabulary->chain_count; index++) {
        const kws_chain_t *const chain = &chains[index];
        last += chain->length;
        if (beam->active_state_limits[index] == chain->length) {
            kws_token_t token = decoder->tokens[last];
            token.score_q5 += states[last].forward_q5;
            if (token.score_q5 > decoder->nodes[chain->target].score_q5) {
                decoder->nodes[chain->target] = token;
                best_chains[chain->target] = to_int16(index);
            }
        }
    }
    for (int32_t node = 0; node < vocabulary->node_count; node++) {
        kws_token_t *const token = &decoder->nodes[node];
        if (is_score_active(token->score_q5) && (chains[best_chains[node]].word != KWS_NO_WORD)) {
            if (!backtrace_add_record(pool, token, best_chains[node])) {
                token->score_q5 = KWS_PRUNED;
            }
        }
    }
}

/* Propagates the nodes' tokens along the epsilon arcs. The arcs are sorted so that one pass follows any sequence. */
static void follow_epsilon_arcs(kws_decoder_t *decoder, kws_pool_t *pool)
{
    const kws_arc_t *const arcs = KWS_GET_ARRAY(kws_arc_t, decoder->vocabulary, arcs);
    const kws_arc_t *const end = &arcs[decoder->vocabulary->arc_count];
    for (const kws_arc_t *arc = arcs; arc != end; arc++) {
        kws_token_t token = decoder->nodes[arc->source];
        token.score_q5 = min32(token.score_q5 + arc->weight_q5, KWS_MAX_ARC_SCORE_Q5);
        if (is_score_active(token.score_q5) && (token.score_q5 > decoder->nodes[arc->target].score_q5)) {
            const bool is_recorded =
                (arc->tag == KWS_NO_TAG) ? true : backtrace_add_record(pool, &token, backtrace_convert_tag(arc->tag));
            if (is_recorded) {
                decoder->nodes[arc->target] = token;
            }
        }
    }
}

KWS_INTERNAL KWS_NOINLINE void beam_begin_search(kws_beam_t *beam, kws_decoder_t *decoder)
{
    const kws_vocabulary_t *const vocabulary = decoder->vocabulary;
    kws_pool_t pool;
    tokens_prune_all(decoder->tokens, vocabulary->state_count);
    tokens_prune_all(decoder->nodes, vocabulary->node_count);
    for (int32_t index = 0; index < vocabulary->chain_count; index++) {
        beam->active_state_limits[index] = 0;
    }
    beam->best_q5 = 0;
    tokens_start_path(decoder);
    backtrace_init_pool(&pool, beam, decoder);
    follow_epsilon_arcs(decoder, &pool);
}

KWS_INTERNAL KWS_NOINLINE kws_best_token_t beam_run_step(kws_beam_t *beam, kws_decoder_t *decoder,
                                                         const int16_t *scores_q5)
{
    const kws_best_token_t best = advance_tokens(beam, decoder, scores_q5);
    kws_pool_t pool;
    if (is_score_active(best.token.score_q5)) {
        beam->best_q5 = best.token.score_q5;
    }
    decoder->step++;
    backtrace_init_pool(&pool, beam, decoder);
    prune_tokens(beam, decoder, &pool);
    exit_chains(beam, decoder, &pool);
    follow_epsilon_arcs(decoder, &pool);
    KWS_TRACE_MEMBERS(tokens, decoder->tokens, decoder->vocabulary->state_count, score_q5);
    return best;
}
