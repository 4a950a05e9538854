/*
 * The public functions of enrollment, and its hooks in the streaming pipeline.
 * kws_teach starts an enrollment, kws_take records one utterance, and kws_learn and kws_forget write a pack (a loadable
 * vocabulary) with a word added or removed. kws.h documents them. A step is one output of the encoder.
 */
#include "enroll/enroll.h"

#include "enroll/enrollment.h"
#include "enroll/pack_writer.h"
#include "pack/loader.h"

/* Stores the `result` of the recording. Any result but KWS_LISTENING ends it, and recognition resumes. */
static KWS_COLD void set_recording_result(kws_t *r, kws_result_t result)
{
    r->enrollment->result = (int)result;
    if (result != KWS_LISTENING) {
        r->enrollment = NULL;
        loader_request_restart(r);
    }
}

KWS_INTERNAL void enroll_process_step(kws_t *r, const int16_t *features)
{
    if (enroll_is_recording(r)) {
        enrollment_record_step(r->enrollment, &r->search, features, r->is_step_active);
    }
}

KWS_INTERNAL void enroll_process_frame(kws_t *r)
{
    if (enroll_is_recording(r)) {
        const bool in_speech = r->endpointer.hangover > 0;
        set_recording_result(r, enrollment_record_frame(r->enrollment, r->samples, r->front_end.last_c0_q5, in_speech));
    }
}

KWS_INTERNAL void enroll_end_input(kws_t *r, bool is_complete)
{
    if (enroll_is_recording(r) && is_complete) {
        const kws_result_t result = enrollment_end_segment(r->enrollment);
        set_recording_result(r, (result == KWS_LISTENING) ? KWS_TAKE_SILENT : result);
    }
    if (enroll_is_recording(r)) {
        enrollment_clear_recording(r->enrollment, false);
    }
}

static bool is_within_capacity(int32_t word)
{
    return (word >= 0) && (word < KWS_MAX_WORDS);
}

int kws_teach(const kws_t *r, kws_lesson_t *lesson, int word, bool one_voice)
{
    (void)r;
    enrollment_init_state(lesson, word, one_voice);
    return (int)(is_within_capacity(word) ? KWS_OK : KWS_BAD_WORD);
}

void kws_take(kws_t *r, kws_lesson_t *lesson)
{
    if (enroll_is_recording(r)) {
        r->enrollment->result = (int)KWS_TAKE_SILENT;
    }
    r->enrollment = lesson;
    loader_request_restart(r);
    if (lesson != NULL) {
        lesson->result = (int)KWS_LISTENING;
        lesson->frame_count = 0;
        enrollment_clear_recording(lesson, true);
    }
}

int kws_take_result(const kws_lesson_t *lesson)
{
    return lesson->result;
}

int kws_take_count(const kws_lesson_t *lesson)
{
    return (int)lesson->totals.utterance_count;
}

KWS_COLD int kws_learn(const kws_t *r, const kws_lesson_t *lesson, const char *label, kws_writer_t *write, void *user)
{
    const kws_edit_t edit = {loader_get_vocabulary(r), lesson->word, lesson, label, write, user};
    if (!is_within_capacity(lesson->word) || (label == NULL) || (*label == '\0')) {
        return (int)KWS_BAD_WORD;
    }
    if (lesson->totals.utterance_count == 0) {
        return (int)KWS_NO_TAKES;
    }
    return (int)(enrollment_is_confusable(lesson) ? KWS_SOUNDS_LIKE_ANOTHER : pack_write_vocabulary(&edit));
}

KWS_COLD int kws_forget(const kws_t *r, int word, kws_writer_t *write, void *user)
{
    const kws_edit_t edit = {loader_get_vocabulary(r), word, NULL, "", write, user};
    return (int)(loader_has_word(r, word) ? pack_write_vocabulary(&edit) : KWS_BAD_WORD);
}
