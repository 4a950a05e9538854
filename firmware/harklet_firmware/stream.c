/*
 * The streaming pipeline: samples -> endpointer -> MFCC -> encoder -> search -> events.
 * The header of each optional stage has empty inline functions for the engines that leave the stage out.
 * The wake window is the time for a phrase after a wake word, and the loader switches the vocabulary at run time. The
 * lead-in is the frame of background noise with which a speech segment starts.
 */
#include "kws.h"

#include "arithmetic.h"
#include "encoder/encoder.h"
#include "enroll/enroll.h"
#include "frontend/array.h"
#include "frontend/cepstra.h"
#include "frontend/denoise.h"
#include "frontend/endpointer.h"
#include "frontend/input.h"
#include "frontend/lead_in.h"
#include "frontend/level.h"
#include "pack/loader.h"
#include "search/search.h"
#include "search/wake_window.h"

/*
 * Passes the front end's output to the encoder. Every KWS_STRIDE-th frame is a step of the encoder and the search.
 * `is_first` marks the first frame of a speech segment, and `is_active` is the endpointer's decision on this frame.
 */
static KWS_NOINLINE void decode_frame(kws_t *r, bool is_first, bool is_active)
{
    KWS_TRACE(clock, is_first);
    KWS_TRACE(clock, r->search.reporter.position);
    KWS_TRACE_ARRAY(frames, r->front_end.frame_q5, KWS_FRAME_WIDTH, 1);
    if (is_first) {
        r->phase = 0;
        r->is_step_active = false;
        search_begin_segment(&r->search);
    }
    encoder_push_frame(&r->encoder, r->front_end.frame_q5, is_first);
    r->is_step_active = r->is_step_active || is_active;
    if (r->phase == 0u) {
        int16_t features[KWS_LAYER_WIDTH] KWS_ALIGNED;
        encoder_run_step(&r->encoder, features, is_first);
        search_run_step(&r->search, features, r->is_step_active);
        enroll_process_step(r, features);
        r->is_step_active = false;
    }
    r->phase = (r->phase == (KWS_STRIDE - 1)) ? 0u : (uint8_t)(r->phase + 1u);
}

/*
 * Runs the endpointer on the buffered frame, and the other stages if it is speech. A frame of silence is analyzed only
 * when the noise floor has changed, since a stale noise estimate and lead-in would distort the next word's onset.
 */
static void process_frame(kws_t *r)
{
    loader_restart_if_pending(r, enroll_is_recording(r));
    const bool was_silence = r->endpointer.hangover == 0;
    const bool is_active = endpointer_process_frame(&r->endpointer, r->samples, r->search.decoder.vocabulary);
    const bool is_silence = r->endpointer.hangover == 0;
    array_classify_frame(&r->front_end, &r->endpointer);
    if (is_silence) {
        if (!was_silence) {
            search_end_segment(&r->search, true);
            return;
        }
        wake_window_report_status(&r->search);
        if (((KWS_LEAD_IN + KWS_SUPPRESS_NOISE) == 0) || !endpointer_has_floor_changed(&r->endpointer)) {
            return;
        }
        denoise_reset_estimate(&r->front_end);
    }
    endpointer_record_floor(&r->endpointer);
    if (!was_silence && (r->phase == 1u) && endpointer_can_skip_frame(&r->endpointer)) {
        lead_in_skip_frame(&r->front_end);
    } else {
        cepstra_analyze_frame(&r->front_end, r->samples, r->endpointer.hop_sum);
        array_log_direction(&r->front_end, &r->search.reporter);
        lead_in_delay_frame(&r->front_end, was_silence);
    }
    if (!is_silence) {
        level_normalize_frame(&r->front_end, was_silence);
        decode_frame(r, was_silence, is_active);
    }
}

/*
 * Ends the speech segment at a discontinuity, and empties the buffer so that no frame spans it. `is_complete` is true
 * at the end of the audio, where a word in progress is decoded, and false at a gap, where it is discarded.
 */
static KWS_COLD void end_input(kws_t *r, bool is_complete)
{
    loader_restart_if_pending(r, enroll_is_recording(r));
    r->buffered_count = 0;
    if (r->endpointer.hangover > 0) {
        const int32_t repeat_count =
            is_complete ? min32(r->search.decoder.vocabulary->flush_frames, r->endpointer.hangover) : 0;
        for (int32_t i = 0; i < repeat_count; i++) {
            decode_frame(r, false, false);
        }
        r->front_end.has_delayed_frame = false;
        endpointer_end_segment(&r->endpointer);
        search_end_segment(&r->search, is_complete);
    }
    enroll_end_input(r, is_complete);
}

KWS_COLD void kws_init(kws_t *r, kws_handler_t *on_word, void *user)
{
    for (size_t i = 0; i < sizeof *r; i++) {
        ((unsigned char *)r)[i] = 0;
    }
    r->encoder.weights = built_in_weights;
    r->search.decoder.vocabulary = built_in_vocabulary;
    r->search.reporter.on_word = on_word;
    r->search.reporter.user = user;
    loader_init_state(r);
    wake_window_init_state(&r->search);
}

void kws_feed(kws_t *r, const int16_t *pcm, size_t count)
{
    while (count > 0u) {
        const size_t missing_per_channel = (size_t)KWS_FRAME - r->buffered_count;
        const size_t missing_count = input_count_interleaved(r, missing_per_channel);
        const size_t read_count = (count < missing_count) ? count : missing_count;
        const size_t added_per_channel = input_append_samples(r, pcm, read_count);
        pcm = &pcm[read_count];
        count -= read_count;
        r->search.reporter.position += (uint32_t)added_per_channel;
        r->buffered_count = (uint16_t)(r->buffered_count + added_per_channel);
        if (added_per_channel == missing_per_channel) {
            process_frame(r);
            enroll_process_frame(r);
            input_discard_hop(r);
        }
    }
}

void kws_flush(kws_t *r)
{
    end_input(r, true);
}

void kws_skip(kws_t *r, uint32_t count)
{
    if (count > 0u) {
        end_input(r, false);
        r->search.reporter.position += input_skip_samples(r, count);
    }
}
