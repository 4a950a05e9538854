/* Declarations of the constant data. An export replaces this file with the definitions, from harklet_codegen. */
#ifndef KWS_TABLES_H
#define KWS_TABLES_H

#include "encoder/weights.h"
#include "vocabulary.h"

extern const uint8_t log2_fractions_q8[64];                      /* log2(1 + (i + 0.5) / 64) */
extern const uint8_t log_add_q5[133];                            /* log(1 + exp(-i / 32)) */
extern const uint8_t window_q8[KWS_WINDOW];                      /* a Hamming window */
extern const int16_t twiddles_q15[3 * KWS_FFT_SIZE / 4];         /* three complex factors per radix-4 butterfly */
extern const int16_t split_twiddles_q14[KWS_FFT_SIZE / 2];       /* complex factors of the real-input FFT's last step */
extern const uint8_t mel_edges[KWS_MELS + 2];                    /* the first FFT bin from each triangle's corner on */
extern const uint8_t mel_slopes_q8[KWS_MEL_BINS];                /* each bin's weight in the band that rises there */
extern const uint8_t noise_attenuations_q6[128];                 /* -log2(gain), by log2(SNR) in Q4 */
extern const int16_t cosines_q14[KWS_CEPSTRA * KWS_FOLDED_MELS]; /* the first half of each DCT row, times ln 2 */
extern const int16_t unit_circle_q14[256];                       /* cos(2 pi i / 256) */
extern const int8_t direction_degrees[17];                       /* the angle of each direction */
extern const int16_t reciprocals_q15[64];                        /* 1 / (1 + (i + 0.5) / 64) */
extern const kws_layer_t layers[KWS_LAYERS];

extern const struct kws_weights *const built_in_weights;
extern const struct kws_vocabulary *const built_in_vocabulary;
extern const uint32_t encoder_hash[2];   /* the high and the low half */
extern const uint32_t built_in_names[4]; /* the content of a pack's names section; its size depends on the model */

#endif
