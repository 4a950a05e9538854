/* A Unicorn block hook that logs each executed basic block. It is built for the host and loaded by block_log.py. */
#include <stddef.h>
#include <stdint.h>

typedef struct {
    int64_t *entries; /* Each is (size << 32) | address. */
    size_t count;
    size_t capacity;
    void (*on_full)(void); /* Must copy the entries, which are then overwritten. */
} block_log_t;

/* Appends the block of `size` bytes at `address` to `log`. The signature is Unicorn's uc_cb_hookcode_t. */
void log_block(void *cpu, uint64_t address, uint32_t size, block_log_t *log)
{
    (void)cpu;
    if (log->count == log->capacity) {
        log->on_full();
        log->count = 0;
    }
    log->entries[log->count++] = (int64_t)(((uint64_t)size << 32) | address);
}

#ifdef BARE_DLL
/* The entry point of a Windows library that has no C runtime. */
int __stdcall DllMainCRTStartup(void *library, uint32_t reason, void *reserved)
{
    (void)library;
    (void)reason;
    (void)reserved;
    return 1;
}
#endif
