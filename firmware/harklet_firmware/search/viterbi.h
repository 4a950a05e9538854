/*
 * The Viterbi search without pruning, for utterances. trellis.h and beam.h have the searches that prune.
 * A step is one output of the encoder, and a chain is the left-to-right HMM of one pronunciation.
 */
#ifndef KWS_VITERBI_H
#define KWS_VITERBI_H

#include <stdint.h>

#include "arch/compiler.h"
#include "state.h"

/**
 * Scores all mixtures, and advances all tokens by one step. Each node gets the best token that exits a chain into it.
 * @param[in,out] search    the search's state; its step is incremented
 * @param[in]     features  KWS_FEATURES values
 */
KWS_INTERNAL void viterbi_run_step(kws_search_t *search, const int16_t *features);

#endif
