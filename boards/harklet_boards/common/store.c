/* Power-fail-safe storage of one pack (a loadable vocabulary) in two flash slots. store.h documents the functions. */
#include "store.h"

#define SLOT_SIZE (BOARD_STORE_SIZE / 2)

typedef struct {
    uint32_t generation; /* increases with each commit */
    /* Erasing only sets bits and programming only clears them, so an interrupted operation leaves a mismatch. */
    uint32_t generation_inverse;
    char name[STORE_NAME_SIZE];
    uint32_t pack[(SLOT_SIZE - 8 - STORE_NAME_SIZE) / 4];
} slot_t;

static const slot_t *const slots = (const slot_t *)BOARD_STORE_START;
static unsigned inactive_index; /* the slot that receives the next pack */
static uint32_t written_size;   /* bytes written to that slot's pack */

static bool is_header_valid(const slot_t *slot)
{
    return slot->generation == ~slot->generation_inverse;
}

const char *store_load_pack(kws_t *recognizer)
{
    const unsigned newer_index = slots[1].generation > slots[0].generation;
    inactive_index = 0;
    for (unsigned age = 0; age < 2; age++) {
        const slot_t *const slot = &slots[newer_index ^ age];
        if (is_header_valid(slot) && kws_load(recognizer, slot->pack, sizeof slot->pack) == KWS_OK) {
            inactive_index = newer_index ^ age ^ 1;
            return slot->name;
        }
    }
    return NULL;
}

bool store_write_word(uint32_t offset, uint32_t data, void *user)
{
    (void)user;
    if ((offset != 0 && offset != written_size) || offset >= sizeof slots->pack) {
        return false;
    }
    const uint32_t address = (uint32_t)&slots[inactive_index].pack[offset / 4];
    if (offset == 0 || address % BOARD_STORE_PAGE == 0) {
        board_erase_page(address - address % BOARD_STORE_PAGE);
    }
    board_write_flash(address, data);
    written_size = offset + 4;
    return *(const volatile uint32_t *)address == data;
}

int store_commit_pack(kws_t *recognizer, const char *name)
{
    const slot_t *const slot = &slots[inactive_index], *const active_slot = &slots[inactive_index ^ 1];
    const int result = kws_load(recognizer, slot->pack, written_size);
    written_size = 0;
    if (result == KWS_OK) {
        const uint32_t generation = is_header_valid(active_slot) ? active_slot->generation + 1 : 1;
        for (unsigned offset = 0; offset < STORE_NAME_SIZE; offset += 4) {
            uint32_t characters;
            __builtin_memcpy(&characters, name + offset, 4);
            board_write_flash((uint32_t)&slot->name[offset], characters);
        }
        board_write_flash((uint32_t)&slot->generation, generation);
        board_write_flash((uint32_t)&slot->generation_inverse, ~generation);
        inactive_index ^= 1;
    }
    return result;
}
