/*
 * Runs a script of API calls from stdin with the engine's assertions enabled, and prints the events.
 * Each call is two int32 values: an operation and its argument. The samples of FEED follow their count.
 * KWS_HAS_GATE is set if the model has a gate: a wake-word detector that precedes the phrase search.
 */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#define KWS_ASSERT(condition) assert(condition)
#include "kws.c"

enum { FEED, FLUSH, SKIP, SET_THRESHOLD, ENABLE, DISABLE, LEVEL, SET_WORD_THRESHOLD, SET_WINDOW };

/* Positions are printed as signed values, as in a trace. */
static void print_event(const kws_event_t *event, void *user)
{
    (void)user;
    assert(event->word >= 0 && event->word < KWS_WORD_COUNT);
    printf("%d %d %d %d\n", event->word, event->confidence, (int)event->start, (int)event->end);
}

/* The samples end at the end of their allocation, for the sanitizer. An odd `count` also tests an unaligned pointer. */
static void feed_from_stdin(kws_t *r, size_t count)
{
    int16_t *block = malloc(sizeof *block * (count + count % 2)), *pcm = block + count % 2;
    const size_t read_count = fread(pcm, sizeof *pcm, count, stdin);
    assert(read_count == count);
    kws_feed(r, pcm, count);
    free(block);
}

int main(void)
{
    kws_t *r = malloc(sizeof *r);
    int32_t call[2];
    kws_init(r, print_event, NULL);
    while (fread(call, sizeof call, 1, stdin)) {
        const int32_t operation = call[0], argument = call[1];
        if (operation == FEED) feed_from_stdin(r, (size_t)argument);
        if (operation == FLUSH) kws_flush(r);
        if (operation == SKIP) kws_skip(r, (uint32_t)argument);
        if (operation == SET_THRESHOLD) kws_set_threshold(r, (int16_t)argument);
        if (operation == SET_WORD_THRESHOLD) kws_set_word_threshold(r, argument >> 16, (int16_t)argument);
        if (operation == ENABLE || operation == DISABLE) kws_enable(r, argument, operation == ENABLE);
#if KWS_HAS_GATE
        if (operation == SET_WINDOW) kws_set_window(r, (uint16_t)argument);
#endif
        if (operation == LEVEL) assert(kws_level(r) >= -99 && kws_level(r) <= 0);
    }
    free(r);
    return 0;
}
