/*
 * End detection, confidence and events of phrases. docs/decisions.md specifies them.
 * A step is one output of the encoder, and a chain is the left-to-right HMM of one pronunciation. A record is one word
 * or tag in a path's backtrace. The gate is the optional wake-word detector that must fire before a phrase.
 */
#include "search/phrase.h"

#include "search/backtrace.h"
#include "search/beam.h"
#include "search/gate.h"
#include "search/reporter.h"
#include "search/scorer.h"
#include "search/semantics.h"
#include "search/tokens.h"
#include "search/wake_window.h"

/* No script refits these empirical constants. */
#define KWS_SILENCE_SCORE_Q5 (-16) /* a step is silent if silence or the background is within 0.5 nat of the best */
#define KWS_SPEECH_SCORE_Q5 (-96)  /* it is speech if silence is more than 3 nats below the best */
#define KWS_FINAL_BEAM_Q5 384      /* a complete path may score 12 nats below the best path */
#define KWS_PRIOR_STEPS 10         /* added to a phrase's length, so that one step doesn't dominate a short phrase */

#define KWS_MAX_WORD_SCORE_Q5 (1 << 24) /* in magnitude, so that the weighted sum can't overflow */

bool kws_has_tag(const kws_event_t *event, int tag)
{
    return (tag >= 0) && (tag < KWS_MAX_TAGS) && (((event->tags[tag >> 5] >> (tag & 31)) & 1u) != 0u);
}

KWS_INTERNAL void phrase_begin_search(kws_search_t *search)
{
    kws_phrase_t *const phrase = &search->phrase;
    beam_begin_search(&phrase->beam, &search->decoder);
    phrase->first_step = search->decoder.step;
    phrase->silence_steps = 0;
    phrase->is_incomplete = true;
}

/* Returns the position in samples of a recent step, of which `step` has the low 16 bits. */
static uint32_t get_recent_position(const kws_search_t *search, uint16_t step)
{
    return reporter_get_position(&search->reporter, search->decoder.step - (uint16_t)(search->decoder.step - step));
}

/*
 * Emits an event for each word of the reversed path that starts at the record `oldest`. An event has the tags that
 * follow its word, and the first event also those before it.
 */
static void report_words(const kws_search_t *search, int32_t oldest, int16_t confidence)
{
    const kws_chain_t *const chains = KWS_GET_ARRAY(kws_chain_t, search->decoder.vocabulary, chains);
    const kws_record_t *const records = search->phrase.beam.records;
    kws_event_t common = reporter_make_empty_event(confidence);
    int32_t index = oldest;
    semantics_apply_actions(search, oldest, &common);
    while (index != KWS_NO_BACKPOINTER) {
        kws_event_t event = common;
        while ((index != KWS_NO_BACKPOINTER) && (backtrace_is_tag(&records[index]) || (event.word == KWS_NO_WORD))) {
            const kws_record_t *const record = &records[index];
            if (backtrace_is_tag(record)) {
                const int32_t tag = backtrace_convert_tag(record->label);
                event.tags[tag >> 5] |= (uint32_t)1 << (tag & 31);
            } else {
                event.word = chains[record->label].word;
                event.start = get_recent_position(search, record->start);
                event.end = get_recent_position(search, record->end);
            }
            index = record->previous;
        }
        event.ends_phrase = index == KWS_NO_BACKPOINTER;
        search->reporter.on_word(&event, search->reporter.user);
    }
}

#if KWS_HAS_WORST_WORD_WEIGHT
typedef struct {
    int32_t score_q5; /* including the silence before the word */
    int32_t step_count;
} kws_scored_word_t;

/* Returns the lowest-scoring word of the path whose newest record is `newest`. Ties go to the later word. */
static kws_scored_word_t find_worst_word(const kws_search_t *search, int32_t newest)
{
    const kws_chain_t *const chains = KWS_GET_ARRAY(kws_chain_t, search->decoder.vocabulary, chains);
    const kws_record_t *const records = search->phrase.beam.records;
    kws_scored_word_t worst = {KWS_MAX_WORD_SCORE_Q5, 0};
    int32_t index = backtrace_find_last_word(records, newest);
    while (index != KWS_NO_BACKPOINTER) {
        const kws_record_t *const record = &records[index];
        index = backtrace_find_last_word(records, record->previous);
        const int32_t entry_q5 =
            ((index == KWS_NO_BACKPOINTER) ? 0 : records[index].score_q5) + chains[record->label].weight_q5;
        const int32_t score_q5 = max32(record->score_q5 - entry_q5, -KWS_MAX_WORD_SCORE_Q5);
        if (score_q5 < worst.score_q5) {
            worst = (kws_scored_word_t){score_q5, (uint16_t)(record->end - record->start)};
        }
    }
    return worst;
}

#endif
/* The confidence excludes the grammar's word weights. The highest threshold of the words applies to the phrase. */
KWS_INTERNAL KWS_COLD void phrase_finalize_result(kws_search_t *search)
{
    const kws_vocabulary_t *const vocabulary = search->decoder.vocabulary;
    const kws_token_t path = tokens_get_finished_path(&search->decoder);
    kws_record_t *const records = search->phrase.beam.records;
    int32_t score_q5 = path.score_q5;
    int32_t threshold_q5 = KWS_PRUNED;
    int32_t speech_steps = 0;
    int32_t min_confidence = INT16_MIN;
    uint16_t first_step = 0;
    if (search->phrase.is_incomplete || !is_score_active(score_q5)) {
        return;
    }
    for (int32_t index = backtrace_find_last_word(records, path.backpointer); index != KWS_NO_BACKPOINTER;
         index = backtrace_find_last_word(records, records[index].previous)) {
        const kws_chain_t *const chain = &KWS_GET_ARRAY(kws_chain_t, vocabulary, chains)[records[index].label];
        min_confidence = max32(min_confidence, reporter_get_min_confidence(search, chain->word));
        score_q5 -= chain->weight_q5;
        threshold_q5 = max32(threshold_q5, vocabulary_get_threshold_q5(vocabulary, chain->word));
        speech_steps += (uint16_t)(records[index].end - records[index].start);
        first_step = records[index].start;
    }
    if (speech_steps > 0) {
#if KWS_HAS_WORST_WORD_WEIGHT
        const kws_scored_word_t worst = find_worst_word(search, path.backpointer);
        score_q5 += (int32_t)vocabulary->worst_word_weight * worst.score_q5;
        speech_steps += (int32_t)vocabulary->worst_word_weight * worst.step_count;
#endif
        const int32_t mean_q5 = score_q5 / (speech_steps + KWS_PRIOR_STEPS);
        const int16_t confidence = reporter_compute_confidence(mean_q5 - threshold_q5, vocabulary->scale_q8);
        bool is_reported = reporter_is_accepted(&search->reporter, confidence, min_confidence);
        if (is_reported) {
            is_reported = gate_admit_phrase(search, get_recent_position(search, first_step));
        }
        if (is_reported) {
            report_words(search, backtrace_reverse_path(records, path.backpointer), confidence);
        }
    }
}

/* Makes every mixture's score in `scores_q5` relative to the best one. */
static void subtract_best_score(const kws_vocabulary_t *vocabulary, int16_t *scores_q5)
{
    const int32_t count = vocabulary->mixture_count;
    int32_t best_q5 = -KWS_MAX_SCORE_Q5;
    for (int32_t mixture = 0; mixture < count; mixture++) {
        best_q5 = max32(best_q5, scores_q5[mixture]);
    }
    for (int32_t mixture = 0; mixture < count; mixture++) {
        scores_q5[mixture] = to_int16(scores_q5[mixture] - best_q5);
    }
}

/* Returns whether the graph's last node has a path with the words of `best`, or within KWS_FINAL_BEAM_Q5 of it. */
static bool is_phrase_complete(const kws_search_t *search, kws_token_t best)
{
    const kws_record_t *const records = search->phrase.beam.records;
    const kws_token_t finished = tokens_get_finished_path(&search->decoder);
    return is_score_active(finished.score_q5) && ((finished.score_q5 > (best.score_q5 - KWS_FINAL_BEAM_Q5)) ||
                                                  (backtrace_find_last_word(records, finished.backpointer) ==
                                                   backtrace_find_last_word(records, best.backpointer)));
}

KWS_INTERNAL KWS_NOINLINE void phrase_run_step(kws_search_t *search, const int16_t *features)
{
    const kws_vocabulary_t *const vocabulary = search->decoder.vocabulary;
    kws_phrase_t *const phrase = &search->phrase;
    kws_scorer_t scorer;
    int16_t *const scores_q5 = scorer.scores_q5;
    KWS_TRACE(steps, search->decoder.step);
    KWS_TRACE(steps, search->reporter.segment_start);
    scorer_begin_step(&scorer, vocabulary, features);
    scorer_compute_all(&scorer, vocabulary->mixture_count);
    const bool has_wake_word = gate_run_step(search, scores_q5);
    subtract_best_score(vocabulary, scores_q5);
    const kws_best_token_t best = beam_run_step(&phrase->beam, &search->decoder, scores_q5);
    const uint32_t elapsed_steps = search->decoder.step - phrase->first_step;
    const int32_t length = (int32_t)elapsed_steps;
    const bool has_words = backtrace_find_last_word(phrase->beam.records, best.token.backpointer) != KWS_NO_BACKPOINTER;
    bool is_end = length == vocabulary->max_steps;
    const bool is_in_word = best.silence_mixture == KWS_IN_WORD;
    if (is_in_word) {
        phrase->silence_steps = 0;
        phrase->is_incomplete = false;
    } else {
        /* An incomplete phrase may still have a path to the last node, which aligned its last words to silence. */
        phrase->is_incomplete = !has_words || !is_phrase_complete(search, best.token);
        /* A new word's path takes several steps to become the best, so its onset is detected from the scores. */
        const bool is_silent =
            max32(scores_q5[best.silence_mixture], scores_q5[KWS_BACKGROUND]) >= KWS_SILENCE_SCORE_Q5;
        const int32_t short_timeout = (length < (vocabulary->max_steps * 3 / 4)) ? vocabulary->short_timeout : 1;
        const int32_t timeout = (has_words && phrase->is_incomplete) ? vocabulary->long_timeout : short_timeout;
        phrase->silence_steps++;
        is_end = is_end || (is_silent && (phrase->silence_steps >= timeout));
    }
    if (has_wake_word) { /* It discards the phrase in progress. */
        phrase->is_incomplete = true;
        is_end = true;
    }
    if (is_end) {
        phrase_finalize_result(search);
        phrase_begin_search(search);
    }
    wake_window_count_step(search, is_in_word || (scores_q5[best.silence_mixture] < KWS_SPEECH_SCORE_Q5),
                           !is_end && (is_in_word || has_words));
}
