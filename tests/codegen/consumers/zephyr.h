/* A stub of the parts of Zephyr that the export's sample uses. The microphone's samples come from stdin. As Nordic's
 * driver does after an overflow, it stops before the 40th block, and delivers nothing until it is started again. */
#pragma once
#include <assert.h>
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { PDM_CHAN_LEFT, DMIC_TRIGGER_START, DMIC_TRIGGER_STOP };
struct device { const char *name; };
struct pcm_stream_cfg { int pcm_rate, pcm_width; size_t block_size; int *mem_slab, gain_db; };
struct dmic_cfg {
    struct { int min_pdm_clk_freq, max_pdm_clk_freq, min_pdm_clk_dc, max_pdm_clk_dc; } io;
    struct pcm_stream_cfg *streams;
    struct { int req_num_streams, req_num_chan, req_chan_map_lo; } channel;
};

static struct { struct device device; int16_t block[320]; int block_count, is_running; int64_t now_ms; } driver;

#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define DEVICE_DT_GET(node) &driver.device
#define K_MEM_SLAB_DEFINE_STATIC(name, size, count, alignment) static int name /* the blocks in use */
#define k_mem_slab_free(slab, block) assert(--*(slab) == 0)
#define k_uptime_get() driver.now_ms
#define device_is_ready(device) true
#define dmic_build_channel_map(channel, controller, side) side
#define dmic_trigger(device, command) (driver.is_running = (command) == DMIC_TRIGGER_START, 0)
#define dmic_read(device, stream, block, size, timeout_ms) read_block(&block_slab, block, size, timeout_ms)

static int dmic_configure(const struct device *, struct dmic_cfg *config)
{
    return config->streams->pcm_rate == 16000 && config->streams->block_size == sizeof driver.block ? 0 : -EINVAL;
}

static int read_block(int *slab, void **block, size_t *size, int timeout_ms)
{
    driver.is_running = driver.is_running && ++driver.block_count != 40;
    const int elapsed_ms = driver.is_running ? 20 : timeout_ms + 40;
    for (int ms = 0; ms < elapsed_ms; ms += 20) {
        if (fread(driver.block, sizeof driver.block, 1, stdin) != 1) exit(0);
    }
    driver.now_ms += elapsed_ms;
    *slab += driver.is_running;
    *block = driver.block;
    *size = sizeof driver.block;
    return driver.is_running ? 0 : -EAGAIN;
}
