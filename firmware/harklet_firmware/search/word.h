/*
 * Reports a path of a single word, for the spotter and for utterances.
 * A step is one output of the encoder, and a chain is the left-to-right HMM of one pronunciation.
 */
#ifndef KWS_SINGLE_WORD_H
#define KWS_SINGLE_WORD_H

#include <stdint.h>

#include "arch/compiler.h"
#include "state.h"

/**
 * Calls the event handler with the word of a finished path, if the caller's settings accept it.
 * @param[in] search      has the vocabulary, the settings and the handler
 * @param[in] path        its score is compared with the word's threshold, and its backpointer is the word's chain
 * @param[in] start_step  where the word began, counted from the start of the speech segment
 * @param[in] end_step    where it ended
 */
KWS_INTERNAL void word_report_path(const kws_search_t *search, kws_token_t path, uint32_t start_step,
                                   uint32_t end_step);

#endif
