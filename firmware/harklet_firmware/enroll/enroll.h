/* Connects enrollment to the streaming pipeline. enroll.c also defines the public functions of enrollment. */
#ifndef KWS_ENROLL_H
#define KWS_ENROLL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "arch/compiler.h"
#include "kws.h"

#if KWS_HAS_ENROLLMENT
/* Returns whether `r` is recording an utterance. The functions below have no effect unless it is. */
KWS_INLINE bool enroll_is_recording(const kws_t *r)
{
    return r->enrollment != NULL;
}

/**
 * Records one step (one output of the encoder). Call it after the step of the search.
 * @param[in,out] r         the recognizer
 * @param[in]     features  the encoder's KWS_FEATURES outputs
 */
KWS_INTERNAL void enroll_process_step(kws_t *r, const int16_t *features);

/**
 * Records the level of the frame that was just processed, and ends the recording if the utterance is over.
 * @param[in,out] r  the recognizer
 */
KWS_INTERNAL void enroll_process_frame(kws_t *r);

/**
 * Handles a discontinuity in the audio.
 * @param[in,out] r            the recognizer
 * @param[in]     is_complete  true at the end of the audio, which ends the recording; false at a gap, which discards
 *                             the steps recorded so far
 */
KWS_INTERNAL void enroll_end_input(kws_t *r, bool is_complete);
#else
/* This engine has no enrollment. */
KWS_INLINE bool enroll_is_recording(const kws_t *r)
{
    (void)r;
    return false;
}

KWS_INLINE void enroll_process_step(const kws_t *r, const int16_t *features)
{
    (void)r;
    (void)features;
}

KWS_INLINE void enroll_process_frame(const kws_t *r)
{
    (void)r;
}

KWS_INLINE void enroll_end_input(const kws_t *r, bool is_complete)
{
    (void)r;
    (void)is_complete;
}
#endif

#endif
