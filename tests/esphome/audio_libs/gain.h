// A stub of esp-audio-libs, which ESPHome's microphone source needs, and downloads only for an ESP32.
#pragma once
#include <cstdint>

namespace esp_audio_libs::gain {
struct LinearGain {
  int32_t mantissa_q31;
  int exponent;
};
}  // namespace esp_audio_libs::gain
