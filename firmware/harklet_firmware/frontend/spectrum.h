/*
 * The spectrum of a frame, by a real-input FFT in 16-bit block floating point.
 *
 * No intermediate value of an FFT exceeds the sum of the magnitudes of its inputs. So the frame is scaled once, to
 * bring that sum within 16 bits, and no later stage scales or can overflow.
 */
#ifndef KWS_SPECTRUM_H
#define KWS_SPECTRUM_H

#include <stdint.h>

#include "arch/compiler.h"
#include "config.h"

/*
 * The workspace first holds the windowed samples. Its even and its odd words are then two interleaved buffers, or
 * lanes, between which the stages alternate. KWS_LANE converts an index within a lane to an offset in words.
 */
#define KWS_LANE(index) (2 * (index))
#define KWS_WORKSPACE (KWS_FFT_SIZE + 1) /* one more, so that the odd lane's end pointer is valid */

typedef struct {
    uint32_t *bins;   /* a lane of the workspace, with KWS_FFT_BINS values. Each power is at most 2^26 */
    int32_t exponent; /* powers are in units of 2^exponent, where a full-scale sample is 1 */
} kws_spectrum_t;

/**
 * Windows and transforms one frame.
 * @param[in]  frame    KWS_FRAME samples; word-aligned
 * @param[in]  hop_sum  the sum of its newest KWS_HOP samples
 * @param[out] work     scratch memory, which holds the result
 * @return the bins' powers or, with KWS_STEREO, the bins as kws_complex16_t in units of 2^(exponent / 2)
 */
KWS_INTERNAL kws_spectrum_t spectrum_transform_frame(const int16_t *frame, int32_t hop_sum,
                                                     uint32_t work[KWS_WORKSPACE]);

#endif
