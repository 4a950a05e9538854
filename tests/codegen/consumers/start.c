#include "lamp.h"
#include "lamp_audio.h"

void print_lamp(const lamp_event_t *event, void *user);

void start_lamp(lamp_t *r)
{
    lamp_init(r, print_lamp, NULL);
}
