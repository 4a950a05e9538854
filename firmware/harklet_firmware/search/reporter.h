/*
 * Converts scores to confidences and steps to positions, and filters events by the caller's settings.
 * A step is one output of the encoder, and a position is a count of samples since kws_init.
 */
#ifndef KWS_REPORTER_H
#define KWS_REPORTER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "arithmetic.h"
#include "state.h"
#include "vocabulary.h"

/**
 * Converts a step to the time that its features describe, which compensates for the encoder's lag.
 * @param[in] reporter  has the start of the speech segment and the current position
 * @param[in] step      counted from the start of the segment
 * @return samples since kws_init, limited to the range from the segment's start to the current position
 */
KWS_INTERNAL uint32_t reporter_get_position(const kws_reporter_t *reporter, uint32_t step);

/* Returns the confidence of a score that is `margin_q5` above its threshold. The product has at most 15 + 16 bits. */
KWS_INLINE int16_t reporter_compute_confidence(int32_t margin_q5, uint16_t scale_q8)
{
    const int32_t scaled = (clamp32(margin_q5, -INT16_MAX, INT16_MAX) * (int32_t)scale_q8) >> 8;
    return to_int16(clamp32(scaled, -INT16_MAX, INT16_MAX));
}

#if KWS_HAS_PHRASES
/* Returns an event that has `confidence`, and no word, tags, intent or slot values. */
KWS_INLINE kws_event_t reporter_make_empty_event(int16_t confidence)
{
    kws_event_t event = {0};
    event.word = KWS_NO_WORD;
    event.confidence = confidence;
#if KWS_HAS_SEMANTICS
    event.intent = KWS_NO_INTENT;
    for (int32_t slot = 0; slot < KWS_MAX_SLOTS; slot++) {
        event.slots[slot] = KWS_NO_VALUE;
    }
#endif
    return event;
}

#endif
/* Returns the minimum confidence at which `word` is reported. For a disabled word that is the unreachable INT32_MAX. */
KWS_INLINE int32_t reporter_get_min_confidence(const kws_search_t *search, int32_t word)
{
    const int32_t stored = search->settings.thresholds[word];
    const int32_t threshold = (stored == 0) ? search->reporter.threshold : (stored + INT16_MIN);
    return search->settings.disabled[word] ? INT32_MAX : threshold;
}

/* Returns whether `confidence` reaches `min_confidence`, and `reporter` has a handler to call. */
KWS_INLINE bool reporter_is_accepted(const kws_reporter_t *reporter, int16_t confidence, int32_t min_confidence)
{
    return (confidence >= min_confidence) && (reporter->on_word != NULL);
}

#endif
