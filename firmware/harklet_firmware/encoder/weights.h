/* The layout of the encoder's weights. Their order depends on the core, to suit the kernels of arch/tiles.h. */
#ifndef KWS_WEIGHTS_H
#define KWS_WEIGHTS_H

#include <stdbool.h>
#include <stdint.h>

#include "arch/compiler.h"
#include "config.h"

/*
 * A tile is two words of 8-bit weights, lowest byte first: a to d of four rows for one input in `abcd`, and e to h for
 * the next input in `efgh`. Each byte is the weight plus 128. With the DSP extension the words hold a, b, e, f and
 * c, d, g, h instead, and the odd bytes are signed. A macro with an argument for each weight would dominate the
 * compilation time of a large encoder.
 */
#if KWS_ARM_DSP
#define KWS_TILE(abcd, efgh) \
    (((abcd) & 0xFFFFu) | ((efgh) << 16)) ^ 0x80008000u, (((abcd) >> 16) | ((efgh) & 0xFFFF0000u)) ^ 0x80008000u
#else
#define KWS_TILE(abcd, efgh) (abcd), (efgh)
#endif

/* The constants of four rows. Each is 32 * bias + shift, with the shift in the low 5 bits. */
#define KWS_CONSTANTS(a, b, c, d) (uint32_t)(a), (uint32_t)(b), (uint32_t)(c), (uint32_t)(d)

#define KWS_FILTER_HISTORY 4 /* previous inputs of a filter */

/* One channel's FIR filter over time. Its output is ((weights . inputs) >> shift) + bias. */
typedef struct {
    int8_t weights[KWS_FILTER_HISTORY]; /* of the previous inputs, oldest first */
    uint8_t shift;                      /* in the low byte of its word, which a Thumb-2 register shift reads */
    int8_t newest_weight;
    int16_t bias;
} kws_filter_t;

typedef struct kws_weights {
    uint32_t rows[KWS_WEIGHT_WORDS]; /* for each layer, for each four rows: their tiles, and then their constants */
#if KWS_HAS_FILTERS
    kws_filter_t filters[KWS_FILTER_COUNT];
#endif
} kws_weights_t;

/* The shape of one layer. */
typedef struct {
    uint16_t width;  /* of one input vector */
    uint16_t taps;   /* input vectors in its receptive field */
    uint16_t inputs; /* of its affine transform, padded to a multiple of 8 */
    uint16_t outputs;
    bool has_filters; /* the affine transform reads each channel's filter output after a ReLU, instead of all taps */
    bool is_residual; /* the newest input vector is added to the outputs */
    bool has_relu;    /* negative outputs become 0 */
} kws_layer_t;

#endif
