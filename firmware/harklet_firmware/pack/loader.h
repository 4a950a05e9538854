/* Switches a running recognizer to another vocabulary. loader.c also defines the public kws_load. */
#ifndef KWS_LOADER_H
#define KWS_LOADER_H

#include <stdbool.h>

#include "arch/compiler.h"
#include "kws.h"
#include "vocabulary.h"

#if KWS_LOADABLE
/* Initializes the loader of `r` with the vocabulary and the handler that its search already has. */
KWS_INLINE void loader_init_state(kws_t *r)
{
    r->loader.vocabulary = r->search.decoder.vocabulary;
    r->loader.on_word = r->search.reporter.on_word;
}

/* Returns the vocabulary that `r` loaded last. The search uses the previous one until the next frame. */
KWS_INLINE const kws_vocabulary_t *loader_get_vocabulary(const kws_t *r)
{
    return r->loader.vocabulary;
}

/**
 * Mutes all events, and schedules a restart of the search. It is safe in the event handler.
 * @param[in,out] r  the recognizer
 */
KWS_INTERNAL void loader_request_restart(kws_t *r);

/**
 * Restarts the search with the last loaded vocabulary, if a restart is scheduled. The front end and the encoder keep
 * their state. Call it only between frames.
 * @param[in,out] r         the recognizer
 * @param[in]     is_muted  whether events stay muted after the restart
 */
KWS_INTERNAL void loader_restart_if_pending(kws_t *r, bool is_muted);
#else
/* This engine always uses its built-in vocabulary. */
KWS_INLINE void loader_init_state(const kws_t *r)
{
    (void)r;
}

KWS_INLINE const kws_vocabulary_t *loader_get_vocabulary(const kws_t *r)
{
    return r->search.decoder.vocabulary;
}

KWS_INLINE void loader_restart_if_pending(const kws_t *r, bool is_muted)
{
    (void)r;
    (void)is_muted;
}
#endif

/* Returns whether `word` is an index into the vocabulary that `r` loaded last. */
KWS_INLINE bool loader_has_word(const kws_t *r, int word)
{
    return (word >= 0) && (word < loader_get_vocabulary(r)->word_count);
}

#endif
