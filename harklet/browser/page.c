/* The WebAssembly interface of page.js: one recognizer, whose events are passed to the imported functions. */
#include "kws.h"

#define IMPORT(name) __attribute__((import_module("page"), import_name(name)))
#define EXPORT(name) __attribute__((export_name(name)))

IMPORT("addWord") void page_add_word(int word, int confidence, uint32_t start, uint32_t end);
IMPORT("addTag") void page_add_tag(int tag);
IMPORT("addSlot") void page_add_slot(int slot, int32_t value);
IMPORT("endPhrase") void page_end_phrase(int intent); /* intent is -1 if the model has no intents */

static kws_t recognizer;

static void forward_event(const kws_event_t *event, void *user)
{
    (void)user;
    page_add_word(event->word, event->confidence, event->start, event->end);
#if KWS_HAS_PHRASES
    for (int tag = 0; tag < KWS_TAG_COUNT; tag++) {
        if (kws_has_tag(event, tag)) {
            page_add_tag(tag);
        }
    }
    if (!event->ends_phrase) {
        return;
    }
#endif
#if KWS_HAS_SEMANTICS
    for (int slot = 0; slot < KWS_MAX_SLOTS; slot++) {
        if (event->slots[slot] != KWS_NO_VALUE) {
            page_add_slot(slot, event->slots[slot]);
        }
    }
    page_end_phrase(event->intent);
#else
    page_end_phrase(-1);
#endif
}

EXPORT("init") void page_init(void) { kws_init(&recognizer, forward_event, NULL); }
EXPORT("setThreshold") void page_set_threshold(int16_t confidence) { kws_set_threshold(&recognizer, confidence); }
EXPORT("feed") void page_feed(int16_t sample) { kws_feed(&recognizer, &sample, 1); }
EXPORT("flush") void page_flush(void) { kws_flush(&recognizer); }
EXPORT("getLevel") int page_get_level(void) { return kws_level(&recognizer); }
EXPORT("isInSpeech") bool page_is_in_speech(void) { return kws_in_speech(&recognizer); }
