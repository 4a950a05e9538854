/*
 * The encoder's layers: a history or depthwise filters over time, then an affine transform and an activation.
 * A step is one run of all layers, on every KWS_STRIDE-th frame.
 */
#include "encoder/encoder.h"

#include "arch/filters.h"
#include "arch/int16x2.h"
#include "arch/tiles.h"
#include "arch/vectors.h"
#include "arithmetic.h"
#include "encoder/weights.h"

#define KWS_ROWS_PER_TILE 4

/* Returns `x` saturated to 14 signed bits. */
KWS_INLINE int32_t saturate_activation(int32_t x)
{
#if KWS_THUMB && !KWS_THUMB_1
    __asm__("ssat %0, #14, %0" : "+r"(x) : : "cc");
    return x;
#else
    return ((x >> 13) == (x >> 31)) ? x : (KWS_MAX_ACTIVATION ^ (x >> 31));
#endif
}

/* Returns `x` saturated. `relu_mask` is -1 to replace a negative `x` with 0, and 0 to keep it. */
KWS_INLINE int32_t apply_activation(int32_t x, int32_t relu_mask)
{
    return saturate_activation(x & ~(relu_mask & (x >> 31)));
}

/* Shifts `vector` into the `history` of `layer`. If `is_first`, it fills every tap. */
static KWS_NOINLINE void push_history(int16_t *history, const kws_layer_t *layer, const int16_t *vector, bool is_first)
{
    const size_t width = layer->width;
    const size_t newest = (layer->taps - 1u) * width;
    vector_copy_values(history, &history[width], newest);
    for (size_t offset = is_first ? 0u : newest; offset <= newest; offset += width) {
        vector_copy_values(&history[offset], vector, width);
    }
}

#if KWS_HAS_FILTERS
/* Returns `x` saturated to 13 unsigned bits. */
KWS_INLINE int32_t apply_saturating_relu(int32_t x)
{
#if KWS_THUMB && !KWS_THUMB_1
    __asm__("usat %0, #13, %0" : "+r"(x) : : "cc");
    return x;
#else
    return ((x >> 13) == 0) ? x : (KWS_MAX_ACTIVATION & ~(x >> 31));
#endif
}

/* Fills the filter history of each of `width` channels with that channel's value in `vector`. */
static void fill_filter_history(int16_t *history, const int16_t *vector, int32_t width)
{
    for (const int16_t *value = vector; value != &vector[width]; value++) {
        KWS_UNROLL for (int32_t i = 0; i < KWS_FILTER_HISTORY; i += 2) {
            int16x2_store(&history[i], *value, *value);
        }
        history += KWS_FILTER_HISTORY;
    }
}

/* output[c] = max(0, filter[c] applied to the last values of channel c). Each channel's history is contiguous. */
static KWS_NOINLINE void apply_filters(const kws_filter_t *filter, int16_t *history, const int16_t *vector,
                                       int16_t *output, int32_t width)
{
    const int16_t *const end = &vector[width];
    do {
        KWS_UNROLL for (int32_t i = 0; i < KWS_FILTER_UNROLL; i++) {
            output[i] = to_int16(apply_saturating_relu(filter_process_channel(&filter, &history, vector[i])));
        }
        vector += KWS_FILTER_UNROLL;
        output += KWS_FILTER_UNROLL;
        KWS_BARRIER(vector);
        KWS_BARRIER(output);
    } while (vector != end);
}

#endif
/*
 * vector[row] = (bias + weights . x) >> shift, plus its old value in a residual layer. At most 512 inputs of magnitude
 * up to 2^13 keep each sum within 2^30. Padding rows give zeros. Returns the address of the next layer's rows.
 */
static KWS_NOINLINE const uint32_t *apply_affine(const uint32_t *rows, const kws_layer_t *layer, const int16_t *x,
                                                 int16_t *vector)
{
    const int16_t *const end = &vector[layer->outputs];
    const int32_t relu_mask = ((KWS_HAS_RELU != 0) && layer->has_relu) ? -1 : 0;
    kws_inputs_t inputs;
    tiles_prepare_inputs(&inputs, x, layer->inputs);
    if ((KWS_HAS_FILTERS != 0) && !layer->is_residual) {
        static const int16_t zeros[KWS_LAYER_WIDTH] KWS_ALIGNED = {0};
        vector_copy_values(vector, zeros, KWS_LAYER_WIDTH);
    }
    do {
        const kws_sums_t sums = tiles_compute_dots(&rows, &inputs);
        KWS_UNROLL for (int32_t row = 0; row < KWS_ROWS_PER_TILE; row += 2) {
            int32_t first = requantize_row(sums.row[row], (int32_t)rows[row]);
            int32_t second = requantize_row(sums.row[row + 1], (int32_t)rows[row + 1]);
            if (KWS_HAS_FILTERS != 0) { /* only encoders with filters have residual layers */
                const kws_int16x2_t residual = int16x2_load(&vector[row]);
                first = int16x2_add_first(first, residual);
                second = int16x2_add_second(second, residual);
            }
            int16x2_store(&vector[row], apply_activation(first, relu_mask), apply_activation(second, relu_mask));
        }
        rows += KWS_ROWS_PER_TILE;
        vector += KWS_ROWS_PER_TILE;
    } while (vector < end);
    return rows;
}

#if KWS_UNIT_LENGTH
#define KWS_LENGTH_BITS 10

/* features = 1024 features / |features|. The gain is the largest g with g^2 |features|^2 <= 2^30, found bit by bit. */
KWS_INTERNAL KWS_NOINLINE void encoder_normalize_length(int16_t *features)
{
    uint32_t energy = 1;
    for (int32_t i = 0; i < KWS_FEATURES; i++) {
        /* cppcheck-suppress uninitvar ; the last layer has set them */
        const int32_t square = features[i] * features[i];
        energy += (uint32_t)square >> 4; /* at most 2^22 each, in Q-4 */
    }
    const int32_t root_bits = floor_log2(energy) / 2;
    const uint32_t mantissa_q8 = (energy << (30 - (2 * root_bits))) >> 22; /* from 1 to 4 */
    uint32_t gain_q11 = 0x400u;
    for (uint32_t bit = 0x200u; bit != 0u; bit >>= 1) {
        if (((gain_q11 | bit) * (gain_q11 | bit) * mantissa_q8) <= ((uint32_t)1 << 30)) {
            gain_q11 |= bit;
        }
    }
    const int32_t shift = 11 + root_bits + 2 - KWS_LENGTH_BITS;
    for (int32_t i = 0; i < KWS_FEATURES; i++) {
        const int32_t scaled = ((features[i] * (int32_t)gain_q11) + (1 << (shift - 1))) >> shift;
        features[i] = to_int16(scaled);
    }
}

#endif
KWS_INTERNAL void encoder_push_frame(kws_encoder_t *encoder, const int16_t *frame_q5, bool is_first)
{
    push_history(encoder->history, &layers[0], frame_q5, is_first);
}

KWS_INTERNAL KWS_NOINLINE void encoder_run_step(kws_encoder_t *encoder, int16_t vector[KWS_LAYER_WIDTH], bool is_first)
{
    const uint32_t *rows = encoder->weights->rows;
    int16_t *history = encoder->history;
#if KWS_HAS_FILTERS
    const kws_filter_t *filters = encoder->weights->filters;
    int16_t filtered[KWS_LAYER_WIDTH] KWS_ALIGNED;
#endif
    for (const kws_layer_t *layer = layers; layer != &layers[KWS_LAYERS]; layer++) {
        const int16_t *inputs = history;
#if KWS_HAS_FILTERS
        if (layer->has_filters) {
            if (is_first) {
                fill_filter_history(history, vector, layer->width);
            }
            apply_filters(filters, history, vector, filtered, layer->width);
            inputs = filtered;
            filters += layer->width;
            history += KWS_FILTER_HISTORY * layer->width;
        } else
#endif
        {
            if (layer != layers) {
                push_history(history, layer, vector, is_first);
            }
            history += layer->inputs;
        }
        rows = apply_affine(rows, layer, inputs, vector);
        KWS_TRACE_ARRAY(layers, vector, layer->outputs, 1);
    }
#if KWS_UNIT_LENGTH
    encoder_normalize_length(vector);
#endif
}
