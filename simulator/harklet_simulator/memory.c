/* The only functions of the C library that the recognizer needs, for toolchains that have no C library. */
#include <stddef.h>

void *memset(void *destination, int value, size_t count)
{
    unsigned char *const bytes = destination;
    for (size_t i = 0; i < count; i++) {
        bytes[i] = (unsigned char)value;
    }
    return destination;
}

void *memmove(void *destination, const void *source, size_t count)
{
    unsigned char *const destination_bytes = destination;
    const unsigned char *const source_bytes = source;
    for (size_t i = 0; i < count; i++) {
        const size_t index = (destination_bytes < source_bytes) ? i : (count - 1 - i);
        destination_bytes[index] = source_bytes[index];
    }
    return destination;
}

void *memcpy(void *destination, const void *source, size_t count)
{
    return memmove(destination, source, count);
}
