/* Receives and sends the frames of the serial protocol. link.h defines the format and documents the functions. */
#include "link.h"

#include "board.h"

#define SYNC_BYTE 0xC0
#define HEADER_SIZE offsetof(link_frame_t, payload)
#define CRC_SIZE 2

static link_frame_t frame;
static size_t received_size;
static bool is_synchronized;
static volatile bool is_complete;

/* Returns `crc` updated with `size` `bytes`: CRC-16 with the polynomial 0x1021, a byte at a time with no table. */
static uint16_t update_crc(uint16_t crc, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        uint32_t x = (uint32_t)(crc >> 8) ^ bytes[i];
        x ^= x >> 4;
        crc = (uint16_t)((uint32_t)crc << 8 ^ x << 12 ^ x << 5 ^ x);
    }
    return crc;
}

void app_receive(uint8_t byte)
{
    if (is_complete) {
        return;
    }
    if (!is_synchronized) {
        is_synchronized = byte == SYNC_BYTE;
        received_size = 0;
        return;
    }
    ((uint8_t *)&frame)[received_size++] = byte;
    if (received_size >= HEADER_SIZE) {
        is_complete = received_size == HEADER_SIZE + frame.size + CRC_SIZE;
        is_synchronized = !is_complete && frame.size <= 2 * LINK_MAX_SAMPLES;
    }
}

bool link_has_frame(void)
{
    return is_complete;
}

const link_frame_t *link_acquire_frame(void)
{
    if (!is_complete) {
        return NULL;
    }
    __asm__ volatile("" ::: "memory"); /* Compiler barrier: the interrupt handler wrote the frame. */
    if (update_crc(0xFFFF, (const uint8_t *)&frame, received_size) == 0) {
        return &frame;
    }
    link_release_frame();
    return NULL;
}

void link_release_frame(void)
{
    __asm__ volatile("" ::: "memory");
    is_complete = false;
}

/* Sends `size` `bytes`, and returns `crc` updated with them. */
static uint16_t send_bytes(uint16_t crc, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        board_send(bytes[i]);
    }
    return update_crc(crc, bytes, size);
}

void link_send_frame(enum link_frame_type type, uint8_t sequence, const void *payload, size_t size)
{
    const uint8_t header[] = {(uint8_t)type, sequence, (uint8_t)size, (uint8_t)(size >> 8)};
    board_send(SYNC_BYTE);
    const uint16_t crc = send_bytes(send_bytes(0xFFFF, header, sizeof header), payload, size);
    board_send((uint8_t)(crc >> 8));
    board_send((uint8_t)crc);
}
