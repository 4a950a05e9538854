/* The board's side of the serial protocol. link.py is the host's side.
 *
 * A frame is: 0xC0, type, sequence number, payload size (2 bytes, little-endian), payload, and a CRC-16 of all but the
 * first byte (2 bytes, big-endian). 0xC0 never occurs in UTF-8, so text lines can be sent between frames. */
#ifndef LINK_H
#define LINK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LINK_VERSION "1"
#define LINK_MAX_SAMPLES 256 /* the maximum payload, in 16-bit samples */

enum link_frame_type {
    /* Requests from the host. */
    LINK_HELLO = 'H',       /* request the handshake line */
    LINK_LISTEN = 'L',      /* recognize the microphone's audio, as after reset */
    LINK_STREAM = 'S',      /* stream the microphone's audio */
    LINK_I2S_CAPTURE = 'W', /* request raw frames of the I2S bus */
    LINK_BEGIN = 'B',       /* reset the recognizer for the host's audio. Payload: int16 threshold */
    LINK_AUDIO = 'A',       /* recognize the payload: int16 samples */
    LINK_END = 'E',         /* flush the recognizer */
    LINK_PACK_DATA = 'P',   /* write a pack (a loadable vocabulary) to flash. Payload: uint32 offset, and a chunk */
    LINK_PACK_COMMIT = 'K', /* load the written pack and make it persistent. Payload: its name */
    /* Frames from the board. */
    LINK_REPLY = 'r',     /* the reply to any request */
    LINK_OVERFLOW = 'o',  /* replaces a reply whose events exceed the maximum payload */
    LINK_MICROPHONE = 'm' /* streamed audio. Payload: uint32 position, and int16 samples */
};

typedef struct {
    uint8_t type, sequence;
    uint16_t size;                         /* of the payload, in bytes */
    int16_t payload[LINK_MAX_SAMPLES + 1]; /* followed by the CRC */
} link_frame_t;

/* There is one receive buffer, since the host waits for each reply. Bytes that arrive while it is full are dropped. */

/* Returns whether the receive buffer holds a complete frame. Its CRC is not checked yet. */
bool link_has_frame(void);

/* Returns the received frame, which is valid until link_release_frame. Returns NULL if no frame is complete, or if its
 * CRC is wrong, in which case the frame is discarded. */
const link_frame_t *link_acquire_frame(void);

/* Frees the receive buffer for the next frame. */
void link_release_frame(void);

/* Sends a frame of `type` with the number `sequence` and `size` bytes of `payload`. It may block in board_send. */
void link_send_frame(enum link_frame_type type, uint8_t sequence, const void *payload, size_t size);

#endif
