/* The USB controller driver for usb.c. Its sequences follow nrfx's nrfx_usbd.c and TinyUSB's dcd_nrf5x.c. */
#include "usbd.h"

#include "cortex_m.h"
#include "errata.h"
#include "registers.h"
#include "usb.h"

#define ENDPOINT_STRIDE (&USBD_EPIN1_PTR - &USBD_EPIN0_PTR)

enum { DATA_ENDPOINT = USB_DATA_OUT }; /* the number of both data endpoints */

static volatile uint8_t packet[USB_PACKET] __attribute__((aligned(4))); /* The DMA can't read flash. */
static bool is_dma_total_odd; /* whether the DMA has transferred an odd number of bytes in total */
static bool is_sending;       /* whether a packet of USB_DATA_IN is waiting for the host */
static uint8_t *destination;
static size_t destination_size;

static bool check_and_clear_event(volatile uint32_t *event)
{
    const bool is_set = *event != 0;
    if (is_set) {
        *event = 0;
    }
    return is_set;
}

/* Triggers `task` and busy-waits for `end_event`. All endpoints share one DMA, and a packet needs only microseconds. */
static void run_dma(volatile uint32_t *task, volatile uint32_t *end_event)
{
    *end_event = 0;
    ERRATUM_199 = ERRATUM_199_ON;
    *task = 1;
    while (!check_and_clear_event(end_event)) {
    }
    ERRATUM_199 = 0;
}

static void send_packet(unsigned endpoint_number, size_t size)
{
    (&USBD_EPIN0_PTR)[(int)endpoint_number * ENDPOINT_STRIDE] = (uint32_t)packet;
    (&USBD_EPIN0_MAXCNT)[(int)endpoint_number * ENDPOINT_STRIDE] = size;
    run_dma(&USBD_TASKS_STARTEPIN0 + endpoint_number, &USBD_EVENTS_ENDEPIN0 + endpoint_number);
    is_dma_total_odd ^= size % 2 == 1;
}

/* Copies a received packet to `packet`, and returns its size. A data endpoint then accepts the next automatically. */
static size_t receive_packet(unsigned endpoint_number)
{
    const size_t size = (&USBD_SIZE_EPOUT0)[endpoint_number];
    (&USBD_EPOUT0_PTR)[(int)endpoint_number * ENDPOINT_STRIDE] = (uint32_t)packet;
    (&USBD_EPOUT0_MAXCNT)[(int)endpoint_number * ENDPOINT_STRIDE] = size;
    run_dma(&USBD_TASKS_STARTEPOUT0 + endpoint_number, &USBD_EVENTS_ENDEPOUT0 + endpoint_number);
    is_dma_total_odd ^= size % 2 == 1;
    return size;
}

void controller_reply(const uint8_t *data, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        packet[i] = data[i];
    }
    send_packet(USB_CONTROL, size);
}

void controller_receive(uint8_t *data, size_t size)
{
    destination = data;
    destination_size = size;
    USBD_TASKS_EP0RCVOUT = 1;
}

void controller_acknowledge(void)
{
    USBD_TASKS_EP0STATUS = 1;
}

void controller_take_address(uint8_t address)
{
    (void)address; /* The controller handles SET_ADDRESS in hardware. */
}

void controller_refuse(void)
{
    USBD_TASKS_EP0STALL = 1;
}

void controller_open(uint8_t endpoint)
{
    const unsigned endpoint_number = endpoint % USB_IN;
    *(endpoint & USB_IN ? &USBD_EPINEN : &USBD_EPOUTEN) |= BIT(endpoint_number);
    USBD_DTOGGLE = endpoint; /* The first write selects the endpoint. */
    USBD_DTOGGLE = endpoint | USBD_DTOGGLE_VALUE(USBD_DTOGGLE_VALUE_Data0);
    if (endpoint == USB_DATA_OUT) {
        (&USBD_SIZE_EPOUT0)[endpoint_number] = 0; /* Any write lets the endpoint accept a packet. */
    }
}

static void handle_bus_reset(void)
{
    is_sending = false;
    usb_on_reset();
}

static void handle_control_packet(void)
{
    if (destination) {
        const size_t size = receive_packet(USB_CONTROL);
        for (size_t i = 0; i < destination_size && i < size; i++) {
            destination[i] = packet[i];
        }
    }
    controller_acknowledge();
}

static void handle_setup(void)
{
    const usb_setup_t setup = {
        .type = (uint8_t)USBD_BMREQUESTTYPE,
        .request = (uint8_t)USBD_BREQUEST,
        .value = (uint16_t)(USBD_WVALUEL | USBD_WVALUEH << 8),
        .index = (uint16_t)(USBD_WINDEXL | USBD_WINDEXH << 8),
        .length = (uint16_t)(USBD_WLENGTHL | USBD_WLENGTHH << 8),
    };
    destination = NULL;
    usb_on_setup(&setup);
}

static void handle_data_packets(void)
{
    const uint32_t completed_mask = USBD_EPDATASTATUS;
    USBD_EPDATASTATUS = completed_mask;
    if (completed_mask & USBD_EPDATASTATUS_EPIN2) {
        is_sending = false;
    }
    if (completed_mask & USBD_EPDATASTATUS_EPOUT2) {
        const size_t size = receive_packet(DATA_ENDPOINT);
        for (size_t i = 0; i < size; i++) {
            app_receive(packet[i]);
        }
    }
}

void usbd_handle_interrupt(void)
{
    if (check_and_clear_event(&USBD_EVENTS_USBRESET)) {
        handle_bus_reset();
    }
    if (check_and_clear_event(&USBD_EVENTS_EP0DATADONE)) {
        handle_control_packet();
    }
    if (check_and_clear_event(&USBD_EVENTS_EP0SETUP)) {
        handle_setup();
    }
    if (check_and_clear_event(&USBD_EVENTS_EPDATA)) {
        handle_data_packets();
    }
    if (check_and_clear_event(&USBD_EVENTS_SOF) && !is_sending) {
        const size_t size = usb_take(packet);
        if (size) {
            is_sending = true;
            send_packet(DATA_ENDPOINT, size);
        }
    }
}

static void set_workaround(volatile uint32_t *erratum_register, uint32_t value)
{
    const bool is_locked = ERRATA_LOCK == 0;
    if (is_locked) {
        ERRATA_LOCK = ERRATA_KEY;
    }
    *erratum_register = value;
    if (is_locked) {
        ERRATA_LOCK = ERRATA_KEY;
    }
}

static void enable_controller(void)
{
    USBD_EVENTCAUSE = USBD_EVENTCAUSE_READY;
    set_workaround(&ERRATUM_187, ERRATUM_187_ON);
    set_workaround(&ERRATUM_171, ERRATUM_171_ON);
    USBD_ENABLE = 1;
}

static void connect_to_bus(void)
{
    set_workaround(&ERRATUM_171, 0);
    USBD_INTEN = USBD_INTEN_USBRESET | USBD_INTEN_EP0DATADONE | USBD_INTEN_EP0SETUP | USBD_INTEN_EPDATA |
                 USBD_INTEN_SOF;
    enable_interrupt(USBD_IRQ);
    USBD_USBPULLUP = 1;
}

static void disable_controller(void)
{
    USBD_USBPULLUP = 0;
    USBD_INTEN = 0;
    if (is_dma_total_odd) {
        send_packet(USB_CONTROL, 1); /* Otherwise the DMA makes an invalid access when re-enabled. */
    }
    USBD_ENABLE = 0;
    set_workaround(&ERRATUM_171, 0);
    set_workaround(&ERRATUM_187, 0);
    handle_bus_reset();
}

/* The controller is powered from VBUS, which is absent while the board runs on a battery. */
void usbd_poll_vbus(void)
{
    static enum { OFF, STARTING, CONNECTED } state;
    const uint32_t regulator_status = POWER_USBREGSTATUS;
    if (!(regulator_status & POWER_USBREGSTATUS_VBUSDETECT)) {
        if (state != OFF) {
            disable_controller();
        }
        state = OFF;
    } else if (state == OFF) {
        enable_controller();
        state = STARTING;
    } else if (state == STARTING && (regulator_status & POWER_USBREGSTATUS_OUTPUTRDY) &&
               (USBD_EVENTCAUSE & USBD_EVENTCAUSE_READY)) {
        connect_to_bus();
        state = CONNECTED;
    }
}
