// A stub of the Nano 33 BLE's PDM library that reads stdin.
// Like the real one, it stops if a block is not read to its end.
#pragma once
#include <cstdio>

#define ARDUINO_ARCH_NRF52840

struct PDMClass {
    int begin(int channels, int rate)
    {
        std::printf("gain=%d\n", gain);
        return channels == 1 && rate == 16000;
    }
    void setGain(int register_value) { gain = register_value; }
    void onReceive(void (*function)()) { handler = function; }
    int available() { return std::feof(stdin) ? 0 : pending_bytes; }
    int read(void *buffer, size_t size)
    {
        const int count = (int)std::fread(buffer, 1, (int)size < pending_bytes ? size : pending_bytes, stdin);
        pending_bytes -= count;
        return count;
    }
    void (*handler)();
    int pending_bytes;
    int gain = 20; // The real library's DEFAULT_PDM_GAIN.
};
static PDMClass PDM;

// Delivers one block. Returns whether the handler read all of it.
bool raise_interrupt()
{
    PDM.pending_bytes = 512;
    PDM.handler();
    return PDM.pending_bytes == 0;
}
