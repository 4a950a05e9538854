/*
 * The encoder: a streaming network of quantized temporal convolutions, from MFCC frames to feature vectors. Each layer
 * keeps a history of its input vectors. At the start of a speech segment, the first vector fills the whole history.
 */
#ifndef KWS_ENCODER_H
#define KWS_ENCODER_H

#include <stdbool.h>
#include <stdint.h>

#include "arch/compiler.h"
#include "state.h"

#define KWS_MAX_ACTIVATION 8191 /* of a layer's output */
#define KWS_MAX_FEATURE 2047    /* of a Gaussian's input */

/**
 * Appends a frame to the first layer's history. Call it for every frame.
 * @param[in,out] encoder   the encoder's state
 * @param[in]     frame_q5  the front end's KWS_FRAME_WIDTH outputs
 * @param[in]     is_first  whether this is the first frame of a speech segment
 */
KWS_INTERNAL void encoder_push_frame(kws_encoder_t *encoder, const int16_t *frame_q5, bool is_first);

/**
 * Runs all layers once, which is one step. Call it for every KWS_STRIDE-th frame.
 * @param[in,out] encoder   the encoder's state
 * @param[out]    vector    word-aligned scratch memory, whose first KWS_FEATURES values receive the features
 * @param[in]     is_first  whether this is the first step of a speech segment
 */
KWS_INTERNAL void encoder_run_step(kws_encoder_t *encoder, int16_t vector[KWS_LAYER_WIDTH], bool is_first);

#if KWS_UNIT_LENGTH
/**
 * Scales a vector to an L2 norm of 1024.
 * @param[in,out] features  KWS_FEATURES values, each in the range of a layer's output
 */
KWS_INTERNAL void encoder_normalize_length(int16_t *features);
#endif

#endif
