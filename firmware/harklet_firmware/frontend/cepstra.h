/* MFCC analysis of one frame: power spectrum, mel filter bank, logarithm, noise suppression and DCT. */
#ifndef KWS_CEPSTRA_H
#define KWS_CEPSTRA_H

#include <stdint.h>

#include "arch/compiler.h"
#include "state.h"

/**
 * Writes KWS_CEPSTRA coefficients to `front_end->frame_q5`. With KWS_SPLIT_BAND, the upper band's level follows them.
 * @param[in,out] front_end  the front end's state
 * @param[in]     frame      KWS_FRAME samples of each microphone; word-aligned
 * @param[in]     hop_sum    the sum of the first microphone's newest KWS_HOP samples
 */
KWS_INTERNAL void cepstra_analyze_frame(kws_front_end_t *front_end, const int16_t *frame, int32_t hop_sum);

#endif
