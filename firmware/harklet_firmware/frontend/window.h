/*
 * From a frame's samples to the FFT's input: DC removal, pre-emphasis, decimation and the Hamming window.
 * With KWS_SPLIT_BAND, the FFT covers only 0 to 4 kHz.
 */
#ifndef KWS_WINDOW_H
#define KWS_WINDOW_H

#include <stdint.h>

#include "arch/compiler.h"
#include "config.h"

/* The fractional bits of a windowed sample: 8 from the window, and 2 or 5 from the filter before it. */
#define KWS_WINDOWED_BITS ((KWS_SPLIT_BAND != 0) ? 10 : 13)

/**
 * Filters, windows and zero-pads one frame.
 * @param[in]  frame    KWS_FRAME samples; word-aligned
 * @param[in]  hop_sum  the sum of its newest KWS_HOP samples; unused with KWS_SPLIT_BAND
 * @param[out] work     KWS_FFT_SIZE values with KWS_WINDOWED_BITS fractional bits
 * @return the right shift, at least 1, that brings the sum of their magnitudes within 15 bits
 */
KWS_INTERNAL int32_t window_prepare_frame(const int16_t *frame, int32_t hop_sum, int32_t *work);

#if KWS_UPPER_BAND
/**
 * Measures the signal above 4 kHz, which the FFT does not cover.
 * @param[in] frame  KWS_FRAME samples; word-aligned
 * @return the sum of the magnitudes of every eighth sample after a high-pass filter
 */
KWS_INTERNAL int32_t window_measure_upper_band(const int16_t *frame);

#endif
#endif
