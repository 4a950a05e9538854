/* A stub of the parts of ESP-IDF that the export's ESP32 projects use. The microphone's samples come from stdin, 18 dB
 * below their level there. The 40th block is dropped. It prints the pins, and exits at the end of its input. */
#pragma once
#include <assert.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef enum { ESP_OK, ESP_ERR_INVALID_ARG } esp_err_t;
typedef enum { I2S_GPIO_UNUSED = -1, GPIO_NUM_MAX = 64 } gpio_num_t;
enum { I2S_NUM_0, I2S_NUM_AUTO, I2S_ROLE_MASTER, I2S_STD_SLOT_LEFT, I2S_STD_SLOT_BOTH, pdPASS };
enum { I2S_DATA_BIT_WIDTH_16BIT = 2, I2S_DATA_BIT_WIDTH_32BIT = 4, I2S_SLOT_MODE_MONO = 1, I2S_SLOT_MODE_STEREO = 2 };
enum { I2S_PDM_DSR_8S = 64, I2S_PDM_DSR_16S = 128 };
typedef void *i2s_chan_handle_t;
typedef struct { size_t size; } i2s_event_data_t;
typedef struct { int id; size_t dma_desc_num, dma_frame_num; } i2s_chan_config_t;
typedef struct { bool (*on_recv_q_ovf)(i2s_chan_handle_t, i2s_event_data_t *, void *); } i2s_event_callbacks_t;
typedef struct { size_t sample_bytes, slot_count; int slot_mask; } slot_config_t;
typedef struct {
    int clk_cfg;
    slot_config_t slot_cfg;
    struct { gpio_num_t mclk, bclk, ws, dout, din; struct { bool mclk, bclk, ws; } invert_flags; } gpio_cfg;
} i2s_std_config_t;
typedef struct {
    struct { int rate, dn_sample_mode; } clk_cfg;
    slot_config_t slot_cfg;
    struct { gpio_num_t clk, din; struct { bool clk; } invert_flags; } gpio_cfg;
} i2s_pdm_rx_config_t;

#define IRAM_ATTR
#define ESP_ERROR_CHECK(call) assert((call) == ESP_OK)
#define I2S_CHANNEL_DEFAULT_CONFIG(id, role) {id, 6, 240}
#define I2S_STD_CLK_DEFAULT_CONFIG(rate) rate
#define I2S_PDM_RX_CLK_DEFAULT_CONFIG(rate) {rate, I2S_PDM_DSR_8S}
#define I2S_STD_PHILIPS_SLOT_DEFAULT_CONFIG(width, mode) {width, mode, I2S_STD_SLOT_BOTH}
#define I2S_PDM_RX_SLOT_DEFAULT_CONFIG(width, mode) {width, mode, I2S_STD_SLOT_LEFT}
#define xTaskCreate(function, name, stack_bytes, argument, priority, handle) (function(argument), pdPASS)

static struct {
    i2s_chan_config_t channel;
    slot_config_t slots;
    i2s_event_callbacks_t callbacks;
    void *user;
    bool is_enabled;
    int block_count;
} driver;

static inline esp_err_t i2s_new_channel(const i2s_chan_config_t *config, i2s_chan_handle_t *tx, i2s_chan_handle_t *rx)
{
    assert(!tx && rx);
    driver.channel = *config;
    return ESP_OK;
}

static inline esp_err_t i2s_channel_init_std_mode(i2s_chan_handle_t, const i2s_std_config_t *config)
{
    driver.slots = config->slot_cfg;
    assert(driver.slots.slot_mask == (driver.slots.slot_count == 1 ? I2S_STD_SLOT_LEFT : I2S_STD_SLOT_BOTH));
    printf("I2S %d %d %d at %d\n", config->gpio_cfg.bclk, config->gpio_cfg.ws, config->gpio_cfg.din, config->clk_cfg);
    return ESP_OK;
}

static inline esp_err_t i2s_channel_init_pdm_rx_mode(i2s_chan_handle_t, const i2s_pdm_rx_config_t *config)
{
    driver.slots = config->slot_cfg;
    assert(driver.channel.id == I2S_NUM_0 && config->clk_cfg.rate * config->clk_cfg.dn_sample_mode >= 1000000);
    printf("PDM %d %d at %d\n", config->gpio_cfg.clk, config->gpio_cfg.din, config->clk_cfg.rate);
    return ESP_OK;
}

static inline esp_err_t i2s_channel_register_event_callback(i2s_chan_handle_t, const i2s_event_callbacks_t *callbacks, void *user)
{
    assert(!driver.is_enabled);
    driver.callbacks = *callbacks;
    driver.user = user;
    return ESP_OK;
}

static inline esp_err_t i2s_channel_enable(i2s_chan_handle_t) { return driver.is_enabled = true, ESP_OK; }
static inline esp_err_t i2s_del_channel(i2s_chan_handle_t) { abort(); }

static inline esp_err_t i2s_channel_read(i2s_chan_handle_t handle, void *block, size_t size, size_t *, uint32_t)
{
    const size_t count = driver.channel.dma_frame_num * driver.slots.slot_count;
    assert(driver.is_enabled && size == count * driver.slots.sample_bytes && size <= 4092);
    const bool is_overflow = ++driver.block_count == 40;
    for (size_t i = 0; i < count * (1 + is_overflow); i++) {
        int16_t sample;
        if (fread(&sample, sizeof sample, 1, stdin) != 1) exit(0);
        if (driver.slots.sample_bytes == 2) ((int16_t *)block)[i % count] = sample >> 3;
        else ((int32_t *)block)[i % count] = sample * (1 << 13);
    }
    i2s_event_data_t event = {size};
    if (is_overflow) driver.callbacks.on_recv_q_ovf(handle, &event, driver.user);
    return ESP_OK;
}
