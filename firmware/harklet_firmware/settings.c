/* The public functions that look up words and choose which are reported. */
#include "kws.h"

#include "arithmetic.h"
#include "pack/loader.h"
#include "vocabulary.h"

void kws_set_threshold(kws_t *r, int16_t confidence)
{
    r->search.reporter.threshold = confidence;
}

void kws_set_word_threshold(kws_t *r, int word, int16_t confidence)
{
    if (loader_has_word(r, word)) {
        /* A stored 0 means no threshold. No confidence is below -INT16_MAX, so that can replace INT16_MIN. */
        const int32_t stored = max32(confidence, -INT16_MAX) - INT16_MIN;
        r->search.settings.thresholds[word] = (uint16_t)stored;
    }
}

void kws_enable(kws_t *r, int word, bool enabled)
{
    if (loader_has_word(r, word)) {
        r->search.settings.disabled[word] = !enabled;
    }
}

const char *kws_word(const kws_t *r, int word)
{
    const kws_vocabulary_t *const vocabulary = loader_get_vocabulary(r);
    if (!loader_has_word(r, word)) {
        return NULL;
    }
    const uint32_t offset = KWS_GET_ARRAY(kws_entry_t, vocabulary, entries)[word].label;
    return (const char *)vocabulary_get_address(vocabulary, offset);
}
