/*
 * Decodes and scores whole utterances, for isolated words and for speakers. docs/decisions.md specifies it.
 * A step is one output of the encoder, and a chain is the left-to-right HMM of one pronunciation. A step is active if
 * the endpointer detected speech in one of its frames.
 */
#include "search/utterance.h"

#if KWS_STORES_SPEECH
#include "search/cmvn.h"
#endif
#include "search/tokens.h"
#include "search/viterbi.h"
#include "search/word.h"

KWS_INTERNAL void utterance_begin_search(kws_search_t *search)
{
    kws_decoder_t *const decoder = &search->decoder;
    tokens_prune_all(decoder->tokens, decoder->vocabulary->state_count);
    tokens_prune_all(decoder->nodes, decoder->vocabulary->node_count);
    tokens_start_path(decoder);
    search->utterance.first_step = decoder->step;
    search->utterance.step_count = 0;
    search->utterance.active_length = 0;
    search->utterance.unscored_step_count = 0;
}

/* accept_step receives the `features` of one step, and decode_buffered_steps completes the search at the end. */
#if KWS_STORES_SPEECH
KWS_INLINE void accept_step(kws_search_t *search, const int16_t *features, bool is_active)
{
    (void)is_active;
    for (int32_t i = 0; i < KWS_FEATURES; i++) {
        search->utterance.features[search->utterance.step_count][i] = features[i];
    }
}

static void decode_buffered_steps(kws_search_t *search)
{
    kws_utterance_t *const utterance = &search->utterance;
    const kws_span_t span =
        cmvn_normalize_segment(utterance->features, min32(utterance->active_length, utterance->step_count));
    utterance->first_step += (uint32_t)span.first;
    search->decoder.step = utterance->first_step;
    for (int32_t step = span.first; step < span.end; step++) {
        viterbi_run_step(search, utterance->features[step]);
    }
}
#else
KWS_INLINE void accept_step(kws_search_t *search, const int16_t *features, bool is_active)
{
    if (is_active || (search->decoder.vocabulary->active_steps_only == 0u)) {
        viterbi_run_step(search, features);
    } else {
        search->decoder.step++;
        search->utterance.unscored_step_count++;
    }
}

KWS_INLINE void decode_buffered_steps(const kws_search_t *search)
{
    (void)search;
}
#endif

/* Returns the best score in the last state of a chain whose word is not that of `path`, or 0 if there is none. */
static int32_t find_competitor_score_q5(const kws_decoder_t *decoder, kws_token_t path)
{
    const kws_chain_t *const chains = KWS_GET_ARRAY(kws_chain_t, decoder->vocabulary, chains);
    int32_t best_q5 = KWS_PRUNED;
    int32_t last = -1;
    for (int32_t index = 0; index < decoder->vocabulary->chain_count; index++) {
        last += chains[index].length;
        if ((chains[index].word != KWS_NO_WORD) && (chains[index].word != chains[path.backpointer].word)) {
            best_q5 = max32(best_q5, decoder->tokens[last].score_q5);
        }
    }
    return is_score_active(best_q5) ? best_q5 : 0;
}

/* An utterance of fewer than `short_timeout` scored steps is ignored as a click, since its mean score is unreliable. */
KWS_INTERNAL KWS_COLD void utterance_finalize_result(kws_search_t *search)
{
    kws_decoder_t *const decoder = &search->decoder;
    const kws_utterance_t *const utterance = &search->utterance;
    const uint32_t next_step = utterance->first_step + utterance->step_count;
    if (utterance->active_length > 0u) {
        decode_buffered_steps(search);
        const uint32_t length = decoder->step - utterance->first_step;
        const uint32_t end =
            utterance->first_step + ((utterance->active_length < length) ? utterance->active_length : length);
        const int32_t scored_count = (int32_t)length - (int32_t)utterance->unscored_step_count;
        kws_token_t path = tokens_get_finished_path(decoder);
        if (is_score_active(path.score_q5) && (path.backpointer != KWS_NO_BACKPOINTER) &&
            (scored_count >= decoder->vocabulary->short_timeout)) {
            const int32_t competitor_q5 = find_competitor_score_q5(decoder, path) / scored_count;
            path.score_q5 =
                (path.score_q5 / scored_count) - ((competitor_q5 * decoder->vocabulary->competitor_weight_q8) >> 8);
            word_report_path(search, path, decoder->step - tokens_get_age(decoder, path), end);
        }
    }
    decoder->step = next_step;
}

KWS_INTERNAL void utterance_run_step(kws_search_t *search, const int16_t *features, bool is_active)
{
    kws_utterance_t *const utterance = &search->utterance;
    accept_step(search, features, is_active);
    utterance->step_count++;
    if (is_active) {
        utterance->active_length = (uint16_t)(utterance->step_count + KWS_LAG);
    }
    if (utterance->step_count == search->decoder.vocabulary->max_steps) {
        utterance_finalize_result(search);
        utterance_begin_search(search);
    }
}
