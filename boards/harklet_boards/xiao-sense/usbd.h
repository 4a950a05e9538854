/* The nRF52840's USB controller. */
#ifndef USBD_H
#define USBD_H

/* Enables or disables the controller as VBUS appears or disappears. Call it every few milliseconds, from an interrupt
 * of the same priority as USBD's. */
void usbd_poll_vbus(void);

/* The interrupt handler of USBD. */
void usbd_handle_interrupt(void);

#endif
