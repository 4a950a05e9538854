/* A full-speed USB serial port (CDC ACM). usb.c implements the protocol, and a chip's driver transfers the packets. */
#ifndef USB_H
#define USB_H

#include "board.h"

/* The maximum packet size in bytes, and the direction bit of an endpoint address. */
enum { USB_PACKET = 64, USB_IN = 0x80 };

/* Endpoint addresses. CDC requires the notification endpoint USB_NOTICES, though no notification is ever sent. */
enum { USB_CONTROL = 0, USB_NOTICES = USB_IN | 1, USB_DATA_OUT = 2, USB_DATA_IN = USB_IN | 2 };

/* A SETUP packet. */
typedef struct {
    uint8_t type;    /* bmRequestType */
    uint8_t request; /* bRequest */
    uint16_t value;  /* wValue */
    uint16_t index;  /* wIndex */
    uint16_t length; /* wLength */
} usb_setup_t;

/* Queues `byte` for the host. Call it from board_send. It never blocks, so recognition continues whatever the host
 * does. The byte is dropped if no program has the port open, or if the 4 KB transmit buffer is full. */
void usb_send(uint8_t byte);

/* ---- Called by the driver's interrupt handler, which also passes each byte of USB_DATA_OUT to app_receive ---- */

/* Handles a bus reset. */
void usb_on_reset(void);

/* Handles the SETUP packet `setup`, by calling the controller_* functions below. */
void usb_on_setup(const usb_setup_t *setup);

/* Moves queued bytes into `packet`, the next packet of USB_DATA_IN. Returns their count, from 0 to USB_PACKET - 1. */
size_t usb_take(volatile uint8_t *packet);

/* ---- Implemented by the driver. The first five each complete a control transfer of at most one data packet ---- */

/* Sends `size` bytes of `data` in the data stage. */
void controller_reply(const uint8_t *data, size_t size);

/* Receives the data stage. Up to `size` bytes are stored in `data` later, when the packet arrives. */
void controller_receive(uint8_t *data, size_t size);

/* Sends the status stage of a transfer that has no data stage. */
void controller_acknowledge(void);

/* Sends the status stage of SET_ADDRESS, and then switches to the device `address`. */
void controller_take_address(uint8_t address);

/* Rejects the request with a STALL. */
void controller_refuse(void);

/* Enables the endpoint with the address `endpoint`, or re-enables it. Its next packet is DATA0. */
void controller_open(uint8_t endpoint);

#endif
