#include <stdio.h>

#include "lamp.h"
#include "lamp_audio.h"

void print_lamp(const lamp_event_t *event, void *user)
{
    (void)user;
    printf("lamp %d %d\n", event->word, event->confidence);
}
