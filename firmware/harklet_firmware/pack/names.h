/*
 * Firmware compares events with the constants of its built-in model. These checks compare a pack's names with the
 * built-in names, index by index, so that no constant changes its meaning. docs/packs.md specifies the rules.
 * A pack is a serialized vocabulary, for kws_load.
 */
#ifndef KWS_NAMES_H
#define KWS_NAMES_H

#include <stdbool.h>
#include <stdint.h>

#include "pack/format.h"
#include "results.h"
#include "vocabulary.h"

/**
 * Compares two names, without the C library.
 * @param[in] first   a zero-terminated string
 * @param[in] second  a zero-terminated string
 * @return whether they are equal
 */
KWS_INTERNAL bool names_are_equal(const char *first, const char *second);

/**
 * Compares the words of a vocabulary with the built-in words.
 * @param[in] vocabulary     a valid vocabulary
 * @param[in] changed_word   the index of a word that is treated as having `changed_label`, or KWS_NO_WORD
 * @param[in] changed_label  that word's label; unused with KWS_NO_WORD
 * @return whether the vocabulary keeps the built-in words' indices, or has no built-in word
 */
KWS_INTERNAL bool names_has_compatible_word_ids(const kws_vocabulary_t *vocabulary, int32_t changed_word,
                                                const char *changed_label);

/**
 * Validates a pack's names section, and compares the pack's words, tags, intents, slots and values with the built-in.
 * @param[in] vocabulary  the pack's vocabulary, which must be valid
 * @param[in] section     the section's header, followed by its content
 * @return KWS_OK, KWS_PACK_DAMAGED or KWS_PACK_OTHER_NUMBERS
 */
KWS_INTERNAL kws_result_t names_check_section(const kws_vocabulary_t *vocabulary, const kws_section_t *section);

#endif
