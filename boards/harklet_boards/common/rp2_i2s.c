/* I2S microphones. A PIO state machine clocks the bus and reads both slots, and an interrupt drains its FIFO.
 *
 * An INMP441 requires 64 clocks per frame, at 0.5 to 3.2 MHz (data sheet DS-INMP441-00). SCK is 1.024 MHz at a sample
 * rate of 16 kHz, and half that at 8 kHz. WS is low for the left slot. It changes on the falling edge of SCK, one bit
 * before a slot begins. */
#include "rp2.h"

enum { LEFT, RIGHT, CHANNEL_COUNT };
enum { SLOT_BITS = 32, CYCLES_PER_BIT = 2, CAPTURE_SLOT_COUNT = 128, STATE_MACHINE_0 = BIT(0) };

/* Instructions, encoded as in the Pico SDK's pio_instructions.h. Each also sets SCK and WS, by two side-set bits. */
enum {
    JUMP_WHILE_X = 0x0040, /* jmp x--, address */
    READ_BIT = 0x4001,     /* in pins, 1 */
    NO_OPERATION = 0xA042, /* mov y, y */
    SET_X = 0xE020,        /* set x, value */
    SET_OUTPUTS = 0xE080,  /* set pindirs, mask */
    SCK_HIGH = BIT(11),
    WS_HIGH = BIT(12),
    CLOCK_PIN_COUNT = 2,
    SLOT_INSTRUCTIONS = 6
};

static unsigned gain_shift;
static uint32_t captured_slots[CAPTURE_SLOT_COUNT];
static volatile size_t captured_count = CAPTURE_SLOT_COUNT;

/* Loads the PIO instructions that read the slot of `channel`, during which WS is `ws_level` (0 or WS_HIGH).
 * Each bit is two instructions: one drives SCK low, and the other drives it high and reads SD. */
static void load_slot_program(unsigned channel, uint32_t ws_level)
{
    const unsigned start_address = channel * SLOT_INSTRUCTIONS;
    const uint32_t next_ws_level = ws_level ^ WS_HIGH;
    volatile uint32_t *const program = &PIO0_INSTR_MEM0 + start_address;
    program[0] = SET_X | (SLOT_BITS - 3) | ws_level; /* The loop runs x + 1 times, and two bits follow it. */
    program[1] = READ_BIT | SCK_HIGH | ws_level;
    program[2] = JUMP_WHILE_X | (start_address + 1) | ws_level;
    program[3] = READ_BIT | SCK_HIGH | ws_level;
    program[4] = NO_OPERATION | next_ws_level;
    program[5] = READ_BIT | SCK_HIGH | next_ws_level;
}

void rp2_start_i2s(unsigned sck_pin, unsigned gain_bits)
{
    const unsigned sd_pin = sck_pin + CLOCK_PIN_COUNT;
    const uint32_t divider_q8 = BOARD_HZ / (KWS_SAMPLE_RATE * CHANNEL_COUNT * SLOT_BITS * CYCLES_PER_BIT / 256);
    gain_shift = gain_bits;

    rp2_reset_peripherals(RESETS_RESET_PIO0);
    load_slot_program(LEFT, 0);
    load_slot_program(RIGHT, WS_HIGH);
    PIO0_SM0_EXECCTRL = PIO0_SM0_EXECCTRL_WRAP_TOP(CHANNEL_COUNT * SLOT_INSTRUCTIONS - 1);
    PIO0_SM0_CLKDIV = PIO0_SM0_CLKDIV_INT(divider_q8 >> 8) | PIO0_SM0_CLKDIV_FRAC(divider_q8);
    /* Shift left, and push every 32 bits to the FIFO. If it is full the clock stalls, so no slot is lost. */
    PIO0_SM0_SHIFTCTRL = PIO0_SM0_SHIFTCTRL_AUTOPUSH | PIO0_SM0_SHIFTCTRL_FJOIN_RX;
    PIO0_SM0_PINCTRL = PIO0_SM0_PINCTRL_SIDESET_BASE(sck_pin) | PIO0_SM0_PINCTRL_SIDESET_COUNT(CLOCK_PIN_COUNT) |
                       PIO0_SM0_PINCTRL_SET_BASE(sck_pin) | PIO0_SM0_PINCTRL_SET_COUNT(CLOCK_PIN_COUNT) |
                       PIO0_SM0_PINCTRL_IN_BASE(sd_pin);
    PIO0_SM0_INSTR = SET_OUTPUTS | (BIT(CLOCK_PIN_COUNT) - 1);

    rp2_set_pin_function(sck_pin, IO_BANK0_GPIO0_CTRL_FUNCSEL_pio0_0, RP2_OUTPUT);
    rp2_set_pin_function(sck_pin + 1, IO_BANK0_GPIO0_CTRL_FUNCSEL_pio0_0, RP2_OUTPUT);
    /* Pull SD down, since a microphone drives it only during its 24 data bits. */
    rp2_set_pin_function(sd_pin, IO_BANK0_GPIO0_CTRL_FUNCSEL_pio0_0, RP2_INPUT | PADS_BANK0_GPIO0_PDE);

    PIO0_IRQ0_INTE = PIO0_IRQ0_INTE_SM0_RXNEMPTY;
    enable_interrupt(PIO0_IRQ_0);
    PIO0_CTRL = PIO0_CTRL_SM_ENABLE(STATE_MACHINE_0);
}

static void handle_frame(const uint32_t slots[CHANNEL_COUNT])
{
    const size_t count = captured_count;
    if (count < CAPTURE_SLOT_COUNT) {
        captured_slots[count + LEFT] = slots[LEFT];
        captured_slots[count + RIGHT] = slots[RIGHT];
        captured_count = count + CHANNEL_COUNT;
    }
#if KWS_STEREO
    app_samples(kws_from_i2s_gain(slots[LEFT], SLOT_BITS, gain_shift),
                kws_from_i2s_gain(slots[RIGHT], SLOT_BITS, gain_shift));
#else
    app_sample(kws_from_i2s_gain(slots[LEFT], SLOT_BITS, gain_shift));
#endif
}

void rp2_on_i2s(void)
{
    static uint32_t slots[CHANNEL_COUNT];
    static unsigned channel;
    while (!(PIO0_FSTAT & PIO0_FSTAT_RXEMPTY(STATE_MACHINE_0))) {
        slots[channel] = PIO0_RXF0;
        if (channel == RIGHT) {
            handle_frame(slots);
        }
        channel = (channel + 1) % CHANNEL_COUNT;
    }
}

size_t board_capture_slots(const uint32_t **slots)
{
    captured_count = 0;
    while (captured_count < CAPTURE_SLOT_COUNT) {
    }
    __asm__ volatile("" ::: "memory"); /* Compiler barrier: the interrupt handler wrote the slots. */
    *slots = captured_slots;
    return sizeof captured_slots;
}
