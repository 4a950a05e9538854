/*
 * A vocabulary: the Gaussians, the decoding graph, the labels and the thresholds, as one block of constant bytes.
 * It holds offsets instead of pointers and has no padding, so its bytes are the same on every core.
 * Scores and weights are natural logarithms in Q5: 32 units are one nat. A step is one output of the encoder.
 *
 * harklet_codegen parses the structures of this file, so each field must be one integer on its own line.
 */
#ifndef KWS_VOCABULARY_H
#define KWS_VOCABULARY_H

#include <stdint.h>

#include "arch/compiler.h"
#include "config.h"

#define KWS_NO_WORD (-1)
#define KWS_NO_TAG (-1)
#define KWS_NO_SLOT (-1)
#define KWS_NO_TRANSITION INT16_MIN /* the weight of a forbidden transition */
#define KWS_BACKGROUND 0            /* the index of the mixture that every score is relative to */

enum { KWS_DECISION_SPOT, KWS_DECISION_UTTERANCE, KWS_DECISION_PHRASE };

/* The linear or the quadratic term of one Gaussian's log-density: (bias + weights . inputs) >> shift. */
typedef struct {
    int32_t constant;                     /* 32 * bias + shift, with the shift in the low 5 bits */
    uint8_t weights[KWS_PADDED_FEATURES]; /* each plus 128 */
} kws_row_t;

/* One word. */
typedef struct {
    int32_t threshold_q5;
    uint32_t label; /* the offset of its zero-terminated text */
} kws_entry_t;

/* One HMM state. */
typedef struct {
    uint16_t mixture;
    int16_t self_loop_q5;
    int16_t forward_q5;
    int16_t skip_q5; /* the weight of bypassing this state */
} kws_state_t;

/* A left-to-right HMM between two nodes. Its states follow those of the previous chain in the array of states. */
typedef struct {
    uint16_t source;
    uint16_t target;
    uint16_t length; /* in states */
    int16_t word;    /* KWS_NO_WORD for silence */
    int16_t weight_q5;
    uint8_t leading_silence;  /* the count of silence states before a spotted word */
    uint8_t trailing_silence; /* the count of those after it */
} kws_chain_t;

/* An epsilon arc: a transition between two nodes that consumes no step. */
typedef struct {
    uint16_t source;
    uint16_t target;
    int16_t weight_q5;
    int16_t tag;
} kws_arc_t;

/* The semantic action of a chain or a tag. The array has those of all chains, and then those of all tags. */
typedef struct {
    int32_t value;
    int16_t intent;
    int8_t slot;
    uint8_t is_additive; /* `value` is added to the slot, instead of replacing it */
} kws_action_t;

/*
 * The gate: the wake-word detector that must fire before a phrase is reported. It has a chain for each pronunciation,
 * whose weight subtracts the wake word's threshold.
 */
typedef struct {
    uint16_t chain_count;
    uint16_t first_mixture; /* the mixtures from this index on belong to the gate */
    uint16_t ceiling_q5;    /* their maximum score */
    uint16_t scale_q8;      /* from a score to a confidence */
    uint32_t states;        /* offsets from the start of the vocabulary */
    uint32_t chains;
} kws_gate_t;

/* The header, at the start of the block. */
typedef struct kws_vocabulary {
    uint8_t decision; /* one of KWS_DECISION_ */
    uint8_t cohort;   /* scores are relative to the sum of all mixtures */
    uint16_t word_count;
    uint16_t mixture_count;
    uint16_t state_count;
    uint16_t chain_count;
    uint16_t node_count;
    uint16_t arc_count;
    uint16_t max_steps; /* the maximum length of a path */

    /*
     * In steps. A spotter reports a word after the short timeout if it reaches its threshold, and otherwise after the
     * long one. A phrase ends after a silence of the short timeout if the grammar can end there, and otherwise of the
     * long one. For an utterance, the short timeout is the minimum length.
     */
    uint16_t short_timeout;
    uint16_t long_timeout;

    uint16_t join_steps;           /* the longest gap between spotted words that need no silence between them */
    uint8_t active_steps_only;     /* an utterance scores only its active steps */
    uint8_t skips_frames;          /* a frame between two steps is analyzed only if the level rises */
    uint16_t competitor_weight_q8; /* the fraction of the next best word's score that an utterance loses */
    uint16_t flush_frames;         /* copies of the last frame that cover the encoder's lag and the trailing silence */
    uint16_t scale_q8;             /* from a score minus its threshold to a confidence */
    uint16_t ceiling_q5;           /* the maximum score of a mixture at one step */

    /* The endpointer's hangover, in frames. */
    uint16_t hangover;                 /* its limit at a high SNR */
    uint16_t hangover_in_noise;        /* its limit at a low SNR */
    uint16_t hangover_onset_increment; /* added by an active frame after an inactive one */
    uint16_t hangover_run_increment;   /* added by an active frame after an active one */

    /* Phrases prune tokens this far below the best. A spotter prunes those this far below 0, or none if it is 0. */
    uint16_t beam_q5;

    /* Only for phrases. */
    uint16_t bin_shift; /* log2 of the width of a bin in histogram pruning */
    uint16_t max_active_states;
    uint16_t record_count;      /* the capacity of the backtrace, which has one record per word or tag of a path */
    uint32_t worst_word_weight; /* the additional weight of a phrase's worst word in its confidence */

    /* The arrays, as offsets from the start of the block. An absent array has 0. */
    uint32_t entries;
    uint32_t linear_rows;
    uint32_t quadratic_rows;
    uint32_t mixture_starts; /* uint16_t: each mixture's first row, and then the count of rows */
    uint32_t states;
    uint32_t chains;
    uint32_t arcs;
    uint32_t actions;
    uint32_t gate;
} kws_vocabulary_t;

/* A pointer to the array of `type` whose offset is in the header's `field`. */
#define KWS_GET_ARRAY(type, vocabulary, field) ((const type *)vocabulary_get_address(vocabulary, (vocabulary)->field))

/* Returns the address that lies `offset` bytes after the start of `vocabulary`. */
KWS_INLINE const void *vocabulary_get_address(const kws_vocabulary_t *vocabulary, uint32_t offset)
{
    return (const uint8_t *)(const void *)vocabulary + offset;
}

/* Returns the trained threshold of the word with the index `word`. */
KWS_INLINE int32_t vocabulary_get_threshold_q5(const kws_vocabulary_t *vocabulary, int32_t word)
{
    return KWS_GET_ARRAY(kws_entry_t, vocabulary, entries)[word].threshold_q5;
}

#endif
