/*
 * A speech recognizer. It uses no heap, no floating point and no global state.
 *
 * CPU time: kws_feed processes one frame for each KWS_HOP samples, so a call processes at most 1 + count / KWS_HOP
 * frames. kws_flush processes as many frames as the silence after a word has. `harklet bench` reports the instruction
 * count of the slowest frame.
 *
 * Interrupts: a frame takes too long for most interrupt handlers, so queue the samples there and feed them from the
 * main loop. Calls on one recognizer must not overlap. The event handler runs inside kws_feed, kws_flush and kws_skip.
 * It, or an interrupt, may call kws_word, kws_level and kws_in_speech, set thresholds and the window, and enable words.
 *
 * When you compile the source, you may define:
 *   KWS_PLAIN_C  to leave out all assembly and intrinsics. The results are the same.
 *   KWS_TABLE    as an attribute of the constant tables, such as __attribute__((section(".fast"))).
 *
 * In every function, `r` is a recognizer that kws_init has initialized.
 */
#ifndef KWS_HARKLET_H
#define KWS_HARKLET_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if INT_MAX < 2147483647
#error "This recognizer needs a 32-bit processor. Here int has 16 bits, as on an AVR or an MSP430."
#endif

#include "labels.h"
#include "config.h"
#include "event.h"
#include "state.h"
#if KWS_LOADABLE
#include "results.h"
#endif

/* A recognizer. You allocate it, and its fields are private. */
typedef struct {
    bool is_step_active;     /* the endpointer found some frame of the current step active */
    uint8_t phase;           /* frames since the last step */
    uint16_t buffered_count; /* samples of the next frame that have arrived, per microphone */
    kws_endpointer_t endpointer;
    kws_front_end_t front_end;
    kws_search_t search;
    int16_t samples[KWS_MICROPHONES * KWS_FRAME]; /* the next frame of each microphone */
    kws_encoder_t encoder;
#if KWS_STEREO
    bool has_pending_sample; /* the last call ended between the two samples of a pair */
    int16_t pending_sample;  /* the first microphone's sample of that pair */
#endif
#if KWS_LOADABLE
    kws_loader_t loader;
#endif
#if KWS_HAS_ENROLLMENT
    kws_lesson_t *enrollment; /* NULL unless an utterance is being recorded */
#endif
} kws_t;

#ifdef __cplusplus
extern "C" {
#endif

/* The labels of the built-in words by index, in UTF-8. An unused index has an empty label. */
extern const char *const kws_words[KWS_WORD_COUNT];

/**
 * Initializes or resets a recognizer. Every word is enabled, and the threshold is 0.
 * @param[out] r        the recognizer
 * @param[in]  on_word  the handler to call for each accepted word, or NULL
 * @param[in]  user     passed to `on_word`
 */
void kws_init(kws_t *r, kws_handler_t *on_word, void *user);

/**
 * Processes audio, and calls the handler for each accepted word. The events don't depend on the sizes of the blocks.
 * @param[in,out] r
 * @param[in]     pcm    samples at KWS_SAMPLE_RATE. Two microphones are interleaved, starting with the first
 * @param[in]     count  the length of `pcm`, in samples of all microphones; any value is valid
 */
void kws_feed(kws_t *r, const int16_t *pcm, size_t count);

/**
 * Marks the end of the audio, and reports a word that is still in progress. You may feed more audio afterwards.
 * @param[in,out] r
 */
void kws_flush(kws_t *r);

/**
 * Marks a gap in the audio: discards a word in progress, and advances the sample clock of the events.
 * @param[in,out] r
 * @param[in]     count  the samples that were dropped or muted, of all microphones; 0 has no effect
 */
void kws_skip(kws_t *r, uint32_t count);

/**
 * Sets the threshold of all words that have no threshold from kws_set_word_threshold.
 * @param[in,out] r
 * @param[in]     confidence  the minimum confidence of a reported word; INT16_MIN turns rejection off
 */
void kws_set_threshold(kws_t *r, int16_t confidence);

/**
 * Sets the threshold of one word, which overrides that of kws_set_threshold.
 * @param[in,out] r
 * @param[in]     word        the word's index; the call has no effect if it is out of range
 * @param[in]     confidence  the minimum confidence at which the word is reported
 */
void kws_set_word_threshold(kws_t *r, int word, int16_t confidence);

/**
 * Enables or disables a word. A disabled word is still recognized, so that it isn't mistaken for another word.
 * @param[in,out] r
 * @param[in]     word     the word's index; the call has no effect if it is out of range
 * @param[in]     enabled  whether the word is reported
 */
void kws_enable(kws_t *r, int word, bool enabled);

/**
 * Looks up a word in the current vocabulary.
 * @param[in] r
 * @param[in] word  the word's index
 * @return its label in UTF-8; an empty string if the index is unused, and NULL if it is out of range
 */
const char *kws_word(const kws_t *r, int word);

/**
 * Measures the input level.
 * @param[in] r
 * @return the level of the last frame without its DC offset, from -99 to 0 dB; a full-scale sine is 0 dB
 */
int16_t kws_level(const kws_t *r);

/**
 * Reports voice activity.
 * @param[in] r
 * @return whether the input is, or has just been, above the noise floor, so that the recognizer is decoding it
 */
bool kws_in_speech(const kws_t *r);

#if KWS_LOADABLE
/**
 * Replaces the vocabulary with that of a pack, which is a serialized vocabulary. This discards a word in progress,
 * enables every word, and clears the thresholds of kws_set_word_threshold. If the call fails, nothing changes.
 *
 * A pack that changes the value of a constant in this header is rejected with KWS_PACK_OTHER_NUMBERS. A pack that has
 * none of the built-in words is another menu or language: it loads, and the KWS_WORD_ constants don't apply to it.
 *
 * The event handler may call this function. The old pack then stays in use until the call that ran the handler returns.
 * @param[in,out] r
 * @param[in]     pack  at an address that is a multiple of 4. It is not copied, and must not change while it is in use
 * @param[in]     size  the readable bytes at `pack`, which may be more than the pack's size
 * @return KWS_OK, KWS_NO_ROOM, or one of the KWS_PACK_ errors
 */
int kws_load(kws_t *r, const void *pack, size_t size);

#endif
#if KWS_HAS_ENROLLMENT
#define KWS_TAKES 3 /* the utterances to ask for when enrolling a word; fewer make it less accurate */

/**
 * Starts enrolling a word. Then record utterances with kws_take, and write a pack with kws_learn.
 * @param[in]  r
 * @param[out] lesson     the enrollment state
 * @param[in]  word       an index below KWS_MAX_WORDS. If the vocabulary has that word, it gains a variant
 * @param[in]  one_voice  whether all utterances are by one speaker; they must then be more similar to each other
 * @return KWS_OK, or KWS_BAD_WORD if `word` is out of range
 */
int kws_teach(const kws_t *r, kws_lesson_t *lesson, int word, bool one_voice);

/**
 * Records one utterance from the audio that you feed next. No events are reported until the recording ends.
 * @param[in,out] r
 * @param[in,out] lesson  the enrollment state, which must stay valid during the recording; NULL cancels a recording
 */
void kws_take(kws_t *r, kws_lesson_t *lesson);

/**
 * Polls the last recording.
 * @param[in] lesson  the enrollment state
 * @return KWS_LISTENING until it ends. Then KWS_OK, one of the KWS_TAKE_ errors, or KWS_NO_ROOM after 100 utterances
 */
int kws_take_result(const kws_lesson_t *lesson);

/**
 * Counts the recordings that were accepted.
 * @param[in] lesson  the enrollment state
 * @return the number of utterances that `lesson` holds
 */
int kws_take_count(const kws_lesson_t *lesson);

/**
 * Writes a pack of the current vocabulary plus an enrolled word. The recognizer doesn't change until you load it.
 * @param[in] r
 * @param[in] lesson  the enrollment state
 * @param[in] label   the word's label in UTF-8, which must not be empty
 * @param[in] write   stores the new pack; it must not overwrite the pack in use
 * @param[in] user    passed to `write`
 * @return KWS_OK, KWS_BAD_WORD, KWS_NO_TAKES, KWS_SOUNDS_LIKE_ANOTHER, KWS_NO_ROOM or KWS_WRITE_FAILED
 */
int kws_learn(const kws_t *r, const kws_lesson_t *lesson, const char *label, kws_writer_t *write, void *user);

/**
 * Writes a pack of the current vocabulary without one word. The recognizer doesn't change until you load it.
 * @param[in] r
 * @param[in] word   the index of the word to remove; the other words keep their indices
 * @param[in] write  stores the new pack; it must not overwrite the pack in use
 * @param[in] user   passed to `write`
 * @return KWS_OK, KWS_BAD_WORD, KWS_NO_ROOM or KWS_WRITE_FAILED
 */
int kws_forget(const kws_t *r, int word, kws_writer_t *write, void *user);

#endif
#if KWS_HAS_GATE
#define KWS_USUAL_WINDOW_MS 5000u /* the default of kws_set_window */

/**
 * Sets the timeout after a wake word.
 * @param[in,out] r
 * @param[in]     ms  the maximum time from the end of the wake word to the start of a phrase, in milliseconds
 */
void kws_set_window(kws_t *r, uint16_t ms);

/**
 * Sets the handler that learns why no phrase followed a wake word. It runs inside kws_feed, like the event handler.
 * Each wake word is followed by a phrase, another wake word or KWS_STATUS_TIMEOUT, as long as you feed audio.
 * @param[in,out] r
 * @param[in]     on_status  receives the status and the `user` of kws_init; NULL, the default, reports nothing
 */
void kws_set_status_handler(kws_t *r, void (*on_status)(kws_status_t status, void *user));

#endif
#if KWS_HAS_SEMANTICS
/* Names by index, in UTF-8, followed by NULL. The text of a slot's value is kws_values[value - KWS_FIRST_VALUE]. */
extern const char *const kws_intents[KWS_INTENT_COUNT + 1];
extern const char *const kws_slots[KWS_SLOT_COUNT + 1];
extern const char *const kws_values[KWS_VALUE_COUNT + 1];

/* Each slot's scale (1, 10, 100 or 1000), followed by 0. The spoken number is the slot's value divided by its scale. */
extern const int16_t kws_slot_scales[KWS_SLOT_COUNT + 1];

#endif
#if KWS_HAS_PHRASES
/* The grammar's tags by index, in UTF-8, followed by NULL. */
extern const char *const kws_tags[KWS_TAG_COUNT + 1];

/**
 * Tests an event for a grammar tag.
 * @param[in] event  one word of a phrase
 * @param[in] tag    the tag's index
 * @return whether the tagged part of the phrase ends with this word; false if `tag` is out of range
 */
bool kws_has_tag(const kws_event_t *event, int tag);

#endif
#ifdef __cplusplus
}
#endif

#endif
