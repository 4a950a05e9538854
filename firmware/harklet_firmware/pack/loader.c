/* Switches a running recognizer to the vocabulary of a pack (a serialized vocabulary that is loaded at run time). */
#include "pack/loader.h"

#include "pack/check.h"
#include "search/search.h"

static void ignore_event(const kws_event_t *event, void *user)
{
    (void)event;
    (void)user;
}

KWS_INTERNAL void loader_request_restart(kws_t *r)
{
    r->loader.is_restart_pending = true;
    r->search.reporter.on_word = ignore_event;
}

KWS_INTERNAL void loader_restart_if_pending(kws_t *r, bool is_muted)
{
    if (r->loader.is_restart_pending) {
        r->loader.is_restart_pending = false;
        r->search.decoder.vocabulary = r->loader.vocabulary;
        r->search.reporter.on_word = is_muted ? ignore_event : r->loader.on_word;
        search_begin_segment(&r->search);
    }
}

int kws_load(kws_t *r, const void *pack, size_t size)
{
    const kws_result_t result = pack_check_contents(pack, size);
    if (result == KWS_OK) {
        r->loader.vocabulary = pack_get_vocabulary(pack);
        loader_request_restart(r);
        for (int32_t word = 0; word < KWS_MAX_WORDS; word++) {
            r->search.settings.thresholds[word] = 0;
            r->search.settings.disabled[word] = false;
        }
    }
    return (int)result;
}
