/*
 * Validation of packs. In this file, `header` is a vocabulary's header, and `size` is that vocabulary's in bytes.
 * A pack is a serialized vocabulary. In it, a chain is the left-to-right HMM of one pronunciation, the gate is the
 * wake-word detector of a phrase model, and the decision is the kind of search: spotting, utterances or phrases.
 */
#include "pack/check.h"

#include <stdbool.h>

#include "arithmetic.h"
#include "event.h"
#include "pack/names.h"
#include "search/scorer.h"
#include "tables.h"

/* Within these limits no score overflows. */
#define KWS_MAX_PATH_STEPS 2000u
#define KWS_MAX_HANGOVER 1000u
#define KWS_MAX_PHRASE_CHAIN_LENGTH 255u
#define KWS_MAX_THRESHOLD_Q5 (1 << 24)
#define KWS_MAX_COMPETITOR_WEIGHT_Q8 256u
#define KWS_MAX_WORST_WORD_WEIGHT 16u
#define KWS_MAX_BIN_SHIFT 15u
#define KWS_HISTOGRAM_BITS 5u /* log2 of the bin count in search/beam.c */

/* One bit for each decision that the engine has. */
#define KWS_SUPPORTED_DECISIONS                                                                 \
    ((KWS_HAS_SPOTTING << KWS_DECISION_SPOT) | (KWS_HAS_UTTERANCES << KWS_DECISION_UTTERANCE) | \
     (KWS_HAS_PHRASES << KWS_DECISION_PHRASE))

static bool are_stages_supported(const kws_vocabulary_t *header)
{
    return (header->decision <= KWS_DECISION_PHRASE) && (((KWS_SUPPORTED_DECISIONS >> header->decision) & 1) != 0) &&
           ((KWS_HAS_VARIANCES != 0) || (header->quadratic_rows == 0u)) &&
           ((KWS_HAS_COHORT != 0) || (header->cohort == 0u)) &&
           ((KWS_HAS_WORST_WORD_WEIGHT != 0) || (header->worst_word_weight == 0u)) &&
           ((KWS_HAS_SEMANTICS != 0) || (header->actions == 0u)) && ((KWS_HAS_GATE != 0) || (header->gate == 0u));
}

static bool are_counts_within_capacity(const kws_vocabulary_t *header)
{
    return (header->word_count <= KWS_MAX_WORDS) && (header->mixture_count <= KWS_MAX_MIXTURES) &&
           (header->state_count <= KWS_MAX_STATES) && (header->chain_count <= KWS_MAX_CHAINS) &&
           (header->node_count <= KWS_MAX_NODES) && (header->record_count <= KWS_MAX_RECORDS) &&
           ((KWS_STORES_SPEECH == 0) || (header->max_steps <= KWS_MAX_STORED_STEPS));
}

static bool are_settings_valid(const kws_vocabulary_t *header)
{
    const bool histogram_covers_beam = (header->bin_shift <= KWS_MAX_BIN_SHIFT) &&
                                       (header->beam_q5 <= ((uint32_t)1 << (header->bin_shift + KWS_HISTOGRAM_BITS)));
    return (histogram_covers_beam || (header->decision != KWS_DECISION_PHRASE)) && (header->mixture_count > 0u) &&
           (header->node_count > 0u) && (header->max_steps > 0u) && (header->max_steps <= KWS_MAX_PATH_STEPS) &&
           (header->short_timeout > 0u) && (header->competitor_weight_q8 <= KWS_MAX_COMPETITOR_WEIGHT_Q8) &&
           (header->ceiling_q5 <= KWS_MAX_SCORE_Q5) && (header->hangover <= KWS_MAX_HANGOVER) &&
           (header->hangover_in_noise <= KWS_MAX_HANGOVER) && (header->worst_word_weight <= KWS_MAX_WORST_WORD_WEIGHT);
}

/*
 * Returns whether an array of `byte_count` bytes at `offset` has its `alignment`, and lies within `size` bytes.
 * Element counts have 16 bits, so no caller's `byte_count` has overflowed.
 */
static KWS_NOINLINE bool is_array_in_bounds(uint32_t size, uint32_t offset, size_t byte_count, uint32_t alignment)
{
    return ((offset & (alignment - 1u)) == 0u) && (offset <= size) && (byte_count <= (size - offset));
}

static bool are_mixtures_valid(const kws_vocabulary_t *header, uint32_t size)
{
    if (!is_array_in_bounds(size, header->mixture_starts, (header->mixture_count + 1u) * sizeof(uint16_t), 2u)) {
        return false;
    }
    const uint16_t *const starts = KWS_GET_ARRAY(uint16_t, header, mixture_starts);
    for (int32_t mixture = 0; mixture < header->mixture_count; mixture++) {
        if (starts[mixture] >= starts[mixture + 1]) {
            return false;
        }
    }
    const size_t byte_count = starts[header->mixture_count] * sizeof(kws_row_t);
    return is_array_in_bounds(size, header->linear_rows, byte_count, 4u) &&
           is_array_in_bounds(size, header->quadratic_rows, byte_count, 4u);
}

/* The vocabulary's last byte must be zero, so that a label that starts within it also ends within it. */
static bool are_words_valid(const kws_vocabulary_t *header, uint32_t size)
{
    if (!is_array_in_bounds(size, header->entries, header->word_count * sizeof(kws_entry_t), 4u)) {
        return false;
    }
    for (int32_t word = 0; word < header->word_count; word++) {
        const kws_entry_t *const entry = &KWS_GET_ARRAY(kws_entry_t, header, entries)[word];
        if ((entry->label >= size) || (entry->threshold_q5 < -KWS_MAX_THRESHOLD_Q5) ||
            (entry->threshold_q5 > KWS_MAX_THRESHOLD_Q5)) {
            return false;
        }
    }
    return *(const uint8_t *)vocabulary_get_address(header, size - 1u) == 0u;
}

/* No two adjacent states may have skips: in one step, a pruned token could collect enough weight to become active. */
static bool are_states_valid(const kws_vocabulary_t *header, const kws_state_t *states, int32_t count)
{
    for (int32_t i = 0; i < count; i++) {
        if ((states[i].mixture >= header->mixture_count) ||
            ((i > 0) && (states[i].skip_q5 != KWS_NO_TRANSITION) && (states[i - 1].skip_q5 != KWS_NO_TRANSITION))) {
            return false;
        }
    }
    return true;
}

static bool is_chain_valid(const kws_vocabulary_t *header, const kws_chain_t *chain)
{
    const int32_t speech_states = chain->length - chain->leading_silence - chain->trailing_silence;
    if (header->decision == KWS_DECISION_SPOT) {
        if ((chain->source != 0u) || (chain->target != 1u) || (chain->word == KWS_NO_WORD) ||
            ((header->join_steps > 0u) && (speech_states == 0))) {
            return false;
        }
    }
    return (chain->length > 0u) && (speech_states >= 0) && (chain->source < header->node_count) &&
           (chain->target < header->node_count) && (chain->word >= KWS_NO_WORD) && (chain->word < header->word_count) &&
           ((header->decision != KWS_DECISION_PHRASE) || (chain->length <= KWS_MAX_PHRASE_CHAIN_LENGTH));
}

static bool is_graph_valid(const kws_vocabulary_t *header, uint32_t size)
{
    int32_t first = 0;
    if (!is_array_in_bounds(size, header->states, header->state_count * sizeof(kws_state_t), 2u) ||
        !is_array_in_bounds(size, header->chains, header->chain_count * sizeof(kws_chain_t), 2u) ||
        !is_array_in_bounds(size, header->arcs, header->arc_count * sizeof(kws_arc_t), 2u)) {
        return false;
    }
    for (int32_t index = 0; index < header->chain_count; index++) {
        const kws_chain_t *const chain = &KWS_GET_ARRAY(kws_chain_t, header, chains)[index];
        if (!is_chain_valid(header, chain) || (chain->length > (header->state_count - first)) ||
            !are_states_valid(header, &KWS_GET_ARRAY(kws_state_t, header, states)[first], chain->length)) {
            return false;
        }
        first += chain->length;
    }
    for (int32_t index = 0; index < header->arc_count; index++) {
        const kws_arc_t *const arc = &KWS_GET_ARRAY(kws_arc_t, header, arcs)[index];
        if ((arc->source >= header->node_count) || (arc->target >= header->node_count) || (arc->tag < KWS_NO_TAG)) {
            return false;
        }
    }
    return (first == header->state_count) && ((header->decision != KWS_DECISION_SPOT) || (header->node_count == 2u));
}

/* Returns 1 plus the highest tag on any epsilon arc. */
static int32_t count_tags(const kws_vocabulary_t *header)
{
    int32_t count = 0;
    for (int32_t index = 0; index < header->arc_count; index++) {
        count = max32(count, KWS_GET_ARRAY(kws_arc_t, header, arcs)[index].tag + 1);
    }
    return count;
}

#if KWS_HAS_SEMANTICS
static kws_result_t check_actions(const kws_vocabulary_t *header, uint32_t size)
{
    const int32_t count = (header->actions == 0u) ? 0 : (header->chain_count + count_tags(header));
    if (!is_array_in_bounds(size, header->actions, (size_t)count * sizeof(kws_action_t), 4u)) {
        return KWS_PACK_DAMAGED;
    }
    for (int32_t index = 0; index < count; index++) {
        const kws_action_t *const action = &KWS_GET_ARRAY(kws_action_t, header, actions)[index];
        if ((action->slot < KWS_NO_SLOT) || (action->intent < KWS_NO_INTENT)) {
            return KWS_PACK_DAMAGED;
        }
        if (action->slot >= KWS_MAX_SLOTS) {
            return KWS_NO_ROOM;
        }
    }
    return KWS_OK;
}

#endif
#if KWS_HAS_GATE
static kws_result_t check_gate(const kws_vocabulary_t *header, uint32_t size)
{
    uint32_t first = 0;
    if (header->gate == 0u) {
        return KWS_OK;
    }
    if (!is_array_in_bounds(size, header->gate, sizeof(kws_gate_t), 4u)) {
        return KWS_PACK_DAMAGED;
    }
    const kws_gate_t *const gate = KWS_GET_ARRAY(kws_gate_t, header, gate);
    if (!is_array_in_bounds(size, gate->chains, gate->chain_count * sizeof(kws_chain_t), 2u)) {
        return KWS_PACK_DAMAGED;
    }
    for (int32_t index = 0; index < gate->chain_count; index++) {
        const kws_chain_t *const chain = &((const kws_chain_t *)vocabulary_get_address(header, gate->chains))[index];
        const uint32_t end = first + chain->length;
        if (end > KWS_MAX_GATE_STATES) {
            return KWS_NO_ROOM;
        }
        if ((end == first) || (chain->word < 0) || (chain->word >= header->word_count) ||
            !is_array_in_bounds(size, gate->states, end * sizeof(kws_state_t), 2u) ||
            !are_states_valid(header, &((const kws_state_t *)vocabulary_get_address(header, gate->states))[first],
                              chain->length)) {
            return KWS_PACK_DAMAGED;
        }
        first = end;
    }
    return KWS_OK;
}

#endif
static kws_result_t check_vocabulary(const kws_vocabulary_t *header, uint32_t size)
{
    if (size < sizeof *header) {
        return KWS_PACK_DAMAGED;
    }
    if (!are_stages_supported(header)) {
        return KWS_PACK_OTHER_KIND;
    }
    if (!are_settings_valid(header) || !are_mixtures_valid(header, size) || !are_words_valid(header, size) ||
        !is_graph_valid(header, size)) {
        return KWS_PACK_DAMAGED;
    }
    const bool fits = are_counts_within_capacity(header) && (count_tags(header) <= KWS_MAX_TAGS);
    kws_result_t result = fits ? KWS_OK : KWS_NO_ROOM;
#if KWS_HAS_SEMANTICS
    result = (result == KWS_OK) ? check_actions(header, size) : result;
#endif
#if KWS_HAS_GATE
    result = (result == KWS_OK) ? check_gate(header, size) : result;
#endif
    return result;
}

/* Checks the content of `section` by its kind. The vocabulary must be the first section, and occur only once. */
static kws_result_t check_section(const kws_vocabulary_t *header, const kws_section_t *section, bool is_first)
{
    if (is_first != (section->kind == KWS_SECTION_VOCABULARY)) {
        return KWS_PACK_DAMAGED;
    }
    if (is_first) {
        return check_vocabulary(header, section->size);
    }
    if (section->kind == KWS_SECTION_NAMES) {
        return names_check_section(header, section);
    }
    return (section->kind >= KWS_FIRST_OPTIONAL_SECTION) ? KWS_OK : KWS_PACK_TOO_NEW;
}

/* There must be at least one section, and the sections must exactly fill `pack` from its header to its checksum. */
static kws_result_t check_sections(const kws_pack_t *pack)
{
    const uint32_t end = pack->size - (uint32_t)sizeof(uint32_t);
    uint32_t offset = sizeof *pack;
    kws_result_t result = KWS_PACK_DAMAGED;
    while (offset < end) {
        if ((end - offset) < sizeof(kws_section_t)) {
            return KWS_PACK_DAMAGED;
        }
        const kws_section_t *const section = (const void *)((const uint8_t *)(const void *)pack + offset);
        const bool is_first = offset == sizeof *pack;
        offset += (uint32_t)sizeof *section;
        if (((section->size & 3u) != 0u) || (section->size > (end - offset))) {
            return KWS_PACK_DAMAGED;
        }
        result = check_section(pack_get_vocabulary(pack), section, is_first);
        if (result != KWS_OK) {
            break;
        }
        offset += section->size;
    }
    return result;
}

/* Returns whether the last of `words`, which are `pack_size` bytes in all, is the CRC-32 of the others. */
static bool is_checksum_valid(const uint32_t *words, uint32_t pack_size)
{
    const uint32_t last = (pack_size / 4u) - 1u;
    uint32_t crc = KWS_CRC_START;
    for (uint32_t i = 0; i < last; i++) {
        crc = pack_update_crc(crc, words[i]);
    }
    return words[last] == ~crc;
}

KWS_INTERNAL kws_result_t pack_check_contents(const void *pack, size_t size)
{
    if (((uintptr_t)pack & 3u) != 0u) {
        return KWS_PACK_MISALIGNED;
    }
    const kws_pack_t *const pack_header = pack;
    if ((pack == NULL) || (size < sizeof *pack_header)) {
        return KWS_PACK_CUT_SHORT;
    }
    if (pack_header->magic != KWS_PACK_MAGIC) {
        return KWS_PACK_DAMAGED;
    }
    if (pack_header->version > KWS_PACK_VERSION) {
        return KWS_PACK_TOO_NEW;
    }
    if (pack_header->size > size) {
        return KWS_PACK_CUT_SHORT;
    }
    if ((pack_header->version == 0u) || (pack_header->size <= sizeof *pack_header) ||
        ((pack_header->size & 3u) != 0u) || !is_checksum_valid(pack, pack_header->size)) {
        return KWS_PACK_DAMAGED;
    }
    if ((pack_header->encoder_hash_high != encoder_hash[0]) || (pack_header->encoder_hash_low != encoder_hash[1])) {
        return KWS_PACK_OTHER_ENCODER;
    }
    return check_sections(pack_header);
}
