/*
 * Dispatches to the vocabulary's decision, which is its kind of search: spotting, utterances or phrases. A decision
 * that the engine leaves out has empty inline functions. The gate is the wake-word detector of a phrase model.
 */
#include "search/search.h"

#include "search/gate.h"
#include "search/phrase.h"
#include "search/spot.h"
#include "search/utterance.h"
#include "vocabulary.h"

#define KWS_DECISION_COUNT (KWS_HAS_SPOTTING + KWS_HAS_UTTERANCES + KWS_HAS_PHRASES)

/* Returns whether to call the functions of `decision`. An engine that has only one decision needs no run-time test. */
KWS_INLINE bool uses_decision(const kws_search_t *search, uint8_t decision)
{
    return (KWS_DECISION_COUNT == 1) || (search->decoder.vocabulary->decision == decision);
}

KWS_INTERNAL KWS_COLD void search_begin_segment(kws_search_t *search)
{
    search->reporter.segment_start = search->reporter.position - KWS_FRAME;
    search->decoder.step = 0;
    if (uses_decision(search, KWS_DECISION_SPOT)) {
        spot_begin_search(search);
    }
    if (uses_decision(search, KWS_DECISION_UTTERANCE)) {
        utterance_begin_search(search);
    }
    if (uses_decision(search, KWS_DECISION_PHRASE)) {
        phrase_begin_search(search);
    }
    gate_clear_paths(search);
}

KWS_INTERNAL KWS_NOINLINE void search_run_step(kws_search_t *search, const int16_t *features, bool is_active)
{
    if (uses_decision(search, KWS_DECISION_SPOT)) {
        spot_run_step(search, features);
    }
    if (uses_decision(search, KWS_DECISION_UTTERANCE)) {
        utterance_run_step(search, features, is_active);
    }
    if (uses_decision(search, KWS_DECISION_PHRASE)) {
        phrase_run_step(search, features);
    }
}

KWS_INTERNAL KWS_NOINLINE void search_end_segment(kws_search_t *search, bool is_complete)
{
    if (uses_decision(search, KWS_DECISION_SPOT)) {
        spot_finalize_candidate(search);
    }
    if (is_complete && uses_decision(search, KWS_DECISION_UTTERANCE)) {
        utterance_finalize_result(search);
    }
    gate_finalize_candidate(search);
    if (is_complete && uses_decision(search, KWS_DECISION_PHRASE)) {
        phrase_finalize_result(search);
    }
}
