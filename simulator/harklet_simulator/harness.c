/*
 * Wraps a generated library for the simulator. It records the events and, if TRACED is defined, every stage's results.
 *
 *   EMULATED  The target is an emulated core, which has no threads.
 *   SHARED    The engine has no built-in model. harness_set_model supplies one.
 *   BARE_DLL  The target is a Windows DLL with no C runtime.
 */
#include <stdint.h>

/* In the order of STAGES in trace.py. */
enum {
    STAGE_endpoint, STAGE_bins, STAGE_steering, STAGE_spectrum, STAGE_mel, STAGE_denoised, STAGE_cepstra, STAGE_upper,
    STAGE_clock, STAGE_frames, STAGE_layers, STAGE_trim, STAGE_features, STAGE_scores, STAGE_steps, STAGE_tokens,
    STAGE_events
};
#define TAG_WORDS 8 /* the columns of tags and of slots in an event's row, as in trace.py */
#define SLOT_COLUMNS 32

#if defined(BARE_DLL)
/* _Thread_local needs the C runtime, so this allocates a thread-local storage slot from the system instead. */
__declspec(dllimport) uint32_t __stdcall TlsAlloc(void);
__declspec(dllimport) int __stdcall TlsFree(uint32_t slot);
__declspec(dllimport) void *__stdcall TlsGetValue(uint32_t slot);
__declspec(dllimport) int __stdcall TlsSetValue(uint32_t slot, void *value);
static uint32_t harness_slot;
#define CURSORS ((int32_t **)TlsGetValue(harness_slot))
#define SET_CURSORS(buffers) TlsSetValue(harness_slot, buffers)

/* The entry point. Nothing is marked for export, so the linker exports every function, as it does on other systems. */
int __stdcall DllMainCRTStartup(void *library, uint32_t reason, void *reserved)
{
    enum { PROCESS_DETACH, PROCESS_ATTACH };
    (void)library;
    (void)reserved;
    if (reason == PROCESS_ATTACH) {
        harness_slot = TlsAlloc();
    } else if (reason == PROCESS_DETACH) {
        TlsFree(harness_slot);
    }
    return harness_slot != UINT32_MAX;
}
#else
#ifdef EMULATED
static int32_t **harness_cursors;
#else
static _Thread_local int32_t **harness_cursors;
#endif
#define CURSORS harness_cursors
#define SET_CURSORS(buffers) (harness_cursors = (buffers))
#endif

/* Appends `count` values to the trace buffer of `stage`, if it has one. `expression` is evaluated for each `item`. */
#define APPEND(stage, count, expression)                  \
    do {                                                  \
        int32_t **const cursor = CURSORS + stage;         \
        if (*cursor) {                                    \
            for (int item = 0; item < (count); item++) {  \
                *(*cursor)++ = (int32_t)(expression);     \
            }                                             \
        }                                                 \
    } while (0)
#define KWS_TRACE(stage, value) APPEND(STAGE_##stage, 1, value)
#define KWS_TRACE_ARRAY(stage, array, count, stride) APPEND(STAGE_##stage, count, (array)[item * (stride)])
#define KWS_TRACE_MEMBERS(stage, array, count, member) APPEND(STAGE_##stage, count, (array)[item].member)
#define KWS_TRACE_EACH(stage, count, get_value, context) APPEND(STAGE_##stage, count, get_value(context, item))

#ifdef TRACED
#include "kws.c"
#else
#include "kws.h"
#endif

/* Appends a row in the order of EventTrace in trace.py. Fields that this engine lacks get their defaults. */
static void harness_record_event(const kws_event_t *event, void *user)
{
    const int32_t fields[] = {event->word, event->confidence, (int32_t)event->start, (int32_t)event->end};
    (void)user;
    KWS_TRACE_ARRAY(events, fields, 4, 1);
#if KWS_HAS_PHRASES
    KWS_TRACE(events, event->ends_phrase);
#else
    KWS_TRACE(events, true);
#endif
#if KWS_STEREO
    KWS_TRACE(events, event->direction);
#else
    KWS_TRACE(events, 0);
#endif
#if KWS_HAS_SEMANTICS
    KWS_TRACE(events, event->intent);
    APPEND(STAGE_events, SLOT_COLUMNS, item < KWS_MAX_SLOTS ? event->slots[item] : INT32_MIN);
#else
    APPEND(STAGE_events, 1 + SLOT_COLUMNS, item == 0 ? -1 : INT32_MIN);
#endif
#if KWS_HAS_PHRASES
    APPEND(STAGE_events, TAG_WORDS, item <= KWS_MAX_TAGS / 32 ? event->tags[item] : 0);
#else
    APPEND(STAGE_events, TAG_WORDS, 0);
#endif
}

/* Returns the size of a recognizer, in bytes. */
size_t harness_get_state_size(void) { return sizeof(kws_t); }

/* Initializes `r`, with `threshold` as the minimum confidence. */
void harness_init(kws_t *r, int16_t threshold)
{
    kws_init(r, harness_record_event, 0);
    kws_set_threshold(r, threshold);
}

#ifdef SHARED
/* Sets the kws_weights_t and the vocabulary block, which are not copied. Call it after each harness_init. */
void harness_set_model(kws_t *r, const void *weights, const void *vocabulary)
{
    r->encoder.weights = weights;
    r->search.decoder.vocabulary = vocabulary;
#if KWS_LOADABLE
    r->loader.vocabulary = vocabulary;
#endif
}

/*
 * Decodes `count` speech segments of front-end frames, bypassing the endpointer and the front end. Segment i consists
 * of the frames from bounds[i] up to bounds[i + 1].
 */
void harness_feed_frames(kws_t *r, const int16_t *frames, const int64_t *bounds, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (int64_t frame = bounds[i]; frame < bounds[i + 1]; frame++) {
            for (int n = 0; n < KWS_FRAME_WIDTH; n++) r->front_end.frame_q5[n] = frames[frame * KWS_FRAME_WIDTH + n];
            r->search.reporter.position = (uint32_t)(frame * KWS_HOP + KWS_FRAME);
            decode_frame(r, frame == bounds[i], true);
        }
        search_end_segment(&r->search, true);
    }
}
#endif

#if KWS_HAS_ENROLLMENT
/* Returns the size of the enrollment state, in bytes. */
size_t harness_get_lesson_size(void) { return sizeof(kws_lesson_t); }

static bool harness_store_word(uint32_t offset, uint32_t bytes, void *pack)
{
    ((uint32_t *)pack)[offset / 4] = bytes;
    return true;
}

/*
 * These two write the current vocabulary, with the enrolled word added or with `word` removed, to the buffer `pack`,
 * which must be large enough. Each returns KWS_OK, or the error code of kws_learn or kws_forget.
 */
int harness_learn(const kws_t *r, const kws_lesson_t *lesson, const char *label, void *pack)
{
    return kws_learn(r, lesson, label, harness_store_word, pack);
}

int harness_forget(const kws_t *r, int word, void *pack) { return kws_forget(r, word, harness_store_word, pack); }
#endif

/* Sets this thread's write pointers: one per stage, or NULL to skip a stage. They advance as values are appended. */
void harness_set_trace_buffers(int32_t **buffers) { SET_CURSORS(buffers); }

/* Feeds `count` samples, and then ends the audio if `flush` is set. */
void harness_feed(kws_t *r, const int16_t *pcm, size_t count, bool flush)
{
    kws_feed(r, pcm, count);
    if (flush) kws_flush(r);
}
