/* The state machine that enrolls and deletes keywords with the buttons. enrollment.h documents the functions.
 * Each change is saved as a pack (a loadable vocabulary). kws_teach starts an enrollment, kws_take records one
 * utterance, and kws_learn and kws_forget write a pack with a word added or removed. */
#include "enrollment.h"

#include "store.h"

#define SUCCESS_SIGNAL_SAMPLES (KWS_SAMPLE_RATE / 4)     /* the LED is off for 250 ms after a successful step */
#define BLINK_PHASE_SAMPLES (KWS_SAMPLE_RATE / 10)       /* after an error it toggles every 100 ms, */
#define ERROR_SIGNAL_SAMPLES (10 * BLINK_PHASE_SAMPLES)  /* for 1 s */
#define LABEL_PREFIX "word "                             /* an enrolled word's label is this and its word ID */
#define NO_WORD (-1)

static const char pack_name[] = "taught_by_button"; /* STORE_NAME_SIZE characters, like the model hash it replaces */

static kws_lesson_t enrollment_state;
static int enrolling_word_id = NO_WORD;
static uint32_t signal_remaining_samples;
static bool is_error_signal;

/* Passes a step's result to `callback`, and starts the LED signal for it. */
static void report_step(enrollment_callback_t *callback, const char *step, int word_id, int result)
{
    callback(step, word_id, result);
    is_error_signal = result != KWS_OK;
    signal_remaining_samples = is_error_signal ? ERROR_SIGNAL_SAMPLES : SUCCESS_SIGNAL_SAMPLES;
}

/* When a signal ends, the LED stays on if the user should speak. */
static void update_led(uint32_t elapsed_samples)
{
    if (signal_remaining_samples > elapsed_samples) {
        signal_remaining_samples -= elapsed_samples;
        board_led(is_error_signal && signal_remaining_samples / BLINK_PHASE_SAMPLES % 2);
    } else if (signal_remaining_samples) {
        signal_remaining_samples = 0;
        board_led(enrolling_word_id != NO_WORD);
    }
}

/* An unused word ID has an empty label. */
static bool is_used_label(const char *label)
{
    return *label != '\0';
}

static bool is_enrolled_label(const char *label)
{
    for (const char *expected = LABEL_PREFIX; *expected; expected++) {
        if (*label++ != *expected) {
            return false;
        }
    }
    return *label >= '0' && *label <= '9';
}

/* Returns the highest word ID whose label satisfies `predicate`, or NO_WORD. */
static int find_last_word_id(const kws_t *recognizer, bool (*predicate)(const char *label))
{
    int last_word_id = NO_WORD;
    for (int word_id = 0; kws_word(recognizer, word_id); word_id++) {
        last_word_id = predicate(kws_word(recognizer, word_id)) ? word_id : last_word_id;
    }
    return last_word_id;
}

static void start_enrollment(kws_t *recognizer, enrollment_callback_t *callback)
{
    const int word_id = find_last_word_id(recognizer, is_used_label) + 1;
    const bool has_capacity = kws_teach(recognizer, &enrollment_state, word_id, true) == KWS_OK;
    report_step(callback, "lesson", word_id, has_capacity ? KWS_OK : KWS_NO_ROOM);
    if (has_capacity) {
        enrolling_word_id = word_id;
        kws_take(recognizer, &enrollment_state);
    }
}

/* Saves a pack with the recorded word added. Returns KWS_OK or an error code. */
static int save_word(kws_t *recognizer, int word_id)
{
    char label[sizeof LABEL_PREFIX + APP_DIGITS] = LABEL_PREFIX;
    const char *digits = app_digits((uint32_t)word_id);
    for (char *label_end = label + sizeof LABEL_PREFIX - 1; *digits; label_end++) {
        *label_end = *digits++;
    }
    const int result = kws_learn(recognizer, &enrollment_state, label, store_write_word, NULL);
    return result == KWS_OK ? store_commit_pack(recognizer, pack_name) : result;
}

/* Records another utterance until KWS_TAKES are accepted, and then saves the word. A timeout (KWS_TAKE_SILENT) ends
 * the enrollment. Returns whether a pack was saved. */
static bool handle_utterance_end(kws_t *recognizer, enrollment_callback_t *callback)
{
    const int word_id = enrolling_word_id, utterance_result = kws_take_result(&enrollment_state);
    report_step(callback, "take", word_id, utterance_result);
    if (utterance_result != KWS_TAKE_SILENT && kws_take_count(&enrollment_state) < KWS_TAKES) {
        kws_take(recognizer, &enrollment_state);
        return false;
    }
    enrolling_word_id = NO_WORD;
    if (utterance_result == KWS_TAKE_SILENT) {
        return false;
    }
    const int result = save_word(recognizer, word_id);
    report_step(callback, "learnt", word_id, result);
    return result == KWS_OK;
}

/* Returns whether a pack was saved. If there is no enrolled word, kws_forget returns KWS_BAD_WORD. */
static bool delete_last_word(kws_t *recognizer, enrollment_callback_t *callback)
{
    const int word_id = find_last_word_id(recognizer, is_enrolled_label);
    const int write_result = kws_forget(recognizer, word_id, store_write_word, NULL);
    const int result = write_result == KWS_OK ? store_commit_pack(recognizer, pack_name) : write_result;
    report_step(callback, "forgot", word_id == NO_WORD ? 0 : word_id, result);
    return result == KWS_OK;
}

bool enrollment_update(kws_t *recognizer, unsigned clicks, uint32_t elapsed_samples, enrollment_callback_t *callback)
{
    update_led(elapsed_samples);
    if (enrolling_word_id != NO_WORD) {
        if (clicks == BOARD_BUTTON_B) {
            kws_take(recognizer, NULL); /* The result becomes KWS_TAKE_SILENT. */
        }
        return kws_take_result(&enrollment_state) != KWS_LISTENING && handle_utterance_end(recognizer, callback);
    }
    if (clicks == BOARD_BUTTON_A) {
        start_enrollment(recognizer, callback);
    } else if (clicks == BOARD_BUTTON_B) {
        return delete_last_word(recognizer, callback);
    }
    return false;
}

void enrollment_reset(void)
{
    enrolling_word_id = NO_WORD;
    signal_remaining_samples = 0;
}
