/* The pool of backtrace records of the phrase search. Each is one word or grammar tag of a path. */
#include "search/backtrace.h"

#include "search/tokens.h"

KWS_INTERNAL void backtrace_init_pool(kws_pool_t *pool, kws_beam_t *beam, const kws_decoder_t *decoder)
{
    const int32_t count = decoder->vocabulary->record_count;
    pool->records = beam->records;
    pool->count = count;
    pool->next = 0;
    pool->step = (uint16_t)decoder->step;
    for (int32_t index = 0; index < count; index++) {
        pool->is_marked[index] = false;
    }
}

KWS_INTERNAL void backtrace_mark_path(kws_pool_t *pool, int32_t newest)
{
    for (int32_t i = newest; (i != KWS_NO_BACKPOINTER) && !pool->is_marked[i]; i = pool->records[i].previous) {
        pool->is_marked[i] = true;
    }
}

KWS_INTERNAL bool backtrace_add_record(kws_pool_t *pool, kws_token_t *token, int32_t label)
{
    while ((pool->next < pool->count) && pool->is_marked[pool->next]) {
        pool->next++;
    }
    if (pool->next == pool->count) {
        return false;
    }
    kws_record_t *const record = &pool->records[pool->next];
    record->previous = token->backpointer;
    record->label = to_int16(label);
    record->start = token->start;
    record->end = pool->step;
#if KWS_HAS_WORST_WORD_WEIGHT
    record->score_q5 = token->score_q5;
#endif
    token->backpointer = to_int16(pool->next);
    pool->next++;
    return true;
}

KWS_INTERNAL int32_t backtrace_find_last_word(const kws_record_t *records, int32_t newest)
{
    int32_t index = newest;
    while ((index != KWS_NO_BACKPOINTER) && backtrace_is_tag(&records[index])) {
        index = records[index].previous;
    }
    return index;
}

KWS_INTERNAL int32_t backtrace_reverse_path(kws_record_t *records, int32_t newest)
{
    int32_t reversed = KWS_NO_BACKPOINTER;
    int32_t index = newest;
    while (index != KWS_NO_BACKPOINTER) {
        const int32_t earlier = records[index].previous;
        records[index].previous = to_int16(reversed);
        reversed = index;
        index = earlier;
    }
    return reversed;
}
