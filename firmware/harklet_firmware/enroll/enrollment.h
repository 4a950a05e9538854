/*
 * Enrollment of one word: each utterance is aligned to the word's HMM states and added to their statistics. Features
 * are L2-normalized, so a state's Gaussian is defined by the direction of its features' sum.
 * docs/enrollment.md specifies the algorithm.
 * A step is one output of the encoder, and a chain is the left-to-right HMM of one pronunciation.
 */
#ifndef KWS_ENROLLMENT_H
#define KWS_ENROLLMENT_H

#include <stdbool.h>
#include <stdint.h>

#include "results.h"
#include "state.h"
#include "vocabulary.h"

#define KWS_ENROLLED_SILENCE_STATES 3 /* on each side of the word */
#define KWS_ENROLLED_CHAIN_LENGTH (KWS_ENROLLED_STATES + (2 * KWS_ENROLLED_SILENCE_STATES))

/* Returns whether `chain` was enrolled. A trained spotter's chains have a weight of 0, and enrolled chains never do. */
KWS_INLINE bool enrollment_is_chain_enrolled(const kws_chain_t *chain)
{
    return (chain->weight_q5 != 0) && (chain->length == KWS_ENROLLED_CHAIN_LENGTH);
}

/**
 * Maps the states of an enrolled chain to its mixtures. The leading and the trailing silence have one mixture each.
 * @param[in] state  an index below KWS_ENROLLED_CHAIN_LENGTH
 * @return an index below KWS_ENROLLED_MIXTURES
 */
KWS_INTERNAL int32_t enrollment_get_mixture(int32_t state);

/**
 * Starts an enrollment, with no utterances.
 * @param[out] enrollment         the enrollment state
 * @param[in]  word               the word's index
 * @param[in]  is_single_speaker  whether all utterances are by one speaker
 */
KWS_INTERNAL void enrollment_init_state(kws_lesson_t *enrollment, int32_t word, bool is_single_speaker);

/**
 * Discards the steps that were recorded of the current utterance.
 * @param[in,out] enrollment        the enrollment state
 * @param[in]     is_first_segment  true when a recording starts, and false when it continues
 */
KWS_INTERNAL void enrollment_clear_recording(kws_lesson_t *enrollment, bool is_first_segment);

/**
 * Records one step, unless the buffer is full. Call it after each step of the search.
 * @param[in,out] enrollment  the enrollment state
 * @param[in]     search      has the best path that finished at this step
 * @param[in]     features    the encoder's KWS_FEATURES outputs, with an L2 norm of 1024
 * @param[in]     is_active   whether the endpointer found any frame of this step active
 */
KWS_INTERNAL void enrollment_record_step(kws_lesson_t *enrollment, const kws_search_t *search, const int16_t *features,
                                         bool is_active);

/**
 * Records the level and the clipping of a new step, and detects the end of the utterance. Call it after each frame of
 * audio, but not for the frames that a flush repeats.
 * @param[in,out] enrollment  the enrollment state
 * @param[in]     frame       KWS_FRAME samples
 * @param[in]     level_q5    the frame's c0, before level normalization
 * @param[in]     in_speech   whether the frame is in a speech segment
 * @return KWS_TAKE_SILENT after the timeout, and otherwise as enrollment_end_segment
 */
KWS_INTERNAL kws_result_t enrollment_record_frame(kws_lesson_t *enrollment, const int16_t *frame, int32_t level_q5,
                                                  bool in_speech);

/**
 * Finds the word in the recorded steps, and adds it to the statistics if it is acceptable.
 * @param[in,out] enrollment  the enrollment state
 * @return KWS_LISTENING if there is no word; otherwise KWS_OK, KWS_TAKE_TOO_LONG, KWS_TAKE_CLIPPED, KWS_TAKE_UNLIKE or
 *         KWS_NO_ROOM
 */
KWS_INTERNAL kws_result_t enrollment_end_segment(kws_lesson_t *enrollment);

/**
 * Computes one Gaussian of the word.
 * @param[in]  enrollment  the enrollment state
 * @param[in]  mixture     an index below KWS_ENROLLED_MIXTURES
 * @param[out] row         the Gaussian's linear term
 */
KWS_INTERNAL void enrollment_compute_row(const kws_lesson_t *enrollment, int32_t mixture, kws_row_t *row);

/**
 * Computes the word's threshold from its mean length and the similarity of its utterances.
 * @param[in] enrollment  the enrollment state, with at least one utterance
 * @return the threshold of a path's score, in Q5 nats
 */
KWS_INTERNAL int32_t enrollment_compute_threshold_q5(const kws_lesson_t *enrollment);

/**
 * Tests the word against the other words of the vocabulary.
 * @param[in] enrollment  the enrollment state, with at least one utterance
 * @return whether other words scored so far above their thresholds on the utterances that the word must be rejected
 */
KWS_INTERNAL bool enrollment_is_confusable(const kws_lesson_t *enrollment);

#endif
