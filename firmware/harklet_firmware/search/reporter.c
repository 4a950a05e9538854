/* Converts steps (outputs of the encoder) to positions in the audio, in samples. */
#include "search/reporter.h"

KWS_INTERNAL KWS_NOINLINE KWS_COLD uint32_t reporter_get_position(const kws_reporter_t *reporter, uint32_t step)
{
    const uint32_t offset = (step <= KWS_LAG) ? 0u : ((step - KWS_LAG) * (KWS_STRIDE * KWS_HOP));
    const uint32_t segment_length = reporter->position - reporter->segment_start;
    return reporter->segment_start + ((offset < segment_length) ? offset : segment_length);
}
