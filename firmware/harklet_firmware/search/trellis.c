/*
 * The spotter's Viterbi recursion, with a pruning threshold for each state and mixtures scored on demand.
 * A step is one output of the encoder, and a chain is the left-to-right HMM of one pronunciation.
 */
#include "search/trellis.h"

#include "search/scorer.h"

/*
 * Most paths have just begun and will never match, so the pruning threshold starts high and falls along a chain: from
 * -5/16 of `beam_q5` in the first state, by 1/16 per state, to -`beam_q5`. No script refits these empirical constants.
 */
#define KWS_RAMP_DIVISOR 16
#define KWS_RAMP_STATES 11

/*
 * A segment begins after silence, so paths start in every state of the leading silence. If they had to traverse it, a
 * word at the very start could have fewer steps than states, and lose to a shorter word.
 */
KWS_INTERNAL KWS_COLD void trellis_begin_search(kws_search_t *search)
{
    const kws_vocabulary_t *const vocabulary = search->decoder.vocabulary;
    const kws_chain_t *const chains = KWS_GET_ARRAY(kws_chain_t, vocabulary, chains);
    int32_t state = 0;
    for (const kws_chain_t *chain = chains; chain != &chains[vocabulary->chain_count]; chain++) {
        for (uint32_t index = 0; index < chain->length; index++) {
            const int32_t score_q5 = (index < chain->leading_silence) ? chain->weight_q5 : KWS_EMPTY;
            trellis_set_path(&search->spotter.trellis, state, score_q5, 0u - (index + 1u));
            state++;
        }
    }
}

/* The values that all chains share at one step. */
typedef struct {
    int32_t first_cutoff_q5; /* the pruning threshold in a chain's first state */
    int32_t slope_q5;        /* its decrease per state */
    int32_t min_cutoff_q5;   /* its lower limit */
    uint32_t step;
    uint32_t age_limit; /* a path is dropped at this age, in steps */
    kws_scorer_t scorer;
} kws_step_context_t;

/*
 * Advances the paths of `chain`, whose states' scores, start steps and weights begin at `score_q5`, `start` and
 * `state`. Returns the new score in its last state or KWS_EMPTY, even if that path has just reached the age limit.
 */
static KWS_NOINLINE int32_t advance_chain(kws_step_context_t *context, kws_score_t *score_q5, kws_start_t *start,
                                          const kws_state_t *state, const kws_chain_t *chain)
{
    const kws_state_t *const end = &state[chain->length];
    kws_token_t incoming = {chain->weight_q5, (uint16_t)context->step, 0};
    int32_t cutoff_q5 = context->first_cutoff_q5;
    int32_t total_q5;
    do {
        total_q5 = *score_q5;
        if ((total_q5 != KWS_EMPTY) || (incoming.score_q5 > KWS_EMPTY_BOUND)) {
            const kws_token_t best = tokens_advance_state(&incoming, (kws_token_t){total_q5, *start, 0}, state);
            *start = (kws_start_t)best.start;
            *score_q5 = KWS_EMPTY;
            total_q5 = best.score_q5 + scorer_get_score_q5(&context->scorer, state->mixture);
            if ((total_q5 < cutoff_q5) || (total_q5 < context->min_cutoff_q5)) {
                total_q5 = KWS_EMPTY;
            } else if ((kws_start_t)(context->step - *start) < context->age_limit) {
                KWS_ASSERT(total_q5 == (kws_score_t)total_q5);
                *score_q5 = (kws_score_t)total_q5;
            } else {
                /* The path has reached the age limit, so the state stays empty. */
            }
        }
        cutoff_q5 -= context->slope_q5;
        score_q5++;
        start++;
        state++;
    } while (state != end);
    return total_q5;
}

KWS_INTERNAL KWS_NOINLINE kws_token_t trellis_run_step(kws_search_t *search, const int16_t *features)
{
    const kws_vocabulary_t *const vocabulary = search->decoder.vocabulary;
    const kws_chain_t *const chains = KWS_GET_ARRAY(kws_chain_t, vocabulary, chains);
    const kws_state_t *const states = KWS_GET_ARRAY(kws_state_t, vocabulary, states);
    kws_trellis_t *const trellis = &search->spotter.trellis;
    kws_token_t finished = {KWS_PRUNED, 0, KWS_NO_BACKPOINTER};
    kws_step_context_t context;
    int32_t first = 0;
    context.min_cutoff_q5 = (vocabulary->beam_q5 == 0u) ? (KWS_PRUNED / 2) : -(int32_t)vocabulary->beam_q5;
    context.slope_q5 = (int32_t)vocabulary->beam_q5 / KWS_RAMP_DIVISOR;
    context.first_cutoff_q5 = context.min_cutoff_q5 + (KWS_RAMP_STATES * context.slope_q5);
    context.step = search->decoder.step;
    context.age_limit = vocabulary->max_steps - 1u;
    scorer_begin_step(&context.scorer, vocabulary, features);
    KWS_TRACE(steps, search->decoder.step);
    KWS_TRACE(steps, search->reporter.segment_start);
    search->decoder.step++;
    for (int32_t index = 0; index < vocabulary->chain_count; index++) {
        const int32_t last_q5 = advance_chain(&context, &trellis->scores_q5[first], &trellis->starts[first],
                                              &states[first], &chains[index]);
        first += chains[index].length;
        if ((last_q5 != KWS_EMPTY) && ((last_q5 + states[first - 1].forward_q5) > finished.score_q5)) {
            finished = trellis_get_path(search, first - 1, index);
            finished.score_q5 = last_q5 + states[first - 1].forward_q5;
        }
    }
    KWS_TRACE_EACH(tokens, first, trellis_get_score_q5, trellis);
    return finished;
}

KWS_INTERNAL KWS_NOINLINE void trellis_prune_paths(kws_search_t *search, uint32_t end, int32_t step_count)
{
    const kws_vocabulary_t *const vocabulary = search->decoder.vocabulary;
    const kws_chain_t *const chains = KWS_GET_ARRAY(kws_chain_t, vocabulary, chains);
    const uint32_t step = search->decoder.step;
    const kws_start_t *const starts = search->spotter.trellis.starts;
    kws_score_t *const scores_q5 = trellis_get_score_array(&search->spotter.trellis);
    int32_t state = 0;
    for (const kws_chain_t *chain = chains; chain != &chains[vocabulary->chain_count]; chain++) {
        const int32_t offset =
            count_steps_between(step, end) - ((vocabulary->join_steps > 0u) ? chain->leading_silence : 0);
        for (const int32_t next = state + chain->length; state < next; state++) {
            const int32_t steps_before_end = offset + (kws_start_t)(step - starts[state]);
            if ((steps_before_end > 0) && (steps_before_end <= step_count)) {
                scores_q5[state] = KWS_EMPTY;
            }
        }
    }
}
