/* The CDC ACM device. Standard requests and descriptors follow USB 2.0, chapter 9, and the others the CDC
 * specification. The values are as in TinyUSB's tusb_types.h and cdc.h. */
#include "usb.h"

#define LITTLE_ENDIAN_16(value) (uint8_t)((value) & 0xFF), (uint8_t)((value) >> 8)

/* A request is identified by its type (bits 5 and 6 of bmRequestType), shifted above its bRequest. */
enum { REQUEST_TYPE_MASK = 0x60, REQUEST_TYPE_SHIFT = 8, CLASS_REQUEST = 0x20 << REQUEST_TYPE_SHIFT };
enum { RECIPIENT_MASK = 0x1F, RECIPIENT_ENDPOINT = 2, DTR = BIT(0) };
enum {
    GET_STATUS = 0,
    CLEAR_FEATURE = 1,
    SET_ADDRESS = 5,
    GET_DESCRIPTOR = 6,
    GET_CONFIGURATION = 8,
    SET_CONFIGURATION = 9,
    SET_LINE_CODING = CLASS_REQUEST | 0x20,
    GET_LINE_CODING = CLASS_REQUEST | 0x21,
    SET_CONTROL_LINE_STATE = CLASS_REQUEST | 0x22
};

enum { DEVICE = 1, CONFIGURATION = 2, STRING = 3, INTERFACE = 4, ENDPOINT = 5, CLASS_INTERFACE = 0x24 };
enum { CDC = 2, ACM = 2, CDC_DATA = 10, HEADER_FUNCTION = 0, ACM_FUNCTION = 2, UNION_FUNCTION = 6, LINE_REQUESTS = 2 };
enum { BULK = 2, INTERRUPT = 3, BUS_POWERED = 0x80, MILLIAMPS = 100, NOTIFICATION_SIZE = 8, NOTIFICATION_MS = 255 };
enum { CONTROL_INTERFACE, DATA_INTERFACE, INTERFACE_COUNT };
enum { LANGUAGES, PRODUCT_NAME, US_ENGLISH = 0x0409 };
enum { CONFIGURATION_SIZE = 62, TX_BUFFER_SIZE = 4096 };

/* Each descriptor begins with its size and its type. All are shorter than a packet. */
static const uint8_t device_descriptor[] = {
    18, DEVICE, LITTLE_ENDIAN_16(0x0200), CDC, ACM, 0, USB_PACKET, /* USB 2.0 */
    LITTLE_ENDIAN_16(BOARD_USB_VENDOR), LITTLE_ENDIAN_16(BOARD_USB_PRODUCT), LITTLE_ENDIAN_16(0x0100), /* release 1.0 */
    0, PRODUCT_NAME, 0, 1, /* no manufacturer, no serial number, one configuration */
};
static const uint8_t configuration_descriptor[CONFIGURATION_SIZE] = {
    9, CONFIGURATION, LITTLE_ENDIAN_16(CONFIGURATION_SIZE), INTERFACE_COUNT, 1, 0, BUS_POWERED, MILLIAMPS / 2,
    9, INTERFACE, CONTROL_INTERFACE, 0, 1, CDC, ACM, 0, 0, /* one endpoint, and no AT commands */
    5, CLASS_INTERFACE, HEADER_FUNCTION, LITTLE_ENDIAN_16(0x0120), /* CDC 1.2 */
    4, CLASS_INTERFACE, ACM_FUNCTION, LINE_REQUESTS,
    5, CLASS_INTERFACE, UNION_FUNCTION, CONTROL_INTERFACE, DATA_INTERFACE,
    7, ENDPOINT, USB_NOTICES, INTERRUPT, LITTLE_ENDIAN_16(NOTIFICATION_SIZE), NOTIFICATION_MS,
    9, INTERFACE, DATA_INTERFACE, 0, 2, CDC_DATA, 0, 0, 0, /* two endpoints */
    7, ENDPOINT, USB_DATA_OUT, BULK, LITTLE_ENDIAN_16(USB_PACKET), 0,
    7, ENDPOINT, USB_DATA_IN, BULK, LITTLE_ENDIAN_16(USB_PACKET), 0,
};
static const uint8_t language_descriptor[] = {4, STRING, LITTLE_ENDIAN_16(US_ENGLISH)};
static const uint8_t product_descriptor[] = {16, STRING, 'H', 0, 'a', 0, 'r', 0, 'k', 0, 'l', 0, 'e', 0, 't', 0};

static const uint8_t endpoints[] = {USB_NOTICES, USB_DATA_OUT, USB_DATA_IN};
static uint8_t configuration_value;

/* The baud rate, 1 stop bit, no parity and 8 data bits. It has no effect, but a host may read back what it set. */
static uint8_t line_coding[] = {LITTLE_ENDIAN_16(BOARD_BAUD & 0xFFFF), LITTLE_ENDIAN_16(BOARD_BAUD >> 16), 0, 0, 8};

static volatile bool is_port_open;
static volatile uint8_t tx_buffer[TX_BUFFER_SIZE];
static volatile uint32_t tx_write_count; /* modified only by usb_send */
static volatile uint32_t tx_read_count;  /* modified only by the interrupt handler */

void usb_send(uint8_t byte)
{
    if (is_port_open && tx_write_count - tx_read_count < TX_BUFFER_SIZE) {
        tx_buffer[tx_write_count % TX_BUFFER_SIZE] = byte;
        tx_write_count++;
    }
}

/* Moves queued bytes into `packet`, and returns their count. Only short packets are sent, since a host buffers a full
 * packet until a short one ends the transfer. */
size_t usb_take(volatile uint8_t *packet)
{
    size_t size = 0;
    while (size < USB_PACKET - 1 && tx_read_count != tx_write_count) {
        packet[size] = tx_buffer[tx_read_count % TX_BUFFER_SIZE];
        size++;
        tx_read_count++;
    }
    return size;
}

static void set_port_open(bool is_open)
{
    is_port_open = is_open;
    if (!is_open) {
        tx_read_count = tx_write_count;
    }
}

void usb_on_reset(void)
{
    configuration_value = 0;
    set_port_open(false);
}

static void send_control_reply(const usb_setup_t *setup, const uint8_t *data, size_t size)
{
    if (setup->length == 0) {
        controller_acknowledge();
    } else {
        controller_reply(data, size < setup->length ? size : setup->length);
    }
}

static void send_descriptor(const usb_setup_t *setup)
{
    switch (setup->value) {
    case DEVICE << 8:
        send_control_reply(setup, device_descriptor, sizeof device_descriptor);
        break;
    case CONFIGURATION << 8:
        send_control_reply(setup, configuration_descriptor, sizeof configuration_descriptor);
        break;
    case STRING << 8 | LANGUAGES:
        send_control_reply(setup, language_descriptor, sizeof language_descriptor);
        break;
    case STRING << 8 | PRODUCT_NAME:
        send_control_reply(setup, product_descriptor, sizeof product_descriptor);
        break;
    default:
        controller_refuse();
    }
}

static void set_configuration(uint16_t value)
{
    if (value > 1) {
        controller_refuse();
        return;
    }
    configuration_value = (uint8_t)value;
    set_port_open(false);
    for (size_t i = 0; i < sizeof endpoints; i++) {
        controller_open(endpoints[i]);
    }
    controller_acknowledge();
}

/* No endpoint ever halts, but a host may clear a halt just to reset the data toggle to DATA0. */
static void clear_halt(const usb_setup_t *setup)
{
    for (size_t i = 0; i < sizeof endpoints; i++) {
        if ((setup->type & RECIPIENT_MASK) == RECIPIENT_ENDPOINT && setup->index == endpoints[i]) {
            controller_open(endpoints[i]);
            controller_acknowledge();
            return;
        }
    }
    controller_refuse();
}

void usb_on_setup(const usb_setup_t *setup)
{
    static const uint8_t zero_status[2] = {0};
    switch ((setup->type & REQUEST_TYPE_MASK) << REQUEST_TYPE_SHIFT | setup->request) {
    case GET_STATUS:
        send_control_reply(setup, zero_status, sizeof zero_status);
        break;
    case CLEAR_FEATURE:
        clear_halt(setup);
        break;
    case SET_ADDRESS:
        controller_take_address((uint8_t)setup->value);
        break;
    case GET_DESCRIPTOR:
        send_descriptor(setup);
        break;
    case GET_CONFIGURATION:
        send_control_reply(setup, &configuration_value, sizeof configuration_value);
        break;
    case SET_CONFIGURATION:
        set_configuration(setup->value);
        break;
    case SET_LINE_CODING:
        controller_receive(line_coding, sizeof line_coding);
        break;
    case GET_LINE_CODING:
        send_control_reply(setup, line_coding, sizeof line_coding);
        break;
    case SET_CONTROL_LINE_STATE:
        set_port_open(setup->value & DTR); /* DTR is set while a program has the port open. */
        controller_acknowledge();
        break;
    default:
        controller_refuse();
    }
}
