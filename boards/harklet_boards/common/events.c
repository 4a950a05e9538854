/* Encodes recognition events for the host, as text lines or as binary records. events.h documents the functions. */
#include "events.h"

#include "link.h"

#define MAX_RECORDS 42 /* the records of 12 bytes that fit in a payload of 512 */

/* A record's code is a word ID, or one of these. */
#define CODE_PHRASE_CONTINUES 0x4000 /* added to the word ID if more words of the phrase follow */
#define CODE_INTENT 0x2000           /* `start` is the intent of the next phrase */
#define CODE_FIRST_SLOT 0x2001       /* plus a slot's index: `start` is the value of that slot */
#define CODE_DIRECTION 0x3000        /* `confidence` is the direction of the next word, in degrees */

#ifdef KWS_TAG_COUNT
#define ENDS_PHRASE(event) ((event)->ends_phrase)
#else
#define ENDS_PHRASE(event) true
#endif

static struct {
    int16_t code, confidence;
    uint32_t start, end;
} records[MAX_RECORDS];
static size_t record_count; /* exceeds MAX_RECORDS after an overflow */

static void print_signed(const char *prefix, int32_t number)
{
    app_print(prefix);
    app_print_number(number < 0 ? "-" : "", number < 0 ? 0u - (uint32_t)number : (uint32_t)number);
}

/* Prints `prefix` and the user-defined `label`. Control characters become spaces, so a label cannot end the line. */
static void print_label(const char *prefix, const char *label)
{
    app_print(prefix);
    for (const char *character = label; *character; character++) {
        board_send((uint8_t)*character < ' ' ? ' ' : (uint8_t)*character);
    }
}

static void append_record(int32_t code, int16_t confidence, uint32_t start, uint32_t end)
{
    if (record_count < MAX_RECORDS) {
        records[record_count].code = (int16_t)code;
        records[record_count].confidence = confidence;
        records[record_count].start = start;
        records[record_count].end = end;
    }
    record_count++;
}

#ifdef KWS_INTENT_COUNT
/* Returns whether `event` is the first word of a phrase that has an intent. Call it once for each event. */
static bool detect_intent_start(const kws_event_t *event)
{
    static bool is_in_phrase;
    const bool is_start = !is_in_phrase && event->intent != KWS_NO_INTENT;
    is_in_phrase = !event->ends_phrase;
    return is_start;
}

/* Prints "=" and `value` / `scale`, with one decimal digit for each power of ten in `scale`. */
static void print_slot_number(int32_t value, uint32_t scale)
{
    const uint32_t magnitude = value < 0 ? 0u - (uint32_t)value : (uint32_t)value;
    app_print_number(value < 0 ? "=-" : "=", magnitude / scale);
    app_print(scale > 1 ? "." : "");
    for (uint32_t unit = scale / 10; unit > 0; unit /= 10) {
        app_print(app_digits(magnitude / unit % 10));
    }
}

static void print_intent_and_slots(const kws_event_t *event)
{
    if (!detect_intent_start(event)) {
        return;
    }
    print_label("intent ", kws_intents[event->intent]);
    app_print("\r\n");
    for (int slot = 0; kws_slots[slot]; slot++) {
        const int32_t value = event->slots[slot];
        if (value != KWS_NO_VALUE) {
            print_label("slot ", kws_slots[slot]);
            if (value >= KWS_FIRST_VALUE) {
                print_label("=", kws_values[value - KWS_FIRST_VALUE]);
            } else {
                print_slot_number(value, (uint32_t)kws_slot_scales[slot]);
            }
            app_print("\r\n");
        }
    }
}

static void append_intent_and_slots(const kws_event_t *event)
{
    if (!detect_intent_start(event)) {
        return;
    }
    append_record(CODE_INTENT, 0, (uint32_t)event->intent, 0);
    for (int slot = 0; kws_slots[slot]; slot++) {
        if (event->slots[slot] != KWS_NO_VALUE) {
            append_record(CODE_FIRST_SLOT + slot, 0, (uint32_t)event->slots[slot], 0);
        }
    }
}
#else
#define print_intent_and_slots(event) ((void)0)
#define append_intent_and_slots(event) ((void)0)
#endif

void events_print(const kws_t *recognizer, const kws_event_t *event)
{
    print_intent_and_slots(event);
    app_print_number("heard start=", event->start);
    app_print_number(" end=", event->end);
    print_signed(" confidence=", event->confidence);
#if KWS_STEREO
    print_signed(" direction=", event->direction);
#endif
    print_label(ENDS_PHRASE(event) ? " word=" : " more word=", kws_word(recognizer, event->word));
    app_print("\r\n");
}

void events_append(const kws_event_t *event, void *user)
{
    (void)user;
    append_intent_and_slots(event);
#if KWS_STEREO
    append_record(CODE_DIRECTION, event->direction, 0, 0);
#endif
    const int32_t code = event->word + (ENDS_PHRASE(event) ? 0 : CODE_PHRASE_CONTINUES);
    append_record(code, event->confidence, event->start, event->end);
}

void events_clear(void)
{
    record_count = 0;
}

void events_send_reply(uint8_t sequence)
{
    if (record_count > MAX_RECORDS) {
        link_send_frame(LINK_OVERFLOW, sequence, NULL, 0);
    } else {
        link_send_frame(LINK_REPLY, sequence, records, record_count * sizeof records[0]);
    }
}
