/* The checksum of a pack (a serialized vocabulary). */
#include "pack/format.h"

KWS_INTERNAL KWS_NOINLINE uint32_t pack_update_crc(uint32_t crc, uint32_t word)
{
    /* The CRC of each 4-bit value, for the reflected polynomial 0xEDB88320. */
    static const uint32_t crc_table[16] KWS_TABLE = {
        0x00000000u, 0x1DB71064u, 0x3B6E20C8u, 0x26D930ACu, 0x76DC4190u, 0x6B6B51F4u, 0x4DB26158u, 0x5005713Cu,
        0xEDB88320u, 0xF00F9344u, 0xD6D6A3E8u, 0xCB61B38Cu, 0x9B64C2B0u, 0x86D3D2D4u, 0xA00AE278u, 0xBDBDF21Cu};
    uint32_t remainder = crc ^ word;
    for (int32_t i = 0; i < 8; i++) {
        remainder = (remainder >> 4) ^ crc_table[remainder & 15u];
    }
    return remainder;
}
