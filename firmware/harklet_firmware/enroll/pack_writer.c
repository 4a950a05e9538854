/*
 * Serializes an edited vocabulary in two passes: the first computes its counts and offsets, and the second writes.
 * The output is a pack, the binary format that kws_load reads. A chain is the left-to-right HMM of one pronunciation, a
 * row is one Gaussian's linear term, and an entry is a word's threshold and the offset of its label.
 */
#include "enroll/pack_writer.h"

#include <stdbool.h>
#include <stddef.h>

#include "arithmetic.h"
#include "enroll/enrollment.h"
#include "pack/format.h"
#include "pack/names.h"
#include "tables.h"

/*
 * Words compete by score, so a new word's entry gets a threshold like a trained word's. The rest of its threshold is
 * subtracted through its chain's weight. No script refits these empirical constants.
 */
#define KWS_NOMINAL_THRESHOLD_Q5 192
#define KWS_WAKE_CEILING_LIMIT_Q5 255u /* between the score ceilings of trained wake words and of other commands */
#define KWS_SILENCE_COST_Q5 32
#define KWS_SKIP_COST_Q5 64

#define KWS_ENROLLED_FLUSH_FRAMES ((KWS_LAG + (2 * KWS_ENROLLED_SILENCE_STATES)) * KWS_STRIDE)
#define KWS_VOCABULARY_OFFSET ((uint32_t)(sizeof(kws_pack_t) + sizeof(kws_section_t)))

typedef struct {
    kws_edit_t edit;
    kws_writer_t *write; /* NULL in the first pass, and after a write has failed */
    uint32_t size;       /* bytes emitted in this pass */
    uint32_t last_word;  /* the last four of them */
    uint32_t crc;
    uint32_t labels_offset;
    uint32_t row_count;
    int32_t threshold_q5; /* of the edited word's entry */
    bool keeps_trained;   /* the edited word's trained chains are kept */
    bool keeps_enrolled;  /* its previously enrolled chains are kept */
    struct {
        kws_pack_t pack;
        kws_section_t section;
        kws_vocabulary_t vocabulary;
    } headers;
    uint16_t mixture_map[KWS_MAX_MIXTURES]; /* for each source mixture, its new index plus 1, or 0 if it is dropped */
} kws_pack_writer_t;

/* Appends `count` `bytes` to the pack. Returns the offset of the next byte from the start of the vocabulary. */
static KWS_NOINLINE KWS_COLD uint32_t emit_bytes(kws_pack_writer_t *writer, const void *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        writer->last_word = (writer->last_word >> 8) | ((uint32_t)((const uint8_t *)bytes)[i] << 24);
        writer->size++;
        if (((writer->size & 3u) == 0u) && (writer->write != NULL)) {
            writer->crc = pack_update_crc(writer->crc, writer->last_word);
            if (!writer->write(writer->size - 4u, writer->last_word, writer->edit.user)) {
                writer->write = NULL;
            }
        }
    }
    return writer->size - KWS_VOCABULARY_OFFSET;
}

static KWS_NOINLINE KWS_COLD bool is_chain_kept(const kws_pack_writer_t *writer, const kws_chain_t *chain)
{
    return (chain->word != writer->edit.word) ||
           (enrollment_is_chain_enrolled(chain) ? writer->keeps_enrolled : writer->keeps_trained);
}

/* Visits the states of the kept chains. If `is_marking` it marks their mixtures as used, and otherwise emits them. */
static KWS_NOINLINE KWS_COLD void visit_kept_states(kws_pack_writer_t *writer, bool is_marking)
{
    const kws_vocabulary_t *const source = writer->edit.source;
    const kws_chain_t *const chains = KWS_GET_ARRAY(kws_chain_t, source, chains);
    const kws_state_t *states = KWS_GET_ARRAY(kws_state_t, source, states);
    for (const kws_chain_t *chain = chains; chain != &chains[source->chain_count]; chain++) {
        for (int32_t i = 0; (i < chain->length) && is_chain_kept(writer, chain); i++) {
            uint16_t *const mapped = &writer->mixture_map[states[i].mixture];
            if (is_marking) {
                *mapped = 1;
            } else {
                const uint16_t mixture = (uint16_t)(*mapped - 1u);
                (void)emit_bytes(writer, &mixture, sizeof mixture);
                (void)emit_bytes(writer, &states[i].self_loop_q5, sizeof states[i] - sizeof mixture);
            }
        }
        states += chain->length;
    }
}

/* Emits every word's entry if `as_entries`, and otherwise its label. */
static KWS_NOINLINE KWS_COLD void emit_words(kws_pack_writer_t *writer, bool as_entries)
{
    const kws_vocabulary_t *const source = writer->edit.source;
    kws_entry_t entry = {0, writer->labels_offset};
    for (int32_t word = 0; word < writer->headers.vocabulary.word_count; word++) {
        const char *label = "";
        uint32_t size = 1;
        entry.threshold_q5 = 0;
        if (word == writer->edit.word) {
            label = writer->edit.label;
            entry.threshold_q5 = writer->threshold_q5;
        } else if (word < source->word_count) {
            label = vocabulary_get_address(source, KWS_GET_ARRAY(kws_entry_t, source, entries)[word].label);
            entry.threshold_q5 = vocabulary_get_threshold_q5(source, word);
        } else {
            /* This index is unused. */
        }
        while (((const volatile char *)label)[size - 1u] != '\0') { /* volatile prevents a call of strlen */
            size++;
        }
        (void)(as_entries ? emit_bytes(writer, &entry, sizeof entry) : emit_bytes(writer, label, size));
        entry.label += size;
    }
}

/*
 * Emits every mixture's rows if `as_rows`, and otherwise the index after its last row. The enrolled mixtures follow the
 * kept ones. It also completes `mixture_map`.
 */
static KWS_NOINLINE KWS_COLD void emit_mixtures(kws_pack_writer_t *writer, bool as_rows)
{
    const kws_vocabulary_t *const source = writer->edit.source;
    const uint16_t *const starts = KWS_GET_ARRAY(uint16_t, source, mixture_starts);
    const int32_t count = source->mixture_count + ((writer->edit.enrollment != NULL) ? KWS_ENROLLED_MIXTURES : 0);
    uint16_t emitted_count = 0;
    writer->row_count = 0;
    for (int32_t mixture = 0; mixture < count; mixture++) {
        kws_row_t enrolled_row;
        const kws_row_t *rows = &enrolled_row;
        uint32_t row_count = 1;
        if (mixture >= source->mixture_count) {
            enrollment_compute_row(writer->edit.enrollment, mixture - source->mixture_count, &enrolled_row);
        } else if (writer->mixture_map[mixture] != 0u) {
            writer->mixture_map[mixture] = (uint16_t)(emitted_count + 1u);
            rows = &KWS_GET_ARRAY(kws_row_t, source, linear_rows)[starts[mixture]];
            row_count = (uint32_t)starts[mixture + 1] - starts[mixture];
        } else {
            continue;
        }
        emitted_count++;
        writer->row_count += row_count;
        const uint16_t end = (uint16_t)writer->row_count;
        (void)(as_rows ? emit_bytes(writer, rows, row_count * sizeof *rows) : emit_bytes(writer, &end, sizeof end));
    }
    writer->headers.vocabulary.mixture_count = emitted_count;
}

/* As in a trained word, silence states have no self-loop, and every second speech state may be skipped. */
static KWS_COLD void emit_enrolled_states(kws_pack_writer_t *writer)
{
    for (int32_t i = 0; i < KWS_ENROLLED_CHAIN_LENGTH; i++) {
        const int32_t index = enrollment_get_mixture(i);
        const int32_t mixture = (writer->headers.vocabulary.mixture_count - KWS_ENROLLED_MIXTURES) + index;
        kws_state_t state = {(uint16_t)mixture, 0, 0, KWS_NO_TRANSITION};
        if ((index == 0) || (index == (KWS_ENROLLED_MIXTURES - 1))) {
            state.self_loop_q5 = KWS_NO_TRANSITION;
            state.forward_q5 = -KWS_SILENCE_COST_Q5;
        } else if ((index & 1) == 0) {
            state.skip_q5 = -KWS_SKIP_COST_Q5;
        } else {
            /* This state has no skip. */
        }
        (void)emit_bytes(writer, &state, sizeof state);
    }
}

static KWS_NOINLINE KWS_COLD void emit_chain(kws_pack_writer_t *writer, const kws_chain_t *chain)
{
    kws_vocabulary_t *const header = &writer->headers.vocabulary;
    header->chain_count++;
    header->state_count = (uint16_t)(header->state_count + chain->length);
    (void)emit_bytes(writer, chain, sizeof *chain);
}

/* Emits the kept chains and then the enrolled one, and counts the chains and their states. */
static KWS_COLD void emit_chains(kws_pack_writer_t *writer)
{
    const kws_edit_t *const edit = &writer->edit;
    const kws_chain_t *const chains = KWS_GET_ARRAY(kws_chain_t, edit->source, chains);
    writer->headers.vocabulary.chain_count = 0;
    writer->headers.vocabulary.state_count = 0;
    for (const kws_chain_t *chain = chains; chain != &chains[edit->source->chain_count]; chain++) {
        if (is_chain_kept(writer, chain)) {
            emit_chain(writer, chain);
        }
    }
    if (edit->enrollment != NULL) {
        /*
         * The weight offsets the entry's threshold. For a single speaker that offset is limited, or the chain would
         * outscore other words of other speakers. In a wake-word model, the low score ceiling already prevents that.
         */
        const bool limits_offset =
            edit->enrollment->is_single_speaker && (edit->source->ceiling_q5 > KWS_WAKE_CEILING_LIMIT_Q5);
        const int32_t max_offset_q5 = limits_offset ? KWS_NOMINAL_THRESHOLD_Q5 : INT32_MAX;
        const int32_t exact_weight_q5 =
            min32(writer->threshold_q5, max_offset_q5) - enrollment_compute_threshold_q5(edit->enrollment);
        /* It is made odd, since enrollment_is_chain_enrolled relies on a nonzero weight. */
        const int32_t weight_q5 = clamp32(exact_weight_q5, -INT16_MAX, INT16_MAX) | 1;
        const kws_chain_t chain = {.source = 0,
                                   .target = 1,
                                   .length = KWS_ENROLLED_CHAIN_LENGTH,
                                   .word = to_int16(edit->word),
                                   .weight_q5 = to_int16(weight_q5),
                                   .leading_silence = KWS_ENROLLED_SILENCE_STATES,
                                   .trailing_silence = KWS_ENROLLED_SILENCE_STATES};
        emit_chain(writer, &chain);
    }
}

/* Runs one pass over the whole pack. It emits `writer->headers`, and then updates them for the next pass. */
static KWS_NOINLINE KWS_COLD void emit_pack(kws_pack_writer_t *writer)
{
    kws_vocabulary_t *const header = &writer->headers.vocabulary;
    const uint32_t zero = 0;
    writer->size = 0;
    writer->crc = KWS_CRC_START;
    header->entries = emit_bytes(writer, &writer->headers, sizeof writer->headers);
    emit_words(writer, true);
    header->linear_rows = emit_bytes(writer, NULL, 0);
    emit_mixtures(writer, true);
    header->mixture_starts = emit_bytes(writer, &zero, sizeof(uint16_t)) - (uint32_t)sizeof(uint16_t);
    emit_mixtures(writer, false);
    header->states = emit_bytes(writer, NULL, 0);
    visit_kept_states(writer, false);
    if (writer->edit.enrollment != NULL) {
        emit_enrolled_states(writer);
    }
    header->chains = emit_bytes(writer, NULL, 0);
    emit_chains(writer);
    if (header->chain_count == 0u) {
        header->states = 0;
        header->chains = 0;
    }
    writer->labels_offset = emit_bytes(writer, NULL, 0);
    emit_words(writer, false);
    writer->headers.section.size = emit_bytes(writer, &zero, (0u - writer->size) & 3u);
    /*
     * The names section makes a later firmware with other word indices reject the pack. It is left out if the caller
     * gave a built-in word's index another label, since this firmware must be able to load what it writes.
     */
    if (names_has_compatible_word_ids(writer->edit.source, writer->edit.word, writer->edit.label)) {
        static const kws_section_t names = {KWS_SECTION_NAMES, 0};
        (void)emit_bytes(writer, &names, sizeof names);
    }
    const uint32_t checksum = ~writer->crc;
    (void)emit_bytes(writer, &checksum, sizeof checksum);
    writer->headers.pack.size = writer->size;
}

static KWS_COLD bool has_enrolled_chain(const kws_vocabulary_t *vocabulary, int32_t word)
{
    const kws_chain_t *const chains = KWS_GET_ARRAY(kws_chain_t, vocabulary, chains);
    for (int32_t i = 0; i < vocabulary->chain_count; i++) {
        if ((chains[i].word == word) && enrollment_is_chain_enrolled(&chains[i])) {
            return true;
        }
    }
    return false;
}

/*
 * Decides which chains the edited word keeps, and its entry's threshold. Other speakers depend on a word's existing
 * chains, so an enrollment adds one and changes none. None is added if the word has an enrolled chain and recognized
 * every utterance clearly. Under a new label only trained chains are kept, and only if they recognized an utterance.
 */
static KWS_COLD void plan_enrollment(kws_pack_writer_t *writer)
{
    kws_edit_t *const edit = &writer->edit;
    const kws_vocabulary_t *const source = edit->source;
    const kws_totals_t *const totals = &edit->enrollment->totals;
    writer->threshold_q5 = KWS_NOMINAL_THRESHOLD_Q5;
    if (edit->word < source->word_count) {
        const kws_entry_t *const entry = &KWS_GET_ARRAY(kws_entry_t, source, entries)[edit->word];
        writer->keeps_enrolled = names_are_equal(edit->label, vocabulary_get_address(source, entry->label));
        writer->keeps_trained = writer->keeps_enrolled || totals->is_any_recognized;
        if (writer->keeps_trained) {
            writer->threshold_q5 = entry->threshold_q5;
        }
        if (writer->keeps_enrolled && !totals->is_any_uncovered && has_enrolled_chain(source, edit->word)) {
            edit->enrollment = NULL;
        }
    }
}

KWS_INTERNAL KWS_NOINLINE KWS_COLD kws_result_t pack_write_vocabulary(const kws_edit_t *edit)
{
    const kws_vocabulary_t *const source = edit->source;
    kws_pack_writer_t writer = {0};
    kws_vocabulary_t *const header = &writer.headers.vocabulary;
    writer.edit = *edit;
    writer.headers.pack = (kws_pack_t){KWS_PACK_MAGIC, KWS_PACK_VERSION, 0, encoder_hash[0], encoder_hash[1]};
    writer.headers.section.kind = KWS_SECTION_VOCABULARY;
    *header = *source;
    header->arc_count = 0;
    header->arcs = 0;
    header->beam_q5 = 0; /* no pruning, since an enrolled word's path starts far below 0 */
    if (edit->enrollment != NULL) {
        plan_enrollment(&writer);
        header->word_count = (uint16_t)max32(source->word_count, edit->word + 1);
        header->flush_frames = (uint16_t)max32(source->flush_frames, KWS_ENROLLED_FLUSH_FRAMES);
    }
    writer.mixture_map[KWS_BACKGROUND] = 1;
    visit_kept_states(&writer, true);
    emit_pack(&writer);
    if ((header->state_count > KWS_MAX_STATES) || (header->mixture_count > KWS_MAX_MIXTURES) ||
        (header->chain_count > KWS_MAX_CHAINS) || (writer.row_count > UINT16_MAX)) {
        return KWS_NO_ROOM;
    }
    writer.write = edit->write;
    emit_pack(&writer);
    return (writer.write != NULL) ? KWS_OK : KWS_WRITE_FAILED;
}
