/* A ceiling fan's state, and the handler that changes it by voice. */
#ifndef FAN_CONTROLLER_H
#define FAN_CONTROLLER_H

#include "fan.h"

typedef struct {
    bool is_listening; /* the wake word was recognized: light the status LED */
    bool is_running;
    bool is_light_on;
    bool is_blowing_up;
    int32_t speed;         /* 1 to 6, which is kept while the fan is off */
    int32_t timer_minutes; /* 0 if there is no timer */
} controller_t;

/**
 * Applies an event of any language.
 * @param[in]     event       from the recognizer
 * @param[in,out] controller  the controller_t that was passed to fan_init_language
 */
void controller_handle_event(const fan_event_t *event, void *controller);

#endif
