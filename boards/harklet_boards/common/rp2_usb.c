/* The USB controller driver for usb.c. Its sequences follow dev_lowlevel.c in Raspberry Pi's pico-examples. */
#include "rp2.h"
#include "usb.h"

/* The dual-port RAM begins with control registers, IN and then OUT for each endpoint number. Packet buffers follow.
 * Both directions of endpoint 0 share that at 0x100, and the others start at 0x180 (the Pico SDK's usb_dpram.h). */
#define DPRAM ((volatile uint8_t *)&USB_DPRAM_SETUP_PACKET_LOW)
enum { EP0_BUFFER_OFFSET = 0x100, DATA_BUFFERS_OFFSET = 0x180 };
enum { CONTROL_IN = USB_IN | USB_CONTROL, EP1_INDEX = 2, BUFFER_COUNT = 6 };
enum { CLOCK_SYNC_CYCLES = 12 };

static bool is_data1[BUFFER_COUNT]; /* whether an endpoint's next packet is DATA1 */

static enum { IDLE, REPLYING, RECEIVING, SETTING_ADDRESS } control_state;
static uint8_t new_address;
static uint8_t *destination;
static size_t destination_size;

static unsigned get_buffer_index(uint8_t endpoint)
{
    return 2u * (endpoint % USB_IN) + (endpoint & USB_IN ? 0u : 1u);
}

static volatile uint32_t *get_buffer_control(uint8_t endpoint)
{
    return &USB_DPRAM_EP0_IN_BUFFER_CONTROL + get_buffer_index(endpoint);
}

static uint32_t get_buffer_offset(uint8_t endpoint)
{
    const unsigned index = get_buffer_index(endpoint);
    return index < EP1_INDEX ? EP0_BUFFER_OFFSET : DATA_BUFFERS_OFFSET + USB_PACKET * (index - EP1_INDEX);
}

static size_t get_received_size(uint8_t endpoint)
{
    return USB_DPRAM_EP0_IN_BUFFER_CONTROL_LENGTH_0(*get_buffer_control(endpoint));
}

/* Passes the buffer of `endpoint` to the controller, to send `size` bytes or to receive up to `size`. */
static void arm_endpoint(uint8_t endpoint, size_t size)
{
    bool *const data1 = &is_data1[get_buffer_index(endpoint)];
    const uint32_t control = USB_DPRAM_EP0_IN_BUFFER_CONTROL_LENGTH_0(size) |
                             (endpoint & USB_IN ? USB_DPRAM_EP0_IN_BUFFER_CONTROL_FULL_0 : 0) |
                             (*data1 ? USB_DPRAM_EP0_IN_BUFFER_CONTROL_PID_0 : 0);
    *data1 = !*data1;
    /* The controller's clock is slower, and it must see the other bits before AVAILABLE (TinyUSB's rp2040_usb.c). */
    *get_buffer_control(endpoint) = control;
    for (unsigned i = 0; i < CLOCK_SYNC_CYCLES; i++) {
        __asm__ volatile("nop");
    }
    *get_buffer_control(endpoint) = control | USB_DPRAM_EP0_IN_BUFFER_CONTROL_AVAILABLE_0;
}

static void disarm_endpoint(uint8_t endpoint, bool data1)
{
    *get_buffer_control(endpoint) = 0;
    is_data1[get_buffer_index(endpoint)] = data1;
}

void controller_reply(const uint8_t *data, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        DPRAM[EP0_BUFFER_OFFSET + i] = data[i];
    }
    control_state = REPLYING;
    arm_endpoint(CONTROL_IN, size);
}

void controller_receive(uint8_t *data, size_t size)
{
    destination = data;
    destination_size = size;
    control_state = RECEIVING;
    arm_endpoint(USB_CONTROL, USB_PACKET);
}

void controller_acknowledge(void)
{
    arm_endpoint(CONTROL_IN, 0);
}

/* Sends the status stage of SET_ADDRESS. handle_control_packet then switches to the device `address`. */
void controller_take_address(uint8_t address)
{
    new_address = address;
    control_state = SETTING_ADDRESS; /* The status stage still uses the old address. */
    controller_acknowledge();
}

/* Rejects the control request with a STALL. */
void controller_refuse(void)
{
    USB_EP_STALL_ARM = USB_EP_STALL_ARM_EP0_IN | USB_EP_STALL_ARM_EP0_OUT;
    *get_buffer_control(CONTROL_IN) = USB_DPRAM_EP0_IN_BUFFER_CONTROL_STALL;
    *get_buffer_control(USB_CONTROL) = USB_DPRAM_EP0_IN_BUFFER_CONTROL_STALL;
}

void controller_open(uint8_t endpoint)
{
    const uint32_t type = endpoint == USB_NOTICES ? USB_DPRAM_EP1_IN_CONTROL_ENDPOINT_TYPE_Interrupt
                                                  : USB_DPRAM_EP1_IN_CONTROL_ENDPOINT_TYPE_Bulk;
    disarm_endpoint(endpoint, false);
    (&USB_DPRAM_EP1_IN_CONTROL)[get_buffer_index(endpoint) - EP1_INDEX] =
        USB_DPRAM_EP1_IN_CONTROL_ENABLE | USB_DPRAM_EP1_IN_CONTROL_INTERRUPT_PER_BUFF |
        USB_DPRAM_EP1_IN_CONTROL_ENDPOINT_TYPE(type) | get_buffer_offset(endpoint);
    if (endpoint == USB_DATA_OUT) {
        arm_endpoint(USB_DATA_OUT, USB_PACKET);
    }
}

static void handle_control_packet(void)
{
    if (control_state == REPLYING) {
        arm_endpoint(USB_CONTROL, 0); /* for the status stage */
    } else if (control_state == SETTING_ADDRESS) {
        USB_ADDR_ENDP = new_address;
    } else if (control_state == RECEIVING) {
        for (size_t i = 0; i < destination_size && i < get_received_size(USB_CONTROL); i++) {
            destination[i] = DPRAM[EP0_BUFFER_OFFSET + i];
        }
        controller_acknowledge();
    }
    control_state = IDLE;
}

static void handle_completed_buffers(void)
{
    const uint32_t completed_mask = USB_BUFF_STATUS;
    USB_BUFF_STATUS = completed_mask;
    if (completed_mask & (BIT(get_buffer_index(CONTROL_IN)) | BIT(get_buffer_index(USB_CONTROL)))) {
        handle_control_packet();
    }
    if (completed_mask & BIT(get_buffer_index(USB_DATA_OUT))) {
        const size_t size = get_received_size(USB_DATA_OUT);
        for (size_t i = 0; i < size; i++) {
            app_receive(DPRAM[get_buffer_offset(USB_DATA_OUT) + i]);
        }
        arm_endpoint(USB_DATA_OUT, USB_PACKET);
    }
}

static void handle_setup(void)
{
    const union {
        uint32_t words[2];
        usb_setup_t setup;
    } packet = {{USB_DPRAM_SETUP_PACKET_LOW, USB_DPRAM_SETUP_PACKET_HIGH}};
    control_state = IDLE;
    disarm_endpoint(CONTROL_IN, true); /* The data stage and the status stage both begin with DATA1. */
    disarm_endpoint(USB_CONTROL, true);
    usb_on_setup(&packet.setup);
}

/* One packet per frame is 63 KB/s. Arming only at the start of a frame also avoids RP2040 erratum E15: a buffer
 * armed in the last 200 us of a frame can lock up the controller (TinyUSB's rp2040_usb.c). */
static void handle_start_of_frame(void)
{
    if (!(*get_buffer_control(USB_DATA_IN) & USB_DPRAM_EP0_IN_BUFFER_CONTROL_AVAILABLE_0)) {
        const size_t size = usb_take(&DPRAM[get_buffer_offset(USB_DATA_IN)]);
        if (size) {
            arm_endpoint(USB_DATA_IN, size);
        }
    }
}

void rp2_on_usb(void)
{
    const uint32_t interrupt_status = USB_INTS;
    if (interrupt_status & USB_INTS_BUFF_STATUS) { /* First, since these belong to the transfer before a new SETUP. */
        handle_completed_buffers();
    }
    if (interrupt_status & USB_INTS_BUS_RESET) {
        USB_SIE_STATUS = USB_SIE_STATUS_BUS_RESET;
        USB_ADDR_ENDP = 0;
        usb_on_reset();
    }
    if (interrupt_status & USB_INTS_SETUP_REQ) {
        USB_SIE_STATUS = USB_SIE_STATUS_SETUP_REC;
        handle_setup();
    }
    if (interrupt_status & USB_INTS_DEV_SOF) {
        (void)USB_SOF_RD; /* The read clears the interrupt. */
        handle_start_of_frame();
    }
}

void rp2_start_usb(void)
{
    CLOCKS_CLK_USB_CTRL = CLOCKS_CLK_USB_CTRL_AUXSRC(CLOCKS_CLK_USB_CTRL_AUXSRC_clksrc_pll_sys);
    CLOCKS_CLK_USB_DIV = CLOCKS_CLK_USB_DIV_INT(BOARD_HZ / RP2_USB_ADC_HZ);
    CLOCKS_CLK_USB_CTRL |= CLOCKS_CLK_USB_CTRL_ENABLE;
    rp2_reset_peripherals(RESETS_RESET_USBCTRL);
    for (size_t i = 0; i < EP0_BUFFER_OFFSET / sizeof(uint32_t); i++) {
        (&USB_DPRAM_SETUP_PACKET_LOW)[i] = 0; /* These registers are RAM, with no reset value. */
    }

    USB_USB_MUXING = USB_USB_MUXING_TO_PHY | USB_USB_MUXING_SOFTCON;
    USB_USB_PWR = USB_USB_PWR_VBUS_DETECT | USB_USB_PWR_VBUS_DETECT_OVERRIDE_EN; /* Force VBUS detection. */
    USB_MAIN_CTRL = USB_MAIN_CTRL_CONTROLLER_EN; /* On an RP2350 this also removes the PHY's isolation. */
    USB_INTE = USB_INTS_BUFF_STATUS | USB_INTS_BUS_RESET | USB_INTS_SETUP_REQ | USB_INTS_DEV_SOF;
    enable_interrupt(USBCTRL_IRQ);
    USB_SIE_CTRL = USB_SIE_CTRL_EP0_INT_1BUF | USB_SIE_CTRL_PULLUP_EN;
}
