/* Logs the events and the statuses of one recording, each with the number of samples that had been fed. */
#include "kws.h"

enum { EVENT_LOG_OFFSET = 100, BLOCK_SAMPLES = 160 };
static kws_t recognizer;
static int32_t fed_count;

static void append_row(int32_t code, int32_t **cursor)
{
    *(*cursor)++ = code;
    *(*cursor)++ = fed_count;
}

static void on_word(const kws_event_t *event, void *user)
{
    if (event->ends_phrase) append_row(EVENT_LOG_OFFSET + event->word, user);
}

static void on_status(kws_status_t status, void *user) { append_row((int32_t)status, user); }

/* Returns the number of rows that were written to `log`. */
int run_recording(const int16_t *pcm, int count, int has_status_handler, int32_t *log)
{
    int32_t *cursor = log;
    kws_init(&recognizer, on_word, &cursor);
    kws_set_window(&recognizer, 4000);
    if (has_status_handler) kws_set_status_handler(&recognizer, on_status);
    for (fed_count = 0; fed_count + BLOCK_SAMPLES <= count;) {
        fed_count += BLOCK_SAMPLES;
        kws_feed(&recognizer, pcm + fed_count - BLOCK_SAMPLES, BLOCK_SAMPLES);
    }
    return (int)(cursor - log) / 2;
}
