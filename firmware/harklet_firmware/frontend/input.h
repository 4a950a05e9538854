/* The frame buffer, `samples` in kws_t. It holds KWS_FRAME samples of each microphone, one channel after the other. */
#ifndef KWS_INPUT_H
#define KWS_INPUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "arch/compiler.h"
#include "arch/vectors.h"
#include "kws.h"

/*
 * input_count_interleaved(r, count)    Returns the input samples that add `count` samples to every channel.
 * input_append_samples(r, pcm, count)  Copies `count` input samples, at least one, from `pcm` to the buffer, starting
 *                                      at index `buffered_count`. Returns the samples that every channel gained.
 * input_skip_samples(r, count)         Accounts for `count` lost input samples. Returns those lost per channel.
 */
#if KWS_STEREO
KWS_INLINE size_t input_count_interleaved(const kws_t *r, size_t count)
{
    return (2u * count) - (r->has_pending_sample ? 1u : 0u);
}

KWS_INTERNAL size_t input_append_samples(kws_t *r, const int16_t *pcm, size_t count);

KWS_INLINE uint32_t input_skip_samples(kws_t *r, uint32_t count)
{
    const bool is_odd = (count % 2u) != 0u;
    const uint32_t pair_count = (count / 2u) + ((is_odd && r->has_pending_sample) ? 1u : 0u);
    r->has_pending_sample = r->has_pending_sample != is_odd;
    return pair_count;
}
#else
KWS_INLINE size_t input_count_interleaved(const kws_t *r, size_t count)
{
    (void)r;
    return count;
}

KWS_INLINE size_t input_append_samples(kws_t *r, const int16_t *pcm, size_t count)
{
    vector_copy_values(&r->samples[r->buffered_count], pcm, count);
    return count;
}

KWS_INLINE uint32_t input_skip_samples(const kws_t *r, uint32_t count)
{
    (void)r;
    return count;
}
#endif

/* Drops the oldest hop from the full buffer of `r`. The rest becomes the start of the next frame. */
KWS_INLINE void input_discard_hop(kws_t *r)
{
    r->buffered_count = KWS_FRAME - KWS_HOP;
    KWS_UNROLL for (int32_t channel = 0; channel < KWS_MICROPHONES; channel++) {
        int16_t *const frame = &r->samples[channel * KWS_FRAME];
        vector_copy_values(frame, &frame[KWS_HOP], r->buffered_count);
    }
}

#endif
