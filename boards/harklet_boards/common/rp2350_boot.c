/* The RP2350's boot ROM runs an image only if this block is in its first 4 KB (varm_flash_boot.c). The ROM sets up
 * execute-in-place itself, and reads the vectors at the image's start. The values are from the Pico SDK's picobin.h. */
#include <stdint.h>

#define BLOCK_START 0xFFFFDED3u
#define BLOCK_END 0xAB123579u
#define ITEM(type, words, value) ((type) | (words) << 8 | (value) << 16)

enum { IMAGE_TYPE = 0x42, LAST_ITEM = 0xFF };
enum { EXECUTABLE = 1, SECURE = 2 << 4, FOR_ARM = 0 << 8, FOR_RP2350 = 1 << 12 };

__attribute__((section(".image_definition"), used)) static const uint32_t image_definition[] = {
    BLOCK_START,
    ITEM(IMAGE_TYPE, 1, EXECUTABLE | SECURE | FOR_ARM | FOR_RP2350),
    ITEM(LAST_ITEM, 1, 0), /* Its size field is the word count of the preceding items. */
    0,                     /* The offset to the next block of the loop: 0 for a single block. */
    BLOCK_END,
};
