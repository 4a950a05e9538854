#include "fan_controller.h"

#define MIN_SPEED 1
#define MAX_SPEED 6

static void set_speed(controller_t *state, int32_t speed)
{
    state->speed = speed < MIN_SPEED ? MIN_SPEED : speed > MAX_SPEED ? MAX_SPEED : speed;
    state->is_running = true;
}

void controller_handle_event(const fan_event_t *event, void *controller)
{
    controller_t *const state = controller;
    if (!event->ends_phrase) { /* Each word gives an event. Act once, on the last. */
        return;
    }
    state->is_listening = event->intent == FAN_NO_INTENT;
    switch (event->intent) {
    case FAN_INTENT_FAN_ON:
        state->is_running = true;
        break;
    case FAN_INTENT_FAN_OFF:
        state->is_running = false;
        state->timer_minutes = 0;
        break;
    case FAN_INTENT_LIGHT_ON:
    case FAN_INTENT_LIGHT_OFF:
        state->is_light_on = event->intent == FAN_INTENT_LIGHT_ON;
        break;
    case FAN_INTENT_SET_SPEED:
        set_speed(state, event->slots[FAN_SLOT_SPEED]);
        break;
    case FAN_INTENT_FASTER:
        set_speed(state, state->speed + 1);
        break;
    case FAN_INTENT_SLOWER:
        set_speed(state, state->speed - 1);
        break;
    case FAN_INTENT_SET_TIMER:
        state->timer_minutes = event->slots[FAN_SLOT_MINUTES];
        break;
    case FAN_INTENT_CANCEL_TIMER:
        state->timer_minutes = 0;
        break;
    case FAN_INTENT_SET_DIRECTION:
        state->is_blowing_up = event->slots[FAN_SLOT_DIRECTION] == FAN_VALUE_UP;
        break;
    default: /* The wake word, or an intent of a newer pack. */
        break;
    }
}
