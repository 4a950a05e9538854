/* Common code of the driver stubs. Samples come from stdin, and the program exits at its end. */
#include <stdio.h>
#include <stdlib.h>

#include "kws.h"

static inline int16_t read_sample(void)
{
    int16_t sample;
    if (fread(&sample, sizeof sample, 1, stdin) != 1) {
        exit(0);
    }
    return sample;
}

static inline void print_word(const kws_event_t *event, void *user)
{
    printf("%s %d\n", kws_words[event->word], event->confidence);
}
