/*
 * Serializes a vocabulary with one word changed as a pack. It streams to the caller's function, and needs no buffer.
 * A pack is the binary format that kws_load reads.
 */
#ifndef KWS_PACK_WRITER_H
#define KWS_PACK_WRITER_H

#include <stdint.h>

#include "results.h"
#include "state.h"
#include "vocabulary.h"

/* The enrollment or the removal of one word. */
typedef struct {
    const kws_vocabulary_t *source; /* a spotter's vocabulary */
    int32_t word;                   /* the word's index */
    const kws_lesson_t *enrollment; /* NULL to remove the word */
    const char *label;              /* empty to remove the word */
    kws_writer_t *write;
    void *user; /* passed to `write` */
} kws_edit_t;

/**
 * Writes a pack of an edited vocabulary. The source vocabulary is not modified.
 * @param[in] edit  the source, the change, and the function that stores the pack
 * @return KWS_OK; KWS_NO_ROOM, before anything is written; or KWS_WRITE_FAILED
 */
KWS_INTERNAL kws_result_t pack_write_vocabulary(const kws_edit_t *edit);

#endif
