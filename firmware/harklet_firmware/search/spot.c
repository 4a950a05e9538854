/*
 * Keyword spotting: chooses which finished paths become events. docs/decisions.md specifies it.
 * Each chain is a left-to-right HMM of a word between leading and trailing silence. With KWS_HAS_JOINS, a detection,
 * which is a word that has reached its threshold, may replace the silence of an adjacent word.
 * A step is one output of the encoder. The candidate is the best finished path that has not been reported yet.
 */
#include "search/spot.h"

#include "search/reporter.h"
#include "search/trellis.h"
#include "search/word.h"

KWS_INLINE const kws_chain_t *get_path_chain(const kws_decoder_t *decoder, kws_token_t path)
{
    return &KWS_GET_ARRAY(kws_chain_t, decoder->vocabulary, chains)[path.backpointer];
}

/* Returns the step at which the word of `path` began, after its leading silence. */
static uint32_t get_word_start(const kws_decoder_t *decoder, kws_token_t path)
{
    return (decoder->step - tokens_get_age(decoder, path)) + get_path_chain(decoder, path)->leading_silence;
}

static bool is_above_threshold(const kws_decoder_t *decoder, kws_token_t path)
{
    return is_score_active(path.score_q5) &&
           (path.score_q5 >= vocabulary_get_threshold_q5(decoder->vocabulary, get_path_chain(decoder, path)->word));
}

KWS_INTERNAL void spot_begin_search(kws_search_t *search)
{
    search->spotter.candidate.score_q5 = KWS_PRUNED;
#if KWS_HAS_JOINS
    search->spotter.detection.score_q5 = KWS_PRUNED;
#endif
    trellis_begin_search(search);
}

#if KWS_HAS_JOINS
/* Returns whether `path` is active, and its word began before the step `end`. */
static bool is_overlapping(const kws_decoder_t *decoder, kws_token_t path, uint32_t end)
{
    return is_score_active(path.score_q5) && (count_steps_between(get_word_start(decoder, path), end) > 0);
}

#endif
/* Reports the word of `path`, which ended at the step `end`. Overlapping paths are pruned, so it is reported once. */
static void finalize_word(kws_search_t *search, kws_token_t path, uint32_t end)
{
    const kws_decoder_t *const decoder = &search->decoder;
    trellis_prune_paths(search, end, INT32_MAX);
#if KWS_HAS_JOINS
    if (is_overlapping(decoder, search->spotter.candidate, end)) {
        search->spotter.candidate.score_q5 = KWS_PRUNED;
    }
    if (is_overlapping(decoder, search->spotter.detection, end)) {
        search->spotter.is_detection_pending = false;
    }
#endif
    word_report_path(search, path, get_word_start(decoder, path), end);
}

KWS_INTERNAL KWS_COLD void spot_finalize_candidate(kws_search_t *search)
{
    const kws_token_t path = search->spotter.candidate;
    if (is_score_active(path.score_q5)) {
        search->spotter.candidate.score_q5 = KWS_PRUNED;
        const uint32_t end = search->spotter.candidate_step - get_path_chain(&search->decoder, path)->trailing_silence;
        finalize_word(search, path, end);
    }
}

#if KWS_HAS_JOINS
/*
 * Records `path`, whose word ended at the step `end`, as the latest detection. If it starts within `join_steps` after
 * the previous detection, it replaces that word's trailing silence, and that word is reported.
 */
static void record_detection(kws_search_t *search, kws_token_t path, uint32_t end)
{
    const kws_decoder_t *const decoder = &search->decoder;
    kws_spotter_t *const spotter = &search->spotter;
    const int32_t gap = count_steps_between(spotter->detection_end, get_word_start(decoder, path));
    if (!is_score_active(spotter->detection.score_q5)) {
        /* There is no previous detection. */
    } else if (gap >= 0) {
        if (spotter->is_detection_pending && (gap <= decoder->vocabulary->join_steps)) {
            finalize_word(search, spotter->detection, spotter->detection_end);
        }
    } else if (spotter->is_detection_pending && (path.score_q5 > spotter->detection.score_q5)) {
        /* The word was longer than first detected, so the paths that began between the two ends overlap it. */
        trellis_prune_paths(search, end, count_steps_between(spotter->detection_end, end));
    } else {
        return;
    }
    spotter->detection = path;
    spotter->detection_end = end;
    spotter->is_detection_pending = true;
}

/* Returns the best path that is above its threshold in the last state of its word. Ties go to the earlier chain. */
static KWS_NOINLINE kws_token_t find_best_detection(const kws_search_t *search)
{
    const kws_vocabulary_t *const vocabulary = search->decoder.vocabulary;
    const kws_chain_t *const chains = KWS_GET_ARRAY(kws_chain_t, vocabulary, chains);
    kws_token_t best = {KWS_PRUNED, 0, KWS_NO_BACKPOINTER};
    int32_t end = 0;
    for (int32_t index = 0; index < vocabulary->chain_count; index++) {
        const kws_chain_t *const chain = &chains[index];
        end += chain->length;
        const int32_t last = end - 1 - chain->trailing_silence;
        const int32_t score_q5 = trellis_get_score_q5(&search->spotter.trellis, last);
        if ((score_q5 > best.score_q5) && (score_q5 >= vocabulary_get_threshold_q5(vocabulary, chain->word))) {
            best = trellis_get_path(search, last, index);
        }
    }
    return best;
}

/* Starts a path in each chain's last state of leading silence, as if that silence had scored 0. */
static void bypass_leading_silence(kws_search_t *search)
{
    const kws_vocabulary_t *const vocabulary = search->decoder.vocabulary;
    const kws_chain_t *const chains = KWS_GET_ARRAY(kws_chain_t, vocabulary, chains);
    int32_t first = 0;
    for (int32_t index = 0; index < vocabulary->chain_count; index++) {
        const kws_chain_t *const chain = &chains[index];
        if (chain->leading_silence > 0u) {
            const int32_t last = first + chain->leading_silence - 1;
            const int32_t score_q5 = chain->weight_q5 - KWS_GET_ARRAY(kws_state_t, vocabulary, states)[last].forward_q5;
            if (score_q5 > trellis_get_score_q5(&search->spotter.trellis, last)) {
                const uint32_t start = search->decoder.step - chain->leading_silence;
                trellis_set_path(&search->spotter.trellis, last, score_q5, start);
            }
        }
        first += chain->length;
    }
}

/* Records this step's detections. Within `join_steps` after one, any word may start without leading silence. */
static void join_words(kws_search_t *search)
{
    const kws_decoder_t *const decoder = &search->decoder;
    const kws_spotter_t *const spotter = &search->spotter;
    const kws_token_t detection = find_best_detection(search);
    const kws_token_t candidate = spotter->candidate;
    if (is_score_active(detection.score_q5)) {
        record_detection(search, detection, decoder->step);
    }
    if ((spotter->candidate_step == decoder->step) && is_above_threshold(decoder, spotter->candidate)) {
        record_detection(search, candidate, decoder->step - get_path_chain(decoder, candidate)->trailing_silence);
    }
    if (is_score_active(spotter->detection.score_q5) &&
        ((decoder->step - spotter->detection_end) <= decoder->vocabulary->join_steps)) {
        bypass_leading_silence(search);
    }
}

#endif
/* Returns the steps until `path` is finalized. Below its threshold that is longer, as it may be the start of a word. */
static uint32_t get_timeout_steps(const kws_decoder_t *decoder, kws_token_t path)
{
    return is_above_threshold(decoder, path) ? decoder->vocabulary->short_timeout : decoder->vocabulary->long_timeout;
}

KWS_INTERNAL void spot_run_step(kws_search_t *search, const int16_t *features)
{
    const kws_decoder_t *const decoder = &search->decoder;
    kws_spotter_t *const spotter = &search->spotter;
    const kws_token_t finished = trellis_run_step(search, features);
#if KWS_HAS_ENROLLMENT
    spotter->finished = finished;
#endif
    if (finished.score_q5 > spotter->candidate.score_q5) {
        spotter->candidate = finished;
        spotter->candidate_step = decoder->step;
    } else if (is_score_active(spotter->candidate.score_q5) &&
               ((decoder->step - spotter->candidate_step) >= get_timeout_steps(decoder, spotter->candidate))) {
        spot_finalize_candidate(search);
    } else {
        /* The candidate, if any, stays pending. */
    }
#if KWS_HAS_JOINS
    if (decoder->vocabulary->join_steps > 0u) {
        join_words(search);
    }
#endif
}
