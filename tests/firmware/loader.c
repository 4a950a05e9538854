/*
 * Runs a script of API calls from stdin on a loadable engine with its assertions enabled, and prints the results and
 * events. Each call is two int32 values: an operation and its argument. Samples or a pack follow their size in bytes.
 * A pack is a serialized vocabulary. In enrollment, TEACH starts a word, TAKE records one utterance, and LEARN writes
 * a pack with the new word. FORGET writes a pack without a word.
 */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KWS_ASSERT(condition) assert(condition)
#include "kws.c"

enum {
    FEED, FLUSH, LOAD, LOAD_MISALIGNED, LOAD_AT_EVENT, DISABLE, SET_THRESHOLD, SEARCH,
    TEACH, TAKE, TAKE_RESULT, LEARN, FORGET, SET_FLASH_SIZE, SKIP
};

static kws_t *r;
static char *current_pack, *previous_pack;
static char *deferred_pack; /* loaded by the event handler at the next event */
static size_t deferred_pack_size;

/* Reads `size` bytes to `offset` in a new allocation that ends with them, so that the sanitizer detects overreads. */
static char *read_block(size_t size, size_t offset)
{
    char *block = malloc(size + offset);
    const size_t read_count = fread(block + offset, 1, size, stdin);
    assert(read_count == size);
    return block;
}

/* Loads the pack at `offset` in `block`, prints the result, and takes ownership of `block`. */
static void load_pack(char *block, size_t size, size_t offset)
{
    const int result = kws_load(r, block + offset, size);
    printf("result\t%d\n", result);
    if (result == KWS_OK) {
        previous_pack = current_pack;
        current_pack = block;
    } else {
        free(block);
    }
}

/* Prints the event, unless the user pointer `mute` is set. */
static void handle_event(const kws_event_t *event, void *mute)
{
    const char *label = kws_word(r, event->word);
    assert(event->word >= 0 && event->word < KWS_MAX_WORDS);
    if (!mute) printf("event\t%s\t%d\t%u\t%u\n", label, event->confidence, event->start, event->end);
    if (deferred_pack) load_pack(deferred_pack, deferred_pack_size, 0);
    deferred_pack = NULL;
}

/* Searches `step_count` random feature vectors, which is much faster than feeding audio, and reads every label. */
static void search_random_features(size_t step_count)
{
    int16_t features[KWS_FEATURES], noise[2 * KWS_FRAME];
    size_t total_length = 0;
    r->search.reporter.user = &total_length;
    for (int i = 0; i < 2 * KWS_FRAME; i++) noise[i] = (int16_t)(rand() % 20000 * (i / KWS_FRAME));
    kws_feed(r, noise, 2 * KWS_FRAME);
    search_begin_segment(&r->search);
    while (step_count--) {
        for (int i = 0; i < KWS_FEATURES; i++) features[i] = (int16_t)(rand() % 8192 - 4096);
        search_run_step(&r->search, features, rand() % 4);
    }
    search_end_segment(&r->search, true);
    search_begin_segment(&r->search);
    kws_flush(r);
    for (int word = -1; word <= KWS_MAX_WORDS; word++) {
        total_length += kws_word(r, word) ? strlen(kws_word(r, word)) : 0;
    }
    r->search.reporter.user = NULL;
}

#if KWS_HAS_ENROLLMENT
enum { EMPTY_LABEL, NEW_LABEL, KEEP_LABEL }; /* the argument of LEARN */

static kws_lesson_t *enrollment;
static uint32_t flash[1 << 15], flash_size = sizeof flash, written_size;

static bool write_flash(uint32_t offset, uint32_t bytes, void *user)
{
    assert(user == flash && offset == written_size);
    if (offset >= flash_size) return false;
    flash[offset / 4] = bytes;
    written_size += 4;
    return true;
}

/* A pack that was written successfully must load. Only a failed write may leave part of a pack. */
static void load_written_pack(int result)
{
    if (result == KWS_OK) {
        char *block = memcpy(malloc(written_size), flash, written_size);
        load_pack(block, written_size, 0);
        assert(current_pack == block);
    } else {
        printf("result\t%d\n", result);
        assert(result == KWS_WRITE_FAILED || written_size == 0);
    }
    written_size = 0;
}

static const char *choose_label(int32_t argument)
{
    return argument == KEEP_LABEL ? kws_word(r, enrollment->word) : argument == EMPTY_LABEL ? "" : "enrolled";
}

static void run_enrollment_call(int32_t operation, int32_t argument)
{
    if (!enrollment) enrollment = malloc(sizeof *enrollment);
    if (operation == TEACH) printf("result\t%d\n", kws_teach(r, enrollment, argument, true));
    if (operation == TAKE) kws_take(r, argument ? enrollment : NULL);
    if (operation == TAKE_RESULT) printf("result\t%d\n", kws_take_result(enrollment));
    if (operation == LEARN) load_written_pack(kws_learn(r, enrollment, choose_label(argument), write_flash, flash));
    if (operation == FORGET) load_written_pack(kws_forget(r, argument, write_flash, flash));
    if (operation == SET_FLASH_SIZE) flash_size = (uint32_t)argument;
}
#endif

int main(void)
{
    int32_t call[2];
    r = malloc(sizeof *r);
    kws_init(r, handle_event, NULL);
    while (fread(call, sizeof call, 1, stdin)) {
        const int32_t operation = call[0], argument = call[1];
        const size_t size = (size_t)argument;
        if (operation == FEED) {
            void *pcm = read_block(size, 0);
            kws_feed(r, pcm, size / 2);
            free(pcm);
        }
        if (operation == FLUSH) kws_flush(r);
        if (operation == LOAD) load_pack(read_block(size, 0), size, 0);
        if (operation == LOAD_MISALIGNED) load_pack(read_block(size, 2), size, 2);
        if (operation == LOAD_AT_EVENT) deferred_pack = read_block(deferred_pack_size = size, 0);
        if (operation == DISABLE) kws_enable(r, argument, false);
        if (operation == SET_THRESHOLD) kws_set_threshold(r, (int16_t)argument);
        if (operation == SEARCH) search_random_features(size);
        if (operation == SKIP) kws_skip(r, (uint32_t)size);
#if KWS_HAS_ENROLLMENT
        run_enrollment_call(operation, argument);
#endif
        free(previous_pack); /* This is the earliest time that kws_load's contract allows. */
        previous_pack = NULL;
    }
    return 0;
}
