/* Deinterleaving of two microphones. */
#include "frontend/input.h"

/* A call may end between the two samples of a pair. The first is then kept until the next call. */
KWS_INTERNAL KWS_NOINLINE size_t input_append_samples(kws_t *r, const int16_t *pcm, size_t count)
{
    int16_t *const first = &r->samples[r->buffered_count];
    int16_t *const second = &first[KWS_FRAME];
    const size_t pending_count = r->has_pending_sample ? 1u : 0u;
    const size_t pair_count = (count - pending_count) / 2u;
    if (r->has_pending_sample) {
        first[0] = r->pending_sample;
        second[0] = pcm[0];
    }
    vector_deinterleave_pairs(&first[pending_count], &second[pending_count], &pcm[pending_count], pair_count);
    r->has_pending_sample = ((count - pending_count) % 2u) != 0u;
    r->pending_sample = pcm[count - 1u];
    return pending_count + pair_count;
}
