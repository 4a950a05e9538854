/*
 * The backtrace of the phrase search: the words and tags of all active paths, as a tree of records in a fixed pool.
 * Each step of the search collects garbage by mark and sweep: a record that no active token reaches is free.
 */
#ifndef KWS_BACKTRACE_H
#define KWS_BACKTRACE_H

#include <stdbool.h>
#include <stdint.h>

#include "arch/compiler.h"
#include "state.h"

/* The allocator of records, valid for one step. */
typedef struct {
    kws_record_t *records;
    int32_t count;
    int32_t next; /* no record before this index is free */
    uint16_t step;
    bool is_marked[KWS_MAX_RECORDS];
} kws_pool_t;

/* Returns whether `record` holds a tag, and not a word. */
KWS_INLINE bool backtrace_is_tag(const kws_record_t *record)
{
    return record->label < 0;
}

/* Converts a tag's index to a record's label, or such a label back to the index. */
KWS_INLINE int32_t backtrace_convert_tag(int32_t tag)
{
    return -1 - tag;
}

/**
 * Starts a step with all records free.
 * @param[out] pool     the allocator
 * @param[in]  beam     owns the records
 * @param[in]  decoder  has the vocabulary and the current step
 */
KWS_INTERNAL void backtrace_init_pool(kws_pool_t *pool, kws_beam_t *beam, const kws_decoder_t *decoder);

/**
 * Marks the records of one path as in use.
 * @param[in,out] pool    the allocator
 * @param[in]     newest  the index of the path's newest record, or KWS_NO_BACKPOINTER
 */
KWS_INTERNAL void backtrace_mark_path(kws_pool_t *pool, int32_t newest);

/**
 * Appends a record to a token's path.
 * @param[in,out] pool   the allocator
 * @param[in,out] token  its backpointer is set to the new record
 * @param[in]     label  the index of the chain (the word's HMM) that the token has just left, or a converted tag
 * @return false if no record is free
 */
KWS_INTERNAL bool backtrace_add_record(kws_pool_t *pool, kws_token_t *token, int32_t label);

/**
 * Finds the last word of a path, skipping the tags after it.
 * @param[in] records  the pool's records
 * @param[in] newest   the index of the path's newest record, or KWS_NO_BACKPOINTER
 * @return the index of that word's record, or KWS_NO_BACKPOINTER if the path has no word
 */
KWS_INTERNAL int32_t backtrace_find_last_word(const kws_record_t *records, int32_t newest);

/**
 * Reverses a path in place, so that `previous` points forward in time. This invalidates all other paths.
 * @param[in,out] records  the pool's records
 * @param[in]     newest   the index of the path's newest record
 * @return the index of its oldest record
 */
KWS_INTERNAL int32_t backtrace_reverse_path(kws_record_t *records, int32_t newest);

#endif
