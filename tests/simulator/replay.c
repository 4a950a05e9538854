/*
 * Drives the simulator's harness.c on platforms where the tests can't run Python. It feeds the audio of input.h, and
 * writes, for each pipeline stage, the count of traced values and then those values. On Windows it loads the DLL and
 * sets its model, as the host engine does. On Xtensa it is linked with an exported C library.
 */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "input.h"

void harness_init(void *r, int16_t threshold);
void harness_set_model(void *r, const void *weights, const void *vocabulary);
void harness_set_trace_buffers(int32_t **buffers);
void harness_feed(void *r, const int16_t *pcm, size_t count, bool flush);

#ifdef _WIN32
void *LoadLibraryA(const char *name), *GetProcAddress(void *library, const char *name), *GetStdHandle(int which);
int WriteFile(void *file, const void *bytes, uint32_t size, uint32_t *written, void *overlapped);
void ExitProcess(unsigned status);

#define START wWinMainCRTStartup
#define HARNESS(name) ((__typeof__(&harness_##name))GetProcAddress(LoadLibraryA("engine.dll"), "harness_" #name))
#define WRITE(bytes, size) WriteFile(GetStdHandle(-11), bytes, size, &(uint32_t){0}, NULL)
#define EXIT() ExitProcess(0)
#else
/* QEMU's target/xtensa/xtensa-semi.c defines the call codes: 1 is exit, and 4 is write. */
static void simcall(int call, int file, const void *bytes, int size)
{
    register int a2 __asm__("a2") = call, a3 __asm__("a3") = file, a5 __asm__("a5") = size;
    register const void *a4 __asm__("a4") = bytes;
    __asm__ volatile("simcall" : "+r"(a2), "+r"(a3) : "r"(a4), "r"(a5) : "memory");
}

/* An ESP8266 has these in its ROM, so libgcc lacks them. The bytes are the LX6's `quos a2, a2, a3`, and `quou`. */
__asm__(".text; .align 4; .globl __divsi3; __divsi3: .byte 0x30, 0x22, 0xd2; ret");
__asm__(".text; .align 4; .globl __udivsi3; __udivsi3: .byte 0x30, 0x22, 0xc2; ret");

uint64_t stack[2048];
__asm__(".text; .literal_position; .align 4; .globl _start; _start: movi a1, stack + 16384; call0 start");

#define START start
#define HARNESS(name) harness_##name
#define WRITE(bytes, size) simcall(4, 1, bytes, size)
#define EXIT() simcall(1, 0, NULL, 0)
#endif

static uint64_t state[1 << 17];
static int32_t values[STAGES][MAX_VALUES];

void START(void)
{
    int32_t *cursors[STAGES];
    for (int stage = 0; stage < STAGES; stage++) {
        cursors[stage] = values[stage];
    }
    HARNESS(set_trace_buffers)(cursors);
    HARNESS(init)(state, INT16_MIN);
#ifdef _WIN32
    HARNESS(set_model)(state, weights, vocabulary);
#endif
    HARNESS(feed)(state, (const int16_t *)samples, sizeof samples / sizeof(int16_t), true);
    for (int stage = 0; stage < STAGES; stage++) {
        const int32_t count = cursors[stage] - values[stage];
        WRITE(&count, 4);
        WRITE(values[stage], 4 * count);
    }
    EXIT();
}
