// Feeds raw samples from stdin to two models in turn. Two C files include the same header, to test its linkage.
#include <cstdio>

#include "fan.h"
#include "lamp.h"
#include "lamp_audio.h"
#include "lamp_selftest.h"

extern "C" void start_lamp(lamp_t *r);
extern "C" void print_lamp(const lamp_event_t *event, void *user);

int main()
{
    static lamp_t lamp;
    static fan_t fan;
    if (!lamp_selftest(&lamp)) {
        return 1;
    }
    start_lamp(&lamp);
    fan_init(&fan, [](const fan_event_t *e, void *) { std::printf("fan %d %d\n", e->word, e->confidence); }, nullptr);
    int16_t pcm[100];
    while (size_t count = std::fread(pcm, sizeof pcm[0], 100, stdin)) {
        lamp_feed(&lamp, pcm, count);
        fan_feed(&fan, pcm, count);
    }
    lamp_flush(&lamp);
    fan_flush(&fan);
}
