/*
 * Runs the fan on a computer: reads raw 16-bit mono samples at FAN_SAMPLE_RATE from stdin, and prints its state.
 * On a device, feed the microphone's samples instead, and drive the motor from the state.
 */
#include <stdio.h>
#include <string.h>

#include "fan_controller.h"
#include "fan_languages.h"

static fan_t recognizer;

static void handle_and_print_event(const fan_event_t *event, void *controller)
{
    const controller_t *const state = controller;
    controller_handle_event(event, controller);
    if (event->ends_phrase && !state->is_listening) {
        printf("fan %s, speed %d, blowing %s, light %s, timer %d\n", state->is_running ? "on" : "off", (int)state->speed,
               state->is_blowing_up ? "up" : "down", state->is_light_on ? "on" : "off", (int)state->timer_minutes);
        fflush(stdout);
    }
}

/* Returns the FAN_LANGUAGE_ constant of `tag`, or -1. */
static int parse_language(const char *tag)
{
    return !strcmp(tag, "en")   ? FAN_LANGUAGE_EN
           : !strcmp(tag, "de") ? FAN_LANGUAGE_DE
           : !strcmp(tag, "zh") ? FAN_LANGUAGE_ZH
                                : -1;
}

int main(int argc, char **argv)
{
    controller_t state = {.speed = 3};
    int16_t samples[256];
    size_t count;
    if (argc != 2 || !fan_init_language(&recognizer, parse_language(argv[1]), handle_and_print_event, &state)) {
        fputs("usage: ceiling_fan en|de|zh < samples.raw\n", stderr);
        return 2;
    }
    while ((count = fread(samples, sizeof samples[0], sizeof samples / sizeof samples[0], stdin)) > 0) {
        fan_feed(&recognizer, samples, count);
    }
    fan_flush(&recognizer);
    return 0;
}
