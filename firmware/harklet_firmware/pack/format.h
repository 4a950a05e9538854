/*
 * The format of a pack: a header, sections, and a CRC-32 of both. Each is a whole number of little-endian 32-bit words.
 * The first section is a vocabulary, which kws_load can substitute for the built-in one.
 * docs/packs.md specifies the format.
 */
#ifndef KWS_FORMAT_H
#define KWS_FORMAT_H

#include <stdint.h>

#include "arch/compiler.h"

#define KWS_PACK_MAGIC 0x504C4B48u /* "HKLP" */
#define KWS_PACK_VERSION 1u
#define KWS_SECTION_VOCABULARY 1u
#define KWS_SECTION_NAMES 2u
#define KWS_NAME_KINDS 4u               /* in a names section: tags, intents, slots and values */
#define KWS_FIRST_OPTIONAL_SECTION 256u /* an engine skips unknown sections of this kind or higher */
#define KWS_CRC_START 0xFFFFFFFFu

typedef struct {
    uint32_t magic;
    uint32_t version;
    uint32_t size; /* in bytes, of the whole pack */
    uint32_t encoder_hash_high;
    uint32_t encoder_hash_low;
} kws_pack_t;

typedef struct {
    uint32_t kind;
    uint32_t size; /* in bytes, of the content that follows */
} kws_section_t;

/**
 * Updates zlib's CRC-32 with four bytes.
 * @param[in] crc   the previous result, or KWS_CRC_START
 * @param[in] word  the bytes, in little-endian order
 * @return the new CRC. A pack stores the bitwise complement of the last one
 */
KWS_INTERNAL uint32_t pack_update_crc(uint32_t crc, uint32_t word);

#endif
