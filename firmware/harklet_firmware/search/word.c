/* Builds the event of a single word. A path's backpointer is the index of its chain (the word's HMM). */
#include "search/word.h"

#include "search/reporter.h"

KWS_INTERNAL void word_report_path(const kws_search_t *search, kws_token_t path, uint32_t start_step, uint32_t end_step)
{
    const kws_reporter_t *const reporter = &search->reporter;
    const kws_vocabulary_t *const vocabulary = search->decoder.vocabulary;
    const int16_t word = KWS_GET_ARRAY(kws_chain_t, vocabulary, chains)[path.backpointer].word;
    const int32_t margin_q5 = path.score_q5 - vocabulary_get_threshold_q5(vocabulary, word);
    const int16_t confidence = reporter_compute_confidence(margin_q5, vocabulary->scale_q8);
    if (reporter_is_accepted(reporter, confidence, reporter_get_min_confidence(search, word))) {
        const uint32_t start = reporter_get_position(reporter, start_step);
        const uint32_t end = reporter_get_position(reporter, end_step);
#if KWS_HAS_PHRASES
        kws_event_t event = reporter_make_empty_event(confidence);
        event.word = word;
        event.start = start;
        event.end = end;
        event.ends_phrase = true;
#else
        kws_event_t event = {.word = word, .confidence = confidence, .start = start, .end = end};
#endif
#if KWS_STEREO
        event.direction = reporter->direction_log[(end / KWS_DIRECTION_LOG_INTERVAL) % KWS_DIRECTION_LOG_LENGTH];
#endif
        reporter->on_word(&event, reporter->user);
    }
}
