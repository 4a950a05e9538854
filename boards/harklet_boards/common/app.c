/* The main loop of every board. After reset it recognizes the microphone's audio. Requests from the host (link.h)
 * switch it to streaming that audio, or to recognizing audio that the host sends.
 * On some boards the store, a region of flash, holds a pack: a vocabulary that replaces the built-in one. */
#include "board.h"
#include "buttons.h"
#include "enrollment.h"
#include "events.h"
#include "link.h"
#include "store.h"

#define STRINGIFY(macro) STRINGIFY_TOKENS(macro)
#define STRINGIFY_TOKENS(tokens) #tokens

#define RECOGNITION_BATCH_SAMPLES 64 /* the loop sleeps while fewer are queued. description.py has the same value */
#define STREAM_BATCH_SAMPLES 128     /* samples in one LINK_MICROPHONE frame */
#define LED_ON_SAMPLES (KWS_MICROPHONES * KWS_SAMPLE_RATE / 2) /* 0.5 s after each detection */

/* Printed at reset, and sent as the reply to LINK_HELLO. */
static char handshake[] =
    "harklet link=" LINK_VERSION " board=" BOARD_NAME " rate=" STRINGIFY(KWS_SAMPLE_RATE) " model=" KWS_MODEL_HASH;

static volatile enum { MODE_HOST_AUDIO, MODE_RECOGNIZING, MODE_STREAMING } mode;
static kws_t recognizer;
static kws_queue_t queue;
static uint32_t led_remaining_samples;
static uint32_t stream_position; /* samples since streaming began, including dropped ones */

/* ---- Modes ---- */

static void handle_microphone_event(const kws_event_t *event, void *user)
{
    (void)user;
    board_led(true);
    led_remaining_samples = LED_ON_SAMPLES;
    events_print(&recognizer, event);
}

static void stop_microphone_input(void)
{
    mode = MODE_HOST_AUDIO;
    board_led(false);
}

static void reset_queue(void)
{
    static int16_t storage[BOARD_BUFFER_SAMPLES];
    stop_microphone_input();
    kws_queue_init(&queue, storage, BOARD_BUFFER_SAMPLES);
    stream_position = 0;
}

/* If the store holds a valid pack, this loads it, and the pack's name replaces the model hash in the handshake. */
static void reset_recognizer(kws_handler_t *handler)
{
    kws_init(&recognizer, handler, NULL);
#if BOARD_STORE_SIZE
    const char *const pack_name = store_load_pack(&recognizer);
    char *const hash_field = handshake + sizeof handshake - 1 - STORE_NAME_SIZE;
    __builtin_memcpy(hash_field, pack_name ? pack_name : KWS_MODEL_HASH, STORE_NAME_SIZE);
#endif
#if BOARD_HAS_ENROLLMENT
    enrollment_reset();
#endif
}

static void start_recognition(void)
{
    reset_queue();
    reset_recognizer(handle_microphone_event);
    mode = MODE_RECOGNIZING;
}

/* ---- Microphone audio ---- */

void app_sample(int16_t sample)
{
    if (mode != MODE_HOST_AUDIO) {
        kws_queue_put(&queue, sample);
    }
}

#if KWS_STEREO
/* Only the first channel is streamed, since the serial link is too slow for both. */
void app_samples(int16_t first, int16_t second)
{
    app_sample(first);
    if (mode == MODE_RECOGNIZING) {
        app_sample(second);
    }
}
#endif

static bool has_audio_batch(void)
{
    const size_t batch_samples = mode == MODE_STREAMING ? STREAM_BATCH_SAMPLES : RECOGNITION_BATCH_SAMPLES;
    return mode != MODE_HOST_AUDIO && (kws_queue_count(&queue) >= batch_samples || queue.dropped != queue.skipped);
}

#if BOARD_HAS_ENROLLMENT
static void print_enrollment_step(const char *step, int word_id, int result)
{
    app_print(step);
    app_print_number(" word=", (uint32_t)word_id);
    app_print_number(" result=", (uint32_t)result);
    app_print("\r\n");
}
#endif

static void recognize_queued_audio(void)
{
    const size_t sample_count = kws_queue_count(&queue);
    if (led_remaining_samples > sample_count) {
        led_remaining_samples -= sample_count;
    } else if (led_remaining_samples) {
        led_remaining_samples = 0;
        board_led(false);
    }
    const uint32_t dropped_count = kws_queue_feed(&queue, &recognizer);
    if (dropped_count) {
        app_print_number("dropped samples=", dropped_count);
        app_print_number(" total=", queue.skipped);
        app_print("\r\n");
    }
#if BOARD_HAS_ENROLLMENT
    if (enrollment_update(&recognizer, buttons_poll_clicks(sample_count), sample_count, print_enrollment_step)) {
        start_recognition(); /* Interrupts stalled while the flash was erased, so samples were lost uncounted. */
    }
#endif
}

static void stream_queued_audio(void)
{
    static uint8_t sequence;
    struct {
        uint32_t position;
        int16_t pcm[STREAM_BATCH_SAMPLES];
    } payload;
    const size_t sample_count = kws_queue_take(&queue, payload.pcm, STREAM_BATCH_SAMPLES);
    payload.position = stream_position;
    stream_position += sample_count + kws_queue_skip(&queue);
    link_send_frame(LINK_MICROPHONE, sequence++, &payload, sizeof payload.position + 2 * sample_count);
}

/* ---- Requests from the host ---- */

#if BOARD_STORE_SIZE
static uint8_t store_result; /* of the last LINK_PACK_DATA or LINK_PACK_COMMIT, saved for retransmission */

/* Writes the payload of a LINK_PACK_DATA request to the store. Returns KWS_OK or an error code. */
static int write_pack_chunk(const link_frame_t *request)
{
    uint32_t pack_offset, data;
    if (request->size < 8 || request->size % 4) {
        return KWS_PACK_DAMAGED;
    }
    __builtin_memcpy(&pack_offset, request->payload, 4);
    for (unsigned payload_offset = 4; payload_offset < request->size; payload_offset += 4) {
        __builtin_memcpy(&data, &request->payload[payload_offset / 2], 4);
        if (!store_write_word(pack_offset + payload_offset - 4, data, NULL)) {
            return KWS_WRITE_FAILED;
        }
    }
    return KWS_OK;
}

/* Commits the written pack under the name in a LINK_PACK_COMMIT request. Returns KWS_OK or an error code. */
static int commit_pack(const link_frame_t *request)
{
    if (request->size != STORE_NAME_SIZE) {
        return KWS_PACK_DAMAGED;
    }
    return store_commit_pack(&recognizer, (const char *)request->payload);
}
#endif

static void execute_request(const link_frame_t *request)
{
    events_clear();
    if (request->type == LINK_LISTEN) {
        start_recognition();
    } else if (request->type == LINK_STREAM) {
        reset_queue();
        mode = MODE_STREAMING;
    } else if (request->type == LINK_BEGIN) {
        stop_microphone_input();
        reset_recognizer(events_append);
        kws_set_threshold(&recognizer, request->payload[0]);
    } else if (request->type == LINK_AUDIO) {
        kws_feed(&recognizer, request->payload, request->size / 2u);
    } else if (request->type == LINK_END) {
        kws_flush(&recognizer);
#if BOARD_STORE_SIZE
    } else if (request->type == LINK_PACK_DATA) {
        stop_microphone_input();
        store_result = (uint8_t)write_pack_chunk(request);
    } else if (request->type == LINK_PACK_COMMIT) {
        store_result = (uint8_t)commit_pack(request);
#endif
    }
}

/* The default, for a board without an I2S bus. */
__attribute__((weak)) size_t board_capture_slots(const uint32_t **slots)
{
    *slots = NULL;
    return 0;
}

static void send_reply(uint8_t request_type, uint8_t sequence)
{
    if (request_type == LINK_HELLO) {
        link_send_frame(LINK_REPLY, sequence, handshake, sizeof handshake - 1);
    } else if (request_type == LINK_I2S_CAPTURE) {
        const uint32_t *slots;
        const size_t size = board_capture_slots(&slots);
        link_send_frame(LINK_REPLY, sequence, slots, size);
#if BOARD_STORE_SIZE
    } else if (request_type == LINK_PACK_COMMIT && store_result == KWS_NO_ROOM) {
        /* The limits follow the result, so that the host can name the one that the pack exceeds. */
        static const uint16_t reply[] = {KWS_NO_ROOM, KWS_MAX_WORDS, KWS_MAX_STATES, KWS_MAX_MIXTURES, KWS_MAX_CHAINS};
        link_send_frame(LINK_REPLY, sequence, reply, sizeof reply);
    } else if (request_type == LINK_PACK_DATA || request_type == LINK_PACK_COMMIT) {
        link_send_frame(LINK_REPLY, sequence, &store_result, 1);
#endif
    } else {
        events_send_reply(sequence);
    }
}

/* A repeated sequence number means that the reply was lost. It is sent again, but the request is not executed again. */
static void handle_request(const link_frame_t *request)
{
    static uint8_t last_sequence;
    const uint8_t request_type = request->type;
    if (request_type != LINK_HELLO && request->sequence != last_sequence) {
        execute_request(request);
    }
    last_sequence = request->sequence;
    link_release_frame();
    send_reply(request_type, last_sequence);
}

/* ---- Main loop ---- */

bool app_has_work(void)
{
    return link_has_frame() || has_audio_batch();
}

void app_run(void)
{
#if BOARD_STORE_SIZE
    reset_recognizer(NULL); /* puts the stored pack's name in the handshake */
#endif
    board_start();
    app_print(handshake);
    app_print("\r\n");
    start_recognition();
    for (;;) {
        const link_frame_t *request = link_acquire_frame();
        if (request) {
            handle_request(request);
        } else if (!has_audio_batch()) {
            core_sleep();
        } else if (mode == MODE_STREAMING) {
            stream_queued_audio();
        } else {
            recognize_queued_audio();
        }
    }
}
