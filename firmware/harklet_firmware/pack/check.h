/*
 * Validation of packs. The search checks no count, offset or index of a vocabulary, so all are checked here.
 * A pack is a serialized vocabulary, in the format of pack/format.h.
 */
#ifndef KWS_CHECK_H
#define KWS_CHECK_H

#include <stddef.h>

#include "pack/format.h"
#include "results.h"
#include "vocabulary.h"

/**
 * Checks that untrusted bytes are an intact pack that this engine can use.
 * @param[in] pack  the bytes; may be NULL
 * @param[in] size  how many may be read
 * @return KWS_OK, KWS_NO_ROOM, or one of the KWS_PACK_ errors
 */
KWS_INTERNAL kws_result_t pack_check_contents(const void *pack, size_t size);

/* Returns the vocabulary of `pack`, which is the content of its first section. */
KWS_INLINE const kws_vocabulary_t *pack_get_vocabulary(const void *pack)
{
    return (const kws_vocabulary_t *)(const void *)((const uint8_t *)pack + sizeof(kws_pack_t) + sizeof(kws_section_t));
}

#endif
