/* The part of token passing that is not inlined. */
#include "search/tokens.h"

KWS_INTERNAL KWS_NOINLINE void tokens_prune_all(kws_token_t *tokens, int32_t count)
{
    for (int32_t i = 0; i < count; i++) {
        tokens[i] = (kws_token_t){KWS_PRUNED, 0, KWS_NO_BACKPOINTER};
    }
}
