/*
 * The gate: the wake-word detector of a phrase model. A wake word opens a time window in which one phrase may start.
 * The candidate is the best wake word that has not been reported yet. docs/decisions.md specifies it.
 * A step is one output of the encoder, and a chain is the left-to-right HMM of one pronunciation.
 */
#include "search/gate.h"

#include "search/reporter.h"
#include "search/tokens.h"
#include "search/wake_window.h"

/* The timeout of a candidate below its threshold, which may be only the start of a wake word. It was chosen by hand. */
#define KWS_GATE_TIMEOUT_STEPS 5u
#define KWS_MAX_GATE_SCORE_Q5 (1 << 27) /* these paths have no maximum length, so their scores saturate */

KWS_INLINE const kws_gate_t *get_gate_header(const kws_search_t *search)
{
    return KWS_GET_ARRAY(kws_gate_t, search->decoder.vocabulary, gate);
}

KWS_INLINE const kws_chain_t *get_gate_chains(const kws_search_t *search)
{
    return (const kws_chain_t *)vocabulary_get_address(search->decoder.vocabulary, get_gate_header(search)->chains);
}

KWS_INTERNAL void gate_clear_paths(kws_search_t *search)
{
    tokens_prune_all(search->gate.tokens, KWS_MAX_GATE_STATES);
    search->gate.candidate.score_q5 = KWS_PRUNED;
}

static int16_t compute_wake_confidence(const kws_search_t *search)
{
    return reporter_compute_confidence(search->gate.candidate.score_q5, get_gate_header(search)->scale_q8);
}

/* Returns whether the candidate passes the caller's settings. */
static bool is_wake_word_accepted(const kws_search_t *search)
{
    const int32_t word = get_gate_chains(search)[search->gate.candidate.backpointer].word;
    return reporter_is_accepted(&search->reporter, compute_wake_confidence(search),
                                reporter_get_min_confidence(search, word));
}

KWS_INTERNAL void gate_finalize_candidate(kws_search_t *search)
{
    kws_gate_state_t *const gate = &search->gate;
    if (!is_score_active(gate->candidate.score_q5)) {
        return;
    }
    if (is_wake_word_accepted(search)) {
        kws_event_t event = reporter_make_empty_event(compute_wake_confidence(search));
        const uint16_t step_count = (uint16_t)(gate->candidate_step - gate->candidate.start);
        event.word = get_gate_chains(search)[gate->candidate.backpointer].word;
        event.start = reporter_get_position(&search->reporter, gate->candidate_step - step_count);
        event.end = reporter_get_position(&search->reporter, gate->candidate_step);
        event.ends_phrase = true;
        wake_window_open_at(search, event.end);
        search->reporter.on_word(&event, search->reporter.user);
    }
    gate_clear_paths(search);
}

/* Advances the tokens by one step. Returns the best in a last state whose score exceeds its chain's weight. */
static kws_token_t advance_gate_tokens(kws_search_t *search, const int16_t *scores_q5)
{
    const kws_gate_t *const header = get_gate_header(search);
    const kws_state_t *states = (const kws_state_t *)vocabulary_get_address(search->decoder.vocabulary, header->states);
    kws_token_t *tokens = search->gate.tokens;
    kws_token_t finished = {KWS_PRUNED, 0, KWS_NO_BACKPOINTER};
    for (int32_t index = 0; index < header->chain_count; index++) {
        const kws_chain_t *const chain = &get_gate_chains(search)[index];
        const kws_token_t incoming = {chain->weight_q5, (uint16_t)search->decoder.step, to_int16(index)};
        tokens_advance_chain(incoming, tokens, states, chain->length, scores_q5);
        for (int32_t state = 0; state < chain->length; state++) {
            tokens[state].score_q5 = min32(tokens[state].score_q5, KWS_MAX_GATE_SCORE_Q5);
        }
        tokens += chain->length;
        states += chain->length;
        if (tokens[-1].score_q5 > max32(finished.score_q5, chain->weight_q5)) {
            finished = tokens[-1];
        }
    }
    return finished;
}

KWS_INTERNAL KWS_NOINLINE bool gate_run_step(kws_search_t *search, int16_t *scores_q5)
{
    kws_gate_state_t *const gate = &search->gate;
    const uint32_t next_step = search->decoder.step + 1u;
    if (search->decoder.vocabulary->gate == 0u) {
        return false;
    }
    for (int32_t i = get_gate_header(search)->first_mixture; i < search->decoder.vocabulary->mixture_count; i++) {
        scores_q5[i] = to_int16(min32(scores_q5[i], get_gate_header(search)->ceiling_q5));
    }
    const kws_token_t finished = advance_gate_tokens(search, scores_q5);
    if (finished.score_q5 > gate->candidate.score_q5) {
        gate->candidate = finished;
        gate->candidate_step = next_step;
        /* An accepted candidate restarts the phrase search. With score_q5 < 0, it does so only if no window is open. */
        return is_wake_word_accepted(search) && ((finished.score_q5 >= 0) || !search->window.is_open);
    }
    if ((gate->candidate.score_q5 >= 0) || ((next_step - gate->candidate_step) >= KWS_GATE_TIMEOUT_STEPS)) {
        gate_finalize_candidate(search);
    }
    return false;
}

KWS_INTERNAL bool gate_admit_phrase(kws_search_t *search, uint32_t start)
{
    return wake_window_admit_phrase(search, start) || (search->decoder.vocabulary->gate == 0u);
}
