/*
 * Executes the semantic actions on a phrase's path.
 * The path is a list of backtrace records, each of a grammar tag or of a chain (the HMM of one pronunciation). An
 * action sets the intent, or one of its parameters (a slot), or both.
 */
#include "search/semantics.h"

#include "search/backtrace.h"
#include "search/tokens.h"
#include "vocabulary.h"

KWS_INTERNAL void semantics_apply_actions(const kws_search_t *search, int32_t oldest, kws_event_t *event)
{
    const kws_vocabulary_t *const vocabulary = search->decoder.vocabulary;
    const kws_record_t *const records = search->phrase.beam.records;
    if (vocabulary->actions == 0u) {
        return;
    }
    for (int32_t index = oldest; index != KWS_NO_BACKPOINTER; index = records[index].previous) {
        const int32_t label = records[index].label;
        const int32_t action_index =
            backtrace_is_tag(&records[index]) ? (vocabulary->chain_count + backtrace_convert_tag(label)) : label;
        const kws_action_t *const action = &KWS_GET_ARRAY(kws_action_t, vocabulary, actions)[action_index];
        if (action->intent != KWS_NO_INTENT) {
            event->intent = action->intent;
        }
        if (action->slot != KWS_NO_SLOT) {
            const uint32_t base = (action->is_additive != 0u) ? (uint32_t)event->slots[action->slot] : 0u;
            const uint32_t sum = base + (uint32_t)action->value;
            event->slots[action->slot] = (int32_t)sum;
        }
    }
}
