// A stub of esp-audio-libs, for 16-bit mono audio at a gain of 1.
#pragma once
#include <cstring>

#include "gain.h"

namespace esp_audio_libs::pcm_convert {
inline void copy_frames_with_gain(const uint8_t *input, uint8_t *output, int, int, int, const uint8_t *, int,
                                  gain::LinearGain, uint32_t frame_count) {
  std::memcpy(output, input, 2 * frame_count);
}
}  // namespace esp_audio_libs::pcm_convert
