/*
 * Persistent storage for one pack (a loadable vocabulary), in two flash slots that are written alternately. The active
 * slot is never modified. The other becomes valid only when its header, which is written last, is complete. So after
 * a power failure the store holds either the old pack or the new one.
 */
#ifndef STORE_H
#define STORE_H

#include "board.h"

#define STORE_NAME_SIZE 16 /* characters of a pack's name, with no terminator */

/* Loads the newest valid pack that `recognizer` accepts. Returns the pack's name, or NULL if there is no such pack. */
const char *store_load_pack(kws_t *recognizer);

/* A kws_writer_t. Writes the 32-bit `data` at byte `offset` of the next pack. Offsets must run from 0 with no gap, and
 * `user` is not used. Returns false if `offset` is out of order or beyond the slot, or if verification fails. */
bool store_write_word(uint32_t offset, uint32_t data, void *user);

/* Loads the written pack into `recognizer`, and makes it the active one under `name`. Returns KWS_OK, or the error code
 * of kws_load, in which case the old pack stays active. */
int store_commit_pack(kws_t *recognizer, const char *name);

#endif
