/*
 * The encoder's matrix-vector product, four rows at a time. A tile is the 8-bit weights of four rows for two inputs,
 * in two 32-bit words. encoder/weights.h describes its layout.
 *
 *   tiles_prepare_inputs(inputs, x, count)  Fills `inputs` from the `count` values at `x`, once per layer. `count` is a
 *                                           multiple of 8, and `x` is word-aligned.
 *   tiles_compute_dots(tiles, inputs)       Returns the dot products of four rows with `inputs`, and advances `*tiles`
 *                                           past those rows' weights.
 *
 * The bytes of a tile are not masked: each weight is multiplied together with the higher bytes of its word, whose
 * contribution is subtracted at the end. The sums wrap modulo 2^32, and the results are exact. Some weights are stored
 * plus 128, which `offset` cancels.
 */
#ifndef KWS_TILES_H
#define KWS_TILES_H

#include <stdint.h>

#include "arch/compiler.h"
#include "arch/vectors.h"
#include "config.h"

typedef struct {
    uint32_t row[4];
} kws_sums_t;

#if KWS_ARM_DSP

typedef struct {
    const int16_t *first;
    const int16_t *end;
    uint32_t offset;
    uint32_t has_half_block; /* nonzero if the input count is an odd multiple of 8 */
} kws_inputs_t;

KWS_INLINE void tiles_prepare_inputs(kws_inputs_t *inputs, const int16_t *x, int32_t count)
{
    *inputs = (kws_inputs_t){x, &x[count], 0u - (128u * (uint32_t)vector_sum_values(x, count)), (uint32_t)count & 8u};
}

#define KWS_ADD_TILE(ab, cd, inputs)                                                              \
    "smlad %0, " ab ", " inputs ", %0; sxtb16 " ab ", " ab ", ror #8; smlad %1, " ab ", " inputs ", %1\n\t" \
    "smlad %2, " cd ", " inputs ", %2; sxtb16 " cd ", " cd ", ror #8; smlad %3, " cd ", " inputs ", %3\n\t"
#define KWS_ADD_TWO_TILES                                                   \
    "ldrd %[first], %[second], [%[x]], #8; ldmia %[tiles]!, {r8, r11, r12, lr}\n\t" \
    KWS_ADD_TILE("r8", "r11", "%[first]") KWS_ADD_TILE("r12", "lr", "%[second]")
#define KWS_ADD_FOUR_TILES KWS_ADD_TWO_TILES KWS_ADD_TWO_TILES

/*
 * An iteration processes 16 inputs, and the first may start halfway. The loop uses all 12 registers that a frame
 * pointer and a PIC base leave, so its end pointer stays in memory. The weights are in high registers, for the reason
 * given at KWS_HIGH_REGISTER.
 */
KWS_INLINE kws_sums_t tiles_compute_dots(const uint32_t **tiles, const kws_inputs_t *inputs)
{
    kws_sums_t sums = {{inputs->offset, 0, inputs->offset, 0}};
    const int16_t *x = inputs->first;
    uint32_t first = inputs->has_half_block;
    uint32_t second;
#ifndef __OPTIMIZE__
    const int16_t *const end = inputs->end; /* The frame pointer addresses this copy. `inputs` would need a register. */
#endif
    __asm__("cmp %[first], #0; bne 2f\n"
            "1:\t" KWS_ADD_FOUR_TILES "\n"
            "2:\t" KWS_ADD_FOUR_TILES "ldr %[first], %[end]; cmp %[x], %[first]; bne 1b"
            : "+&r"(sums.row[0]), "+&r"(sums.row[1]), "+&r"(sums.row[2]), "+&r"(sums.row[3]),
              [tiles] "+&r"(*tiles), [x] "+&r"(x), [first] "+&r"(first), [second] "=&r"(second)
#ifdef __OPTIMIZE__
            : [end] "m"(inputs->end)
#else
            : [end] "m"(end)
#endif
            : "r8", "r11", "r12", "lr", "cc", "memory");
    sums.row[0] -= sums.row[1] << 8;
    sums.row[2] -= sums.row[3] << 8;
    return sums;
}

#else

/* One nonzero input. Without SIMD multiplication a sparse list is faster, since a ReLU leaves few nonzero values. */
typedef struct {
    uint32_t byte_offset; /* of its four weights, from the first tile */
    uint32_t value;
} kws_term_t;

typedef struct {
    const kws_term_t *end;
    uint32_t offset;
    int32_t count;
    kws_term_t terms[KWS_LAYER_INPUTS];
} kws_inputs_t;

/* The list is padded to an even length with a zero term. */
static KWS_NOINLINE void tiles_prepare_inputs(kws_inputs_t *inputs, const int16_t *x, int32_t count)
{
    kws_term_t *term = &inputs->terms[0];
    uint32_t sum = 0;
    for (uint32_t byte_offset = 0; byte_offset != (4u * (uint32_t)count); byte_offset += 16u) {
        KWS_UNROLL for (uint32_t i = 0; i < 4u; i++) {
            const uint32_t value = (uint32_t)x[i];
            if (value != 0u) {
                term->byte_offset = byte_offset + (4u * i);
                term->value = value;
                term++;
                sum += value;
            }
        }
        x += 4;
    }
    if (((term - inputs->terms) & 1) != 0) {
        term->byte_offset = 0;
        term->value = 0;
        term++;
    }
    inputs->end = term;
    inputs->count = count;
    inputs->offset = 0u - (128u * sum);
}

#if KWS_THUMB

#if KWS_THUMB_1
#define KWS_ADD_PRODUCT(weights, sum) "muls " weights ", r4; add " sum ", " weights "\n\t"
#else
#define KWS_ADD_PRODUCT(weights, sum) "mla " sum ", " weights ", r4, " sum "\n\t"
#endif
#define KWS_ADD_ROW(shift, sum) "lsrs r5, r3, #" shift "\n\t" KWS_ADD_PRODUCT("r5", sum)
#define KWS_ADD_TERM(a, b, c, d)                             \
    "ldmia %[term]!, {r3, r4}; ldr r3, [%[tiles], r3]\n\t" \
    KWS_ADD_ROW("24", d) KWS_ADD_ROW("16", c) KWS_ADD_ROW("8", b) KWS_ADD_PRODUCT("r3", a)

/* An iteration processes four terms, and the first may start halfway. */
#define KWS_ADD_TERMS(a, b, c, d)                                                           \
    "subs r4, %[end], %[term]; beq 3f; lsls r4, r4, #27; bmi 2f\n"                          \
    "1:\t" KWS_ADD_TERM(a, b, c, d) KWS_ADD_TERM(a, b, c, d) "\n"                           \
    "2:\t" KWS_ADD_TERM(a, b, c, d) KWS_ADD_TERM(a, b, c, d) "cmp %[term], %[end]; bne 1b\n" \
    "3:\t"

KWS_INLINE kws_sums_t accumulate_terms(const uint32_t *tiles, const kws_term_t *term, const kws_term_t *end)
{
#if KWS_THUMB_1
    /*
     * The sums are in high registers, which a Cortex-M0 can add to. They are named explicitly, as gcc allocates none at
     * -Os. Neither r9 nor r10 is used, since position-independent code keeps its base address in one of those.
     */
    register uint32_t a __asm__("r3") = 0;
    register uint32_t b __asm__("r4");
    register uint32_t c __asm__("r5");
    __asm__(KWS_UNIFIED "mov r8, r3; mov r11, r3; mov lr, r3; mov r12, r3\n\t" KWS_ADD_TERMS("r8", "r11", "lr", "r12")
            "mov r3, r8; mov r4, r11; mov r5, lr; mov %[tiles], r12"
            : "+l"(a), "=l"(b), "=l"(c), [tiles] "+l"(tiles), [term] "+l"(term), [end] "+l"(end)
            :
            : "r8", "r11", "lr", "r12", "cc", "memory");
    return (kws_sums_t){{a, b, c, (uint32_t)tiles}};
#else
    KWS_HIGH_REGISTER(a, "r8") = 0;
    KWS_HIGH_REGISTER(b, "r11") = 0;
    KWS_HIGH_REGISTER(c, "r12") = 0;
    KWS_HIGH_REGISTER(d, "lr") = 0;
    __asm__(KWS_ADD_TERMS("%0", "%1", "%2", "%3")
            : "+&r"(a), "+&r"(b), "+&r"(c), "+&r"(d), [term] "+&r"(term)
            : [tiles] "r"(tiles), [end] "r"(end)
            : "r3", "r4", "r5", "cc", "memory");
    return (kws_sums_t){{a, b, c, d}};
#endif
}

#else

KWS_INLINE kws_sums_t accumulate_terms(const uint32_t *tiles, const kws_term_t *term, const kws_term_t *end)
{
    kws_sums_t sums = {{0}};
    for (; term != end; term += 2) {
        KWS_UNROLL for (uint32_t i = 0; i < 2u; i++) {
            const uint32_t weights = *(const uint32_t *)(const void *)((const char *)tiles + term[i].byte_offset);
            KWS_UNROLL for (uint32_t row = 0; row < 4u; row++) {
                sums.row[row] += (weights >> (8u * row)) * term[i].value;
            }
        }
    }
    return sums;
}

#endif

KWS_INLINE kws_sums_t tiles_compute_dots(const uint32_t **tiles, const kws_inputs_t *inputs)
{
    kws_sums_t sums = accumulate_terms(*tiles, inputs->terms, inputs->end);
    *tiles += inputs->count;
    KWS_UNROLL for (int32_t row = 0; row < 3; row++) {
        sums.row[row] += inputs->offset - (sums.row[row + 1] << 8);
    }
    sums.row[3] += inputs->offset;
    return sums;
}

#endif

#endif
