/* The time window after a wake word, and its statuses. docs/decisions.md specifies them. */
#include "search/wake_window.h"

#include <stddef.h>

#include "vocabulary.h"

#define KWS_MAX_WINDOW_SAMPLES (1u << 30) /* an open window is closed after this time, before the position can wrap */

/* These were chosen by hand. A step is one output of the encoder. */
#define KWS_MIN_SPEECH_STEPS 6u       /* less is a click, or the end of the wake word */
#define KWS_ONSET_STEPS (KWS_LAG + 5) /* from the start of a phrase until the search has a path for it */

void kws_set_window(kws_t *r, uint16_t ms)
{
    r->search.window.length_ms = ms;
}

void kws_set_status_handler(kws_t *r, void (*on_status)(kws_status_t status, void *user))
{
    r->search.window.on_status = on_status;
}

/* Returns whether `position` is more than `margin` samples after the end of `window`. */
static bool is_after_window(const kws_wake_window_t *window, uint32_t position, int32_t margin)
{
    const uint32_t delay = position - window->start;
    return (int32_t)delay > ((window->length_ms * (KWS_SAMPLE_RATE / 1000)) + margin);
}

static bool is_window_expired(const kws_search_t *search)
{
    return is_after_window(&search->window, search->reporter.position, KWS_ONSET_STEPS * KWS_STRIDE * KWS_HOP);
}

static void send_status(const kws_search_t *search, kws_status_t status)
{
    if (search->window.on_status != NULL) {
        search->window.on_status(status, search->reporter.user);
    }
}

KWS_INTERNAL void wake_window_open_at(kws_search_t *search, uint32_t start)
{
    kws_wake_window_t *const window = &search->window;
    window->start = start;
    window->is_open = true;
    window->is_waiting = true;
    window->speech_steps = 0;
    window->silence_steps = 0;
}

KWS_INTERNAL bool wake_window_admit_phrase(kws_search_t *search, uint32_t start)
{
    kws_wake_window_t *const window = &search->window;
    const bool is_admitted = window->is_open && !is_after_window(window, start, 0);
    window->is_open = false;
    window->is_waiting = window->is_waiting && !is_admitted;
    return is_admitted;
}

KWS_INTERNAL void wake_window_count_step(kws_search_t *search, bool is_speech, bool is_decoding)
{
    kws_wake_window_t *const window = &search->window;
    window->is_open = window->is_open && ((search->reporter.position - window->start) < KWS_MAX_WINDOW_SAMPLES);
    if (window->is_waiting) {
        window->speech_steps += is_speech ? 1u : 0u;
        window->silence_steps = is_speech ? 0u : (window->silence_steps + 1u);
        const bool has_paused = window->silence_steps >= search->decoder.vocabulary->long_timeout;
        if (!is_decoding && (has_paused || is_window_expired(search))) {
            wake_window_report_status(search);
        }
    }
}

KWS_INTERNAL void wake_window_report_status(kws_search_t *search)
{
    kws_wake_window_t *const window = &search->window;
    if (window->is_waiting) {
        const bool has_speech = window->speech_steps >= KWS_MIN_SPEECH_STEPS;
        window->speech_steps = 0;
        if (has_speech) {
            send_status(search, KWS_STATUS_NOT_UNDERSTOOD);
        }
        /* The handler may have lengthened the window, to give the user another try. */
        if (is_window_expired(search)) {
            window->is_waiting = false;
            send_status(search, KWS_STATUS_TIMEOUT);
        }
    }
}
